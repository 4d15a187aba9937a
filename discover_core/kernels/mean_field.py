"""The default method's stage 2: what the rest of a soft alignment says for each pair of residues."""

import numpy as np

from discover_core.geometry import Array
from discover_core.kernels.options import kernel
from discover_core.kernels.pairs import DISTANCE, OMEGA, PHI, PHI_BACK, THETA, THETA_BACK, Contacts

ROW_STEP = 32
"""Table rows are padded to a multiple of this many query residues, so that loops have no remainder."""


@kernel
def anchors_of(probability: Array, least: float) -> tuple[Array, Array]:
    """The (n, 2) pairs that are likelier than `least`, and their probabilities."""
    pairs = np.argwhere(probability > least)
    return pairs, np.array([probability[pairs[n, 0], pairs[n, 1]] for n in range(len(pairs))], np.float32)


@kernel
def field(tables: Array, offsets: Array, oriented: int, template: Contacts, anchors: Array, weights: Array) -> Array:
    """(template, padded query): the sum, over anchors (k, m), of weight * score of (k, i) against (m, j).

    tables: (k, bin, padded i) int8, where the bins of each code start at `offsets`. Only the template's listed
    neighbours j count, their angles only in the first `oriented` distance bins, and only if i and j lie on the
    same side of the anchor.
    """
    width, (starts, partners, codes) = tables.shape[2], template
    result = np.zeros((len(starts) - 1, width), np.float32)
    sides = np.empty((2, width), np.float32)
    for a in range(len(anchors)):
        k, m = anchors[a, 0], anchors[a, 1]
        for i in range(width):
            sides[0, i], sides[1, i] = weights[a] * (i < k), weights[a] * (i > k)
        cut = k // ROW_STEP * ROW_STEP
        for n in range(starts[m], starts[m + 1]):
            j, near = partners[n], codes[n, DISTANCE]
            side = int(j > m)
            first, last = np.uint64(cut * side), np.uint64(width if side else cut + ROW_STEP)
            if near >= oriented:
                for i in range(first, last):
                    result[j, i] += sides[side, i] * np.float32(tables[k, near, i])
                continue
            omega, theta, phi = (
                offsets[OMEGA] + codes[n, OMEGA],
                offsets[THETA] + codes[n, THETA],
                offsets[PHI] + codes[n, PHI],
            )
            theta_back, phi_back = offsets[THETA_BACK] + codes[n, THETA_BACK], offsets[PHI_BACK] + codes[n, PHI_BACK]
            for i in range(first, last):
                angles = (
                    tables[k, omega, i]
                    + tables[k, theta, i]
                    + tables[k, phi, i]
                    + tables[k, theta_back, i]
                    + tables[k, phi_back, i]
                )
                result[j, i] += sides[side, i] * np.float32(np.int16(tables[k, near, i] + angles))
    return result
