"""Putting a query's searches together: the hits' order, their domains, and the builder's templates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from discover_core.arrays import Bools
from discover_core.ranking.domains import covered_by, on_whole
from discover_core.records import Hit
from discover_core.records.stages import BuildTemplate, Search

FEWEST_PAIRS = 3
"""A template with fewer aligned residues is of no use to the builder."""
_CLOSE_IDENTITY = 0.5
_TM_SCALE, _LEAST_WEIGHT = 0.08, 0.3
"""A further template's weight falls by e for each such loss of expected TM-score, and it is used down to the second."""
_NEW_RESIDUES = 25
"""How many residues a likely hit must add, by their reliability, to be used for a further domain."""
_UNIFORM_RELIABILITY, _UNIFORM_QUALITY = 0.9, 0.7
"""Without the classifier, every pair counts as this reliable, and adds this much to the expected TM-score's sum."""


def _lifted(hit: Hit, sequence: str, first: int, ceiling: float = np.inf) -> Hit:
    """A hit to a stretch as one to the whole, worth its share of the length. Only a close one passes the `ceiling`."""
    share = len(hit.alignment.query) / len(sequence)
    score = min(hit.score * share, ceiling if hit.alignment.identity < _CLOSE_IDENTITY else np.inf)
    return replace(hit, alignment=on_whole(hit, sequence, first), expected_tm=hit.expected_tm * share, score=score)


def _pooled(hits: Sequence[Hit], by_domain: bool) -> list[Hit]:
    """By score, without a template twice on one stretch, and if `by_domain` with the number of each hit's domain.

    A confident hit that lies mostly outside the better ones' domains makes a new one. They count from the N terminus.
    With several domains, no doubtful hit goes before the first of any.
    """
    kept: list[tuple[Hit, Bools]] = []
    domains: list[Bools] = []
    weakest, seen = np.inf, defaultdict[str, list[Bools]](list)
    for hit in sorted(hits, key=lambda hit: (by_domain and not hit.confident, -hit.score)):
        covered = covered_by(hit.alignment)
        if any(2 * (covered & other).sum() > covered.sum() for other in seen[hit.template.name]):
            continue
        seen[hit.template.name].append(covered)
        kept.append((hit, covered))
        if by_domain and hit.confident and 3 * (covered & np.any(domains, axis=0)).sum() < covered.sum():
            domains.append(covered)
            weakest = hit.score
    if len(domains) > 1:
        kept = [(hit if hit.confident else replace(hit, score=min(hit.score, weakest - 0.01)), c) for hit, c in kept]
    kept.sort(key=lambda entry: -entry[0].score)
    domains.sort(key=np.argmax)
    return [
        replace(hit, domain=1 + int(np.argmax([(covered & one).sum() for one in domains] or [0])))
        for hit, covered in kept
    ]


def window_hits(searches: Sequence[Search], by_domain: bool) -> list[Hit]:
    """In one order: every hit of a window's first search, and the confident hits of its further searches."""
    whole = searches[0].hits
    further = [
        _lifted(hit, whole[0].alignment.query, search.first, whole[0].score)
        for search in searches[1:]
        for hit in search.hits
        if hit.confident
    ]
    return _pooled([*whole, *further], by_domain)


def joined(windows: Sequence[Sequence[Hit]], starts: Sequence[int], sequence: str, by_domain: bool) -> list[Hit]:
    """The hits of windows that begin at `starts`, as hits to the whole sequence."""
    if len(windows) == 1:
        return list(windows[0])
    placed = zip(windows, starts, strict=True)
    return _pooled([_lifted(hit, sequence, first) for hits, first in placed for hit in hits], by_domain)


def reported(hits: Sequence[Hit], top: int) -> tuple[Hit, ...]:
    """`top` hits in their order. The domains take turns for these places."""
    counters: dict[int, Iterator[int]] = defaultdict(count)
    turns = [next(counters[hit.domain]) for hit in hits]
    return tuple(hits[at] for at in sorted(np.argsort(turns, kind="stable")[:top]))


def weighted_templates(hits: Sequence[Hit], most: int) -> tuple[BuildTemplate, ...]:
    """The first hit, up to `most` that are nearly as good, and likely hits to what those leave out of the query."""
    hits = [hit for hit in hits if len(hit.alignment.pairs) >= FEWEST_PAIRS]
    chosen: list[BuildTemplate] = []
    covered = np.zeros(len(hits[0].alignment.query) if hits else 0, dtype=bool)
    for hit in hits:
        residues = hit.alignment.pairs[:, 0]
        weight = float(np.exp(min(hit.expected_tm - hits[0].expected_tm, 0) / _TM_SCALE))
        adds_domain = most > 1 and hit.probability > 0.5 and hit.reliability[~covered[residues]].sum() > _NEW_RESIDUES
        if not chosen or adds_domain or (weight > _LEAST_WEIGHT and len(chosen) < most and chosen[0].closeness < 1):
            own = 1.0 if adds_domain else weight
            chosen.append(BuildTemplate(hit.template, hit.alignment, hit.reliability, hit.expected_tm, own))
            covered[residues] = True
    return tuple(chosen)


def uniform_templates(hits: Sequence[Hit], most: int) -> tuple[BuildTemplate, ...]:
    """As the paper builds: from the first hit, with every pair alike. If `most` is over 1, from each domain's first."""
    firsts: dict[int, BuildTemplate] = {}
    for hit in hits:
        if (pairs := len(hit.alignment.pairs)) >= FEWEST_PAIRS and hit.domain not in firsts:
            expected = _UNIFORM_QUALITY * pairs / len(hit.alignment.query)
            firsts[hit.domain] = BuildTemplate(
                hit.template, hit.alignment, np.full(pairs, _UNIFORM_RELIABILITY), expected
            )
    return tuple(firsts.values())[: None if most > 1 else 1]
