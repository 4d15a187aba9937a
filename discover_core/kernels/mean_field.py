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
    width = tables.shape[2]
    result = np.zeros((len(template.starts) - 1, width), np.float32)
    sides = np.empty((2, width), np.float32)
    for a in range(len(anchors)):
        k, m = anchors[a, 0], anchors[a, 1]
        for i in range(width):
            sides[0, i], sides[1, i] = weights[a] * (i < k), weights[a] * (i > k)
        table, cut = tables[k], k // ROW_STEP * ROW_STEP
        for n in range(template.starts[m], template.starts[m + 1]):
            j, codes = template.partners[n], template.codes[n]
            first, last = (cut, width) if j > m else (0, cut + ROW_STEP)
            weight, out, near = sides[int(j > m), first:last], result[j, first:last], table[codes[DISTANCE], first:last]
            if codes[DISTANCE] >= oriented:
                for i in range(last - first):
                    out[i] += weight[i] * np.float32(near[i])
                continue
            omega = table[offsets[OMEGA] + codes[OMEGA], first:last]
            theta = table[offsets[THETA] + codes[THETA], first:last]
            phi = table[offsets[PHI] + codes[PHI], first:last]
            theta_back = table[offsets[THETA_BACK] + codes[THETA_BACK], first:last]
            phi_back = table[offsets[PHI_BACK] + codes[PHI_BACK], first:last]
            for i in range(last - first):
                out[i] += weight[i] * np.float32(np.int16(near[i] + omega[i] + theta[i] + phi[i] + theta_back[i] + phi_back[i]))
    return result
