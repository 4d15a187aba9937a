"""Choosing the weights of the builder's terms, by the TM-score of models of whole validation chains."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from discover_core.arrays import Floats
from discover_core.evaluation.score import tm_score
from discover_core.geometry import CA
from discover_core.modelling.builder import build_main_chain
from discover_core.modelling.restraints import Restraints, TermWeights
from discover_core.records import Chain
from discover_core.work import in_threads

log = logging.getLogger(__name__)

_FACTOR, _LEAST_GAIN = 2.0, 0.002


def best_weights(cases: Sequence[tuple[Restraints, Chain]], threads: int) -> TermWeights:
    """From today's weights, double or halve each in turn, while that gains more than its standard error and 0.002."""

    def scores(weights: TermWeights) -> Floats:
        def score(case: tuple[Restraints, Chain]) -> float:
            return tm_score(build_main_chain(replace(case[0], weights=weights))[:, CA], case[1].trace, len(case[1]))

        return np.array(list(in_threads(score, cases, threads)))

    best, known = TermWeights(), scores(TermWeights())
    for name, factor in ((name, factor) for name in asdict(best) for factor in (_FACTOR, 1 / _FACTOR)):
        while True:
            trial = replace(best, **{name: factor * getattr(best, name)})
            gains = scores(trial) - known
            error = gains.std() / np.sqrt(len(gains))
            log.info("%s: TM-score %+.4f ± %.4f from %.4f", trial, gains.mean(), error, known.mean())
            if gains.mean() <= max(error, _LEAST_GAIN):
                break
            best, known = trial, known + gains
    log.info("The best are %s", best)
    return best
