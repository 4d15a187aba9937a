"""Training the second pass, on the first pass's predictions and the real search's templates."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from discover_core.alphabet import encode
from discover_core.arrays import Ints
from discover_core.features.query import PER_NAT
from discover_core.networks.hardware import best_device
from discover_core.networks.pair_maps import pair_bins
from discover_core.networks.second_pass import TRAITS, Evidence, LaidOut, SecondPass, lay_out
from discover_core.ranking.selection import uniform_template
from discover_core.records.stages import BuildTemplate
from discover_core.training.crops import GROWING, Cropper, Crops, Sample, square_of, stacked, whole
from discover_core.training.dataset import Protein
from discover_core.training.fit import Losses, Run, Task, fit, mixed_precision

_MOST_TEMPLATES, _FEWEST_PAIRS = 6, 20
_SHARES = {"usual": 0.72, "none": 0.04, "first": 0.06, "uniform": 0.1, "partial": 0.08}
"""How often a step sees the search's templates, none, the first alone, one as `paper` gives it, or parts of them."""
_SMALL_MODEL_SHARE = 0.15


class Searched(NamedTuple):
    """One chain's result."""

    predictions: Sequence[Path]
    """The files of `QueryFeatures.pairs`: the usual language model's, and last the smallest's."""
    templates: Sequence[BuildTemplate]


def _shortened(template: BuildTemplate, cut: float) -> BuildTemplate:
    """Only its pairs before this share of the query, or for a negative share those after, as of one domain."""
    pairs = template.alignment.pairs
    kept = (pairs[:, 0] < abs(cut) * len(template.alignment.query)) == (cut > 0)
    if kept.sum() < _FEWEST_PAIRS:
        return template
    alignment, expected = replace(template.alignment, pairs=pairs[kept]), template.expected_tm * kept.mean()
    return replace(template, alignment=alignment, reliability=template.reliability[kept], expected_tm=expected)


def _shown(templates: Sequence[BuildTemplate], kind: str, random: np.random.Generator) -> Sequence[BuildTemplate]:
    if kind == "uniform" and templates:
        one = templates[int(random.integers(len(templates)))]
        return [uniform_template(one.chain, one.alignment)]
    if kind == "partial":
        cut = random.uniform(0.3, 0.7) * random.choice([-1, 1])
        return [_shortened(one, cut) for one in templates[:_MOST_TEMPLATES]]
    return templates[: {"none": 0, "first": 1}.get(kind, _MOST_TEMPLATES)]


@lru_cache(20_000)
def _laid_out(template: BuildTemplate, prediction: Path) -> LaidOut:
    return lay_out(template, np.load(prediction, mmap_mode="r"))


def _slot(templates: Sequence[Sequence[LaidOut]], at: int, residues: Ints) -> tuple[torch.Tensor, torch.Tensor]:
    """Each crop's template of this rank, or nothing aligned where it has fewer."""
    size = residues.shape[1]
    empty = LaidOut(np.full((size, 4, 3), np.nan, np.float32), np.zeros((size, len(TRAITS)), np.float32))
    cropped = [
        LaidOut(*(part[kept] for part in own[at])) if at < len(own) else empty
        for own, kept in zip(templates, residues, strict=True)
    ]
    return stacked([pair_bins(one.backbone) for one in cropped]), stacked([one.traits for one in cropped])


def _evidence(crops: Crops, searched: Mapping[Protein, Searched], *, varied: bool) -> Evidence:
    random, pairs, templates = np.random.default_rng(crops.seed), [], []
    kind = str(random.choice(list(_SHARES), p=list(_SHARES.values()))) if varied else "usual"
    for protein, residues in crops:
        predictions, found = searched[protein]
        path = predictions[-1 if varied and random.random() < _SMALL_MODEL_SHARE else 0]
        pairs.append(square_of(path, residues))
        templates.append([_laid_out(one, path) for one in _shown(found, kind, random)])
    letters = stacked([encode(protein.sequence)[residues].astype(int) for protein, residues in crops])
    slots = [_slot(templates, at, crops.residues) for at in range(max(map(len, templates)))]
    return Evidence(letters, stacked(list(crops.residues)), stacked(pairs), slots)


def train_second_pass(
    train: Sequence[Protein], valid: Sequence[Protein], searched: Mapping[Protein, Searched], run: Run
) -> SecondPass:
    """Minimise the cross-entropy of the true bins. The losses are logged as differences from the first pass's."""
    torch.manual_seed(0)
    network = SecondPass()

    def losses(crops: Crops) -> Losses:
        evidence, sample = _evidence(crops, searched, varied=network.training), Sample(crops)
        first = sample.rows(evidence.first)
        with mixed_precision():
            trunk, votes = network(evidence)
            logits = network.logits(sample.rows(trunk), sample.rows(trunk, back=True), first, sample.rows(votes))
        before = sample.losses(first / -PER_NAT)
        return {name: value - before[name] for name, value in sample.losses(logits).items()}

    fit(network.to(best_device()), Task(Cropper(train, GROWING), losses, whole(valid)), run, rate=3e-3, decay=0.05)
    return network
