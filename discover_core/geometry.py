"""Angles and backbone atoms, in plain numpy.

Angles are in radians and distances in ångströms. Points are (..., 3) arrays, and broadcast. A backbone is (L, 4, 3),
and a trace is its (L, 3) CA atoms.
"""

from collections.abc import Sequence

import numpy as np

from discover_core.arrays import Array, Bools, Floats, Ints

N, CA, C, O = range(4)  # noqa: E741
"""The order of the atoms in a backbone array of shape (L, 4, 3)."""

LONGEST_STEP = 4.3
"""Consecutive CA atoms further apart than this have a chain break between them."""

CB_COEFFICIENTS = (-0.58273431, 0.56802827, -0.54067466)
"""CB - CA in terms of b x c, b and c, where b = CA - N and c = C - CA (Yang et al. 2020)."""

_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])


def cross(u: Floats, v: Floats) -> Floats:
    """The vector product. On short chains, `numpy.cross` spends most of its time checking axes."""
    return u.take(_NEXT, -1) * v.take(_LAST, -1) - u.take(_LAST, -1) * v.take(_NEXT, -1)


def unit(vectors: Floats) -> Floats:
    """Vectors scaled to length one. Zero stays zero."""
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-8)


def angle(a: Floats, b: Floats, c: Floats) -> Floats:
    """The angle a-b-c, from 0 to pi."""
    return np.arccos(np.clip((unit(a - b) * unit(c - b)).sum(-1), -1, 1))


