"""Sums over all local alignments: how likely each pair of residues is to be aligned."""

import math

import numpy as np

from discover_core.arrays import Array
from discover_core.kernels.align import by_state
from discover_core.kernels.options import inline, kernel

_LAG = 8


def posterior(scores: Array, states: Array, opening: Array, extend: float) -> tuple[float, Array, Array]:
    """The log partition function, the pairs' probabilities, and the probability that a gap follows each pair.

    An alignment is any increasing list of pairs, and its weight is exp(scores - gap costs). Between
    two pairs, n unaligned residues of either sequence cost one opening and n - 1 extensions.
    `opening` is (query length, 3), by the first pair's query residue and template state.
    """
    odds = np.clip(scores, -30, 30, dtype=np.float32)
    chances = np.exp(-opening, dtype=np.float64)
    return _forward_backward(np.exp(odds, out=odds), states, chances, math.exp(-extend))


@inline
def _carry(values: Array, fading: float, sums: Array) -> None:
    """sums[j] = values[j] + fading * sums[j - 1], unrolled by _LAG so that it vectorises. Both start with zeros."""
    twice = fading * fading
    for j in range(len(values) - _LAG):
        near = values[j + 8] + fading * values[j + 7] + twice * (values[j + 6] + fading * values[j + 5])
        far = values[j + 4] + fading * values[j + 3] + twice * (values[j + 2] + fading * values[j + 1])
        sums[j + _LAG] = near + twice**2 * far + twice**4 * sums[j]


@inline
def _leave_row(
    forward: Array, weight: float, onward: Array, gapped: Array, entering: Array, odds: Array, gap_follows: Array
) -> float:
    """Turn a row's odds into its probabilities. Returns the sum of what enters it from the row above."""
    size = 0.0
    for j in range(len(odds)):
        entering[j] = value = onward[j] * odds[j]
        size += value
        odds[j], gap_follows[j] = forward[j] * weight * onward[j], forward[j] * weight * gapped[j]
    return size


@kernel
def _forward_backward(odds: Array, states: Array, opening: Array, extend: float) -> tuple[float, Array, Array]:
    """Each row is rescaled by the sum of the one before, whose logarithm is carried along. Overwrites `odds`."""
    rows, columns = odds.shape
    forward, logs = np.empty((rows, columns)), np.zeros(rows + 1)
    down, entering = np.zeros(columns), np.zeros(columns + 1)
    across, carried = np.zeros(_LAG + columns + 1), np.zeros(_LAG + columns + 1)
    leaving, opened = np.zeros(columns), np.empty(columns)
    log_total, size = 0.0, 1.0
    for i in range(rows):
        logs[i + 1] = max(logs[i] + math.log(size + 1e-300), 0.0)
        start, shrink = math.exp(-logs[i + 1]), math.exp(logs[i] - logs[i + 1])
        total, size, costs = 0.0, 0.0, (opening[i, 0], opening[i, 1], opening[i, 2])
        for j in range(columns):
            forward[i, j] = value = odds[i, j] * (start + shrink * entering[j])
            total += value
            down[j] = below = shrink * (leaving[j] + extend * down[j])
            leaving[j] = left = value * by_state(states[j], costs)
            across[_LAG + j + 1] = left + extend * below
        _carry(across, extend, carried)
        for j in range(columns):
            entering[j + 1] = value = forward[i, j] + down[j] + carried[_LAG + j]
            size += value
        log_total = np.logaddexp(log_total, math.log(total + 1e-300) + logs[i + 1])

    gap_follows = np.empty((rows, columns), np.float32)
    down[:] = entering[:] = 0
    log_scale, size = 0.0, 1.0
    for i in range(rows - 1, -1, -1):
        previous, log_scale = log_scale, max(log_scale + math.log(size + 1e-300), 0.0)
        stop, shrink = math.exp(-log_scale), math.exp(previous - log_scale)
        weight = math.exp(min(logs[i + 1] + log_scale - log_total, 700.0))
        size, costs = 0.0, (opening[i, 0], opening[i, 1], opening[i, 2])
        for j in range(columns):
            across[np.uint64(_LAG + columns - j)] = leaving[j] = shrink * entering[j + 1]
            opened[j] = by_state(states[j], costs)
        _carry(across, extend, carried)
        for j in range(columns):
            skipping, diagonal = shrink * down[j] + carried[np.uint64(_LAG + columns - j - 1)], leaving[j]
            opened[j] = gapped = opened[j] * skipping
            leaving[j], down[j] = stop + diagonal + gapped, diagonal + extend * skipping
            size += diagonal + extend * skipping
        size += _leave_row(forward[i], weight, leaving, opened, entering, odds[i], gap_follows[i])
    return log_total, odds, gap_follows
