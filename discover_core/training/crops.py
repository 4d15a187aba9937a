"""What both passes learn from: crops of whole chains, and the true bins of a sample of their pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from discover_core.arrays import Array, Bytes, Ints
from discover_core.networks.hardware import best_device, to_device
from discover_core.networks.pair_maps import BINS, PAIR_OUTPUTS, pair_bins
from discover_core.training.dataset import Protein
from discover_core.training.fit import Losses

Schedule = tuple[tuple[int, int], tuple[int, int]]
"""A crop's least size at the first step and at the last, and then its greatest. Small ones teach most for the cost."""
SMALL, GROWING, LARGE = ((64, 112), (80, 176)), ((48, 80), (96, 352)), ((64, 96), (176, 352))
_PAIRS_PER_STEP, _SIZE_STEP = 24_000, 16
_FAR_SAMPLE = 4
"""One in so many of the pairs without an orientation is scored, with so many times the weight."""
VALIDATION_CHAINS = 50


@dataclass(frozen=True)
class Crops:
    """Residues of a few chains, as many from each."""

    proteins: Sequence[Protein]
    residues: Ints
    """(batch, L)."""
    seed: int

    def __iter__(self) -> Iterator[tuple[Protein, Ints]]:
        return zip(self.proteins, self.residues, strict=True)


def stacked(arrays: Sequence[Array]) -> Tensor:
    """An array for each crop, as one tensor on the device."""
    return to_device(np.stack(arrays), best_device())


def square_of(path: Path, residues: Ints) -> Bytes:
    """The pairs of these residues, from a file of (L, L, n) bytes. The rest of it is not read."""
    return np.load(path, mmap_mode="r")[residues[:, None], residues]


def _crop(length: int, size: int, random: np.random.Generator) -> Ints:
    """Two stretches of the chain, `size` residues in all."""
    first = random.integers(size // 4, size - size // 4)
    before, skipped = np.sort(random.integers(0, length - size + 1, 2))
    return np.concatenate([before + np.arange(first), skipped + np.arange(first, size)])


class Cropper:
    """Draws crops of these chains, which grow as training goes on."""

    def __init__(self, proteins: Sequence[Protein], schedule: Schedule) -> None:
        self.schedule, self.proteins, self.lengths = schedule, proteins, np.array([len(one) for one in proteins])

    def __call__(self, random: np.random.Generator, done: float) -> Crops:
        ends = (first * (last / first) ** done**2 for first, last in self.schedule)
        size = min(np.exp(random.uniform(*np.log(list(ends)))), self.lengths.max())
        size = int(size // _SIZE_STEP * _SIZE_STEP)
        weights = (self.lengths >= size) * np.sqrt(self.lengths)
        drawn = random.choice(len(weights), max(round(_PAIRS_PER_STEP / size**2), 1), p=weights / weights.sum())
        residues = np.stack([_crop(self.lengths[at], size, random) for at in drawn])
        return Crops([self.proteins[at] for at in drawn], residues, int(random.integers(2**32)))


def whole(proteins: Sequence[Protein]) -> list[Crops]:
    """The first few chains uncropped, for the learning curve."""
    return [Crops([one], np.arange(len(one))[None], 0) for one in proteins[:VALIDATION_CHAINS]]


class Sample:
    """The pairs of some crops that are scored: all that have an orientation, and then some of the others."""

    def __init__(self, crops: Crops) -> None:
        bins = np.stack([pair_bins(protein.backbone[residues]) for protein, residues in crops])
        drawn = np.random.default_rng(crops.seed).integers(_FAR_SAMPLE, size=bins.shape[:3]) == 0
        near, far = np.nonzero(bins[..., 1] < BINS), np.nonzero(drawn & (bins[..., 0] < BINS) & (bins[..., 1] == BINS))
        chain, i, j = np.concatenate([near, far], axis=1)
        weights = np.repeat(np.array([1, _FAR_SAMPLE], np.float32), [len(near[0]), len(far[0])])
        places = (np.array(np.ravel_multi_index(cell, bins.shape[:3])) for cell in ((chain, i, j), (chain, j, i)))
        self.forth, self.back, self.truth, self.weights = (
            to_device(one, best_device()) for one in (*places, bins[chain, i, j].astype(int), weights / weights.sum())
        )
        self.oriented = len(near[0])

    def rows(self, maps: Tensor, *, back: bool = False) -> Tensor:
        """The sampled pairs' rows of (batch, L, L, n) maps, or those of the same pairs the other way round."""
        return maps.flatten(0, 2).index_select(0, self.back if back else self.forth)

    def _log_chances(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """Of every pair's distance bins, and of the oriented pairs' other bins."""
        distance, angles = logits.split([PAIR_OUTPUTS[0], BINS - PAIR_OUTPUTS[0]], 1)
        parts = angles[: self.oriented].float().split(list(PAIR_OUTPUTS[1:]), 1)
        return distance.float().log_softmax(1), torch.cat([part.log_softmax(1) for part in parts], 1)

    def losses(self, logits: Tensor) -> Losses:
        """The mean cross-entropies of the true distances and orientations."""
        distance, angles = self._log_chances(logits)
        return {
            "distance": functional.nll_loss(distance, self.truth[:, 0], reduction="none") @ self.weights,
            "orientation": -angles.gather(1, self.truth[: self.oriented, 1:] - PAIR_OUTPUTS[0]).sum(1).mean() / 4,
        }

    def divergence(self, logits: Tensor, teacher: Tensor) -> Tensor:
        """Of these distributions from a teacher's, weighted as `losses` are."""
        both = zip(self._log_chances(logits), self._log_chances(teacher), strict=True)
        distance, angles = ((theirs.exp() * (theirs - ours)).sum(1) for ours, theirs in both)
        return distance @ self.weights + angles.mean() / 4
