"""How well a template's distances agree with a query's predicted ones, along an alignment."""

import math

import numpy as np

from discover_core.arrays import Array
from discover_core.kernels.options import kernel
from discover_core.kernels.pairs import DISTANCE_MIDDLES

_FAR = DISTANCE_MIDDLES[-1]


@kernel
def agreement(contact: Array, distance: Array, scale: float, beta: Array, pairs: Array) -> Array:
    """(2, 6) sums over ordered couples of aligned pairs, 6 to 23 query residues apart and further.

    contact and distance: the query's predicted (L, L) chance of being under 8 Å, and mean distance. beta: the
    template's CB atoms. The sums: predicted contacts; those that the template has within 10 Å; the template's
    contacts; their predicted chance; couples that either side puts near; those couples' TM-like likeness.
    """
    sums, count = np.zeros((2, 6), np.float32), len(pairs)
    x, y, z = beta[pairs[:, 1], 0], beta[pairs[:, 1], 1], beta[pairs[:, 1], 2]
    own = pairs[:, 0].copy()
    for a in range(count):
        chances, distances = contact[own[a]], distance[own[a]]
        for b in range(a + 1, count):
            if own[b] - own[a] >= 6:
                actual = min(math.sqrt((x[a] - x[b]) ** 2 + (y[a] - y[b]) ** 2 + (z[a] - z[b]) ** 2), _FAR)
                chance, expected, row = chances[own[b]], distances[own[b]], sums[int(own[b] - own[a] >= 24)]
                near = min(actual, expected) < 25
                row[0] += chance
                row[1] += chance * (actual < 10)
                row[2] += actual < 8
                row[3] += chance * (actual < 8)
                row[4] += near
                row[5] += near / (1 + ((actual - expected) / scale) ** 2)
    return 2 * sums
