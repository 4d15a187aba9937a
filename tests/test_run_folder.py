"""No run costs the user a file: neither one of their own, nor an edit, nor an earlier result."""

import gzip
import shutil
import subprocess
import sys
import tarfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import contents, fasta, table

from discover_core import DiscoverError, stages
from discover_core.features.query import QueryFeatures
from discover_core.library.build import write_library
from discover_core.networks.bundle import Bundle
from discover_core.report import ledger


@pytest.fixture
def thread(discover, chains, library):
    """Threads q.fa, which at first holds one short query, into `out`."""
    fasta("q.fa", q=chains[0].sequence[:40])
    return lambda *more, queries="q.fa": discover(
        "thread", queries, "-o", "out", "--library", library, "--top", 3, "--set", "shortlist=3", *more
    )[::2]


def refused(run, *causes):
    before = contents("out")
    status, messages = run()
    assert status == 1
    assert all(cause in messages for cause in causes), messages
    assert (
        {k: v for k, v in contents("out").items() if k.name != ".lock"}.items()
        <= before.items()
        <= contents("out").items()
    )


@pytest.mark.parametrize("name", ["summary.tsv", "report.html", "q/model.pdb", "q/hits.tsv", "q"])
def test_a_users_own_file_is_never_lost(thread, name):
    Path("out", name).parent.mkdir(parents=True)
    Path("out", name).write_text("mine")
    refused(lambda: thread("--no-model"), f"out/{name}", "another output folder")
    assert thread("--no-model", "--overwrite")[0] == (name == "q")
    assert list(contents("out").values()).count(b"mine") == 1


def test_an_edit_stays_until_it_is_overwritten_and_is_kept_even_then(thread):
    thread("--no-model")
    hits, written = Path("out/q/hits.tsv"), Path("out/q/hits.tsv").read_text()
    hits.write_text(edited := "".join(written.splitlines(keepends=True)[:2]))
    assert (thread("--no-model")[0], hits.read_text()) == (0, edited)
    refused(thread, "hits.tsv was changed", "--overwrite")
    assert thread("--no-model", "--overwrite")[0] == 0
    assert (hits.read_text(), Path("out/q/hits.yours1.tsv").read_text()) == (written, edited)
    Path("out/summary.tsv").write_text("sorted by me")
    refused(lambda: thread("--no-model"), "summary.tsv was changed")


def test_models_are_added_and_then_stay(thread):
    thread("--no-model")
    assert thread()[0] == 0
    whole = contents("out")
    assert Path("q/model.pdb") in whole
    assert "Reusing" in thread("--no-model", "--threads", 1)[1]
    assert contents("out") == whole
    refused(lambda: thread("--seed", 1), "earlier result for q", "--overwrite")
    Path("out/q/model.pdb").unlink()
    assert (thread()[0], contents("out")) == (0, whole)


def test_another_result_replaces_one_only_when_asked(thread, discover, chains, library, structures):
    shutil.copytree(library, "lib")
    Path("exclude.txt").write_text(chains[5].name)
    options = ["--no-model", "--library", "lib", "--exclude", "exclude.txt"]
    thread(*options)
    for change in (
        lambda: fasta("q.fa", q=chains[1].sequence),
        lambda: Path("exclude.txt").write_text(chains[6].name),
        lambda: discover("library", "add", "lib", shutil.copy(structures / f"{chains[0].name}.pdb", "new.pdb")),
        lambda: options.extend(["--set", "orientation=off"]),
    ):
        change()
        refused(lambda: thread(*options), "earlier result for q")
        status, messages = thread(*options, "--overwrite")
        assert (status, "Reusing" in messages, "Reusing" in thread(*options)[1]) == (0, False, True)
    assert table("out/summary.tsv")[0]["template"] == chains[1].name


