"""The clustered PDB, from a server on loopback."""

import gzip
from datetime import date
from pathlib import Path

import pytest

from discover_core.library import clusters, named
from discover_core.library.index import Library
from discover_core.library.store import Structures
from discover_core.networks.bundle import Bundle

CLUSTERS = "/resources/sequence/clusters/clusters-by-entity-{}.txt"
SIFTS = "/pub/databases/msd/sifts/flatfiles/tsv/pdb_chain_{}.tsv.gz"
CATH = "/cath/releases/all-releases/v4_4_0/cath-classification-data/cath-{}-v4_4_0.txt"
DOWNLOAD = ("library", "download", "pdb", "-o", "lib")


@pytest.fixture
def pdb(server, chains, monkeypatch):
    """Clusters whose best members are 1new, 2nmr (2cut is short), pdb_00013big (new layout) and 4dna (no protein)."""
    monkeypatch.setattr(clusters, "PAGE", 3)
    monkeypatch.setattr(named, "_STEP_CLUSTERS", 1)
    server.paths = {}
    for entry, chain, length, released, resolution in (
        ("1old", 0, 100, "1999-01-01", 2.5),
        ("1new", 1, 100, "2020-01-01", 1.5),
        ("2nmr", 2, 100, "2005-01-01", None),
        ("2cut", 3, 60, "2019-01-01", 1.0),
        ("pdb_00013big", 4, 100, "2027-08-01", 2.0),
    ):
        server.paths[entry] = server.add_entry(entry, chains[chain], unresolved=2)
        server.add_record(entry, {"1": length}, released, resolution)
    server.add_record("4dna", {"1": 100}, "2000-01-01", 1.0, "DNA")
    text = "1OLD_1 1NEW_1 AF_AFP12345F1_1\n2CUT_1 2NMR_1\npdb_00013big_1\n4DNA_1\n"
    server.files[CLUSTERS.format(40)] = text.encode()
    for table, rows in {
        "cath_uniprot": "SP_PRIMARY\tCATH_ID\n1new\tA\tP1\t1newA00\n2nmr\tA\tP2\t2nmrA01\n2nmr\tA\tP2\t2nmrA02",
        "pfam": "SP_PRIMARY\tPFAM_ID\tCOVERAGE\n1new\tA\tP1\tPF00042\t1",
        "enzyme": "ACCESSION\tEC_NUMBER\n1new\tA\tP1\t3.2.1.17\n2nmr\tA\t?\t?",
    }.items():
        server.files[SIFTS.format(table)] = gzip.compress(f"# 2027/01/01\nPDB\tCHAIN\t{rows}\n".encode())
    server.files[CATH.format("domain-list")] = b"1newA00 1 10 490 10 1\n2nmrA01 1 10 8 10 1\n2nmrA02 3 40 50 300 1\n"
    server.files[CATH.format("names")] = b"1.10.490.10    1mbaA00    :Globins\n"
    return server


def fetched(server):
    return sorted(entry for entry, path in server.paths.items() for request, _ in server.requests if request == path)


def test_the_best_chain_of_each_cluster(discover, pdb, chains):
    pdb.faults = ["none", "limited", "error", "busy"]
    status, _, messages = discover(*DOWNLOAD)
    library = Structures(Path("lib"))
    assert (status, library.names) == (0, ["1new_A", "2nmr_A", "pdb_00013big_A"])
    assert "3 chains from 3 entries, about 1 MB to download" in messages
    new, nmr = library.chain(0), library.chain(1)
    assert (new.sequence, new.numbers[0], new.released, new.resolution) == (
        chains[1].sequence[2:],
        3,
        date(2020, 1, 1),
        1.5,
    )
    assert new.cross_references == {
        "uniprot": ("P1",),
        "cath": ("1.10.490.10",),
        "pfam": ("PF00042",),
        "ec": ("3.2.1.17",),
    }
    assert (new.label_name, nmr.label) == ("Globins", "")
    assert nmr.cross_references == {"uniprot": ("P2",), "cath": ("1.10.8.10", "3.40.50.300")}
    assert [path.name for path in Path().iterdir()] == ["lib"]


def test_members_are_chosen_among_those_released_before(discover, pdb):
    pdb.files[CLUSTERS.format(70)] = pdb.files.pop(CLUSTERS.format(40))
    assert discover(*DOWNLOAD, "--before", "2020-01-01", "--identity", 70)[0] == 0
    assert Structures(Path("lib")).names == ["1old_A", "2nmr_A"]
    assert "only pdb has" in discover("library", "download", "cath40", "-o", "other", "--before", "2020-01-01")[2]


def test_entries_that_fail_are_named_and_the_next_member_stands_in(discover, pdb):
    pdb.broken[pdb.paths["1new"]] = "garbled"
    del pdb.files[pdb.paths["2nmr"]], pdb.records["pdb_00013big"]
    messages = discover(*DOWNLOAD)[2]
    assert Structures(Path("lib")).names == ["1old_A", "2cut_A"]
    for cause in (
        "1new.cif.gz: the file came damaged",
        "no entry 2nmr",
        "pdb_00013big: it is in a cluster",
        "3 skipped",
    ):
        assert cause in messages


def test_a_download_that_stops_goes_on_from_there(discover, pdb):
    pdb.broken[pdb.paths["2nmr"]] = "busy"
    assert (discover(*DOWNLOAD)[0], Path("lib").exists()) == (1, False)
    for record in (pdb.broken, pdb.requests, pdb.asked):
        record.clear()
    assert "3 templates added" in discover(*DOWNLOAD)[2]
    assert (fetched(pdb), pdb.asked) == (["2nmr", "pdb_00013big"], [])


def test_an_update_fetches_what_is_new_and_keeps_what_is_the_users(discover, pdb, chains, structures):
    discover(*DOWNLOAD)
    discover("library", "add", "lib", structures / f"{chains[9].name}.pdb")
    Path("lib/notes.md").write_text("mine")
    pdb.paths["5top"] = pdb.add_entry("5top", chains[5])
    pdb.add_record("5top", {"1": 100}, "2027-09-01", 1.2)
    pdb.files[CLUSTERS.format(40)] = b"1OLD_1 1NEW_1\n2CUT_1 2NMR_1 5TOP_1\n"
    pdb.requests.clear()
    pdb.asked.clear()
    assert "1 templates added, 2 retired" in discover("library", "update", "lib")[2]
    assert (fetched(pdb), pdb.asked, Path("lib/notes.md").read_text()) == (["5top"], ["5TOP"], "mine")
    library = Library(Path("lib"), Bundle())
    assert (library.names, library.chain(0).label_name) == (["1new_A", "5top_A", chains[9].name], "Globins")
    indexed = [values.copy() for values in library.features]
    for path in Path("lib").glob("index-*/manifest.json"):
        path.unlink()
    assert all((a == b).all() for a, b in zip(indexed, Library(Path("lib"), Bundle()).features, strict=True))
    assert "0 templates added, 0 retired" in discover("library", "update", "lib")[2]
    assert Structures(Path("lib")).fingerprint == library.fingerprint
