"""The files that go with a query: made here from known values, and real ones where the data folder is at hand."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import synthetic
from conftest import fasta, table

from discover_core import DiscoverError, Options, build_library, thread
from discover_core.alphabet import AMINO_ACIDS, BACKGROUND, encode
from discover_core.cli.inspect import describe
from discover_core.contacts import contacts_of
from discover_core.features.query import OMEGAS, PHIS, THETAS, probabilities
from discover_core.formats.fasta import read_queries
from discover_core.formats.inputs import read_input
from discover_core.formats.model import format_atoms
from discover_core.formats.profiles import format_hhm
from discover_core.formats.structure import read_chain
from discover_core.geometry import beta_carbons
from discover_core.kernels.pairs import contacts
from discover_core.library.index import Library
from discover_core.methods.treecrf.nesting import nested_partners
from discover_core.networks.bundle import Bundle
from discover_core.pairing import pair_residues
from discover_core.records.inputs import GAP
from discover_core.supplied import msa
from discover_core.supplied.blend import with_inputs
from discover_core.supplied.files import Supplier, read_inputs

QUERY = "MKVLAEDFWH"
ROWS = ["MRV-AEDYWH", QUERY, "--ILSEEFW-"]
FREQUENCIES = 0.8 * np.eye(20)[encode(QUERY)] + 0.01
STATES = "CHHHCEEECC"


def by_residue(row):
    return "".join(f"{at:4d} {letter} {row(at - 1)}\n" for at, letter in enumerate(QUERY, 1))


def in_order(values, order, form):
    return " ".join(format(values[AMINO_ACIDS.index(a)], form) if a in AMINO_ACIDS else "-32768" for a in order)


def chances(at, order):
    return " ".join("0.8" if state == STATES[at] else "0.1" for state in order)


HALF_BITS = 2 * np.log2(FREQUENCIES / BACKGROUND)
FILES = {
    "a.a3m": f"#10\t1\n>ss_pred\n{STATES}\n>one\nMRVkk-AEDYWH\n>two\n{QUERY}\n>three\n--ILSEgEFW-\n",
    "a.fasta": "".join(f">{n}\n{row[:4]}-\n{row[4:]}\n" for n, row in enumerate(ROWS)),
    "a.aln": "\n".join(ROWS) + "\n",
    "b.aln": "CLUSTAL W\n\n" + "".join(f"s{n}  {row}\n" for n, row in enumerate(ROWS)) + "     : *\n",
    "a.sto": "# STOCKHOLM 1.0\n#=GF ID x\n"
    + "".join(f"s{n} {row[at : at + 5]}.\n" for at in (0, 5) for n, row in enumerate(ROWS))
    + "//\n",
    "a.hhm": format_hhm("a", QUERY, FREQUENCIES, {}),
    "a.pssm": "\nLast position-specific scoring matrix\n   A R N D\n"
    + by_residue(lambda at: in_order(HALF_BITS[at], "ARNDCQEGHILKMFPSTWYV", ".2f") + " 0" * 22),
    "a.mtx": f"10\n{QUERY}\n"
    + "1.0e-01\n" * 12
    + "".join(in_order(100 * row, "-ABCDEFGHIKLMNPQRSTVWXYZU*OJ", ".0f") + "\n" for row in HALF_BITS),
    "a.prf": "10\n" + by_residue(lambda at: f"{at + 1} " + in_order(FREQUENCIES[at], "CMFILVWYAGTSQNEDHRKP", ".3f")),
    "a.ss2": "# PSIPRED VFORMAT\n\n" + by_residue(lambda at: f"{STATES[at]} {chances(at, 'CHE')}"),
    "b.ss2": f">ss_pred\n{STATES}\n>ss_conf\n7777777777\n",
    "a.spd3": "# AA SS\n" + by_residue(lambda at: f"{STATES[at]} 50.0 -60.0 -45.0 90 50 {chances(at, 'CEH')}"),
    "a.spd33": "# SEQ SS\n" + by_residue(lambda at: f"{STATES[at]} 50.0 -60.0 -45.0 90 50 3 4 {chances(at, 'CHE')}"),
    "a.rr": f"PFRMAT RR\nMODEL 1\n{QUERY}\n1 8 0 8 0.9\n2 9 0 8 0.1\nEND\n",
    "b.rr": "8 1 0.9\n2 9 0.1\n",
    "c.rr": "RMODE 2\n1 8 0.9 0.1 0.4 0.4 0.1 0 0 0 0 0 0\n2 9 0.1 0 0 0.1 0 0 0 0 0 0 0.9\n",
    "d.rr": "".join(f"{pair} {' '.join([p] * 31)}\n" for pair, p in (("1 8", "0.9"), ("2 9", "0.1"))),
    "a.mat": "".join("\t".join(f"{(i + j == 9) * 9.0:e}" for j in range(10)) + "\n" for i in range(10)),
}
SAVED = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", " \r\n\r\n"),
    "lower case": str.lower,
    "no final newline": str.rstrip,
}


def read(path, sequence=QUERY, option="inputs"):
    return read_inputs({option: [Path(path)]}, sequence, [Path(path)])


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_values_put_in(tmp_path, name, saved):
    (tmp_path / name).write_bytes(SAVED[saved](FILES[name]).encode())
    if (name, saved) == ("a.a3m", "lower case"):  # Case is all that tells its insertions.
        with pytest.raises(DiscoverError, match="row 2 has"):
            read(tmp_path / name)
        return
    inputs, suffix = read(tmp_path / name), name[2:]
    features = with_inputs(synthetic.query(np.random.default_rng(0), 10), inputs, 1)
    if suffix in ("a3m", "fasta", "aln", "sto"):
        expected = [[GAP if a == "-" else AMINO_ACIDS.index(a) for a in ROWS[at]] for at in (1, 0, 2)]
        assert inputs.msa.tolist() == expected
    elif suffix in ("hhm", "pssm", "mtx", "prf"):
        np.testing.assert_allclose(inputs.profile, FREQUENCIES, atol=0.003)
    elif suffix == "rr":
        np.testing.assert_allclose(features.within(8)[[0, 7, 1], [7, 0, 8]], [0.9, 0.9, 0.1], atol=0.03)
    elif suffix == "mat":
        assert sorted(inputs.geometry.pairs[:2].tolist()) == [[0, 9], [1, 8]]
    else:
        assert "".join("HEC"[state] for state in features.secondary.argmax(axis=1)) == STATES
        if "spd" in suffix:
            np.testing.assert_allclose(np.degrees(features.likeliest_torsions()), [[-60, -45]] * 10, atol=4)


@pytest.mark.parametrize("name", FILES)
def test_damaged_files_give_a_clear_error_or_sound_values(tmp_path, name):
    random, path = np.random.default_rng(0), tmp_path / name
    features = synthetic.query(random, 10)
    junk = ["", "\n", " ", "-", "nan", "1e999", "0", "-1", "99999999", "é", "²", ">", "//", "*", "x", ".", ","]
    for _ in range(150):
        pieces = re.split(r"(\s+)", FILES[name])
        for at in random.integers(0, len(pieces), random.integers(1, 4)):
            pieces[at] = random.choice(junk)
        path.write_text("".join(pieces[: None if random.random() < 0.8 else random.integers(len(pieces))]))
        try:
            describe(path)
            mixed = with_inputs(features, read(path), 1)
        except DiscoverError as error:
            assert name in str(error)  # noqa: PT017
        else:
            assert all(np.isfinite(values).all() for values in (mixed.profile, mixed.secondary, mixed.torsions))


@pytest.mark.parametrize(
    ("name", "sequence", "cause"),
    [
        (
            "a.hhm",
            "MKVLAEDYWH",
            "it has 10 residues and the query has 10; the first difference is at position 8, F against Y",
        ),
        ("a.ss2", QUERY + "A", "has 10 residues and the query has 11; the first difference is at position 11, the end"),
        ("a.a3m", "MKVLAEDFW", "no row is the query. The first does not match the query: it has 11 residues"),
        ("a.mat", "MKVLAEDFW", "it has 10 residues and the query has 9"),
        ("b.rr", "MKVLAEDF", "it has 9 residues and the query has 8"),
    ],
)
def test_a_file_of_another_query_is_refused(tmp_path, name, sequence, cause):
    (tmp_path / name).write_text(FILES[name])
    with pytest.raises(DiscoverError, match=cause):
        read(tmp_path / name, sequence)


def test_pairs_without_a_sequence_must_reach_the_querys_end(tmp_path):
    protein, path = QUERY * 3, tmp_path / "a.rr"
    path.write_text("1 9 0 8 0.9\n2 28 0 8 0.9\n")
    assert read(path, protein).geometry.pairs.tolist() == [[0, 8], [1, 27]]
    with pytest.raises(DiscoverError, match="out of register"):
        read(path, "HHHHHH" + protein)
    path.write_text("".join(f"{i} {j} 0.01\n" for i in range(1, 31) for j in range(i + 5, 31)))
    assert len(read(path, protein).geometry) == 30
    with pytest.raises(DiscoverError, match="end at 30 where the query has 31"):
        read(path, "M" + protein)


def test_an_alignment_as_the_query(tmp_path):
    """It is two of MMseqs2's files, joined."""
    (tmp_path / "a.a3m").write_text(f">101\n{QUERY}\n>u\n{ROWS[0]}\n\0>101\n{QUERY}\n>e\n{ROWS[2]}\n\0")
    (query,) = read_queries(tmp_path / "a.a3m")
    assert (query.name, query.sequence, Supplier({}, ["a"]).inputs(query).msa.shape) == ("a", QUERY, (4, 10))
    (tmp_path / "a.a3m").write_text(f"#5,5\t1,1\n>101\t102\n{QUERY}\n")
    with pytest.raises(DiscoverError, match="of a complex"):
        read_queries(tmp_path / "a.a3m")


