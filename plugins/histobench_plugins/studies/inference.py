"""The tests behind the studies' p-values."""

from collections.abc import Sequence

import numpy as np

from histobench.api import Counted

RESAMPLES = 2000


def welch(one: Sequence[float], other: Sequence[float]) -> float:
    """NaN with fewer than two of either, or no spread at all."""
    from scipy import stats

    if min(len(one), len(other)) < 2 or not np.ptp(one) + np.ptp(other):
        return np.nan
    return float(stats.ttest_ind(one, other, equal_var=False).pvalue)


def holm(p_values: Sequence[float]) -> list[float]:
    """A NaN stays NaN, and still counts as a test."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted.tolist()


def paired_by_fold(differences: np.ndarray) -> float:
    """Folds share training cases, so the paired t-test's variance is corrected (Nadeau and Bengio, 2003)."""
    from scipy import stats

    k = len(differences)
    if k < 2 or not np.ptp(differences):
        return np.nan
    error = np.sqrt(differences.var(ddof=1) * (1 / k + 1 / (k - 1)))
    return float(2 * stats.t.sf(abs(differences.mean()) / error, k - 1))


def paired_by_patient(one: Sequence[Counted], other: Sequence[Counted]) -> tuple[float, float]:
    """The 95% bootstrap interval of the first's pooled score minus the other's."""
    patients = {name: index for index, name in enumerate(sorted({case.patient for case in (*one, *other)}))}
    sums = np.zeros((2, 2, len(patients)))
    for side, cases in enumerate((one, other)):
        for case in cases:
            sums[side, :, patients[case.patient]] += case.earned, case.possible
    redrawn = (
        sums @ np.random.default_rng(0).multinomial(len(patients), [1 / len(patients)] * len(patients), RESAMPLES).T
    )
    first, second = redrawn[:, 0] / redrawn[:, 1].clip(1e-9)
    low, high = np.quantile(first - second, [0.025, 0.975])
    return float(low), float(high)
