"""How much a score would vary with other patients and other seeds. docs/statistics.md gives the method.

Patients are left out, never pixels or tiles, which are not independent.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import scipy  # its submodules load on first use, and a job has no use for them

MIN_PATIENTS = 5
"""Of those who have what the score is about. The others alone would give an interval of no width."""
LEVEL = 0.95
TAIL = (1 + LEVEL) / 2
TINY = 1e-18


class Jackknife(NamedTuple):
    """One model's score, its score without each patient, and each patient's weight in it. The weights add up to 1."""

    score: float
    without: np.ndarray
    weights: np.ndarray

    @classmethod
    def of_ratio(cls, above: np.ndarray, below: np.ndarray) -> Self:
        """For the ratio of two sums over the patients."""
        with np.errstate(invalid="ignore"):
            return cls(above.sum() / below.sum(), (above.sum() - above) / (below.sum() - below), below / below.sum())

    @classmethod
    def mean(cls, columns: Sequence["Jackknife"]) -> Self:
        scores, without, weights = zip(*columns, strict=True)
        return cls(float(np.mean(scores)), np.mean(without, axis=0), np.mean(weights, axis=0))


@dataclass(frozen=True)
class Estimate:
    """An entry's score. The squares of `departures`, one for each patient, add up to its variance by patients."""

    score: float
    departures: np.ndarray
    patient_freedom: float
    seed_variance: float
    seeds: int

    @classmethod
    def of(cls, seeds: Sequence[Jackknife]) -> Self:
        scores, without, weights = (np.array(each) for each in zip(*seeds, strict=True))
        weights = weights.mean(axis=0)
        kept = 1 - 1 / max(2, int(np.count_nonzero(weights)))
        departures = np.nan_to_num(without - scores[:, None]) * math.sqrt(kept)
        # Seeds also differ by which patients they happen to suit. Leaving patients out has counted that part already.
        by_seeds = max(0, scores.var(ddof=1) - departures.var(axis=0, ddof=1).sum()) if len(seeds) > 1 else 0
        effective_patients = 1 / np.square(weights).sum()  # Kish's
        freedom = max(1, kept * effective_patients)
        return cls(float(scores.mean()), departures.mean(axis=0), freedom, by_seeds / len(seeds), len(seeds))

    @property
    def seed_freedom(self) -> int:
        return max(1, self.seeds - 1)

    def times(self, sign: float) -> Self:
        return replace(self, score=sign * self.score, departures=sign * self.departures)

    def interval(self, lowest: float, highest: float) -> tuple[float, float]:
        """At 95%, for a score with this range. It is worked out on a scale on which the range has no ends."""
        by_patients = np.square(self.departures).sum()
        freedom = satterthwaite((by_patients, self.patient_freedom), (self.seed_variance, self.seed_freedom))
        margin = math.sqrt(by_patients + self.seed_variance) * scipy.special.stdtrit(freedom, TAIL)
        above, below = self.score - lowest, highest - self.score
        if min(above, below) <= 0 or (math.isinf(above) and math.isinf(below)):
            return max(lowest, self.score - margin), min(highest, self.score + margin)
        factors = np.exp(np.clip([-1, 1] * np.array(margin / above + margin / below), -50, 50))
        if math.isinf(below):
            low, high = lowest + above * factors
        elif math.isinf(above):
            low, high = highest - below / factors
        else:
            low, high = lowest + (highest - lowest) * above * factors / (above * factors + below)
        return float(low), float(high)


def satterthwaite(*parts: tuple[Any, Any]) -> Any:
    """The degrees of freedom of a sum of variances, each given with its own."""
    total = sum(variance + TINY for variance, _ in parts)
    return 1 / sum(((variance + TINY) / total) ** 2 / freedom for variance, freedom in parts)
