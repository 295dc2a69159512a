"""How sure a score is. Patients are resampled, never pixels or tiles, which are not independent."""

from collections.abc import Sequence

import numpy as np

from histobench.records import CaseScore

RESAMPLES = 4000
MIN_PATIENTS = 5


def by_patient(cases: Sequence[CaseScore], *fields: str) -> np.ndarray:
    """(fields, patients): the sums of those fields over each patient's cases, in the order of the patients' names."""
    _, patient = np.unique([case.patient for case in cases], return_inverse=True)
    return np.array([np.bincount(patient, [getattr(case, field) for case in cases]) for field in fields])


def interval(earned: np.ndarray, possible: np.ndarray) -> tuple[float, float] | None:
    """The 95% bootstrap interval of the mean pooled score, from (seeds, patients) terms; None with too few patients."""
    patients = earned.shape[1]
    if patients < MIN_PATIENTS:
        return None
    draws = np.random.default_rng(0).multinomial(patients, np.full(patients, 1 / patients), RESAMPLES)
    with np.errstate(invalid="ignore"):
        scores = (draws @ earned.T / (draws @ possible.T)).mean(axis=1)
    low, high = np.nanquantile(scores, [0.025, 0.975])
    return float(low), float(high)
