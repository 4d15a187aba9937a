"""Stage 2: align the shortlist with geometry, rank it, and say how far each hit can be trusted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from discover_core.features.query import QueryFeatures
from discover_core.features.template import TemplateFeatures
from discover_core.geometry import Array
from discover_core.records import Alignment, Chain, Hit
from discover_core.search.equation6 import Equation6
from discover_core.search.evidence import Witness
from discover_core.search.judge import Judge, Verdict
from discover_core.search.log_odds import LogOdds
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
    closeness: float


class Examiner:
    """Aligns as the settings say. The evidence comes from the default settings, on which the judge was fitted."""

    def __init__(self, features: QueryFeatures, sketch: Array, settings: Settings) -> None:
        self.reference, self.witness = LogOdds(features, sketch, METHODS["discover"]), Witness(features, sketch)
        self.aligner: LogOdds | Equation6 | Scorer
        if settings.pair_score == "log-odds":
            same = replace(settings, shortlist=0, ranking="") == replace(METHODS["discover"], shortlist=0, ranking="")
            self.aligner = self.reference if same else LogOdds(features, sketch, settings)
        else:
            self.aligner = Equation6(features, settings) if settings.uses_geometry else Scorer.of(features, settings)

    def __call__(self, template: Template) -> Examined:
        chain, features = template
        result = self.reference.posterior(chain, features)
        raw, pairs = (
            self.reference.decode(chain, result)
            if self.aligner is self.reference
            else self.aligner.align(chain, features)
        )
        return Examined(
            raw,
            pairs,
            result.probability[tuple(pairs.T)],
            self.witness(chain, features, result, pairs),
            result.closeness,
        )


def learned_score(verdict: Verdict, identical: Array) -> Array:
    """What the default method ranks by. `identical` is the share of the query that each template has unchanged.

    The judge saw no relatives between 40% and 100% identity, so identity is added outside it.
    """
    return 10 * (verdict.expected_tm + np.maximum(identical - 0.2, 0)) + 0.15 * (verdict.fold + verdict.superfamily)


def rank(
    features: QueryFeatures,
    sketch: Array,
    templates: Sequence[Template],
    z_without_geometry: Array,
    searched: int,
    settings: Settings,
    judge: Judge,
    threads: int = 1,
) -> list[Hit]:
    """The templates as hits, best first. Ties keep their order. `searched` is the library size for E-values."""
    if not templates:
        return []
    examined = list(in_threads(Examiner(features, sketch, settings), templates, threads))
    alignments = [
        Alignment(features.sequence, chain.sequence, one.pairs)
        for (chain, _), one in zip(templates, examined, strict=True)
    ]
    verdict = judge(np.array([one.evidence for one in examined]))
    normalised = [
        per_column(one.raw, one.pairs, len(features), len(a.template))
        for one, a in zip(examined, alignments, strict=True)
    ]
    z_with_geometry = z_scores(np.array(normalised)) * settings.uses_geometry
    identical = np.array([a.identical @ one.posterior for one, a in zip(examined, alignments, strict=True)]) / len(
        features
    )
    scores = (
        learned_score(verdict, identical) if settings.ranking == "learned" else z_without_geometry + z_with_geometry
    )
    # The judge's odds level off near 100 to 1. Where it is already sure, plain sequence kinship makes them surer.
    odds = verdict.fold + 3 * np.array([one.closeness for one in examined]) * np.maximum(verdict.fold - 1.5, 0)
    evalues = searched * judge.false_rate(odds)
    return [
        Hit(
            template=templates[at][0],
            alignment=alignments[at],
            score=float(scores[at]),
            probability=float(expit(odds[at])),
            evalue=float(evalues[at]),
            expected_tm=float(verdict.expected_tm[at]),
            reliability=judge.reliability(examined[at].posterior, verdict.fold[at]),
            z_without_geometry=float(z_without_geometry[at]),
            z_with_geometry=float(z_with_geometry[at]),
        )
        for at in np.argsort(-scores, kind="stable")
    ]
