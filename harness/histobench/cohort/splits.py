"""Splitting by patient. Every draw depends on the seed and the names alone, not on their order or a library."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

from histobench.cohort.cases import Cohort, Split
from histobench.errors import UserError, suggestion
from histobench.files import digest

HELD_OUT_SHARE = 0.2


def with_one_spelling(cohort: Cohort) -> Cohort:
    """`P3` and `p3` are one patient. In two stated splits they stay apart, so that the message can name both."""
    names = {
        (case.patient.casefold(), case.split): case.patient
        for case in sorted(cohort.cases, key=lambda case: case.patient, reverse=True)
    }
    cases = (dataclasses.replace(case, patient=names[case.patient.casefold(), case.split]) for case in cohort.cases)
    return dataclasses.replace(cohort, cases=tuple(cases))


def with_splits(cohort: Cohort, seed: int) -> Cohort:
    """Keep the stated splits or, where there are none, give val and test a fifth of the patients each."""
    if any(case.split for case in cohort.cases):
        return cohort
    patients = _shuffled((case.patient for case in cohort.cases), seed)
    if len(patients) < 3:
        raise UserError(f"{cohort.name} has {len(patients)} patient(s). Train, val and test need at least one each.")
    order: list[Split] = ["test", "val", "train"]
    return _assigned(
        cohort, {patient: order[min(index // _fifth(patients), 2)] for index, patient in enumerate(patients)}
    )


def by_site(cohort: Cohort, seed: int, test: Sequence[str], val: Sequence[str]) -> Cohort:
    """Hold out whole sites: those named, or else the smallest. Val is the sites named, or drawn by patient."""
    sites: dict[str, set[str]] = {}
    for case in cohort.cases:
        sites.setdefault(case.site, set()).add(case.patient)
    if "" in sites or len(sites) < 2:
        raise UserError(f"split=site needs two sites or more, and a `site` for every case of {cohort.name}.")
    for site in sorted({*test, *val} - sites.keys()):
        raise UserError(f"{cohort.name} has no site '{site}'. {suggestion(site, sites)}")
    for site in set(test) & set(val):
        raise UserError(f"The site '{site}' is in both split.test and split.val.")
    held = test or _smallest(sites, _shuffled(sites.keys() - set(val), seed))
    tested, rest = _patients(sites, held), _patients(sites, sites.keys() - set(held))
    for patient in sorted(tested & rest):
        raise UserError(
            f"Patient '{patient}' has cases at a test site and at another. Hold out both sites, or neither."
        )
    validating = _patients(sites, val) or _shuffled(rest, seed)[: _fifth(rest)]
    splits: dict[str, Split] = {
        **dict.fromkeys(rest, "train"),
        **dict.fromkeys(validating, "val"),
        **dict.fromkeys(tested, "test"),
    }
    return _assigned(cohort, splits)


def _smallest(sites: Mapping[str, set[str]], among: Sequence[str]) -> list[str]:
    """Enough of them for a fifth of the patients, but never all."""
    held: list[str] = []
    for site in sorted(among, key=lambda site: len(sites[site]))[:-1]:
        if sum(len(sites[each]) for each in held) < HELD_OUT_SHARE * len(_patients(sites, sites)):
            held.append(site)
    return held


def _patients(sites: Mapping[str, set[str]], names: Iterable[str]) -> set[str]:
    return {patient for name in names for patient in sites[name]}


def _shuffled(names: Iterable[str], seed: int) -> list[str]:
    return sorted(set(names), key=lambda name: digest([seed, name]))


def _fifth(patients: Sequence[str] | set[str]) -> int:
    return max(1, round(HELD_OUT_SHARE * len(patients)))


def _assigned(cohort: Cohort, splits: Mapping[str, Split]) -> Cohort:
    cases = tuple(dataclasses.replace(case, split=splits[case.patient]) for case in cohort.cases)
    return dataclasses.replace(cohort, cases=cases)