def test_files_are_found_by_any_spelling_of_an_id(tmp_path):
    expected = {
        "sp|P06654|SPG1_STRSG": ["P06654.a3m", "sp_P06654_SPG1_STRSG.ss2"],
        "1A8O:A": ["1a8oA.a3m"],
        "4v5d_a": ["4V5D_a.a3m"],
        "4v5d_A": ["4V5D_A.hhm"],
        "My protein": ["my_protein.a3m.gz"],
    }
    for name in ("1a8o_B.a3m", "1a8o.a3m", *(name for names in expected.values() for name in names)):
        (tmp_path / name).touch()
    files = Supplier({"inputs": tmp_path}, list(expected)).files
    assert {name: sorted(path.name for path in files[name]["inputs"]) for name in expected} == expected


def test_henikoff_weights_and_depth():
    """The example of Henikoff and Henikoff (1994) has the weights 0.267, 0.267, 0.2 and 0.267."""
    rows = np.array([encode(row) for row in ("GYVGS", "GFDGF", "GYDGF", "GYQGG")])
    assert msa.henikoff_profile(rows)[2, encode("VDQ")] == pytest.approx([4 / 15, 7 / 15, 4 / 15])
    rows = np.random.default_rng(0).integers(0, 2, (60, 10)).astype(np.uint8)
    plain = sum(1 / sum((row == other).mean() >= 0.8 for other in rows) for row in rows) / np.sqrt(10)
    assert msa.effective_depth(rows) == pytest.approx(plain)


