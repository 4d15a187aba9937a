"""Training the prediction of distances and orientations."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from discover_core.arrays import Array
from discover_core.features.query import ORIENTED_WITHIN
from discover_core.kernels.pairs import DISTANCE_BINS, DISTANCE_EDGES, bins_below, contacts
from discover_core.networks.heads import LONGEST_SEPARATION, PAIR_OUTPUTS, PairNetwork
from discover_core.training.dataset import Domain, sampling_weights, state_statistics
from discover_core.training.fit import Losses, fit, mixed_precision

_IGNORED = -100
_CROPS = ((0.55, 64, 3), (0.85, 96, 2), (1.0, 160, 1))
"""Until this share of the steps: the crop's size, and crops in a step. Small crops teach most for their cost."""


def true_bins(backbone: Array) -> Array:
    """(4, L, L): the bins of distance, omega, theta and phi, where they are to be predicted."""
    near = contacts(backbone, DISTANCE_EDGES[-1])
    bins = np.full((4, len(backbone), len(backbone)), DISTANCE_BINS - 1)
    bins[:, near.owners(), near.partners] = near.codes[:, :4].T
    bins[1:, bins[0] >= bins_below(ORIENTED_WITHIN)] = _IGNORED
    np.fill_diagonal(bins[0], _IGNORED)
    return bins


def count_background(domains: list[Domain]) -> Tensor:
    """Log frequencies of every bin, by signed separation."""
    counts = [np.ones((2 * LONGEST_SEPARATION + 1, size)) for size in PAIR_OUTPUTS]
    for domain in domains:
        index = np.arange(len(domain.chain))
        separation = np.clip(index - index[:, None], -LONGEST_SEPARATION, LONGEST_SEPARATION) + LONGEST_SEPARATION
        for table, bins in zip(counts, true_bins(domain.chain.backbone), strict=True):
            table += np.bincount((separation * table.shape[1] + bins)[bins >= 0], minlength=table.size).reshape(
                table.shape
            )
    return torch.from_numpy(np.concatenate([np.log(table / table.sum(1, keepdims=True)) for table in counts], axis=1))


def _crop(length: int, size: int, random: np.random.Generator) -> Array:
    """Two stretches of the chain, `size` residues in all."""
    if length <= size:
        return np.arange(length)
    first = random.integers(size // 4, size - size // 4)
    before, skipped = np.sort(random.integers(0, length - size + 1, 2))
    return np.concatenate([before + np.arange(first), skipped + np.arange(first, size)])


def _crop_losses(network: PairNetwork, domain: Domain, index: Array) -> Tensor:
    attention = torch.from_numpy(np.load(domain.cached("attention"), mmap_mode="r")[np.ix_(index, index)])
    with mixed_precision():
        logits = network(domain.states()[index], attention, torch.from_numpy(index))
    bins = torch.from_numpy(true_bins(domain.chain.backbone[index])).flatten(1)
    sums = []
    for values, truth in zip(logits, bins, strict=True):
        rows = (truth != _IGNORED).nonzero()[:, 0]
        sums.append(functional.cross_entropy(values.flatten(0, 1).index_select(0, rows).float(), truth[rows]))
    return torch.stack(sums)


def train_pair_network(domains: list[Domain], steps: int, checkpoint: Path) -> PairNetwork:
    """Minimise the cross-entropy of the true bins on random crops."""
    torch.manual_seed(0)
    centre, spread = state_statistics(domains)
    network = PairNetwork(len(centre))
    network.input.centre[:], network.input.spread[:] = centre, spread
    network.background[:] = count_background(domains[::2])
    weights = sampling_weights(domains) * np.sqrt([len(domain.chain) for domain in domains])

    def losses(random: np.random.Generator, done: float) -> Losses:
        _, size, count = next(stage for stage in _CROPS if done < stage[0])
        batch = [domains[k] for k in random.choice(len(domains), count, p=weights / weights.sum())]
        terms = torch.stack([_crop_losses(network, d, _crop(len(d.chain), size, random)) for d in batch]).mean(0)
        return {"distance": terms[0], "orientation": terms[1:].sum() / 4}

    fit(network, losses, steps, checkpoint, rate=4e-3, decay=0.05)
    return network
