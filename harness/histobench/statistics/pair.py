"""One planned comparison of two entries, and how many patients would settle it."""

from dataclasses import dataclass

import numpy as np
import scipy

from histobench.statistics.comparisons import Variances
from histobench.statistics.jackknife import MIN_PATIENTS, TAIL, Estimate

POWER = 0.8
MAX_PATIENTS = 100_000
CAUTION = 0.75
"""A variance from few patients is uncertain, and too few patients cost more power than too many gain. So the upper
limit at this confidence is taken for it."""


@dataclass(frozen=True)
class Pair:
    """`difference` is the first's score minus the second's."""

    difference: float
    low: float
    high: float
    p: float
    variances: Variances

    def patients_needed(self, patients: int, difference: float | None = None) -> int | None:
        """After a pilot of so many, for a test at 5% to find a true difference 80% of the time; by default, as seen.

        None if no number would do: the difference is next to nothing, or the seeds vary too much.
        """
        found, special = self.variances, scipy.special
        counts = np.unique(np.geomspace(MIN_PATIENTS, MAX_PATIENTS, 2000).round())
        cautious = found.by_patients[0, 1] * found.patient_freedom / special.chdtri(found.patient_freedom, CAUTION)
        by_patients = cautious * patients / counts
        patient_freedom = found.patient_freedom * (counts - 1) / (patients - 1)
        freedom = found.freedom_with(by_patients[:, None, None], patient_freedom[:, None, None])[:, 0, 1]
        error = np.sqrt(by_patients + found.by_seeds.sum())
        findable = error * (special.stdtrit(freedom, TAIL) + special.stdtrit(freedom, POWER))
        enough = counts[findable < abs(self.difference if difference is None else difference)]
        return int(enough[0]) if len(enough) else None


def compare_pair(one: Estimate, other: Estimate) -> Pair:
    """A paired t-test."""
    found = Variances.of([one, other])
    difference = one.score - other.score
    error, freedom = found.errors[0, 1], found.freedom[0, 1]
    margin = float(error * scipy.special.stdtrit(freedom, TAIL))
    p = float(2 * scipy.special.stdtr(freedom, -abs(difference) / error))
    return Pair(difference, difference - margin, difference + margin, p, found)
