"""The hit classifier: small networks and calibration curves, which `training.judge` fits. Its weights are `judge`."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import expit, logit

from discover_core.arrays import Floats
from discover_core.ranking.names import COVERAGE, QUERY_WIDE


class Outputs(NamedTuple):
    """One value for each alignment."""

    fold: Floats
    """The log-odds of sharing the fold."""
    superfamily: Floats
    """The log-odds of sharing the superfamily."""
    expected_tm: Floats


def reliability_features(posterior: Floats, fold: float) -> Floats:
    """(n, 5): one; the log-odds of each pair, of the pairs around it, and of all; the hit's own."""
    spreads = [
        posterior,
        uniform_filter1d(posterior, 9),
        np.full(len(posterior), posterior.sum() / max(len(posterior), 1)),
    ]
    odds = logit(np.clip(spreads, 0.005, 0.995))
    return np.column_stack([np.ones(len(posterior)), *odds, np.full(len(posterior), np.clip(fold, -6, 6))])


class Classifier:
    """Each tower is an ensemble of networks with one hidden layer, laid side by side."""

    def __init__(self, weights: Mapping[str, Floats]) -> None:
        self.weights = weights

    def _tower(self, name: str, x: Floats) -> Floats:
        w = self.weights
        hidden = np.tanh(np.einsum("nk,kh->nh", x, w[f"{name}.hidden"]) + w[f"{name}.hidden_bias"])
        return np.einsum("nh,ho->no", np.hstack([hidden, x]), w[f"{name}.output"]) + w[f"{name}.output_bias"]

    def __call__(self, features: Floats) -> Outputs:
        """From (n, features). The odds rest on the aligned part alone, to mean the same in a long query's domain."""
        x = (features - self.weights["centre"]) / self.weights["spread"]
        fold, superfamily = self._tower("kinship", x[:, :-QUERY_WIDE]).T
        return Outputs(fold, superfamily, features[:, COVERAGE] * expit(self._tower("tm", x)[:, 0]))

    def false_rate(self, fold: Floats) -> Floats:
        """The share of templates of other folds that reach these log-odds. Past the data it falls as the odds rise."""
        odds, log_rates = self.weights["false_rate"]
        return np.exp(np.interp(fold, odds, log_rates) - np.maximum(fold - odds[-1], 0))

    def reliability(self, posterior: Floats, fold: float) -> Floats:
        """The probability that TM-align would make each pair too."""
        return expit(reliability_features(posterior, fold) @ self.weights["reliability"])
