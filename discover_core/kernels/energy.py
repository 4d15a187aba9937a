"""The builder's energy, its gradient, and an L-BFGS minimiser. Atoms are rows of an (atoms, 3) array."""

import math
from typing import NamedTuple

import numpy as np

from discover_core.arrays import Bools, Floats, Int8s, Ints
from discover_core.kernels.options import inline, kernel
from discover_core.kernels.vectors import Vector, cross, dot

KNOT_STEP = 0.5
"""A distance table's knot n lies at n * KNOT_STEP ångströms."""
_IN_LINE = 1.5
_SKIN = 2.0
_MEMORY = 8


class Terms(NamedTuple):
    """Each kind of term has an int32 array of atoms and a float32 array of values, with one row for each term."""

    spring_atoms: Ints
    springs: Floats
    """Length and stiffness."""
    table_atoms: Ints
    tables: Floats
    """Energy by distance, as the knots of a quadratic B-spline. Flat past the last."""
    angle_atoms: Ints
    angles: Floats
    """Coefficients of cos(angle), cos(2 angle) and cos(3 angle)."""
    torsion_atoms: Ints
    torsions: Floats
    """Coefficients of the cosine and sine of the torsion, of twice it, and of three times it."""
    map_atoms: Ints
    maps: Floats
    """(n, bins, bins) by the two torsions along five atoms, from -180 degrees: a periodic B-spline."""
    anchor_atoms: Ints
    anchors: Floats
    """x, y, z, depth and width: depth * log(1 + (distance / width) ** 2)."""
    radii: Floats
    """(atoms,): atoms repel one another when closer than the sum of their radii."""
    polarity: Int8s
    """(atoms,) int8: 1 for a hydrogen bond donor, 2 for an acceptor, 3 for both. Such pairs may come 0.4 Å closer."""
    bonded: Bools
    """(atoms, n) bool: whether an atom is too few bonds from each of the n atoms after it to repel it."""
    repulsion: float
    leaders: Ints
    """(atoms,) int32: atoms with one leader move as symmetric copies, and those with -1 stay. Empty if all are free."""
    copies: Ints
    """(atoms,) int32: the row of `turns` that takes each atom's leader to it."""
    turns: Floats
    """(n, 3, 3) rotations of row vectors."""


@inline
def _from(x: Floats, a: int, b: int) -> Vector:
    return (x[b, 0] - x[a, 0], x[b, 1] - x[a, 1], x[b, 2] - x[a, 2])


@inline
def _push(gradient: Floats, a: int, b: int, v: Vector, scale: float) -> None:
    """Add scale * v to b's gradient, and take it from a's."""
    for k in range(3):
        gradient[b, k] += scale * v[k]
        gradient[a, k] -= scale * v[k]


@inline
def _spline(fraction: float, before: float, at: float, after: float) -> tuple[float, float]:
    """A quadratic B-spline's value and slope, from -0.5 to 0.5 steps off its middle knot."""
    slope, curve = (after - before) / 2, before - 2 * at + after
    return at + curve / 8 + fraction * (slope + fraction * curve / 2), slope + fraction * curve


@inline
def _torsion(x: Floats, a: int, b: int, c: int, d: int) -> tuple[float, float]:
    """Cosine and sine."""
    u, v, w = _from(x, a, b), _from(x, b, c), _from(x, c, d)
    first, second = cross(u, v), cross(v, w)
    scale = 1 / math.sqrt(dot(first, first) * dot(second, second) + 1e-9)
    return dot(first, second) * scale, dot(u, second) * math.sqrt(dot(v, v)) * scale


@inline
def _twist(x: Floats, gradient: Floats, a: int, b: int, c: int, d: int, slope: float) -> None:
    """Add the gradient of an energy that has this slope by the torsion."""
    u, v, w = _from(x, a, b), _from(x, b, c), _from(x, c, d)
    first, second, square = cross(u, v), cross(v, w), dot(v, v) + 1e-9
    by_first = -slope * math.sqrt(square) / (dot(first, first) + 1e-9)
    by_second = slope * math.sqrt(square) / (dot(second, second) + 1e-9)
    _push(gradient, b, a, first, by_first)
    _push(gradient, c, d, second, by_second)
    _push(gradient, b, c, first, by_first * dot(u, v) / square)
    _push(gradient, c, b, second, by_second * dot(w, v) / square)


