"""How sure a score is, and whether two differ. docs/scoring.md gives the method and its measured error rates.

Patients are resampled, never pixels or tiles, which are not independent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, ndtr, ndtri, stdtrit

RESAMPLES = 2000
MIN_PATIENTS = 5
LEVEL = 0.95
TINY = 1e-12


@dataclass(frozen=True)
class Comparisons:
    """Of a board's entries. `low` and `high` bound each score.

    `margins[a, b]` is the half-width of the interval around score a − score b. All those intervals hold at once.
    """

    scores: np.ndarray
    low: np.ndarray
    high: np.ndarray
    margins: np.ndarray

    @cached_property
    def differences(self) -> np.ndarray:
        return self.scores[:, None] - self.scores

    @cached_property
    def beats(self) -> np.ndarray:
        """Whether a can be told to be better than b."""
        return self.differences > self.margins

    @cached_property
    def rank_ranges(self) -> np.ndarray:
        """(entries, 2): the best and the worst rank that each could have."""
        return np.column_stack([1 + self.beats.sum(axis=0), len(self.scores) - self.beats.sum(axis=1)])


class _Resampled(NamedTuple):
    score: float
    by_patients: np.ndarray
    """Each resample's departure from the score."""
    seed_variance: float
    seeds: int
    seeds_differ: bool


def compare(entries: Sequence[np.ndarray], resamples: int = RESAMPLES) -> Comparisons:
    """Each entry is (2, seeds, patients): the numerators and denominators of its score, for the same patients."""
    rng = np.random.default_rng(0)
    patients = entries[0].shape[2]
    weights = rng.multinomial(patients, np.full(patients, 1 / patients), resamples).astype(float)
    resampled = [_resample(terms, weights) for terms in entries]
    scores, by_patients, seed_variance, seeds, seeds_differ = map(np.array, zip(*resampled, strict=True))
    seed_freedom = np.maximum(1, seeds - 1)
    # A few seeds have too few distinct resamples to show tails, so their mean is redrawn from a normal curve.
    noise = rng.standard_normal(by_patients.shape)
    seed_errors = np.sqrt(seed_variance)[:, None]

    # Both variances are themselves estimates, so widen by Student's t for each (Cochran and Cox).
    patient_variance, tail = by_patients.var(axis=1) + TINY, (1 + LEVEL) / 2
    t = patient_variance * stdtrit(patients - 1, tail) + seed_variance * stdtrit(seed_freedom, tail)
    widening = t / (patient_variance + seed_variance) / ndtri(tail)
    # One draw serves all here, so that an entry's interval does not depend on the others on the board.
    low, high = scores + widening * np.quantile(by_patients + seed_errors * noise[0], [1 - tail, tail], axis=1)

    # Among many entries, some have seeds that agree by luck. So none is taken to be steadier than is usual here.
    # A variance from few seeds is more often too low than too high, so each is first corrected by its median's bias.
    corrected = seed_variance * seeds * seed_freedom / chdtri(seed_freedom, 0.5)
    usual = np.median(corrected[seeds_differ]) if seeds_differ.any() else 0
    cautious = np.maximum(seed_variance, seeds_differ * usual / seeds)
    by_both = by_patients + np.sqrt(cautious)[:, None] * noise
    margins = _margins(by_patients, by_both, cautious, seed_freedom, patients)
    return Comparisons(scores, low.clip(0, scores), high.clip(scores, 1), margins)


def _resample(terms: np.ndarray, weights: np.ndarray) -> _Resampled:
    numerator, denominator = terms
    seeds, patients = numerator.shape
    scores = numerator.sum(axis=1) / denominator.sum(axis=1)
    above, below = numerator @ weights.T, denominator @ weights.T
    redrawn = np.divide(above, below, out=np.tile(scores[:, None], len(weights)), where=below > 0)
    departures = (redrawn - scores[:, None]) * np.sqrt(patients / (patients - 1))
    # Seeds also differ by which patients they happen to suit. Resampling patients has counted that part already.
    own = max(0, scores.var(ddof=1) - departures.var(axis=0, ddof=1).mean()) if seeds > 1 else 0
    return _Resampled(scores.mean(), departures.mean(axis=0), own / seeds, seeds, bool(np.ptp(scores)))


def _margins(
    by_patients: np.ndarray, by_both: np.ndarray, seed_variance: np.ndarray, seed_freedom: np.ndarray, patients: int
) -> np.ndarray:
    """Max-T: how far the most extreme pair strays in a resample, as Student's t at Satterthwaite's freedom."""
    covariance = np.atleast_2d(np.cov(by_patients))
    paired = (covariance.diagonal()[:, None] + covariance.diagonal() - 2 * covariance).clip(0) + TINY
    error = np.sqrt(paired + seed_variance[:, None] + seed_variance)
    centred = by_both - by_both.mean(axis=1, keepdims=True)
    extreme = np.max(
        [(np.abs(centred - own) / errors[:, None]).max(axis=0) for own, errors in zip(centred, error, strict=True)],
        axis=0,
    )
    seed_term = seed_variance**2 / seed_freedom
    freedom = error**4 / (paired**2 / (patients - 1) + seed_term[:, None] + seed_term)
    return error * stdtrit(freedom, max(ndtr(np.quantile(extreme, LEVEL)), (1 + LEVEL) / 2))
