"""A query's predicted pairs as they are stored: making those bytes, and sums over them."""

import numpy as np

from discover_core.arrays import Bytes, Floats
from discover_core.kernels.options import kernel
from discover_core.kernels.pairs import ANGLE_BINS, DISTANCE_BINS
from discover_core.kernels.transformer import power_of_two

BIN_ENDS = tuple(np.cumsum([0, DISTANCE_BINS, *ANGLE_BINS]).tolist())
"""Where the bins of distance, omega, theta and phi start among a pair's, and last how many there are in all."""
_AT_ONCE = 64
_BITS_PER_NAT, _MOST_BITS = np.float32(np.log2(np.e)), np.float32(100)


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


@kernel
def store_pairs(logits: Floats, per_nat: float, pairs: Bytes) -> None:
    """Write (n, bins) `pairs` as -log(p) * per_nat, from the logits of each one's four distributions."""
    odds, per_bit = np.empty((_AT_ONCE, BIN_ENDS[-1]), np.float32), np.float32(per_nat) / _BITS_PER_NAT
    flat = odds.reshape(-1)
    for first in range(0, len(pairs), _AT_ONCE):
        own, out = logits[first : first + _AT_ONCE].reshape(-1), pairs[first : first + _AT_ONCE].reshape(-1)
        for at in range(len(out)):
            flat[at] = power_of_two(min(max(own[at] * _BITS_PER_NAT, -_MOST_BITS), _MOST_BITS))
        for n in range(len(out) // BIN_ENDS[-1]):
            for part in range(len(BIN_ENDS) - 1):
                total = np.float32(0)
                for at in range(BIN_ENDS[part], BIN_ENDS[part + 1]):
                    total += odds[n, at]
                odds[n, BIN_ENDS[part] : BIN_ENDS[part + 1]] = np.log2(total)
        for at in range(len(out)):
            out[at] = np.int32(min(max(np.rint((flat[at] - own[at] * _BITS_PER_NAT) * per_bit), 0), 255))
