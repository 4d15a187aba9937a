"""Making and extending libraries."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from discover_core.errors import DiscoverError
from discover_core.features.catalogue import Models
from discover_core.formats.files import plain_suffix, staged
from discover_core.formats.structure import STRUCTURE_SUFFIXES, read_chains
from discover_core.library.columns import Columns
from discover_core.library.index import Library, locked
from discover_core.library.store import FORMAT, Structures, pack, refusal
from discover_core.records import Chain
from discover_core.work import progress

log = logging.getLogger(__name__)


@dataclass
class BuildReport:
    """What became of the sources."""

    added: int = 0
    skipped: list[str] = field(default_factory=list)
    """Each names a file and the cause."""

    def skip(self, reason: str) -> None:
        """Count and name something that is left out."""
        log.warning("Skipped %s", reason)
        self.skipped.append(reason)


def find_structures(sources: Sequence[Path]) -> list[Path]:
    """The files named, and the structure files anywhere under the folders named."""
    files = []
    for source in sources:
        if source.is_dir():
            found = sorted(path for path in source.rglob("*") if not path.is_dir())
            wanted = [path for path in found if plain_suffix(path) in STRUCTURE_SUFFIXES]
            if len(wanted) < len(found):
                log.info(
                    "%s: ignored %d files that end in none of %s",
                    source,
                    len(found) - len(wanted),
                    " ".join(STRUCTURE_SUFFIXES),
                )
            files += wanted
        elif source.exists():
            files.append(source)
        else:
            raise DiscoverError(f"{source}: no such file or folder")
    return files


def _usable_chains(files: list[Path], taken: set[str], report: BuildReport) -> Iterator[Chain]:
    for file in progress(files, "Reading", len(files)):
        try:
            chains = read_chains(file)
        except DiscoverError as error:
            report.skip(str(error))
            continue
        for chain in chains:
            if reason := "the library has this id already" if chain.name in taken else refusal(chain):
                report.skip(f"{file}: {chain.name}: {reason}")
                continue
            taken.add(chain.name)
            report.added += 1
            yield chain


def write_library(
    chains: Iterable[Chain], folder: Path, models: Models, threads: int, skipped: Sequence[str] = ()
) -> None:
    """Store and index chains. The folder appears only when it is whole."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise DiscoverError(f"{folder} exists already. Extend it with 'discover library add', or choose another name.")
    with staged(folder) as draft:
        columns = Columns(draft)
        columns.append(map(pack, chains), format=FORMAT, skipped=skipped)
        if not len(columns):
            raise DiscoverError("the sources hold no usable protein chain")
        Library(draft, models, threads)


def build(sources: Sequence[Path], folder: Path, models: Models, threads: int) -> BuildReport:
    """Make a library from structure files."""
    report = BuildReport()
    write_library(_usable_chains(find_structures(sources), set(), report), folder, models, threads, report.skipped)
    return report


def add(folder: Path, sources: Sequence[Path], models: Models, threads: int) -> BuildReport:
    """Extend a library. Searches that are running keep the templates that they started with."""
    report, files = BuildReport(), find_structures(sources)
    Structures(folder)  # Refuses what is no library, before a lock is left in it.
    with locked(folder):
        structures = Structures(folder)
        report.skipped += structures.columns.manifest["skipped"]
        earlier = len(report.skipped)
        structures.columns.append(
            map(pack, _usable_chains(files, set(structures.names), report)), skipped=report.skipped
        )
    Library(folder, models, threads)
    return BuildReport(report.added, report.skipped[earlier:])