def angle_fit(features, chain, index):
    """The mean log-probability of the true omega, theta and phi, above that of even odds."""
    starts, partners, codes = contacts(chain.backbone[index[:, 1]], 8, 5)
    chosen = probabilities(
        features.pairs[index[np.repeat(np.arange(len(index)), np.diff(starts)), 0], index[partners, 0]]
    )
    return [
        np.log(chosen[np.arange(len(codes)), part.start + code.astype(int)] * (part.stop - part.start)).mean()
        for part, code in zip((OMEGAS, THETAS, PHIS), codes.T[1:4], strict=True)
    ]


def test_a_structure_as_geometry(chains, tmp_path):
    chain = chains[0]
    (tmp_path / "a.pdb").write_text(format_atoms(chain.sequence[4:], chain.backbone[4:]))
    blank = synthetic.query(np.random.default_rng(0), len(chain))
    features = with_inputs(blank, read(tmp_path / "a.pdb", chain.sequence, "geometry"), 1)
    distances = np.linalg.norm(beta_carbons(chain.backbone)[4:, None] - beta_carbons(chain.backbone)[4:], axis=2)
    assert np.abs(features.mean_distances()[4:, 4:] - distances)[(distances > 4) & (distances < 20)].max() < 0.5
    assert np.array_equal(features.pairs[:4], blank.pairs[:4])
    assert min(angle_fit(features, chain, np.column_stack([np.arange(4, len(chain))] * 2))) > 1
    with pytest.raises(DiscoverError, match="first difference"):
        read(tmp_path / "a.pdb", chains[1].sequence, "geometry")


