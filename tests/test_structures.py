import shutil
import subprocess
from datetime import date

import gemmi
import numpy as np
import pytest
from conftest import table

from discover_core import DiscoverError, Options
from discover_core.alphabet import COIL, HELIX, LARGEST_AREA, STRAND, encode
from discover_core.formats.model import format_atoms
from discover_core.formats.structure import read_chain, read_chains
from discover_core.networks.predict import TemplateEncoder
from discover_core.networks.template_graph import states_of


def three_states(letters):
    return np.array([HELIX if x in "HGI" else STRAND if x in "EB" else COIL for x in letters])


def test_awkward_files(data):
    expected = {}
    for row in table(data / "awkward/EXPECT.tsv"):
        expected.setdefault(row["file"], {})[row["chain"].replace("(blank)", "")] = row["sequence"]
    for file, sequences in expected.items():
        chains = read_chains(data / "awkward" / file)
        assert {chain.chain_id: chain.sequence for chain in chains} == sequences, file
        assert all(np.isfinite(chain.backbone).all() for chain in chains), file


def test_pdb_and_mmcif_of_one_entry_agree(data):
    first, second = (read_chain(data / f"awkward/1A8O.{suffix}") for suffix in ("pdb", "cif"))
    assert first.released == second.released == date(1998, 10, 14)
    for field in ("backbone", "numbers", "chi"):
        np.testing.assert_array_equal(getattr(first, field), getattr(second, field))


def test_numbering_jumps_count_only_at_breaks(data):
    jumping, broken = (read_chain(data / "awkward" / file) for file in ("1GBT.cif", "1az5.pdb"))
    assert jumping.positions.tolist() == list(range(223))
    assert jumping.insertion_codes.strip()
    assert broken.positions.tolist() == (broken.numbers - 1).tolist() != list(range(95))


def test_states_and_accessibility_match_dssp(data):
    encoder, same, found, true = TemplateEncoder(Options().bundle), [], [], []
    for file in sorted((data / "scope40/pdb").iterdir())[::60]:
        chain, labels = read_chain(file), np.load(data / f"scope40/features/{file.stem}.npz")
        features = encoder(chain)
        same += list(features.states == three_states(labels["dssp"].tobytes().decode()))
        found += list(features.traits[:, 1] / 127)
        true += list(np.minimum(labels["area"] / LARGEST_AREA[encode(chain.sequence)], 1))
    assert np.mean(same) > 0.97
    assert np.corrcoef(found, true)[0, 1] > 0.85


@pytest.mark.skipif(not shutil.which("mkdssp"), reason="needs mkdssp")
def test_states_match_mkdssp(chains, structures, tmp_path):
    same = []
    for chain in chains[:4]:
        (tmp_path / "x.pdb").write_text("HEADER\n" + (structures / f"{chain.name}.pdb").read_text())
        text = subprocess.check_output(["mkdssp", "--output-format", "dssp", tmp_path / "x.pdb"], text=True)
        same += list(
            states_of(chain) == three_states([line[16] for line in text.split("  #  RES")[1].splitlines()[1:]])
        )
    assert np.mean(same) > 0.97


def test_a_ca_trace_gets_a_backbone(chains, tmp_path):
    errors, same = [], []
    for chain in chains:
        trace = np.where(np.arange(4)[:, None] == 1, chain.backbone, np.nan)
        (tmp_path / "ca.pdb").write_text(format_atoms(chain.sequence, trace))
        rebuilt = read_chain(tmp_path / "ca.pdb")
        errors.append(np.linalg.norm(rebuilt.backbone - chain.backbone, axis=2).mean())
        same.append((states_of(rebuilt) == states_of(chain)).mean())
    assert np.mean(errors) < 0.35
    assert np.mean(same) > 0.85


@pytest.mark.parametrize("suffix", ["pdb", "cif"])
def test_chains_that_differ_in_case_and_a_free_amino_acid(chains, structures, tmp_path, suffix):
    structure, other = (gemmi.read_structure(str(structures / f"{chain.name}.pdb")) for chain in chains[:2])
    other[0][0].name = "a"
    ligand = other[0][0][0].clone()
    ligand.het_flag, ligand.seqid, ligand.entity_type = "H", gemmi.SeqId("900"), gemmi.EntityType.NonPolymer
    structure[0][0].add_residue(ligand)
    structure[0].add_chain(other[0][0])
    structure.entities.clear()
    structure.assign_subchains(force=True)
    structure.setup_entities()
    path = tmp_path / f"1e10.{suffix}"
    path.write_text(structure.make_pdb_string() if suffix == "pdb" else structure.make_mmcif_document().as_string())
    assert [(c.name, c.sequence) for c in read_chains(path)] == [
        ("1e10_A", chains[0].sequence),
        ("1e10_a", chains[1].sequence),
    ]
    assert read_chain(f"{path}:a").sequence == chains[1].sequence
    with pytest.raises(DiscoverError, match="no protein chain 'B'; it has 'A', 'a'"):
        read_chain(f"{path}:B")


@pytest.mark.parametrize("name", ["x.pdb", "x.cif", "x.pdb.gz"])
@pytest.mark.parametrize(
    "content", [b"", b"<html>Not found</html>", b"\x1f\x8b\x08\x00\x00", b"data_x\nloop_\n_atom_site.id\n"]
)
def test_unreadable_files_are_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DiscoverError, match=name):
        read_chains(tmp_path / name)


@pytest.mark.parametrize("ending", ["\r", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
def test_line_endings_and_accents_do_not_matter(chains, structures, tmp_path, ending, encoding):
    text = "TITLE     CAF\xc9 PROTEIN\n" + (structures / f"{chains[0].name}.pdb").read_text()
    (tmp_path / "x.pdb").write_bytes(text.replace("\n", ending).encode(encoding))
    chain = read_chain(tmp_path / "x.pdb")
    assert (chain.sequence, chain.description) == (chains[0].sequence, "CAF? PROTEIN")


@pytest.mark.parametrize("suffix", [".pdb", ".cif"])
def test_what_trips_other_readers(chains, structures, tmp_path, suffix):
    """An NMR ensemble that starts with an insertion code, has a HETATM residue, and has other label and author ids."""
    structure = gemmi.read_structure(str(structures / f"{chains[0].name}.pdb"))
    chain = structure[0][0]
    chain.name, chain[0].seqid, chain[5].name, chain[5].het_flag = "X", gemmi.SeqId(2, "A"), "MSE", "H"
    structure.add_model(structure[0].clone()).num = 2
    structure.setup_entities()
    assert structure[0][0][0].subchain != "X"
    text = structure.make_pdb_string() if suffix == ".pdb" else structure.make_mmcif_document().as_string()
    (tmp_path / f"1e10{suffix}").write_text(text)
    (read,) = read_chains(tmp_path / f"1e10{suffix}")
    assert (read.name, read.chain_id, read.insertion_codes[:2], read.numbers[:2].tolist()) == (
        "1e10",
        "X",
        "A ",
        [2, 2],
    )
    assert read.sequence == f"{chains[0].sequence[:5]}M{chains[0].sequence[6:]}"
    np.testing.assert_allclose(read.backbone, chains[0].backbone, atol=0.001)
