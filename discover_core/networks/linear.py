"""The language model's linear layers, in 8-bit integers where the processor is faster at those."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from discover_core.kernels.rounding import to_bytes
from discover_core.networks.hardware import has_avx, has_fast_integers

Layer = Callable[[Tensor], Tensor]


def float_layer(weights: Sequence[Tensor], bias: Tensor) -> Layer:
    """The weights' outputs lie side by side."""
    joined = torch.cat(list(weights))
    return lambda x: functional.linear(x, joined, bias)


def _rounded(parts: Sequence[Tensor], limit: int, zero: int = 0) -> tuple[Tensor, Tensor]:
    columns = zip(*(to_bytes(part.numpy(), limit, zero) for part in parts), strict=True)
    values, steps = (torch.from_numpy(np.concatenate(one) if len(one) > 1 else one[0]) for one in columns)
    return values if zero else values.view(torch.int8), steps


def _vnni_layer(weights: Sequence[Tensor], bias: Tensor) -> Layer:
    rounded, steps = _rounded(weights, 127)

    def apply(x: Tensor) -> Tensor:
        rows, scale = _rounded([x], 127)
        sums = torch._int_mm(rows, rounded.T).float().mul_(scale)
        return torch.addcmul(bias, sums, steps.T, out=sums)

    return apply


def _avx2_layer(weights: Sequence[Tensor], bias: Tensor) -> Layer:
    """Without VNNI, the sum of two products must fit 16 bits, so weights have seven."""
    rounded, steps = _rounded(weights, 63)
    packed = torch.ops.onednn.qlinear_prepack(rounded, None), steps[:, 0], torch.zeros(len(steps), dtype=torch.int64)

    def apply(x: Tensor) -> Tensor:
        rows, scale = _rounded([x], 127, 128)
        sums = torch.ops.onednn.qlinear_pointwise(rows, 1.0, 128, *packed, None, 1.0, 0, torch.float32, "none", [], "")
        return torch.addcmul(bias, sums, scale, out=sums)

    return apply


def fast_layer(weights: Sequence[Tensor], bias: Tensor) -> Layer:
    """`float_layer`, to about one part in a hundred."""
    return (_vnni_layer if has_fast_integers() else _avx2_layer if has_avx() else float_layer)(weights, bias)
