"""Stage 2: align the shortlist with geometry, rank it, and say how far each hit can be trusted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from discover_core.arrays import Array
from discover_core.features.query import QueryFeatures
from discover_core.features.template import VECTOR_SCALE, TemplateFeatures
from discover_core.kernels.scan import VECTOR_SIZE
from discover_core.methods.discover.log_odds import LogOdds
from discover_core.methods.paper.equation6 import Equation6
from discover_core.methods.treecrf.crf import TreeCrf
from discover_core.networks.bundle import Bundle
from discover_core.ranking.classifier import Judge, Verdict
from discover_core.ranking.features import Witness
from discover_core.records import CONFIDENT, Alignment, Chain, Hit
from discover_core.search.stage1 import Scorer, per_column, z_scores
from discover_core.settings import METHODS, Settings
from discover_core.work import in_threads

Template = tuple[Chain, TemplateFeatures]


class Examined(NamedTuple):
    """An alignment, and what the default method's model makes of it."""

    raw: float
    pairs: Array
    posterior: Array
    evidence: Array
    kinship: Array
    """The evidence of the default method's own alignment, for which alone the odds of the fold are calibrated."""
    closeness: float
    reliability: Array | None = None
    """The aligner's own, if it has any."""


class Examiner:
    """Aligns as the settings say. The evidence comes from the default settings, on which the judge was fitted."""

    def __init__(self, features: QueryFeatures, sketch: Array, settings: Settings, bundle: Bundle) -> None:
        self.reference, self.witness = LogOdds(features, sketch, METHODS["discover"]), Witness(features, sketch)
        self.aligner: LogOdds | Equation6 | Scorer | TreeCrf
        if settings.pair_score == "log-odds":
            same = all(getattr(settings, name) == getattr(METHODS["discover"], name) for name in LogOdds.SETTINGS)
            self.aligner = self.reference if same else LogOdds(features, sketch, settings)
        elif settings.pair_score == "treecrf":
            self.aligner = TreeCrf(features, settings, bundle.arrays("treecrf"))
        else:
            self.aligner = Equation6(features, settings) if settings.uses_geometry else Scorer.of(features, settings)

    def __call__(self, template: Template) -> Examined:
        chain, features = template
        result = self.reference.posterior(chain, features)
        raw, pairs = self.reference.decode(chain, result)
        evidence = kinship = self.witness(chain, features, result, pairs)
        reliability: list[Array] = []
        if self.aligner is not self.reference:
            raw, pairs, *reliability = self.aligner.align(chain, features)
            evidence = self.witness(chain, features, result, pairs)
        return Examined(
            raw, pairs, result.probability[tuple(pairs.T)], evidence, kinship, result.closeness, *reliability
        )


def consensus(templates: Sequence[Template], pairs: Sequence[Array], weights: Array, length: int) -> Array:
    """For each template, the mean cosine between its vectors and the others' that share a query residue with them.

    The others count by their weights, and twenty more cosines of zero keep a little evidence from counting much.
    """
    aligned = [(one[:, 0], features.vectors[one[:, 1]]) for (_, features), one in zip(templates, pairs, strict=True)]
    sums, totals = np.zeros((length, VECTOR_SIZE)), np.zeros(length)
    for (i, vectors), weight in zip(aligned, weights, strict=True):
        sums[i] += weight * vectors
        totals[i] += weight
    means = [
        ((sums[i] - weight * vectors) * vectors).sum() / ((totals[i] - weight).sum() + 20)
        for (i, vectors), weight in zip(aligned, weights, strict=True)
    ]
    return np.array(means) / VECTOR_SCALE**2


def learned_score(verdict: Verdict, identical: Array, likeness: Array, doubtful: Array) -> Array:
    """What the default method ranks by. `identical` is the share of the query that each template has unchanged.

    The judge saw no relatives between 40% and 100% identity, so identity is added outside it. The template that
    promises the best model is lifted to the top. The others go mostly by their odds of sharing the fold, and the
    doubtful ones also by their `likeness` to the likely hits. The weights were chosen on the validation folds.
    """
    as_template = 10 * (verdict.expected_tm + np.maximum(identical - 0.2, 0))
    alone, first = as_template + 0.6 * verdict.fold, np.argmax(as_template + 0.05 * verdict.superfamily)
    scores = alone - 25 * (likeness.max() - likeness) * doubtful
    scores[first] = alone.max() + 0.01 * (alone[first] < alone.max())
    return scores


def rank(
    features: QueryFeatures,
    sketch: Array,
    templates: Sequence[Template],
    z_without_geometry: Array,
    searched: int,
    settings: Settings,
    bundle: Bundle,
    threads: int = 1,
) -> list[Hit]:
    """Templates in stage 1's order as hits, best first. Ties keep their order. E-values are for `searched`."""
    if not templates:
        return []
    judge = Judge(bundle.arrays("judge"))
    examined = list(in_threads(Examiner(features, sketch, settings, bundle), templates, threads))
    alignments = [
        Alignment(features.sequence, chain.sequence, one.pairs)
        for (chain, _), one in zip(templates, examined, strict=True)
    ]
    verdict = judge(np.array([one.evidence for one in examined]))
    fold = judge(np.array([one.kinship for one in examined])).fold
    normalised = [
        per_column(one.raw, one.pairs, len(features), len(a.template))
        for one, a in zip(examined, alignments, strict=True)
    ]
    z_with_geometry = z_scores(np.array(normalised)) * settings.uses_geometry
    identical = np.array([a.identical @ one.posterior for one, a in zip(examined, alignments, strict=True)])
    # The judge's odds level off near 100 to 1. Where it is already sure, plain sequence kinship makes them surer.
    odds = fold + 3 * np.array([one.closeness for one in examined]) * np.maximum(fold - 1.5, 0)
    evalues = searched * judge.false_rate(odds)
    # It was fitted near the top of stage 1. On the validation folds a hit from further down is right less often.
    odds -= 0.58 * np.log(np.maximum(np.arange(1, len(odds) + 1) / 10, 1))
    scores, probability = z_without_geometry + z_with_geometry, expit(odds)
    if settings.ranking == "learned":
        likeness = consensus(templates, [one.pairs for one in examined], probability**2, len(features))
        scores = learned_score(verdict, identical / len(features), likeness, probability < CONFIDENT)
    return [
        Hit(
            template=templates[at][0],
            alignment=alignments[at],
            score=float(scores[at]),
            probability=float(probability[at]),
            evalue=float(evalues[at]),
            expected_tm=float(verdict.expected_tm[at]),
            reliability=own
            if (own := examined[at].reliability) is not None
            else judge.reliability(examined[at].posterior, verdict.fold[at]),
            z_without_geometry=float(z_without_geometry[at]),
            z_with_geometry=float(z_with_geometry[at]),
        )
        for at in np.argsort(-scores, kind="stable")
    ]
