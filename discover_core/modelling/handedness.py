"""Giving every part of a fold its right hand.

Distances fit a domain and its mirror image alike, so a fold made from them may have one domain of each. The predicted
orientations say where each residue sees its neighbours, which a mirror does change.
"""

from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from discover_core.arrays import Floats
from discover_core.features.query import DISTANCES, ORIENTED_WITHIN, PHIS, THETAS, QueryFeatures, probabilities
from discover_core.geometry import bin_centres
from discover_core.kernels.pairs import DISTANCE_MIDDLES
from discover_core.kernels.superpose import best_rotations

_ROUNDS, _INERTIA = 12, 0.02


class Surroundings:
    """Where each residue expects its neighbours' CB atoms, in axes of its own."""

    def __init__(self, prediction: QueryFeatures) -> None:
        chance = prediction.within(ORIENTED_WITHIN)
        np.fill_diagonal(chance, 0)
        self.length, (self.i, self.j) = len(chance), np.nonzero(chance > 0.5)
        near = probabilities(prediction.pairs[self.i, self.j, DISTANCES]) * (DISTANCE_MIDDLES < ORIENTED_WITHIN)
        angles = probabilities(prediction.pairs[self.i, self.j])
        theta, phi = (
            angles[:, THETAS] @ np.exp(1j * bin_centres(24)),
            angles[:, PHIS] @ np.exp(1j * bin_centres(24)[12:]),
        )
        direction = np.column_stack([phi.imag * theta.real, phi.imag * theta.imag, -phi.real])
        sureness = np.linalg.norm(direction, axis=1) + 1e-6
        self.vectors = direction * (near @ DISTANCE_MIDDLES / near.sum(axis=1) / sureness)[:, None]
        self.weights = (chance[self.i, self.j] * sureness**2) ** 2
        ends, along = np.r_[self.j, self.i], np.tile(3 * self.i + np.arange(3)[:, None], 2)
        weighted = self.vectors.T * self.weights
        self._covariance = sparse.csr_array(
            (np.hstack([weighted, -weighted]).ravel(), (along.ravel(), np.tile(ends, 3))),
            (3 * self.length, self.length),
        )
        """Times the points, it gives each residue's sum of products of its expected vectors and its actual ones."""

    def axes(self, points: Floats) -> Floats:
        """(L, 3, 3): each residue's axes as rows, rotated to fit these CB atoms. The third runs from CA to CB."""
        return best_rotations((self._covariance @ points).reshape(-1, 3, 3))

    def strain(self, points: Floats) -> float:
        """An energy: how badly these (L, 3) CB atoms fit."""
        expected = np.einsum("na,nab->nb", self.vectors, self.axes(points)[self.i])
        return float(self.weights @ np.log1p(((points[self.j] - points[self.i] - expected) ** 2).sum(axis=1) / 9)) / 10

    @cached_property
    def _factors(self) -> tuple[Floats, bool]:
        links = np.zeros((self.length, self.length))
        links[self.i, self.j] = self.weights
        links += links.T.copy()
        return linalg.cho_factor(np.diag(links.sum(axis=1) + _INERTIA) - links)

    def righted(self, points: Floats) -> Floats:
        """The points, moved as rigidly as possible to fit (Sorkine and Alexa 2007). A mirrored part flips."""
        for _ in range(_ROUNDS):
            pulls = self._covariance.T @ self.axes(points).reshape(-1, 3)
            points = linalg.cho_solve(self._factors, pulls + _INERTIA * points, check_finite=False)
        return points
