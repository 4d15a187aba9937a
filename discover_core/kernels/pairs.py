"""The geometry of residue pairs: neighbours, and the bins of their distance and orientation.

These are trRosetta's coordinates (Yang et al. 2020), which Eq 6 compares. For residues a and b:

    distance   CB(a) - CB(b)
    omega      the torsion CA(a) - CB(a) - CB(b) - CA(b)
    theta      the torsion N(a) - CA(a) - CB(a) - CB(b)
    phi        the angle CA(a) - CB(a) - CB(b), which is not the backbone's phi

Theta and phi change when a and b swap. Every CB is built from the backbone, glycine's too.
"""

import math
from typing import NamedTuple

import numpy as np

from discover_core.arrays import Bytes, Floats, Ints
from discover_core.geometry import beta_carbons
from discover_core.kernels.options import inline, kernel
from discover_core.kernels.vectors import Vector, cross, dot

DISTANCE_EDGES = np.array([*np.arange(4, 10, 0.5), *range(10, 21), 22, 24, 27, 30], dtype=np.float32)
"""Upper edges of the CB distance bins. One more bin holds everything further."""
DISTANCE_MIDDLES = np.array([3.7, *(DISTANCE_EDGES[1:] + DISTANCE_EDGES[:-1]) / 2, 32], dtype=np.float32)
"""The distance that stands for each bin."""
DISTANCE_BINS = len(DISTANCE_EDGES) + 1
ANGLE_BINS = (24, 24, 12)
"""How many bins of 15 degrees omega, theta and phi have. Omega and theta start at -180, and phi at 0."""
DISTANCE, OMEGA, THETA, PHI, THETA_BACK, PHI_BACK = range(6)
"""The columns of `Contacts.codes` for a pair (a, b). The BACK angles are those of (b, a)."""
EDGE_FEATURES = 48
"""How many numbers describe an edge of `neighbour_graph`."""