def test_an_overwritten_result_leaves_no_stale_model(thread):
    thread()
    Path("out/q/notes.txt").write_text("mine")
    status, messages = thread("--before", "2020-01-01", "--overwrite")
    assert (status, table("out/summary.tsv")[0]["status"], table("out/q/hits.tsv")) == (0, "no template", [])
    assert "30 without a date" in messages
    assert not Path("out/q/model.pdb").exists()
    assert Path("out/q/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("stage", ["predict", "build"])
def test_a_run_that_fails_leaves_the_earlier_result(thread, monkeypatch, stage):
    def fail(*_, **__):
        raise DiscoverError("it broke")

    thread()
    before = contents("out/q")
    monkeypatch.setattr(stages, stage, fail)
    status, messages = thread("--seed", 1, "--overwrite")
    assert (status, "it broke" in messages, contents("out/q")) == (1, True, before)
    assert table("out/summary.tsv")[0]["folder"] == "q"


def test_a_second_file_adds_its_queries(thread, discover, chains):
    Path("q.fa").write_text(f">#1\n{chains[0].sequence}\n>bad\nACGTACGTACGT\n>q\n{chains[1].sequence}\n")
    thread("--no-model")
    assert thread("--no-model", queries=fasta("more.fa", Q=chains[2].sequence))[0] == 0
    thread("--no-model")
    rows = table("out/summary.tsv")
    assert [(row["query"], row["template"]) for row in rows] == [
        ("#1", chains[0].name),
        ("bad", ""),
        ("q", chains[1].name),
        ("Q", chains[2].name),
    ]
    assert len({row["folder"].lower() for row in rows}) == 4
    assert "Wrote 3 queries" in discover("export", "out", "--format", "fasta", "-o", "exported")[2]
    write_library(chains[:2], Path("other"), Bundle(), 1)
    refused(lambda: thread("--library", "other", queries=fasta("last.fa", z=chains[0].sequence)), "other queries' hits")


def test_a_death_between_two_files_is_no_edit(thread, monkeypatch):
    thread("--no-model")
    write_text = ledger.write_text

    def die_at_the_end(path, text):
        if '"pending"' not in text:
            raise KeyboardInterrupt
        write_text(path, text)

    with monkeypatch.context() as patch:
        patch.setattr(ledger, "write_text", die_at_the_end)
        assert thread("--top", 2, "--overwrite")[0] != 0
    assert (thread("--top", 2)[0], len(table("out/q/hits.tsv")), list(Path("out").rglob("*yours*"))) == (0, 2, [])


def test_a_killed_run_resumes(discover, chains, library):
    fasta("q.fa", **{f"q{n}": chain.sequence for n, chain in enumerate(chains[:6])})
    arguments = ["thread", "q.fa", "--library", str(library), "--threads", "1", "-o"]
    process = subprocess.Popen([sys.executable, "-m", "discover_core", *arguments, "killed"])
    while not Path("killed/q1/.done.json").exists() and process.poll() is None:
        time.sleep(0.01)
    process.kill()
    assert process.wait() < 0
    assert "Reusing" in discover(*arguments, "killed")[2]
    discover(*arguments, "whole")
    assert contents("whole").items() <= contents("killed").items()


def test_export_refuses_a_rebuilt_librarys_other_coordinates(thread, discover, chains):
    write_library(chains[:2], Path("lib"), Bundle(), 1)
    thread("--no-model", "--library", "lib")
    shutil.rmtree("lib")
    write_library([replace(chains[0], backbone=-chains[0].backbone), chains[1]], Path("lib"), Bundle(), 1)
    status, _, messages = discover("export", "out", "--format", "pir", "-o", "exported")
    assert (status, f"other coordinates for {chains[0].name}" in messages, Path("exported").exists()) == (
        1,
        True,
        False,
    )


def test_model_writes_over_nothing_unasked(discover, chains, structures):
    template = Path(shutil.copy(structures / f"{chains[0].name}.pdb", "t.pdb"))
    before, run = template.read_bytes(), ("model", fasta("q.fa", q=chains[0].sequence[:30]), "t.pdb:A", "-o")
    Path("link.pdb").symlink_to(template)
    for name in ("t.pdb", "link.pdb", "q.fa"):
        assert "is an input" in discover(*run, name, "--overwrite")[2]
    Path("m.pdb.gz").write_text("mine")
    assert (discover(*run, "m.pdb.gz")[0], Path("m.pdb.gz").read_text(), template.read_bytes()) == (1, "mine", before)
    assert discover(*run, "m.pdb.gz", "--overwrite")[0] == 0
    assert gzip.decompress(Path("m.pdb.gz").read_bytes()).startswith(b"HEADER")


@pytest.fixture
def format_1(discover):
    """A run of two queries and a bad one, its library and a features file, as the first release wrote them."""
    with tarfile.open(Path(__file__).parent / "frozen" / "run-format-1.tar.xz") as archive:
        archive.extractall(filter="data")


def test_a_run_of_format_1_exports_and_takes_more_queries(discover, format_1, chains):
    before, rows = contents("out/one"), table("out/summary.tsv")
    assert discover("export", "out", "--format", "fasta", "-o", "exported", "--library", "lib")[0] == 0
    assert table("out/one/hits.tsv")[0]["template_row"] in Path("exported/one.fasta").read_text()
    Path("out/.run.json").write_text(f'{{"library": "{Path("lib").absolute()}"}}')
    refused(lambda: discover("thread", "q.fa", "-o", "out", "--library", "lib")[::2], "--overwrite")
    assert discover("thread", fasta("more.fa", new=chains[0].sequence), "-o", "out", "--library", "lib")[0] == 0
    assert [{key: row[key] for key in rows[0]} for row in table("out/summary.tsv")][:-1] == rows
    assert contents("out/one") == before


def test_an_edited_summary_of_format_1_is_not_taken_for_ours(discover, format_1):
    Path("out/summary.tsv").write_text(Path("out/summary.tsv").read_text().replace("\tok\t", "\tgood\t"))
    refused(lambda: discover("thread", "q.fa", "-o", "out", "--library", "lib")[::2], "summary.tsv")


def test_features_of_format_1_open_whole(format_1):
    features = QueryFeatures.load(Path("features.npz"))
    with np.load("features.npz") as stored:
        for name in set(stored) - {"format"}:
            np.testing.assert_array_equal(getattr(features, name), stored[name])
    assert (features.sequence, features.within(8).shape) == ("MKVLAEDFWH", (10, 10))