@inline
def _faded_twist(x: Floats, gradient: Floats, a: int, b: int, c: int, d: int, value: float, slope: float) -> float:
    """As `_twist`, but the energy fades to zero as three atoms fall in line, where the torsion has no meaning."""
    u, v, w = _from(x, a, b), _from(x, b, c), _from(x, c, d)
    first, second = cross(u, v), cross(v, w)
    one, other = max(1 - dot(first, first) / _IN_LINE, 0.0), max(1 - dot(second, second) / _IN_LINE, 0.0)
    if one > 0 or other > 0:
        by_first, by_second = 4 * value * one * (1 - other**2) / _IN_LINE, 4 * value * other * (1 - one**2) / _IN_LINE
        _push(gradient, a, b, cross(v, first), by_first)
        _push(gradient, b, c, cross(first, u), by_first)
        _push(gradient, b, c, cross(w, second), by_second)
        _push(gradient, c, d, cross(second, v), by_second)
    fade = (1 - one**2) * (1 - other**2)
    _twist(x, gradient, a, b, c, d, slope * fade)
    return value * fade


@inline
def close_pairs(x: Floats, terms: Terms, margin: float) -> tuple[Ints, Floats]:
    """The unbonded (n, 2) pairs within `margin` of touching, and the distances at which they touch."""
    order = np.argsort(x[:, 0])
    xs, ys, zs = x[order, 0], x[order, 1], x[order, 2]
    reach, squares = 2 * terms.radii.max() + margin, np.empty(len(x))
    pairs, touch, count = np.empty((16 * len(x), 2), np.int32), np.empty(16 * len(x), np.float32), 0
    ends = np.searchsorted(xs, xs + reach)
    for p in range(len(x)):
        rest = ends[p] - p - 1
        dx, dy, dz = xs[p + 1 :], ys[p + 1 :], zs[p + 1 :]
        for q in range(rest):
            squares[q] = (dx[q] - xs[p]) ** 2 + (dy[q] - ys[p]) ** 2 + (dz[q] - zs[p]) ** 2
        if count + rest > len(pairs):
            pairs, touch = np.concatenate((pairs, pairs)), np.concatenate((touch, touch))
        for q in range(rest):
            if squares[q] < reach * reach:
                a, b = min(order[p], order[p + 1 + q]), max(order[p], order[p + 1 + q])
                one, other = terms.polarity[a], terms.polarity[b]
                limit = terms.radii[a] + terms.radii[b] - 0.4 * (((one & (other >> 1)) | (other & (one >> 1))) & 1)
                if squares[q] < max(limit + margin, 0) ** 2 and (
                    b - a > terms.bonded.shape[1] or not terms.bonded[a, b - a - 1]
                ):
                    pairs[count, 0], pairs[count, 1], touch[count] = a, b, limit
                    count += 1
    return pairs[:count], touch[:count]


@inline
def _constrain(terms: Terms, gradient: Floats) -> None:
    """Give symmetric copies the mean of their gradients, each in its own orientation, and fixed atoms none."""
    sums, counts = np.zeros((len(terms.leaders), 3)), np.zeros(len(terms.leaders))
    for a, leader in enumerate(terms.leaders):
        if leader >= 0:
            counts[leader] += 1
            for k in range(3):
                for m in range(3):
                    sums[leader, k] += terms.turns[terms.copies[a], k, m] * gradient[a, m]
    for a, leader in enumerate(terms.leaders):
        gradient[a] = 0
        for k in range(3 if leader >= 0 else 0):
            for m in range(3):
                gradient[a, m] += sums[leader, k] * terms.turns[terms.copies[a], k, m] / counts[leader]


