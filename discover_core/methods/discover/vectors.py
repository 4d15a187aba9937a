"""The default method's stage 1 score: the product of a query residue's learned vector and a template residue's."""

from dataclasses import replace

import numpy as np

from discover_core.features.query import QueryFeatures
from discover_core.features.template import VECTOR_SCALE
from discover_core.kernels.align import Gaps
from discover_core.kernels.scan import ONE_HOT_SIZE, POOLED, STATES_SIZE
from discover_core.search.scorer import Scorer, Terms

_POOLED_SHIFT, _POOLED_OPENING = 0.8, 0.35
"""Added to a pooled pair's score, and the factor of its gap costs. Chosen on the validation folds."""


def learned_scorer(features: QueryFeatures, neighbourhood: bool = False) -> Scorer:
    """Scores pairs by the predicted vectors, and gaps by the predicted costs."""
    dense, letters = features.vector[:, :-20], features.vector[:, -20:]
    average = letters.mean(axis=1, keepdims=True)  # Carried by the state, so that an unknown letter gets it too.
    states = np.repeat(average + features.scan_shift, 3, axis=1)
    terms = Terms(dense / VECTOR_SCALE, letters - average, states, np.zeros(3))
    gaps = Gaps(features.opening, features.opening, features.extend)
    return Scorer.of(features, terms, gaps, learned=True, neighbourhood=neighbourhood)


def pooled_scorer(features: QueryFeatures) -> Scorer:
    """The prefilter's: for the mean vectors of POOLED residues at a time, without the template's letters."""
    groups = len(features) // POOLED
    vector, opening = (
        x[: groups * POOLED].reshape(groups, POOLED, -1).mean(axis=1) for x in (features.vector, features.opening)
    )
    shift = features.scan_shift + _POOLED_SHIFT
    scorer = learned_scorer(
        replace(features.part(0, groups), vector=vector, opening=opening * _POOLED_OPENING, scan_shift=shift)
    )
    return replace(scorer, vectors=np.delete(scorer.vectors, slice(-ONE_HOT_SIZE, -STATES_SIZE), axis=1))
