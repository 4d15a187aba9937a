"""Templates are made here from the starter library's backbones. The tests that take `data` use real entries."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import gemmi
import modelcif.reader
import numpy as np
import pytest
from Bio.PDB import MMCIFParser, PDBParser
from conftest import fasta
from scipy.spatial import KDTree

import discover_core as dc
from discover_core.chemistry import residue
from discover_core.evaluation.soundness import soundness
from discover_core.formats.model import format_atoms
from discover_core.formats.structure import read_chain, read_chains
from discover_core.geometry import CA, steps
from discover_core.modelling import builder
from discover_core.modelling.loose_ends import clear_loose_ends
from discover_core.modelling.molecule import ideal_chain
from discover_core.modelling.packing import Backbones, pack
from discover_core.modelling.restraints import held_to

YEAST_SOD1 = (
    "MVQAVAVLKGDAGVSGVVKFEQASESEPTTVSYEIAGNSPNAERGFHIHEFGDATNGCVSAGPHFNPFKKTHGAPTDEVRHVGDMGNVKTDENGVAKGSFKDSLIKLIGPTSVVG"
    "RSVVIHAGQDDLGKGDTEESLKTGNAGPRPACGVIGLTN"
)
HALF_TURN = np.diag([-1.0, -1, 1])


def hetatm(name, number, atoms):
    return "".join(
        f"HETATM    1 {atom:<4} {name:>3} A{number:4d}    {x:8.3f}{y:8.3f}{z:8.3f}  1.00  0.00          {element:>2}\n"
        for atom, element, (x, y, z) in atoms
    )


def biomt(*operators):
    lines = ["BIOMOLECULE: 1", "APPLY THE FOLLOWING TO CHAINS: A"]
    for number, (turn, shift) in enumerate(operators, 1):
        for k in range(3):
            lines.append(f"  BIOMT{k + 1}{number:4d}" + "".join(f"{v:10.6f}" for v in turn[k]) + f"{shift[k]:15.5f}")
    return "".join(f"REMARK 350 {line}\n" for line in lines)


@pytest.fixture(scope="module")
def dimer(chains, tmp_path_factory):
    """A dimer whose zinc lies on the two-fold axis, held by each chain's lysine. A side chain touches a sulphate."""
    chain = next(one for one in chains if "K" in one.sequence[10:-10])
    atoms = pack(Backbones(chain.sequence, chain.backbone))
    atoms[np.arange(14) >= np.array([len(residue(letter).names) for letter in chain.sequence])[:, None]] = np.nan
    atoms -= atoms[:, CA].mean(axis=0)
    lysines = [at for at in range(10, len(chain) - 10) if chain.sequence[at] == "K"]
    lysine = max(lysines, key=lambda at: np.linalg.norm(atoms[at, 8]))
    x = atoms[lysine, 8] / np.linalg.norm(atoms[lysine, 8])
    y = np.cross(x, (0, 0, 1)) / np.linalg.norm(np.cross(x, (0, 0, 1)))
    atoms = (atoms - atoms[lysine, 8]) @ np.stack([x, y, np.cross(x, y)]).T - (2.1, 0, 0)
    tips = atoms[:, 7][np.isfinite(atoms[:, 7, 0])]
    tree, back = KDTree(atoms[np.isfinite(atoms[:, :, 0])]), tips[tips[:, 0].argmin()]
    sulphur = next(p for d in np.arange(0, 20, 0.1) if tree.query(p := back - (d, 0, 0))[0] > 3.6)
    protein = "".join(line + "\n" for line in format_atoms(chain.sequence, atoms).splitlines() if line[:4] == "ATOM")
    ligands = hetatm("ZN", 201, [("ZN", "ZN", (0, 0, 0))]) + hetatm("SO4", 202, [(" S", "S", sulphur)])
    path = tmp_path_factory.mktemp("dimer") / "dimer.pdb"
    path.write_text(biomt((np.eye(3), (0, 0, 0)), (HALF_TURN, (0, 0, 0))) + protein + "TER\n" + ligands)
    return path, chain.sequence, lysine