@inline
def energy(x: Floats, terms: Terms, pairs: Ints, touch: Floats, gradient: Floats) -> float:
    """The energy, with `pairs` and `touch` from `close_pairs`. Overwrites `gradient`."""
    gradient[:] = 0
    total = 0.0
    for n in range(len(pairs)):
        v = _from(x, pairs[n, 0], pairs[n, 1])
        if dot(v, v) < touch[n] ** 2:
            distance = math.sqrt(dot(v, v) + 1e-9)
            total += terms.repulsion * (touch[n] - distance) ** 2
            _push(gradient, pairs[n, 0], pairs[n, 1], v, 2 * terms.repulsion * (1 - touch[n] / distance))
    atoms, values = terms.spring_atoms, terms.springs
    for n in range(len(atoms)):
        v = _from(x, atoms[n, 0], atoms[n, 1])
        distance = math.sqrt(dot(v, v) + 1e-9)
        total += values[n, 1] * (distance - values[n, 0]) ** 2
        _push(gradient, atoms[n, 0], atoms[n, 1], v, 2 * values[n, 1] * (1 - values[n, 0] / distance))
    atoms, values = terms.table_atoms, terms.tables
    for n in range(len(atoms)):
        v = _from(x, atoms[n, 0], atoms[n, 1])
        distance = math.sqrt(dot(v, v) + 1e-9)
        place = min(max(distance / KNOT_STEP, 0.5), values.shape[1] - 1.501)
        knot = np.uint32(place + 0.5)
        value, slope = _spline(place - knot, values[n, knot - 1], values[n, knot], values[n, knot + 1])
        total += value
        _push(gradient, atoms[n, 0], atoms[n, 1], v, slope * (place == distance / KNOT_STEP) / (KNOT_STEP * distance))
    atoms, values = terms.angle_atoms, terms.angles
    for n in range(len(atoms)):
        u, v = _from(x, atoms[n, 1], atoms[n, 0]), _from(x, atoms[n, 1], atoms[n, 2])
        scale = 1 / math.sqrt(dot(u, u) * dot(v, v) + 1e-9)
        c = dot(u, v) * scale
        total += values[n, 0] * c + values[n, 1] * (2 * c * c - 1) + values[n, 2] * (4 * c * c - 3) * c
        slope = values[n, 0] + 4 * values[n, 1] * c + values[n, 2] * (12 * c * c - 3)
        for end, own, other in ((atoms[n, 0], u, v), (atoms[n, 2], v, u)):
            _push(gradient, atoms[n, 1], end, other, slope * scale)
            _push(gradient, atoms[n, 1], end, own, -slope * c / (dot(own, own) + 1e-9))
    atoms, values = terms.torsion_atoms, terms.torsions
    for n in range(len(atoms)):
        c, s = _torsion(x, atoms[n, 0], atoms[n, 1], atoms[n, 2], atoms[n, 3])
        cosine, sine, value, slope = c, s, 0.0, 0.0
        for k in range(3):
            value += values[n, 2 * k] * cosine + values[n, 2 * k + 1] * sine
            slope += (k + 1) * (values[n, 2 * k + 1] * cosine - values[n, 2 * k] * sine)
            cosine, sine = cosine * c - sine * s, sine * c + cosine * s
        total += _faded_twist(x, gradient, atoms[n, 0], atoms[n, 1], atoms[n, 2], atoms[n, 3], value, slope)
    atoms, values = terms.map_atoms, terms.maps
    bins = values.shape[1]
    per_radian = bins / (2 * math.pi)
    for n in range(len(atoms)):
        c, s = _torsion(x, atoms[n, 0], atoms[n, 1], atoms[n, 2], atoms[n, 3])
        phi = (math.atan2(s, c) + math.pi) * per_radian
        c, s = _torsion(x, atoms[n, 1], atoms[n, 2], atoms[n, 3], atoms[n, 4])
        psi = (math.atan2(s, c) + math.pi) * per_radian
        row, column, grid = int(phi), int(psi), values[n]
        left, middle, right, off = (column - 1) % bins, column % bins, (column + 1) % bins, psi - column - 0.5
        above, here, below = grid[(row - 1) % bins], grid[row % bins], grid[(row + 1) % bins]
        first, first_slope = _spline(off, above[left], above[middle], above[right])
        second, second_slope = _spline(off, here[left], here[middle], here[right])
        third, third_slope = _spline(off, below[left], below[middle], below[right])
        value, by_phi = _spline(phi - row - 0.5, first, second, third)
        by_psi = _spline(phi - row - 0.5, first_slope, second_slope, third_slope)[0]
        total += value
        _twist(x, gradient, atoms[n, 0], atoms[n, 1], atoms[n, 2], atoms[n, 3], by_phi * per_radian)
        _twist(x, gradient, atoms[n, 1], atoms[n, 2], atoms[n, 3], atoms[n, 4], by_psi * per_radian)
    atoms, values = terms.anchor_atoms, terms.anchors
    for n in range(len(atoms)):
        a = atoms[n, 0]
        v = (x[a, 0] - values[n, 0], x[a, 1] - values[n, 1], x[a, 2] - values[n, 2])
        total += values[n, 3] * math.log1p(dot(v, v) / values[n, 4] ** 2)
        for k in range(3):
            gradient[a, k] += 2 * values[n, 3] * v[k] / (values[n, 4] ** 2 + dot(v, v))
    _constrain(terms, gradient)
    return total


