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
from discover_core.formats.structure import read_chain, read_chains, read_file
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


def atom_lines(chain, chain_id="A", first=1, segment="", shift=0, b_factors=None):
    """The ATOM records of each residue."""
    lines = [line for line in format_atoms(chain.sequence, chain.backbone + shift).splitlines() if line[:4] == "ATOM"]
    return [
        "".join(
            f"{line[:21]}{chain_id:1}{first + at:4}{line[26:60]}{20 if b_factors is None else b_factors[at]:6.2f}"
            f"      {segment:4}{line[76:]}\n"
            for line in lines[4 * at : 4 * at + 4]
        )
        for at in range(len(chain))
    ]


@pytest.fixture
def read(tmp_path):
    def read_text(*parts, name="x.pdb"):
        (tmp_path / name).write_text("".join(map("".join, parts)))
        return read_file(tmp_path / name)

    return read_text


@pytest.mark.parametrize("same", [False, True])
@pytest.mark.parametrize(
    ("chain_id", "between", "goes_on", "segments", "ids"),
    [
        ("", "TER\n", False, ("", ""), ["1", "2"]),
        ("", "TER\n", True, ("", ""), ["1", "2"]),
        ("", "", False, ("", ""), ["1", "2"]),
        ("", "", True, ("PROA", "PROB"), ["PROA", "PROB"]),
        ("A", "TER\n", True, ("", ""), ["A", "A-2"]),
        ("A", "", False, ("", ""), ["A", "A-2"]),
    ],
)
def test_chains_that_share_an_id_stay_apart(read, chains, same, chain_id, between, goes_on, segments, ids):
    first, second = chains[0], chains[0 if same else 1]
    one = atom_lines(first, chain_id, segment=segments[0])
    other = atom_lines(second, chain_id, 1 + goes_on * len(first), segments[1], shift=40)
    found = read(one, between, other).chains
    assert [(c.chain_id, c.sequence) for c in found] == list(zip(ids, (first.sequence, second.sequence), strict=True))
    np.testing.assert_allclose(found[1].backbone, second.backbone + 40, atol=0.002)


def test_serials_from_zero_split_no_residue(read, chains):
    lines = "".join(atom_lines(chains[0])).splitlines(keepends=True)
    (chain,) = read(f"ATOM  {serial:5}{line[11:]}" for serial, line in enumerate(lines)).chains
    np.testing.assert_allclose(chain.backbone, chains[0].backbone, atol=0.001)


def test_a_ter_record_at_a_gap_ends_no_chain(read, chains):
    lines = atom_lines(chains[0])
    (chain,) = read(lines[:20], "TER\n", lines[25:]).chains
    assert chain.sequence == chains[0].sequence[:20] + chains[0].sequence[25:]


def test_no_residue_is_lost_to_its_name_number_or_segment(read, chains):
    chain = chains[0]
    lines = atom_lines(chain)
    twin = next(at for at in range(30, len(chain)) if chain.sequence[at] == chain.sequence[at - 1])
    lines[twin:] = atom_lines(chain, first=0)[twin:]
    lines[20:] = [text.replace(f"A{21:4}", f"A{20:4}") for text in lines[20:]]
    lines[5:10] = atom_lines(chain, segment="A")[5:10]
    lines[0] = "".join(f"{line[:17]}N{line[17:20]}{line[21:]}\n" for line in lines[0].splitlines())
    text = "".join(lines).replace("LYS A", "LYSHA").replace("HIS A", "HISEA")
    found = read("HETATM    1 ZN    ZN A   1      10.000  10.000  10.000  1.00 20.00\n", text)
    assert ([one.sequence for one in found.chains], found.left_out) == ([chain.sequence], {"in no protein chain": 1})


def test_every_residue_is_read_or_counted(read, chains):
    chain = chains[0]
    lines = atom_lines(chain)
    lines[3] = "".join(f"{line[:30]}{f'{0:8.3f}' * 3} -1.00{line[60:]}\n" for line in lines[3].splitlines())
    lines[6] = lines[6].replace(" CA ", " CB ")
    water = "HETATM    1  O   HOH A 900      10.000  10.000  10.000  1.00 20.00\n"
    found = read(*("MODEL        1\n", lines, water, "ENDMDL\n"), "MODEL        1\n", atom_lines(chain), "ENDMDL\n")
    assert found.chains[0].sequence == chain.sequence[:3] + chain.sequence[4:6] + chain.sequence[7:]
    assert found.left_out == {
        "without coordinates": 1,
        "without a CA atom": 1,
        "water": 1,
        "in later models": len(chain),
    }


def test_mmcif_with_the_fewest_columns(read, chains):
    columns = ("label_atom_id", "label_comp_id", "auth_asym_id", "auth_seq_id", "Cartn_x", "Cartn_y", "Cartn_z")
    rows = [" ".join(line.split()[2:9]) + "\n" for line in "".join(atom_lines(chains[0])).splitlines()]
    (chain,) = read("data_x\nloop_\n", [f"_atom_site.{name}\n" for name in columns], rows, name="x.cif").chains
    assert chain.sequence == chains[0].sequence


