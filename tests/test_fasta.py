import gzip

import pytest
from Bio import SeqIO
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord

from discover_core import DiscoverError
from discover_core.formats.fasta import read_alignment, read_queries, read_query
from discover_core.formats.targets import read_targets
from discover_core.report.folder import folder_names

ONE, TWO = "MEELKKHLEAWWYFQRHSTNDDVIHGMEELKKHLEA", "AELHKKLEEMGHIVDDNTSHRQFYWWAELHKKLEEM"


def read(tmp_path, data, name="q.fasta"):
    (tmp_path / name).write_bytes(data)
    return [(query.name, query.sequence, query.problem) for query in read_queries(tmp_path / name)]


@pytest.mark.parametrize(
    "data",
    [
        b">q\nMKVLAEDFWH\n",
        b">q some words\r\nmkvla\r\nedfwh\r\n",
        b">q\rMKVLA\rEDFWH",
        b"\xef\xbb\xbf\n\n> q\n\n  1 MKVLA EDFWH 10\n\n",
        b">q caf\xe9\nMKVLAEDFWH*\n",
        b"; a comment\n>q\nMKV-LA.EDFWH\n",
        b"MKVLA\nEDFWH\n",
        b">q\nMKVLAEDFWH.\n",
        b">q\nMet-Lys-Val-Leu-Ala-Glu-Asp-Phe-Trp-His\n",
        b">q\nMET LYS VAL LEU ALA\nGLU ASP PHE TRP HIS\n",
        b">P1;q\nsequence:q:1:A:10:A::::\nMKVLA--\nEDFWH*\n",
        b"Name;Sequence\r\nq;MKVLAEDFWH\r\n",
        b"CLUSTAL W\n\nfirst  MKVLA-EDFWH\nother  MRVLAGEDYWH\n       *:*** **:**\n",
        b"# STOCKHOLM 1.0\nfirst MKVLA.EDFWH\nother MRVLAgEDYWH\n//\n",
    ],
)
def test_untidy_files_read_as_clean_ones(tmp_path, data):
    assert read(tmp_path, data) == [("q", "MKVLAEDFWH", "")]


def test_gzip_and_rare_letters(tmp_path):
    assert read(tmp_path, gzip.compress(b"MKXBZJUO"), "q.fa.gz") == [("q", "MKXXXXCK", "")]


@pytest.mark.parametrize(
    ("sequence", "cause"),
    [
        ("ATGGCGTTAACGNNT", "DNA"),
        ("augcguuaacg", "RNA"),
        ("", "empty"),
        ("MK", "minimum"),
        pytest.param("MK" * 2501, "5,000", id="long"),
        ("MKV*LAE", "'*' at position 4 is a stop codon"),
        ("MKVL.AE", "'.' at position 5 is a stop codon"),
        ("TGTCAYACMGGCCCTCGRGTACATGGCTKACRGCAAWCAATG", "DNA"),
        ("Met Lys Val Foo Ala Glu Asp", "'FOO' is no amino acid"),
        *((f"{ONE}\n\n{word}\n{TWO}", "looks like a name") for word in ("protein2", "ACTIN", "Heat shock", "gi|12|x")),
    ],
)
def test_bad_sequences_name_their_cause(tmp_path, sequence, cause):
    (_, _, problem), good = read(tmp_path, f">bad\n{sequence}\n>good\nAAAAAAAAAA\n".encode())
    assert cause in problem
    assert good == ("good", "AAAAAAAAAA", "")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n", "empty"),
        (">q\nMKVLA".encode("utf-16-le"), "UTF-8"),
        (b"My proteins\n>q\nMKVLA", "before the first"),
        (f"{ONE}\n{TWO}\n".encode(), "one protein or several"),
        (f"{ONE[:20]}\n\n{TWO[:18]}\n".encode(), "one protein or several"),
        (f"one\t{ONE}\ntwo\t{TWO}\n".encode(), "table without headings"),
        (b"ATOM      1  N   MET A   1      27.340  24.430   2.614  1.00  9.67           N\n", "a structure"),
        (b"data_x\nloop_\n_atom_site.id\n", "a structure"),
        (b"# AA SS\n1 M C 152.1 -90.2 130.4\n2 K H 99.0 -60.0 -45.0\n", "a table of numbers"),
        (b">ss_pred\nCCHHHHHCC\n>ss_conf\n987654321\n", "secondary structure"),
        (b"@read\nACGT\n+\nIIII\n", "FASTQ"),
        (b"LOCUS       X1  36 aa  linear\nORIGIN\n        1 meelkkhlea\n", "GenPept, but cannot be read"),
    ],
)
def test_bad_files_name_their_cause(tmp_path, data, cause):
    with pytest.raises(DiscoverError, match=f"q.fasta.*{cause}"):
        read(tmp_path, data)


