import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from workflow import snakemake

from discover_core import DiscoverError, Options, add_to_library, build_library
from discover_core.library import build, index, packing, sources, store
from discover_core.library.annotations import Labels
from discover_core.library.index import Library, cache_folder
from discover_core.library.starter import ARCHIVE
from discover_core.library.store import Structures
from discover_core.networks.bundle import SHIPPED_WEIGHTS, Bundle
from discover_core.work import in_processes


def same_features(first, second):
    return all(np.array_equal(a, b) for a, b in zip(first.features, second.features, strict=True))


def test_a_chain_comes_back_whole(chains, tmp_path):
    length = len(chains[0])
    chi = np.where(np.eye(length, 4), np.nan, np.random.default_rng(0).uniform(-3, 3, (length, 4)))
    changes = {"numbers": np.arange(length) - 5, "insertion_codes": "B".ljust(length), "released": date(2001, 2, 3)}
    changes |= {"label": "a.1.1.1", "molecule": 'a "b"\n', "resolution": 1.5, "ligands": ("HEM",), "entity": "2"}
    changes |= {"cross_references": {"ec": ("1.1.1.1",)}, "author_numbering": False, "pdb_entry": "1e10"}
    chain = replace(
        chains[0], name="é 1e10", description="a\ttitle", backbone=chains[0].backbone + 5000, chi=chi, **changes
    )
    build.write_library([chains[1], chain], tmp_path / "lib", Bundle(), 1)
    stored = Structures(tmp_path / "lib").chain(1)
    for field in {"name", "chain_id", "sequence", "description", *changes} - {"numbers"}:
        assert getattr(stored, field) == getattr(chain, field)
    for field in ("backbone", "numbers", "chi"):
        np.testing.assert_allclose(getattr(stored, field), getattr(chain, field), atol=0.013)


def test_adding_equals_building_at_once_and_needs_no_sources(structures, library, tmp_path):
    files = sorted(shutil.copytree(structures, tmp_path / "sources").iterdir())
    build_library(files[:10], tmp_path / "lib", Options(threads=1))
    report = add_to_library(tmp_path / "lib", files[9:], Options(threads=3))
    shutil.rmtree(tmp_path / "sources")
    assert report.added == 20
    assert "has this id already" in report.skipped[0]
    assert same_features(Library(tmp_path / "lib", Bundle()), Library(library, Bundle()))


def test_a_file_of_paths_is_a_source(discover, structures):
    first, second = sorted(structures.iterdir())[:2]
    Path("lists").mkdir()
    shutil.copy(second, "lists/near it.pdb")
    Path("lists/paths.txt").write_bytes(f'\ufeff# mine\r\n"{first}"\r\n\r\nnear it.pdb \r\ngone.pdb\r\n'.encode())
    assert "Skipped gone.pdb: no such file" in discover("library", "build", "lists/paths.txt", "-o", "lib")[2]
    assert Structures(Path("lib")).names == [first.stem, "near it"]


def test_the_pipeline_builds_in_shards_and_merges(discover, structures):
    status, log = snakemake({"templates": [str(structures)], "library_shards": 2}, "results/library", "-np")
    assert (status, re.findall(r"--shard (\S+)", log).count("2/2")) == (0, 1)
    assert "library merge results/library_shards/1-of-2 results/library_shards/2-of-2" in log


def test_annotating_changes_only_what_it_is_told(discover, library, structures, chains):
    shutil.copytree(library, "lib")
    Path("labels.csv").write_text(f"id;label\n{chains[0].name.upper()};c.47.1.2\n")
    Path("names.tsv").write_text("label\tname\nc.47\tThioredoxin fold\nc.47.1\tThioredoxin-like\n")
    assert "the tables fit nothing" in discover("library", "annotate", "lib", "--names", "names.tsv")[2]
    searching = Library(Path("lib"), Bundle())
    for table in (("--labels", "labels.csv"), ("--names", "names.tsv")):
        assert "1 templates annotated" in discover("library", "annotate", "lib", *table)[2]
    discover("library", "add", "lib", shutil.copy(structures / f"{chains[1].name}.pdb", "new.pdb"))
    after = Library(Path("lib"), Bundle())
    assert [after.chain(at).label_name for at in (0, 1, 30)] == ["Thioredoxin-like", "", ""]
    assert (after.chain(0).fold_name, searching.chain(0).label) == ("Thioredoxin fold", "")
    assert len(list(Path("lib").glob("details*"))) == 1


def test_processes_build_the_same_library(structures, library, tmp_path, monkeypatch):
    for module in (index, sources):
        monkeypatch.setattr(module, "_WORTH_A_PROCESS", 1)
    (tmp_path / "broken.pdb").write_text("not a structure")
    report = build_library([structures, tmp_path / "broken.pdb"], tmp_path / "lib", Options(threads=2))
    assert report.skipped == [f"{tmp_path}/broken.pdb: no protein chain found"]
    built, expected = Library(tmp_path / "lib", Bundle()), Library(library, Bundle())
    assert built.fingerprint == expected.fingerprint
    assert same_features(built, expected)


