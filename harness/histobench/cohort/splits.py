"""Splitting by patient. No draw depends on the order of the cases, or on a library."""

import contextlib
import dataclasses
from collections.abc import Iterable, Mapping, Sequence, Set, Sized
from typing import Literal, get_args

import numpy as np

from histobench.cohort.cases import Cohort, Split
from histobench.cohort.facts import facts_of
from histobench.errors import UserError, suggestion
from histobench.files import digest
from histobench.progress import track
from histobench.words import amount

HELD_OUT_SHARE = 0.2
Role = Literal["train", "val", "folds", "test"]
"""`folds` is that of a patient who was cross-validated, and so may be in any split but test."""
ROLES: tuple[Role, ...] = get_args(Role)


def with_one_spelling(cohort: Cohort) -> Cohort:
    """`P3` and `p3` are one patient. In two stated splits they stay apart, so that the message can name both."""
    names = {
        (case.patient.casefold(), case.split): case.patient
        for case in sorted(cohort.cases, key=lambda case: case.patient, reverse=True)
    }
    cases = (dataclasses.replace(case, patient=names[case.patient.casefold(), case.split]) for case in cohort.cases)
    return dataclasses.replace(cohort, cases=tuple(cases))


def with_splits(cohort: Cohort, seed: int, kept: Mapping[str, Role] | None = None) -> Cohort:
    """Keep the stated splits or, where there are none, give val and test a fifth of the patients each.

    Patients keep the roles in `kept`. The others are lined up by site and by the target's share of their labels, and
    dealt out evenly until val and test have their fifths. Those without any annotation cannot be trained on.
    """
    if any(case.split for case in cohort.cases):
        return cohort
    site_of = {case.patient: case.site for case in sorted(cohort.cases, key=lambda case: case.site)}
    if len(site_of) < 3:
        raise UserError(
            f"{cohort.name} has {amount(len(site_of), 'patient')}. Train, val and test need at least one each."
        )
    kept = kept or {}
    splits: dict[str, Split] = {patient: role for patient, role in kept.items() if role != "folds"}
    if splits.keys() != site_of.keys():
        annotated = {case.patient: site_of[case.patient] for case in cohort.cases if case.annotation}
        splits = _dealt(cohort, annotated, splits, kept, seed)
        splits |= _held_out(site_of.keys() - annotated.keys(), splits, kept, seed)
    training = _shuffled((patient for patient, split in splits.items() if split == "train"), seed)
    if "val" not in splits.values() and len(training) > 1:  # its patients have left the data set
        splits[training[0]] = "val"
    return _assigned(cohort, splits)


def _dealt(
    cohort: Cohort, site_of: Mapping[str, str], placed: Mapping[str, Split], kept: Mapping[str, Role], seed: int
) -> dict[str, Split]:
    splits = dict(placed)
    shares = _target_shares(cohort)
    new = _shuffled(site_of.keys() - splits.keys(), seed)
    line = sorted(new, key=lambda each: (not shares[each], site_of[each], round(shares[each], 1)))
    held_out: list[Split] = ["test", "val"]
    room = {split: _fifth(site_of) - [splits.get(each) for each in site_of].count(split) for split in held_out}
    for group in np.array_split(line, max(1, *room.values())):
        for patient in _shuffled(group.tolist(), seed):
            taken = {splits.get(each) for each in group}
            allowed: list[Split] = ["val"] if kept.get(patient) == "folds" else held_out
            splits[patient] = next((split for split in allowed if room[split] > 0 and split not in taken), "train")
            if splits[patient] in room:
                room[splits[patient]] -= 1
    return splits


def _held_out(patients: Set[str], placed: Mapping[str, Split], kept: Mapping[str, Role], seed: int) -> dict[str, Split]:
    """Of patients who have only a biomarker's value, a fifth are for val, and the others for test."""
    new = _shuffled(patients - placed.keys(), seed)
    room = len(patients) // 5 - [placed.get(each) for each in patients].count("val")
    return {each: "val" if index < room or each in kept else "test" for index, each in enumerate(new)}


def _target_shares(cohort: Cohort) -> dict[str, float]:
    areas = {case.patient: np.zeros(len(cohort.classes.names)) for case in cohort.cases}
    for case in track(cohort.cases, f"splitting {cohort.name}"):
        with contextlib.suppress(UserError):  # the checks of the files name it
            areas[case.patient] += facts_of(case, cohort).class_mm2
    return {patient: mm2[cohort.classes.target_index] / (mm2.sum() or 1) for patient, mm2 in areas.items()}


def by_site(
    cohort: Cohort, seed: int, test: Sequence[str], val: Sequence[str], kept: Mapping[str, Role] | None = None
) -> Cohort:
    """Hold out whole sites: those named, or else the smallest. Val is the sites named, or drawn by patient.

    What is not named follows the roles in `kept`.
    """
    kept = kept or {}
    sites: dict[str, set[str]] = {}
    for case in cohort.cases:
        sites.setdefault(case.site, set()).add(case.patient)
    if "" in sites or len(sites) < 2:
        raise UserError(f"split=site needs two sites or more, and a `site` for every case of {cohort.name}.")
    if unknown := {*test, *val} - sites.keys():
        raise UserError(f"{cohort.name} has no site '{min(unknown)}'. {suggestion(min(unknown), sites)}")
    if both := set(test) & set(val):
        raise UserError(f"The site '{min(both)}' is in both split.test and split.val.")
    unseen = [site for site, own in sites.items() if all(kept.get(patient, "test") == "test" for patient in own)]
    held = test or [site for site in unseen if sites[site] & kept.keys()]
    held = held or _smallest(sites, _shuffled(set(unseen) - set(val), seed))
    tested, rest = _patients(sites, held), _patients(sites, sites.keys() - set(held))
    if shared := tested & rest:
        raise UserError(
            f"Patient '{min(shared)}' has cases at a test site and at another. Hold out both sites, or neither."
        )
    validating = _patients(sites, val) or {patient for patient in rest if kept.get(patient) == "val"}
    if not val:
        new = (patient for patient in rest if kept.get(patient) not in ("train", "val"))
        validating.update(_shuffled(new, seed)[: max(0, _fifth(rest) - len(validating))])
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


def _fifth(patients: Sized) -> int:
    return max(1, round(HELD_OUT_SHARE * len(patients)))


def _assigned(cohort: Cohort, splits: Mapping[str, Split]) -> Cohort:
    cases = tuple(dataclasses.replace(case, split=splits[case.patient]) for case in cohort.cases)
    return dataclasses.replace(cohort, cases=cases, is_drawn=True)
