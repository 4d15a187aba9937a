"""Three-state secondary structure from hydrogen bonds, after Kabsch and Sander (1983)."""

import math

import numpy as np

from discover_core.alphabet import COIL, HELIX, STRAND
from discover_core.arrays import Array
from discover_core.kernels.options import inline, kernel


@inline
def _inverse_distance(a: Array, b: Array) -> float:
    return 1 / max(math.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2), 0.5)


@kernel
def _acceptors(backbone: Array, positions: Array, proline: Array) -> Array:
    """(L, 2): the two carbonyls that each NH binds best, with an energy under -0.5 kcal/mol, or -1."""
    length = len(backbone)
    acceptors = np.full((length, 2), -1)
    x, y, z = backbone[:, 1, 0].copy(), backbone[:, 1, 1].copy(), backbone[:, 1, 2].copy()
    hydrogen = np.empty(3, np.float32)
    for donor in range(1, length):
        if proline[donor] or positions[donor] - positions[donor - 1] > 1:
            continue
        n, before = backbone[donor, 0], backbone[donor - 1]
        for k in range(3):
            hydrogen[k] = n[k] + (before[2, k] - before[3, k]) * _inverse_distance(before[2], before[3])
        first = second = -0.5
        for a in range(length):
            if (x[a] - x[donor]) ** 2 + (y[a] - y[donor]) ** 2 + (z[a] - z[donor]) ** 2 > 81 or donor - 1 <= a <= donor:
                continue
            c, o = backbone[a, 2], backbone[a, 3]
            attraction = _inverse_distance(o, hydrogen) + _inverse_distance(c, n)
            energy = 27.888 * (_inverse_distance(o, n) + _inverse_distance(c, hydrogen) - attraction)
            if energy < first:
                first, second = energy, first
                acceptors[donor, 0], acceptors[donor, 1] = a, acceptors[donor, 0]
            elif energy < second:
                second, acceptors[donor, 1] = energy, a
    return acceptors


@inline
def _bond(acceptors: Array, carbonyl: int, amide: int) -> bool:
    return acceptors[amide, 0] == carbonyl or acceptors[amide, 1] == carbonyl


@kernel
def secondary_structure(backbone: Array, positions: Array, proline: Array) -> Array:
    """(L,) uint8 states, from the (L, 4, 3) backbone, positions that show breaks, and a proline mask."""
    length = len(backbone)
    bonds = _acceptors(backbone, positions, proline)
    states = np.full(length, COIL, np.uint8)
    bridges = []
    for i in range(1, length - 1):
        for j in range(i + 3, length - 1):
            if (_bond(bonds, i - 1, j) and _bond(bonds, j, i + 1)) or (
                _bond(bonds, j - 1, i) and _bond(bonds, i, j + 1)
            ):
                direction = 1
            elif (_bond(bonds, i, j) and _bond(bonds, j, i)) or (
                _bond(bonds, i - 1, j + 1) and _bond(bonds, j - 1, i + 1)
            ):
                direction = -1
            else:
                continue
            if positions[i + 1] - positions[i - 1] == 2 and positions[j + 1] - positions[j - 1] == 2:
                bridges.append((i, j, direction))
    for i, j, direction in bridges:
        states[i] = states[j] = STRAND
        for k, m, other in bridges:  # A bulge has up to one extra residue on one strand, and four on the other.
            here, there = positions[k] - positions[i], (positions[m] - positions[j]) * direction
            if other == direction and 0 < min(here, there) <= 2 and max(here, there) <= 5:
                states[i:k] = STRAND
                states[min(j, m) : max(j, m)] = STRAND
    for span in (4, 3, 5):
        for i in range(1, length - span):
            turns = _bond(bonds, i - 1, i - 1 + span) and _bond(bonds, i, i + span)
            whole = positions[i + span] - positions[i - 1] == span + 1
            if turns and whole and (span == 4 or not (states[i : i + span] == STRAND).any()):
                states[i : i + span] = HELIX
    return states
