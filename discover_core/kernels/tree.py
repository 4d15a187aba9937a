"""Stage 2 of `treecrf`: Inside, Outside and Tree-Viterbi for a chain of states with nested pair terms.

The algorithms are named in the TreeThreader paper, but our text of it lacks their formulas, so these are our own.

Here a state is not a secondary structure. It is what an alignment does at one template position: it is BEFORE its first
pair, AFTER its last, MATCHED to query residue i, or DELETED with i the last residue matched. Each position has S
candidates. A step is the (S, S) matrix of scores from one position's states to the next's. For the stretch of the
template from position a through b to c, the weight of all paths between the states at its ends is a matrix product:

    inside(a, c) = (inside(a, b) @ inside(b, c)) * exp(pair term of a and c, if they are in contact)

The pair term multiplies cell by cell, and one step's inside is exp(step). So the tree of nested contacts says only in
which order to multiply. `best_path` and `inside_outside` take the same arguments:

steps: (T + 1, S, S), from `step_scores`.
products: (n, 4), the multiplications in order. Matrices are numbered with the steps first and then the products. A row
    holds the left factor, the right factor, the row of the `Band` at which they meet, and the index of the product's
    pair term or -1. The last product spans the whole template.
pair_scores: (contacts, S, S), the pair terms, by the states at the contact's two ends.
"""

from typing import NamedTuple

import numpy as np

from discover_core.arrays import Floats, Ints
from discover_core.kernels.options import kernel

BEFORE, AFTER, MATCHED, DELETED = range(4)
NEVER = np.float32(-1e30)
"""The score of what is impossible."""


class Band(NamedTuple):
    """The S states that each template position may take. The first and last rows stand for the two ends."""

    kinds: Ints
    """(T + 2, S): BEFORE, AFTER, MATCHED or DELETED, or -1 for an unused place."""
    residues: Ints
    """(T + 2, S): the query residue of each MATCHED or DELETED state."""


@kernel
def step_scores(kinds: Ints, residues: Ints, scores: Floats, opening: Floats, extend: float) -> Floats:
    """The score of each transition: that of the pair which it enters, if any, less its gap cost.

    kinds, residues: a `Band`. scores: (Q, T), of each pair. opening: (T,), the cost of a gap after each position.
    extend: between two pairs, n unaligned residues cost one opening and n - 1 extensions, as in `posterior`.

    Returns (T + 1, S, S) float32, with NEVER where no alignment makes the transition. Step j enters position j.
    """
    count, size = len(kinds) - 1, kinds.shape[1]
    steps, entered = np.empty((count, size, size), np.float32), np.empty(size, np.float32)
    for j in range(count):
        kind, residue, extension = kinds[j + 1], residues[j + 1], np.float32(extend)
        for b in range(size):
            entered[b] = scores[residue[b], j] if kind[b] == MATCHED else NEVER
        open_cost = np.float32(opening[max(j - 1, 0)])
        for a in range(size):
            from_kind, from_residue, row = kinds[j, a], residues[j, a], steps[j, a]
            if from_kind >= MATCHED:
                gap = open_cost if from_kind == MATCHED else extension
                for b in range(size):
                    skipped = residue[b] - from_residue - 1
                    value = entered[b] - (skipped > 0) * (gap + extension * np.float32(skipped - 1))
                    row[b] = value if skipped >= 0 else NEVER
                for b in range(size):
                    if kind[b] == DELETED and residue[b] == from_residue:
                        row[b] = -gap
                    elif kind[b] == AFTER and from_kind == MATCHED:
                        row[b] = 0
            else:
                for b in range(size):
                    stays = (from_kind >= 0 and kind[b] == from_kind) or (
                        from_kind == BEFORE and kind[b] == AFTER and j == count - 1
                    )
                    row[b] = 0 if stays else entered[b] if from_kind == BEFORE else NEVER
    return steps


@kernel
def best_path(steps: Floats, products: Ints, pair_scores: Floats) -> tuple[float, Ints]:
    """Tree-Viterbi: the products with a maximum in place of each sum, and then a traceback down the tree.

    Returns the best score, and for each of the T positions the index of its state in the band.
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
    ends, path = np.zeros((len(best), 2), np.int64), np.zeros(count + 1, np.int64)  # Each matrix's two end states.
    for n in range(len(products) - 1, -1, -1):
        first, second, start, end = products[n, 0], products[n, 1], ends[count + n, 0], ends[count + n, 1]
        middle = path[products[n, 2]] = np.argmax(best[first, start] + best[second, :, end])
        ends[first, 0], ends[first, 1], ends[second, 0], ends[second, 1] = start, middle, middle, end
    return best[-1, 0, 0], path[1:-1]


def _rescaled(matrix: Floats) -> float:
    """Scale in place to a maximum of 1, zero what could become a slow subnormal, and return the factor taken out."""
    largest = max(float(matrix.max()), 1e-300)
    matrix *= 1 / largest
    matrix[matrix < 1e-140] = 0
    return largest


def inside_outside(steps: Floats, products: Ints, pair_scores: Floats) -> tuple[float, Floats, Floats]:
    """Sum over all paths. A matrix's outside is the derivative of log Z by it, so inside * outside is a probability.

    Returns log Z, and the probability that the path goes through each cell of `steps` and of `pair_scores`.
    """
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
    # Down the tree. Once used, `factors` and the steps in `inside` are overwritten with their probabilities.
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
