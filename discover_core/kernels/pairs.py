"""The geometry of residue pairs: neighbours, and distance and orientation bins."""

import math
from typing import NamedTuple

import numpy as np

from discover_core.arrays import Array
from discover_core.geometry import beta_carbons
from discover_core.kernels.options import inline, kernel
from discover_core.kernels.vectors import Vector, cross, dot

DISTANCE_EDGES = np.array([*np.arange(4, 10, 0.5), *range(10, 21), 22, 24, 27, 30], dtype=np.float32)
"""Upper edges of the CB distance bins. One more bin holds everything further."""
DISTANCE_MIDDLES = np.array([3.7, *(DISTANCE_EDGES[1:] + DISTANCE_EDGES[:-1]) / 2, 32], dtype=np.float32)
DISTANCE_BINS = len(DISTANCE_EDGES) + 1
ANGLE_BINS = (24, 24, 12)
"""Omega and theta from -180 degrees, and phi from 0, in steps of 15."""
DISTANCE, OMEGA, THETA, PHI, THETA_BACK, PHI_BACK = range(6)
"""The codes of a pair (a, b). Theta and phi are seen from a, and their BACK forms from b."""
EDGE_FEATURES = 48


class Contacts(NamedTuple):
    """Each residue's neighbours in rising order. Those of residue a are rows starts[a]:starts[a + 1]."""

    starts: Array
    """(L + 1,) int32."""
    partners: Array
    """(n,) int32."""
    codes: Array
    """(n, 6) uint8."""

    def owners(self) -> Array:
        """(n,): the residue that each row belongs to."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


def bins_below(distance: float) -> int:
    """How many distance bins lie wholly under this edge."""
    return int(np.searchsorted(DISTANCE_EDGES, distance, side="right"))


def contacts(backbone: Array, cutoff: float, separation: int = 1, oriented: float = np.inf) -> Contacts:
    """The binned pairs with CB atoms under `cutoff` apart and indices at least `separation` apart.

    From the distance `oriented` on, their angles are left at zero.
    """
    atoms = np.concatenate([backbone[:, :2], beta_carbons(backbone)[:, None]], axis=1, dtype=np.float32)
    return Contacts(*_contacts(atoms, float(cutoff), separation, float(oriented), DISTANCE_EDGES))


@inline
def _between(atoms: Array, a: int, first: int, b: int, second: int) -> Vector:
    return (
        atoms[b, second, 0] - atoms[a, first, 0],
        atoms[b, second, 1] - atoms[a, first, 1],
        atoms[b, second, 2] - atoms[a, first, 2],
    )


@inline
def _half_turn_bin(cosine: float, norm: float) -> int:
    """The 15-degree bin of arccos(cosine / norm), by comparisons."""
    size = abs(cosine)
    from_axis = 0
    for edge in (0.9659258, 0.8660254, 0.7071068, 0.5, 0.2588190):
        from_axis += size <= edge * norm
    return from_axis if cosine > 0 else 11 - from_axis


@inline
def _torsion_bin(u: Vector, v: Vector, w: Vector) -> int:
    first, second = cross(u, v), cross(v, w)
    turn = _half_turn_bin(dot(first, second), math.sqrt(dot(first, first) * dot(second, second)))
    return 12 + turn if dot(u, second) >= 0 else 11 - turn


@kernel
def _contacts(
    atoms: Array, cutoff: float, separation: int, oriented: float, edges: Array
) -> tuple[Array, Array, Array]:
    """`atoms` is (L, 3, 3): N, CA and CB."""
    length = len(atoms)
    x, y, z = atoms[:, 2, 0].copy(), atoms[:, 2, 1].copy(), atoms[:, 2, 2].copy()
    near = np.zeros((length, length), np.uint8)
    starts = np.zeros(length + 1, np.int32)
    for a in range(length):
        for b in range(length):
            near[a, b] = (x[a] - x[b]) ** 2 + (y[a] - y[b]) ** 2 + (z[a] - z[b]) ** 2 < cutoff**2
        near[a, max(0, a - separation + 1) : a + separation] = 0
        starts[a + 1] = starts[a] + near[a].sum()
    bin_of_half = np.searchsorted(edges, np.arange(int(2 * edges[-1]) + 1) / 2, side="right")
    partners, codes = np.empty(starts[-1], np.int32), np.zeros((starts[-1], 6), np.uint8)
    cursor = starts.copy()
    for a in range(length):
        stem_a, arm_a = _between(atoms, a, 0, a, 1), _between(atoms, a, 1, a, 2)
        for b in range(a + 1, length):
            if not (near[a, b] and near[b, a]):
                continue
            there, back = _between(atoms, a, 2, b, 2), _between(atoms, b, 2, a, 2)
            distance = math.sqrt(dot(there, there))
            ab, ba = cursor[a], cursor[b]
            cursor[a] += 1
            cursor[b] += 1
            partners[ab], partners[ba] = b, a
            codes[ab, DISTANCE] = codes[ba, DISTANCE] = bin_of_half[min(int(2 * distance), len(bin_of_half) - 1)]
            if distance >= oriented:
                continue
            stem_b, arm_b = _between(atoms, b, 0, b, 1), _between(atoms, b, 1, b, 2)
            codes[ab, OMEGA] = codes[ba, OMEGA] = _torsion_bin(arm_a, there, _between(atoms, b, 2, b, 1))
            codes[ab, THETA] = codes[ba, THETA_BACK] = _torsion_bin(stem_a, arm_a, there)
            codes[ba, THETA] = codes[ab, THETA_BACK] = _torsion_bin(stem_b, arm_b, back)
            phi_a = _half_turn_bin(dot(arm_a, back), distance * math.sqrt(dot(arm_a, arm_a)))
            phi_b = _half_turn_bin(dot(arm_b, there), distance * math.sqrt(dot(arm_b, arm_b)))
            codes[ab, PHI] = codes[ba, PHI_BACK] = phi_a
            codes[ba, PHI] = codes[ab, PHI_BACK] = phi_b
    return starts, partners, codes


@inline
def _under(values: Array, limit: float, places: Array) -> int:
    """Write the places of the values under the limit, and count them."""
    found = 0
    for at in range(len(values)):
        places[found] = at
        found += values[at] < limit
    return found


@inline
def _keep_least(values: Array, places: Array, least: Array, their_places: Array) -> None:
    """Of the values at `places`, as many as fit, in rising order. Counting ranks needs no branches, unlike sorting."""
    keys = (values.view(np.int32)[places].astype(np.int64) << 32) + places
    for n in range(len(keys)):
        rank = 0
        for other in range(len(keys)):
            rank += keys[other] < keys[n]
        if rank < len(least):
            least[rank], their_places[rank] = values[places[n]], places[n]


@kernel
def neighbour_graph(backbone: Array, beta: Array, positions: Array, count: int) -> tuple[Array, Array, Array]:
    """Each residue's `count` nearest by CB distance, as the template network sees them.

    Returns their indices (L, count), the edges' features (L, count, EDGE_FEATURES), and the number
    of residues within 8, 11 and 14 Å on the side chain's side and on the other (L, 6). A chain too
    short to fill the list has edges of all zeros.
    """
    length = len(backbone)
    axes = np.empty((length, 3, 3), np.float32)
    for a in range(length):
        along = _between(backbone, a, 1, a, 2)
        normal = cross(along, _between(backbone, a, 1, a, 0))
        for k, axis in enumerate((along, cross(normal, along), normal)):
            norm = math.sqrt(dot(axis, axis)) + 1e-6
            for c in range(3):
                axes[a, k, c] = axis[c] / norm
    radial = np.empty((200, 10), np.float32)
    for tenth in range(200):
        for k in range(10):
            radial[tenth, k] = math.exp(-(((tenth / 10 - 3.5 - 1.2 * k) / 1.2) ** 2))

    nearest = np.zeros((length, count), np.int64)
    edges = np.zeros((length, count, EDGE_FEATURES), np.float32)
    crowding = np.zeros((length, 6), np.float32)
    squares, best, close = np.empty(length, np.float32), np.empty(count, np.float32), np.empty(length, np.int64)
    x, y, z = beta[:, 0].copy(), beta[:, 1].copy(), beta[:, 2].copy()
    for a in range(length):
        for b in range(length):
            squares[b] = (x[a] - x[b]) ** 2 + (y[a] - y[b]) ** 2 + (z[a] - z[b]) ** 2
        squares[a], nearest[a] = np.inf, a
        found = _under(squares, 14**2, close)
        arm = (x[a] - backbone[a, 1, 0], y[a] - backbone[a, 1, 1], z[a] - backbone[a, 1, 2])
        for n in range(found):
            b = close[n]
            side = dot((x[b] - x[a], y[b] - y[a], z[b] - z[a]), arm) > 0
            crowding[a, 3 * side + (squares[b] > 8**2) + (squares[b] > 11**2)] += 1
        if found < count:
            found = _under(squares, 19.9**2, close)
        _keep_least(squares, close[:found], best, nearest[a])
        for at in range(count):
            b = nearest[a, at]
            if b == a:
                break
            edge, tenth = edges[a, at], int(10 * math.sqrt(best[at]))
            for k in range(10):
                edge[k] = radial[tenth, k]
            offset = _between(backbone, a, 1, b, 1)
            for k in range(3):
                for c in range(3):
                    edge[10 + k] += axes[a, k, c] * offset[c] / 6
                    edge[13 + k] -= axes[b, k, c] * offset[c] / 6
                    for m in range(3):
                        edge[16 + 3 * k + m] += axes[a, k, c] * axes[b, m, c]
            donated, accepted = _between(backbone, a, 0, b, 3), _between(backbone, a, 3, b, 0)
            edge[25] = 1 / (1 + (dot(donated, donated) / 14) ** 3)
            edge[26] = 1 / (1 + (dot(accepted, accepted) / 14) ** 3)
            apart = abs(positions[b] - positions[a])
            bucket = (
                apart - 1 if apart <= 4 else 4 + (apart > 7) + (apart > 12) + (apart > 20) + (apart > 35) + (apart > 70)
            )
            edge[27 + 10 * (b > a) + bucket] = edge[47] = 1
    return nearest, edges, crowding