def verdicts(model):
    return [(ligand.name, ligand.kept) for ligand in model.ligands]


def links(path):
    """Each link of a written file, with its length."""
    structure = gemmi.read_structure(str(path))
    ends = [[structure[0].find_cra(end) for end in (one.partner1, one.partner2)] for one in structure.connections]
    return {
        tuple(f"{c.chain.name} {c.residue.name}{c.residue.seqid.num} {c.atom.name}" for c in (a, b)): a.atom.pos.dist(
            b.atom.pos
        )
        for a, b in ends
    }


def closest_between_chains(model):
    first, second = (model.atoms[chain.residues] for chain in model.chains[:2])
    return KDTree(first[np.isfinite(first[:, :, 0])]).query(second[np.isfinite(second[:, :, 0])])[0].min()


@pytest.mark.parametrize("ending", ["pdb", "cif"])
def test_an_assembly_with_its_metal(discover, dimer, ending):
    (path, sequence, lysine), out = dimer, Path(f"m.{ending}")
    status, _, said = discover("model", fasta("q.fa", q=f"GSH{sequence}"), path, "--assembly", "--ligands", "-o", out)
    assert status == 0
    first, second = read_chains(out)
    assert first.sequence == second.sequence == f"GSH{sequence}"
    np.testing.assert_allclose(first.backbone @ HALF_TURN, second.backbone, atol=0.01)
    zinc = f"A ZN{len(sequence) + 4} ZN"
    metal = {ends: length for ends, length in links(out).items() if zinc in ends}
    assert metal == pytest.approx({(f"{chain} LYS{lysine + 4} NZ", zinc): 2.1 for chain in "AB"}, abs=0.01)
    assert "Left ZN (A 201#2): ZN A 201 is in the same place" in said
    assert "Left SO4 (A 202): a buffer or crystallisation additive" in said
    parsed = (MMCIFParser if ending == "cif" else PDBParser)(QUIET=True).get_structure("m", out)
    assert [len(chain) for chain in parsed[0]] == [len(first) + 1, len(first)]
    if shutil.which("mkdssp"):
        printed = subprocess.check_output(["mkdssp", "--output-format", "dssp", out], text=True)
        assert len(printed.split("  #  RES")[1].splitlines()) == 2 * len(first) + 2


def test_reasons_for_leaving_a_ligand(dimer):
    path, sequence, at = dimer
    mutant = dc.model(f"{sequence[:at]}A{sequence[at + 1 :]}", path, assembly=True, ligands=["so4"])
    assert sorted(verdicts(mutant)) == [("SO4", True)] * 2 + [("ZN", False)] * 2
    assert f"mutated: the template's Lys{at + 1} of chain A is the query's Ala{at + 1}" in mutant.ligands[0].reason
    assert at in mutant.ligands[0].site
    assert "ZN" not in "".join(line for line in dc.format_pdb(mutant).splitlines() if not line.startswith("REMARK"))
    alone = dc.model(sequence, path, ligands=True)
    assert len(alone.chains) == 1
    assert alone.ligands[0].reason.endswith("chain A#2 binds it, and that chain is not in the model")


@pytest.mark.parametrize(("letter", "reason"), [("P", "is only 0% conserved"), ("-", "only 0 of its site's")])
def test_a_site_must_be_aligned_and_conserved(dimer, tmp_path, letter, reason):
    path, sequence, _ = dimer

    def sulphate(row):
        rows = fasta(tmp_path / "a.fa", q=row, t=sequence)
        model = dc.model(row.replace("-", ""), path, rows, dc.Options(protocol="template"), ligands="SO4")
        return next(ligand for ligand in model.ligands if ligand.name == "SO4")

    own = sulphate(sequence)
    assert own.kept
    changed = sulphate("".join(letter if at in own.site else one for at, one in enumerate(sequence)))
    assert (changed.kept, reason in changed.reason) == (False, True), changed.reason


