"""Making one library of the templates of others, without reading a structure or running a network again."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from discover_core import geometry
from discover_core.arrays import Bools
from discover_core.library.columns import Block, Columns
from discover_core.library.index import INDEX_FILES, Library, index_name, index_notes
from discover_core.library.packing import FORMAT, as_line
from discover_core.networks.bundle import Bundle

Part = tuple[Library, Bools]
"""A library, and which of its templates to take."""
_AT_ONCE = 5000


def _runs(parts: Sequence[Part]) -> Iterator[tuple[Library, int, int]]:
    for library, taken in parts:
        for first, last in geometry.runs(taken):
            yield from ((library, at, min(at + _AT_ONCE, last)) for at in range(first, last, _AT_ONCE))


def _index_block(library: Library, first: int, last: int) -> Block:
    rows = slice(library.span(first).start, library.span(last - 1).stop)
    return last - first, {
        name: values[rows].tobytes() for name, values in zip(INDEX_FILES, library.features, strict=True)
    }


def without_repeats(parts: Sequence[Part]) -> tuple[list[Part], list[str]]:
    """The parts with only the first template of each id, and a line for each of the others."""
    hashes = [np.fromiter(map(hash, library.names), np.int64, len(library))[taken] for library, taken in parts]
    values, counts = np.unique(np.concatenate(hashes), return_counts=True)
    seen, kept, skipped = set(), [], []
    for (library, taken), own in zip(parts, hashes, strict=True):
        kept.append((library, taken := taken.copy()))
        for template in np.flatnonzero(taken)[np.isin(own, values[counts > 1])].tolist():
            if (name := library.names[template]) in seen:
                taken[template] = False
                skipped.append(f"{library.folder}: {name}: the library has this id already")
            seen.add(name)
    return kept, skipped


def write_merged(parts: Sequence[Part], folder: Path, bundle: Bundle, skipped: Sequence[str]) -> Columns:
    """Write a library and its index into a new folder. The parts' ids are distinct."""
    last = (0, {"skipped.txt": b"".join(map(as_line, skipped))})
    Columns(folder).append(chain((library.block(*ends) for library, *ends in _runs(parts)), [last]), format=FORMAT)
    Columns(folder / index_name(bundle)).append((_index_block(*run) for run in _runs(parts)), **index_notes(bundle))
    Library(folder, bundle).group_copies()
    return Columns(folder)
