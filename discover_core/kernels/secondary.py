"""Three-state secondary structure from hydrogen bonds, after DSSP (Kabsch and Sander 1983)."""

import math

import numpy as np

from discover_core.alphabet import COIL, HELIX, STRAND
from discover_core.arrays import Bools, Bytes, Floats, Ints
from discover_core.kernels.options import inline, kernel


@inline
def _inverse_distance(a: Floats, b: Floats) -> float:
    """1 / distance between two points, which count as at least 0.5 Å apart."""
    return 1 / max(math.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2), 0.5)


@kernel
def _acceptors(backbone: Floats, positions: Ints, proline: Bools) -> Ints:
    """(L, 2): the residues of the two C=O groups that each N-H binds best, with -1 for none.

    DSSP's energy is 27.888 * (1/r(ON) + 1/r(CH) - 1/r(OH) - 1/r(CN)) kcal/mol, and a bond needs less than -0.5.
    H lies 1 Å from N, opposite to the previous residue's C=O. Only residues with CA atoms within 9 Å are tried.
    """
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
def _bonded(acceptors: Ints, carbonyl: int, amide: int) -> bool:
    """DSSP's Hbond(i, j): whether the C=O of residue `carbonyl` binds the N-H of residue `amide`."""
    return acceptors[amide, 0] == carbonyl or acceptors[amide, 1] == carbonyl


@kernel
def secondary_structure(backbone: Floats, positions: Ints, proline: Bools) -> Bytes:
    """Assign each residue HELIX (DSSP's H, G and I), STRAND (E and B) or COIL.

    backbone: (L, 4, 3). positions: (L,), `Chain.positions`, which show the breaks.
    proline: (L,), true for the residues that have no N-H.

    Returns (L,) states.
    """
    length = len(backbone)
    bonds = _acceptors(backbone, positions, proline)
    states = np.full(length, COIL, np.uint8)
    bridges = []
    for i in range(1, length - 1):
        for j in range(i + 3, length - 1):
            if (_bonded(bonds, i - 1, j) and _bonded(bonds, j, i + 1)) or (
                _bonded(bonds, j - 1, i) and _bonded(bonds, i, j + 1)
            ):
                direction = 1  # A parallel bridge.
            elif (_bonded(bonds, i, j) and _bonded(bonds, j, i)) or (
                _bonded(bonds, i - 1, j + 1) and _bonded(bonds, j - 1, i + 1)
            ):
                direction = -1  # An antiparallel one.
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
    for span in (4, 3, 5):  # Two consecutive turns make an alpha, 3-10 or pi helix. Only alpha overrides a strand.
        for i in range(1, length - span):
            turns = _bonded(bonds, i - 1, i - 1 + span) and _bonded(bonds, i, i + span)
            whole = positions[i + span] - positions[i - 1] == span + 1
            if turns and whole and (span == 4 or not (states[i : i + span] == STRAND).any()):
                states[i : i + span] = HELIX
    return states
