"""Tests of runs and folds, rather than of patients."""

from collections.abc import Sequence

import numpy as np
import scipy


def welch(one: Sequence[float], other: Sequence[float]) -> float:
    """NaN with fewer than two of either, or no spread at all."""
    if min(len(one), len(other)) < 2 or not np.ptp(one) + np.ptp(other):
        return np.nan
    return float(scipy.stats.ttest_ind(one, other, equal_var=False).pvalue)


def holm(p_values: Sequence[float]) -> list[float]:
    """A NaN stays NaN, and still counts as a test."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted.tolist()


def paired_by_fold(differences: np.ndarray) -> float:
    """Folds share training cases, so the paired t-test's variance is corrected (Nadeau and Bengio, 2003)."""
    k = len(differences)
    if k < 2 or not np.ptp(differences):
        return np.nan
    error = np.sqrt(differences.var(ddof=1) * (1 / k + 1 / (k - 1)))
    return float(2 * scipy.stats.t.sf(abs(differences.mean()) / error, k - 1))
