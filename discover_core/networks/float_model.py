"""ESM-2 in torch and float32: for a GPU, for processors other than x86, and as the measure of the integer model."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from discover_core.networks.checkpoint import Checkpoint

_CACHED_CELLS = 250_000


class FloatModel:
    """The forward pass, for several sequences at once."""

    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        self.checkpoint, self.device = checkpoint, device
        words, last_norm, self.slots = checkpoint.ends()
        tensor = partial(torch.as_tensor, device=device)
        self.words, self.last_norm = tensor(words), (tensor(last_norm[0]), tensor(last_norm[1]))
        self.layers = [
            {
                name: [(tensor(weight), tensor(bias)) for weight, bias in pairs]
                for name, pairs in checkpoint.layer(n).items()
            }
            for n in range(checkpoint.depth)
        ]

    def _attend(self, n: int, parts: Tensor, maps: list[Tensor]) -> Tensor:
        """Layer n's attention within one sequence, from its (T, 3, heads, width) parts. Its kept maps join `maps`."""
        query, key, value = parts.permute(1, 2, 0, 3).contiguous()
        for head in np.flatnonzero(self.slots[n] >= 0).tolist():
            weights = (query[head] @ key[head].T).softmax(-1)[1:-1, 1:-1]
            maps.append(weights.sqrt().sqrt_().mul_(255).round_().to(torch.uint8))
        # A few heads at a time stay in cache, which on a CPU is twice as fast as torch's fused attention.
        at_once = max(_CACHED_CELLS // len(parts) ** 2, 1) if self.device.type == "cpu" else len(query)
        groups = zip(*(part.split(at_once) for part in (query, key, value)), strict=True)
        return torch.cat([(q @ k.mT).softmax(-1) @ v for q, k, v in groups]).transpose(0, 1).flatten(1)

    @torch.inference_mode()
    def __call__(self, sequences: Sequence[str]) -> list[tuple[Tensor, Tensor]]:
        """The `states` and `attention` of each `Embedding`. The sequences lie end to end, so none is padded."""
        model = self.checkpoint
        tokens = [model.tokens(sequence) for sequence in sequences]
        sizes, shape, head_width = list(map(len, tokens)), (model.width,), model.width // model.heads
        x = self.words[[token for own in tokens for token in own]]
        turns = torch.as_tensor(np.concatenate([model.turns(size) for size in sizes]), device=self.device)
        cos, sin = turns[:, None, None].unbind(3)
        cos, sin = torch.cat([cos, cos], 3), torch.cat([-sin, sin], 3)
        maps: list[list[Tensor]] = [[] for _ in sequences]
        for n, layer in enumerate(self.layers):
            normalised = functional.layer_norm(x, shape, *layer["before_attention"][0])
            parts = torch.stack([functional.linear(normalised, *one) for one in layer["project"]], 1)
            parts = parts.view(len(x), 3, model.heads, head_width)
            parts[:, :2] = parts[:, :2].roll(head_width // 2, -1).mul_(sin).addcmul_(parts[:, :2], cos)
            parts[:, 0] *= head_width**-0.5
            mixed = torch.cat([self._attend(n, *one) for one in zip(parts.split(sizes), maps, strict=True)])
            x = functional.linear(mixed, *layer["merge"][0]).add_(x)
            normalised = functional.layer_norm(x, shape, *layer["before_expanding"][0])
            hidden = functional.gelu(functional.linear(normalised, *layer["expand"][0]))
            x = functional.linear(hidden, *layer["contract"][0]).add_(x)
            if n == model.middle:
                middle = functional.layer_norm(x, shape)
        states = torch.cat([middle, functional.layer_norm(x, shape, *self.last_norm)], 1).half()
        return [
            (own[1:-1], torch.stack(kept).permute(1, 2, 0).contiguous())
            for own, kept in zip(states.split(sizes), maps, strict=True)
        ]
