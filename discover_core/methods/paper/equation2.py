"""The paper's stage 1 score, Eq 2, laid out as a product of vectors and three terms in differences."""

import numpy as np

from discover_core.alphabet import AMINO_ACIDS, COIL, encode
from discover_core.arrays import Floats
from discover_core.features.query import QueryFeatures
from discover_core.features.template import FRACTION_SCALE, LOG_ODDS_SCALE, TURN_SCALE, log_odds
from discover_core.kernels.align import Gaps
from discover_core.methods.paper import ProfileScan
from discover_core.search.scorer import Scorer, Terms

_FORBIDDEN = 1e4
"""The cost of a gap where both sides are helix, or both strand."""


def _match_table() -> Floats:
    """Eq 2's M, for 21 query letters and 20 template letters."""
    table = np.eye(21, 20) * [1 if letter in "GP" else 0.7 for letter in AMINO_ACIDS]
    table[np.ix_(encode("MFILVWY"), encode("MFILVWY"))] = 1
    return table


def profile_scorer(features: QueryFeatures, w: ProfileScan) -> Scorer:
    """Eq 2 with the weights `w`. Each term of the form 1 - 2|difference| gives its 1 to the constant."""
    by_log_odds = w.profile * features.profile / LOG_ODDS_SCALE
    by_frequency = w.structure_profile * log_odds(features.profile) / FRACTION_SCALE
    same_state = np.eye(3)[features.secondary.argmax(axis=1)]
    terms = Terms(
        dense=np.column_stack([by_log_odds, by_frequency]),
        letters=w.hydrophobic * _match_table()[encode(features.sequence)],
        states=w.secondary * (2 * same_state - 1) + w.shift + w.accessibility + w.phi + w.psi,
        differences=2 * np.array([w.accessibility / FRACTION_SCALE, w.phi / TURN_SCALE, w.psi / TURN_SCALE]),
    )
    opening = np.where(same_state * (np.arange(3) != COIL) * w.secondary > 0, _FORBIDDEN, w.gap_open)
    return Scorer.of(
        features, terms, Gaps(opening, opening, w.gap_extend), learned=False, neighbourhood=w.neighbourhood
    )
