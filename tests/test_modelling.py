import importlib.util
import json
import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import gemmi
import numpy as np
import pytest
import synthetic
from conftest import fasta, table

from discover_core import Alignment, Options, format_mmcif, format_pdb
from discover_core.alphabet import LETTERS
from discover_core.chemistry import residue
from discover_core.evaluation.score import tm_score
from discover_core.evaluation.soundness import soundness
from discover_core.formats.pir import format_pir
from discover_core.formats.structure import read_chain, read_chains
from discover_core.geometry import dihedral, torsions
from discover_core.kernels.superpose import superpose
from discover_core.modelling import builder, modeller
from discover_core.modelling.molecule import ideal_chain
from discover_core.modelling.restraints import Restraints, held_to
from discover_core.networks.predict import predictor_for

HAS_MODELLER = bool(os.environ.get("DISCOVER_MODELLER_PYTHON") or importlib.util.find_spec("modeller"))


def itself(chain):
    return Alignment.from_rows(chain.sequence, chain.sequence)


def rmsd(moving, fixed):
    rotation, shift = superpose(moving.astype(float), fixed.astype(float), np.ones(len(fixed)))
    return np.sqrt(((moving @ rotation + shift - fixed) ** 2).sum(axis=1).mean())


def assert_sound(model):
    assert np.isfinite(model.atoms[:, :, 0]).sum(axis=1).tolist() == [
        len(residue(letter).names) for letter in model.sequence
    ]
    bond, inverted, overlaps = soundness(model)
    assert bond < 0.1
    assert inverted == 0
    assert overlaps < 10


def test_ideal_residues_close_their_rings_and_keep_their_torsions():
    wanted = np.random.default_rng(0).uniform(-3, 3, (len(LETTERS), 2))
    atoms = ideal_chain(LETTERS, wanted, np.zeros(len(LETTERS), dtype=bool))
    np.testing.assert_allclose(torsions(atoms)[1:-1], wanted[1:-1], atol=1e-3)
    for letter, points in zip(LETTERS, atoms, strict=True):
        assert all(1.2 < np.linalg.norm(points[a] - points[b]) < 1.85 for a, b in residue(letter).bonds), letter


def test_side_chains_are_those_of_a_crystal_structure(data):
    """Rebuilt from the chi angles alone, which catches a wrong name, hand or branch."""
    chain, crystal = read_chain(data / "awkward/1GBT.cif"), gemmi.read_structure(str(data / "awkward/1GBT.cif"))[0][0]
    errors = {}
    for letter, chi, real in zip(chain.sequence, chain.chi, crystal, strict=False):
        names = residue(letter).names
        built = residue(letter).build(chi[None])[0, : len(names)]
        slots = [at for at, name in enumerate(names) if name != "O"]
        errors.setdefault(letter, []).append(
            rmsd(built[slots], np.array([real[names[at]][0].pos.tolist() for at in slots]))
        )
    assert len(errors) == 20
    assert max(np.median(values) for values in errors.values()) < 0.2


def test_a_held_model_keeps_the_backbone_and_conserved_side_chains(data, tmp_path):
    chain = read_chain(data / "awkward/3o5r.pdb")
    (tmp_path / "m.pdb").write_text(format_pdb(builder.build(held_to(chain, itself(chain), None))))
    model = read_chain(tmp_path / "m.pdb")
    assert rmsd(model.backbone.reshape(-1, 3), chain.backbone.reshape(-1, 3)) < 0.2
    assert np.mean(np.cos(model.chi - chain.chi)[np.isfinite(chain.chi)] > np.cos(np.radians(30))) > 0.95


@pytest.mark.parametrize("at", range(4))
def test_loops_close_and_ends_are_placed(chains, at):
    chain = chains[at]
    s = chain.sequence
    alignment = Alignment.from_rows(
        f"MGSXHHHH{s[:20]}GPSGKD{s[20:45]}---{s[48:]}KKLE", f"--------{s[:20]}------{s[20:]}----"
    )
    model = builder.build(held_to(chain, alignment, None), seed=at)
    assert_sound(model)
    i, j = alignment.pairs.T
    assert tm_score(model.atoms[i, 1], chain.trace[j], len(i)) > 0.9
    assert f"RESIDUES WITHOUT A TEMPLATE: 1-8, 29-34, {len(s) + 12}-{len(s) + 15}" in format_pdb(model)
    assert model.confidence[model.untemplated].mean() < model.confidence[i].mean() - 20
    assert format_pdb(builder.build(held_to(chain, alignment, None), seed=at)) == format_pdb(model)


def test_predictions_alone_fold_ubiquitin_with_the_right_hand():
    sequence = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"
    model = builder.build(Restraints(sequence, (), predictor_for(Options().bundle)(sequence)))
    assert_sound(model)
    helix = model.atoms[23:33, 1]
    assert np.degrees(dihedral(helix[:-3], helix[1:-2], helix[2:-1], helix[3:])) == pytest.approx(50, abs=20)
    assert np.linalg.norm(model.atoms[3, 1] - model.atoms[65, 1]) < 8  # The first and last strands pair.


def test_nonsense_restraints_still_give_sound_geometry(chains):
    features = synthetic.query(np.random.default_rng(0), 40)
    alignment = Alignment(
        features.sequence, chains[0].sequence, np.column_stack([np.arange(0, 30, 3), np.arange(0, 70, 7)])
    )
    assert_sound(builder.build(held_to(chains[0], alignment, features)))