@inline
def _inner(u: Floats, v: Floats) -> float:
    total = 0.0
    for k in range(len(u)):
        total += u[k] * v[k]
    return total


@inline
def _add(target: Floats, scale: float, source: Floats) -> None:
    for k in range(len(target)):
        target[k] += scale * source[k]


@kernel
def minimise(start: Floats, terms: Terms, steps: int) -> tuple[Floats, float]:
    """The float64 coordinates after at most this many evaluations, and their energy."""
    size = start.size
    x, trial, listed = start.copy(), start.copy(), start.copy()
    gradient, trial_gradient = np.empty_like(x), np.empty_like(x)
    pairs, touch = close_pairs(x, terms, _SKIN)
    value = energy(x, terms, pairs, touch, gradient)
    moves, changes = np.zeros((_MEMORY, size)), np.zeros((_MEMORY, size))
    curvature, shares, direction = np.zeros(_MEMORY), np.zeros(_MEMORY), np.empty(size)
    stored, scale, length, fresh = 0, 0.01, 1.0, True
    for _ in range(steps):
        if fresh:
            direction[:] = 0
            _add(direction, -1.0, gradient.ravel())
            for back in range(1, min(stored, _MEMORY) + 1):
                k = (stored - back) % _MEMORY
                shares[k] = _inner(moves[k], direction) / curvature[k]
                _add(direction, -shares[k], changes[k])
            direction *= scale
            for back in range(min(stored, _MEMORY), 0, -1):
                k = (stored - back) % _MEMORY
                _add(direction, shares[k] - _inner(changes[k], direction) / curvature[k], moves[k])
            length = min(1.0, 2 / (np.abs(direction).max() + 1e-12))
        flat, origin, known, strayed = trial.ravel(), x.ravel(), listed.ravel(), False
        for k in range(size):
            flat[k] = origin[k] + length * direction[k]
            strayed |= abs(flat[k] - known[k]) > 0.4 * _SKIN
        if strayed:
            listed = trial.copy()
            pairs, touch = close_pairs(trial, terms, _SKIN)
        trial_value = energy(trial, terms, pairs, touch, trial_gradient)
        fresh = trial_value < value
        if fresh:
            k, old, new = stored % _MEMORY, gradient.ravel(), trial_gradient.ravel()
            bend = length * (_inner(direction, new) - _inner(direction, old))
            if bend > 1e-10:
                for at in range(size):
                    moves[k, at], changes[k, at] = length * direction[at], new[at] - old[at]
                curvature[k], scale, stored = bend, bend / _inner(changes[k], changes[k]), stored + 1
            x, trial, gradient, trial_gradient, value = trial, x, trial_gradient, gradient, trial_value
        elif length > 1e-3:
            length *= 0.3
        elif stored:
            stored, scale, fresh = 0, 0.001, True
        else:
            break
    return x, value