def test_real_files_are_read(data):
    lengths = {"3e7u": 40, "6GW7": 59, "1nz0D": 111, "1pazA": 123, "1a1xA": 108, "T0865": 75, "1guuA": 50, "seq": 59}
    others = ("hhr", "pir", "SOURCES", "init.MUSTER", "top1", ".pdb")
    files = [
        path
        for path in (data / "formats").glob("*/*")
        if not any(word in str(path.relative_to(data)) for word in others)
    ]
    assert len(files) > 40
    for path in [*files, *(data / "msa").glob("*/*.a3m"), *(data / "msa").glob("*/*.npz")]:
        _, length, *rest = describe(path).splitlines()[1].split("\t")
        assert int(length) == next(
            (n for key, n in lengths.items() if key in path.name), len(rest[0]) or int(length)
        ), path
    for name in ("hhm/1pazA.hhm", "psiblast_mtx/1guuA.mtx", "psiblast_pssm/1a1xA.pssm", "itasser/6GW7_A.prf"):
        profile = read_input(data / "formats" / name)
        assert (profile.frequencies.argmax(axis=1) == encode(profile.sequence)).mean() > 0.4, name
    folder = data / "formats" / "discover_query"
    inputs = read(folder, read_input(folder / "seq.prf").sequence)
    assert (inputs.profile.shape, len(inputs.secondary), set(inputs.geometry.angles)) == (
        (59, 20),
        59,
        {"omega", "theta", "phi"},
    )


def test_trrosettas_bins_are_ours(data):
    folder = data / "msa" / "distograms"
    sequence, native = "".join((folder / "T1008.fasta").read_text().splitlines()[1:]), read_chain(folder / "T1008.pdb")
    features = with_inputs(
        synthetic.query(np.random.default_rng(0), len(sequence)), read(folder / "T1008.npz", sequence), 1
    )
    index = pair_residues(sequence, native).pairs
    assert min(angle_fit(features, native, index)) > 0.3
    touching = contacts_of(native)
    assert features.within(8)[tuple(np.interp(touching, *index.T[::-1]).astype(int).T)].mean() > 0.35


def homologues(random, sequence, count):
    other = (list(synthetic.sequence(random, len(sequence))) for _ in range(count))
    return ["".join(np.where(random.random(len(sequence)) < 0.6, list(sequence), row)) for row in other]


