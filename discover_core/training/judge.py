"""Fitting the judge on searches with validation queries, whose folds the other networks never saw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from discover_core.arrays import Array
from discover_core.evaluation.score import tm_score
from discover_core.evaluation.tm_align import tm_align
from discover_core.features.query import QueryFeatures
from discover_core.formats.labels import FAMILY, FOLD, SELF, SUPERFAMILY, Label
from discover_core.library.index import Library
from discover_core.methods.discover.log_odds import ReferenceAligner
from discover_core.methods.discover.vectors import learned_scorer
from discover_core.modelling.builder import sketch
from discover_core.networks.bundle import Bundle
from discover_core.ranking.classifier import Classifier, reliability_features
from discover_core.ranking.names import COVERAGE, QUERY_WIDE
from discover_core.records.stages import Window
from discover_core.training.dataset import Domain

_TAKEN = {SELF + 1: 25, FAMILY: 30, SUPERFAMILY: 40}
"""How many of stage 1's best are examined, once relatives from this level up are left out."""
_AT_RANDOM = 5
_ENSEMBLE, _HIDDEN = 4, 16
_PENALTIES = {"kinship": 1e-2, "tm": 5e-5}
"""Chosen by cross-validation. The validation domains have few folds, so kinship is easy to learn by heart."""
_PARTS = 3


@dataclass
class TrainingSearch:
    """One query's examined templates, and the truth about them."""

    templates: Array
    evidence: Array
    shared: Array
    tm: Array
    at_random: Array
    strangers: int
    """How many templates of other folds the library has; 0 for a decoy."""
    checked: list[tuple[int, Array, Array]]
    """For a row or so: its pairs' posteriors, and whether TM-align makes them too."""


def training_search(
    features: QueryFeatures, domain: Domain | None, library: Library, labels: Sequence[Label], bundle: Bundle, seed: int
) -> TrainingSearch:
    """Search with a validation domain's features, or with a decoy's."""
    random = np.random.default_rng(seed)
    shared = np.array([domain.label.shared(label) if domain else 0 for label in labels])
    if domain:
        shared[library.places[domain.chain.name]] = SELF
    order = np.argsort(-learned_scorer(features).scan(library, np.arange(len(library))), kind="stable")
    best = np.unique(
        np.concatenate([order[shared[order] < level][: count if domain else 20] for level, count in _TAKEN.items()])
    )
    templates = np.concatenate([best, random.integers(0, len(library), _AT_RANDOM)])
    aligner, chains = (
        ReferenceAligner(Window(0, features, sketch(features, bundle))),
        [library.chain(at) for at in templates],
    )
    examined = [aligner.align(chain, library.features_of(at)) for chain, at in zip(chains, templates, strict=True)]
    evidence = [one.evidence for one in examined if one.evidence]
    tm, checked = np.full(len(templates), np.nan), []
    if domain:
        native = domain.chain
        for row, (one, chain) in enumerate(zip(examined, chains, strict=True)):
            tm[row] = tm_score(chain.trace[one.pairs[:, 1]], native.trace[one.pairs[:, 0]], len(native), thorough=False)
        row = int(random.choice(np.argsort([-one.score for one in examined])[:20]))
        partner = dict(tm_align(native, chains[row])[0].pairs.tolist())
        checked.append(
            (row, evidence[row].posterior, np.array([partner.get(i) == j for i, j in examined[row].pairs.tolist()]))
        )
    at_random = np.arange(len(templates)) >= len(best)
    strangers = int((shared < FOLD).sum()) if domain else 0
    return TrainingSearch(
        templates, np.array([one.features for one in evidence]), shared[templates], tm, at_random, strangers, checked
    )


