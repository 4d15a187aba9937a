"""Archives, predicted structures, and downloads from a server on loopback."""

import gzip
import tarfile
from pathlib import Path

import gemmi
import numpy as np
import pytest
from conftest import fasta, table
from mirror import archive, foldcomp_database

from discover_core import DiscoverError, Options
from discover_core.formats.model import format_atoms, format_pdb
from discover_core.library import named
from discover_core.library.index import index_name
from discover_core.library.named import library_folder
from discover_core.library.store import Structures
from discover_core.networks.bundle import Bundle
from discover_core.records import Model

DESCRIPTIONS = "/downloads/parse/dir.des.scope.2.08-stable.txt"
SCOPE = "/downloads/pdbstyle/pdbstyle-sel-gs-bib-40-2.08.tgz"
CATH = "/cath/releases/all-releases/{}"


def pdb(chain, head=""):
    return (head + format_atoms(chain.sequence, chain.backbone)).encode()


@pytest.fixture
def scope(server, chains):
    label = "REMARK  99 ASTRAL SCOPe-sccs: b.1.1.{}\n"
    server.files[SCOPE] = archive(
        {f"pdbstyle-2.08/ab/d1abca{n}.ent": pdb(chains[n], label.format(n)) for n in range(3)}
    )
    server.files[DESCRIPTIONS] = (
        b"# dir.des.scope.txt\n48725\tcf\tb.1\t-\tSandwich\n48726\tsf\tb.1.1\t-\tImmunoglobulin\n"
        b"48728\tdm\tb.1.1.1\t-\tCD8\n48729\tsp\tb.1.1.1\t-\tHuman\n19716\tpx\tb.1.1.1\td1abca1\t1abc A:\n"
    )
    return server


def test_a_download_survives_faults_and_resumes(discover, scope, chains):
    scope.faults = ["busy", "cut", "busy", "busy", "busy"]
    status, _, messages = discover("library", "download", "scope40", "-o", "lib")
    assert (status, Path("lib").exists()) == (1, False)
    assert "Run again" in messages
    assert discover("library", "download", "scope40", "-o", "lib")[0] == 0
    assert (SCOPE, f"bytes={len(scope.files[SCOPE]) // 2}-") == [one for one in scope.requests if one[0] == SCOPE][-1]
    assert [path.name for path in Path().iterdir()] == ["lib"]
    discover("thread", fasta("q.fa", q=chains[1].sequence), "-o", "out", "--library", "lib", "--no-model")
    assert [table("out/q/hits.tsv")[0][key] for key in ("template", "label")] == ["d1abca1", "b.1.1.1"]
    chain = Structures(Path("lib")).chain(1)
    assert (chain.fold_name, chain.label_name, chain.molecule) == ("Sandwich", "Immunoglobulin", "CD8")


@pytest.mark.parametrize("faults", [["garbled"], ["cut", "no ranges"], ["page"]])
def test_what_arrives_is_verified(discover, scope, faults):
    scope.faults = list(faults)
    assert discover("library", "download", "scope40", "-o", "lib")[0] == 0
    assert (len(Structures(Path("lib"))), len(scope.requests)) == (3, 3)


