"""Saying how far each alignment of a search can be trusted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from discover_core.arrays import Floats, Int8s
from discover_core.ranking.classifier import ACCURACY, FOLD, SUPERFAMILY, Classifier, likeliest, likeness
from discover_core.records import Hit
from discover_core.records.stages import Evidence


def judged_hits(
    hits: Sequence[Hit], evidence: Sequence[Evidence], vectors: Sequence[Int8s], classifier: Classifier, searched: int
) -> tuple[list[Hit], list[Floats]]:
    """The hits of one search among `searched` templates with their confidence, and their pairs' expected accuracies.

    `vectors` holds each template's learned vectors. An aligner's own reliabilities are kept.
    """
    length, alone = (
        len(hits[0].alignment.query),
        classifier.alone(np.array([one.reference_features for one in evidence])),
    )
    others = likeliest(alone)
    alike = likeness(vectors, [one.reference_pairs for one in evidence], length, others)
    odds = classifier.in_list(alone, others, alike)
    own = classifier.network("accuracy", np.array([one.features for one in evidence]))[:, 0]
    odds[:, ACCURACY] += own - alone[:, ACCURACY]  # Nothing, unless the alignments are another aligner's.
    chances, evalues, judged, accuracies = expit(odds), searched * classifier.false_rate(odds), [], []
    for at, hit in enumerate(hits):
        reliability, accuracy = classifier.pairs(evidence[at].pair_features, odds[at])
        accuracies.append(accuracy)
        judged.append(
            replace(
                hit,
                probability=float(chances[at, FOLD]),
                related=float(chances[at, SUPERFAMILY]),
                evalue=float(evalues[at]),
                expected_tm=float(accuracy.sum() / length),
                reliability=reliability if np.isnan(hit.reliability).all() else hit.reliability,
            )
        )
    return judged, accuracies
