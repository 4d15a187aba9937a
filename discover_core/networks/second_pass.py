"""The second pass: a network that reads the first prediction and the aligned templates, and predicts the pairs again.

Each template votes for its own bins of distance and orientation, with a weight that the network gives it pair by pair.
The trunk then reconciles the votes with the first pass, and carries them over to the residues that no template covers.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from discover_core.alphabet import LETTERS, blosum62, encode
from discover_core.arrays import Array, Bytes, Floats
from discover_core.features.query import PER_NAT, QueryFeatures
from discover_core.geometry import LONGEST_STEP, steps
from discover_core.kernels.pairs import DISTANCE_BINS, contacts
from discover_core.networks import weights
from discover_core.networks.bundle import Bundle
from discover_core.networks.hardware import best_device, explained_failures, fast_dtype
from discover_core.networks.pair_maps import BINS, PAIR_OUTPUTS, SYMMETRIC, pair_bins, stored_pairs
from discover_core.networks.trunk import Trunk, zeroed
from discover_core.records.stages import BuildTemplate

_OF_RESIDUE = ("aligned", "reliability", "identical", "blosum", "joined_before", "joined_after", "contacts", "surprise")
TRAITS = (*_OF_RESIDUE, *(f"mean_{name}" for name in _OF_RESIDUE), "quality", "weight", "closeness", "size")
"""What is known of a template at each query residue. `surprise` is the first pass's, at the template's contacts."""
_HIDDEN, _SINGLE_WIDTH, _WIDTH, _GATES = 8, 64, 48, 3
_CONTACT = 12.0


class LaidOut(NamedTuple):
    """A template by query residue."""

    backbone: Floats
    """(L, 4, 3), NaN where unaligned."""
    traits: Floats
    """(L, TRAITS), 0 where unaligned."""


def lay_out(template: BuildTemplate, first: Bytes) -> LaidOut:
    """`first` holds the first pass's `QueryFeatures.pairs`."""
    alignment, (i, j) = template.alignment, template.alignment.pairs.T
    atoms, length = template.chain.backbone[j], len(alignment.query)
    joined = np.r_[False, (np.diff(i) == 1) & (steps(atoms[:, 1]) < LONGEST_STEP), False]
    near = contacts(atoms, _CONTACT, 6, 0)
    counts, owners = np.diff(near.starts), near.owners()
    surprises = np.bincount(owners, first[i[owners], i[near.partners], near.codes[:, 0]] / PER_NAT - 3, len(i))
    scores = blosum62()[encode(alignment.query)[i], encode(alignment.template)[j]] / 4
    own = [np.ones(len(i)), template.reliability, alignment.identical, scores, joined[:-1], joined[1:]]
    own += [counts / 15, surprises / (counts + 2)]
    whole = [min(template.expected_tm * length / len(i), 1), template.weight, template.closeness, np.log(len(i) / 100)]
    backbone, traits = np.full((length, 4, 3), np.nan, np.float32), np.zeros((length, len(TRAITS)), np.float32)
    backbone[i], traits[i, : len(own)] = atoms, np.column_stack(own)
    traits[i, len(own) :] = [*np.sum(own, axis=1) / (len(i) + 10), *whole]
    return LaidOut(backbone, traits)


class Evidence(NamedTuple):
    """What the second pass reads about a batch of L residues each."""

    letters: Tensor
    positions: Tensor
    """Both (batch, L). The second holds the residues' positions in their chain."""
    first: Tensor
    """(batch, L, L, BINS) uint8, as `QueryFeatures.pairs`."""
    templates: Sequence[tuple[Tensor, Tensor]]
    """For each, (batch, L, L, 4) of `pair_bins` and (batch, L, TRAITS)."""


