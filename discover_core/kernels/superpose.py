"""Rigid superposition, and the search for the superposition with the best TM-score and GDT."""

import numpy as np

from discover_core.geometry import Array
from discover_core.kernels.options import inline, kernel

GDT_CUTOFFS = (1.0, 2.0, 4.0, 8.0)


def tm_scale(length: int) -> float:
    """TM-score's d0 (Zhang and Skolnick 2004)."""
    return max(0.5, 1.24 * float(np.cbrt(length - 15)) - 1.8)


@kernel
def superpose(moving: Array, fixed: Array, weights: Array) -> tuple[Array, Array]:
    """The rotation and shift that make `moving @ rotation + shift` closest to `fixed`, by weighted squares."""
    return _superpose(moving, fixed, weights)


@inline
def _superpose(moving: Array, fixed: Array, weights: Array) -> tuple[Array, Array]:
    """Horn's quaternion is the top eigenvector of a 4 x 4 matrix, found here by repeated squaring."""
    mean, target, s = np.zeros(3), np.zeros(3), np.zeros((3, 3))
    total = weights.sum() + 1e-12
    for n in range(len(weights)):
        if weights[n] > 0:
            for a in range(3):
                mean[a] += weights[n] * moving[n, a] / total
                target[a] += weights[n] * fixed[n, a] / total
                for b in range(3):
                    s[a, b] += weights[n] * moving[n, a] * fixed[n, b]
    for a in range(3):
        for b in range(3):
            s[a, b] -= total * mean[a] * target[b]
    lift = np.sqrt((s * s).sum() * 3) + 1e-9
    key, squared = np.empty((4, 4)), np.empty((4, 4))
    trace = s[0, 0] + s[1, 1] + s[2, 2]
    key[0, 0] = trace + lift
    for a in range(3):
        key[0, a + 1] = key[a + 1, 0] = s[(a + 1) % 3, (a + 2) % 3] - s[(a + 2) % 3, (a + 1) % 3]
        for b in range(3):
            key[a + 1, b + 1] = s[a, b] + s[b, a] + (lift - trace) * (a == b)
    for _ in range(18):
        scale = 1 / (key[0, 0] + key[1, 1] + key[2, 2] + key[3, 3]) ** 2
        for a in range(4):
            for b in range(4):
                squared[a, b] = scale * (
                    key[a, 0] * key[0, b] + key[a, 1] * key[1, b] + key[a, 2] * key[2, b] + key[a, 3] * key[3, b]
                )
        key, squared = squared, key
    row = key[np.argmax(np.diag(key))]
    w, x, y, z = row / np.sqrt((row * row).sum())
    rotation = np.array(
        (
            (1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)),
            (2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x)),
            (2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)),
        )
    )
    for b in range(3):
        target[b] -= mean[0] * rotation[0, b] + mean[1] * rotation[1, b] + mean[2] * rotation[2, b]
    return rotation, target


@inline
def _squares(moving: Array, fixed: Array, weights: Array, out: Array) -> None:
    rotation, shift = _superpose(moving, fixed, weights)
    for n in range(len(out)):
        total = 0.0
        for b in range(3):
            moved = moving[n, 0] * rotation[0, b] + moving[n, 1] * rotation[1, b] + moving[n, 2] * rotation[2, b]
            total += (moved + shift[b] - fixed[n, b]) ** 2
        out[n] = total


@kernel
def search(moving: Array, fixed: Array, scale: float, thorough: bool) -> tuple[float, Array, Array]:
    """The best TM sum, the most pairs within each GDT cutoff, and the best superposition's squared distances.

    Starts from fragments of falling length and refits on the pairs that lie close, as TMscore does.
    `thorough` tries every fragment; otherwise they do not overlap, which is some thirty times faster.
    """
    count = len(moving)
    best, within, closest = 0.0, np.zeros(len(GDT_CUTOFFS), np.int64), np.zeros(count)
    weights, squares = np.empty(count), np.empty(count)
    radius = min(max(scale, 4.5), 8.0)
    for level in range(6 if thorough else 4):
        size = min(count, 4 if level == 5 else max(count >> level, 4))
        for first in range(0, count - size + 1, 1 if thorough else max(size, 1)):
            weights[:] = 0
            weights[first : first + size] = 1
            for cycle in range(20):
                _squares(moving, fixed, weights, squares)
                total = 0.0
                for n in range(count):
                    total += 1 / (1 + squares[n] / scale**2)
                if total > best:
                    best = total
                    closest[:] = squares
                for k in range(len(GDT_CUTOFFS) if thorough else 0):
                    within[k] = max(within[k], np.count_nonzero(squares <= GDT_CUTOFFS[k] ** 2))
                cutoff, changed = radius + (1 if cycle else -1), False
                while np.count_nonzero(squares < cutoff**2) < min(3, count):
                    cutoff += 0.5
                for n in range(count):
                    changed |= weights[n] != (squares[n] < cutoff**2)
                    weights[n] = squares[n] < cutoff**2
                if cycle and not changed:
                    break
    return best, within, closest