def dihedral(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    """The torsion a-b-c-d, from -pi to pi."""
    axis = unit(c - b)
    first, second = cross(b - a, axis), cross(axis, d - c)
    return np.arctan2(((b - a) * second).sum(-1), (first * second).sum(-1))


def place(a: Floats, b: Floats, c: Floats, length: float, bend: float, torsion: Floats | float) -> Floats:
    """The point d with the distance c-d `length`, the angle b-c-d `bend` and the torsion a-b-c-d."""
    axis = unit(c - b)
    normal = unit(cross(b - a, axis))
    turn = np.asarray(torsion)[..., None]
    sideways = np.cos(turn) * cross(normal, axis) + np.sin(turn) * normal
    return c + length * (np.sin(bend) * sideways - np.cos(bend) * axis)


def beta_carbons(backbone: Floats) -> Floats:
    """(L, 3): where each residue's CB would lie in ideal geometry, glycine's too."""
    b, c = backbone[:, CA] - backbone[:, N], backbone[:, C] - backbone[:, CA]
    x, y, z = CB_COEFFICIENTS
    return backbone[:, CA] + x * cross(b, c) + y * b + z * c


def steps(trace: Floats) -> Floats:
    """(L - 1,): the distance from each point to the next."""
    return np.linalg.norm(np.diff(trace, axis=0), axis=-1)


def runs(flags: Bools) -> list[tuple[int, int]]:
    """The first and last-plus-one index of each run of true values.

    >>> runs(np.array([1, 1, 0, 1]) > 0)
    [(0, 2), (3, 4)]
    """
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def overlaid(parts: Sequence[Array], offsets: Sequence[int]) -> Array:
    """Join overlapping parts of an array. Each starts at its offset, and in an overlap the later part wins.

    >>> overlaid([np.array([1, 1, 1]), np.array([2, 2])], [0, 2]).tolist()
    [1, 1, 2, 2]
    """
    return np.concatenate([part[:size] for part, size in zip(parts, np.diff(offsets), strict=False)] + [parts[-1]])


def torsions(backbone: Floats) -> Floats:
    """(L, 2): the backbone's phi and psi. NaN at the ends and at breaks."""
    n, ca, c = backbone[:, N], backbone[:, CA], backbone[:, C]
    joined = steps(ca) <= LONGEST_STEP
    result = np.full((len(backbone), 2), np.nan, dtype=np.float32)
    result[1:, 0] = np.where(joined, dihedral(c[:-1], n[1:], ca[1:], c[1:]), np.nan)
    result[:-1, 1] = np.where(joined, dihedral(n[:-1], ca[:-1], c[:-1], n[1:]), np.nan)
    return result


def bin_centres(bins: int) -> Floats:
    """The middles of equal bins from -pi to pi."""
    return (np.arange(bins, dtype=np.float32) + 0.5) * np.float32(2 * np.pi / bins) - np.float32(np.pi)


def bumps(torsions: Floats, bins: int, sharpness: float) -> Floats:
    """Spread (n, 2) phi and psi over a Ramachandran grid, as von Mises densities of concentration `sharpness`.

    Returns (n, bins, bins) probabilities, which sum to one for each residue, or are zero where an angle is NaN.
    """
    along = np.exp(sharpness * (np.cos(torsions[:, :, None] - bin_centres(bins)) - 1))
    along = np.where(along > 1e-6, along / along.sum(axis=2, keepdims=True), 0)
    return along[:, 0, :, None] * along[:, 1, None, :]


def positions(trace: Floats, numbers: Ints) -> Ints:
    """(L,): each residue's place in the full chain, from 0, counting the residues that are missing at breaks.

    numbers: (L,), the author's residue numbers. They can jump where the chain is whole, and run on where it is broken.
    So a jump counts only at a break in the trace. There the step is at least 2, at least what it takes to span the
    break at 3.8 Å a residue, and at most 100.
    """
    lengths = steps(trace)
    at_break = np.clip(np.maximum(np.diff(numbers), np.ceil(lengths / 3.8)), 2, 100)
    return np.concatenate([[0], np.cumsum(np.where(lengths > LONGEST_STEP, at_break, 1))]).astype(np.int32)


# Degrees from the normal of three consecutive CA atoms to the carbonyl between the last two, about
# that CA-CA axis, at CA torsions of -180, -150, ... 150 degrees. Circular means over the training folds.
_CARBONYL_TURN = (-167, -158, -150, -130, -123, -56, 50, 41, 41, 76, 102, 157)

# C, O and the next N in a trans peptide: along the CA-CA axis, and towards the carbonyl.
_PEPTIDE = np.array([[1.43, 0.53], [1.62, 1.75], [2.38, -0.36]])


def _extend_ends(trace: Floats) -> Floats:
    """The trace with two more points at each end, as if it ran on as a strand."""
    if len(trace) < 3:
        bent = trace[-1] + np.array([[2.1, 2.2, 2.3], [5.8, 1.4, 2.4]])
        return _extend_ends(np.concatenate([trace, bent]))[:-2]
    for _ in range(4):
        trace = np.concatenate([trace, [place(trace[-3], trace[-2], trace[-1], 3.8, 2.1, 3.3)]])[::-1]
    return trace


def _complete_segment(trace: Floats) -> Floats:
    """The backbone of an unbroken trace: a flat trans peptide between each two CA atoms, turned by _CARBONYL_TURN."""
    points = _extend_ends(trace)
    before, start, end, after = points[:-3], points[1:-2], points[2:-1], points[3:]
    knots = np.radians(np.arange(-180, 180, 30))
    turn = np.interp(
        dihedral(before, start, end, after), knots, np.exp(1j * np.radians(_CARBONYL_TURN)), period=2 * np.pi
    )
    axis = (end - start) / 3.8
    carbonyl = place(before, start, end, 1.0, np.pi / 2, np.angle(turn) + np.pi / 2) - end
    c, o, n = (start + along * axis + across * carbonyl for along, across in _PEPTIDE)
    return np.stack([n[:-1], trace, c[1:], o[1:]], axis=1)


def complete_backbone(backbone: Floats) -> Floats:
    """The backbone with its NaN atoms estimated from the CA atoms, none of which may be NaN."""
    missing = np.isnan(backbone)
    if not missing.any():
        return backbone
    trace = backbone[:, CA]
    segments = np.split(trace, np.flatnonzero(steps(trace) > LONGEST_STEP) + 1)
    estimate = np.concatenate([_complete_segment(segment) for segment in segments])
    return np.where(missing, estimate, backbone).astype(backbone.dtype)
