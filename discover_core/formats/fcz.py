"""Foldcomp's compressed structures (Kim, Mirdita and Steinegger 2023), alone as .fcz files or many in a database."""

import struct
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from types import ModuleType

import numpy as np

from discover_core.errors import DiscoverError

SUFFIX = ".fcz"
DATABASE_FILES = ("", ".index", ".lookup")
"""The endings of the structures, of each one's key, offset and length, and of each key's name."""
_HEADER = struct.Struct("<4sH6xB3xI4xI48x")
"""The magic number, and the counts of residues, anchors, side-chain torsions and the title's bytes."""


def package() -> ModuleType:
    """The foldcomp package, which is an extra."""
    try:
        import foldcomp
    except ImportError as error:
        raise DiscoverError("Foldcomp's files need one more package: pip install foldcomp") from error
    return foldcomp


def decompress(data: bytes) -> tuple[str, bytes]:
    """A structure's title and its PDB text. The size is checked first, since foldcomp reads past the end."""
    magic, residues, anchors, torsions, title = _HEADER.unpack(data[: _HEADER.size].ljust(_HEADER.size))
    if magic != b"FCMP" or len(data) < _HEADER.size + 9 * residues + 40 * anchors + torsions + title + 21:
        raise ValueError("damaged, cut short, or not in Foldcomp's format")
    try:
        name, text = package().decompress(data)
    except package().error as error:
        raise ValueError(str(error)) from error
    return name, text.encode("ascii", "replace")


def is_database(path: Path) -> bool:
    """Whether this file has a database's other files beside it."""
    return all(Path(f"{path}{ending}").is_file() for ending in DATABASE_FILES[::-1])


def read_database(path: Path, part: int = 0, parts: int = 1) -> Iterator[tuple[str, bytes]]:
    """The name and the compressed structure of each entry in one of some equal parts of a database."""
    try:
        index = np.loadtxt(f"{path}.index", np.int64, ndmin=2)
        keys, offsets, lengths = index[np.argsort(index[:, 0])].T
        first, last = (len(keys) * at // parts for at in (part, part + 1))
        if (offsets + lengths).max() > path.stat().st_size:
            raise ValueError("it is shorter than its index says")
        with path.open("rb") as data, open(f"{path}.lookup", encoding="utf-8", errors="replace") as lookup:
            for key, name, *_ in (line.split() for line in islice(lookup, first, last if part + 1 < parts else None)):
                at = min(int(keys.searchsorted(int(key))), len(keys) - 1)
                data.seek(offsets[at])
                yield name, data.read(lengths[at]) if keys[at] == int(key) else b""
    except (ValueError, IndexError) as error:
        raise DiscoverError(f"{path}: not a whole Foldcomp database: {error}") from error
