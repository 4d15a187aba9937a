"""What the cross-fitted classifier makes of the training lists. Its settings are chosen by these figures."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from discover_core.arrays import Bools, Floats
from discover_core.ranking.classifier import ACCURACY, FOLD, SUPERFAMILY, Classifier
from discover_core.ranking.cover import CHANCE
from discover_core.records.hits import CONFIDENT, CONFIDENT_EVALUE, RELATED
from discover_core.training.hits.lists import HitLists

LISTS = ("nothing", "itself", "family", "superfamily", "fold")
"""What each large list leaves out."""
_REPORTED, _SEARCHED = 20, 5000


def _of_list(search: HitLists, members: Bools, odds: Floats, evalues: Floats) -> dict[str, float]:
    chances, truth, coverage = expit(odds), search.truth[members], search.coverage[members]
    expected, true = chances[:, ACCURACY] * coverage, np.nan_to_num(truth[:, ACCURACY]) * coverage
    first, order = int((expected - CHANCE * coverage).argmax()), np.argsort(-chances[:, FOLD] * expected)
    above_false = order[np.cumsum(truth[order, FOLD] == 0) == 0]
    analogues = truth[:, FOLD] > truth[:, SUPERFAMILY]
    confident, reported = (chances[:, FOLD] >= CONFIDENT) & (evalues <= CONFIDENT_EVALUE), order[:_REPORTED]
    return {
        "aligned": len(truth),
        "first_tm": true[first],
        "tm_bias": expected[first] - true[first],
        "ok": confident.any(),
        "named": confident.any() and chances[np.where(confident, expected, 0).argmax(), SUPERFAMILY] >= RELATED,
        "probability": chances[reported, FOLD].mean(),
        "right": np.mean(truth[reported, FOLD] != 0),
        "analogues_first": analogues[above_false].sum() / (analogues.sum() or np.nan),
    }


def validation_table(
    kinds: Sequence[str], searches: Sequence[HitLists], odds: Sequence[Sequence[Floats]], classifier: Classifier
) -> str:
    """Means by kind of query and by what is left out, for whole shortlists and for what the rounds align of them.

    `odds` are those of each list of each search. A list that should hold the query's fold counts only if it does.
    """
    import pandas as pd

    rows = defaultdict(list)
    for kind, search, own in zip(kinds, searches, odds, strict=True):
        for level, left_out in enumerate(LISTS):
            if left_out == "fold" or (search.truth[search.members[:, level], FOLD] == 1).any():
                for depth, at in (("all", level), ("rounds", level - len(LISTS))):
                    evalues = _SEARCHED * classifier.false_rate(own[at])
                    rows[kind, left_out, depth].append(_of_list(search, search.members[:, at], own[at], evalues))
    means = {key: {"lists": len(own), **pd.DataFrame(own).astype(float).mean()} for key, own in rows.items()}
    return pd.DataFrame(means).T.sort_index().round(4).to_string()
