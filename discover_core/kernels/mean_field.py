"""The default method's stage 2: what the rest of a soft alignment says for each pair of residues."""

from typing import NamedTuple

import numpy as np

from discover_core.arrays import Array
from discover_core.kernels.options import Real, inline, kernel
from discover_core.kernels.pairs import DISTANCE, OMEGA, PHI, PHI_BACK, THETA, THETA_BACK, Contacts

ROW_STEP = 32
"""Table rows are padded to a multiple of this many query residues, so that loops have no remainder."""
LEAST_ANCHOR = 0.04
"""Only pairs that are likelier than this have a say."""


class Tables(NamedTuple):
    """What each pair (k, i) of query residues scores against each bin of a template's pair."""

    near: Array
    """(k, bin, padded i) int8, relative to `far`."""
    far: Array
    """(k, i) float32: the score of a template pair that is not listed."""
    offsets: Array
    """Where the bins of each code start."""
    oriented: int
    """Angles count only in this many distance bins."""
    unit: float
    """The score that one stands for."""


@inline
def _add_anchor(field: Array, sides: Array, tables: Tables, template: Contacts, k: int, m: int) -> None:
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
def _blend(row: Array, kept: Real, field: Array, far: Real, scale: Real) -> None:
    for j in range(len(row)):
        row[j] = kept * row[j] + scale * (field[j] + far)


@kernel
def update(geometry: Array, kept: float, probability: Array, tables: Tables, template: Contacts) -> None:
    """Replace all but the share `kept` of `geometry`, which like `probability` is (query, template) float32.

    The new value of (i, j) is the sum, over anchors (k, m), of their probability times the score of (k, i) against
    (m, j). That pair counts as listed only if i and j lie on the same side of the anchor.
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