def test_a_plain_model_is_one_chain_and_says_what_it_leaves(discover, dimer):
    status, text, said = discover("model", fasta("q.fa", q=dimer[1]), dimer[0])
    assert status == 0
    assert {line[21] for line in text.splitlines() if line.startswith(("ATOM", "HETATM"))} == {"A"}
    assert "HETATM" not in text
    assert "homodimer. Add --assembly" in said
    assert "binds ZN. Add --ligands" in said


def test_a_given_alignment_serves_every_copy(dimer, tmp_path):
    path, sequence, _ = dimer
    rows = fasta(tmp_path / "a.fa", q=f"{sequence[:-4]}----", t=sequence)
    model = dc.model(sequence, path, rows, dc.Options(protocol="template"), assembly=True)
    assert (model.untemplated % len(sequence)).tolist() == 2 * list(range(len(sequence) - 4, len(sequence)))
    assert not model.ligands


def test_a_biological_unit_file_holds_its_copies_as_models(dimer, tmp_path):
    structure = gemmi.read_structure(str(dimer[0]))
    structure.raw_remarks = []
    structure.assemblies.clear()
    turned = structure.add_model(structure[0].clone())
    turned.transform_pos_and_adp(gemmi.Transform(gemmi.Mat33([[0, -1, 0], [1, 0, 0], [0, 0, 1]]), gemmi.Vec3(90, 0, 0)))
    structure.renumber_models()
    structure.write_pdb(str(tmp_path / "t.pdb1"))
    model = dc.model(dimer[1], tmp_path / "t.pdb1", assembly=True)
    wanted = [one.atom.pos.tolist() for own in structure for one in own.all() if one.atom.name == "CA"]
    np.testing.assert_allclose(model.atoms[:, CA], wanted, atol=0.6)


def test_heteromers_in_each_spelling(discover, chains):
    structure = gemmi.Structure()
    structure.add_model(gemmi.Model(1))
    for name, chain, shift in zip("XYZ", chains[1:4], (0, 50, 100), strict=True):
        moved = format_atoms(chain.sequence, chain.backbone - chain.trace.mean(axis=0) + shift)
        structure[0].add_chain(gemmi.read_pdb_string(moved)[0][0]).name = name
    structure.write_pdb("t.pdb")
    x, _, z = (chain.sequence for chain in chains[1:4])
    model = dc.model([z, x], "t.pdb", assembly=True)
    assert [(one.chain_id, one.template_chain, model.sequence[one.residues]) for one in model.chains] == [
        ("A", "Z", z),
        ("B", "X", x),
    ]
    assert "defines no assembly" in model.notes[0]
    assert "Left the template's chain Y" in model.notes[1]
    atoms = [line for line in dc.format_pdb(model).splitlines() if line.startswith("ATOM")]
    for records in ({"z": z, "x": x}, {"both": f"{z.lower()}:\r\n{x[:30]}\r\n{x[30:]}:{x}"}):
        status, text, _ = discover("model", fasta("q.fa", **records), "t.pdb", "--assembly")
        assert (status, [line for line in text.splitlines() if line.startswith("ATOM")]) == (0, atoms)
    assert (
        "q.fa: expected one sequence, found 3. For a complex, add --assembly" in discover("model", "q.fa", "t.pdb")[2]
    )
    with pytest.raises(dc.DiscoverError, match="query_2 fits no chain"):
        dc.model(f"{x}:{'GSGKE' * 14}", "t.pdb", assembly=True)