@pytest.mark.parametrize("version", ["v4_4_0", "v4_3_0"])
def test_a_library_by_name_is_downloaded_once(discover, server, chains, monkeypatch, tmp_path, caplog, version):
    monkeypatch.setenv("DISCOVER_CACHE", str(tmp_path / "cache"))
    top = CATH.format(version)
    server.files = {
        f"{top}/non-redundant-data-sets/cath-dataset-nonredundant-S40-{version}.pdb.tgz": archive(
            {"dompdb/1oaiA00": pdb(chains[0])}
        ),
        f"{top}/cath-classification-data/cath-domain-list-{version}.txt": b"# CLF\n1oaiA00  1  10  8  10  1\n",
        f"{top}/cath-classification-data/cath-names-{version}.txt": (
            b"# CNF\n1.10.8    1oaiA00    :Helicase, Ruva Protein; domain 3\n1.10.8.10    1oaiA00    :\n"
        ),
    }
    server.faults = ["limited"] * 6
    folder = library_folder(Options(library="cath40"))
    assert ("v4_4_0.pdb.tgz, so trying the release before it" in caplog.text) == (version == "v4_3_0")
    chain = Structures(folder).chain(0)
    assert (chain.name, chain.label, chain.sequence) == ("1oaiA00", "1.10.8.10", chains[0].sequence)
    assert (chain.label_name, chain.url) == ("Helicase, Ruva Protein; domain 3", "https://www.rcsb.org/structure/1oai")
    server.requests.clear()
    assert (library_folder(Options(library="CATH40")), server.requests) == (folder, [])
    assert "templates\t1\n" in discover("library", "info", "cath40")[1]
    Path("cath40").mkdir()
    assert library_folder(Options(library="cath40")) == Path("cath40")
    with pytest.raises(DiscoverError, match="cath4 is neither a library's folder nor one of cath40"):
        library_folder(Options(library="cath4"))


def test_a_foldcomp_set_in_steps_and_in_shards(discover, server, chains, monkeypatch):
    pytest.importorskip("foldcomp")
    monkeypatch.setattr(named, "_STEP_BYTES", 5000)
    entries = {}
    for n, chain in enumerate(chains[:12]):
        plddt = np.where(np.arange(len(chain)) < 10, 40.0, 90.0)
        text = format_pdb(Model(chain.sequence, chain.backbone, plddt, (), np.zeros(0, int)))
        title = f"ALPHAFOLD MONOMER V2.0 PREDICTION FOR A PROTEIN WITH A NAME THAT FILLS A LINE, NO {n} (P{n:05})"
        entries[f"AF-P{n:05}-F1-model_v4", title] = text * (n != 3)
    server.files = foldcomp_database("/foldcomp/afdb_swissprot_v4", entries)
    whole = server.files[path := "/foldcomp/afdb_swissprot_v4"]
    server.files[path] = whole[:-99]
    assert "shorter than its index says" in discover("library", "download", "afdb-swissprot", "-o", "lib")[2]
    server.files[path] = whole
    status, _, messages = discover("library", "download", "afdb-swissprot", "-o", "lib")
    assert (status, "11 templates added, 1 skipped" in messages, "MB to download" in messages) == (0, True, True)
    assert "AF-P00003-F1-model_v4.fcz: not a readable structure" in messages
    last = Structures(Path("lib")).chain(10)
    assert (last.name, last.predicted, last.sequence) == ("AF-P00011-F1-model_v4", True, chains[11].sequence[10:])
    assert last.molecule == "A PROTEIN WITH A NAME THAT FILLS A LINE, NO 11"
    assert np.abs(last.trace - chains[11].trace[10:]).max() < 1

    for path, content in server.files.items():
        Path(Path(path).name).write_bytes(content)
    for part in "123":
        assert discover("library", "build", "afdb_swissprot_v4", "--shard", f"{part}/3", "-o", part)[0] == 0
    Path("uniprot.tsv").write_text("Entry\tProtein names\nP00011\tLast protein\n")
    assert (
        "11 templates added, 5 skipped"
        in discover("library", "merge", *"1233", "-o", "merged", "--labels", "uniprot.tsv")[2]
    )
    for name in ("names.txt", "backbone.bin", f"{index_name(Bundle())}/vectors.bin"):
        assert Path("merged", name).read_bytes() == Path("lib", name).read_bytes()
    assert Structures(Path("merged")).chain(10).molecule == "Last protein"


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
    (hit,) = table("out/q/hits.tsv")  # They are copies, and the labelled one stands for both.
    assert (hit["predicted"], hit["label"], hit["query_start"]) == ("1", "'=x", "11")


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
