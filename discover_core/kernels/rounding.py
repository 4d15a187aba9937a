"""Quantising the language model's weights and activations to 8 bits."""

import numpy as np

from discover_core.arrays import Bytes, Floats
from discover_core.kernels.options import inline, kernel


@inline
def _round_row(row: Floats, limit: int, zero: int, out: Bytes) -> float:
    """Write one row of `to_bytes` into `out`, and return its step."""
    # Without the sign bit, floats sort as their bits do, and a maximum of integers vectorises.
    bits, largest = row.view(np.int32), np.int32(1 << 24)
    for k in range(len(row)):
        largest = max(largest, np.int32(bits[k] & 0x7FFFFFFF))
    per_unit = np.float32(limit) / np.int32(largest).view(np.float32)
    for k in range(len(row)):
        out[k] = np.int32(np.rint(row[k] * per_unit)) + zero
    return float(1 / per_unit)


@kernel
def to_bytes(values: Floats, limit: int, zero: int) -> tuple[Bytes, Floats]:
    """Quantise each row: byte = round(value / step) + zero, with step = the row's largest |value| / limit.

    values: (rows, n) float32. limit: at most 127. zero: the byte for 0; if it is 0, view the result as int8.

    Returns the (rows, n) bytes and the (rows, 1) steps.
    """
    rounded, steps = np.empty(values.shape, np.uint8), np.empty((len(values), 1), np.float32)
    for at in range(len(values)):
        steps[at, 0] = _round_row(values[at], limit, zero, rounded[at])
    return rounded, steps
