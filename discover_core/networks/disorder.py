"""A small network that tells disordered stretches by their sequence alone. It learnt from metapredict."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from discover_core.alphabet import LETTERS, encode
from discover_core.arrays import Floats
from discover_core.networks import weights
from discover_core.networks.bundle import Bundle
from discover_core.networks.heads import ChainBlock
from discover_core.networks.trunk import norm


class DisorderNetwork(nn.Module):
    """Each residue's log-odds of disorder, from the 64 residues on either side."""

    def __init__(self, width: int = 48) -> None:
        super().__init__()
        self.letters, self.output = nn.Embedding(len(LETTERS), width), nn.Linear(width, 1)
        self.blocks = nn.ModuleList(ChainBlock(width, width, step, 0) for step in (1, 3, 9, 27, 2, 6, 16))

    def forward(self, letters: Tensor, chains: Tensor) -> Tensor:
        """`chains` numbers each residue's chain, where several lie end to end."""
        x = self.letters(letters)
        for block in self.blocks:
            x = block(x, chains)
        return self.output(norm(x))[:, 0].float()


@lru_cache(2)
def _loaded(path: Path, _: str) -> DisorderNetwork:
    """The second argument tells one version of the file from another."""
    return weights.load(DisorderNetwork(), path)


@torch.inference_mode()
def sequence_disorder(sequence: str, bundle: Bundle) -> Floats:
    """(L,): each residue's disorder from 0 to 1, by the sequence alone."""
    letters = torch.from_numpy(encode(sequence).astype(np.int64))
    network = _loaded(bundle.file("disorder"), bundle.stamp("disorder"))
    return network(letters, torch.zeros_like(letters)).sigmoid().numpy()
