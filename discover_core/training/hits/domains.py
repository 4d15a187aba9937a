"""Fitting the domain parser on predicted contacts, and measuring a parse against the truth."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from discover_core.arrays import Floats, Ints
from discover_core.ranking.parser import CUT_FEATURES, Cut, cut_up, has_fold
from discover_core.training.hits.queries import FOLDLESS, TrainingQuery

_FOLD_CONTACTS = (0.1, 0.2, 0.3, 0.5, 0.8, 1.2, 1.8)
_IMPORTANCE = {"chain": 1.0, "fusion": 0.5, "repeat": 0.5, "tails": 0.3, "domain": 0.1}
"""By kind of query. SCOPe's domains count little, since CATH, whose cuts we want, divides many of them."""
_LOSS_OF_A_CUT = 0.9
"""How much worse it is to miss a boundary than to add one. Most chains have none, and users come for those that do."""
_LOSS_OF_A_DOMAIN = 8
"""How much worse it is to set a domain's residue aside than to keep one that has no fold."""


def _separates(cut: Cut, truth: Ints) -> bool:
    """Whether each side has most of some true domain."""
    own, other = (np.bincount(truth[side][truth[side] >= 0], minlength=truth.max() + 1) for side in cut.sides)
    return bool((own > 2 * other).any() and (other > 2 * own).any())


def fit_parser(queries: Sequence[TrainingQuery], contacts: Sequence[Floats]) -> dict[str, Floats]:
    """The parser's weights, from each query's predicted contacts."""
    examples = [(query, own) for query, own in zip(queries, contacts, strict=True) if query.kind in _IMPORTANCE]

    def misjudged(least: float) -> float:
        truth, folded = (
            np.concatenate(x) for x in zip(*((q.domains, has_fold(own, least)) for q, own in examples), strict=True)
        )
        return (
            folded[truth == FOLDLESS].sum() / max((truth == FOLDLESS).sum(), 1)
            + _LOSS_OF_A_DOMAIN * (~folded[truth >= 0]).mean()
        )

    least, rows = min(_FOLD_CONTACTS, key=misjudged), []
    for query, own in examples:

        def accept(cut: Cut, query: TrainingQuery = query) -> bool:
            rows.append((*cut.features, _separates(cut, query.domains), _IMPORTANCE[query.kind]))
            return bool(rows[-1][-2])

        cut_up(own, np.flatnonzero(has_fold(own, least)), accept)
    table = np.array(rows, float).reshape(-1, len(CUT_FEATURES) + 2)
    features, truth, weights = table[:, :-2], table[:, -2], table[:, -1] * (1 + _LOSS_OF_A_CUT * table[:, -2])

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        odds, penalty = features @ coefficients, 0.02 * np.r_[0.01, np.ones(len(coefficients) - 1)] * coefficients
        value = weights @ (np.logaddexp(0, odds) - truth * odds) + penalty @ coefficients
        return value, features.T @ (weights * (expit(odds) - truth)) + 2 * penalty

    return {"fold": np.array([least]), "cut": minimize(loss, np.zeros(len(CUT_FEATURES)), jac=True).x}