@pytest.mark.parametrize(
    ("name", "head", "sure", "unsure", "lost"),
    [
        ("AF-P1-F1-model_v4.pdb", "", 90, 40, 10),
        ("AF-P1-F1-model_v4_bfactors.pdb", "", 8, 180, 0),
        ("AF-P1-F1-model_v4_bfactors.pdb", "", 8, 95, 0),
        ("q_unrelaxed_rank_001_alphafold2_ptm_model_3_seed_000.pdb", "", 90, 40, 10),
        ("renamed.pdb", "MODEL     1".ljust(80) + "\n", 90, 40, 10),
        ("esm.pdb", "PARENT N/A\n", 0.9, 0.4, 10),
        ("ranked_0.pdb", "EXPDTA    X-RAY DIFFRACTION\n", 90, 40, 0),
        ("crystal.pdb", "", 90, 40, 0),
    ],
)
def test_only_a_plddt_trims_a_prediction(read, chains, name, head, sure, unsure, lost):
    b_factors = np.where(np.arange(len(chains[0])) < 10, unsure, sure)
    (chain,) = read(head, atom_lines(chains[0], b_factors=b_factors), name=name).chains
    assert chain.confident_part().sequence == chains[0].sequence[lost:]


def test_a_domain_that_spans_chains_is_one_template(read, chains):
    (chain,) = read(atom_lines(chains[0]), atom_lines(chains[1], "B", shift=40), name="d1avo.1").chains
    assert (chain.name, chain.pdb_entry, chain.sequence) == ("d1avo.1", "1avo", chains[0].sequence + chains[1].sequence)


@pytest.mark.parametrize(
    ("file", "molecule", "resolution", "ligands", "state", "uniprot"),
    [
        ("1hvr.pdb", "HIV-1 PROTEASE", 1.8, ("XK2",), "homodimer", "P04585"),
        ("1ema.pdb", "GREEN FLUORESCENT PROTEIN", 1.9, (), "monomer", "P42212"),
        ("1f2n.cif", "CAPSID PROTEIN", 2.8, ("CA",), "homo-180-mer", "Q86527"),
        ("3o5r.cif", "Peptidyl-prolyl cis-trans isomerase FKBP5", 1.1, ("FK5",), "monomer", "Q13451"),
    ],
)
def test_what_an_entry_says_of_its_chain(data, file, molecule, resolution, ligands, state, uniprot):
    chain = read_chain(data / "entries" / file)
    assert (chain.pdb_entry, chain.molecule, chain.resolution, chain.ligands) == (
        file[:4],
        molecule,
        resolution,
        ligands,
    )
    assert (chain.oligomeric_state, chain.cross_references["uniprot"]) == (state, (uniprot,))


def test_a_bound_peptide_is_no_subunit(data):
    assert read_chain(data / "entries" / "4e43.pdb").oligomeric_state == "homodimer"


@pytest.mark.parametrize(
    ("file", "kind"), [("4e43.pdb", "peptide"), ("4zhl.cif", "peptide"), ("1lcd.cif", "DNA"), ("3p49.pdb", "RNA")]
)
def test_bound_polymers_are_ligands(data, file, kind):
    assert kind in max(read_chains(data / "entries" / file), key=len).ligands


@pytest.mark.parametrize(("shift", "length", "ligands"), [(2, 15, ("peptide",)), (200, 15, ()), (2, 16, ())])
def test_a_peptide_is_a_ligand_if_it_is_short_and_touches(read, chains, shift, length, ligands):
    found = read(atom_lines(chains[0]), "TER\n", atom_lines(chains[0], "B", shift=shift)[:length])
    assert [chain.ligands for chain in found.chains] == [ligands, ()]


def test_ar0_is_arginine_in_a_chain_and_a_ligand_beside_it(read, chains):
    chain = next(chain for chain in chains if "R" in chain.sequence)
    lines = atom_lines(chain)
    ligand = atom_lines(chain, first=900, shift=2)[20].splitlines()
    ligand = [f"HETATM{line[6:17]}AR0{line[20:]}\n" for line in ligand]
    (found,) = read("".join(lines).replace("ARG", "AR0"), "TER\n", ligand).chains
    assert (found.sequence, found.ligands) == (chain.sequence, ("AR0",))


def test_a_title_that_fills_its_line(tmp_path, structures, chains):
    title = "A" * 63 + " ACTIVE"
    text = f"TITLE     {title}\nTITLE    2 SITE\n" + (structures / f"{chains[0].name}.pdb").read_text()
    (tmp_path / "x.pdb").write_text(text)
    assert read_chain(tmp_path / "x.pdb").description == f"{title} SITE"
