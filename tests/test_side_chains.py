import shutil
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from discover_core.chemistry import residue
from discover_core.evaluation.side_chains import chi_angles, chi_errors, recovery
from discover_core.formats.structure import read_chain
from discover_core.geometry import unit
from discover_core.kernels.packing import BINS, REACH, choose, scene_energies
from discover_core.modelling.molecule import ideal_chain
from discover_core.modelling.packing import Backbones, pack
from discover_core.modelling.rotamers import TYPES, shipped_library
from discover_core.modelling.side_chains import disulphides
from discover_core.training.side_chains import fit, held_out, unrelated


def regular(sequence, phi, psi):
    return ideal_chain(sequence, np.tile(np.radians([phi, psi]), (len(sequence), 1)), np.zeros(len(sequence), bool))


def packed_chi(chain, **options):
    return chi_angles(chain.sequence, pack(Backbones(chain.sequence, chain.backbone), **options))


def test_scene_energies_equal_a_plain_sum(chains):
    library, backbones = shipped_library(), Backbones(chains[0].sequence[:25], chains[0].backbone[:25])
    owners, rotamers = backbones.rotamers(library, np.ones(25, bool))
    nowhere = np.zeros(25, bool)
    scene = backbones.scene(backbones.place(np.arange(25), backbones.sites_at(np.zeros((25, 4)), nowhere)), nowhere)
    candidates = backbones.candidates(owners, backbones.place(owners, library.sites[rotamers]))
    found = scene_energies(scene, candidates, library.table, np.zeros(0, np.float32))
    curves = library.table.reshape(len(library.table), len(TYPES), BINS + 1)
    for row in range(0, len(owners), 97):
        r, total = owners[row], 0
        for (other, site), (own,) in product(np.argwhere(scene.types >= 0), np.argwhere(candidates.types[r] >= 0)):
            kind = TYPES[scene.types[other, site]] + " local" * int(abs(other - r) <= 1 and site < 5)
            square = ((scene.points[other, site] - candidates.points[row, own]) ** 2).sum()
            if square < REACH**2 and (other, site) != (r, 5):
                total += curves[candidates.types[r, own], TYPES.index(kind), int(square / REACH**2 * BINS)]
        assert found[row] == pytest.approx(total, abs=0.05)


def test_relatives_of_held_out_proteins_are_not_trained_on(chains, structures, tmp_path):
    """One is held out by a FASTA file and as part of a longer protein, one as a structure, and one is in `train`."""
    first, second, third, fourth = sorted(chains, key=len)[-4:]
    mutant = "".join("A" if at % 2 else letter for at, letter in enumerate(first.sequence))
    (tmp_path / "held.fasta").write_text(f">a\n{'GS' * 100}{mutant}\n>b a kinase\n{third.sequence}\n")
    (tmp_path / "split.tsv").write_text("id\tsplit\na\ttest\nb\ttrain\n")
    (folder := tmp_path / "entries").mkdir()
    shutil.copy(structures / f"{second.name}.pdb", folder)
    sequences = held_out([tmp_path / "held.fasta", folder], tmp_path / "split.tsv")
    assert unrelated([first, second, third, fourth], sequences) == [third, fourth]


def test_the_search_finds_a_packing_that_no_single_change_leads_to():
    """Each of three residues likes row 0, and every pair gains more by taking row 1 together."""
    edges, pairwise = np.array([[0, 1], [1, 2]]), np.tile(np.float32([0, 9, 9, -4]), 2)
    own, wells = np.tile(np.float32([0, 1]), 3), np.tile([0, 2], 3)
    assert choose(np.array([0, 2, 4, 6]), own, wells, edges, np.array([0, 4]), pairwise).tolist() == [1, 3, 5]


@pytest.mark.parametrize(("phi", "psi", "chi1"), [(-63, -43, 170), (-130, 162, -60)])
def test_valine_follows_its_backbone(phi, psi, chi1):
    """Trans in a helix, and gauche at the top of the strand region."""
    found = chi_angles("AAAAVAAAA", pack(Backbones("AAAAVAAAA", regular("AAAAVAAAA", phi, psi))))[4, 0]
    assert np.cos(found - np.radians(chi1)) > 0.9


def test_a_hydrogen_bond_needs_an_acceptor_in_line_with_the_hydrogen():
    """A partner 2.9 Å from tryptophan's NE1: in the ring's plane, or over it."""
    atoms, names = regular("GGWGG", -80, 140), residue("W").names
    nitrogen, before, after = (atoms[2, names.index(name)] for name in ("NE1", "CD1", "CE2"))
    in_line, over = unit(2 * nitrogen - before - after), unit(np.cross(before - nitrogen, after - nitrogen))

    def energy(direction, kind):
        backbones = Backbones("GGWGG", atoms, (nitrogen + 2.9 * direction)[None], np.array([TYPES.index(kind)]))
        sites = backbones.place(np.arange(5), backbones.sites_at(chi_angles("GGWGG", atoms), np.arange(5) == 2))
        scene, candidates = backbones.scene(sites, np.zeros(5, bool)), backbones.candidates(np.array([2]), sites[2:3])
        return scene_energies(scene, candidates, shipped_library().table, np.zeros(0, np.float32))[0]

    assert energy(in_line, "O anion") < min(energy(over, "O anion"), energy(in_line, "C aliphatic")) - 0.5
    assert energy(in_line, "O anion") < energy(9 * in_line, "O anion") - 0.5


def test_copies_with_one_leader_take_one_rotamer(chains):
    one, other = chains[0], chains[0].backbone + 100 + np.random.default_rng(0).normal(0, 0.1, chains[0].backbone.shape)
    both, count = Backbones(2 * one.sequence, np.concatenate([one.backbone, other])), len(one)
    for leaders, differ in ((None, True), (np.tile(np.arange(count), 2), False)):
        chi = chi_angles(both.sequence, pack(both, leaders=leaders))
        assert (np.nanmax(chi_errors(both.letters[:count], chi[:count], chi[count:])) > 30) == differ


@pytest.mark.parametrize(("apart", "bridges"), [(2.05, [[0, 4]]), (3.7, [])])
def test_cysteines_around_a_metal_are_not_bridged(apart, bridges):
    """In a zinc finger the CB atoms can be as close as a disulphide's, but the sulphurs are not."""
    atoms = np.zeros((5, 14, 3))
    atoms[[0, 4], 4], atoms[[0, 4], 5] = [(-2.1, 0, 0), (2.1, 0, 0)], [(-apart / 2, 1.6, 0), (apart / 2, 1.6, 0)]
    assert disulphides("CAAAC", atoms).tolist() == bridges


@pytest.mark.parametrize("sequence", ["GGGGG", "AAXAA", "APAAA"])
def test_chains_with_little_to_choose(sequence):
    assert np.isfinite(pack(Backbones(sequence, regular(sequence, -63, -43)))).all()


def test_side_chains_of_structures_that_were_not_trained_on(data):
    natives = [read_chain(path) for path in sorted((data / "cameo183").glob("*.pdb"))[:12]]
    assert recovery(natives, [packed_chi(chain) for chain in natives])["chi1_40"] > 77


def test_fitting_learns_the_preferences_in_its_data(chains):
    """The shipped library's side chains stand in for crystal structures."""
    made = [replace(chain, chi=packed_chi(chain)) for chain in chains]
    library, held = fit(made[:16], epochs=5), made[24:]
    counted = replace(library, backbone=0 * library.backbone, contacts=0 * library.contacts)
    found = [recovery(held, [packed_chi(c, library=one) for c in held])["chi1_40"] for one in (library, counted)]
    assert found[0] > found[1] + 5