def _fit_tower(name: str, x: Array, truth: Array, weights: Array, cap: Array | float = 1.0) -> dict[str, Array]:
    """Minimise the cross-entropy of `cap * sigmoid(output)`. The ensemble's members are fitted side by side."""
    generator = torch.Generator().manual_seed(0)
    inputs, targets, chances = (torch.tensor(v, dtype=torch.float32) for v in (x, truth, weights))
    caps, size, outputs = torch.as_tensor(cap, dtype=torch.float32).expand_as(targets), x.shape[1], truth.shape[1]
    shapes = [(size, _HIDDEN), (1, _HIDDEN), (_HIDDEN, outputs), (size, outputs), (1, outputs)]
    parameters = [(0.1 * torch.randn(_ENSEMBLE, *shape, generator=generator)).requires_grad_() for shape in shapes]
    hidden, hidden_bias, output, direct, output_bias = parameters
    optimiser, steps = torch.optim.Adam(parameters, 0.01), 1500
    for step, rows in enumerate(torch.multinomial(chances, steps * 512, True, generator=generator).view(steps, -1)):
        logits = (inputs[rows] @ hidden + hidden_bias).tanh() @ output + inputs[rows] @ direct + output_bias
        predicted = (caps[rows] * logits.sigmoid()).clamp(1e-6, 1 - 1e-6)
        penalty: Tensor = sum((value**2).sum() for value in (hidden, output, 0.3 * direct)) / _ENSEMBLE  # type: ignore[assignment]
        optimiser.zero_grad()
        (
            functional.binary_cross_entropy(predicted, targets[rows].expand_as(predicted)) + _PENALTIES[name] * penalty
        ).backward()
        optimiser.param_groups[0]["lr"] = 0.01 * (1 - step / steps)
        optimiser.step()
    joined = {
        "hidden": torch.cat(list(hidden), 1),
        "hidden_bias": hidden_bias.flatten(),
        "output": torch.cat([*output, direct.sum(0)]) / _ENSEMBLE,
        "output_bias": output_bias.mean(0)[0],
    }
    return {f"{name}.{key}": value.detach().numpy() for key, value in joined.items()}


def _false_rate(searches: Sequence[TrainingSearch], folds: Sequence[Array]) -> Array:
    """(2, n): log-odds, and the log share of strangers that reach them.

    The top of the curve is counted among stage 1's best, and the bulk among templates drawn at random.
    """
    real = [(search, fold) for search, fold in zip(searches, folds, strict=True) if search.strangers]
    top, drawn = (
        np.concatenate([f[(t.shared < FOLD) & (t.at_random == flag)] for t, f in real]) for flag in (False, True)
    )
    odds = np.linspace(drawn.min(), np.sort(top)[-min(10, len(top))], 60)
    counted, sampled = (np.count_nonzero(values >= odds[:, None], axis=1) for values in (top, drawn))
    rates = np.maximum(counted / sum(t.strangers for t, _ in real), np.where(sampled >= 10, sampled / len(drawn), 0))
    return np.stack([odds, np.log(rates)])


def _logistic_regression(x: Array, truth: Array) -> Array:
    coefficients = np.zeros(x.shape[1])
    for _ in range(20):
        p = 1 / (1 + np.exp(-x @ coefficients))
        coefficients += np.linalg.solve(
            x.T * (p * (1 - p)) @ x + np.eye(len(coefficients)), x.T @ (truth - p) - coefficients
        )
    return coefficients


def _fit_towers(searches: Sequence[TrainingSearch], importance: Array) -> dict[str, Array]:
    evidence, shared, tm = (
        np.concatenate([getattr(t, name) for t in searches]) for name in ("evidence", "shared", "tm")
    )
    rows = np.repeat(importance, [len(search.tm) for search in searches])
    weights = {"centre": evidence.mean(axis=0), "spread": evidence.std(axis=0) + 1e-3}
    x, known = (evidence - weights["centre"]) / weights["spread"], np.isfinite(tm)
    weights |= _fit_tower("kinship", x[:, :-QUERY_WIDE], shared[:, None] >= [FOLD, SUPERFAMILY], rows)
    tm = np.where(known, tm, np.minimum(0.17, evidence[:, COVERAGE] / 3))  # Unrelated structures score about 0.17.
    return weights | _fit_tower("tm", x, tm[:, None], rows * (0.1 + tm), evidence[:, COVERAGE, None])


def fit_judge(searches: Sequence[TrainingSearch], importance: Array, groups: Array) -> dict[str, Array]:
    """The judge's weights, given each search's importance and a number for its query's fold.

    The calibration curves are counted on verdicts of towers that did not see the query's fold.
    """
    folds: list[Array] = [np.zeros(0)] * len(searches)
    for part in range(_PARTS):
        held = groups % _PARTS == part
        judge = Classifier(_fit_towers([searches[at] for at in np.flatnonzero(~held).tolist()], importance[~held]))
        for at in np.flatnonzero(held).tolist():
            folds[at] = judge(searches[at].evidence).fold
    checked = [
        (reliability_features(p, fold[row]), right)
        for t, fold in zip(searches, folds, strict=True)
        for row, p, right in t.checked
    ]
    clues, right = (np.concatenate(part) for part in zip(*checked, strict=True))
    curves = {"false_rate": _false_rate(searches, folds), "reliability": _logistic_regression(clues, right)}
    return _fit_towers(searches, importance) | curves
