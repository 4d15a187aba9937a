"""The first pass: distances and orientations of every pair of query residues, from the language model alone."""

import torch
from torch import Tensor, nn

from discover_core.networks.checkpoint import ATTENTION_HEADS
from discover_core.networks.heads import StateInput
from discover_core.networks.pair_maps import BINS, SYMMETRIC
from discover_core.networks.trunk import Trunk

LONGEST_SEPARATION = 128
_SINGLE_WIDTH, _WIDTH = 96, 64


class PairNetwork(Trunk):
    """Distributions of distance, omega, theta and phi."""

    def __init__(self, states: int) -> None:
        super().__init__(_SINGLE_WIDTH, _WIDTH, (1, 2, 4, 1, 2, 4, 1), BINS)
        self.input = StateInput(states, _SINGLE_WIDTH, 0.2)
        self.attention = nn.Linear(ATTENTION_HEADS, 2 * _WIDTH)
        self.attended = nn.Linear(2 * ATTENTION_HEADS, _SINGLE_WIDTH)
        self.background = nn.Buffer(torch.zeros(LONGEST_SEPARATION * 2 + 1, BINS))
        """Log frequencies of the same bins in the training structures, by j - i + LONGEST_SEPARATION."""

    def forward(self, states: Tensor, attention: Tensor, positions: Tensor) -> Tensor:
        """The trunk's map, from a batch of `Embedding`s and the residues' positions in their chains."""
        singles = self.input(states)
        maps = attention.to(singles.dtype).div_(32).sub_(1.5)
        singles = singles + self.attended(torch.cat([maps.mean(1), maps.mean(2)], 2))
        given, received = self.attention(maps).chunk(2, 3)
        return self.refine(given + received.transpose(1, 2), singles, positions)

    def logits(self, forth: Tensor, back: Tensor) -> Tensor:
        """Of some pairs, from their rows of the map and those of the same pairs the other way round."""
        return self.read_out(forth, back, SYMMETRIC)
