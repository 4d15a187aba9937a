"""Rounding the language model's weights and activations to bytes."""

import numpy as np

from discover_core.arrays import Array
from discover_core.kernels.options import inline, kernel


@inline
def _round_row(row: Array, limit: int, zero: int, out: Array) -> float:
    bits, largest = row.view(np.int32), np.int32(1 << 24)
    for k in range(len(row)):  # Sizes are ordered as their bits are, and a maximum of integers vectorises.
        largest = max(largest, np.int32(bits[k] & 0x7FFFFFFF))
    steps = np.float32(limit) / np.int32(largest).view(np.float32)
    for k in range(len(row)):
        out[k] = np.int32(np.rint(row[k] * steps)) + zero
    return float(1 / steps)


@kernel
def to_bytes(values: Array, limit: int, zero: int) -> tuple[Array, Array]:
    """Each float32 row as uint8 steps of up to `limit` to either side of `zero`, and the (rows, 1) size of a step."""
    rounded, steps = np.empty(values.shape, np.uint8), np.empty((len(values), 1), np.float32)
    for at in range(len(values)):
        steps[at, 0] = _round_row(values[at], limit, zero, rounded[at])
    return rounded, steps