@pytest.mark.skipif(not shutil.which("mkdssp"), reason="needs mkdssp")
def test_mkdssp_reads_both_formats(chains, tmp_path):
    chain = replace(chains[0], name="é" * 80)
    model = builder.build(held_to(chain, itself(chain), None))
    for name, text in (("m.pdb", format_pdb(model)), ("m.cif", format_mmcif(model))):
        (tmp_path / name).write_text(text)
        lines = subprocess.check_output(["mkdssp", "--output-format", "dssp", tmp_path / name], text=True).split(
            "  #  RES"
        )[1]
        assert len(lines.splitlines()) == len(chain) + 1
    assert all(len(line) <= 80 and line.isascii() for line in format_pdb(model).splitlines())


def test_model_command_follows_a_given_alignment(discover, chains, structures):
    chain, file = chains[0], structures / f"{chains[0].name}.pdb"
    query = "GS" + chains[1].sequence[:60]
    fasta("q.fa", q=query)
    fasta("a.fa", q="--" + query[2:], t="MM" + chain.sequence[:60])  # The structure lacks the two M.
    assert discover("model", "q.fa", file, "--alignment", "a.fa", "-o", "m.cif")[0] == 0
    assert rmsd(read_chain("m.cif").trace[2:], chain.trace[:60]) < 0.7
    fasta("a.fa", t=chain.sequence[:60], q=query[2:])
    assert "a.fa: the first row" in discover("model", "q.fa", file, "--alignment", "a.fa")[2]


def pir_rows(text):
    return {entry.split("\n")[0]: entry.split("\n")[2].rstrip("*") for entry in text.split(">P1;")[1:]}


def test_pir_merges_alignments_on_the_query():
    alignments = {"a": Alignment.from_rows("-AC--DEF-", "KL-MNP-QR"), "b": Alignment.from_rows("AC-DEF", "-WYV--")}
    rows = pir_rows(format_pir("ACDEF", alignments))
    for name, alignment in alignments.items():
        assert Alignment.from_rows(rows["query"], rows[name]).rows() == alignment.rows()


def test_pir_rows_equal_the_template_files(data, tmp_path):
    for file in {row["file"] for row in table(data / "awkward/EXPECT.tsv")}:
        for chain in read_chains(data / "awkward" / file):
            modeller.write_job(
                held_to(chain, Alignment.from_rows("---" + chain.sequence[3:], chain.sequence), None), tmp_path, 0
            )
            (written,) = gemmi.read_structure(str(tmp_path / "template1.pdb"))[0]
            pir = (tmp_path / "alignment.pir").read_text()
            assert pir_rows(pir)["template1"] == gemmi.one_letter_code([one.name for one in written]), file
            assert (written.name, [str(one.seqid) for one in written]) == ("A", [str(n + 1) for n in range(len(chain))])
            assert f"structureX:template1:1:A:{len(chain)}:A::::" in pir


def test_modeller_gets_only_likely_restraints(chains, tmp_path):
    features = synthetic.query(np.random.default_rng(0), 30)
    features = replace(features, sequence="G" + "A" * 29, secondary=np.eye(3)[[2] * 5 + [0] * 10 + [2] * 15])
    features.pairs[:] = 60
    features.pairs[:, :, :27] = 255
    for i, k in ((0, 10), (3, 20)):
        features.pairs[i, k, :28] = np.where(np.arange(28) == 7, 0, 255)  # 7 to 7.5 Å.
    features.pairs[3, 20, 76:] = np.where(np.arange(12) == 6, 0, 255)
    modeller.write_job(
        held_to(chains[0], Alignment(features.sequence, chains[0].sequence, np.array([[0, 0], [1, 1]])), features),
        tmp_path,
        0,
    )
    job = json.loads((tmp_path / "job.json").read_text())
    assert [(one["form"], one["atoms"], round(one["mean"], 2)) for one in job["restraints"]] == [
        ("UpperBound", ["CA:1:A", "CB:11:A"], 8),
        ("UpperBound", ["CB:4:A", "CB:21:A"], 8),
        ("LowerBound", ["CA:4:A", "CB:4:A", "CB:21:A"], 1.57),
        ("UpperBound", ["CA:4:A", "CB:4:A", "CB:21:A"], 1.83),
    ]
    assert job["secondary"] == [["Alpha", 6, 15]]


@pytest.mark.skipif(HAS_MODELLER, reason="MODELLER is installed")
def test_missing_or_failing_modeller_is_reported(discover, chains, library, tmp_path, monkeypatch):
    run = ("thread", fasta("q.fa", q=chains[0].sequence), "-o", "out", "--library", library, "--builder", "modeller")
    status, _, messages = discover(*run)
    assert status == 1
    assert "No module named 'modeller'" in messages
    assert "KEY_MODELLER" in messages
    (tmp_path / "fake").mkdir()
    (tmp_path / "fake/modeller.py").write_text(
        "def __getattr__(name):\n    raise RuntimeError('invalid licence key')\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "fake"))
    assert discover(*run)[0] == 1
    assert "invalid licence key" in table("out/summary.tsv")[0]["message"]
    assert table("out/q/hits.tsv")
    assert not Path("out/q/model.pdb").exists()


@pytest.mark.skipif(not HAS_MODELLER, reason="needs MODELLER")
@pytest.mark.parametrize("protocol", ["predicted", "template"])
def test_modeller_builds_a_chain_on_itself(discover, chains, structures, protocol):
    file = structures / f"{chains[0].name}.pdb"
    assert (
        discover(
            "model",
            fasta("q.fa", q=chains[0].sequence),
            file,
            "--builder",
            "modeller",
            "--protocol",
            protocol,
            "-o",
            "m.pdb",
        )[0]
        == 0
    )
    assert tm_score(read_chain("m.pdb").trace, chains[0].trace, len(chains[0])) > 0.8
