"""Sums over the stored bins of a query's predicted distances."""

import numpy as np

from discover_core.arrays import Bytes, Floats
from discover_core.kernels.options import kernel


@kernel
def expectation(pairs: Bytes, probability: Floats, values: Floats) -> Floats:
    """(L, L) float32: for each pair, the sum of `values` times the probabilities of its first so many bins.

    pairs: (L, L, bins), as stored. probability: (256,), what each byte stands for.
    """
    sums = np.empty(pairs.shape[:2], np.float32)
    for i in range(len(pairs)):
        for j in range(len(pairs)):
            total = np.float32(0)
            for at in range(len(values)):
                total += probability[pairs[i, j, at]] * values[at]
            sums[i, j] = total
    return sums
