"""Making and extending template libraries."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypedDict, Unpack

from discover_core.library import build
from discover_core.library.annotations import Annotations, Labels
from discover_core.library.build import BuildReport
from discover_core.options import Location, Options


class Known(TypedDict, total=False):
    """What a library can be told of its templates, as by the command's options of these names."""

    labels: Location | None
    profiles: Location | None
    predicted: bool


def _annotations(
    labels: Location | None = None, profiles: Location | None = None, predicted: bool = False
) -> Annotations:
    return Annotations(
        Labels.read(Path(labels) if labels else None, None), Path(profiles) if profiles else None, predicted
    )


def build_library(
    sources: Iterable[Location],
    library: Location,
    options: Options | None = None,
    **known: Unpack[Known],
) -> BuildReport:
    """Make a library from structure files, and from folders and tar archives of them."""
    options, annotations = options or Options(), _annotations(**known)
    return build.build(list(map(Path, sources)), Path(library), annotations, options.bundle, options.threads)


def add_to_library(
    library: Location,
    sources: Iterable[Location],
    options: Options | None = None,
    **known: Unpack[Known],
) -> BuildReport:
    """Extend a library."""
    options, annotations = options or Options(), _annotations(**known)
    return build.add(Path(library), list(map(Path, sources)), annotations, options.bundle, options.threads)


def download_library(name: Location, library: Location, options: Options | None = None) -> BuildReport:
    """Make a library from `scope40`, `cath40`, or a file of PDB ids."""
    options = options or Options()
    return build.from_download(str(name), Path(library), options.bundle, options.threads)
