"""What becomes of a query's pooled hits: their order, their domains, and the builder's templates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from discover_core.arrays import Ints
from discover_core.geometry import runs
from discover_core.ranking.cover import Pool, cover
from discover_core.ranking.parser import SMALLEST_DOMAIN
from discover_core.records import Alignment, Chain, Domain, Hit
from discover_core.records.stages import BuildTemplate

FEWEST_PAIRS = 3
"""A template with fewer aligned residues is of no use to the builder."""
_ACCURACY_SCALE, _LEAST_WEIGHT = 0.08, 0.3
"""A template's weight falls by e for each such loss of accuracy against the best, and it is used down to the second."""
_UNIFORM_RELIABILITY, _UNIFORM_QUALITY = 0.9, 0.7
"""Without the classifier, every pair counts as this reliable, and adds this much to the expected TM-score's sum."""


def in_order(pool: Pool, learned: bool) -> Pool:
    """By score. If that is `learned`, the hits that `cover` picks go first, scoring 1 and the TM-score that they add.

    Those are the confident hits that cover the query best, and before them any hit that promises a better model.
    """
    hits = list(pool.hits)
    if learned and hits:
        first = next(iter(cover(pool.accuracy, np.ones(len(hits), dtype=bool)).items()))
        for at, gain in [first, *cover(pool.accuracy, pool.confident).items()]:
            hits[at] = replace(hits[at], score=1 + float(gain) / pool.accuracy.shape[1])
    order = np.argsort([-hit.score for hit in hits], kind="stable")
    return Pool([hits[at] for at in order], pool.accuracy[order])


def joined_domains(windows: Sequence[Sequence[Ints]], spans: Sequence[tuple[int, int]]) -> list[Ints]:
    """The domains of overlapping windows as those of the whole. One whose middle is further from a cut goes first."""
    found = []
    for domains, (first, last) in zip(windows, spans, strict=False):
        cuts = np.array([first or -np.inf, last if last < spans[-1][1] else np.inf])
        found += [(-np.abs(first + one.mean() - cuts).min(), first + one) for one in domains]
    free, kept = np.ones(spans[-1][1], dtype=bool), []
    for _, residues in sorted(found, key=lambda entry: entry[0]):
        if len(own := residues[free[residues]]) >= min(len(residues), max(SMALLEST_DOMAIN, len(residues) / 3)):
            free[own] = False
            kept.append(own)
    return sorted(kept, key=lambda residues: residues[0])


def by_domain(
    pool: Pool, domains: Sequence[Ints], top: int, learned: bool
) -> tuple[tuple[Hit, ...], tuple[Domain, ...]]:
    """`top` of the hits in their order, each with the domain that it lies on most; and the domains with their hits.

    A domain's hit is the one that gives it most accuracy: of the confident picks of `cover`, or else of the confident
    hits, or else of any. Those hits are reported first, and the domains then take turns for the other places.
    """
    inside = np.zeros((len(domains), pool.accuracy.shape[1]), dtype=bool)
    for row, residues in zip(inside, domains, strict=True):
        row[residues] = True
    shared = np.array([inside[:, hit.alignment.pairs[:, 0]].sum(axis=1) for hit in pool.hits]).reshape(
        len(pool.hits), len(domains)
    )
    hits = [
        replace(hit, domain=1 + int(own.argmax()) if len(own) else 0)
        for hit, own in zip(pool.hits, shared, strict=True)
    ]
    sizes, chosen = np.array([len(hit.alignment.pairs) for hit in hits]), []
    for at, residues in enumerate(domains):
        lying = np.flatnonzero((2 * shared[:, at] >= np.minimum(sizes, len(residues))) & (sizes > 0)).tolist()
        worth = pool.accuracy[:, residues].sum(axis=1)
        merits = {n: (hits[n].confident * (1 + (hits[n].score > 1)), worth[n]) if learned else (-n, 0) for n in lying}
        chosen.append(max(merits, key=merits.__getitem__, default=None))
    counters: dict[int, Iterator[int]] = defaultdict(count)
    turns = [-1 if at in chosen or not at else next(counters[hit.domain]) for at, hit in enumerate(hits)]
    segments = [tuple(runs(row)) for row in inside]
    return (
        tuple(hits[at] for at in sorted(np.argsort(turns, kind="stable")[:top])),
        tuple(Domain(n + 1, segments[n], None if at is None else hits[at]) for n, at in enumerate(chosen)),
    )


def weighted_templates(pool: Pool, most: int) -> tuple[BuildTemplate, ...]:
    """The first hit and, if `most` is over 1, the likely hits that `cover` the query; then the rest's cover, and so on.

    Those later ones are weighed against the best on their residues, and stop at `most` - 1 or at a close first hit.
    """
    left = np.array([len(hit.alignment.pairs) >= FEWEST_PAIRS for hit in pool.hits], dtype=bool)
    if not left.any():
        return ()
    likely = left & (np.array([hit.probability for hit in pool.hits]) > 0.5)
    likely[first := int(left.argmax())] = True
    weights = dict.fromkeys([first, *(cover(pool.accuracy, likely) if most > 1 else ())], 1.0)
    best, room = pool.accuracy[list(weights)].max(axis=0), len(weights) + most - 1
    aligned = pool.accuracy > 0
    losses = ((best - pool.accuracy) * aligned).sum(axis=1) / np.maximum(aligned.sum(axis=1), 1)
    relative = np.exp(-np.maximum(losses, 0) / _ACCURACY_SCALE)

    def template(at: int) -> BuildTemplate:
        hit = pool.hits[at]
        return BuildTemplate(hit.template, hit.alignment, hit.reliability, hit.expected_tm, weights[at])

    left &= (relative > _LEAST_WEIGHT) & (template(first).closeness < 1)
    left[list(weights)] = False
    while len(weights) < room and (picks := list(cover(pool.accuracy, left))[: room - len(weights)]):
        weights |= {at: float(relative[at]) for at in picks}
        left[picks] = False
    return tuple(map(template, weights))


def uniform_template(chain: Chain, alignment: Alignment) -> BuildTemplate:
    """With every pair alike."""
    pairs = len(alignment.pairs)
    expected = _UNIFORM_QUALITY * pairs / len(alignment.query)
    return BuildTemplate(chain, alignment, np.full(pairs, _UNIFORM_RELIABILITY), expected)


def uniform_templates(pool: Pool) -> tuple[BuildTemplate, ...]:
    """As the paper builds: from the first hit alone, with every pair alike."""
    usable = [hit for hit in pool.hits if len(hit.alignment.pairs) >= FEWEST_PAIRS]
    return tuple(uniform_template(hit.template, hit.alignment) for hit in usable[:1])
