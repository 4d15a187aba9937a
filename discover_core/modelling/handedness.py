"""Giving every part of a fold its right hand.

Distances fit a domain and its mirror image alike, so a fold made from them may have one domain of each. The predicted
orientations say where each residue sees its neighbours, which a mirror does change.
"""

import numpy as np
from scipy import linalg

from discover_core.arrays import Floats, Ints
from discover_core.features.query import DISTANCES, ORIENTED_WITHIN, PHIS, THETAS, QueryFeatures, probabilities
from discover_core.geometry import bin_centres
from discover_core.kernels.pairs import DISTANCE_MIDDLES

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

    def _sums(self, residues: Ints, values: Floats) -> Floats:
        return np.column_stack([np.bincount(residues, self.weights * column, self.length) for column in values.T])

    def _turned(self, points: Floats) -> Floats:
        """The expected vectors, with each residue's axes rotated to fit these points."""
        products = self.vectors[:, :, None] * (points[self.j] - points[self.i])[:, None]
        left, _, right = np.linalg.svd(self._sums(self.i, products.reshape(-1, 9)).reshape(-1, 3, 3))
        left[:, :, 2] *= np.linalg.det(left @ right)[:, None]
        return np.einsum("na,nab->nb", self.vectors, (left @ right)[self.i])

    def strain(self, points: Floats) -> float:
        """An energy: how badly these (L, 3) CB atoms fit."""
        squares = ((points[self.j] - points[self.i] - self._turned(points)) ** 2).sum(axis=1)
        return float(self.weights @ np.log1p(squares / 9)) / 10

    def righted(self, points: Floats) -> Floats:
        """The points, moved as rigidly as possible to fit (Sorkine and Alexa 2007). A mirrored part flips."""
        links = np.zeros((self.length, self.length))
        links[self.i, self.j] = self.weights
        links += links.T.copy()
        factors = linalg.cho_factor(np.diag(links.sum(axis=1) + _INERTIA) - links)
        for _ in range(_ROUNDS):
            turned = self._turned(points)
            points = linalg.cho_solve(
                factors, self._sums(self.j, turned) - self._sums(self.i, turned) + _INERTIA * points
            )
        return points
