"""How well a template's distances agree with a query's predicted ones, along an alignment."""

import math

import numpy as np

from discover_core.arrays import Floats, Ints
from discover_core.kernels.options import kernel
from discover_core.kernels.pairs import DISTANCE_MIDDLES

_FAR = DISTANCE_MIDDLES[-1]


@kernel
def agreement(contact: Floats, distance: Floats, scale: float, beta: Floats, pairs: Ints) -> Floats:
    """Compare predicted and template distances, over every two aligned pairs (i, j) and (k, m).

    contact, distance: (Q, Q), the predicted probability p that CB atoms i and k are within 8 Å, and their expected
        distance e.
    scale: the error in a distance that halves its similarity, like TM-score's d0.
    beta: (T, 3), the template's CB atoms. d is the distance from j to m, capped at the last bin's 32 Å.
    pairs: (n, 2), the alignment.

    Returns (2, 6) sums, which count (i, k) and (k, i). The rows are for |i - k| from 6 to 23, and from 24. With
    near = [min(d, e) < 25], the columns sum p, p [d < 10], [d < 8], p [d < 8], near, and
    near / (1 + ((d - e) / scale)²).
    """
    sums, count = np.zeros((2, 6), np.float32), len(pairs)
    x, y, z = beta[pairs[:, 1], 0], beta[pairs[:, 1], 1], beta[pairs[:, 1], 2]
    query = pairs[:, 0].copy()
    for a in range(count):
        p_row, e_row = contact[query[a]], distance[query[a]]
        for b in range(a + 1, count):
            if query[b] - query[a] >= 6:
                actual = min(math.sqrt((x[a] - x[b]) ** 2 + (y[a] - y[b]) ** 2 + (z[a] - z[b]) ** 2), _FAR)
                p, expected, row = p_row[query[b]], e_row[query[b]], sums[int(query[b] - query[a] >= 24)]
                near = min(actual, expected) < 25
                row[0] += p
                row[1] += p * (actual < 10)
                row[2] += actual < 8
                row[3] += p * (actual < 8)
                row[4] += near
                row[5] += near / (1 + ((actual - expected) / scale) ** 2)
    return 2 * sums