class _TemplateReader(nn.Module):
    """Weighs one template, pair by pair: by its alignment, and by how well it agrees with the first pass."""

    def __init__(self) -> None:
        super().__init__()
        self.residue = nn.Sequential(nn.Linear(len(TRAITS), _SINGLE_WIDTH), nn.ReLU())
        self.ends = nn.Linear(_SINGLE_WIDTH, _HIDDEN)
        self.pair, self.weight = nn.Linear(8, _HIDDEN, bias=False), nn.Linear(_HIDDEN, 1)

    def forward(self, first: Tensor, bins: Tensor, traits: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each pair's weight and features, and each residue's features."""
        residues = self.residue(traits) * traits[..., :1]
        ends, known = self.ends(residues), (bins != BINS).to(traits.dtype)
        surprises = first.gather(3, bins.clamp(max=BINS - 1)).to(traits.dtype).div_(3 * PER_NAT).sub_(1).mul_(known)
        distance, trust = (
            bins[..., :1].to(traits.dtype) / DISTANCE_BINS,
            traits[:, :, None, 1:2] * traits[:, None, :, 1:2],
        )
        features = torch.cat([surprises, known[..., 1:2], distance, distance**8 * known[..., :1], trust], 3)
        hidden = (self.pair(features.clamp_(max=4)) + ends[:, :, None] + ends[:, None]).relu_()
        return self.weight(hidden).clamp(max=6).exp().to(traits.dtype) * known[..., :1], hidden, residues


def _smoothing() -> Tensor:
    """(BINS, BINS): how a vote spreads to the bins beside its own, before any training."""
    apart = [(torch.arange(size) - torch.arange(size)[:, None]).abs() for size in PAIR_OUTPUTS]
    apart[1:3] = [torch.minimum(one, len(one) - one) for one in apart[1:3]]  # Omega and theta go round.
    return torch.block_diag(*(1 / (1 + (one / 2) ** 2) for one in apart))


class SecondPass(Trunk):
    """Corrections to the first pass's log-probabilities. It serves every size of language model."""

    def __init__(self) -> None:
        super().__init__(_SINGLE_WIDTH, _WIDTH, (1, 2, 4, 1), _GATES + BINS)
        self.letters, self.reader = nn.Linear(len(LETTERS), _SINGLE_WIDTH), _TemplateReader()
        self.from_first, self.from_votes = nn.Linear(BINS, _WIDTH), nn.Linear(BINS + 1, _WIDTH, bias=False)
        self.from_templates, self.smoothing = nn.Linear(_HIDDEN, _WIDTH, bias=False), nn.Parameter(_smoothing())
        zeroed(self.output)

    def _read(self, evidence: Evidence) -> tuple[Tensor, Tensor, Tensor]:
        """The trunk's pairs and singles, and the votes. Against a weight of 1 for no template, each has its share."""
        one_hot = nn.functional.one_hot(evidence.letters, len(LETTERS)).to(self.smoothing.dtype)
        first, singles = evidence.first, self.letters(one_hot)
        dtype = singles.dtype
        votes, read = (singles.new_zeros(*first.shape[:3], size) for size in (BINS + 1, _HIDDEN))
        readings = [self.reader(first, bins.long(), traits.to(dtype)) for bins, traits in evidence.templates]
        total = sum((weight for weight, _, _ in readings), singles.new_ones(()))
        for (bins, _), (weight, hidden, residues) in zip(evidence.templates, readings, strict=True):
            share = (weight / total).to(dtype)
            votes.scatter_add_(3, bins.long(), share.expand(bins.shape))
            read, singles = read.addcmul(hidden, share), singles + residues / len(readings)
        roots = first.to(dtype).div_(-2 * PER_NAT).exp_().mul_(4).sub_(0.5)
        x = self.from_first(roots).add(self.from_votes(votes), alpha=4) + self.from_templates(read)
        return x, singles, votes

    def forward(self, evidence: Evidence) -> tuple[Tensor, Tensor]:
        """The trunk's map, and the templates' votes."""
        pairs, singles, votes = self._read(evidence)
        return self.refine(pairs, singles, evidence.positions), votes

    def logits(self, forth: Tensor, back: Tensor, first: Tensor, votes: Tensor) -> Tensor:
        """Of some pairs, from their rows. Gates say how much to keep of the first pass and to add of the votes."""
        kept, broad, sharp, own = self.read_out(forth, back, _GATES + SYMMETRIC).split([1, 1, 1, BINS], 1)
        own = own.addcmul(first.to(own.dtype), 0.3 * kept + 0.8, value=-1 / PER_NAT)
        return own.addcmul(votes[:, :BINS] @ self.smoothing, 0.3 * broad + 0.5, value=4).addcmul(votes[:, :BINS], sharp)


@lru_cache(1)
def _loaded(path: Path, device: torch.device, _: str) -> SecondPass:
    """The last argument tells one version of the file from another."""
    return weights.load(SecondPass(), path).to(device, fast_dtype() if device.type == "cpu" else torch.float32)


@torch.inference_mode()
def refined(first: QueryFeatures, templates: Sequence[BuildTemplate], bundle: Bundle) -> QueryFeatures:
    """The prediction, with the distances and orientations that the second pass makes of it and of the templates."""
    device = best_device(bundle.device)

    def batch(values: Array) -> Tensor:
        return torch.tensor(values[None], device=device)

    with explained_failures(device):
        network = _loaded(bundle.file("second_pass"), device, bundle.stamp("second_pass"))
        laid_out = (lay_out(one, first.pairs) for one in templates)
        slots = [(batch(pair_bins(backbone)), batch(traits)) for backbone, traits in laid_out]
        letters, pairs = batch(encode(first.sequence).astype(int)), batch(first.pairs)
        trunk, votes = network(Evidence(letters, batch(np.arange(len(first))), pairs, slots))
        second = stored_pairs(network.logits, trunk[0], pairs[0], votes[0])
    both = second[..., :SYMMETRIC]  # The votes differ a little between (i, j) and (j, i), which these must not.
    both[:] = (both + both.transpose(1, 0, 2).astype(np.uint16)) // 2
    return replace(first, pairs=second)
