"""The optimisation loop that all the networks share. It runs on the GPU where there is one."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from discover_core.errors import DiscoverError
from discover_core.formats.files import staged
from discover_core.networks.bundle import digest
from discover_core.networks.hardware import best_device, fast_dtype
from discover_core.work import progress

log = logging.getLogger(__name__)

T = TypeVar("T")
Losses = dict[str, Tensor]
_REPORTS, _WARM_UP, _MOMENTUM = 8, 40, 0.9
_COOLING = 0.7
"""The learning rate falls to zero over this last share of the steps."""


def mixed_precision() -> torch.autocast:
    """Run matrix products in bfloat16 where the processor has it."""
    device = best_device()
    return torch.autocast(device.type, torch.bfloat16, enabled=fast_dtype(device) == torch.bfloat16)


@dataclass(frozen=True)
class Run:
    """One network's training.

    Attributes:
        stem: `STEM.safetensors` holds the checkpoint while the run is unfinished, and `STEM.tsv` its learning curve.
        steps: how many optimiser steps to take.
        inputs: a fingerprint of all that it learns from. A checkpoint of other inputs or steps is not resumed.
    """

    stem: Path
    steps: int
    inputs: str = ""


@dataclass(frozen=True)
class Task(Generic[T]):
    """What a network learns: `draw(random, share of the steps done)` makes a batch, whose `losses` are summed.

    `validation` holds batches that it never learns from.
    """

    draw: Callable[[np.random.Generator, float], T]
    losses: Callable[[T], Losses]
    validation: Sequence[T]


def _means(rows: Sequence[Losses]) -> dict[str, float]:
    return {name: torch.stack([row[name] for row in rows]).mean().item() for name in rows[0]}


def validation_losses(network: nn.Module, task: Task[T]) -> dict[str, float]:
    """The mean of each loss over the validation batches, without dropout."""
    network.eval()
    with torch.no_grad():
        return _means([task.losses(batch) for batch in task.validation])


def _report(run: Run, step: int, training: dict[str, float], validation: dict[str, float]) -> None:
    rows = [(name, training[name], value) for name, value in validation.items()]
    log.info("step %d, training/validation: %s", step, ", ".join(f"{n} {a:.3f}/{b:.3f}" for n, a, b in rows))
    with run.stem.with_suffix(".tsv").open("a") as curve:
        curve.writelines(f"{step}\t{name}\t{a:.4f}\t{b:.4f}\n" for name, a, b in rows)
    if not np.isfinite(list(training.values())).all():
        raise DiscoverError(f"{run.stem}: the loss is no longer finite, by step {step}")


def _resume(network: nn.Module, run: Run, plan: str) -> int:
    """The step to start from."""
    checkpoint = run.stem.with_suffix(".safetensors")
    if checkpoint.exists():
        with safe_open(checkpoint, "pt") as file:
            saved = file.metadata() or {}
        if saved.get("plan") == plan:
            network.load_state_dict(load_file(checkpoint))
            log.info("Resuming %s from step %s", checkpoint, saved["step"])
            return min(int(saved["step"]), run.steps - 1)
    run.stem.parent.mkdir(parents=True, exist_ok=True)
    run.stem.with_suffix(".tsv").write_text("step\tloss\ttraining\tvalidation\n")
    return 0


def fit(network: nn.Module, task: Task[T], run: Run, *, rate: float, decay: float) -> None:
    """Train the network in place, and log its training and validation losses eight times on the way.

    An interrupted run resumes from the last of those. A finished one leaves no checkpoint, so the next starts afresh.
    Muon trains the inner matrices and AdamW the rest: in runs this short that learns far more than AdamW alone.
    """
    trained = {name: value for name, value in network.named_parameters() if value.requires_grad}
    inner = {name for name, value in trained.items() if value.ndim == 2 and ("blocks" in name or "messages" in name)}
    outer = [value for name, value in trained.items() if name not in inner]
    groups = [
        {"params": [value for value in outer if value.ndim == 2], "lr": rate / 3, "weight_decay": decay},
        {"params": [value for value in outer if value.ndim < 2], "lr": rate / 2, "weight_decay": 0},
    ]
    optimisers: list[torch.optim.Optimizer] = [torch.optim.AdamW(groups, fused=True)]
    if matrices := [trained[name] for name in sorted(inner)]:
        optimisers.append(torch.optim.Muon(matrices, rate, decay, _MOMENTUM, adjust_lr_fn="match_rms_adamw"))
    peaks = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]
    plan = digest(repr((run.steps, run.inputs, rate, decay, [v.shape for v in trained.values()])).encode())
    start, recent, checkpoint = _resume(network, run, plan), list[Losses](), run.stem.with_suffix(".safetensors")
    for step in progress(range(start, run.steps), run.stem.name, run.steps - start):
        network.train()
        torch.manual_seed(step)
        terms = task.losses(task.draw(np.random.default_rng(step), step / run.steps))
        sum(terms.values(), torch.zeros(())).backward()
        nn.utils.clip_grad_norm_(trained.values(), 1.0)
        for group, peak in peaks:
            group["lr"] = peak * min((step - start + 1) / _WARM_UP, 1, (1 - step / run.steps) / _COOLING)
        for optimiser in optimisers:
            optimiser.step()
        network.zero_grad()
        recent.append({name: value.detach() for name, value in terms.items()})
        if step * _REPORTS // run.steps < (step + 1) * _REPORTS // run.steps:
            _report(run, step + 1, _means(recent), validation_losses(network, task))
            recent.clear()
            with staged(checkpoint) as draft:
                save_file(network.state_dict(), draft, {"plan": plan, "step": str(step + 1)})
    checkpoint.unlink()
