"""Training the first pass: on cut domains, and then on whole chains. A larger model's can teach a smaller one's."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from discover_core.features.query import PER_NAT
from discover_core.networks.first_pass import LONGEST_SEPARATION, PairNetwork
from discover_core.networks.hardware import best_device
from discover_core.networks.pair_maps import BINS, PAIR_OUTPUTS, pair_bins
from discover_core.training.crops import GROWING, LARGE, SMALL, Cropper, Crops, Sample, square_of, stacked, whole
from discover_core.training.dataset import Protein, state_statistics
from discover_core.training.fit import Losses, Run, Task, fit, mixed_precision

_TEACHERS_SAY = 2.0
"""The weight of a teacher's distributions against the true bins."""


def count_background(proteins: Sequence[Protein]) -> Tensor:
    """Log frequencies of every bin, by signed separation."""
    counts = np.ones((2 * LONGEST_SEPARATION + 1, BINS + 1))
    for protein in proteins:
        index = np.arange(len(protein))
        rows = np.clip(index - index[:, None], -LONGEST_SEPARATION, LONGEST_SEPARATION) + LONGEST_SEPARATION
        cells = rows[:, :, None] * counts.shape[1] + pair_bins(protein.backbone)
        counts += np.bincount(cells.ravel(), minlength=counts.size).reshape(counts.shape)
    parts = torch.from_numpy(counts[:, :BINS]).split(list(PAIR_OUTPUTS), 1)
    return torch.cat([(part / part.sum(1, keepdim=True)).log() for part in parts], 1)


def _fit(
    network: PairNetwork,
    cropper: Cropper,
    valid: Sequence[Protein],
    run: Run,
    rate: float,
    teacher: Mapping[Protein, Path] | None = None,
) -> None:
    def losses(crops: Crops) -> Losses:
        states = stacked([np.load(one.cached("states"), mmap_mode="r")[residues] for one, residues in crops])
        attention, sample = stacked([square_of(one.cached("attention"), own) for one, own in crops]), Sample(crops)
        with mixed_precision():
            trunk = network(states, attention, stacked(list(crops.residues)))
            logits = network.logits(sample.rows(trunk), sample.rows(trunk, back=True))
        if not teacher:
            return sample.losses(logits)
        taught = sample.rows(stacked([square_of(teacher[one], residues) for one, residues in crops])) / -PER_NAT
        return sample.losses(logits) | {"teacher": _TEACHERS_SAY * sample.divergence(logits, taught)}

    fit(network.to(best_device()), Task(cropper, losses, whole(valid)), run, rate=rate, decay=0.05)


def train_on_domains(train: Sequence[Protein], valid: Sequence[Protein], run: Run) -> PairNetwork:
    """Minimise the cross-entropy of the true bins, in small crops of cut domains. `valid` gives the learning curve."""
    torch.manual_seed(0)
    centre, spread = state_statistics(train)
    network = PairNetwork(len(centre))
    network.input.centre[:], network.input.spread[:] = centre, spread
    network.background[:] = count_background(train[::2])
    _fit(network, Cropper(train, SMALL), valid, run, 4e-3)
    return network


def train_on_chains(
    network: PairNetwork, train: Sequence[Protein], valid: Sequence[Protein], run: Run, teacher: Mapping[Protein, Path]
) -> None:
    """Go on with larger crops, of whole chains. `teacher` may have each one's file of another first pass's `pairs`."""
    _fit(network, Cropper(train, GROWING if teacher else LARGE), valid, run, 3e-3 if teacher else 1e-3, teacher)
