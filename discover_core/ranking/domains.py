"""Queries of several domains: what is left to search, and which hits go together."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from operator import attrgetter

import numpy as np

from discover_core.arrays import Array
from discover_core.geometry import runs
from discover_core.records import Alignment, Hit

LONGEST_WINDOW, _OVERLAP = 1000, 300
"""ESM-2 was trained on 1,022 residues at most. Any domain of up to _OVERLAP residues lies whole in some window."""
_WINDOW = 800
_SHORTEST_DOMAIN, _MARGIN, _CLOSE = 30, 3, 0.5


def windows(length: int) -> list[tuple[int, int]]:
    """The stretches that are threaded one by one, as first and last-plus-one residue.

    >>> windows(1500)
    [(0, 700), (400, 1100), (800, 1500)]
    """
    pieces = 1 if length <= LONGEST_WINDOW else -(-(length - _OVERLAP) // (_WINDOW - _OVERLAP))
    edges = np.linspace(0, length - _OVERLAP, pieces + 1).astype(int).tolist()
    return [(first, last + _OVERLAP) for first, last in zip(edges, edges[1:], strict=False)]


def window_starts(length: int) -> list[int]:
    """The first residue of each of `windows`."""
    return [first for first, _ in windows(length)]


def _covered(hit: Hit) -> Array:
    """The query's residues that a hit spans, without insertions that could hold a domain."""
    covered = np.ones(len(hit.alignment.query), dtype=bool)
    unaligned = covered.copy()
    unaligned[hit.alignment.pairs[:, 0]] = False
    for first, last in runs(unaligned):
        covered[first:last] = last - first < _SHORTEST_DOMAIN and first > 0 and last < len(covered)
    return covered


def _left_over(hit: Hit) -> list[tuple[int, int]]:
    """The stretches beside a hit, or inserted in it, that are long enough for a domain."""
    length = len(hit.alignment.query)
    return [
        (max(first - _MARGIN, 0), min(last + _MARGIN, length))
        for first, last in runs(~_covered(hit))
        if _SHORTEST_DOMAIN <= last - first < length - 4 * _MARGIN
    ]


def further_hits(
    hits: Sequence[Hit], search: Callable[[int, int], list[Hit]], locate: Callable[[Hit, int], Array]
) -> Iterator[tuple[Hit, int]]:
    """Confident hits to what the first confident hit leaves out, and so on, each with the start of its stretch.

    Where a template fits in several places, as in a repeat, no one alignment looks sure. So if stage 1's best is
    doubtful and leaves room for another copy, its stretch is searched again alone. `locate` gives the residues of
    stage 1's alignment, which never straddles two copies, for a hit and the start of its stretch.
    """
    waiting = [(hits, 0)]
    while waiting:
        hits, offset = waiting.pop()
        leader, likest = (
            next((hit for hit in hits if hit.confident), None),
            max(hits, key=attrgetter("z_without_geometry")),
        )
        sure = likest.confident and likest.reliability.mean() > 0.6
        residues, length = np.zeros(0, int) if sure else locate(likest, offset), len(likest.alignment.query)
        if len(residues) and _SHORTEST_DOMAIN <= np.ptp(residues) < 0.6 * length:
            first, last = max(residues[0] - _MARGIN, 0), min(residues[-1] + 1 + _MARGIN, length)
            alone = [(hit, offset + first) for hit in search(offset + first, offset + last) if hit.confident]
            leader = lifted(alone[0][0], likest.alignment.query, first) if alone else leader
            yield from alone
        for first, last in _left_over(leader) if leader else []:
            waiting.append((search(offset + first, offset + last), offset + first))
            yield from ((hit, offset + first) for hit in waiting[-1][0] if hit.confident)


def lifted(hit: Hit, sequence: str, offset: int, ceiling: float = np.inf) -> Hit:
    """A hit to a stretch of a sequence, as a hit to the whole. It is worth its share of the length.

    Only a close homologue may score above the `ceiling`.
    """
    share = len(hit.alignment.query) / len(sequence)
    return replace(
        hit,
        alignment=Alignment(sequence, hit.alignment.template, hit.alignment.pairs + (offset, 0)),
        expected_tm=hit.expected_tm * share,
        score=min(hit.score * share, ceiling if hit.alignment.identity < _CLOSE else np.inf),
    )


def pooled(hits: Sequence[Hit], reorder: bool) -> list[Hit]:
    """By score, without repeats, each with the number of its domain.

    A confident hit that lies mostly outside the better ones' domains makes a new one. They count from the N terminus.
    With `reorder` and several domains, no doubtful hit goes before the first of any.
    """
    kept: list[tuple[Hit, Array]] = []
    domains: list[Array] = []
    weakest, seen = np.inf, defaultdict[str, list[Array]](list)
    for hit in sorted(hits, key=lambda hit: (not hit.confident, -hit.score)):
        covered = _covered(hit)
        if any(2 * (covered & other).sum() > covered.sum() for other in seen[hit.template.name]):
            continue
        seen[hit.template.name].append(covered)
        kept.append((hit, covered))
        if hit.confident and 3 * (covered & np.any(domains, axis=0)).sum() < covered.sum():
            domains.append(covered)
            weakest = hit.score
    if reorder and len(domains) > 1:
        kept = [(hit if hit.confident else replace(hit, score=min(hit.score, weakest - 0.01)), c) for hit, c in kept]
    kept.sort(key=lambda entry: -entry[0].score)
    domains.sort(key=np.argmax)
    return [
        replace(hit, domain=1 + int(np.argmax([(covered & one).sum() for one in domains] or [0])))
        for hit, covered in kept
    ]


def joined(found: Sequence[Sequence[Hit]], sequence: str, reorder: bool) -> list[Hit]:
    """The hits of each of a sequence's `windows`, as hits to the whole."""
    if len(found) == 1:
        return list(found[0])
    placed = zip(found, window_starts(len(sequence)), strict=True)
    return pooled([lifted(hit, sequence, first) for hits, first in placed for hit in hits], reorder)


def reported(hits: Sequence[Hit], top: int) -> tuple[Hit, ...]:
    """`top` hits in their order, for which the domains take turns."""
    counters: dict[int, Iterator[int]] = defaultdict(count)
    turns = [next(counters[hit.domain]) for hit in hits]
    return tuple(hits[at] for at in sorted(np.argsort(turns, kind="stable")[:top]))
