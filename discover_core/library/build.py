"""Making, extending, annotating and merging libraries."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from discover_core.errors import DiscoverError
from discover_core.formats.files import is_taken, plain_stem, staged
from discover_core.formats.ids import place_in_pdb
from discover_core.formats.structure import chains_named
from discover_core.library.annotations import Annotations, Labels
from discover_core.library.cache import locked
from discover_core.library.columns import Columns
from discover_core.library.index import Library
from discover_core.library.merge import without_repeats, write_merged
from discover_core.library.packing import FORMAT
from discover_core.library.sources import ALL, Shard, distinguishing_folders, find_structures, read_structures
from discover_core.library.store import Structures, blocks_of, refusal
from discover_core.networks.bundle import Bundle
from discover_core.records import Chain

log = logging.getLogger(__name__)

NOTHING_USABLE = "the sources hold no usable protein chain"
Wanted = dict[str, set[str]]
"""By entry, the ids of the chains to take. An empty id means all."""
Found = tuple[Path, Chain]
"""A chain, and the file that it was read from."""


@dataclass
class BuildReport:
    """What became of the sources."""

    added: int = 0
    """Templates."""
    retired: int = 0
    """Templates that an update took out."""
    skipped: list[str] = field(default_factory=list)
    """Each names a file and the cause."""
    with_profile: int = 0
    unsure_residues: int = 0
    """Those that predictions lost for their low pLDDT."""

    def skip(self, reason: str) -> None:
        """Count and name something that is left out."""
        log.warning("Skipped %s", reason)
        self.skipped.append(reason)


def chains_of(
    files: list[Path], threads: int, report: BuildReport, shard: Shard = ALL, wanted: Wanted | None = None
) -> Iterator[Found]:
    """The files' chains, or only the wanted ones."""
    folders = distinguishing_folders(files)
    for file, chains in read_structures(files, threads, shard):
        if isinstance(chains, str):
            report.skip(chains)
            continue
        if wanted and "" not in (parts := wanted[plain_stem(file)]):
            named = {part: chains_named(chains, part) for part in sorted(parts)}
            chains = [chain for chain in chains if any(chain in some for some in named.values())]
            for part in (part for part, some in named.items() if not some):
                report.skip(f"{file.name}: no protein chain {part!r}")
        for chain in chains:
            yield file, replace(chain, name=f"{folders[file]}_{chain.name}") if file in folders else chain


def templates_of(
    found: Iterable[Found], annotations: Annotations, report: BuildReport, library: Structures | None = None
) -> Iterator[Chain]:
    """The chains that can join a library, annotated. Another protein under a taken id has its folder put in front."""
    added: dict[str, int] = {}
    unmasked = []

    def holder(name: str) -> int | None:
        """The hash of the sequence that has this id."""
        if library and name in library.places:
            return hash(library.sequence(library.places[name]))
        return added.get(name)

    for file, read in found:
        chain = annotations(read)
        if holder(chain.name) not in (None, hash(chain.sequence)) and not place_in_pdb(chain.name):
            chain = annotations(replace(read, name=f"{file.absolute().parent.name}_{read.name}"))
        if reason := refusal(chain) if holder(chain.name) is None else "the library has this id already":
            report.skip(f"{file}: {chain.name}: {reason}")
            continue
        if chain.predicted and replace(read, predicted=True).plddt is None:
            unmasked.append(chain.name)
        added[chain.name] = hash(chain.sequence)
        report.added += 1
        report.with_profile += chain.profile is not None
        report.unsure_residues += len(read) - len(chain)
        yield chain
    if unmasked:
        log.warning(
            "%d predictions are kept whole, as their B-factors are no pLDDT, such as %s", len(unmasked), unmasked[0]
        )
    if report.added:
        annotations.labels.check()


def must_be_new(folder: Path) -> None:
    """Refuse a place that holds anything."""
    if is_taken(folder):
        raise DiscoverError(f"{folder} exists already. Extend it with 'discover library add', or choose another name.")


def write_library(
    chains: Iterable[Chain], folder: Path, bundle: Bundle, threads: int, skipped: Sequence[str] = (), shard: Shard = ALL
) -> None:
    """Store and index chains. The folder appears only when it is whole. A shard may be empty."""
    must_be_new(folder)
    with staged(folder) as draft:
        columns = Columns(draft)
        columns.append(blocks_of(chains, skipped), format=FORMAT)
        if not len(columns) and shard == ALL:
            raise DiscoverError(NOTHING_USABLE)
        Library(draft, bundle, threads)


def build(
    sources: Sequence[Path], folder: Path, annotations: Annotations, bundle: Bundle, threads: int, shard: Shard = ALL
) -> BuildReport:
    """Make a library from structure files, or from one shard of them."""
    report = BuildReport()
    files = find_structures(sources, report.skip if shard[0] == 0 else lambda _: None)
    chains = templates_of(chains_of(files, threads, report, shard), annotations, report)
    write_library(chains, folder, bundle, threads, report.skipped, shard)
    return report


def add(folder: Path, sources: Sequence[Path], annotations: Annotations, bundle: Bundle, threads: int) -> BuildReport:
    """Extend a library. Searches that are running keep the templates that they started with."""
    report = BuildReport()
    files = find_structures(sources, report.skip)
    Structures(folder)  # Refuses what is no library, before a lock is left in it.
    with locked(folder):
        structures = Structures(folder)
        structures.extend(
            templates_of(chains_of(files, threads, report), annotations, report, structures), report.skipped
        )
    Library(folder, bundle, threads)
    return report


def annotate(folder: Path, labels: Labels) -> int:
    """Give a library's templates labels and names. Returns how many the tables said something of."""
    told = 0

    def details(structures: Structures) -> Iterator[dict[str, Any]]:
        nonlocal told
        for fields in map(structures.details, range(len(structures))):
            changes = labels.changes(fields)
            told += bool(changes)
            yield fields | changes
        labels.check()
        if not told:
            raise DiscoverError(f"the tables fit nothing in {folder}. With --labels, give each template one label.")

    Structures(folder)
    with locked(folder):
        structures = Structures(folder)
        structures.rewrite_details(details(structures))
    return told


def merge(sources: Sequence[Path], folder: Path, labels: Labels | None, bundle: Bundle, threads: int) -> BuildReport:
    """Make one library of several, such as the shards of a large one, in their order."""
    must_be_new(folder)
    libraries = [Library(source, bundle, threads) for source in sources]
    parts, repeats = without_repeats([(library, np.ones(len(library), bool)) for library in libraries])
    report = BuildReport(skipped=[line for library in libraries for line in library.skipped])
    for line in repeats:
        report.skip(line)
    with staged(folder) as draft:
        report.added = len(write_merged(parts, draft, bundle, report.skipped))
        if not report.added:
            raise DiscoverError(NOTHING_USABLE)
        if labels:
            annotate(draft, labels)
    return report