def test_refusals_come_before_any_network(discover, dimer, monkeypatch):
    monkeypatch.setattr("discover_core.run.Run.__init__", None)
    path, sequence, _ = dimer
    atoms = path.read_text()[path.read_text().index("ATOM") :]
    Path("capsid.pdb").write_text(biomt(*((np.eye(3), (60 * n, 0, 0)) for n in range(61))) + atoms)
    Path("sheared.pdb").write_text(biomt((2 * np.eye(3), (0, 0, 0))) + atoms)
    fasta("three.fa", a=sequence, b=sequence[1:], c=sequence[2:])
    fasta("empty.fa", a=f"{sequence}:")
    for arguments, message in (
        (("q.fa", "capsid.pdb", "--assembly"), "61 chains"),
        (("q.fa", "sheared.pdb", "--assembly"), "sheared.pdb: operator 1 of assembly 1 is no rotation"),
        (("q.fa", path, "--assembly-id", "3"), "no assembly '3'; it has 1"),
        (("q.fa", path, "--keep", "HEM"), "no ligand HEM; it has SO4, ZN"),
        (("q.fa", f"{path}:Q", "--ligands"), "no protein chain 'Q'"),
        (("q.fa", "1abc.pdb", "--ligands"), "1abc.pdb: No such file"),
        (("three.fa", path, "--assembly"), "3 different sequences"),
        (("empty.fa", path, "--assembly"), "a_2: the sequence is empty"),
    ):
        fasta("q.fa", q=sequence)
        status, _, said = discover("model", *arguments, "-o", "m.pdb")
        assert (status, message in said, Path("m.pdb").exists()) == (1, True, False), said


def test_chains_in_one_place_are_refused(dimer, tmp_path):
    atoms = dimer[0].read_text()[dimer[0].read_text().index("ATOM") :]
    (tmp_path / "t.pdb").write_text(biomt((np.eye(3), (0, 0, 0)), (np.eye(3), (1, 0, 0))) + atoms)
    with pytest.raises(dc.DiscoverError, match="chains A and A#2 lie in the same place"):
        dc.model(dimer[1], tmp_path / "t.pdb", assembly=True)


def test_a_pdb_id_is_fetched_once(discover, dimer, server):
    structure = gemmi.read_structure(str(dimer[0]))
    structure.setup_entities()
    text = structure.make_mmcif_document().as_string()
    server.add_file("9zzz", text)
    fasta("q.fa", q=dimer[1])
    assert "Kept ZN" in discover("model", "q.fa", "9ZZZ", "--assembly", "--ligands")[2]
    asked = len(server.requests)
    assert discover("model", "q.fa", "9zzz:A")[0] == 0
    assert len(server.requests) == asked
    assert "no entry 9zzy" in discover("model", "q.fa", "9zzy")[2]


