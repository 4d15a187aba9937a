"""Swinging untemplated loops and ends out of other chains and ligands, which the builder of one chain does not see.

A minimiser cannot do it: a chain that runs through another is pushed from all sides.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from discover_core import geometry
from discover_core.arrays import Bools, Floats, Ints
from discover_core.chemistry import CB
from discover_core.geometry import CA, C, N, O

_ROOM, _HARMLESS = 4.0, 3.0
"""Atoms that are closer than _ROOM cost the square of the difference. Minimising mends up to _HARMLESS in one copy."""
_TRIALS = 300
_BASINS = np.radians([(-63, -43), (-65, 145), (-120, 130), (-90, 0)])
_LOOP_TURN = np.radians(60)


def _turn(atoms: Floats, moving: Bools, start: Floats, end: Floats, angles: Floats | float) -> None:
    """Turn the moving atoms of each of the (copies, L, 5, 3) about its own axis."""
    rotations = Rotation.from_rotvec(geometry.unit(end - start) * np.reshape(angles, (-1, 1))).as_matrix()
    atoms[:, moving] = (atoms[:, moving] - start[:, None]) @ rotations.swapaxes(1, 2) + start[:, None]


def _pivot(atoms: Floats, at: int, torsions: Floats, towards_end: bool, is_proline: bool) -> None:
    """Give one residue this phi and psi, by moving the part of the chain on one side of it."""
    changes = np.nan_to_num(torsions - geometry.torsions(atoms[0])[at]) * (not is_proline, 1)
    for change, (a, b), behind in zip(changes, ((N, CA), (CA, C)), ([C, O, CB], [O]), strict=True):
        later = np.tile(np.arange(atoms.shape[1])[:, None] > at, CB + 1)
        later[at, behind] = True
        sign = 1 if towards_end else -1
        _turn(atoms, later == towards_end, atoms[:, at, a].copy(), atoms[:, at, b].copy(), sign * change)


def _crank(atoms: Floats, first: int, last: int, angle: float) -> None:
    """Turn what lies between two CA atoms about the line through them."""
    moving = np.zeros(atoms.shape[1:3], dtype=bool)
    moving[first + 1 : last] = moving[first, [C, O]] = moving[last, N] = True
    _turn(atoms, moving, atoms[:, first, CA].copy(), atoms[:, last, CA].copy(), angle)


def _swing(
    atoms: Floats, rows: Ints, sequence: str, free_end: int, ligands: Floats, random: np.random.Generator
) -> None:
    """Move the copies of one stretch alike, keeping each random move that lessens the overlap.

    `rows` is (copies, n), and takes in the fixed residue at each end that has one. `free_end` is 0 or -1 for a stretch
    that begins or ends its chain, and else 1.
    """
    others = np.ones(len(atoms), dtype=bool)
    others[rows] = False
    inner = slice(int(free_end != 0), rows.shape[1] - int(free_end != -1))
    tree = KDTree(np.concatenate([atoms[others].reshape(-1, 3), ligands]))
    owners = np.repeat(rows[:, inner].ravel(), CB + 1)

    def overlap(stretch: Floats) -> float:
        points = stretch[:, inner].reshape(-1, 3)
        a, b = KDTree(points).query_pairs(_ROOM, output_type="ndarray").T
        among = np.linalg.norm(points[a] - points[b], axis=1)[np.abs(owners[a] - owners[b]) > 2]
        distances = np.r_[tree.query(points, distance_upper_bound=_ROOM)[0], among]
        return float((np.maximum(_ROOM - distances, 0) ** 2).sum()) / len(rows)

    best, count = atoms[rows], rows.shape[1]
    least = overlap(best)
    for _ in range(_TRIALS):
        if least < _HARMLESS:
            break
        trial = best.copy()
        for _ in range(random.integers(1, 3)):
            if free_end == 1:
                first, last = np.sort(random.choice(count, 2, replace=False))
                _crank(trial, first, last, random.uniform(-_LOOP_TURN, _LOOP_TURN))
            else:
                depth = int(count * random.random() ** 2)  # Moves near the fixed end reach furthest.
                at = depth if free_end else count - 1 - depth
                torsions = random.choice(_BASINS) + random.normal(0, 0.15, 2)
                _pivot(trial, at, torsions, bool(free_end), sequence[rows[0, at]] == "P")
        if (value := overlap(trial)) < least - 0.5:
            best, least = trial, value
    atoms[rows] = best


def clear_loose_ends(
    sequence: str, atoms: Floats, loose: Bools, alike: Sequence[Ints], ligands: Floats, random: np.random.Generator
) -> Floats:
    """(L, 5, 3): the main chains and CB atoms, with the stretches that ran into something moved.

    Args:
        loose: (L,) the residues that no template places.
        alike: For each set of chains that are to stay alike, (copies, length) residue indices.
        ligands: (n, 3) atoms.
    """
    atoms = atoms[:, : CB + 1].copy()
    atoms[:, CB] = np.where(np.array(list(sequence))[:, None] == "G", atoms[:, CA], atoms[:, CB])
    for chains in alike:
        for first, last in sorted({run for rows in chains for run in geometry.runs(loose[rows])}):
            copies, length = chains[loose[chains[:, first:last]].all(axis=1)], chains.shape[1]
            rows = copies[:, max(first - 1, 0) : last + 1]
            free_end = 0 if first == 0 else -1 if last == length else 1
            if last - first < length and _is_crowded(atoms, copies[:, first:last], copies, ligands):
                _swing(atoms, rows, sequence, free_end, ligands, random)
    return atoms


def _is_crowded(atoms: Floats, stretches: Ints, chains: Ints, ligands: Floats) -> bool:
    """Whether any copy of a stretch runs into a ligand or another chain. Its own chain was the builder's concern."""
    tree = KDTree(np.concatenate([atoms.reshape(-1, 3), ligands]), balanced_tree=False, compact_nodes=False)
    for rows, chain in zip(stretches, chains, strict=True):
        near = np.concatenate(tree.query_ball_point(atoms[rows].reshape(-1, 3), _ROOM - 1)) // (CB + 1)
        if ((near < chain[0]) | (near > chain[-1])).any():
            return True
    return False
