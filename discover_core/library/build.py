"""Making and extending libraries."""

import logging
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from discover_core.errors import DiscoverError
from discover_core.formats.files import is_taken, plain_stem, staged
from discover_core.formats.ids import place_in_pdb
from discover_core.formats.structure import chains_named
from discover_core.library import download
from discover_core.library.annotations import Annotations, Labels
from discover_core.library.columns import Columns
from discover_core.library.index import Library, locked
from discover_core.library.packing import FORMAT
from discover_core.library.sources import distinguishing_folders, find_structures, read_structures
from discover_core.library.store import Structures, blocks_of, refusal
from discover_core.networks.bundle import Bundle
from discover_core.records import Chain

log = logging.getLogger(__name__)

Wanted = dict[str, set[str]]
"""By entry, the ids of the chains to take. An empty id means all."""
Found = tuple[Path, Chain]
"""A chain, and the file that it was read from."""


@dataclass
class BuildReport:
    """What became of the sources."""

    added: int = 0
    skipped: list[str] = field(default_factory=list)
    """Each names a file and the cause."""
    with_profile: int = 0
    unsure_residues: int = 0
    """Those that predictions lost for their low pLDDT."""

    def skip(self, reason: str) -> None:
        """Count and name something that is left out."""
        log.warning("Skipped %s", reason)
        self.skipped.append(reason)


def _chains(files: list[Path], threads: int, report: BuildReport, wanted: Wanted | None = None) -> Iterator[Found]:
    """The files' chains, or only the wanted ones."""
    folders = distinguishing_folders(files)
    for file, chains in read_structures(files, threads):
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


def _templates(
    found: Iterable[Found], annotate: Annotations, report: BuildReport, library: Structures | None = None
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
        chain = annotate(read)
        if holder(chain.name) not in (None, hash(chain.sequence)) and not place_in_pdb(chain.name):
            chain = annotate(replace(read, name=f"{file.absolute().parent.name}_{read.name}"))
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
        annotate.labels.check()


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
        columns.append(blocks_of(chains, skipped), format=FORMAT)
        if not len(columns):
            raise DiscoverError("the sources hold no usable protein chain")
        Library(draft, bundle, threads)


def build(sources: Sequence[Path], folder: Path, annotate: Annotations, bundle: Bundle, threads: int) -> BuildReport:
    """Make a library from structure files."""
    report = BuildReport()
    chains = _templates(_chains(find_structures(sources), threads, report), annotate, report)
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
        chains = _templates(
            _chains(files, threads, report, wanted),
            Annotations(Labels({name: {"label": label} for name, label in labels.items()}, {})),
            report,
        )
        write_library(chains, folder, bundle, threads, report.skipped)
    shutil.rmtree(waiting)
    return report


def add(folder: Path, sources: Sequence[Path], annotate: Annotations, bundle: Bundle, threads: int) -> BuildReport:
    """Extend a library. Searches that are running keep the templates that they started with."""
    report, files = BuildReport(), find_structures(sources)
    Structures(folder)  # Refuses what is no library, before a lock is left in it.
    with locked(folder):
        structures = Structures(folder)
        structures.extend(_templates(_chains(files, threads, report), annotate, report, structures), report.skipped)
    Library(folder, bundle, threads)
    return report
