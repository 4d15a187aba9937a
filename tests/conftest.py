import csv
import os
import threading
from pathlib import Path

import pytest
from mirror import Mirror

from discover_core import build_library
from discover_core.cli import main
from discover_core.formats.model import format_atoms
from discover_core.library import download
from discover_core.library.index import Library
from discover_core.library.starter import read_archive
from discover_core.networks.bundle import Bundle
from discover_core.search import settings, shortlist

os.environ["DISCOVER_LANGUAGE_MODEL"] = "35M"
os.environ["PYTHONPATH"] = str(
    Path(__file__).parent.parent
)  # Subprocesses run the checkout too, with its compiled kernels.


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    os.environ["DISCOVER_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def data():
    """Real files that the repository does not hold: see docs/development.md."""
    if not os.environ.get("DISCOVER_DATA"):
        pytest.skip("DISCOVER_DATA is not set")
    return Path(os.environ["DISCOVER_DATA"])


@pytest.fixture(scope="session")
def starter():
    return list(read_archive())


@pytest.fixture(scope="session")
def chains(starter):
    """Thirty short real chains without breaks."""
    whole = [c for c in starter if 70 <= len(c) <= 110 and c.positions[-1] == len(c) - 1]
    return whole[:: len(whole) // 30][:30]


@pytest.fixture(scope="session")
def structures(chains, tmp_path_factory):
    folder = tmp_path_factory.mktemp("structures")
    for chain in chains:
        (folder / f"{chain.name}.pdb").write_text(format_atoms(chain.sequence, chain.backbone))
    return folder


@pytest.fixture(scope="session")
def library(structures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("libraries") / "thirty"
    build_library([structures], folder)
    return folder


@pytest.fixture
def large(library, monkeypatch):
    """Thirty templates that count as a large library of eight sections."""
    monkeypatch.setattr(settings, "LARGE", 20)
    for name, value in (("SECTION", 4), ("_SAMPLE", 5)):
        monkeypatch.setattr(shortlist, name, value)
    return Library(library, Bundle())


@pytest.fixture
def discover(capsys, tmp_path, monkeypatch):
    """Run the command in a scratch folder. Returns its exit status, output and messages."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def server(monkeypatch):
    with Mirror() as mirror:
        threading.Thread(target=mirror.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("DISCOVER_MIRROR", f"http://127.0.0.1:{mirror.server_port}")
        monkeypatch.setattr(download, "PAUSES", (0, 0, 0))
        yield mirror
        mirror.shutdown()


def table(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def fasta(path, **sequences):
    Path(path).write_text("".join(f">{name}\n{sequence}\n" for name, sequence in sequences.items()))
    return path


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
