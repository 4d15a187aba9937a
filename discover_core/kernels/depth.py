"""The redundancy of a multiple sequence alignment, from which its effective number of sequences follows."""

import numpy as np

from discover_core.arrays import Bytes, Ints
from discover_core.kernels.options import kernel


@kernel
def neighbour_counts(rows: Bytes, least: int) -> Ints:
    """Count each sequence's near copies. The effective number of sequences is the sum of 1 / count.

    rows: (n, L), the aligned sequences' letter codes. least: how many equal columns make two rows near copies.

    Returns (n,) counts, which include the row itself.
    """
    counts = np.ones(len(rows), np.int32)
    for a in range(len(rows)):
        row = rows[a]
        for b in range(a):
            other, same = rows[b], np.int16(0)
            for column in range(len(row)):
                same = np.int16(same + (row[column] == other[column]))
            counts[a] += same >= least
            counts[b] += same >= least
    return counts
