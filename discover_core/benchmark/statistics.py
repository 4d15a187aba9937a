"""Means with their uncertainty, paired tests, and calibration."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats


def interval(values: ArrayLike) -> tuple[float, float]:
    """The 95% percentile bootstrap interval of the mean, always from the same 10,000 resamples."""
    values = np.asarray(values, dtype=float)
    means = np.random.default_rng(0).choice(values, (10_000, len(values))).mean(axis=1)
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)


def paired(values: ArrayLike, reference: ArrayLike) -> dict[str, float]:
    """The mean difference, its interval, and the two-sided p-value of the paired t-test."""
    differences = np.subtract(values, reference, dtype=float)
    low, high = interval(differences)
    p_value = stats.ttest_1samp(differences, 0).pvalue if np.ptp(differences) > 1e-12 else np.nan
    return {"difference": differences.mean(), "difference_low": low, "difference_high": high, "p_value": p_value}


def calibration_error(probabilities: ArrayLike, truth: ArrayLike) -> float:
    """The mean gap between probability and outcome, over ten equal bins.

    >>> calibration_error([0.75, 0.75, 0.25, 0.25], [1, 1, 0, 1])
    0.25
    """
    gaps = np.subtract(probabilities, truth, dtype=float)
    bins = np.minimum(np.multiply(probabilities, 10).astype(int), 9)
    return float(np.abs(np.bincount(bins, gaps)).sum() / len(gaps))
