"""Stage 2 of `discover`: the mean-field score that the rest of the alignment gives each pair of residues.

A score of distances couples every two aligned pairs, which dynamic programming cannot handle. So the other pair, the
"anchor" (k, m), is averaged out by its current probability P of being aligned:

    field(i, j) = sum over (k, m) of P(k, m) * score(query pair (k, i), template pair (m, j))

The field is added to the residue scores, `posterior` gives a new P, and the two steps alternate. The method is ours.
"""

from typing import NamedTuple

import numpy as np

from discover_core.arrays import Bytes, Floats, Int8s, Ints
from discover_core.kernels.options import Real, inline, kernel
from discover_core.kernels.pairs import DISTANCE, OMEGA, PHI, PHI_BACK, THETA, THETA_BACK, Contacts

ROW_STEP = 32
"""Table rows are padded to a multiple of this many query residues, so that loops have no remainder."""
LEAST_ANCHOR = 0.04
"""Only pairs with a probability above this serve as anchors."""


class Tables(NamedTuple):
    """What each pair (k, i) of query residues scores against a template pair, by the template pair's bins."""

    near: Int8s
    """(Q, bins, padded Q), by k, bin and i: what each bin of a template contact adds to `far`."""
    far: Floats
    """(Q, Q) float32, by k and i: the score of a template pair that is not among the contacts."""
    offsets: Ints
    """(6,): where the bins of each column of `Contacts.codes` start on the middle axis of `near`."""
    oriented: int
    """Angles count only for contacts in the first so many distance bins."""
    unit: float
    """The score that a 1 in `near` or `far` stands for."""


@kernel
def fill_tables(near: Int8s, pairs: Bytes, expected: Ints, levels: Floats, less: Floats) -> None:
    """Write some bins of `Tables.near`, by looking up the log-odds of each stored probability against the background.

    near: (Q, n, padded Q), those bins. pairs: (Q, Q, n), their stored probabilities.
    expected: (n, 2 * Q - 1), the background by i - k + Q - 1. A score is levels[stored byte + expected] - less[k, i].
    """
    length = len(pairs)
    for k in range(length):
        for at in range(pairs.shape[2]):
            stored, background, row = pairs[k, :, at], expected[at, length - 1 - k :], near[k, at]
            for i in range(length):
                score = levels[np.uint32(stored[i] + background[i])] - less[k, i]
                row[i] = np.int8(min(max(np.rint(score), -127), 127))


@inline
def _add_anchor(field: Floats, sides: Floats, tables: Tables, template: Contacts, k: int, m: int) -> None:
    """Add the anchor (k, m)'s `near` scores to the (T, padded Q) field, at each contact j of m.

    sides: (2, padded Q), the anchor's probability at the residues i before k, and at those after k; 0 elsewhere.
    """
    near, offsets, codes, cut = tables.near, tables.offsets, template.codes, k // ROW_STEP * ROW_STEP
    for n in range(template.starts[m], template.starts[m + 1]):
        j, distance = template.partners[n], codes[n, DISTANCE]
        side = int(j > m)
        first, last = np.uint64(cut * side), np.uint64(field.shape[1] if side else cut + ROW_STEP)
        if distance >= tables.oriented:
            for i in range(first, last):
                field[j, i] += sides[side, i] * np.float32(near[k, distance, i])
            continue
        omega, phi = offsets[OMEGA] + codes[n, OMEGA], offsets[PHI] + codes[n, PHI]
        theta, theta_back = offsets[THETA] + codes[n, THETA], offsets[THETA_BACK] + codes[n, THETA_BACK]
        phi_back = offsets[PHI_BACK] + codes[n, PHI_BACK]
        for i in range(first, last):
            angles = near[k, omega, i] + near[k, theta, i] + near[k, phi, i] + near[k, theta_back, i]
            field[j, i] += sides[side, i] * np.float32(np.int16(near[k, distance, i] + angles + near[k, phi_back, i]))


@inline
def _blend(row: Floats, kept: Real, field: Floats, far: Real, scale: Real) -> None:
    """Mix one query residue's new field into its row of the old one."""
    for j in range(len(row)):
        row[j] = kept * row[j] + scale * (field[j] + far)


@kernel
def update(geometry: Floats, kept: float, probability: Floats, tables: Tables, template: Contacts) -> None:
    """One damped step, in place: geometry = kept * geometry + (1 - kept) * field.

    geometry: (Q, T) float32, the field so far. kept: the damping, from 0 to 1. probability: (Q, T) float32, P.
    tables: the query's scores. template: its contacts. A contact (m, j) scores as a far pair unless i and j lie on the
        same side of the anchor, since no alignment could hold both pairs otherwise.
    """
    (rows, columns), width = probability.shape, tables.near.shape[2]
    field, far = np.zeros((columns, width), np.float32), np.zeros(rows, np.float32)
    sides = np.empty((2, width), np.float32)
    for k in range(rows):
        for m in range(columns):
            weight = probability[k, m]
            if weight > np.float32(LEAST_ANCHOR):
                for i in range(width):
                    sides[0, i], sides[1, i] = weight * np.float32(i < k), weight * np.float32(i > k)
                for i in range(rows):
                    far[i] += weight * tables.far[k, i]
                _add_anchor(field, sides, tables, template, k, m)
    for i in range(rows):
        _blend(geometry[i], np.float32(kept), field[:, i], far[i], np.float32((1 - kept) * tables.unit))
