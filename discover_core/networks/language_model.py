"""ESM-2, run for the two things we read from it: hidden states and a few attention maps.

The forward pass is written out, rather than taken from transformers, so that only the maps we use
are ever formed (all 660 of a 2,000-residue query would take 10 GB), so that the matrix products
can run in 8-bit integers, and so that start-up stays short. The tests hold it to transformers.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor
from torch.nn import functional

from discover_core.errors import DiscoverError
from discover_core.networks.bundle import locate
from discover_core.networks.hardware import best_device, fast_dtype
from discover_core.networks.linear import Layer, fast_layer, float_layer
from discover_core.windows import windows

ATTENTION_HEADS = 64
"""How many maps are kept: those that ESM-2's own contact head weighs most."""

_TOKEN_DROPOUT_SCALE = 1 - 0.15 * 0.8
_CACHED_CELLS = 250_000


@dataclass(frozen=True)
class Embedding:
    """What the language model says of one sequence of L residues."""

    states: Tensor
    """(L, 2 * width) float16: the normalised states three quarters of the way up, and at the top."""
    attention: Tensor
    """(L, L, ATTENTION_HEADS) uint8: 255 times the fourth root of the attention weight."""


class LanguageModel:
    """A frozen ESM-2 of any size, given by name or folder, on the chosen device."""

    def __init__(self, name: str, device: str = "auto", *, exact: bool = False) -> None:
        """`exact` keeps float32 on processors whose 8-bit instructions would otherwise be used."""
        self.device = best_device(device)
        exact = exact or self.device.type != "cpu"
        self.dtype = torch.float32 if exact else fast_dtype()
        try:
            self._load(name, float_layer if exact else fast_layer)
        except (OSError, KeyError, ValueError, SafetensorError) as error:
            raise DiscoverError(f"{name} does not hold an ESM-2 model: {error}") from error

    def _load(self, name: str, make_layer: Callable[[Sequence[Tensor], Tensor], Layer]) -> None:
        config = json.loads(locate(name, "config.json").read_text())
        self.width, self.heads = config["hidden_size"], config["num_attention_heads"]
        self.tokens = {token: i for i, token in enumerate(locate(name, "vocab.txt").read_text().split())}
        with safe_open(locate(name, "model.safetensors"), "pt", device=str(self.device)) as file:

            def read(name: str) -> tuple[Tensor, Tensor]:
                return file.get_tensor(f"esm.{name}.weight").float(), file.get_tensor(f"esm.{name}.bias").float()

            def layer(*names: str) -> Layer:
                weights, biases = zip(*map(read, names), strict=True)
                return make_layer(weights, torch.cat(biases))

            self.words = file.get_tensor("esm.embeddings.word_embeddings.weight") * _TOKEN_DROPOUT_SCALE
            self.final_norm = read("encoder.emb_layer_norm_after")
            self.layers = [
                (
                    read(f"{at}.attention.LayerNorm"),
                    layer(*(f"{at}.attention.self.{part}" for part in ("query", "key", "value"))),
                    layer(f"{at}.attention.output.dense"),
                    read(f"{at}.LayerNorm"),
                    layer(f"{at}.intermediate.dense"),
                    layer(f"{at}.output.dense"),
                )
                for at in (f"encoder.layer.{n}" for n in range(config["num_hidden_layers"]))
            ]
            importance = read("contact_head.regression")[0][0].abs()
        self.kept = importance.topk(ATTENTION_HEADS).indices.sort().values
        """The kept maps, numbered layer * heads + head."""

    @torch.inference_mode()
    def embed(self, sequence: Sequence[str]) -> Embedding:
        """Run the model on one sequence. A longer one than it was trained on goes through in overlapping windows.

        Each residue then takes its states from the window in which it lies furthest from an end, and two residues that
        share no window pay each other no attention.
        """
        if len(spans := windows(len(sequence))) == 1:
            return self._embed(sequence)
        states = torch.empty(len(sequence), 2 * self.width, dtype=torch.half, device=self.device)
        attention = torch.zeros(len(sequence), len(sequence), ATTENTION_HEADS, dtype=torch.uint8, device=self.device)
        reached = 0
        for first, last in spans:
            part, middle = self._embed(sequence[first:last]), (first + reached) // 2
            states[middle:last], attention[first:last, first:last] = part.states[middle - first :], part.attention
            reached = last
        return Embedding(states, attention)

    def _embed(self, sequence: Sequence[str]) -> Embedding:
        tokens = [self.tokens[token] for token in ("<cls>", *sequence, "<eos>")]
        size, head_width = len(tokens), self.width // self.heads
        x = self.words[tokens]
        frequencies = 10000.0 ** (-torch.arange(0, head_width, 2, device=self.device) / head_width)
        angles = torch.arange(size, device=self.device)[:, None] * frequencies
        cos, sin = angles.cos().repeat(1, 2), torch.cat([-angles.sin(), angles.sin()], 1)
        maps, states, at_once = [], [], max(_CACHED_CELLS // size**2, 1)
        for n, (norm1, project, merge, norm2, expand, contract) in enumerate(self.layers):
            parts = project(functional.layer_norm(x, (self.width,), *norm1))
            parts = parts.view(size, 3, self.heads, head_width).permute(1, 2, 0, 3)
            query, key = parts[:2].roll(head_width // 2, -1).mul_(sin).addcmul_(parts[:2], cos)
            query *= head_width**-0.5
            for head in self.kept[self.kept // self.heads == n] % self.heads:
                weights = (query[head] @ key[head].T).softmax(-1)[1:-1, 1:-1]
                maps.append(weights.sqrt().sqrt_().mul_(255).round_().to(torch.uint8))
            # A few heads at a time stay in cache, which on a CPU is twice as fast as torch's fused attention.
            groups = (part.to(self.dtype).contiguous().split(at_once) for part in (query, key, parts[2]))
            mixed = torch.cat([(q @ k.mT).softmax(-1) @ v for q, k, v in zip(*groups, strict=True)])
            x = merge(mixed.transpose(0, 1).reshape(size, self.width).float()).add_(x)
            x = contract(functional.gelu(expand(functional.layer_norm(x, (self.width,), *norm2)))).add_(x)
            if n + 1 == len(self.layers) * 3 // 4:
                states.append(functional.layer_norm(x, (self.width,)))
        states.append(functional.layer_norm(x, (self.width,), *self.final_norm))
        return Embedding(torch.cat(states, 1)[1:-1].half(), torch.stack(maps).permute(1, 2, 0).contiguous())
