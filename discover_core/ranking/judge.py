"""Saying how far each alignment can be trusted, and putting the hits in order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from discover_core.arrays import Floats, Int8s, Ints
from discover_core.features.template import VECTOR_SCALE
from discover_core.ranking.classifier import Classifier, Outputs
from discover_core.records import CONFIDENT, Alignment
from discover_core.records.stages import Evidence

# These were chosen on the validation folds.
_RELATED_BONUS, _RELATED_FROM = 3, 1.5
"""The classifier's odds level off near 100 to 1. Past these log-odds, plain sequence similarity raises them further."""
_RANK_PENALTY, _RANK_FROM = 0.58, 10
"""The classifier was fitted near the top of stage 1. A hit from further down is right less often."""
_TM_WEIGHT, _FOLD_WEIGHT, _SUPERFAMILY_WEIGHT, _CONSENSUS_WEIGHT = 10, 0.6, 0.05, 25
_IDENTITY_FROM = 0.2
"""The classifier saw no relatives between 40% and 100% identity, so identity above this adds to the expected TM."""
_CONSENSUS_PRIOR = 20


class Confidence(NamedTuple):
    """For each alignment of a search."""

    probability: Floats
    evalue: Floats
    outputs: Outputs
    """The classifier's, for the method's own alignments."""
    reliability: list[Floats]
    """Of each aligned pair."""


def confidence(classifier: Classifier, evidence: Sequence[Evidence], ranks: Ints, searched: int) -> Confidence:
    """Judge the alignments of one search among `searched` templates.

    `ranks` holds each template's place in the default method's stage 1, counted from 1.
    """
    outputs = classifier(np.array([one.features for one in evidence]))
    fold = classifier(np.array([one.reference_features for one in evidence])).fold
    odds = fold + _RELATED_BONUS * np.array([one.closeness for one in evidence]) * np.maximum(fold - _RELATED_FROM, 0)
    evalues = searched * classifier.false_rate(odds)
    odds -= _RANK_PENALTY * np.log(np.maximum(ranks / _RANK_FROM, 1))
    reliability = [classifier.reliability(one.posterior, own) for one, own in zip(evidence, outputs.fold, strict=True)]
    return Confidence(expit(odds), evalues, outputs, reliability)


def consensus(vectors: Sequence[Int8s], pairs: Sequence[Ints], weights: Floats, length: int) -> Floats:
    """How like the other hits each hit is: the mean cosine between its vectors and theirs on the same query residues.

    For each hit, `vectors` holds its template's learned vectors and `pairs` its alignment to a query of this `length`.
    The others count by their `weights`, and a few more cosines of zero keep a little evidence from counting much.
    """
    aligned = [(one[:, 0], own[one[:, 1]]) for own, one in zip(vectors, pairs, strict=True)]
    sums, totals = np.zeros((length, vectors[0].shape[1])), np.zeros(length)
    for (i, own), weight in zip(aligned, weights, strict=True):
        sums[i] += weight * own
        totals[i] += weight
    means = [
        ((sums[i] - weight * own) * own).sum() / ((totals[i] - weight).sum() + _CONSENSUS_PRIOR)
        for (i, own), weight in zip(aligned, weights, strict=True)
    ]
    return np.array(means) / VECTOR_SCALE**2


def combined_scores(outputs: Outputs, probability: Floats, identical: Floats, likeness: Floats) -> Floats:
    """The scores of `ranking=learned`, from the share of the query that is `identical` in each hit and its `consensus`.

    The template that promises the best model is lifted to the top. The others go mostly by their odds of sharing the
    fold, and the doubtful ones also by their likeness to the likely hits.
    """
    as_template = _TM_WEIGHT * (outputs.expected_tm + np.maximum(identical - _IDENTITY_FROM, 0))
    alone = as_template + _FOLD_WEIGHT * outputs.fold
    first = np.argmax(as_template + _SUPERFAMILY_WEIGHT * outputs.superfamily)
    scores = alone - _CONSENSUS_WEIGHT * (likeness.max() - likeness) * (probability < CONFIDENT)
    scores[first] = alone.max() + 0.01 * (alone[first] < alone.max())
    return scores


def learned_scores(
    judged: Confidence, alignments: Sequence[Alignment], evidence: Sequence[Evidence], vectors: Sequence[Int8s]
) -> Floats:
    """`combined_scores` of one search's alignments, given each template's learned vectors."""
    length = len(alignments[0].query)
    identical = np.array([a.identical @ one.posterior for a, one in zip(alignments, evidence, strict=True)])
    likeness = consensus(vectors, [alignment.pairs for alignment in alignments], judged.probability**2, length)
    return combined_scores(judged.outputs, judged.probability, identical / length, likeness)
