"""A patient's role sticks."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from histobench.cohort import ROLES, Role
from histobench.store.schema import DrawnSplit, Record


def drawing_rule(split: Mapping[str, Any]) -> dict[str, Any]:
    """Of a job's `split`, the settings that a drawn split follows. Folds leave out the same test patients as none."""
    if split["name"] == "site":
        return {key: split.get(key) or [] for key in ("test", "val")} | {"name": "site", "seed": split.get("seed", 0)}
    return {"name": "manifest", "seed": split.get("seed", 0)}


def splits_told_by(records: Iterable[Record]) -> list[DrawnSplit]:
    """What runs tell of their patients' roles, for they may have been copied without the folder's history."""
    splits = []
    for record in records:
        model = record.model
        data = model.data
        if model.members or (model.pooled and data.split["name"] == "site_folds"):
            continue
        own = (each for each in record.evaluations if each.data.name == data.name and not each.out_of_fold)
        tested = [case for each in own if each.split == "test" for case in each.cases]
        roles: dict[str, Role] = {case.patient: "test" for case in tested}
        roles |= dict.fromkeys([*model.unused, *(case.patient for case in model.train)], "train")
        roles |= {case.patient: "val" for case in model.val}
        if model.pooled or "fold" in data.split:
            roles = {patient: "folds" for patient, role in roles.items() if role != "test"}
        patients = {case.image: case.patient for case in [*tested, *model.train, *model.val]}
        splits.append(DrawnSplit(name=data.name, rule=drawing_rule(data.split), roles=roles, patients=patients))
    return splits


def kept_roles(
    splits: Iterable[DrawnSplit], name: str, rule: Mapping[str, Any], patients: Iterable[str], images: Mapping[str, str]
) -> dict[str, Role]:
    """The roles that some of `patients` have had. Where splits disagree, training goes before val, and test last.

    `images` gives each image's patient. It finds a data set or a patient that was renamed.
    """
    spelt = {patient.casefold(): patient for patient in patients}
    had = defaultdict(list)
    for split in splits:
        shared = split.patients.keys() & images.keys()
        if split.rule == rule and (shared or split.name == name):
            known = {(spelt[each.casefold()], each) for each in split.roles if each.casefold() in spelt}
            for now, then in known | {(images[image], split.patients[image]) for image in shared}:
                if then in split.roles:
                    had[now].append(split.roles[then])
    return {patient: min(roles, key=ROLES.index) for patient, roles in had.items()}
