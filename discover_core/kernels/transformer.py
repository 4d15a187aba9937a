"""All of an ESM-2 layer that lies between its matrix products: normalisation, GELU, attention, and rounding.

A row of floats is rounded to integers with a step of its own: its largest size over the largest integer. Bytes that go
into `products.multiply` are unsigned, with ZERO for 0. No row's result depends on which others are in the same call.
"""

import numpy as np

from discover_core.arrays import Array, Bytes, Floats, Ints
from discover_core.kernels.options import Real, inline, kernel
from discover_core.kernels.products import COLUMNS, ROWS, product

ZERO = 128
_LARGEST_SHORT = 4095
"""Of queries, keys and values. A sum of 128 of their products fits 32 bits."""
_ATTENTION_TOTAL = 500_000
"""The most that a residue's rounded attention weights add up to, so that a sum of values fits 32 bits."""
_AT_ONCE = 2 * ROWS
"""So many residues' attention weights stay in the fastest cache."""
_ERF = tuple(map(np.float32, [0.0000430638, 0.0002765672, 0.0001520143, 0.0092705272, 0.0422820123, 0.0705230784, 1]))
"""erf(x) = 1 - polynomial(x)^-16, to 3e-7: Abramowitz and Stegun's 7.1.28."""
_EXP2 = tuple(map(np.float32, np.log(2) ** np.arange(4, -1, -1) / [24, 6, 2, 1, 1]))
"""The Taylor series of 2^x, good to 6e-5 for |x| <= 1/2."""


@inline
def _largest_size(row: Floats) -> Real:
    # Without the sign bit, floats sort as their bits do, and a maximum of integers vectorises.
    largest = np.int32(1 << 24)
    for k in range(len(row)):
        largest = max(largest, np.int32(np.float32(row[k]).view(np.int32) & 0x7FFFFFFF))
    return np.int32(largest).view(np.float32)


@inline
def _largest(row: Floats) -> Real:
    # With a negative float's other bits flipped, all floats sort as their bits do.
    largest = np.int32(-(1 << 31))
    for k in range(len(row)):
        bits = np.float32(row[k]).view(np.int32)
        largest = max(largest, np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF)))
    return np.int32(largest ^ ((largest >> 31) & 0x7FFFFFFF)).view(np.float32)


@inline
def _scale_row(row: Floats, per_unit: Real, zero: int, out: Array) -> None:
    for k in range(len(row)):
        out[k] = np.int32(np.rint(row[k] * per_unit)) + zero


@inline
def _round_row(row: Floats, limit: int, zero: int, out: Array) -> Real:
    """Write round(row / step) + zero into `out`, and return the step, which is the row's largest size / limit."""
    per_unit = np.float32(limit) / _largest_size(row)
    _scale_row(row, per_unit, zero, out)
    return np.float32(1) / per_unit


@kernel
def to_bytes(values: Floats, limit: int, zero: int, rounded: Bytes, steps: Floats) -> None:
    """Round each row of the (rows, n) `values` into `rounded`, and write its step into the (rows,) `steps`.

    limit: at most 127. zero: the byte for 0; if it is 0, view the result as int8.
    """
    for at in range(len(values)):
        steps[at] = _round_row(values[at], limit, zero, rounded[at])


@inline
def _normalise_row(row: Floats, gain: Floats, shift: Floats, out: Floats) -> None:
    mean, variance, count = np.float32(0), np.float32(0), np.float32(len(row))
    for k in range(len(row)):
        mean += row[k]
    mean /= count
    for k in range(len(row)):
        variance += (row[k] - mean) * (row[k] - mean)
    scale = np.float32(1) / np.sqrt(variance / count + np.float32(1e-5))
    for k in range(len(row)):
        out[k] = (row[k] - mean) * scale * gain[k] + shift[k]


@kernel
def normalised_bytes(values: Floats, norm: Floats, rounded: Bytes, steps: Floats) -> None:
    """`to_bytes` after layer normalisation. norm: (2, n), its gain and shift."""
    row = np.empty(values.shape[1], np.float32)
    for at in range(len(values)):
        _normalise_row(values[at], norm[0], norm[1], row)
        steps[at] = _round_row(row, 127, ZERO, rounded[at])


@inline
def _gelu_row(row: Floats, out: Floats) -> None:
    for k in range(len(row)):
        size = abs(row[k])
        x = size * np.float32(0.5**0.5)
        y = (((((_ERF[0] * x + _ERF[1]) * x + _ERF[2]) * x + _ERF[3]) * x + _ERF[4]) * x + _ERF[5]) * x + _ERF[6]
        for _ in range(4):
            y *= y
        out[k] = np.float32(0.5) * (row[k] + size - size / y)


@kernel
def gelu_bytes(values: Floats, rounded: Bytes, steps: Floats) -> None:
    """`to_bytes` after GELU."""
    row = np.empty(values.shape[1], np.float32)
    for at in range(len(values)):
        _gelu_row(values[at], row)
        steps[at] = _round_row(row, 127, ZERO, rounded[at])


