"""Rigid superposition, and the search for the superposition with the best TM-score and GDT."""

import numpy as np

from discover_core.arrays import Floats, Ints
from discover_core.kernels.options import Real, inline, kernel
from discover_core.kernels.vectors import Vector, dot

GDT_CUTOFFS = (1.0, 2.0, 4.0, 8.0)
"""The distances whose shares GDT-TS averages."""
_Row = tuple[float, float, float, float]
_Matrix = tuple[_Row, _Row, _Row, _Row]


def tm_scale(length: int) -> float:
    """TM-score's d0 = 1.24 * (length - 15)^(1/3) - 1.8, and at least 0.5 Å (Zhang and Skolnick 2004)."""
    return max(0.5, 1.24 * float(np.cbrt(length - 15)) - 1.8)


@kernel
def superpose(moving: Floats, fixed: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The weighted least-squares superposition, by Horn's quaternion method (1987).

    moving, fixed: (n, 3) paired points. weights: (n,). A point of weight 0 may be NaN.

    Returns the (3, 3) rotation and (3,) shift that bring `moving @ rotation + shift` closest to `fixed`.
    """
    axes, shift = _superpose(moving.T, fixed.T, weights)
    return np.array(axes).T.copy(), np.array(shift)


@inline
def _point(points: Floats, n: int) -> Vector:
    """Point n of (3, points) coordinates."""
    return points[0, n], points[1, n], points[2, n]


@inline
def _plus(u: Vector, scale: float, v: Vector) -> Vector:
    """u + scale * v."""
    return u[0] + scale * v[0], u[1] + scale * v[1], u[2] + scale * v[2]


@inline
def _squared(matrix: _Matrix) -> _Matrix:
    """The square of a symmetric 4 x 4 matrix, divided by its squared trace so that repeated squaring stays in range."""
    (a, b, c, d), scale = matrix, 1 / (matrix[0][0] + matrix[1][1] + matrix[2][2] + matrix[3][3]) ** 2

    def times(u: _Row, v: _Row) -> float:
        return scale * (u[0] * v[0] + u[1] * v[1] + u[2] * v[2] + u[3] * v[3])

    ab, ac, ad, bc, bd, cd = times(a, b), times(a, c), times(a, d), times(b, c), times(b, d), times(c, d)
    return (times(a, a), ab, ac, ad), (ab, times(b, b), bc, bd), (ac, bc, times(c, c), cd), (ad, bd, cd, times(d, d))


@inline
def _rotation(sx: Vector, sy: Vector, sz: Vector) -> tuple[Vector, Vector, Vector]:
    """The columns of the best rotation's matrix, from the rows of the covariance of moving and fixed points.

    Its quaternion is the top eigenvector of Horn's 4 x 4 matrix. Adding `lift` to the diagonal makes every eigenvalue
    positive. Repeated squaring then leaves only the top eigenvector in each row, and the longest gives it best.
    """
    lift, trace = np.sqrt((dot(sx, sx) + dot(sy, sy) + dot(sz, sz)) * 3) + 1e-9, sx[0] + sy[1] + sz[2]
    horn = (
        (lift + trace, sy[2] - sz[1], sz[0] - sx[2], sx[1] - sy[0]),
        (sy[2] - sz[1], lift - trace + 2 * sx[0], sx[1] + sy[0], sx[2] + sz[0]),
        (sz[0] - sx[2], sx[1] + sy[0], lift - trace + 2 * sy[1], sy[2] + sz[1]),
        (sx[1] - sy[0], sx[2] + sz[0], sy[2] + sz[1], lift - trace + 2 * sz[2]),
    )
    for _ in range(18):
        horn = _squared(horn)
    longest = 0
    for k in range(1, 4):
        longest = k if horn[k][k] > horn[longest][longest] else longest
    w, x, y, z = horn[longest]
    two = 2 / (w * w + x * x + y * y + z * z)
    return (
        (1 - two * (y * y + z * z), two * (x * y - w * z), two * (x * z + w * y)),
        (two * (x * y + w * z), 1 - two * (x * x + z * z), two * (y * z - w * x)),
        (two * (x * z - w * y), two * (y * z + w * x), 1 - two * (x * x + y * y)),
    )


@kernel
def best_rotations(covariances: Floats) -> Floats:
    """(n, 3, 3) rotations of row vectors, each from the (3, 3) sum of outer products of moving and fixed vectors."""
    rotations = np.empty_like(covariances)
    for n in range(len(covariances)):
        rows = covariances[n].T
        for column, axis in enumerate(_rotation(_point(rows, 0), _point(rows, 1), _point(rows, 2))):
            rotations[n, 0, column], rotations[n, 1, column], rotations[n, 2, column] = axis
    return rotations


@inline
def _superpose(moving: Floats, fixed: Floats, weights: Floats) -> tuple[tuple[Vector, Vector, Vector], Vector]:
    """`superpose` for (3, n) points, with the rotation as the three columns of its matrix."""
    mean = fixed_sum = sx = sy = sz = (0.0, 0.0, 0.0)
    total = 1e-12
    for n in range(len(weights)):
        weight, p, q = weights[n], _point(moving, n), _point(fixed, n)
        if not weight > 0:  # Such a point may be NaN.
            p = q = (0.0, 0.0, 0.0)
        total, mean, fixed_sum = total + weight, _plus(mean, weight, p), _plus(fixed_sum, weight, q)
        sx, sy, sz = _plus(sx, weight * p[0], q), _plus(sy, weight * p[1], q), _plus(sz, weight * p[2], q)
    mean = mean[0] / total, mean[1] / total, mean[2] / total
    sx, sy, sz = _plus(sx, -mean[0], fixed_sum), _plus(sy, -mean[1], fixed_sum), _plus(sz, -mean[2], fixed_sum)
    axes = _rotation(sx, sy, sz)
    return axes, _plus((-dot(mean, axes[0]), -dot(mean, axes[1]), -dot(mean, axes[2])), 1 / total, fixed_sum)


@inline
def _fit_and_score(moving: Floats, fixed: Floats, weights: Floats, scale: float, out: Floats) -> float:
    """Superpose (3, n) points by `weights`, write their squared distances into `out`, and return the TM sum."""
    (first, second, third), shift = _superpose(moving, fixed, weights)
    total = 0.0
    for n in range(len(out)):
        p = _point(moving, n)
        off = _plus((dot(p, first), dot(p, second), dot(p, third)), -1.0, _plus(_point(fixed, n), -1.0, shift))
        out[n] = square = dot(off, off)
        total += scale**2 / (scale**2 + square)
    return total


@inline
def _count_under(values: Floats, limit: float) -> int:
    count = 0
    for n in range(len(values)):
        count += values[n] < limit
    return count


@inline
def _add_nearness_row(row: Floats, point: Vector, others: Floats, weight: Real, least: Real) -> None:
    for j in range(len(row)):
        x, y, z = others[0, j] - point[0], others[1, j] - point[1], others[2, j] - point[2]
        row[j] += weight / (np.float32(1) + x * x + y * y + z * z) - least


@kernel
def add_nearness(scores: Floats, first: Floats, second: Floats, weight: float, least: float) -> None:
    """Reward pairs that lie close in space: scores[i, j] += weight * (1 / (1 + d(i, j)²) - least), in place.

    scores: (Q, T) float32. first, second: (Q, 3) and (T, 3) superposed points. Divide both by d0 for TM-score's term.
    least: the nearness below which a pair loses rather than gains.
    """
    points, others = first.T.astype(np.float32), np.ascontiguousarray(second.T).astype(np.float32)
    for i in range(len(scores)):
        _add_nearness_row(scores[i], _point(points, i), others, np.float32(weight), np.float32(weight * least))


@kernel
def search(moving: Floats, fixed: Floats, scale: float, thorough: bool) -> tuple[float, Ints, Floats]:
    """Search for the superposition with the largest TM sum, the sum of 1 / (1 + (d / d0)²) over the pairs.

    As in the TM-score program (Zhang and Skolnick 2004), it superposes fragments of n, n/2, n/4, ... pairs, and from
    each refits on the pairs that lie close until these stop changing.

    moving, fixed: (n, 3) paired points. scale: d0.
    thorough: try a fragment at every start. Otherwise fragments do not overlap, which is some thirty times faster.

    Returns the TM sum, which over a length is the TM-score; the most pairs that any superposition brought within each
    of GDT_CUTOFFS (zeros unless `thorough`); and the (n,) squared distances in the best superposition.
    """
    count, moving, fixed = len(moving), moving.T.copy(), fixed.T.copy()
    best, within, best_squares = 0.0, np.zeros(len(GDT_CUTOFFS), np.int64), np.zeros(count)
    weights, squares = np.empty(count), np.empty(count)
    radius = min(max(scale, 4.5), 8.0)
    for level in range(6 if thorough else 4):
        size = min(count, 4 if level == 5 else max(count >> level, 4))
        for first in range(0, count - size + 1, 1 if thorough else max(size, 1)):
            weights[:] = 0
            weights[first : first + size] = 1
            for cycle in range(20):
                total = _fit_and_score(moving, fixed, weights, scale, squares)
                if total > best:
                    best = total
                    best_squares[:] = squares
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
    return best, within, best_squares