def test_a_folder_for_a_batch(discover, chains, library, structures):
    first, second, third = (chain.sequence for chain in chains[:3])
    Path("msas").mkdir()
    fasta(
        "msas/one.a3m",
        **{f"s{n}": row for n, row in enumerate([*homologues(np.random.default_rng(0), first, 9), first])},
    )
    fasta("msas/one.fasta", one=first)
    fasta("msas/two.a3m", a=first, b=first)
    run = ("thread", fasta("q.fa", one=first, two=second, three=third), "-o", "out", "--library", library, "--no-model")
    status, _, messages = discover(*run, "--msa", "msas")
    rows = table("out/summary.tsv")
    assert (status, [row["status"] for row in rows]) == (1, ["ok", "error", "ok"])
    assert (float(rows[0]["nf"]), rows[2]["nf"]) == (pytest.approx(10 / len(first) ** 0.5, abs=0.06), "")
    assert f"it has {len(first)} residues and the query has {len(second)}" in rows[1]["message"]
    assert "no file for 1 queries, such as three" in messages
    assert "results of 2 queries" in discover(*run, "--msa", shutil.copytree("msas", "moved"))[2]
    fasta("msas/one.a3m", a=first, b=first)
    assert "earlier result for one" in discover(*run, "--msa", "msas")[2]
    assert "results of 1 queries" in discover(*run, "--msa", "msas", "--overwrite")[2]
    assert "is for one query" in discover(*run, "--msa", "msas/one.a3m")[2]


def test_a_native_beside_the_inputs_is_not_read(chains, structures):
    inputs = read_inputs({"inputs": [structures / f"{chains[0].name}.pdb"]}, chains[0].sequence)
    assert inputs.geometry is None


def test_an_alignment_from_a_local_database(chains, library, tmp_path):
    random, sequence = np.random.default_rng(0), chains[0].sequence
    family = homologues(random, sequence, 6)
    rows = [f"GG{row[:30]}WWW{row[30:]}" for row in family] + [chain.sequence for chain in chains[1:]]
    database = fasta(tmp_path / "db.fa", **{f"s{n}": row for n, row in enumerate(rows)})
    found = read_inputs({}, sequence, database=database).msa
    assert found.shape == (7, len(sequence))
    assert all((found == encode(row)).mean(axis=1).max() > 0.8 for row in family)
    (result,) = thread({"q": sequence}, Options(library=library, model=False, sequence_database=database))
    assert result.depth == pytest.approx(7 / len(sequence) ** 0.5)


def test_templates_keep_their_profiles(chains, structures, tmp_path):
    random, (first, second) = np.random.default_rng(0), chains[:2]
    frequencies = random.dirichlet(np.full(20, 0.3), len(first) + 3)
    (tmp_path / f"{first.name}.hhm").write_text(format_hhm("a", "GSH" + first.sequence, frequencies, {}))
    rows = [second.sequence, *homologues(random, second.sequence, 2000)]
    i, j = contacts_of(second)[20]
    rows[1:] = [
        f"{row[:i]}{a}{row[i + 1 : j]}{a}{row[j + 1 :]}" for row, a in zip(rows[1:], AMINO_ACIDS * 100, strict=True)
    ]
    fasta(tmp_path / f"{second.name}.a3m", **{f"s{n}": row for n, row in enumerate(rows)})
    report = build_library(
        [structures / f"{chain.name}.pdb" for chain in chains[:3]], tmp_path / "lib", profiles=tmp_path
    )
    library = Library(tmp_path / "lib", Bundle())
    assert (report.with_profile, library.chain(2).profile, library.chain(0).couplings) == (2, None, None)
    np.testing.assert_allclose(library.chain(0).profile, frequencies[3:], atol=0.005)
    assert np.corrcoef(library.features_of(0).profile.ravel(), frequencies[3:].ravel())[0, 1] > 0.98
    assert nested_partners(library.chain(1), None)[i] == j
