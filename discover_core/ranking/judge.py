"""Saying how far each alignment of a search can be trusted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from discover_core.arrays import Floats, Int8s
from discover_core.ranking.classifier import ACCURACY, FOLD, SUPERFAMILY, Classifier, likeliest, likeness
from discover_core.records import Hit
from discover_core.records.stages import Evidence

_LONG_GAP, _STRAY = 25, 0.12
"""In query residues, and the mean reliability under which a piece is a stray."""


def without_strays(hit: Hit, accuracy: Floats) -> tuple[Hit, Floats]:
    """Without end pieces that are almost surely wrong and lie past a long gap. They would stretch its range far."""
    pairs = hit.alignment.pairs
    pieces = np.split(np.arange(len(pairs)), np.flatnonzero(np.diff(pairs[:, 0]) > _LONG_GAP) + 1)
    sound = [piece for piece in pieces if len(piece) and hit.reliability[piece].mean() >= _STRAY]
    if not sound or len(sound) == len(pieces):
        return hit, accuracy
    kept = slice(sound[0][0], sound[-1][-1] + 1)
    alignment, expected = replace(hit.alignment, pairs=pairs[kept]), accuracy[kept].sum() / len(hit.alignment.query)
    trimmed = replace(hit, alignment=alignment, reliability=hit.reliability[kept], expected_tm=float(expected))
    return trimmed, accuracy[kept]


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