@inline
def power_of_two(x: Real) -> Real:
    """2^x for a float32 of a size under 126, in a form that vectorises."""
    whole = np.rint(x)
    x -= whole
    power = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
    return power * ((((_EXP2[0] * x + _EXP2[1]) * x + _EXP2[2]) * x + _EXP2[3]) * x + _EXP2[4])


@inline
def _exponentiate(row: Floats) -> Real:
    """Replace each x by 2^(x - the largest), and return their sum."""
    largest, total = _largest(row), np.float32(0)
    for k in range(len(row)):
        row[k] = power_of_two(max(row[k] - largest, np.float32(-60)))
        total += row[k]
    return total


@inline
def _rotate(row: Floats, cos: Floats, sin: Floats, out: Floats) -> None:
    half = len(cos)
    first, second, out_first, out_second = row[:half], row[half:], out[:half], out[half:]
    for k in range(half):
        out_first[k] = first[k] * cos[k] - second[k] * sin[k]
    for k in range(half):
        out_second[k] = second[k] * cos[k] + first[k] * sin[k]


@inline
def _write_map(weights: Floats, per_unit: Real, out: Bytes) -> None:
    for k in range(len(out)):
        out[k] = np.int32(np.rint(np.float32(255) * np.sqrt(np.sqrt(weights[k] * per_unit))))


@inline
def _copy(row: Floats, out: Floats) -> None:
    for k in range(len(out)):
        out[k] = row[k]


@kernel
def attend(parts: Floats, turns: Floats, first: int, last: int, slots: Ints, maps: Bytes, out: Floats) -> None:
    """Attention with rotary positions (Su et al. 2021), in 16-bit integers, for the heads from `first` up to `last`.

    parts: (T, 3, heads, width), each token's queries, keys and values. The first and last token are no residues.
    turns: (T, 2, width / 2), the cosine and sine of each token's angles.
    slots: (heads,), where in `maps` each head's attention is to be kept, or -1.
    maps: (any, T - 2, T - 2), which receives 255 times the fourth root of the weights.
    out: (T, heads, width), which receives the weighted means of the values.
    """
    tokens, width = len(parts), parts.shape[3]
    wide, long = -(-width // COLUMNS) * COLUMNS, -(-tokens // COLUMNS) * COLUMNS
    keys, key_terms = np.zeros((long // COLUMNS, width // 2, COLUMNS), np.int32), np.zeros((3, long), np.float32)
    values, value_terms = np.zeros((wide // COLUMNS, long // 2, COLUMNS), np.int32), np.zeros((3, wide), np.float32)
    queries, weights = np.zeros((_AT_ONCE, width), np.int16), np.zeros((_AT_ONCE, long), np.int16)
    scores, means = np.zeros((_AT_ONCE, long), np.float32), np.zeros((_AT_ONCE, wide), np.float32)
    steps, turned, shorts = np.zeros(_AT_ONCE, np.float32), np.zeros(width, np.float32), np.zeros(wide, np.int16)
    pairs, halves = shorts.view(np.int32), values.view(np.int16)
    per_score = np.float32(np.log2(np.e) / np.sqrt(width))
    for head in range(first, last):
        largest = np.float32(0)
        for j in range(tokens):
            largest = max(largest, _largest_size(parts[j, 2, head]))
            _rotate(parts[j, 1, head], turns[j, 0], turns[j, 1], turned)
            key_terms[1, j] = _round_row(turned, _LARGEST_SHORT, 0, shorts) * per_score
            for k in range(width // 2):
                keys[j // COLUMNS, k, j % COLUMNS] = pairs[k]
        value_terms[1] = largest / _LARGEST_SHORT
        for j in range(tokens):
            _scale_row(parts[j, 2, head], np.float32(_LARGEST_SHORT) / largest, 0, shorts)
            for panel in range(wide // COLUMNS):
                for k in range(COLUMNS):
                    halves[panel, j // 2, 2 * k + j % 2] = shorts[panel * COLUMNS + k]
        for start in range(0, tokens, _AT_ONCE):
            count = min(_AT_ONCE, tokens - start)
            for at in range(count):
                _rotate(parts[start + at, 0, head], turns[start + at, 0], turns[start + at, 1], turned)
                steps[at] = _round_row(turned, _LARGEST_SHORT, 0, queries[at])
            product(queries, steps, keys, key_terms, scores, False)
            scores[:, tokens:] = -np.inf
            for at in range(count):
                total = _exponentiate(scores[at])
                if slots[head] >= 0 and 0 < start + at < tokens - 1:
                    _write_map(scores[at, 1:], np.float32(1) / total, maps[slots[head], start + at - 1])
                per_unit = min(np.float32(32767), np.float32(_ATTENTION_TOTAL) / total)
                _scale_row(scores[at], per_unit, 0, weights[at])
                steps[at] = np.float32(1) / (per_unit * total)
            product(weights, steps, values, value_terms, means, False)
            for at in range(count):
                _copy(means[at], out[start + at, head])
