"""How much scores would vary with other patients and other seeds. docs/statistics.md gives the method.

Patients are resampled, never pixels or tiles, which are not independent.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import scipy  # its submodules load on first use, and a job has no use for them

RESAMPLES = 2000
MIN_PATIENTS = 5
"""With the target. The others alone would give an interval of no width."""
LEVEL = 0.95
TAIL = (1 + LEVEL) / 2
TINY = 1e-12


@dataclass(frozen=True)
class Contrasts:
    """Weighted sums of scores, such as differences. `sums` gives them in each resample, which is seldom needed."""

    values: np.ndarray
    patient_variance: np.ndarray
    errors: np.ndarray
    freedom: np.ndarray
    sums: Callable[[], np.ndarray]

    @cached_property
    def draws(self) -> np.ndarray:
        """(contrasts, resamples), in standard errors."""
        return self.sums() / self.errors[:, None]

    def margins(self, extremes: np.ndarray | None = None) -> np.ndarray:
        """Half-widths of 95% intervals. With the most extreme of a family in each resample, all hold at once."""
        level = TAIL if extremes is None else max(TAIL, scipy.special.ndtr(np.quantile(extremes, LEVEL)))
        return self.errors * scipy.special.stdtrit(self.freedom, level)

    @property
    def extremes(self) -> np.ndarray:
        return np.abs(self.draws).max(axis=0)

    @property
    def below(self) -> np.ndarray:
        """The one-sided p-value of each being below 0."""
        return scipy.special.stdtr(self.freedom, self.values / self.errors)


@dataclass(frozen=True)
class Resampled:
    """Entries on the same patients. `low` and `high` bound each score, whatever other entries there are."""

    scores: np.ndarray
    low: np.ndarray
    high: np.ndarray
    patients: int
    covariance: np.ndarray
    own_seed_variance: np.ndarray
    seeds: np.ndarray
    seeds_differ: np.ndarray
    by_patients: np.ndarray
    noise: np.ndarray

    def among(self, entries: Sequence[int]) -> "Resampled":
        """As if there were no others."""
        own = {name: value[list(entries)] for name, value in vars(self).items() if name in _BY_ENTRY}
        return replace(self, covariance=self.covariance[np.ix_(entries, entries)], **own)

    @property
    def seed_freedom(self) -> np.ndarray:
        return np.maximum(1, self.seeds - 1)

    @cached_property
    def seed_variance(self) -> np.ndarray:
        """Among many entries, some have seeds that agree by luck. So none is taken to be steadier than is usual here.

        A variance from few seeds is more often too low than too high, so each is first corrected by its median's bias.
        """
        corrected = (
            self.own_seed_variance * self.seeds * self.seed_freedom / scipy.special.chdtri(self.seed_freedom, 0.5)
        )
        usual = np.median(corrected[self.seeds_differ]) if self.seeds_differ.any() else 0
        return np.maximum(self.own_seed_variance, self.seeds_differ * usual / self.seeds)

    @cached_property
    def draws(self) -> np.ndarray:
        draws = self.by_patients + np.sqrt(self.seed_variance)[:, None] * self.noise
        return draws - draws.mean(axis=1, keepdims=True)

    def departures(self) -> Contrasts:
        """Each score minus the mean of all."""
        squares = np.square(np.eye(len(self.scores)) - 1 / len(self.scores))
        return self._contrasts(
            self.scores - self.scores.mean(),
            self.covariance.diagonal() - 2 * self.covariance.mean(axis=1) + self.covariance.mean(),
            squares,
            lambda: self.draws - self.draws.mean(axis=0),
        )

    def differences(self, entry: int, others: Sequence[int]) -> Contrasts:
        """The entry's score minus each of the others'."""
        each, listed, variances = np.eye(len(self.scores)), list(others), self.covariance.diagonal()
        return self._contrasts(
            self.scores[entry] - self.scores[listed],
            variances[entry] - 2 * self.covariance[entry, listed] + variances[listed],
            np.square(each[entry] - each[listed]),
            lambda: self.draws[entry] - self.draws[listed],
        )

    def _contrasts(
        self, values: np.ndarray, variances: np.ndarray, squares: np.ndarray, sums: Callable[[], np.ndarray]
    ) -> Contrasts:
        """With Satterthwaite's degrees of freedom. `variances` are by patients, and `squares` those of the weights."""
        by_patients = variances.clip(0) + TINY
        by_seeds = squares * self.seed_variance
        errors = np.sqrt(by_patients + by_seeds.sum(axis=1))
        spread = by_patients**2 / (self.patients - 1) + (np.square(by_seeds) / self.seed_freedom).sum(axis=1)
        return Contrasts(values, by_patients, errors, errors**4 / spread, sums)


