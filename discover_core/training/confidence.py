"""Fitting a model's confidence: the residues' lDDT and disorder, and then the error of each distance."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from discover_core.arrays import Floats
from discover_core.evaluation.score import lddt
from discover_core.geometry import CA, beta_carbons
from discover_core.modelling.confidence import LARGEST_ERROR, Evidence, evidence_of, predict
from discover_core.networks.hardware import best_device, to_device
from discover_core.records import Chain
from discover_core.training.cases import Case
from discover_core.training.fit import Losses, Run, Task, fit

_DISORDERED_LDDT = 0.3
"""What a disordered residue is taught to score. It has no one structure, and AlphaFold's pLDDT gives it about this."""
_HIDDEN, _ROWS, _PAIRS, _HELD_OUT = 12, 512, 2000, 6


class Example(NamedTuple):
    """A model's evidence, with (L, 2) true lDDT or NaN and disorder, and (L, L) true errors if it has a native."""

    evidence: Evidence
    residues: Floats
    errors: Floats | None


def example_of(case: Case) -> Example:
    """Only the disordered residues of a protein without a native have an lDDT to learn."""
    restraints, atoms, truth = case
    if not isinstance(truth, Chain):
        labels = np.column_stack([np.where(truth > 0.5, _DISORDERED_LDDT, np.nan), truth > 0.5])
        return Example(evidence_of(restraints, atoms), labels, None)
    built, native = (
        np.linalg.norm(beta - beta[:, None], axis=2) for beta in map(beta_carbons, (atoms, truth.backbone))
    )
    labels = np.column_stack([lddt(atoms[:, CA], truth.trace)[1], np.zeros(len(truth))])
    return Example(evidence_of(restraints, atoms), labels, np.abs(built - native).clip(max=LARGEST_ERROR))


def _residue_losses(logits: Tensor, truth: Tensor) -> Losses:
    known = truth[:, 0].isfinite()
    error = ((logits[:, 0].sigmoid() - truth[:, 0].nan_to_num()).abs() * known).sum() / known.sum().clamp(min=1)
    return {"lddt": 10 * error, "disorder": functional.binary_cross_entropy_with_logits(logits[:, 1], truth[:, 1])}


def _pair_losses(logits: Tensor, truth: Tensor) -> Losses:
    """The least cross-entropy is at the mean, which is what an average over two domains needs."""
    return {"error": 10 * functional.binary_cross_entropy_with_logits(logits, truth)}


def _fit_network(
    name: str, tables: Sequence[Floats], outputs: int, loss: Callable[[Tensor, Tensor], Losses], run: Run
) -> dict[str, Floats]:
    """Each table has a row of features and then `outputs` labels. The last sixth of them gives the learning curve."""
    torch.manual_seed(0)
    device, cut = best_device(), max(len(tables) - max(len(tables) // _HELD_OUT, 1), 1)
    rows, held_out = (np.concatenate(some, dtype=np.float32) for some in (tables[:cut], tables[cut:] or tables))
    centre, spread = rows[:, :-outputs].mean(axis=0), rows[:, :-outputs].std(axis=0) + 0.05
    network = nn.Sequential(nn.Linear(len(centre), _HIDDEN), nn.Tanh(), nn.Linear(_HIDDEN, outputs)).to(device)

    def losses(some: Floats) -> Losses:
        features, truth = (
            to_device(one, device) for one in ((some[:, :-outputs] - centre) / spread, some[:, -outputs:])
        )
        return loss(network(features), truth)

    task = Task(lambda random, _: rows[random.integers(len(rows), size=_ROWS)], losses, [held_out])
    fit(network, task, replace(run, stem=run.stem.with_name(f"{run.stem.name}-{name}")), rate=2e-2, decay=1.0)
    hidden, bias, output, output_bias = (value.detach().cpu().numpy() for value in network.parameters())
    hidden = hidden.T / spread[:, None]
    weights = {"hidden": hidden, "hidden_bias": bias - centre @ hidden, "output": output.T, "output_bias": output_bias}
    return {f"{name}.{key}": value for key, value in weights.items()}


def fit_confidence(examples: Sequence[Example], run: Run) -> dict[str, Floats]:
    """The weights of both networks of `modelling.confidence`."""
    tables = [np.hstack([one.evidence.residues, one.residues]) for one in examples]
    weights, random, tables = _fit_network("residues", tables, 2, _residue_losses, run), np.random.default_rng(0), []
    for evidence, _, errors in examples:
        if errors is not None and evidence.pairs:
            i, j = random.integers(len(errors), size=(2, _PAIRS))
            features = evidence.of_pairs(i, j, predict(evidence.residues, weights, "residues")[0])
            tables.append(np.column_stack([features, errors[i, j] / LARGEST_ERROR])[i != j])
    return weights | _fit_network("pairs", tables, 1, _pair_losses, run)