@pytest.mark.parametrize("kind", ["genbank", "pir", "fasta"])
def test_records_that_biopython_wrote(tmp_path, kind):
    notes = {"molecule_type": "protein"}
    records = [
        SeqRecord(Seq(text), name, name, "heat shock", annotations=notes) for name, text in (("a", ONE), ("b", TWO))
    ]
    SeqIO.write(records, tmp_path / "q.txt", kind)
    found = read_queries(tmp_path / "q.txt")
    assert [(query.name, query.sequence) for query in found] == [("a", ONE), ("b", TWO)]
    assert all(query.description.endswith("heat shock") for query in found)


@pytest.mark.parametrize(
    "text",
    [
        "GAGAGSGAGAGSGAGAGYGAGVGTGAGAGSGAGAGS",  # Silk.
        "QCTGGADCTSCTGACTGCGNCPNAVTCTNSQHCVKANTCTGSTDCNTAQTCTNSKDC",  # An antifreeze protein.
        "MEELKKHLEA wwyfqrhstn DDVIHGMEEL kkhl",  # Masked.
        "MHHHHHH\n" + ONE,
    ],
)
def test_unusual_proteins_are_proteins(tmp_path, text):
    assert read(tmp_path, f">q\n{text}".encode()) == [("q", "".join(text.split()).upper(), "")]


def test_no_real_file_of_another_kind_is_threaded(data):
    kinds = (
        "casp_rr",
        "ccmpred_mat",
        "discover_query",
        "dssp",
        "hhm",
        "hhr",
        "itasser",
        "psiblast*",
        "psipred*",
        "spider",
    )
    files = [
        path for kind in kinds for path in (data / "formats").glob(f"{kind}/*") if path.suffix not in (".tsv", ".fasta")
    ]
    assert len(files) > 30
    for path in files:
        with pytest.raises(DiscoverError, match=path.name):
            read_query(path)


def test_dots_are_gaps_in_an_alignment(tmp_path):
    assert read(tmp_path, b">a\nMKV.LAE\n>b\nMKVG-AE\n") == [("a", "MKVLAE", ""), ("b", "MKVGAE", "")]


def test_a_stop_is_no_gap_where_records_are_equally_long_by_chance(tmp_path):
    stopped, whole = read(tmp_path, b">a\nMKV.LAE\n>b\nMKVGLAE\n")
    assert stopped[2]
    assert whole == ("b", "MKVGLAE", "")


def test_names_that_share_a_first_word_stay_apart(tmp_path):
    found = read(tmp_path, b">my protein 1\nMKVLA\n>my protein 2\nMKVLE\n>a\nMKVLA\n>a\nMKVLE\n")
    assert [name for name, _, _ in found] == ["my protein 1", "my protein 2", "a", "a"]
    assert ["duplicate" in problem for _, _, problem in found] == [False, False, False, True]


def test_folders_are_safe_and_distinct():
    names = [
        "a/b",
        "a|b",
        "a b",
        "a_b",
        "..",
        ".",
        "../x",
        "/etc",
        "A",
        "a",
        "summary.tsv",
        "NUL",
        "é" * 300,
        "-o",
        ".lock",
    ]
    folders = folder_names(names)
    assert len({folder.casefold() for folder in folders.values()}) == len(names)
    assert all("/" not in folder and folder[0].isalnum() and len(folder) < 100 for folder in folders.values())
    assert folders["a_b"] == "a_b"
    assert folders["summary.tsv"] != "summary.tsv"


def test_alignment_file(tmp_path):
    (tmp_path / "a.fa").write_bytes(b">q\r\nac.d\r\nE\r\n>t\r\nA-KDE\r\n")
    assert read_alignment(tmp_path / "a.fa").pairs.tolist() == [[0, 0], [2, 2], [3, 3]]


def test_target_sheet_from_a_spreadsheet(tmp_path):
    (tmp_path / "t.csv").write_bytes(
        b'\xef\xbb\xbfMy targets;;\r\n\r\nTarget;Native;Sequence\r\n1e10;"n.pdb:A";mkvla\r\n;;\r\n'
    )
    (target,) = read_targets(tmp_path / "t.csv", {})
    assert (target.query.name, target.query.sequence, target.native_file) == ("1e10", "MKVLA", tmp_path / "n.pdb")
