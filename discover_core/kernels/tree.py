"""Inside, Outside and Tree-Viterbi for a chain of states with nested pair terms.

Each template position has some of these states: BEFORE the first aligned pair, AFTER the last, matched to query
residue i, or deleted with i the last residue matched. A step is the matrix of scores from one position's states to the
next's. The weight of all paths over a stretch is the product of its steps, and a pair term multiplies that product
cell by cell. So a tree says only in which order to multiply.
"""

from typing import NamedTuple

import numpy as np

from discover_core.arrays import Array
from discover_core.kernels.options import kernel

BEFORE, AFTER, MATCHED, DELETED = range(4)
NEVER = np.float32(-1e30)


class Band(NamedTuple):
    """(positions + 2, S): the states that each position may take. The first and last rows stand for the two ends."""

    kinds: Array
    residues: Array


@kernel
def step_scores(kinds: Array, residues: Array, scores: Array, opening: Array, extend: float) -> Array:
    """(positions + 1, S, S) float32, with the score of the state that is entered.

    scores: (query, positions). opening: (positions,), of a gap after that position. Between two pairs, n unaligned
    residues of either sequence cost one opening and n - 1 extensions, as in `posterior`.
    """
    count, size = len(kinds) - 1, kinds.shape[1]
    steps, entered = np.empty((count, size, size), np.float32), np.empty(size, np.float32)
    for j in range(count):
        kind, residue, extension = kinds[j + 1], residues[j + 1], np.float32(extend)
        for b in range(size):
            entered[b] = scores[residue[b], j] if kind[b] == MATCHED else NEVER
        first = np.float32(opening[max(j - 1, 0)])
        for a in range(size):
            own, last, row = kinds[j, a], residues[j, a], steps[j, a]
            if own >= MATCHED:
                gap = first if own == MATCHED else extension
                for b in range(size):
                    skipped = residue[b] - last - 1
                    value = entered[b] - (skipped > 0) * (gap + extension * np.float32(skipped - 1))
                    row[b] = value if skipped >= 0 else NEVER
                for b in range(size):
                    if kind[b] == DELETED and residue[b] == last:
                        row[b] = -gap
                    elif kind[b] == AFTER and own == MATCHED:
                        row[b] = 0
            else:
                for b in range(size):
                    stays = (own >= 0 and kind[b] == own) or (own == BEFORE and kind[b] == AFTER and j == count - 1)
                    row[b] = 0 if stays else entered[b] if own == BEFORE else NEVER
    return steps


@kernel
def best_path(steps: Array, products: Array, pair_scores: Array) -> tuple[float, Array]:
    """Tree-Viterbi: the best score, and the index of each position's state.

    products: (n, 4): two earlier matrices, where the steps come first; the row of the band at which they meet; and the
    pair term that goes on their product, or -1. The last product spans everything.
    """
    count, size = len(steps), steps.shape[1]
    best = np.full((count + len(products), size, size), NEVER, np.float32)
    best[:count] = steps
    row = np.empty(size, np.float32)
    for n in range(len(products)):
        left, right, pair = best[products[n, 0]], best[products[n, 1]], products[n, 3]
        for a in range(size):
            row[:] = NEVER
            for b in range(size):
                value = left[a, b]
                if value > NEVER / 2:
                    for c in range(size):
                        row[c] = max(row[c], value + right[b, c])
            for c in range(size):
                best[count + n, a, c] = row[c] + (pair_scores[pair, a, c] if pair >= 0 else 0)
    ends, path = np.zeros((len(best), 2), np.int64), np.zeros(count + 1, np.int64)
    for n in range(len(products) - 1, -1, -1):
        first, second, start, end = products[n, 0], products[n, 1], ends[count + n, 0], ends[count + n, 1]
        middle = path[products[n, 2]] = np.argmax(best[first, start] + best[second, :, end])
        ends[first, 0], ends[first, 1], ends[second, 0], ends[second, 1] = start, middle, middle, end
    return best[-1, 0, 0], path[1:-1]


def _rescaled(matrix: Array) -> float:
    """Scale to a largest value of one, and drop what would slow the processor down. Returns the factor taken out."""
    largest = max(float(matrix.max()), 1e-300)
    matrix *= 1 / largest
    matrix[matrix < 1e-140] = 0
    return largest


def inside_outside(steps: Array, products: Array, pair_scores: Array) -> tuple[float, Array, Array]:
    """The log partition function, and the probability of each cell of each step and of each pair term."""
    count, factors = len(steps), np.exp(pair_scores, dtype=float)
    inside = np.empty((count + len(products), *steps.shape[1:]))
    inside[:count] = np.exp(steps.clip(-80, 80)) * (steps > -80)
    scales = np.empty(len(products))
    for n, (left, right, _, pair) in enumerate(products.tolist()):
        np.matmul(inside[left], inside[right], out=inside[count + n])
        if pair >= 0:
            inside[count + n] *= factors[pair]
        scales[n] = _rescaled(inside[count + n])
    total, outside = inside[-1, 0, 0], {len(inside) - 1: np.zeros(steps.shape[1:])}
    outside[len(inside) - 1][0, 0] = 1 / total
    for n, (left, right, _, pair) in reversed(list(enumerate(products.tolist()))):
        above = outside.pop(count + n)
        if pair >= 0:
            factors[pair], above = inside[count + n] * above, above * factors[pair]
        above /= scales[n]
        outside[left], outside[right] = above @ inside[right].T, inside[left].T @ above
        for child in (left, right):
            if child < count:
                inside[child] *= outside.pop(child)
    return float(np.log(total) + np.log(scales).sum()), inside[:count], factors
