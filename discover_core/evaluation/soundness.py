"""Checks of a model's geometry that need no native structure."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from discover_core import geometry
from discover_core.arrays import Array, Floats, Ints
from discover_core.chemistry import CB, VAN_DER_WAALS, residue
from discover_core.geometry import CA, C, N
from discover_core.records import Model


class Soundness(NamedTuple):
    """What a structure validator would look at first."""

    worst_peptide_bond: float
    """The largest distance from 1.33 Å."""
    inverted: int
    """Residues with a D alpha carbon."""
    overlaps: float
    """Pairs of heavy atoms more than three bonds apart that overlap by over 0.6 Å, per 1,000 atoms."""


def _bonds(points: Floats, elements: Array, owners: Ints) -> Ints:
    """Covalent bonds by distance alone, within a residue, to the next, or between sulphurs."""
    a, b = KDTree(points).query_pairs(2.3, output_type="ndarray").T
    lengths, sulphurs = (
        np.linalg.norm(points[a] - points[b], axis=1),
        (elements[a] == "S").astype(int) + (elements[b] == "S"),
    )
    bonded = (lengths < 1.7 + 0.3 * sulphurs) & ((np.abs(owners[a] - owners[b]) <= 1) | (sulphurs == 2))
    return np.stack([a[bonded], b[bonded]])


def soundness(model: Model) -> Soundness:
    """Measure a model's protein chains."""
    atoms, present = model.atoms, np.isfinite(model.atoms[:, :, 0])
    points = atoms[present]
    elements = np.array([name[0] for letter in model.sequence for name in residue(letter).names])
    bonds = _bonds(points, elements, np.nonzero(present)[0])
    graph = sparse.coo_array((np.ones(bonds.shape[1]), tuple(bonds)), shape=(len(points), len(points))).tocsr()
    graph = graph + graph.T + sparse.eye_array(len(points))
    a, b = KDTree(points).query_pairs(3.0, output_type="ndarray").T
    radii = np.array([VAN_DER_WAALS[element] for element in elements])
    overlapping = radii[a] + radii[b] - np.linalg.norm(points[a] - points[b], axis=1) > 0.6
    overlaps = np.count_nonzero(overlapping & ((graph @ graph @ graph)[a, b] == 0))
    joined = np.ones(len(atoms) - 1, dtype=bool)
    joined[[chain.residues.start - 1 for chain in model.chains[1:]]] = False
    return Soundness(
        worst_peptide_bond=float(np.abs(np.linalg.norm(atoms[1:, N] - atoms[:-1, C], axis=1)[joined] - 1.33).max()),
        inverted=int(np.count_nonzero(geometry.dihedral(atoms[:, C], atoms[:, N], atoms[:, CA], atoms[:, CB]) > 0)),
        overlaps=1000 * overlaps / len(points),
    )
