"""Stage 2 of `discover`: the mean-field score that the rest of the alignment gives each pair of residues.

A score of distances couples every two aligned pairs, which dynamic programming cannot handle. So the other pair, the
"anchor" (k, m), is averaged out by its current probability P of being aligned:

    field(i, j) = sum over (k, m) of P(k, m) * score(query pair (k, i), template pair (m, j))

The field is added to the residue scores, `posterior` gives a new P, and the two steps alternate. The method is ours.
"""

from typing import NamedTuple

import numpy as np

from discover_core.arrays import Bytes, Floats, Int8s, Ints
from discover_core.kernels.lanes import LANES, load, load_bytes, store
from discover_core.kernels.options import Real, inline, kernel
from discover_core.kernels.pairs import DISTANCE, OMEGA, PHI_BACK, Contacts

ROW_STEP = 32
"""Table rows are padded to a multiple of this many query residues, so that loops have no remainder."""
LEAST_ANCHOR = 0.04
"""Only pairs with a probability above this serve as anchors."""
_WEIGHT_STEPS = 4096
"""An anchor's probability is rounded to so many steps, and the field is summed in 32-bit integers."""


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
def _add_anchor(field: Ints, sides: Ints, near: Int8s, tables: Tables, template: Contacts, k: int, m: int) -> None:
    """Add the anchor (k, m)'s scores to the (T, padded Q) field, at each contact j of m. The arrays are flat.

    sides: (2, padded Q), the anchor's weight at the residues i before k, and at those after k; 0 elsewhere.
    near: `tables.near`.
    """
    (_, bins, width), offsets, codes, cut = tables.near.shape, tables.offsets, template.codes, k // LANES * LANES
    for n in range(template.starts[m], template.starts[m + 1]):
        row, side = template.partners[n] * width, int(template.partners[n] > m)
        first, last, distance = cut * side, width if side else cut + LANES, (k * bins + codes[n, DISTANCE]) * width
        if codes[n, DISTANCE] >= tables.oriented:
            for i in range(first, last, LANES):
                store(
                    field,
                    row + i,
                    load(field, row + i) + load(sides, side * width + i) * load_bytes(near, distance + i),
                )
            continue
        for i in range(first, last, LANES):
            score = load_bytes(near, distance + i)
            for code in range(OMEGA, PHI_BACK + 1):
                score = score + load_bytes(near, (k * bins + offsets[code] + codes[n, code]) * width + i)
            store(field, row + i, load(field, row + i) + load(sides, side * width + i) * score)


@inline
def _blend(row: Floats, kept: Real, field: Ints, far: Real, scale: Real) -> None:
    """Mix one query residue's new field into its row of the old one."""
    for j in range(len(row)):
        row[j] = kept * row[j] + scale * (np.float32(field[j]) + far)


@kernel
def update(geometry: Floats, kept: float, probability: Floats, tables: Tables, template: Contacts) -> None:
    """One damped step, in place: geometry = kept * geometry + (1 - kept) * field.

    geometry: (Q, T) float32, the field so far. kept: the damping, from 0 to 1. probability: (Q, T) float32, P.
    tables: the query's scores. template: its contacts. A contact (m, j) scores as a far pair unless i and j lie on the
        same side of the anchor, since no alignment could hold both pairs otherwise.
    """
    (rows, columns), width = probability.shape, tables.near.shape[2]
    field, far = np.zeros((columns, width), np.int32), np.zeros(rows, np.float32)
    flat, near, sides = field.reshape(-1), tables.near.reshape(-1), np.empty(2 * width, np.int32)
    for k in range(rows):
        for m in range(columns):
            if probability[k, m] > np.float32(LEAST_ANCHOR):
                weight = np.int32(np.rint(probability[k, m] * _WEIGHT_STEPS))
                for i in range(width):
                    sides[i], sides[width + i] = weight * (i < k), weight * (i > k)
                for i in range(rows):
                    far[i] += np.float32(weight) * tables.far[k, i]
                _add_anchor(flat, sides, near, tables, template, k, m)
    for i in range(rows):
        _blend(geometry[i], np.float32(kept), field[:, i], far[i], np.float32((1 - kept) * tables.unit / _WEIGHT_STEPS))
