"""One planned comparison of two entries, and how many patients would settle it."""

from dataclasses import dataclass

import numpy as np
import scipy

from histobench.statistics.resampling import MIN_PATIENTS, TAIL, resample

POWER = 0.8
MAX_PATIENTS = 100_000
CAUTION = 0.75
"""A variance from few patients is uncertain, and too few patients cost more power than too many gain. So the upper
limit at this confidence is taken for it."""


@dataclass(frozen=True)
class Pair:
    """`difference` is the first's score minus the second's, and the variances are its parts."""

    difference: float
    low: float
    high: float
    p: float
    patients: int
    patient_variance: float
    seed_variances: np.ndarray
    seed_freedom: np.ndarray

    def patients_needed(self, difference: float | None = None) -> int | None:
        """For a test at 5% to find a true difference 80% of the time; by default, one as large as was seen.

        None if no number would do: the difference is next to nothing, or the seeds vary too much.
        """
        patients, special = np.unique(np.geomspace(MIN_PATIENTS, MAX_PATIENTS, 2000).round()), scipy.special
        cautious = self.patient_variance * (self.patients - 1) / special.chdtri(self.patients - 1, CAUTION)
        variance = (by_patients := cautious * self.patients / patients) + self.seed_variances.sum()
        freedom = variance**2 / (by_patients**2 / (patients - 1) + np.sum(self.seed_variances**2 / self.seed_freedom))
        findable = np.sqrt(variance) * (special.stdtrit(freedom, TAIL) + special.stdtrit(freedom, POWER))
        enough = patients[findable <= abs(self.difference if difference is None else difference)]
        return int(enough[0]) if len(enough) else None


def compare_pair(one: np.ndarray, other: np.ndarray) -> Pair:
    """Each is (2, seeds, patients), as for `resample`."""
    found = resample([one, other])
    contrast = found.differences(0, [1])
    difference, margin, below = float(contrast.values[0]), float(contrast.margins()[0]), float(contrast.below[0])
    low, high, p = max(-1.0, difference - margin), min(1.0, difference + margin), 2 * min(below, 1 - below)
    variances = float(contrast.patient_variance[0]), found.seed_variance, found.seed_freedom
    return Pair(difference, low, high, p, found.patients, *variances)
