"""Which residues make up each of a query's domains, as its hits show them."""

from collections.abc import Sequence

import numpy as np

from discover_core.arrays import Bools, Floats
from discover_core.geometry import runs
from discover_core.records import Domain, Hit

_LONGEST_LOOP, _SHORTEST_SEGMENT = 30, 10
"""Residues. A longer unaligned stretch splits a domain into segments, and a shorter segment is none."""
_LEAST_RELIABILITY = 0.3
"""An alignment's ends count from its first pair, and up to its last, that is this reliable."""


def _claim(hit: Hit) -> Floats:
    """(L,): how strongly a hit claims each residue. It is zero outside the hit, and its local reliability inside."""
    residues, reliability = hit.alignment.pairs[:, 0], np.nan_to_num(hit.reliability, nan=1)
    if len(sure := np.flatnonzero(reliability >= _LEAST_RELIABILITY)) >= _SHORTEST_SEGMENT:
        residues, reliability = residues[sure[0] : sure[-1] + 1], reliability[sure[0] : sure[-1] + 1]
    values = np.zeros(len(hit.alignment.query))
    values[residues] = reliability + 0.01
    half = _LONGEST_LOOP // 2
    return np.convolve(values, np.ones(2 * half + 1))[half:-half] * _with_loops(values > 0, values == 0)


def _with_loops(inside: Bools, free: Bools) -> Bools:
    """With the short gaps between its stretches, where those are free."""
    inside = inside.copy()
    for first, last in runs(~inside):
        if first > 0 and last < len(inside) and last - first <= _LONGEST_LOOP and free[first:last].all():
            inside[first:last] = True
    return inside


def domains_of(hits: Sequence[Hit]) -> tuple[Domain, ...]:
    """A domain for each number that the hits have. A residue that two cover goes to the more reliable."""
    firsts: dict[int, Hit] = {}
    for hit in sorted(hits, key=lambda hit: not hit.confident):
        if len(hit.alignment.pairs):
            firsts.setdefault(hit.domain, hit)
    if not (numbers := sorted(firsts)):
        return ()
    claims = np.array([_claim(firsts[number]) for number in numbers])
    owners, domains = np.where(claims.max(axis=0) > 0, claims.argmax(axis=0), -1), []
    for at, number in enumerate(numbers):
        stretches = runs(_with_loops(owners == at, owners < 0)) or runs(claims[at] > 0)
        segments = [(first, last) for first, last in stretches if last - first >= _SHORTEST_SEGMENT] or stretches
        domains.append(Domain(number, tuple(segments), firsts[number]))
    return tuple(domains)
