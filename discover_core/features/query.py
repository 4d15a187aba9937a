"""What is predicted about a query, and how it is stored."""

import zipfile
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np

from discover_core.arrays import Bytes, Floats, Ints
from discover_core.errors import DiscoverError
from discover_core.formats.files import staged
from discover_core.geometry import bin_centres
from discover_core.kernels.distogram import BIN_ENDS, expectation
from discover_core.kernels.pairs import DISTANCE_BINS, DISTANCE_MIDDLES, bins_below

FORMAT = 1
"""The version of the features file."""
PER_NAT = 24
"""Pair probabilities are stored as bytes of -log(p) * PER_NAT."""
_PROBABILITY = np.exp(-np.arange(256, dtype=np.float32) / PER_NAT)
DISTANCES, OMEGAS, THETAS, PHIS = map(slice, BIN_ENDS, BIN_ENDS[1:])
"""The four distributions on the last axis of `QueryFeatures.pairs`. `kernels.pairs` defines their bins."""
ORIENTED_WITHIN = 14.0
"""Orientations are predicted on condition that the CB atoms are closer than this."""


def probabilities(stored: Bytes) -> Floats:
    """Probabilities from the bytes of `QueryFeatures.pairs`."""
    return _PROBABILITY[stored]


def stored(chances: Floats) -> Bytes:
    """Probabilities as the bytes of `QueryFeatures.pairs`: the inverse of `probabilities`."""
    return np.rint(-PER_NAT * np.log(chances.clip(_PROBABILITY[-1], 1))).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class QueryFeatures:
    """Predictions for a sequence of L residues. They never depend on a structure of the query."""

    sequence: str
    vector: Floats
    """(L, 84). Its product with a template residue's learned vector (64) and one-hot letter (20) scores the pair."""
    opening: Floats
    """(L, 3): the cost of opening a gap after each residue, by the template's secondary structure."""
    extend: float
    """The cost of each further residue of a gap."""
    scan_shift: float
    """Added to each pair's score in stage 1."""
    profile: Floats
    """(L, 20) amino acid frequencies."""
    secondary: Floats
    """(L, 3) probabilities of helix, strand and coil."""
    accessibility: Floats
    """(L,) relative solvent accessibility, from 0 to 1."""
    torsions: Floats
    """(L, 24, 24) joint probabilities of the backbone's phi and psi, in bins of 15 degrees from -180."""
    pairs: Bytes
    """(L, L, 88): each pair's DISTANCES, OMEGAS, THETAS and PHIS bins. `probabilities` decodes them."""
    background: Floats
    """(257, 88): log frequencies of the same bins in known structures. The pair (i, j) has row j - i + 128."""

    def __len__(self) -> int:
        return len(self.sequence)

    def part(self, first: int, last: int) -> "QueryFeatures":
        """The predictions for the residues first:last."""
        names = ("sequence", "vector", "opening", "profile", "secondary", "accessibility", "torsions")
        cut = {name: getattr(self, name)[first:last] for name in names}
        return replace(self, pairs=self.pairs[first:last, first:last], **cut)

    def within(self, distance: float) -> Floats:
        """(L, L): the probability that the CB atoms are closer than this bin edge."""
        return np.minimum(expectation(self.pairs, _PROBABILITY, np.ones(bins_below(distance), np.float32)), 1)

    def beyond(self, distance: float) -> Floats:
        """(L, L): the probability that they are not. It is summed by itself, since the stored bins are rounded."""
        return expectation(self.pairs, _PROBABILITY, (np.arange(DISTANCE_BINS) >= bins_below(distance)).astype("f4"))

    def likely_contacts(self) -> Ints:
        """(n, 3): i, j and P(CB within 8 Å) in percent, of the pairs with j - i >= 6 and at least 20 percent."""
        percent = np.triu(np.rint(100 * self.within(8)).astype(int), 6)
        return np.column_stack([np.argwhere(percent >= 20), percent[percent >= 20]])

    def mean_distances(self) -> Floats:
        """(L, L): expected CB distances, with everything in the last bin at 32 Å."""
        return expectation(self.pairs, _PROBABILITY, DISTANCE_MIDDLES)

    def likeliest_torsions(self) -> Floats:
        """(L, 2): phi and psi in radians, as the circular mean of the bins around each residue's likeliest one."""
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
        """Read what `save` wrote. Raises DiscoverError for any other file, or for a newer format."""
        try:
            with np.load(path) as file:
                values = {name: value if value.ndim else value.item() for name, value in file.items()}
            if values.pop("format") > FORMAT:
                raise DiscoverError(f"{path}: these features were written by a newer DisCovER")
            return cls(**values)
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise DiscoverError(f"{path}: not a readable features file: {error}") from error
