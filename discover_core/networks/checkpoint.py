"""ESM-2's published files, and what the two ways of running it share. torch is loaded only to read the weights."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from safetensors import SafetensorError, safe_open

from discover_core.arrays import Floats, Ints
from discover_core.networks.bundle import locate

ATTENTION_HEADS = 64
"""How many maps are kept: those that ESM-2's own contact head weighs most."""
NORMS = {"before_attention": "attention.LayerNorm", "before_expanding": "LayerNorm"}
PRODUCTS = {
    "project": tuple(f"attention.self.{part}" for part in ("query", "key", "value")),
    "merge": ("attention.output.dense",),
    "expand": ("intermediate.dense",),
    "contract": ("output.dense",),
}
"""Our names for the parts of a layer, and the checkpoint's. The outputs of several matrices lie side by side."""
FAULTS = (OSError, KeyError, ValueError, SafetensorError)
"""What reading raises if the files hold something else."""

_TOKEN_DROPOUT_SCALE = 1 - 0.15 * 0.8


class Checkpoint:
    """An ESM-2 of any size, given by name or folder."""

    def __init__(self, name: str) -> None:
        config = json.loads(locate(name, "config.json").read_text())
        self.width: int = config["hidden_size"]
        self.heads: int = config["num_attention_heads"]
        self.depth: int = config["num_hidden_layers"]
        self.middle = self.depth * 3 // 4 - 1
        """The layer, besides the last, whose states are kept."""
        self.vocabulary = {token: i for i, token in enumerate(locate(name, "vocab.txt").read_text().split())}
        self.file = locate(name, "model.safetensors")

    def tokens(self, sequence: Sequence[str]) -> list[int]:
        """A sequence's tokens, between those for its start and end."""
        return [self.vocabulary[token] for token in ("<cls>", *sequence, "<eos>")]

    def turns(self, tokens: int) -> Floats:
        """(tokens, 2, head width / 2): the cosine and sine of the angles by which queries and keys are rotated."""
        head_width = self.width // self.heads
        angles = np.arange(tokens)[:, None] * 10000.0 ** (-np.arange(0, head_width, 2) / head_width)
        return np.stack([np.cos(angles), np.sin(angles)], 1).astype(np.float32)

    @contextmanager
    def _reading(self) -> Iterator[Callable[[str], Floats]]:
        """Float32 weights stay mapped from the file, so that processes share them."""
        with safe_open(self.file, "pt") as file:
            yield lambda name: file.get_tensor(f"esm.{name}").float().numpy()

    def ends(self) -> tuple[Floats, Floats, Ints]:
        """Each token's vector; the (2, width) gain and shift of the last normalisation; and the (depth, heads) slots.

        A head's slot is its place among the kept maps, or -1.
        """
        with self._reading() as read:
            words = read("embeddings.word_embeddings.weight") * _TOKEN_DROPOUT_SCALE
            norm = np.stack([read(f"encoder.emb_layer_norm_after.{part}") for part in ("weight", "bias")])
            kept = np.sort(np.argsort(-np.abs(read("contact_head.regression.weight")[0]))[:ATTENTION_HEADS])
        slots = np.full((self.depth, self.heads), -1)
        slots.flat[kept] = np.arange(ATTENTION_HEADS)
        return words, norm, slots

    def layer(self, n: int) -> dict[str, list[tuple[Floats, Floats]]]:
        """The weights and biases of a layer, under the names of NORMS and PRODUCTS."""
        with self._reading() as read:
            return {
                name: [(read(f"encoder.layer.{n}.{one}.weight"), read(f"encoder.layer.{n}.{one}.bias")) for one in own]
                for name, own in ({name: (own,) for name, own in NORMS.items()} | PRODUCTS).items()
            }
