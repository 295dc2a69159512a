"""Splitting by patient."""

import dataclasses

from histobench.cohort.cases import Cohort, Split
from histobench.errors import UserError
from histobench.files import digest

HELD_OUT_SHARE = 0.2


def with_splits(cohort: Cohort, seed: int) -> Cohort:
    """Keep the stated splits or, where there are none, give val and test a fifth of the patients each.

    The draw depends on `seed` and the patients' names alone, not on their order or a library's generator.
    """
    if any(case.split for case in cohort.cases):
        return cohort
    patients = sorted({case.patient for case in cohort.cases}, key=lambda patient: digest([seed, patient]))
    if len(patients) < 3:
        raise UserError(f"{cohort.name} has {len(patients)} patient(s). Train, val and test need at least one each.")
    held_out = max(1, round(HELD_OUT_SHARE * len(patients)))
    order: list[Split] = ["test", "val", "train"]
    split = {patient: order[min(index // held_out, 2)] for index, patient in enumerate(patients)}
    cases = tuple(dataclasses.replace(case, split=split[case.patient]) for case in cohort.cases)
    return dataclasses.replace(cohort, cases=cases)
