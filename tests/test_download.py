"""Archives, predicted structures, and downloads from a server on loopback."""

import gzip
import io
import tarfile
from pathlib import Path

import gemmi
import numpy as np
import pytest
from conftest import fasta, table

from discover_core.formats.model import format_atoms, format_pdb
from discover_core.library.store import Structures
from discover_core.records import Model

SCOPE = "/downloads/pdbstyle/pdbstyle-sel-gs-bib-40-2.08.tgz"
CATH = "/cath/releases/all-releases/v4_3_0"


def archive(files, mode="w:gz"):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode=mode) as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return data.getvalue()


def pdb(chain, head=""):
    return (head + format_atoms(chain.sequence, chain.backbone)).encode()


@pytest.fixture
def scope(server, chains):
    label = "REMARK  99 ASTRAL SCOPe-sccs: b.1.1.{}\n"
    server.files[SCOPE] = archive(
        {f"pdbstyle-2.08/ab/d1abca{n}.ent": pdb(chains[n], label.format(n)) for n in range(3)}
    )
    return server


def test_a_download_survives_faults_and_resumes(discover, scope, chains):
    scope.faults = ["busy", "cut", "busy", "busy", "busy"]
    status, _, messages = discover("library", "download", "scope40", "-o", "lib")
    assert (status, Path("lib").exists()) == (1, False)
    assert "Run again" in messages
    assert discover("library", "download", "scope40", "-o", "lib")[0] == 0
    assert scope.requests[-1] == (SCOPE, f"bytes={len(scope.files[SCOPE]) // 2}-")
    assert [path.name for path in Path().iterdir()] == ["lib"]
    discover("thread", fasta("q.fa", q=chains[1].sequence), "-o", "out", "--library", "lib", "--no-model")
    assert [table("out/q/hits.tsv")[0][key] for key in ("template", "label")] == ["d1abca1", "b.1.1.1"]


@pytest.mark.parametrize("faults", [["garbled"], ["cut", "no ranges"]])
def test_what_arrives_is_verified(discover, scope, faults):
    scope.faults = list(faults)
    assert discover("library", "download", "scope40", "-o", "lib")[0] == 0
    assert (len(Structures(Path("lib"))), len(scope.requests)) == (3, 2)


def test_cath(discover, server, chains):
    server.files = {
        f"{CATH}/non-redundant-data-sets/cath-dataset-nonredundant-S40-v4_3_0.pdb.tgz": archive(
            {"dompdb/1oaiA00": pdb(chains[0])}
        ),
        f"{CATH}/cath-classification-data/cath-domain-list-v4_3_0.txt": b"# CLF\n1oaiA00  1  10  8  10  1\n",
    }
    assert discover("library", "download", "cath40", "-o", "lib")[0] == 0
    chain = Structures(Path("lib")).chain(0)
    assert (chain.name, chain.label, chain.sequence) == ("1oaiA00", "1.10.8.10", chains[0].sequence)


def test_a_list_of_ids(discover, server, chains):
    server.add_entry("1e10", chains[0])
    server.add_entry("2abc", chains[1])
    server.add_entry("1hhb", chains[2], replaced_by="4HHB")
    Path("ids.csv").write_bytes(b"\xef\xbb\xbfPDB id\r\npdb_00001E10, 2ABC:A;2abc_B\r\n\r\n1hhb 9zzz # two more\r\n")
    status, _, messages = discover("library", "download", "ids.csv", "-o", "lib")
    assert (status, Structures(Path("lib")).names) == (0, ["1e10", "2abc"])
    for cause in (
        "1hhb is obsolete, replaced by 4HHB",
        "no entry 9zzz",
        "no protein chain 'B'",
        "2 templates added, 3 skipped",
    ):
        assert cause in messages
    Path("ids.csv").write_text("2abc\n1.00E+10\n")
    assert "line 2: '1.00E+10' is no PDB id" in discover("library", "download", "ids.csv", "-o", "other")[2]


def test_predicted_models_are_marked_and_masked(discover, chains):
    chain = chains[0]
    confidence = np.r_[np.full(10, 40.0), np.full(len(chain) - 10, 90.0)]
    confidence[[30, 31]] = 60
    text = format_pdb(Model(chain.sequence, chain.backbone, confidence, (), np.zeros(0, int)))
    files = {
        "AF-P1-F1-model_v4.cif.gz": gzip.compress(
            gemmi.read_pdb_string(text).make_mmcif_document().as_string().encode()
        ),
        "AF-P1-F1-model_v4.pdb.gz": gzip.compress(text.encode()),
        "../../deep/mine.pdb": text.encode(),
        "notes.txt": b"",
    }
    Path("models/nested").mkdir(parents=True)
    Path("models/nested/all.tar").write_bytes(archive(files, "w"))
    status, _, messages = discover("library", "build", "models", "-o", "lib")
    assert (status, "2 templates added, 0 skipped" in messages, messages.count("ignored 1 files")) == (0, True, 2)
    masked, whole = map(Structures(Path("lib")).chain, range(2))
    assert (masked.predicted, masked.sequence, masked.numbers[0]) == (True, chain.sequence[10:], 11)
    assert (whole.predicted, whole.sequence) == (False, chain.sequence)
    Path("labels.csv").write_text("id,label\nmine,=x\n")
    discover("library", "build", "models", "-o", "told", "--predicted", "--labels", "labels.csv")
    discover("thread", fasta("q.fa", q=chain.sequence), "-o", "out", "--library", "told", "--no-model")
    assert {(hit["predicted"], hit["label"], hit["query_start"]) for hit in table("out/q/hits.tsv")} == {
        ("1", "", "11"),
        ("1", "'=x", "11"),
    }


def test_an_archive_past_the_limit_is_refused_before_it_is_read(discover):
    member = tarfile.TarInfo("huge.pdb")
    member.size = 3 * 10**9
    Path("a.tgz").write_bytes(gzip.compress(member.tobuf() + bytes(10**6)))
    status, _, messages = discover("library", "build", "a.tgz", "-o", "lib")
    assert (status, "a.tgz: past the limit for archives" in messages) == (1, True)


def test_a_cut_archive_makes_no_library(discover, chains):
    Path("a.tgz").write_bytes(archive({f"{n}.pdb": pdb(chains[n]) for n in range(4)})[:-3000])
    status, _, messages = discover("library", "build", "a.tgz", "-o", "lib")
    assert (status, "a.tgz: the archive is damaged or cut short" in messages, Path("lib").exists()) == (1, True, False)
