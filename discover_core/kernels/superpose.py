"""Rigid superposition, and the search for the superposition with the best TM-score and GDT."""

import numpy as np

from discover_core.arrays import Array
from discover_core.kernels.options import Real, inline, kernel
from discover_core.kernels.vectors import Vector, dot

GDT_CUTOFFS = (1.0, 2.0, 4.0, 8.0)
_Row = tuple[float, float, float, float]
_Key = tuple[_Row, _Row, _Row, _Row]


def tm_scale(length: int) -> float:
    """TM-score's d0 (Zhang and Skolnick 2004)."""
    return max(0.5, 1.24 * float(np.cbrt(length - 15)) - 1.8)


@kernel
def superpose(moving: Array, fixed: Array, weights: Array) -> tuple[Array, Array]:
    """The rotation and shift that make `moving @ rotation + shift` closest to `fixed`, by weighted squares."""
    axes, shift = _superpose(moving.T, fixed.T, weights)
    return np.array(axes).T.copy(), np.array(shift)


@inline
def _point(points: Array, n: int) -> Vector:
    return points[0, n], points[1, n], points[2, n]


@inline
def _plus(u: Vector, scale: float, v: Vector) -> Vector:
    return u[0] + scale * v[0], u[1] + scale * v[1], u[2] + scale * v[2]


@inline
def _squared(key: _Key) -> _Key:
    """The square of a symmetric 4 x 4 matrix, over the square of its trace."""
    (a, b, c, d), scale = key, 1 / (key[0][0] + key[1][1] + key[2][2] + key[3][3]) ** 2

    def times(u: _Row, v: _Row) -> float:
        return scale * (u[0] * v[0] + u[1] * v[1] + u[2] * v[2] + u[3] * v[3])

    ab, ac, ad, bc, bd, cd = times(a, b), times(a, c), times(a, d), times(b, c), times(b, d), times(c, d)
    return (times(a, a), ab, ac, ad), (ab, times(b, b), bc, bd), (ac, bc, times(c, c), cd), (ad, bd, cd, times(d, d))


@inline
def _superpose(moving: Array, fixed: Array, weights: Array) -> tuple[tuple[Vector, Vector, Vector], Vector]:
    """For (3, n) points. Horn's quaternion is the top eigenvector of a 4 x 4 matrix, found by repeated squaring."""
    mean = target = sx = sy = sz = (0.0, 0.0, 0.0)
    total = 1e-12
    for n in range(len(weights)):
        weight, p, q = weights[n], _point(moving, n), _point(fixed, n)
        if not weight > 0:  # Such a point may be NaN.
            p = q = (0.0, 0.0, 0.0)
        total, mean, target = total + weight, _plus(mean, weight, p), _plus(target, weight, q)
        sx, sy, sz = _plus(sx, weight * p[0], q), _plus(sy, weight * p[1], q), _plus(sz, weight * p[2], q)
    mean = mean[0] / total, mean[1] / total, mean[2] / total
    sx, sy, sz = _plus(sx, -mean[0], target), _plus(sy, -mean[1], target), _plus(sz, -mean[2], target)
    lift, trace = np.sqrt((dot(sx, sx) + dot(sy, sy) + dot(sz, sz)) * 3) + 1e-9, sx[0] + sy[1] + sz[2]
    key = (
        (lift + trace, sy[2] - sz[1], sz[0] - sx[2], sx[1] - sy[0]),
        (sy[2] - sz[1], lift - trace + 2 * sx[0], sx[1] + sy[0], sx[2] + sz[0]),
        (sz[0] - sx[2], sx[1] + sy[0], lift - trace + 2 * sy[1], sy[2] + sz[1]),
        (sx[1] - sy[0], sx[2] + sz[0], sy[2] + sz[1], lift - trace + 2 * sz[2]),
    )
    for _ in range(18):
        key = _squared(key)
    longest = 0
    for k in range(1, 4):
        longest = k if key[k][k] > key[longest][longest] else longest
    w, x, y, z = key[longest]
    two = 2 / (w * w + x * x + y * y + z * z)
    axes = (
        (1 - two * (y * y + z * z), two * (x * y - w * z), two * (x * z + w * y)),
        (two * (x * y + w * z), 1 - two * (x * x + z * z), two * (y * z - w * x)),
        (two * (x * z - w * y), two * (y * z + w * x), 1 - two * (x * x + y * y)),
    )
    return axes, _plus((-dot(mean, axes[0]), -dot(mean, axes[1]), -dot(mean, axes[2])), 1 / total, target)


@inline
def _squares(moving: Array, fixed: Array, weights: Array, scale: float, out: Array) -> float:
    """Write the squared distances after superposing, and return the TM sum."""
    (first, second, third), shift = _superpose(moving, fixed, weights)
    total = 0.0
    for n in range(len(out)):
        p = _point(moving, n)
        off = _plus((dot(p, first), dot(p, second), dot(p, third)), -1.0, _plus(_point(fixed, n), -1.0, shift))
        out[n] = square = dot(off, off)
        total += scale**2 / (scale**2 + square)
    return total


@inline
def _count_under(values: Array, limit: float) -> int:
    count = 0
    for n in range(len(values)):
        count += values[n] < limit
    return count


@inline
def _add_row(row: Array, point: Vector, others: Array, weight: Real, least: Real) -> None:
    for j in range(len(row)):
        x, y, z = others[0, j] - point[0], others[1, j] - point[1], others[2, j] - point[2]
        row[j] += weight / (np.float32(1) + x * x + y * y + z * z) - least


@kernel
def add_nearness(scores: Array, first: Array, second: Array, weight: float, least: float) -> None:
    """Add weight * (1 / (1 + squared distance) - least) to the float32 score of each two points."""
    points, others = first.T.astype(np.float32), np.ascontiguousarray(second.T).astype(np.float32)
    for i in range(len(scores)):
        _add_row(scores[i], _point(points, i), others, np.float32(weight), np.float32(weight * least))


@kernel
def search(moving: Array, fixed: Array, scale: float, thorough: bool) -> tuple[float, Array, Array]:
    """The best TM sum, the most pairs within each GDT cutoff, and the best superposition's squared distances.

    Starts from fragments of falling length and refits on the pairs that lie close, as TMscore does.
    `thorough` tries every fragment; otherwise they do not overlap, which is some thirty times faster.
    """
    count, moving, fixed = len(moving), moving.T.copy(), fixed.T.copy()
    best, within, closest = 0.0, np.zeros(len(GDT_CUTOFFS), np.int64), np.zeros(count)
    weights, squares = np.empty(count), np.empty(count)
    radius = min(max(scale, 4.5), 8.0)
    for level in range(6 if thorough else 4):
        size = min(count, 4 if level == 5 else max(count >> level, 4))
        for first in range(0, count - size + 1, 1 if thorough else max(size, 1)):
            weights[:] = 0
            weights[first : first + size] = 1
            for cycle in range(20):
                total = _squares(moving, fixed, weights, scale, squares)
                if total > best:
                    best = total
                    closest[:] = squares
                for k in range(len(GDT_CUTOFFS) if thorough else 0):
                    within[k] = max(within[k], _count_under(squares, GDT_CUTOFFS[k] ** 2))
                cutoff, changed = radius + (1 if cycle else -1), False
                while _count_under(squares, cutoff**2) < min(3, count) and cutoff < 1e4:
                    cutoff += 0.5
                for n in range(count):
                    changed |= weights[n] != (squares[n] < cutoff**2)
                    weights[n] = squares[n] < cutoff**2
                if cycle and not changed:
                    break
    return best, within, closest
