import os
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from discover_core import DiscoverError, Options, add_to_library, build_library
from discover_core.library import build, index, sources, store
from discover_core.library.index import Library, cache_folder
from discover_core.library.starter import ARCHIVE
from discover_core.library.store import Structures
from discover_core.networks.bundle import SHIPPED_WEIGHTS, Bundle
from discover_core.records import Query
from discover_core.search.exclude import Excluder
from discover_core.work import in_processes


def same_features(first, second):
    return all(np.array_equal(a, b) for a, b in zip(first.features, second.features, strict=True))


def test_a_chain_comes_back_whole(chains, tmp_path):
    length = len(chains[0])
    chi = np.where(np.eye(length, 4), np.nan, np.random.default_rng(0).uniform(-3, 3, (length, 4)))
    changes = {"numbers": np.arange(length) - 5, "insertion_codes": "B".ljust(length), "released": date(2001, 2, 3)}
    chain = replace(
        chains[0], name="é 1e10", description="a\ttitle", backbone=chains[0].backbone + 5000, chi=chi, **changes
    )
    build.write_library([chains[1], chain], tmp_path / "lib", Bundle(), 1)
    stored = Structures(tmp_path / "lib").chain(1)
    for field in ("name", "chain_id", "sequence", "insertion_codes", "released", "description"):
        assert getattr(stored, field) == getattr(chain, field)
    for field in ("backbone", "numbers", "chi"):
        np.testing.assert_allclose(getattr(stored, field), getattr(chain, field), atol=0.013)


def test_format_1_opens(tmp_path):
    """Written out byte by byte, so that no change to the writer can hide a change to the format."""
    backbone = np.arange(60, dtype="<i2") * 32
    files = {
        "names.txt": b"old\n",
        "notes.txt": b"B\tA title\n",
        "templates.bin": np.array([5, 730120, 10, 20, 30], "<i4").tobytes(),
        "letters.bin": bytes([0, 1, 2, 19, 20]),
        "backbone.bin": backbone.tobytes(),
        "numbers.bin": np.array([-1, 0, 1, 1, 2], "<i4").tobytes(),
        "insertion_codes.bin": b"   A ",
        "chi.bin": bytes([51, 255, 255, 255] * 5),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    sizes = ", ".join(f'"{name}": {len(content)}' for name, content in files.items())
    (tmp_path / "manifest.json").write_text(
        f'{{"format": 1, "rows": 1, "fingerprint": "0", "skipped": [], "bytes": {{{sizes}}}}}'
    )
    library = Library(tmp_path, Bundle())
    chain = library.chain(0)
    assert (chain.name, chain.chain_id, chain.sequence, chain.released) == ("old", "B", "ACDYX", date(2000, 1, 1))
    assert chain.backbone[0, 1].tolist() == [11.5, 22, 32.5]
    assert np.degrees(chain.chi[0, 0]) == pytest.approx(72)
    assert library.features.vectors.shape == (5, 64)


def test_adding_equals_building_at_once_and_needs_no_sources(structures, library, tmp_path):
    files = sorted(shutil.copytree(structures, tmp_path / "sources").iterdir())
    build_library(files[:10], tmp_path / "lib", Options(threads=1))
    report = add_to_library(tmp_path / "lib", files[9:], Options(threads=3))
    shutil.rmtree(tmp_path / "sources")
    assert report.added == 20
    assert "has this id already" in report.skipped[0]
    assert same_features(Library(tmp_path / "lib", Bundle()), Library(library, Bundle()))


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
        return store.pack(chain)

    with monkeypatch.context() as patch:
        patch.setattr(build, "pack", fill_the_disk)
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
    (copy / "manifest.json").write_text((library / "manifest.json").read_text().replace('"format": 1', '"format": 99'))
    with pytest.raises(DiscoverError, match="format 99"):
        Structures(copy)
    os.truncate(copy / "backbone.bin", 100)
    with pytest.raises(DiscoverError, match=r"backbone\.bin is missing or cut short"):
        Structures(copy)


def test_starter_library(starter):
    assert 2900 < len(starter) == len({chain.name for chain in starter})
    assert ARCHIVE.stat().st_size < 10_000_000
    assert np.median([np.linalg.norm(c.trace[1] - c.trace[0]) for c in starter[-100:]]) == pytest.approx(3.8, abs=0.03)


@pytest.fixture
def left_by(chains, tmp_path):
    names, days = (
        ["1abc_A", "1abc_a", "1e10", "old one"],
        [date(2018, 12, 7), date(2018, 12, 8), None, date(1990, 1, 1)],
    )
    build.write_library(
        [replace(c, name=n, released=d) for c, n, d in zip(chains, names, days, strict=False)],
        tmp_path / "lib",
        Bundle(),
        1,
    )

    def left(text=None, **options):
        if text:
            options["exclude"] = tmp_path / "exclude.txt"
            options["exclude"].write_bytes(text.encode())
        excluder = Excluder(Options(**options), Structures(tmp_path / "lib"), ["q", "other"])
        return [names[at] for at in excluder.allowed(Query("q", chains[2].sequence[10:60]))]

    return left


def test_exclusion(left_by, caplog):
    caplog.set_level("INFO")
    assert left_by("1abc_A\nq\t1e10\nother\told one\n") == ["1abc_a", "old one"]
    assert left_by("\ufeff# skip\r\n\r\n1ABC.pdb \r\nq,1E10\r\nold one") == []
    assert left_by("q 1e10\nmissing\n") == ["1abc_A", "1abc_a", "old one"]
    assert "1 entries name a template that the library lacks, such as 'missing'" in caplog.text
    with pytest.raises(DiscoverError, match="is 1abc_A a query or a template"):
        left_by("1abc_A,1e10\n")
    assert left_by(before=date(2018, 12, 8)) == ["1abc_A", "old one"]
    assert "1 by date, 1 without a date; 2 templates remain" in caplog.text
    assert left_by(before=date(2018, 12, 8), keep_undated=True) == ["1abc_A", "1e10", "old one"]
    assert left_by(max_identity=0.5) == ["1abc_A", "1abc_a", "old one"]