class Contacts(NamedTuple):
    """A contact map as compressed sparse rows. It lists each contact twice, once from each end."""

    starts: Ints
    """(L + 1,) int32: residue a's contacts are rows starts[a]:starts[a + 1] of the other two fields."""
    partners: Ints
    """(n,) int32: the other residue, in rising order within each residue's rows."""
    codes: Bytes
    """(n, 6): the bins of DISTANCE, OMEGA, THETA, PHI, THETA_BACK and PHI_BACK."""

    def owners(self) -> Ints:
        """(n,): the residue that each row belongs to."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


def bins_below(distance: float) -> int:
    """How many distance bins lie wholly under this distance."""
    return int(np.searchsorted(DISTANCE_EDGES, distance, side="right"))


def contacts(backbone: Floats, cutoff: float, separation: int = 1, oriented: float = np.inf) -> Contacts:
    """A chain's contacts, with their bins.

    backbone: (L, 4, 3). cutoff: CB atoms must be closer than this. separation: the least difference of two indices.
    oriented: from this distance on, the angles are not computed and their codes are 0.
    """
    atoms = np.concatenate([backbone[:, :2], beta_carbons(backbone)[:, None]], axis=1, dtype=np.float32)
    return Contacts(*_contacts(atoms, float(cutoff), separation, float(oriented), DISTANCE_EDGES))


@inline
def _atom_to_atom(atoms: Floats, a: int, first: int, b: int, second: int) -> Vector:
    """The vector from atom `first` of residue a to atom `second` of residue b, in (L, atoms, 3) coordinates."""
    return (
        atoms[b, second, 0] - atoms[a, first, 0],
        atoms[b, second, 1] - atoms[a, first, 1],
        atoms[b, second, 2] - atoms[a, first, 2],
    )


@inline
def _angle_bin(cosine: float, norm: float) -> int:
    """The 15-degree bin of arccos(cosine / norm), found by comparing with the cosines of 15, 30, ... 75 degrees."""
    size = abs(cosine)
    from_axis = 0
    for edge in (0.9659258, 0.8660254, 0.7071068, 0.5, 0.2588190):
        from_axis += size <= edge * norm
    return from_axis if cosine > 0 else 11 - from_axis


@inline
def _torsion_bin(u: Vector, v: Vector, w: Vector) -> int:
    """The 15-degree bin, from -180, of the torsion about v of three consecutive bonds."""
    first, second = cross(u, v), cross(v, w)
    turn = _angle_bin(dot(first, second), math.sqrt(dot(first, first) * dot(second, second)))
    return 12 + turn if dot(u, second) >= 0 else 11 - turn


@kernel
def _contacts(
    atoms: Floats, cutoff: float, separation: int, oriented: float, edges: Floats
) -> tuple[Ints, Ints, Bytes]:
    """The fields of `Contacts`. `atoms` is (L, 3, 3): N, CA and CB. `edges` must be multiples of 0.5 Å."""
    length = len(atoms)
    x, y, z = atoms[:, 2, 0].copy(), atoms[:, 2, 1].copy(), atoms[:, 2, 2].copy()
    near = np.zeros((length, length), np.uint8)
    starts = np.zeros(length + 1, np.int32)
    for a in range(length):
        for b in range(length):
            near[a, b] = (x[a] - x[b]) ** 2 + (y[a] - y[b]) ** 2 + (z[a] - z[b]) ** 2 < cutoff**2
        near[a, max(0, a - separation + 1) : a + separation] = 0
        starts[a + 1] = starts[a] + near[a].sum()
    # The distance bin of each half ångström.
    bin_table = np.searchsorted(edges, np.arange(int(2 * edges[-1]) + 1) / 2, side="right")
    partners, codes = np.empty(starts[-1], np.int32), np.zeros((starts[-1], 6), np.uint8)
    cursor = starts.copy()
    for a in range(length):
        n_ca_a, ca_cb_a = _atom_to_atom(atoms, a, 0, a, 1), _atom_to_atom(atoms, a, 1, a, 2)
        for b in range(a + 1, length):
            if not (near[a, b] and near[b, a]):
                continue
            a_to_b, b_to_a = _atom_to_atom(atoms, a, 2, b, 2), _atom_to_atom(atoms, b, 2, a, 2)
            distance = math.sqrt(dot(a_to_b, a_to_b))
            ab, ba = cursor[a], cursor[b]
            cursor[a] += 1
            cursor[b] += 1
            partners[ab], partners[ba] = b, a
            codes[ab, DISTANCE] = codes[ba, DISTANCE] = bin_table[min(int(2 * distance), len(bin_table) - 1)]
            if distance >= oriented:
                continue
            n_ca_b, ca_cb_b = _atom_to_atom(atoms, b, 0, b, 1), _atom_to_atom(atoms, b, 1, b, 2)
            codes[ab, OMEGA] = codes[ba, OMEGA] = _torsion_bin(ca_cb_a, a_to_b, _atom_to_atom(atoms, b, 2, b, 1))
            codes[ab, THETA] = codes[ba, THETA_BACK] = _torsion_bin(n_ca_a, ca_cb_a, a_to_b)
            codes[ba, THETA] = codes[ab, THETA_BACK] = _torsion_bin(n_ca_b, ca_cb_b, b_to_a)
            phi_a = _angle_bin(dot(ca_cb_a, b_to_a), distance * math.sqrt(dot(ca_cb_a, ca_cb_a)))
            phi_b = _angle_bin(dot(ca_cb_b, a_to_b), distance * math.sqrt(dot(ca_cb_b, ca_cb_b)))
            codes[ab, PHI] = codes[ba, PHI_BACK] = phi_a
            codes[ba, PHI] = codes[ab, PHI_BACK] = phi_b
    return starts, partners, codes


@inline
def _indices_under(values: Floats, limit: float, indices: Ints) -> int:
    """Write the indices of the values under the limit at the start of `indices`, and return their count."""
    found = 0
    for at in range(len(values)):
        indices[found] = at
        found += values[at] < limit
    return found


@inline
def _keep_smallest(values: Floats, indices: Ints, smallest: Floats, chosen: Ints) -> None:
    """Fill `smallest` with the smallest of values[indices] in rising order, and `chosen` with their indices.

    The values are float32 and not negative, so they sort as their bits do. Counting ranks needs no branches.
    """
    keys = (values.view(np.int32)[indices].astype(np.int64) << 32) + indices
    for n in range(len(keys)):
        rank = 0
        for other in range(len(keys)):
            rank += keys[other] < keys[n]
        if rank < len(smallest):
            smallest[rank], chosen[rank] = values[indices[n]], indices[n]


@kernel
def neighbour_graph(backbone: Floats, beta: Floats, positions: Ints, count: int) -> tuple[Ints, Floats, Floats]:
    """The template network's graph: each residue's `count` nearest neighbours, by CB distance up to 19.9 Å.

    backbone: (L, 4, 3). beta: (L, 3), the CB atoms. positions: (L,), `Chain.positions`.

    Returns three arrays:
    - (L, count) neighbours, nearest first. A spare place holds the residue itself, with an edge of zeros.
    - (L, count, EDGE_FEATURES) features of the edge from a to b:
        0-9     Gaussians of the CB distance, centred every 1.2 Å from 3.5
        10-15   b's CA in a's frame, then a's CA in b's, in units of 6 Å
        16-24   the rotation between the two frames
        25-26   soft hydrogen bonds, N(a) to O(b) and O(a) to N(b): 1 / (1 + (distance² / 14)³)
        27-46   the sequence separation, one-hot in ten ranges for b before a, and ten for b after a
        47      1, for an edge that exists
    - (L, 6) half-sphere exposure: the counts of CB atoms up to 8, from 8 to 11 and from 11 to 14 Å away, in the half
      that faces away from the side chain, then in the side chain's half.
    """
    length = len(backbone)
    frames = np.empty((length, 3, 3), np.float32)  # Rows: along CA-C, across it in the N-CA-C plane, and normal.
    for a in range(length):
        along = _atom_to_atom(backbone, a, 1, a, 2)
        normal = cross(along, _atom_to_atom(backbone, a, 1, a, 0))
        for k, axis in enumerate((along, cross(normal, along), normal)):
            norm = math.sqrt(dot(axis, axis)) + 1e-6
            for c in range(3):
                frames[a, k, c] = axis[c] / norm
    radial = np.empty((200, 10), np.float32)  # The Gaussians, at each tenth of an ångström.
    for tenth in range(200):
        for k in range(10):
            radial[tenth, k] = math.exp(-(((tenth / 10 - 3.5 - 1.2 * k) / 1.2) ** 2))

    nearest = np.zeros((length, count), np.int64)
    edges = np.zeros((length, count, EDGE_FEATURES), np.float32)
    exposure = np.zeros((length, 6), np.float32)
    squares, best, close = np.empty(length, np.float32), np.empty(count, np.float32), np.empty(length, np.int64)
    x, y, z = beta[:, 0].copy(), beta[:, 1].copy(), beta[:, 2].copy()
    for a in range(length):
        for b in range(length):
            squares[b] = (x[a] - x[b]) ** 2 + (y[a] - y[b]) ** 2 + (z[a] - z[b]) ** 2
        squares[a], nearest[a] = np.inf, a
        found = _indices_under(squares, 14**2, close)
        ca_cb = (x[a] - backbone[a, 1, 0], y[a] - backbone[a, 1, 1], z[a] - backbone[a, 1, 2])
        for n in range(found):
            b = close[n]
            side = dot((x[b] - x[a], y[b] - y[a], z[b] - z[a]), ca_cb) > 0
            exposure[a, 3 * side + (squares[b] > 8**2) + (squares[b] > 11**2)] += 1
        if found < count:
            found = _indices_under(squares, 19.9**2, close)
        _keep_smallest(squares, close[:found], best, nearest[a])
        for at in range(count):
            b = nearest[a, at]
            if b == a:
                break
            edge, tenth = edges[a, at], int(10 * math.sqrt(best[at]))
            for k in range(10):
                edge[k] = radial[tenth, k]
            offset = _atom_to_atom(backbone, a, 1, b, 1)
            for k in range(3):
                for c in range(3):
                    edge[10 + k] += frames[a, k, c] * offset[c] / 6
                    edge[13 + k] -= frames[b, k, c] * offset[c] / 6
                    for m in range(3):
                        edge[16 + 3 * k + m] += frames[a, k, c] * frames[b, m, c]
            donated, accepted = _atom_to_atom(backbone, a, 0, b, 3), _atom_to_atom(backbone, a, 3, b, 0)
            edge[25] = 1 / (1 + (dot(donated, donated) / 14) ** 3)
            edge[26] = 1 / (1 + (dot(accepted, accepted) / 14) ** 3)
            apart = abs(positions[b] - positions[a])
            bucket = (
                apart - 1 if apart <= 4 else 4 + (apart > 7) + (apart > 12) + (apart > 20) + (apart > 35) + (apart > 70)
            )
            edge[27 + 10 * (b > a) + bucket] = edge[47] = 1
    return nearest, edges, exposure
