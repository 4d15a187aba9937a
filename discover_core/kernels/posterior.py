"""The forward-backward algorithm over all local alignments: how likely each pair of residues is to be aligned.

See Durbin et al. (1998), chapter 4; as in Miyazawa (1995), the weights are exponentials of scores. With
odds = exp(scores), and g the factor exp(-gap cost) between two consecutive pairs:

    forward(i, j)  = odds(i, j) * (1 + sum over k < i, m < j of forward(k, m) * g)
    backward(i, j) = 1 + sum over k > i, m > j of g * odds(k, m) * backward(k, m)
    Z = 1 + sum of forward(i, j),    P(i, j) = forward(i, j) * backward(i, j) / Z

The ones stand for an alignment that starts at (i, j), one that ends there, and the empty one.
"""

import math

import numpy as np

from discover_core.arrays import Bytes, Floats
from discover_core.kernels.align import by_state
from discover_core.kernels.options import inline, kernel

_LOG_RANGE, _MOST_HALVINGS = 600.0, 9
_LAG = 8
"""How many columns `_decaying_sum` unrolls, and so how many zeros pad the start of its arrays."""


def posterior(scores: Floats, states: Bytes, opening: Floats, extend: float) -> tuple[float, Floats, Floats]:
    """Sum over all local alignments, where an alignment is any increasing list of pairs.

    scores: (Q, T), of each pair, clipped to 30 either way. states: (T,).
    opening: (Q, 3), the cost of a gap after the pair (i, j), by i and j's state.
    extend: the cost of each further residue. Between two pairs, n unaligned residues of both sequences together cost
        one opening and n - 1 extensions.

    Returns log Z, the (Q, T) probabilities P, and the (Q, T) probabilities that a pair is aligned and a gap follows it.

    Strong alignments that compete, as in an exact repeat, can differ within a row by more than a float holds. Scores
    and costs are then halved until they fit, which keeps the order of the alignments, and log Z is scaled back.
    """
    for share in (0.5**halvings for halvings in range(_MOST_HALVINGS)):
        odds = np.clip(scores, -30, 30, dtype=np.float32)
        np.exp(odds if share == 1 else share * odds, out=odds)
        factors = np.exp(-share * opening, dtype=np.float64), math.exp(-share * extend)
        log_total, probability, gap_follows = _forward_backward(odds, states, *factors)
        if not math.isnan(log_total):
            break
    return log_total / share, probability, gap_follows


@inline
def _decaying_sum(values: Floats, decay: float, sums: Floats) -> None:
    """sums[j] = values[j] + decay * sums[j - 1], unrolled so that it vectorises. Both start with _LAG zeros."""
    squared = decay * decay
    for j in range(len(values) - _LAG):
        near = values[j + 8] + decay * values[j + 7] + squared * (values[j + 6] + decay * values[j + 5])
        far = values[j + 4] + decay * values[j + 3] + squared * (values[j + 2] + decay * values[j + 1])
        sums[j + _LAG] = near + squared**2 * far + squared**4 * sums[j]


@inline
def _finish_row(
    forward: Floats,
    weight: float,
    backward: Floats,
    gapped: Floats,
    entering: Floats,
    odds: Floats,
    gap_follows: Floats,
) -> float:
    """Overwrite a row's odds with its probabilities, and fill its `gap_follows`.

    `gapped` is the part of `backward` that goes on with a gap, and `weight` is 1 / Z with the rows' scales put back.
    `entering` becomes odds * backward, which the row above needs. Returns its sum.
    """
    size = 0.0
    for j in range(len(odds)):
        entering[j] = value = backward[j] * odds[j]
        size += value
        odds[j], gap_follows[j] = forward[j] * weight * backward[j], forward[j] * weight * gapped[j]
    return size


@kernel
def _forward_backward(odds: Floats, states: Bytes, opening: Floats, extend: float) -> tuple[float, Floats, Floats]:
    """`posterior`, with scores and costs already turned into factors. Overwrites `odds` with the probabilities.

    Against overflow, each row is divided by the sum (`size`) of the row before, and the scale is kept as a logarithm.
    If that loses a path that matters, the two directions disagree on Z or their scales overflow, and log Z is NaN.
    """
    rows, columns = odds.shape
    forward, log_scales = np.empty((rows, columns)), np.zeros(rows + 1)
    # Going forward, a column's weight of the paths that skip this query residue (down), that have just opened a gap
    # (leaving), that skip template residues (across, summed into carried), and that reach the next row (entering).
    down, entering = np.zeros(columns), np.zeros(columns + 1)
    across, carried = np.zeros(_LAG + columns + 1), np.zeros(_LAG + columns + 1)
    leaving, opened = np.zeros(columns), np.empty(columns)
    log_total, size = 0.0, 1.0
    for i in range(rows):
        log_scales[i + 1] = max(log_scales[i] + math.log(size + 1e-300), 0.0)
        start, shrink = math.exp(-log_scales[i + 1]), math.exp(log_scales[i] - log_scales[i + 1])
        total, size, openings = 0.0, 0.0, (opening[i, 0], opening[i, 1], opening[i, 2])
        for j in range(columns):
            forward[i, j] = value = odds[i, j] * (start + shrink * entering[j])
            total += value
            down[j] = below = shrink * (leaving[j] + extend * down[j])
            leaving[j] = left = value * by_state(states[j], openings)
            across[_LAG + j + 1] = left + extend * below
        _decaying_sum(across, extend, carried)
        for j in range(columns):
            entering[j + 1] = value = forward[i, j] + down[j] + carried[_LAG + j]
            size += value
        log_total = np.logaddexp(log_total, math.log(total + 1e-300) + log_scales[i + 1])

    # Going backward, the same arrays serve for the mirrored paths, and `leaving` ends each row as backward(i, j).
    gap_follows = np.empty((rows, columns), np.float32)
    down[:] = entering[:] = 0
    log_scale, size, log_total_back, sound = 0.0, 1.0, 0.0, True
    for i in range(rows - 1, -1, -1):
        previous, log_scale = log_scale, max(log_scale + math.log(size + 1e-300), 0.0)
        stop, shrink = math.exp(-log_scale), math.exp(previous - log_scale)
        weight = math.exp(min(log_scales[i + 1] + log_scale - log_total, _LOG_RANGE))
        size, openings = 0.0, (opening[i, 0], opening[i, 1], opening[i, 2])
        for j in range(columns):
            across[np.uint64(_LAG + columns - j)] = leaving[j] = shrink * entering[j + 1]
            opened[j] = by_state(states[j], openings)
        _decaying_sum(across, extend, carried)
        for j in range(columns):
            skipping, diagonal = shrink * down[j] + carried[np.uint64(_LAG + columns - j - 1)], leaving[j]
            opened[j] = gapped = opened[j] * skipping
            leaving[j], down[j] = stop + diagonal + gapped, diagonal + extend * skipping
            size += diagonal + extend * skipping
        starting = _finish_row(forward[i], weight, leaving, opened, entering, odds[i], gap_follows[i])
        size += starting
        log_total_back = np.logaddexp(log_total_back, math.log(starting + 1e-300) + log_scale)
        sound &= log_scales[i + 1] + log_scale - log_total < _LOG_RANGE
    return log_total if sound and abs(log_total - log_total_back) < 1e-3 else np.nan, odds, gap_follows
