"""The paper's stage 2: Eq 6 and the iterative double dynamic programming, with the grid's runs in lanes.

`tables` (query pairs, 87) holds for each query pair (i, k) what every template bin would score, with
Eq 6's sums over thresholds already taken: distance bins, then omega, theta and phi.
"""

import math

import numpy as np

from discover_core.geometry import Array
from discover_core.kernels.options import inline, kernel
from discover_core.kernels.pairs import (
    ANGLE_BINS,
    DISTANCE,
    DISTANCE_BINS,
    OMEGA,
    PHI,
    PHI_BACK,
    THETA,
    THETA_BACK,
    Contacts,
)

UNIT = 1000
"""Similarities are kept as whole thousandths, so that taking a vote back leaves no trace."""
GAUSSIANS = 18
"""Widths y * (1 + (s - 2) ** x): x in 0, 1, 2, and within each, y in 1, 2, 4, 8, 16, 32."""
_OMEGA_AT, _THETA_AT, _PHI_AT = (DISTANCE_BINS + sum(ANGLE_BINS[:k]) for k in range(3))


def separation_weights(length: int) -> Array:
    """Eq 6's w_sep for separations from 0 to `length`."""
    separation = np.arange(length + 1)
    return np.select([separation > 5, separation == 5], [np.log10(1 + separation), 0.75]).astype(np.float32)


@inline
def _angles(table: Array, omega: int, theta: int, phi: int) -> float:
    return float(table[_OMEGA_AT + omega] + table[_THETA_AT + theta] + table[_PHI_AT + phi])


@inline
def _middles(starts: Array, partners: Array) -> Array:
    """Where each residue's partners pass from its left to its right."""
    middles = starts[:-1].copy()
    for a in range(len(middles)):
        while middles[a] < starts[a + 1] and partners[middles[a]] < a:
            middles[a] += 1
    return middles


@kernel
def compare_rows(
    starts: Array, partners: Array, tables: Array, weights: Array, template: Contacts, positions: Array
) -> Array:
    """(query, template, GAUSSIANS): the best gap-free-of-cost match of each two rows, left and right apart."""
    rows, columns = len(starts) - 1, len(positions)
    result = np.zeros((rows, columns, GAUSSIANS), np.float32)
    own_middle, middle = _middles(starts, partners), _middles(template.starts, template.partners)
    best = np.empty((np.diff(template.starts).max() + 1, GAUSSIANS), np.float32)
    diagonal, gaussian = np.empty(GAUSSIANS, np.float32), np.empty(GAUSSIANS, np.float32)
    for i in range(rows):
        for j in range(columns):
            for first, last, begin, end in (
                (starts[i], own_middle[i], template.starts[j], middle[j]),
                (own_middle[i], starts[i + 1], middle[j], template.starts[j + 1]),
            ):
                if first == last or begin == end:
                    continue
                best[: end - begin + 1] = 0
                for p in range(first, last):
                    diagonal[:] = 0
                    for n in range(begin, end):
                        own, other = abs(partners[p] - i), abs(positions[template.partners[n]] - positions[j])
                        s, codes = min(own, other), template.codes[n]
                        for x, width in enumerate((2, s - 1, 1 + (s - 2) ** 2)):
                            z = abs(own - other) / width
                            value = math.exp(-0.5 * (z / 32) ** 2)  # Halving y takes it to the fourth power.
                            for y in range(5, -1, -1):
                                value *= z <= 6 * (1 << y) + 1e-9
                                gaussian[6 * x + y] = value
                                value = (value * value) ** 2
                        near = weights[s] * tables[p, codes[DISTANCE]]
                        turned = np.float32(weights[s] * _angles(tables[p], codes[OMEGA], codes[THETA], codes[PHI]))
                        at = n - begin + 1
                        for g in range(GAUSSIANS):
                            above = best[at, g]
                            best[at, g] = max(diagonal[g] + near * gaussian[g] + turned, max(above, best[at - 1, g]))
                            diagonal[g] = above
                for g in range(GAUSSIANS):
                    result[i, j, g] += best[end - begin, g]
    return result


@kernel
def revote(
    starts: Array,
    partners: Array,
    mirrored: Array,
    weights: Array,
    template: Contacts,
    positions: Array,
    old: Array,
    new: Array,
    votes: Array,
) -> None:
    """Bring `votes` (query, template, lanes) from the (lanes, query) alignments `old` to `new`.

    An aligned pair (k, m) votes for (i, j) with Eq 6's score of (i, k) against (j, m), if i and j lie on the
    same side of it. `mirrored` holds the table of (i, k) in the row of (k, i). Only changed pairs cost time,
    and runs that make the same change share it.
    """
    lanes = len(old)
    own_middle, middle = _middles(starts, partners), _middles(template.starts, template.partners)
    counts = np.zeros(len(positions), np.int64)
    voters, signs = np.empty((len(positions), lanes), np.uint32), np.empty((len(positions), lanes), np.int32)
    for k in range(len(starts) - 1):
        for lane in range(lanes):
            if old[lane, k] != new[lane, k]:
                for m, sign in ((old[lane, k], -1), (new[lane, k], 1)):
                    if m >= 0:
                        voters[m, counts[m]], signs[m, counts[m]] = lane, sign
                        counts[m] += 1
        for m in range(len(positions)):
            if counts[m] == 0:
                continue
            for p in range(starts[k], starts[k + 1]):
                i = partners[p]
                begin, end = (
                    (template.starts[m], middle[m]) if p < own_middle[k] else (middle[m], template.starts[m + 1])
                )
                for n in range(begin, end):
                    j, codes = template.partners[n], template.codes[n]
                    score = mirrored[p, codes[DISTANCE]] + _angles(
                        mirrored[p], codes[OMEGA], codes[THETA_BACK], codes[PHI_BACK]
                    )
                    vote = np.int32(UNIT * weights[min(abs(i - k), abs(positions[j] - positions[m]))] * score + 0.5)
                    cell = votes[i, j]
                    for voter in range(counts[m]):
                        cell[voters[m, voter]] += signs[m, voter] * vote
            counts[m] = 0
