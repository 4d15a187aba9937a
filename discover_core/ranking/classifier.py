"""The hit classifier, which `training.hits` fits. Its weights are the bundle's `judge`.

Three small networks follow one another. The first judges each alignment alone, by `names.OF_HIT`. The second sees that
beside the rest of the list (`names.OF_LIST`), and gives the hit's probabilities. The third judges each aligned pair.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from discover_core.arrays import Floats, Int8s, Ints
from discover_core.errors import DiscoverError
from discover_core.features.template import VECTOR_SCALE
from discover_core.ranking.names import OF_ALIGNED_PART

FOLD, SUPERFAMILY, ACCURACY = range(3)
"""The columns of a hit's log-odds: of the same fold, the same superfamily, and an aligned residue being in place."""
_COMPARED = 40
"""Each hit is compared with so many of the likeliest."""
_COPY = 0.9
"""Hits whose vectors have this mean cosine are copies, which lend one another no support."""


class Likeness(NamedTuple):
    """(hits, others): how two hits compare on the query residues that both align."""

    cosine: Floats
    """The mean cosine between the learned vectors that they put on those residues."""
    overlap: Floats
    """The share of the first one's pairs that those residues make."""


def likeness(vectors: Sequence[Int8s], pairs: Sequence[Ints], length: int, others: Ints) -> Likeness:
    """Of every hit to the `others`, from each one's template's `vectors` and its `pairs` with a query of `length`."""
    laid, aligned = (
        np.zeros((len(pairs), length, vectors[0].shape[1]), np.float32),
        np.zeros((len(pairs), length), np.float32),
    )
    for at, (own, one) in enumerate(zip(vectors, pairs, strict=True)):
        laid[at, one[:, 0]], aligned[at, one[:, 0]] = own[one[:, 1]], 1
    flat, shared = laid.reshape(len(pairs), -1), aligned @ aligned[others].T
    cosine = flat @ flat[others].T / (np.maximum(shared, 1) * VECTOR_SCALE**2)
    return Likeness(cosine, shared / np.maximum(aligned.sum(axis=1, keepdims=True), 1))


def likeliest(odds: Floats) -> Ints:
    """The hits that the rest are compared with, by the (hits, 3) log-odds of each alone."""
    return np.argsort(-odds[:, FOLD], kind="stable")[:_COMPARED]


def list_features(odds: Floats, others: Ints, alike: Likeness) -> Floats:
    """(hits, `names.OF_LIST`). None changes when a template is there many times."""
    cosine, overlap = alike
    rivals, likely = overlap > 0.5, expit(odds[others, FOLD])
    copies = rivals & (cosine > _COPY)
    voices = overlap * ~copies * likely
    weights = voices * likely / np.maximum(copies[others].sum(axis=1), 1)
    consensus = (weights * cosine).sum(axis=1) / (weights.sum(axis=1) + 0.15)
    best = [np.where(rivals, values[others], -np.inf).max(axis=1) for values in (*odds.T, consensus)]
    behind = [np.minimum(own - top, 0) for own, top in zip((*odds.T, consensus), best, strict=True)]
    leader = np.take_along_axis(cosine * (voices > 0), voices.argmax(axis=1)[:, None], 1)[:, 0]
    support = [(voices * cosine).max(axis=1), voices.max(axis=1), np.log1p(weights.sum(axis=1))]
    return np.column_stack([odds, consensus, leader, *support, *np.arcsinh(behind)])


def strength(odds: Floats) -> Floats:
    """What a hit's E-value rests on: the log-odds of the fold, and those of the superfamily where they speak for it."""
    return odds[:, FOLD] + np.logaddexp(0, odds[:, SUPERFAMILY])


def pair_inputs(features: Floats, odds: Floats) -> Floats:
    """What the third network reads: (n, `names.OF_PAIR`) features, and beside each row its hit's three log-odds."""
    return np.column_stack([features, np.broadcast_to(odds.clip(-6, 6), (len(features), 3))])


class Classifier:
    """Each network is an ensemble with one hidden layer, laid side by side, and with a linear term beside that."""

    def __init__(self, weights: Mapping[str, Floats]) -> None:
        if len(weights.get("relation.centre", ())) != len(OF_ALIGNED_PART):
            raise DiscoverError("the `judge` weights were fitted on other features than this DisCovER's. Retrain them.")
        self.weights = weights

    def network(self, name: str, features: Floats) -> Floats:
        """(n, outputs) log-odds. einsum's sums, unlike those of BLAS, do not depend on the other rows."""
        w = {key.removeprefix(f"{name}."): value for key, value in self.weights.items() if key.startswith(f"{name}.")}
        x = (features - w["centre"]) / w["spread"]
        hidden = np.tanh(np.einsum("nk,kh->nh", x, w["hidden"]) + w["hidden_bias"])
        return np.einsum("nh,ho->no", np.hstack([hidden, x]), w["output"]) + w["output_bias"]

    def alone(self, features: Floats) -> Floats:
        """(hits, 3) log-odds. The first two rest on the aligned part, to mean the same in a long query's domain."""
        return np.hstack(
            [self.network("relation", features[:, : len(OF_ALIGNED_PART)]), self.network("accuracy", features)]
        )

    def in_list(self, odds: Floats, others: Ints, alike: Likeness) -> Floats:
        """(hits, 3) log-odds, from those of each hit `alone` and its likeness to the `likeliest`."""
        result = odds + self.network("list", list_features(odds, others, alike))
        result[:, SUPERFAMILY] = np.minimum(result[:, SUPERFAMILY], result[:, FOLD])
        return result

    def false_rate(self, odds: Floats) -> Floats:
        """The share of templates of other folds that reach these log-odds. Past the counts, a fitted tail goes on."""
        (counted, log_rates), own = self.weights["false_rate"], strength(odds)
        tail = self.weights["false_rate_slope"][0] * np.maximum(own - counted[-1], 0)
        return np.exp(np.interp(own, counted, log_rates) - tail)

    def pairs(self, features: Floats, odds: Floats) -> tuple[Floats, Floats]:
        """For one hit's pairs: the probability that TM-align would make each too, and each one's expected accuracy.

        A pair's accuracy is its term of the TM-score. The pairs share out what the hit's own `odds` expect in all.
        """
        reliability, accuracy = expit(self.network("pair", pair_inputs(features, odds))).T
        return reliability, np.minimum(
            accuracy * (expit(odds[ACCURACY]) * len(accuracy) / max(accuracy.sum(), 1e-9)), 1
        )
