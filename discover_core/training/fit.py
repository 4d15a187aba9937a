"""The optimisation loop that all the networks share."""

import logging
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from discover_core.formats.files import staged
from discover_core.networks.hardware import fast_dtype
from discover_core.work import progress

log = logging.getLogger(__name__)

Losses = dict[str, Tensor]
_REPORT_EVERY = 100


def mixed_precision() -> torch.autocast:
    """Run matrix products in bfloat16 where the processor has it."""
    return torch.autocast("cpu", torch.bfloat16, enabled=fast_dtype() == torch.bfloat16)


def fit(
    network: nn.Module,
    losses: Callable[[np.random.Generator, float], Losses],
    steps: int,
    checkpoint: Path,
    *,
    rate: float,
    decay: float,
) -> None:
    """Minimise the sum of `losses(random, share of the steps done)`, resuming from the checkpoint if it exists.

    Muon trains the inner matrices and AdamW the rest: in runs this short that learns far more than AdamW alone.
    """
    trained = {name: value for name, value in network.named_parameters() if value.requires_grad}
    inner = {name for name, value in trained.items() if value.ndim == 2 and ("blocks" in name or "messages" in name)}
    optimisers = [
        torch.optim.Muon([trained[n] for n in sorted(inner)], rate, decay, 0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(
            [v for n, v in trained.items() if n not in inner and v.ndim == 2], rate / 3, weight_decay=decay, fused=True
        ),
        torch.optim.AdamW([v for v in trained.values() if v.ndim < 2], rate / 2, weight_decay=0, fused=True),
    ]
    peaks = [optimiser.param_groups[0]["lr"] for optimiser in optimisers]
    start = 0
    if checkpoint.exists():
        state = load_file(checkpoint)
        start = int(state.pop("step"))
        network.load_state_dict(state)
    network.train()
    recent = defaultdict(list)
    for step in progress(range(start, steps), checkpoint.stem, steps - start):
        torch.manual_seed(step)
        terms = losses(np.random.default_rng(step), step / steps)
        torch.stack(list(terms.values())).sum().backward()
        nn.utils.clip_grad_norm_(trained.values(), 1.0)
        for optimiser, peak in zip(optimisers, peaks, strict=True):
            optimiser.param_groups[0]["lr"] = peak * min((step - start + 1) / 40, 1, (1 - step / steps) / 0.7)
            optimiser.step()
            optimiser.zero_grad()
        for name, value in terms.items():
            recent[name].append(value.item())
        if (step + 1) % _REPORT_EVERY == 0:
            log.info("step %d: %s", step + 1, ", ".join(f"{k} {np.mean(v):.3f}" for k, v in recent.items()))
            recent.clear()
            with staged(checkpoint) as draft:
                save_file(network.state_dict() | {"step": torch.tensor(step + 1)}, draft)
    network.eval()
