"""Means with their uncertainty, paired tests, and calibration.

Targets of one fold or cluster succeed and fail together, so these `groups`, and not the targets, count as independent.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr

from discover_core.arrays import Floats, Ints

_RESAMPLES = 10_000


def _by_group(values: ArrayLike, groups: ArrayLike) -> tuple[Floats, Ints]:
    """Each group's sum and size."""
    numbers = np.unique(np.asarray(groups), return_inverse=True)[1]
    return np.bincount(numbers, np.asarray(values, dtype=float)).astype(float), np.bincount(numbers)


def interval(values: ArrayLike, groups: ArrayLike) -> tuple[float, float]:
    """The 95% percentile bootstrap interval of the mean, from seeded resamples of the groups. One group has none."""
    sums, sizes = _by_group(values, groups)
    if len(sums) < 2:
        return np.nan, np.nan
    drawn = np.random.default_rng(0).integers(len(sums), size=(_RESAMPLES, len(sums)), dtype=np.int32)
    low, high = np.quantile(sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1), [0.025, 0.975])
    return float(low), float(high)


def paired(values: ArrayLike, reference: ArrayLike, groups: ArrayLike) -> dict[str, float]:
    """The mean difference, its interval, and the two-sided p-value of the paired t-test.

    The test has the cluster-robust standard error (Liang and Zeger 1986), which is the usual one if no group has two.
    """
    differences = np.subtract(values, reference, dtype=float)
    mean, (low, high) = differences.mean(), interval(differences, groups)
    residuals, sizes = _by_group(differences - mean, groups)
    freedom = len(sizes) - 1
    error = np.sqrt((residuals**2).sum() * len(sizes) / max(freedom, 1)) / len(differences)
    p_value = 2 * stdtr(freedom, -abs(mean) / error) if freedom and error > 1e-12 else np.nan
    return {"difference": mean, "difference_low": low, "difference_high": high, "p_value": p_value}


def calibration_error(probabilities: ArrayLike, truth: ArrayLike) -> float:
    """The mean gap between probability and outcome, over ten equal bins.

    >>> calibration_error([0.75, 0.75, 0.25, 0.25], [1, 1, 0, 1])
    0.25
    """
    gaps = np.subtract(probabilities, truth, dtype=float)
    bins = np.minimum(np.multiply(probabilities, 10).astype(int), 9)
    return float(np.abs(np.bincount(bins, gaps)).sum() / len(gaps))
