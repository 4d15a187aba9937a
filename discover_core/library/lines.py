"""A mapped text file as a list and as a dictionary, without a Python object for each line."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import overload

import numpy as np

from discover_core.arrays import Bytes, Ints

_BYTES_AT_ONCE, _LINES_AT_ONCE = 1 << 24, 1 << 14


class Lines(Sequence[str]):
    """The lines of UTF-8 text. They are found on first use, and decoded one by one."""

    def __init__(self, text: Bytes) -> None:
        self.text = text

    @cached_property
    def starts(self) -> Ints:
        """Where each line starts, and last, where the text ends."""
        ends = (
            np.flatnonzero(self.text[at : at + _BYTES_AT_ONCE] == ord("\n")) + (at + 1)
            for at in range(0, len(self.text), _BYTES_AT_ONCE)
        )
        return np.concatenate([[0], *ends])

    def __len__(self) -> int:
        return len(self.starts) - 1

    def raw(self, first: int, last: int) -> Bytes:
        """The bytes of the lines from `first` up to `last`, without it."""
        return self.text[self.starts[first] : self.starts[last]]

    @overload
    def __getitem__(self, at: int) -> str: ...
    @overload
    def __getitem__(self, at: slice) -> list[str]: ...
    def __getitem__(self, at: int | slice) -> str | list[str]:
        chosen = range(len(self))[at]
        if isinstance(chosen, range):
            return [self[one] for one in chosen]
        return self.raw(chosen, chosen + 1)[:-1].tobytes().decode()

    def __iter__(self) -> Iterator[str]:
        for first in range(0, len(self), _LINES_AT_ONCE):
            yield from self.raw(first, min(first + _LINES_AT_ONCE, len(self))).tobytes().decode().split("\n")[:-1]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)


class Places(Mapping[str, int]):
    """The place of each of a list of distinct names, by way of their sorted hashes."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        hashes = np.fromiter(map(hash, names), np.int64, len(names))
        self._order = np.argsort(hashes)
        self._hashes = hashes[self._order]

    def __getitem__(self, name: str) -> int:
        first, last = (np.searchsorted(self._hashes, hash(name), side) for side in ("left", "right"))
        for place in self._order[first:last].tolist():
            if self._names[place] == name:
                return int(place)
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
