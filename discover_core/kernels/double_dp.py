"""Stage 2 of `paper`: Eq 6 and the iterative double dynamic programming.

Eq 6 scores a pair of query residues (i, k) against a pair of template residues (j, m):

    w_sep(s) * (distance term * G + omega term + theta term + phi term),    s = min(|i - k|, |j - m|)

where G is a Gaussian of the difference between the two separations. `compare_rows` makes the first similarity matrix
from it, and `revote` updates that from the current alignment. Both take these arguments:

starts, partners: (Q + 1,) and (n,), the query's likely contacts, laid out as in `Contacts`.
tables: (n, 88), for each of those contacts, the term that each template bin would score, with Eq 6's sum over
    thresholds already taken. The distance bins come first, then those of omega, theta and phi.
weights: from `separation_weights`.
template, positions: the template's contacts, and its (T,) `Chain.positions`, which give its separations.
"""

import numpy as np

from discover_core.arrays import Floats, Ints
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
"""Similarities are whole thousandths, so that subtracting a vote undoes it exactly."""
GAUSSIANS = 18
"""How many widths of G are tried: y * (1 + (s - 2) ** x) for x in 0, 1, 2, and within each, y in 1, 2, 4, ... 32."""
_Y = 2 ** np.arange(6, dtype=np.float32)
"""The values of y."""
_OMEGA_AT, _THETA_AT, _PHI_AT = (DISTANCE_BINS + sum(ANGLE_BINS[:k]) for k in range(3))


def separation_weights(length: int) -> Floats:
    """Eq 6's w_sep for each separation s from 0 to `length`: 0 below 5, 0.75 at 5, and log10(1 + s) from 6."""
    separation = np.arange(length + 1)
    return np.select([separation > 5, separation == 5], [np.log10(1 + separation), 0.75]).astype(np.float32)


@inline
def _angle_terms(table: Floats, omega: int, theta: int, phi: int) -> float:
    """The sum of Eq 6's three angle terms, for one query contact's table and one template contact's bins."""
    return float(table[_OMEGA_AT + omega] + table[_THETA_AT + theta] + table[_PHI_AT + phi])


@inline
def _right_starts(starts: Ints, partners: Ints) -> Ints:
    """(L,): for each residue, the row of its first partner that comes after it in the chain."""
    middles = starts[:-1].copy()
    for a in range(len(middles)):
        while middles[a] < starts[a + 1] and partners[middles[a]] < a:
            middles[a] += 1
    return middles


def compare_rows(
    starts: Ints, partners: Ints, tables: Floats, weights: Floats, template: Contacts, positions: Ints
) -> Floats:
    """The row-by-row comparison: how alike the contacts of query residue i are to those of template residue j.

    The two lists of contacts are aligned by Eq 6 with no gap cost, those to the left of the residue apart from those
    to its right. Returns the (Q, T, GAUSSIANS) best sums. G is cut off at six widths.
    """
    owners = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    (s_query, query_kinds), (s_template, template_kinds) = (
        np.unique(np.abs(apart), return_inverse=True)
        for apart in (partners - owners, positions[template.partners] - positions[template.owners()])
    )
    s = np.minimum.outer(s_query, s_template)
    widths = np.stack([np.full_like(s, 2), s - 1, 1 + (s - 2) ** 2], axis=2)
    z = (np.abs(np.subtract.outer(s_query, s_template))[:, :, None] / widths).astype(np.float32)[:, :, :, None] / _Y
    gaussians = (np.exp(-0.5 * np.minimum(z, 6) ** 2) * (z <= 6)).reshape(*s.shape, GAUSSIANS)
    return _compare_rows(starts, partners, tables, template, query_kinds, template_kinds, weights[s], gaussians)


@kernel
def _compare_rows(
    starts: Ints,
    partners: Ints,
    tables: Floats,
    template: Contacts,
    query_kinds: Ints,
    template_kinds: Ints,
    weights: Floats,
    gaussians: Floats,
) -> Floats:
    """The loops of `compare_rows`.

    A contact's "kind" is the index of its separation among the distinct ones on its side, so that `weights` (w_sep) and
    `gaussians` (G, for each width) are small tables by query kind and template kind.
    """
    rows, columns = len(starts) - 1, len(template.starts) - 1
    result = np.zeros((rows, columns, GAUSSIANS), np.float32)
    query_middle, middle = _right_starts(starts, partners), _right_starts(template.starts, template.partners)
    best = np.empty((np.diff(template.starts).max() + 1, GAUSSIANS), np.float32)
    diagonal = np.empty(GAUSSIANS, np.float32)
    for i in range(rows):
        for j in range(columns):
            for first, last, begin, end in (
                (starts[i], query_middle[i], template.starts[j], middle[j]),
                (query_middle[i], starts[i + 1], middle[j], template.starts[j + 1]),
            ):
                if first == last or begin == end:
                    continue
                best[: end - begin + 1] = 0
                for p in range(first, last):
                    diagonal[:] = 0
                    for n in range(begin, end):
                        a, b, codes = query_kinds[p], template_kinds[n], template.codes[n]
                        by_distance = weights[a, b] * tables[p, codes[DISTANCE]]
                        by_angle = np.float32(
                            weights[a, b] * _angle_terms(tables[p], codes[OMEGA], codes[THETA], codes[PHI])
                        )
                        at = n - begin + 1
                        for g in range(best.shape[1]):
                            above, paired = best[at, g], diagonal[g] + by_distance * gaussians[a, b, g] + by_angle
                            best[at, g], diagonal[g] = max(paired, max(above, best[at - 1, g])), above
                for g in range(GAUSSIANS):
                    result[i, j, g] += best[end - begin, g]
    return result


@kernel
def revote(
    starts: Ints,
    partners: Ints,
    mirrored: Floats,
    weights: Floats,
    template: Contacts,
    positions: Ints,
    old: Ints,
    new: Ints,
    votes: Ints,
) -> None:
    """Update the similarity matrices in place, after the alignments have changed.

    Each aligned pair (k, m) adds a vote to every cell (i, j) for which i is a contact of k, j is a contact of m, and
    both lie on the same side. The vote is Eq 6's score of (i, k) against (j, m), without G. Only pairs that changed
    cost time, and lanes that make the same change share it.

    mirrored: as `tables`, but the row of the contact (k, i) holds the table of (i, k).
    old, new: (lanes, Q), each run's partners before and after, with -1 for none.
    votes: (Q, T, lanes) int32, in thousandths. It holds the votes of `old`, and is left with those of `new`.
    """
    lanes = len(old)
    query_middle, middle = _right_starts(starts, partners), _right_starts(template.starts, template.partners)
    # For the current k and each m: the lanes that gained (+1) or lost (-1) the pair (k, m), and how many they are.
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
                    (template.starts[m], middle[m]) if p < query_middle[k] else (middle[m], template.starts[m + 1])
                )
                for n in range(begin, end):
                    j, codes = template.partners[n], template.codes[n]
                    score = mirrored[p, codes[DISTANCE]] + _angle_terms(
                        mirrored[p], codes[OMEGA], codes[THETA_BACK], codes[PHI_BACK]
                    )
                    vote = np.int32(UNIT * weights[min(abs(i - k), abs(positions[j] - positions[m]))] * score + 0.5)
                    cell = votes[i, j]
                    for voter in range(counts[m]):
                        cell[voters[m, voter]] += signs[m, voter] * vote
            counts[m] = 0
