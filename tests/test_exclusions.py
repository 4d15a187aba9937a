"""Exclusions, labels and template ids, as people spell them."""

from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest

from discover_core import DiscoverError, Options
from discover_core.formats.model import format_atoms
from discover_core.library.columns import Columns
from discover_core.library.packing import FORMAT
from discover_core.library.store import Structures, blocks_of
from discover_core.records import Query
from discover_core.search.exclude import Excluder

TEMPLATES = {
    "1abc_A": {"released": date(2018, 12, 7), "entity": "1"},
    "1abc_a": {"released": date(2018, 12, 8), "entity": "2"},
    "1e10": {},
    "old one": {"released": date(1990, 1, 1)},
    "2xyz_B": {"released": date(2020, 1, 1), "author_numbering": False},
}
QUERY = "sp|P06654|SPG1_STRSG"


@pytest.fixture
def taken_by(chains, tmp_path):
    known = [
        replace(chain, name=name, **{"author_numbering": True} | fields)
        for chain, (name, fields) in zip(chains, TEMPLATES.items(), strict=False)
    ]
    Columns(tmp_path / "lib").append(blocks_of(known, []), format=FORMAT)

    def taken(text=None, **options):
        if text:
            options["exclude"] = tmp_path / "exclude.txt"
            options["exclude"].write_bytes(text.encode())
        excluder = Excluder(Options(**options), Structures(tmp_path / "lib"), [QUERY, "other", "1e10_A"])
        allowed = excluder.allowed(Query(QUERY, chains[2].sequence[10:60]))
        return [name for place, name in enumerate(TEMPLATES) if place not in allowed]

    return taken


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("1abc_A\nP06654\t1e10\nother\told one\n", ["1abc_A", "1e10"]),
        ("\ufeff# skip\r\n\r\n1ABC.pdb \r\nP06654,1E10\r\nold one", ["1abc_A", "1abc_a", "1e10", "old one"]),
        ("1E10:A", ["1e10"]),
        ("1abc A", ["1abc_A"]),
        ("1ABC_2", ["1abc_a"]),
        ("9zzz, 1abcA, pdb_00001e10", ["1abc_A", "1e10"]),
        ("1abc 1e10", ["1abc_A", "1abc_a", "1e10"]),
        (f"{QUERY}\t1abc_A,1e10", ["1abc_A", "1e10"]),
        ("stranger,1e10", []),
        ("2xyz_A", ["2xyz_B"]),
    ],
)
def test_lists(taken_by, text, names):
    assert taken_by(text) == names


def test_lists_that_miss_or_are_ambiguous(taken_by, caplog):
    assert taken_by("P06654 1e10\nmissing\n") == ["1e10"]
    assert "1 entries name a template that the library lacks, such as 'missing'" in caplog.text
    with pytest.raises(DiscoverError, match="none of its 2 ids, such as '9zzz', matches a template"):
        taken_by("9zzz\n1abc_C\n")
    with pytest.raises(DiscoverError, match="is 1e10_A a query or a template"):
        taken_by("1e10_A,1abc\n")


def test_dates_and_identity(taken_by, caplog):
    caplog.set_level("INFO")
    assert taken_by(before=date(2018, 12, 8)) == ["1abc_a", "1e10", "2xyz_B"]
    assert "2 by date, 1 without a date; 2 templates remain" in caplog.text
    assert taken_by(before=date(2018, 12, 8), keep_undated=True) == ["1abc_a", "2xyz_B"]
    assert taken_by(max_identity=0.5) == ["1e10"]


def write(name, chain):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(format_atoms(chain.sequence, chain.backbone))


def test_labels_match_in_any_spelling_or_stop_the_build(discover, chains):
    for name, chain in zip(("1abc.pdb", "pdb2xyz.ent", "Mine.pdb", "d1orca_"), chains, strict=False):
        write(f"in/{name}", chain)
    Path("labels.csv").write_text("id,label\n1ABC:B,no\n1ABC:A,a.1\npdb_00002xyz,a.2\nmine_A,a.3\nD1ORCA_,a.4\n")
    assert (
        "1 ids match no template, such as '1ABC:B'"
        in discover("library", "build", "in", "-o", "lib", "--labels", "labels.csv")[2]
    )
    labels = {chain.name: chain.label for chain in map(Structures(Path("lib")).chain, range(4))}
    assert labels == {"1abc": "a.1", "pdb2xyz": "a.2", "Mine": "a.3", "d1orca_": "a.4"}
    Path("labels.csv").write_text("id,label\n9zzz,a.1\n")
    status, _, messages = discover("library", "build", "in", "-o", "new", "--labels", "labels.csv")
    assert (status, "none of its 1 ids" in messages, Path("new").exists()) == (1, True, False)


def test_files_of_one_name_are_told_apart_by_their_folders(discover, chains):
    for folder, chain in zip(("in/p1/out", "in/p2/out", "p3", "p4"), chains, strict=False):
        write(f"{folder}/ranked_0.pdb", chain)
    discover("library", "build", "in", "-o", "lib")
    for folder in ("p3", "p4", "p4"):
        discover("library", "add", "lib", folder)
    assert Structures(Path("lib")).names == ["p1_out_ranked_0", "p2_out_ranked_0", "ranked_0", "p4_ranked_0"]
