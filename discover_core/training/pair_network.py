"""Training the prediction of distances and orientations."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from discover_core.arrays import Floats, Ints
from discover_core.features.query import ORIENTED_WITHIN
from discover_core.kernels.pairs import DISTANCE_BINS, DISTANCE_EDGES, bins_below, contacts
from discover_core.networks.hardware import best_device, to_device
from discover_core.networks.heads import LONGEST_SEPARATION, PAIR_OUTPUTS, PairNetwork
from discover_core.training.dataset import Domain, sampling_weights, state_statistics
from discover_core.training.fit import Losses, Run, Task, fit, mixed_precision

_IGNORED = -100
_CROPS = ((0.55, 64, 3), (0.85, 96, 2), (1.0, 160, 1))
"""Until this share of the steps: the crop's size, and crops in a step. Small crops teach most for their cost."""


def true_bins(backbone: Floats) -> Ints:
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


def _crop(length: int, size: int, random: np.random.Generator) -> Ints:
    """Two stretches of the chain, `size` residues in all."""
    if length <= size:
        return np.arange(length)
    first = random.integers(size // 4, size - size // 4)
    before, skipped = np.sort(random.integers(0, length - size + 1, 2))
    return np.concatenate([before + np.arange(first), skipped + np.arange(first, size)])


def _crop_losses(network: PairNetwork, domain: Domain, index: Ints) -> Tensor:
    attention, device = np.load(domain.cached("attention"), mmap_mode="r")[np.ix_(index, index)], best_device()
    with mixed_precision():
        logits = network(*(to_device(one, device) for one in (domain.states()[index], attention, index)))
    bins = to_device(true_bins(domain.chain.backbone[index]), device).flatten(1)
    sums = []
    for values, truth in zip(logits, bins, strict=True):
        rows = (truth != _IGNORED).nonzero()[:, 0]
        sums.append(functional.cross_entropy(values.flatten(0, 1).index_select(0, rows).float(), truth[rows]))
    return torch.stack(sums)


def train_pair_network(domains: list[Domain], valid: list[Domain], run: Run) -> PairNetwork:
    """Minimise the cross-entropy of the true bins on random crops. `valid` domains give the learning curve."""
    torch.manual_seed(0)
    centre, spread = state_statistics(domains)
    network = PairNetwork(len(centre))
    network.input.centre[:], network.input.spread[:] = centre, spread
    network.background[:] = count_background(domains[::2])
    weights = sampling_weights(domains) * np.sqrt([len(domain.chain) for domain in domains])

    def draw(random: np.random.Generator, done: float) -> list[tuple[Domain, Ints]]:
        _, size, count = next(stage for stage in _CROPS if done < stage[0])
        batch = [domains[k] for k in random.choice(len(domains), count, p=weights / weights.sum())]
        return [(domain, _crop(len(domain.chain), size, random)) for domain in batch]

    def losses(crops: list[tuple[Domain, Ints]]) -> Losses:
        terms = torch.stack([_crop_losses(network, *crop) for crop in crops]).mean(0)
        return {"distance": terms[0], "orientation": terms[1:].sum() / 4}

    random, size = np.random.default_rng(0), _CROPS[-1][1]
    validation = [[(one, _crop(len(one.chain), size, random))] for one in valid[:: 1 + len(valid) // 50]]
    fit(network.to(best_device()), Task(draw, losses, validation), run, rate=4e-3, decay=0.05)
    return network
