"""The one rule that picks among hits: take the one that adds most expected accuracy, again and again."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from discover_core.arrays import Bools, Floats
from discover_core.records import Hit
from discover_core.records.stages import Search

_LEAST_GAIN, _LEAST_NEW = 8.0, 0.1
"""A further hit must add so many residues' worth of accuracy, and this share of all that it has."""
CHANCE = 0.07
"""About the accuracy of a residue that is out of place. Only what lies above it is worth anything."""


class Pool(NamedTuple):
    """The hits of several searches, on one sequence."""

    hits: list[Hit]
    accuracy: Floats
    """(hits, L): the expected accuracy that each gives each residue. Its mean is the hit's expected TM-score."""

    @property
    def confident(self) -> Bools:
        """Whether each hit is."""
        return np.array([hit.confident for hit in self.hits], dtype=bool)


def pooled(searches: Iterable[tuple[int, Search]], sequence: str) -> Pool:
    """From searches, each with the first residue of its window. Each hit is worth its stretch's share of the sequence.

    Where searches found one template on the same residues, the better hit stands for all.
    """
    placed = []
    for first, search in searches:
        share = len(search.residues) / len(sequence)
        for hit, accuracy in zip(search.hits, search.accuracy, strict=True):
            pairs = np.column_stack([first + search.residues[hit.alignment.pairs[:, 0]], hit.alignment.pairs[:, 1]])
            alignment = replace(hit.alignment, query=sequence, pairs=pairs)
            whole = replace(hit, alignment=alignment, score=hit.score * share, expected_tm=hit.expected_tm * share)
            placed.append((whole, accuracy))
    rivals, kept = defaultdict[str, list[int]](list), []
    for at, (hit, _) in enumerate(placed):
        rivals[hit.template.name].append(at)
    for same in rivals.values():
        taken = np.zeros(len(sequence), dtype=bool)
        for at in sorted(same, key=lambda at: -placed[at][0].score):
            if 2 * taken[residues := placed[at][0].alignment.pairs[:, 0]].sum() <= len(residues):
                taken[residues] = True
                kept.append(at)
    pool = Pool([placed[at][0] for at in sorted(kept)], np.zeros((len(kept), len(sequence)), np.float32))
    for row, at in zip(pool.accuracy, sorted(kept), strict=True):
        row[placed[at][0].alignment.pairs[:, 0]] = placed[at][1]
    return pool


def cover(accuracy: Floats, eligible: Bools) -> dict[int, float]:
    """The `eligible` rows of `accuracy` that the rule picks, in order, each with the accuracy that it added."""
    rows, picks = np.flatnonzero(eligible), dict[int, float]()
    candidates, best = accuracy[rows], np.full(accuracy.shape[1], CHANCE, np.float32)
    least = np.maximum(_LEAST_NEW * np.maximum(candidates - best, 0).sum(axis=1), _LEAST_GAIN)
    while len(rows):
        gains = np.maximum(candidates - best, 0).sum(axis=1)
        if picks and not (gains := np.where(gains >= least, gains, 0)).any():
            break
        at = int(gains.argmax())
        picks[int(rows[at])], best = float(gains[at]), np.maximum(best, candidates[at])
    return picks
