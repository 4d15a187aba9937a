"""ESM-2, run for the two things we read from it: hidden states and a few attention maps.

The forward pass is written out, rather than taken from transformers, so that only the maps we use
are ever formed (all 660 of a 2,000-residue query would take 10 GB), so that the matrix products
can run in 8-bit integers, and so that start-up stays short. The tests hold it to transformers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor

from discover_core.errors import DiscoverError
from discover_core.kernels import products
from discover_core.networks.checkpoint import ATTENTION_HEADS, FAULTS, Checkpoint
from discover_core.networks.float_model import FloatModel
from discover_core.networks.hardware import best_device
from discover_core.networks.integer_model import IntegerModel
from discover_core.windows import windows

__all__ = ["ATTENTION_HEADS", "Embedding", "LanguageModel"]


@dataclass(frozen=True)
class Embedding:
    """What the language model says of one sequence of L residues."""

    states: Tensor
    """(L, 2 * width) float16: the normalised states three quarters of the way up, and at the top."""
    attention: Tensor
    """(L, L, ATTENTION_HEADS) uint8: 255 times the fourth root of the attention weight."""


def _joined(parts: Sequence[Embedding], spans: Sequence[tuple[int, int]]) -> Embedding:
    """One embedding from those of a sequence's windows."""
    if len(parts) == 1:
        return parts[0]
    length, reached = spans[-1][1], 0
    states = parts[0].states.new_empty(length, parts[0].states.shape[1])
    attention = parts[0].attention.new_zeros(length, length, ATTENTION_HEADS)
    for part, (first, last) in zip(parts, spans, strict=True):
        middle, reached = (first + reached) // 2, last
        states[middle:last], attention[first:last, first:last] = part.states[middle - first :], part.attention
    return Embedding(states, attention)


class LanguageModel:
    """A frozen ESM-2 of any size, given by name or folder, on the chosen device."""

    def __init__(self, name: str, device: str = "auto", *, exact: bool = False) -> None:
        """`exact` keeps float32 on processors whose 8-bit instructions would otherwise be used."""
        self.device = best_device(device)
        try:
            self._load(Checkpoint(name), exact or self.device.type != "cpu" or not products.AVAILABLE)
        except FAULTS as error:
            raise DiscoverError(f"{name} does not hold an ESM-2 model: {error}") from error

    def _load(self, checkpoint: Checkpoint, exact: bool) -> None:
        self.width = checkpoint.width
        self.model = FloatModel(checkpoint, self.device) if exact else IntegerModel(checkpoint)

    def embed(self, sequence: str, threads: int = 1) -> Embedding:
        """Run the model on one sequence. A longer one than it was trained on goes through in overlapping windows.

        Each residue then takes its states from the window in which it lies furthest from an end, and two residues that
        share no window pay each other no attention.
        """
        return self.embed_batch([sequence], threads)[0]

    def embed_batch(self, sequences: Sequence[str], threads: int = 1) -> list[Embedding]:
        """`embed` of each sequence. In float32 they share each matrix product, which keeps a GPU busy."""
        spans = [windows(len(sequence)) for sequence in sequences]
        pieces = [one[first:last] for one, own in zip(sequences, spans, strict=True) for first, last in own]
        if isinstance(self.model, FloatModel):
            parts = (Embedding(*one) for one in self.model(pieces))
        else:
            parts = (Embedding(*map(torch.from_numpy, self.model(piece, threads))) for piece in pieces)
        return [_joined(list(islice(parts, len(own))), own) for own in spans]
