"""The trunk of both pair networks: it refines a vector for each pair of residues.

Maps are (batch, L, L, width). Every weight matrix is two-dimensional, convolutions' too, as the optimiser wants.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

NEAR = 32
"""Separations along the chain are told apart up to this."""
_SIDES = 16


def norm(x: Tensor) -> Tensor:
    """Layer normalisation without weights of its own."""
    return functional.layer_norm(x, x.shape[-1:])


def zeroed(layer: nn.Linear) -> nn.Linear:
    """The layer with its weights at zero, so that a residual branch starts as the identity."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class _PairBlock(nn.Module):
    """A triangle update, which joins (i, k) and (j, k) into (i, j), then a dilated convolution."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.sides, self.join = nn.Linear(width, 4 * _SIDES), zeroed(nn.Linear(_SIDES, width))
        self.window, self.contract = nn.Linear(9 * width, width), zeroed(nn.Linear(width, width))

    def _triangles(self, rows: Tensor, length: int) -> Tensor:
        sides = torch.addmm(self.sides.bias[:, None], self.sides.weight, rows.T)
        left, right = functional.glu(sides, 0).view(2, -1, length, length)
        joined = (left @ right.mT).view(_SIDES, -1)
        scale = ((joined * joined).mean(0) + 1e-3).rsqrt()  # Keeps the scale free of the length.
        return self.join((joined * scale).T)

    def forward(self, x: Tensor) -> Tensor:
        rows = self._triangles(x.flatten(0, 2), x.shape[1]).add_(x.flatten(0, 2))
        weight = self.window.weight.view(x.shape[3], 3, 3, -1).permute(0, 3, 1, 2)
        image = rows.view(x.shape).permute(0, 3, 1, 2)
        image = functional.conv2d(image, weight, self.window.bias, padding=self.dilation, dilation=self.dilation)
        return self.contract(image.relu_().permute(0, 2, 3, 1).flatten(0, 2)).add_(rows).view(x.shape)


class Trunk(nn.Module):
    """What the two passes share. Each adds the layers that read its own inputs."""

    def __init__(self, singles: int, width: int, dilations: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.single, self.offset = nn.Linear(singles, 4 * width), nn.Embedding(2 * NEAR + 1, width)
        nn.init.normal_(self.offset.weight, std=0.3)
        self.blocks = nn.Sequential(*(_PairBlock(width, dilation) for dilation in dilations))
        self.output = nn.Linear(width, outputs)

    def refine(self, pairs: Tensor, singles: Tensor, positions: Tensor) -> Tensor:
        """Add an embedding of j - i, and a sum and a product of what the two residues hold. Then run the blocks."""
        row, column, left, right = (0.5 * self.single(norm(singles))).chunk(4, 2)
        apart = (positions[:, None] - positions[:, :, None]).clamp_(-NEAR, NEAR).add_(NEAR)
        x = self.offset(apart).to(pairs.dtype).add_(pairs).add_(row[:, :, None]).add_(column[:, None])
        return norm(self.blocks(x.addcmul_(left[:, :, None], 2 * right[:, None])))

    def read_out(self, forth: Tensor, back: Tensor, symmetric: int) -> Tensor:
        """The outputs of some pairs (i, j), from their rows and those of (j, i). The first so many are symmetric."""
        weight, bias = self.output.weight, self.output.bias
        both = functional.linear(forth + back, weight[:symmetric], 2 * bias[:symmetric])
        return torch.cat([both, functional.linear(forth, weight[symmetric:], bias[symmetric:])], 1)
