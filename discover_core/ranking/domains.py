"""Queries of several domains or repeats: which stretches deserve a search of their own."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from discover_core.arrays import Bools, Ints
from discover_core.geometry import runs
from discover_core.records import Alignment, Hit
from discover_core.records.stages import Search

SHORTLIST = 30
"""How many templates reach stage 2 for each such stretch."""
_SHORTEST_DOMAIN, _MARGIN = 30, 3
_SURE_ALIGNMENT, _ROOM_FOR_A_COPY = 0.6, 0.6
"""The mean reliability of an alignment that is in no doubt, and the largest share of a query that one repeat takes."""


def covered_by(alignment: Alignment) -> Bools:
    """(L,): the query's residues that an alignment spans, without insertions that could hold a domain."""
    covered = np.ones(len(alignment.query), dtype=bool)
    unaligned = covered.copy()
    unaligned[alignment.pairs[:, 0]] = False
    for first, last in runs(unaligned):
        covered[first:last] = last - first < _SHORTEST_DOMAIN and first > 0 and last < len(covered)
    return covered


def on_whole(hit: Hit, sequence: str, first: int) -> Alignment:
    """The alignment of a hit to the stretch that starts at `first`, as one to the whole sequence."""
    return replace(hit.alignment, query=sequence, pairs=hit.alignment.pairs + (first, 0))


def _left_over(alignment: Alignment) -> list[tuple[int, int]]:
    """The stretches beside an alignment, or inserted in it, that are long enough for a domain."""
    length = len(alignment.query)
    return [
        (max(first - _MARGIN, 0), min(last + _MARGIN, length))
        for first, last in runs(~covered_by(alignment))
        if _SHORTEST_DOMAIN <= last - first < length - 4 * _MARGIN
    ]


def further_searches(
    whole: Search, search: Callable[[int, int], Search], locate: Callable[[int, int, int], Ints]
) -> Iterator[Search]:
    """Search what the first confident hit of `whole` leaves out, then what that search's leaves out, and so on.

    Where a template fits in several places, as in a repeat, no one alignment looks sure. So if stage 1's best is
    doubtful and leaves room for another copy, its stretch is searched again alone.

    `search(first, last)` threads a stretch. `locate(first, last, template)` gives the stretch's residues in stage 1's
    alignment, which never straddles two copies.
    """
    waiting = [whole]
    while waiting:
        found = waiting.pop()
        leader = next((hit.alignment for hit in found.hits if hit.confident), None)
        at = int(np.argmax([hit.z_without_geometry for hit in found.hits]))
        best, offset, length = found.hits[at], found.first, len(found.hits[at].alignment.query)
        sure = best.confident and best.reliability.mean() > _SURE_ALIGNMENT
        residues = np.zeros(0, int) if sure else locate(offset, offset + length, found.templates[at])
        if len(residues) and _SHORTEST_DOMAIN <= np.ptp(residues) < _ROOM_FOR_A_COPY * length:
            first, last = max(int(residues[0]) - _MARGIN, 0), min(int(residues[-1]) + 1 + _MARGIN, length)
            yield (alone := search(offset + first, offset + last))
            leader = next((on_whole(hit, best.alignment.query, first) for hit in alone.hits if hit.confident), leader)
        for first, last in _left_over(leader) if leader else []:
            waiting.append(search(offset + first, offset + last))
            yield waiting[-1]
