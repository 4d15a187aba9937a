"""The paper's stage 2: Eq 6 and the iterative double dynamic programming, with the grid's runs in lanes.

`tables` (query pairs, 87) holds for each query pair (i, k) what every template bin would score, with
Eq 6's sums over thresholds already taken: distance bins, then omega, theta and phi.
"""

import numpy as np

from discover_core.arrays import Array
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
_WIDTHS = 2 ** np.arange(6, dtype=np.float32)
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


def compare_rows(
    starts: Array, partners: Array, tables: Array, weights: Array, template: Contacts, positions: Array
) -> Array:
    """(query, template, GAUSSIANS): the best gap-free-of-cost match of each two rows, left and right apart."""
    owners = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    (own, own_kinds), (other, other_kinds) = (
        np.unique(np.abs(apart), return_inverse=True)
        for apart in (partners - owners, positions[template.partners] - positions[template.owners()])
    )
    s = np.minimum.outer(own, other)
    widths = np.stack([np.full_like(s, 2), s - 1, 1 + (s - 2) ** 2], axis=2)
    z = (np.abs(np.subtract.outer(own, other))[:, :, None] / widths).astype(np.float32)[:, :, :, None] / _WIDTHS
    gaussians = (np.exp(-0.5 * np.minimum(z, 6) ** 2) * (z <= 6)).reshape(*s.shape, GAUSSIANS)
    return _compare_rows(starts, partners, tables, template, own_kinds, other_kinds, weights[s], gaussians)


@kernel
def _compare_rows(
    starts: Array,
    partners: Array,
    tables: Array,
    template: Contacts,
    own_kinds: Array,
    other_kinds: Array,
    weights: Array,
    gaussians: Array,
) -> Array:
    """`weights` and `gaussians` go by the kinds, which number the distinct separations of each side's pairs."""
    rows, columns = len(starts) - 1, len(template.starts) - 1
    result = np.zeros((rows, columns, GAUSSIANS), np.float32)
    own_middle, middle = _middles(starts, partners), _middles(template.starts, template.partners)
    best = np.empty((np.diff(template.starts).max() + 1, GAUSSIANS), np.float32)
    diagonal = np.empty(GAUSSIANS, np.float32)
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
                        own, other, codes = own_kinds[p], other_kinds[n], template.codes[n]
                        near = weights[own, other] * tables[p, codes[DISTANCE]]
                        turned = np.float32(
                            weights[own, other] * _angles(tables[p], codes[OMEGA], codes[THETA], codes[PHI])
                        )
                        at = n - begin + 1
                        for g in range(best.shape[1]):
                            above, paired = best[at, g], diagonal[g] + near * gaussians[own, other, g] + turned
                            best[at, g], diagonal[g] = max(paired, max(above, best[at - 1, g])), above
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
