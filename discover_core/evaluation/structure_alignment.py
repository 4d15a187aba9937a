"""Pairing the residues of two different proteins by their structures, to score a model against a homologue.

It follows TM-align (Zhang and Skolnick 2005): from several first guesses, superposing and aligning take turns, and the
alignment with the highest TM-score wins.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import cdist

from discover_core.alphabet import blosum62, encode
from discover_core.arrays import Floats, Ints
from discover_core.kernels import superpose
from discover_core.kernels.align import local_alignment
from discover_core.records import Alignment, Chain

_FRAGMENT, _FRAGMENTS_OF_EACH = 20, 16
_REFINED, _ROUNDS = 6, 12
_GAP_OPENINGS = (0.6, 0.0)


def _aligned_after(fit: Ints, weights: Floats, moving: Floats, fixed: Floats, scale: float, opening: float) -> Ints:
    """The best alignment in the superposition of the pairs `fit`."""
    rotation, shift = superpose.superpose(moving[fit[:, 0]], fixed[fit[:, 1]], weights)
    closeness = 1 / (1 + cdist(moving @ rotation + shift, fixed, "sqeuclidean") / scale**2)
    return local_alignment(closeness, opening, 0)[1]


def _first_guesses(first: Chain, second: Chain, moving: Floats, fixed: Floats, scale: float) -> Iterator[Ints]:
    """The sequences' alignment, every shift without gaps, and the superpositions of pairs of fragments."""
    yield local_alignment(blosum62()[np.ix_(encode(first.sequence), encode(second.sequence))].astype(float), 11, 1)[1]
    shorter = min(len(moving), len(fixed))
    for shift in range(shorter // 2 - len(moving), len(fixed) - shorter // 2):
        i = np.arange(max(0, -shift), min(len(moving), len(fixed) - shift))
        yield np.column_stack([i, i + shift])
    size = min(_FRAGMENT, shorter)
    starts = [np.unique(np.linspace(0, len(one) - size, _FRAGMENTS_OF_EACH).astype(int)) for one in (moving, fixed)]
    for i in starts[0]:
        for j in starts[1]:
            yield _aligned_after(np.arange(size)[:, None] + (i, j), np.ones(size), moving, fixed, scale + 1.5, 0)


def align_structures(first: Chain, second: Chain) -> Alignment:
    """The alignment with the highest TM-score by the second chain's length. The first chain is its query."""
    moving, fixed = first.trace.astype(float), second.trace.astype(float)
    scale = superpose.tm_scale(len(second))
    wide = max(scale, superpose.tm_scale(min(len(first), len(second))) + 0.8)

    def judged(pairs: Ints) -> tuple[float, Ints, Floats]:
        if len(pairs) < 3:
            return 0.0, pairs, np.zeros(len(pairs))
        total, _, squares = superpose.search(moving[pairs[:, 0]], fixed[pairs[:, 1]], scale, False)
        return total, pairs, squares

    tried = sorted(map(judged, _first_guesses(first, second, moving, fixed, wide)), key=lambda one: -one[0])
    for guess in [one for one in tried[:_REFINED] if one[0]]:
        for opening in _GAP_OPENINGS:
            total, pairs, squares = guess
            for _ in range(_ROUNDS):
                weights, before = 1 / (1 + squares / wide**2) ** 2, total
                tried.append(judged(_aligned_after(pairs, weights, moving, fixed, wide, opening)))
                total, pairs, squares = tried[-1]
                if not total or abs(total - before) < 1e-6:
                    break
    _, pairs, squares = max(tried, key=lambda one: one[0])
    farthest = 1.5 * min(len(first), len(second)) ** 0.3 + 3.5  # TM-align's limit for a pair that counts as aligned.
    return Alignment(first.sequence, second.sequence, pairs[squares <= farthest**2])
