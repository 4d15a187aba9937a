"""Making, extending and updating template libraries."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict, Unpack

from discover_core.errors import DiscoverError
from discover_core.library import build, named
from discover_core.library.annotations import Annotations, Labels
from discover_core.library.build import BuildReport
from discover_core.options import Location, Options


class Known(TypedDict, total=False):
    """What a library can be told of its templates, as by the command's options of these names."""

    labels: Location | None
    """A table of labels by id."""
    names: Location | None
    """A table of names by label."""
    profiles: Location | None
    """A folder of profiles or alignments that are named after the templates."""
    predicted: bool
    """Whether every structure is a prediction with pLDDT for B-factors."""


def _labels(labels: Location | None, names: Location | None) -> Labels:
    return Labels.read(Path(labels) if labels else None, Path(names) if names else None)


def _annotations(known: Known) -> Annotations:
    if strangers := known.keys() - Known.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(strangers)!r}")
    profiles, labels = known.get("profiles"), _labels(known.get("labels"), known.get("names"))
    return Annotations(labels, Path(profiles) if profiles else None, known.get("predicted", False))


def build_library(
    sources: Iterable[Location],
    library: Location,
    options: Options | None = None,
    shard: tuple[int, int] = (1, 1),
    **known: Unpack[Known],
) -> BuildReport:
    """Make a library.

    Args:
        sources: Structure files; folders, tar archives and Foldcomp databases of them; and text files of such paths.
        library: The folder to make.
        options: Its weights and threads count.
        shard: `(2, 10)` takes the second tenth of the sources, for `merge_libraries`.
        known: The fields of `Known`.

    Returns:
        How many templates were `added`, and a line for each file or chain that was `skipped`.
    """
    options, (part, parts) = options or Options(), shard
    if not 1 <= part <= parts:
        raise DiscoverError(f"there is no shard {part} of {parts}: they count from 1")
    if parts > 1 and known.get("labels"):
        raise DiscoverError("give the labels to the merge of the shards, where those that match nothing are known")
    paths, annotations = list(map(Path, sources)), _annotations(known)
    return build.build(paths, Path(library), annotations, options.bundle, options.threads, (part - 1, parts))


def add_to_library(
    library: Location,
    sources: Iterable[Location],
    options: Options | None = None,
    **known: Unpack[Known],
) -> BuildReport:
    """Extend a library, given as a folder or by name. The arguments and the result are those of `build_library`."""
    options, folder = options or Options(), named.cached_folder(Path(library))
    return build.add(folder, list(map(Path, sources)), _annotations(known), options.bundle, options.threads)


def annotate_library(library: Location, labels: Location | None = None, names: Location | None = None) -> int:
    """Give a library's templates `labels` by id, `names` by label, or both. Returns how many they apply to."""
    if not (labels or names):
        raise DiscoverError("give a table of labels, a table of names, or both")
    return build.annotate(named.cached_folder(Path(library)), _labels(labels, names))


def merge_libraries(
    libraries: Iterable[Location],
    library: Location,
    options: Options | None = None,
    labels: Location | None = None,
    names: Location | None = None,
) -> BuildReport:
    """Make the folder `library` of the templates of `libraries`, with any `labels` and `names`."""
    options, told = options or Options(), _labels(labels, names) if labels or names else None
    folders = [named.cached_folder(Path(one)) for one in libraries]
    return build.merge(folders, Path(library), told, options.bundle, options.threads)


def download_library(
    name: Location, library: Location, options: Options | None = None, identity: int | None = None
) -> BuildReport:
    """Make a library from public structures.

    Args:
        name: `cath40`, `scope40`, `pdb`, `afdb-swissprot`, `afdb-representatives`, or a file of PDB ids.
        library: The folder to make.
        options: With `before`, the chains of `pdb` are chosen among the entries released before that day.
        identity: The percent at which `pdb` is clustered, by default 40.
    """
    return named.download_library(str(name), Path(library), options or Options(), identity)


def update_library(library: Location, options: Options | None = None) -> BuildReport:
    """Bring a `pdb` library up to date. The report says how many templates were `added` and `retired`."""
    return named.update_library(named.cached_folder(Path(library)), options or Options())