def test_a_worker_that_dies_is_an_error():
    with pytest.raises(OSError, match="a worker process died"):
        list(in_processes(lambda _: os._exit(1), range(4), 2, 1))


def test_workers_end_with_a_parent_that_is_killed():
    script = """
import os
import re
from discover_core.work import in_processes

for _ in in_processes(lambda _: [bytes(10**6)], range(99), 2, 1):
    os.kill(os.getpid(), 9)
"""
    # The output's pipe stays open for as long as any worker lives.
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=30, check=False).returncode == -9


def test_unreadable_files_are_counted_and_named(discover, structures, tmp_path):
    (tmp_path / "broken.pdb").write_text("not a structure")
    status, _, messages = discover("library", "build", structures, "broken.pdb", "-o", "lib")
    assert status == 0
    assert "30 templates added, 1 skipped" in messages
    info = discover("library", "info", "lib")[1]
    assert "skipped_entry\tbroken.pdb: no protein chain found" in info
    assert f"weights\t{Bundle().fingerprint('template')}" in info


def test_failed_writes_leave_things_as_they_were(structures, tmp_path, monkeypatch):
    files = sorted(structures.iterdir())
    build_library(files[:2], tmp_path / "lib")

    def fill_the_disk(chain):
        if chain.name == files[5].stem:
            raise OSError("No space left on device")
        return packing.pack(chain)

    with monkeypatch.context() as patch:
        patch.setattr(store, "pack", fill_the_disk)
        for write in (
            lambda: build_library(files, tmp_path / "new"),
            lambda: add_to_library(tmp_path / "lib", files[2:]),
        ):
            with pytest.raises(OSError, match="No space"):
                write()
    assert [path.name for path in tmp_path.iterdir()] == ["lib"]
    assert len(Structures(tmp_path / "lib")) == 2
    add_to_library(tmp_path / "lib", files[7:8])
    build_library(files[:2] + files[7:8], tmp_path / "new")
    assert same_features(Library(tmp_path / "lib", Bundle()), Library(tmp_path / "new", Bundle()))
    with pytest.raises(DiscoverError, match="exists already"):
        build_library(files, tmp_path / "lib")


@pytest.mark.parametrize("writable", [True, False])
def test_other_weights_index_it_again(library, tmp_path, monkeypatch, writable):
    weights = load_file(SHIPPED_WEIGHTS / "template.safetensors")
    save_file(weights | {"output.weight": -weights["output.weight"]}, tmp_path / "template.safetensors")
    copy, models = shutil.copytree(library, tmp_path / "lib"), Bundle(weights=tmp_path)
    monkeypatch.setattr(os, "access", lambda *_: writable)
    assert not same_features(Library(copy, models), Library(library, Bundle()))
    assert list((copy if writable else cache_folder()).glob(f"index-{models.fingerprint('template')}*"))
    assert len(list(copy.glob("index-*"))) == 1 + writable


def test_damaged_and_newer_libraries_are_refused(library, tmp_path):
    copy = shutil.copytree(library, tmp_path / "lib")
    (copy / "manifest.json").write_text((library / "manifest.json").read_text().replace('"format": 2', '"format": 99'))
    with pytest.raises(DiscoverError, match="format 99"):
        Structures(copy)
    os.truncate(copy / "backbone.bin", 100)
    with pytest.raises(DiscoverError, match=r"backbone\.bin is missing or cut short"):
        Structures(copy)


def test_starter_library(starter):
    assert 2900 < len(starter) == len({chain.name for chain in starter})
    assert not any(chain.author_numbering for chain in starter)
    assert ARCHIVE.stat().st_size < 10_000_000
    assert np.median([np.linalg.norm(c.trace[1] - c.trace[0]) for c in starter[-100:]]) == pytest.approx(3.8, abs=0.03)


def test_labels_that_disagree_are_refused_or_counted(tmp_path, caplog):
    (table := tmp_path / "labels.tsv").write_text("id\tlabel\n1abc_A\ta.1.1.1\n1abc_A\tb.1.1.1\n")
    with pytest.raises(DiscoverError, match="1abc_A has several rows that disagree"):
        Labels.read(table, None)
    table.write_text("id\tlabel\nd1abca1\ta.1.1.1\nd1abca2\tb.1.1.1\n")
    labels = Labels.read(table, None)
    assert not labels.changes({"name": "1abc_A", "chain_id": "A", "entity": "", "label": ""})
    labels.check()
    assert "1 templates get nothing" in caplog.text