_BY_ENTRY = {field.name for field in fields(Resampled)} - {"patients", "covariance"}


class _Entry(NamedTuple):
    score: float
    by_patients: np.ndarray
    """Each resample's departure from the score."""
    seed_variance: float
    seeds: int
    seeds_differ: bool


def pooled_scores(terms: np.ndarray) -> np.ndarray:
    """Of each seed, from (2, seeds, patients) numerators and denominators."""
    return terms[0].sum(axis=1) / terms[1].sum(axis=1)


def resample(entries: Sequence[np.ndarray], resamples: int = RESAMPLES) -> Resampled:
    """Each entry is (2, seeds, patients): the numerators and denominators of its score, for the same patients."""
    weights, noise = _chance(patients := entries[0].shape[2], len(entries), resamples)
    resampled = [_resample(terms, weights) for terms in entries]
    scores, by_patients, seed_variance, seeds, seeds_differ = map(np.array, zip(*resampled, strict=True))
    seed_freedom, special = np.maximum(1, seeds - 1), scipy.special

    # Both variances are themselves estimates, so widen by Student's t for each (Cochran and Cox).
    patient_variance = by_patients.var(axis=1) + TINY
    t = patient_variance * special.stdtrit(patients - 1, TAIL) + seed_variance * special.stdtrit(seed_freedom, TAIL)
    widening = t / (patient_variance + seed_variance) / special.ndtri(TAIL)
    # One draw serves all here, so that an entry's interval does not depend on the others on the board.
    departures = by_patients + np.sqrt(seed_variance)[:, None] * noise[0]
    low, high = scores + widening * np.quantile(departures, [1 - TAIL, TAIL], axis=1)
    low, high, covariance = low.clip(0, scores), high.clip(scores, 1), np.atleast_2d(np.cov(by_patients))
    return Resampled(scores, low, high, patients, covariance, seed_variance, seeds, seeds_differ, by_patients, noise)


@lru_cache(4)
def _chance(patients: int, entries: int, resamples: int) -> tuple[np.ndarray, np.ndarray]:
    """How often each patient is drawn. A few seeds have too few resamples to show tails, so theirs is normal noise."""
    rng = np.random.default_rng(0)
    weights = rng.multinomial(patients, np.full(patients, 1 / patients), resamples).astype(float)
    return weights, rng.standard_normal((entries, resamples))


def _resample(terms: np.ndarray, weights: np.ndarray) -> _Entry:
    (numerator, denominator), scores = terms, pooled_scores(terms)
    seeds = len(scores)
    above, below = numerator @ weights.T, denominator @ weights.T
    redrawn = np.divide(above, below, out=np.tile(scores[:, None], len(weights)), where=below > 0)
    # Resampling understates the variance of few patients, and the more so the more unequal their sizes are (Kish).
    sizes = denominator.sum(axis=0)
    effective = max(2, sizes.sum() ** 2 / (sizes**2).sum())
    departures = (redrawn - scores[:, None]) * np.sqrt(effective / (effective - 1))
    # Seeds also differ by which patients they happen to suit. Resampling patients has counted that part already.
    own = max(0, scores.var(ddof=1) - departures.var(axis=0, ddof=1).mean()) if seeds > 1 else 0
    return _Entry(scores.mean(), departures.mean(axis=0), own / seeds, seeds, bool(np.ptp(scores)))
