"""Sums over all local alignments: how likely each pair of residues is to be aligned."""

import math

import numpy as np

from discover_core.geometry import Array
from discover_core.kernels.options import kernel


def posterior(scores: Array, states: Array, opening: Array, extend: float) -> tuple[float, Array, Array]:
    """The log partition function, the pairs' probabilities, and the probability that a gap follows each pair.

    An alignment is any increasing list of pairs, and its weight is exp(scores - gap costs). Between
    two pairs, n unaligned residues of either sequence cost one opening and n - 1 extensions.
    `opening` is (query length, 3), by the first pair's query residue and template state.
    """
    odds = np.exp(np.clip(scores, -30, 30, dtype=np.float32))
    return _forward_backward(odds, states, np.exp(-opening, dtype=np.float64), math.exp(-extend))


@kernel
def _forward_backward(odds: Array, states: Array, opening: Array, extend: float) -> tuple[float, Array, Array]:
    """Each row is rescaled by its largest value, whose logarithm is carried along."""
    rows, columns = odds.shape
    forward, logs = np.zeros((rows + 1, columns + 1)), np.zeros(rows + 1)
    down, across, entering = np.zeros(columns + 1), np.zeros(columns + 2), np.zeros(columns + 1)
    leaving, open_here = np.zeros(columns + 1), np.empty(columns)
    log_total, largest = 0.0, 1.0
    for i in range(rows):
        logs[i + 1] = max(logs[i] + math.log(largest + 1e-300), 0.0)
        start, shrink = math.exp(-logs[i + 1]), math.exp(logs[i] - logs[i + 1])
        paired, total, largest = forward[i + 1], 0.0, 0.0
        for j in range(columns):
            open_here[j] = opening[i, states[j]]
        for j in range(columns):
            value = odds[i, j] * (start + shrink * entering[j])
            paired[j + 1] = value
            total += value
            down[j + 1] = shrink * (leaving[j + 1] + extend * down[j + 1])
            leaving[j + 1] = value * open_here[j]
            across[j + 2] = leaving[j + 1] + extend * down[j + 1]
        run = 0.0
        for j in range(1, columns + 1):
            run = across[j] + extend * run
            entering[j] = paired[j] + down[j] + run
            largest = max(largest, entering[j])
        log_total = np.logaddexp(log_total, math.log(total + 1e-300) + logs[i + 1])

    probability, gap_follows = np.empty((rows, columns), np.float32), np.empty((rows, columns), np.float32)
    down[:] = across[:] = entering[:] = 0
    log_scale, largest = 0.0, 1.0
    for i in range(rows - 1, -1, -1):
        previous, log_scale = log_scale, max(log_scale + math.log(largest + 1e-300), 0.0)
        stop, shrink = math.exp(-log_scale), math.exp(previous - log_scale)
        weight = math.exp(min(logs[i + 1] + log_scale - log_total, 700.0))
        paired, run, largest = forward[i + 1], 0.0, 0.0
        for j in range(columns - 1, -1, -1):
            run = shrink * entering[j + 1] + extend * run
            across[j] = run
            open_here[j] = opening[i, states[j]]
        for j in range(columns):
            diagonal, below = shrink * entering[j + 1], shrink * down[j]
            gapped = open_here[j] * (below + across[j + 1])
            down[j] = diagonal + extend * (below + across[j + 1])
            onward = stop + diagonal + gapped
            probability[i, j] = paired[j + 1] * weight * onward
            gap_follows[i, j] = paired[j + 1] * weight * gapped
            leaving[j] = onward * odds[i, j]
        for j in range(columns):
            entering[j] = leaving[j]
            largest = max(largest, max(leaving[j], down[j]))
    return log_total, probability, gap_follows
