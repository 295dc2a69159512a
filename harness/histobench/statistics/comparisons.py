"""Several entries compared at once. Higher is better here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy

from histobench.statistics.jackknife import LEVEL, TAIL, TINY, Estimate, satterthwaite

GAPS = np.linspace(2, 9, 351)
"""Between normal draws, in standard deviations."""


@dataclass(frozen=True)
class Differences:
    """With 95% intervals that allow for the number of comparisons. Where one holds 0, the two are undecided."""

    values: np.ndarray
    margins: np.ndarray

    @property
    def low(self) -> np.ndarray:
        return self.values - self.margins

    @property
    def high(self) -> np.ndarray:
        return self.values + self.margins


@dataclass(frozen=True)
class Ranking:
    """`pairs` is (entries, entries): each score minus each other. All else follows from it, so nothing can disagree."""

    pairs: Differences

    @property
    def beats(self) -> np.ndarray:
        return self.pairs.low > 0

    @property
    def is_worse(self) -> np.ndarray:
        return self.beats.sum(axis=0) > 0

    @property
    def ranges(self) -> tuple[np.ndarray, np.ndarray]:
        """The best and the worst rank that each entry could have."""
        return 1 + self.beats.sum(axis=0), len(self.beats) - self.beats.sum(axis=1)

    @property
    def gaps(self) -> tuple[np.ndarray, np.ndarray]:
        """The ends of each entry's difference from the leader."""
        leader = self.pairs.values.sum(axis=1).argmax()
        return self.pairs.low[:, leader], self.pairs.high[:, leader]


@dataclass(frozen=True)
class Variances:
    """Of the difference of each pair, as (entries, entries): by patients, and by the seeds of each side."""

    by_patients: np.ndarray
    patient_freedom: float
    by_seeds: np.ndarray
    seed_freedom: np.ndarray

    @classmethod
    def of(cls, entries: Sequence[Estimate]) -> "Variances":
        departures = np.array([each.departures for each in entries])
        covariance = departures @ departures.T
        return cls(
            (covariance.diagonal()[:, None] + covariance.diagonal() - 2 * covariance).clip(0),
            float(np.mean([each.patient_freedom for each in entries])),
            np.array([each.seed_variance for each in entries]),
            np.array([each.seed_freedom for each in entries]),
        )

    @property
    def errors(self) -> np.ndarray:
        return np.sqrt(self.by_patients + self.by_seeds[:, None] + self.by_seeds + TINY)

    @property
    def freedom(self) -> np.ndarray:
        return self.freedom_with(self.by_patients, self.patient_freedom)

    def freedom_with(self, by_patients: np.ndarray, patient_freedom: np.ndarray | float) -> np.ndarray:
        """Those of Cochran and Cox's t, a mean weighted by the variances. Satterthwaite's trust two seeds too much."""
        one, other = (self.by_seeds[:, None], self.seed_freedom[:, None]), (self.by_seeds, self.seed_freedom)
        share = (one[0] + other[0]) / (one[0] + other[0] + by_patients + TINY)
        for_patients, for_seeds = (
            scipy.special.stdtrit(each, TAIL) for each in (patient_freedom, satterthwaite(one, other))
        )
        return scipy.special.stdtridf(TAIL, for_patients + share * (for_seeds - for_patients))


def rank(entries: Sequence[Estimate]) -> Ranking:
    """Hansen's model confidence set, with the range statistic.

    All pairs are compared. The entries that are beaten leave, and the others are compared again, until none is beaten.
    A pair keeps the interval that it had when it was last compared. Against any entry, a margin is at least that of the
    entries further ahead. So, as in a multiple range test, what one entry beats is beaten by all that are ahead of it.
    """
    scores = np.array([each.score for each in entries])
    pairs = Differences(scores[:, None] - scores, np.zeros((len(entries), len(entries))))
    running = np.argsort(-scores, kind="stable")
    while len(running) > 1:
        among = np.ix_(running, running)
        margins = tukey_margins(Variances.of([entries[index] for index in running.tolist()]))
        margins = np.triu(np.maximum.accumulate(margins, axis=0), 1)
        pairs.margins[among] = margins + margins.T
        is_beaten = (pairs.low[among] > 0).any(axis=0)
        if not is_beaten.any():
            break
        running = running[~is_beaten]
    return Ranking(pairs)


def tukey_margins(found: Variances) -> np.ndarray:
    """Those of Tukey's test, but none is less than its pair's own variance calls for."""
    count = len(found.by_seeds)
    by_patients = found.by_patients.sum() / count / (count - 1)
    by_seeds = 2 * found.by_seeds.mean()
    seed_freedom = satterthwaite(*zip(np.full(count, by_seeds), found.seed_freedom, strict=True))
    freedom = satterthwaite((by_patients, found.patient_freedom * (count - 1)), (by_seeds, seed_freedom))
    errors = np.maximum(found.errors, np.sqrt(by_patients + by_seeds))
    together = errors * scipy.special.stdtrit(freedom, tukey_level(count))
    return np.maximum(together, found.errors * scipy.special.stdtrit(found.freedom, TAIL))


def versus_baseline(entries: Sequence[Estimate], baseline: int) -> Differences:
    """Each score minus the baseline's, as in Dunnett's test."""
    found = Variances.of(entries)
    scores = np.array([each.score for each in entries])
    margins = found.errors[baseline] * scipy.special.stdtrit(found.freedom[baseline], _dunnett_level(len(entries)))
    return Differences(scores - scores[baseline], margins)


@cache
def tukey_level(count: int) -> float:
    """The one-sided level for each pair, at which all pairs of so many equal entries hold together."""
    return _level(count * _within(count - 1, reach_below=0))


@cache
def _dunnett_level(count: int) -> float:
    return _level(_within(max(1, count - 1), reach_below=1))


def _within(others: int, reach_below: float) -> np.ndarray:
    """For each of GAPS: the chance that so many normal draws lie within that gap above one more, or also below it."""
    points, weights = np.polynomial.hermite_e.hermegauss(80)
    inside = scipy.special.ndtr(points + GAPS[:, None]) - scipy.special.ndtr(points - reach_below * GAPS[:, None])
    return inside**others @ weights / weights.sum()


def _level(chances: np.ndarray) -> float:
    return float(scipy.special.ndtr(np.interp(LEVEL, chances, GAPS) / np.sqrt(2)))
