"""Making and extending libraries."""

import logging
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from discover_core.errors import DiscoverError
from discover_core.formats.files import is_taken, plain_stem, staged
from discover_core.library import download
from discover_core.library.annotations import Annotations
from discover_core.library.columns import Columns
from discover_core.library.index import Library, locked
from discover_core.library.sources import find_structures, read_structures
from discover_core.library.store import FORMAT, Structures, pack, refusal
from discover_core.networks.bundle import Bundle
from discover_core.records import Chain

log = logging.getLogger(__name__)

Wanted = dict[str, set[str]]
"""By entry, the ids of the chains to take. An empty id means all."""


@dataclass
class BuildReport:
    """What became of the sources."""

    added: int = 0
    skipped: list[str] = field(default_factory=list)
    """Each names a file and the cause."""
    with_profile: int = 0

    def skip(self, reason: str) -> None:
        """Count and name something that is left out."""
        log.warning("Skipped %s", reason)
        self.skipped.append(reason)


def _usable_chains(
    files: list[Path],
    threads: int,
    taken: set[str],
    annotate: Annotations,
    report: BuildReport,
    wanted: Wanted | None = None,
) -> Iterator[Chain]:
    for file, chains in read_structures(files, threads):
        if isinstance(chains, str):
            report.skip(chains)
            continue
        if wanted and "" not in (chain_ids := wanted[plain_stem(file)]):
            chains = [chain for chain in chains if chain.chain_id in chain_ids]
            for lacking in sorted(chain_ids - {chain.chain_id for chain in chains}):
                report.skip(f"{file.name}: no protein chain {lacking!r}")
        for chain in map(annotate, chains):
            if reason := "the library has this id already" if chain.name in taken else refusal(chain):
                report.skip(f"{file}: {chain.name}: {reason}")
                continue
            taken.add(chain.name)
            report.added += 1
            report.with_profile += chain.profile is not None
            yield chain


def _must_be_new(folder: Path) -> None:
    if is_taken(folder):
        raise DiscoverError(f"{folder} exists already. Extend it with 'discover library add', or choose another name.")


def write_library(
    chains: Iterable[Chain], folder: Path, bundle: Bundle, threads: int, skipped: Sequence[str] = ()
) -> None:
    """Store and index chains. The folder appears only when it is whole."""
    _must_be_new(folder)
    with staged(folder) as draft:
        columns = Columns(draft)
        columns.append(map(pack, chains), format=FORMAT, skipped=skipped)
        if not len(columns):
            raise DiscoverError("the sources hold no usable protein chain")
        Library(draft, bundle, threads)


def build(sources: Sequence[Path], folder: Path, annotate: Annotations, bundle: Bundle, threads: int) -> BuildReport:
    """Make a library from structure files."""
    report = BuildReport()
    chains = _usable_chains(find_structures(sources), threads, set(), annotate, report)
    write_library(chains, folder, bundle, threads, report.skipped)
    return report


def from_download(name: str, folder: Path, bundle: Bundle, threads: int) -> BuildReport:
    """Make a library from one of `download.COLLECTIONS`, or from a file of PDB ids.

    The files wait beside the library until it is whole, so that a second run goes on where the first stopped.
    """
    _must_be_new(folder)
    if name.lower() not in download.COLLECTIONS and not Path(name).is_file():
        raise DiscoverError(f"{name} is neither a file of PDB ids nor one of {', '.join(download.COLLECTIONS)}")
    wanted = None if name.lower() in download.COLLECTIONS else download.read_ids(Path(name))
    report, labels, waiting = BuildReport(), dict[str, str](), folder.absolute().with_name(f".{folder.name}.download")
    with locked(waiting):
        if wanted:
            files = download.fetch_entries(list(wanted), waiting, report.skip)
        else:
            archive, labels = download.fetch_collection(name.lower(), waiting)
            files = [archive]
        chains = _usable_chains(files, threads, set(), Annotations(labels), report, wanted)
        write_library(chains, folder, bundle, threads, report.skipped)
    shutil.rmtree(waiting)
    return report


def add(folder: Path, sources: Sequence[Path], annotate: Annotations, bundle: Bundle, threads: int) -> BuildReport:
    """Extend a library. Searches that are running keep the templates that they started with."""
    report, files = BuildReport(), find_structures(sources)
    Structures(folder)  # Refuses what is no library, before a lock is left in it.
    with locked(folder):
        structures = Structures(folder)
        report.skipped += structures.columns.manifest["skipped"]
        earlier = len(report.skipped)
        structures.columns.append(
            map(pack, _usable_chains(files, threads, set(structures.names), annotate, report)), skipped=report.skipped
        )
    Library(folder, bundle, threads)
    return replace(report, skipped=report.skipped[earlier:])
