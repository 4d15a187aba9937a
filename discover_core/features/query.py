"""What is predicted about a query, and how it is stored."""

import zipfile
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np

from discover_core.arrays import Array
from discover_core.errors import DiscoverError
from discover_core.formats.files import staged
from discover_core.geometry import bin_centres
from discover_core.kernels.pairs import ANGLE_BINS, DISTANCE_BINS, DISTANCE_MIDDLES, bins_below

FORMAT = 1
PER_NAT = 24
"""Pair probabilities are stored as bytes of -log(p) * PER_NAT."""
_PROBABILITY = np.exp(-np.arange(256, dtype=np.float32) / PER_NAT)
_EDGES = np.cumsum([0, DISTANCE_BINS, *ANGLE_BINS])
DISTANCES, OMEGAS, THETAS, PHIS = (slice(int(a), int(b)) for a, b in zip(_EDGES[:-1], _EDGES[1:], strict=True))
"""The parts of the last axis of `QueryFeatures.pairs`."""
ORIENTED_WITHIN = 14.0
"""Orientations are predicted on condition that the CB atoms are closer than this."""


def probabilities(stored: Array) -> Array:
    """Probabilities from the bytes of `QueryFeatures.pairs`."""
    return _PROBABILITY[stored]


def stored(chances: Array) -> Array:
    """The inverse of `probabilities`."""
    return np.rint(-PER_NAT * np.log(chances.clip(_PROBABILITY[-1], 1))).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class QueryFeatures:
    """Predictions for a sequence of L residues. They never depend on a structure of the query."""

    sequence: str
    vector: Array
    """(L, 84). Its product with a template residue's vector and one-hot letter scores the pair."""
    opening: Array
    """(L, 3): the cost of a gap after each residue, by the template's state."""
    extend: float
    scan_shift: float
    """Added to each pair's score in stage 1."""
    profile: Array
    """(L, 20) frequencies."""
    secondary: Array
    """(L, 3) probabilities."""
    accessibility: Array
    """(L,) from 0 to 1."""
    torsions: Array
    """(L, 24, 24) probabilities of phi and psi, from -180 degrees."""
    pairs: Array
    """(L, L, 88) uint8: see PER_NAT and DISTANCES."""
    background: Array
    """(257, 88): log frequencies of the same bins in known structures, by j - i + 128."""

    def __len__(self) -> int:
        return len(self.sequence)

    def part(self, first: int, last: int) -> "QueryFeatures":
        """The predictions for a stretch of the query."""
        names = ("sequence", "vector", "opening", "profile", "secondary", "accessibility", "torsions")
        cut = {name: getattr(self, name)[first:last] for name in names}
        return replace(self, pairs=self.pairs[first:last, first:last], **cut)

    def within(self, distance: float) -> Array:
        """(L, L): the probability that the CB atoms are closer than this bin edge."""
        return np.minimum(probabilities(self.pairs[:, :, : bins_below(distance)]).sum(axis=2), 1)

    def likely_contacts(self) -> Array:
        """(n, 3): two residues that are at least six apart, and their probability of touching, from 20 percent."""
        percent = np.triu(np.rint(100 * self.within(8)).astype(int), 6)
        return np.column_stack([np.argwhere(percent >= 20), percent[percent >= 20]])

    def mean_distances(self) -> Array:
        """(L, L): expected CB distances, with everything in the last bin at 32 Å."""
        return np.stack([probabilities(row[:, DISTANCES]) @ DISTANCE_MIDDLES for row in self.pairs])

    def likeliest_torsions(self) -> Array:
        """(L, 2): phi and psi, as the mean around each residue's likeliest bin."""
        bins = self.torsions.shape[1]
        centres = bin_centres(bins)
        peaks = centres[np.stack(np.divmod(self.torsions.reshape(len(self), -1).argmax(axis=1), bins), axis=1)]
        near = np.cos(centres - peaks[:, :, None]) > 0.6
        around = self.torsions * near[:, 0, :, None] * near[:, 1, None, :]
        return np.angle(np.stack([around.sum(axis=2), around.sum(axis=1)], axis=1) @ np.exp(1j * centres))

    def save(self, path: Path) -> None:
        """Write an .npz file."""
        with staged(path) as draft, draft.open("wb") as file:
            np.savez(file, format=FORMAT, **{field.name: getattr(self, field.name) for field in fields(self)})

    @classmethod
    def load(cls, path: Path) -> "QueryFeatures":
        """Read what `save` wrote."""
        try:
            with np.load(path) as file:
                values = {name: value if value.ndim else value.item() for name, value in file.items()}
            if values.pop("format") > FORMAT:
                raise DiscoverError(f"{path}: these features were written by a newer DisCovER")
            return cls(**values)
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise DiscoverError(f"{path}: not a readable features file: {error}") from error
