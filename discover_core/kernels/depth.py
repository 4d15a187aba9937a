"""How many different sequences an alignment holds."""

import numpy as np

from discover_core.arrays import Array
from discover_core.kernels.options import kernel


@kernel
def neighbour_counts(rows: Array, least: int) -> Array:
    """For each of the (n, L) uint8 rows: how many, itself included, equal it in at least `least` columns."""
    counts = np.ones(len(rows), np.int32)
    for a in range(len(rows)):
        own = rows[a]
        for b in range(a):
            other, same = rows[b], np.int16(0)
            for column in range(len(own)):
                same = np.int16(same + (own[column] == other[column]))
            counts[a] += same >= least
            counts[b] += same >= least
    return counts