@pytest.mark.parametrize("stretch", [slice(0, 12), slice(18, 30), slice(10, 20)])
def test_loose_stretches_swing_clear_alike(stretch):
    torsions = np.tile(np.radians([-70.0, 140]), (30, 1))
    torsions[14:16] = np.radians([(60, -120), (-80, 0)])
    one = ideal_chain("A" * 30, torsions, np.zeros(30, bool))[:, :5]
    atoms, loose = np.concatenate([one, one @ HALF_TURN + 200]), np.zeros((2, 30), bool)
    loose[:, stretch] = True
    ligand = one[(stretch.start + stretch.stop) // 2, :4] + 0.3
    moved = clear_loose_ends(
        "A" * 60, atoms, loose.ravel(), [np.arange(60).reshape(2, 30)], ligand, np.random.default_rng(0)
    )
    assert KDTree(moved[stretch].reshape(-1, 3)).query(ligand)[0].min() > 2.2
    np.testing.assert_allclose(moved[30:], moved[:30] @ HALF_TURN + 200, atol=1e-3)
    np.testing.assert_allclose(moved[~loose.ravel(), CA], atoms[~loose.ravel(), CA], atol=1e-6)
    np.testing.assert_allclose(steps(moved[:30, CA]), steps(one[:, CA]), atol=1e-3)


def test_modelcif_holds_each_residues_confidence(dimer, tmp_path):
    model = dc.model(dimer[1], dimer[0], assembly=True, ligands=True)
    model = replace(model, disorder=np.where(np.arange(len(model.sequence)) < 12, 0.9, 0))
    (tmp_path / "m.cif").write_text(text := dc.format_mmcif(model))
    with (tmp_path / "m.cif").open() as file:
        mean, *local = modelcif.reader.read(file)[0].model_groups[0][0].qa_metrics
    assert mean.value == pytest.approx(model.confidence.mean(), abs=0.01)
    assert [(one.residue.asym.id, one.residue.seq_id - 1) for one in local] == list(
        map(model.locate, range(len(local)))
    )
    np.testing.assert_allclose([one.value for one in local], model.confidence, atol=0.01)
    assert "RESIDUES PREDICTED TO BE DISORDERED: A: 1-12\n" in text


def test_yeast_sod1_gets_the_dimer_copper_zinc_and_disulphide(data, tmp_path):
    model = dc.model(YEAST_SOD1, data / "entries/1xso.pdb", assembly=True, ligands=True)
    (tmp_path / "m.pdb").write_text(dc.format_pdb(model))
    found = links(tmp_path / "m.pdb")
    # The yeast enzyme's known ligands and bridge, counting the first methionine.
    ligating = {"CU155": "HIS47 HIS49 HIS64 HIS121", "ZN156": "HIS64 HIS72 HIS81 ASP84", "CYS147": "CYS58"}
    assert {(a.rsplit(" ", 1)[0], b.rsplit(" ", 1)[0]) for a, b in found} == {
        (f"{chain} {one}", f"{chain} {partner}")
        for chain in "AB"
        for partner, own in ligating.items()
        for one in own.split()
    }
    assert all(1.9 < length < 2.3 for length in found.values())
    assert closest_between_chains(model) > 2.5
    assert [one.chain_ids for one in model.interfaces] == [("A", "B")]
    assert model.chains[0].identity < model.interfaces[0].conserved < 0.9
    assert soundness(model).worst_peptide_bond < 0.06


def test_an_inhibitor_needs_its_whole_site_and_room(data):
    path = data / "entries/1hvr.pdb"
    sequence = read_chain(data / "entries/4e43.pdb").sequence
    tagged = dc.model(f"MGSSHHHHHHSSGLVPRGSHM{sequence}LEHHHHHH", path, assembly=True, ligands=True)
    assert verdicts(tagged) == [("XK2", True)]
    assert KDTree(tagged.atoms[np.isfinite(tagged.atoms[:, :, 0])]).query(tagged.ligands[0].atoms.points)[0].min() > 2.4
    assert closest_between_chains(tagged) > 2.4
    assert "are in chains that the model lacks" in dc.model(sequence, path, ligands=True).ligands[0].reason
    filled = dc.model(f"{sequence[:27]}W{sequence[28:]}", path, assembly=True, ligands=True)
    assert filled.ligands[0].reason == "the query's residues leave no room for it"


def test_covalent_ligands_glycans_and_dna(data, tmp_path):
    def built(file, change=lambda sequence: sequence):
        model = dc.model(change(read_chain(data / "entries" / file).sequence), data / "entries" / file, ligands=True)
        (tmp_path / "m.cif").write_text(dc.format_mmcif(model))
        return model, links(tmp_path / "m.cif")

    assert built("4i39.cif")[1] == pytest.approx({("A CYS69 SG", "A HC4126 C1"): 1.979}, abs=0.005)  # As deposited.
    model, found = built("1lcd.cif")
    assert (verdicts(model), found) == ([("DNA", True), ("DNA", True), ("NA", False)], {})
    assert [len(chain) for chain in gemmi.read_structure(str(tmp_path / "m.cif"))[0]] == [51, 11, 11]
    for change, kept in ((str, True), (lambda s: f"{s[:12]}A{s[13:]}", False)):
        assert verdicts(built("7ddo.pdb:C", change)[0]) == [("NAG", kept)]


def test_disulphides_are_written_with_or_without_the_templates_side_chains(data, tmp_path):
    chain = read_chain(data / "entries/1gbt.cif")
    for template in (chain, replace(chain, chi=np.full_like(chain.chi, np.nan))):
        model = builder.build(held_to(template, dc.Alignment.from_rows(chain.sequence, chain.sequence), None))
        bridges = [line for line in dc.format_pdb(model).splitlines() if line.startswith("SSBOND")]
        numbers = {(chain.numbers[int(line[17:21]) - 1], chain.numbers[int(line[31:35]) - 1]) for line in bridges}
        assert numbers == {(22, 157), (42, 58), (128, 232), (136, 201), (168, 182), (191, 220)}
