"""Folds. In each, `test` is the part that is left out, and a fifth of the rest is an inner val split."""

import dataclasses
import math
from collections.abc import Sequence

from histobench.cohort.cases import Split
from histobench.cohort.facts import CaseFacts
from histobench.errors import UserError
from histobench.files import digest
from histobench.slides import Box

Facts = dict[Split, list[CaseFacts]]
VAL_EVERY = 5


def patient_folds(facts: Sequence[CaseFacts], target: int, k: int, seed: int) -> list[Facts]:
    with_target = _with_target(facts, target)
    patients = _target_first({fact.case.patient for fact in facts}, with_target, seed)
    if len(patients) < k or len(with_target) - math.ceil(len(with_target) / k) < 2:
        raise UserError(
            f"split.k={k} needs more patients: there are {len(patients)} outside the test split, "
            f"and {len(with_target)} of them have the target."
        )
    return [_cases_of(facts, fold) for fold in _dealt(patients, k)]


def site_folds(facts: Sequence[CaseFacts], target: int, seed: int) -> list[Facts]:
    """Each site is left out in turn."""
    sites = sorted({fact.case.site for fact in facts})
    site_of = {fact.case.patient: fact.case.site for fact in facts}
    if "" in sites or len(sites) < 2:
        raise UserError("split=site_folds needs two sites or more, and a `site` for every case.")
    if moved := [fact.case.patient for fact in facts if fact.case.site != site_of[fact.case.patient]]:
        raise UserError(f"Patient '{moved[0]}' has cases at two sites. Give all of a patient's cases one site.")
    with_target = _with_target(facts, target)
    folds = []
    for site in sites:
        rest = _target_first({patient for patient, own in site_of.items() if own != site}, with_target, seed)
        if len(with_target.intersection(rest)) < 2:
            raise UserError(f"Without the site '{site}', fewer than two patients have the target. Training needs two.")
        folds.append(_cases_of(facts, _fold(rest, [patient for patient in site_of if patient not in rest])))
    return folds


def patch_folds(facts: Sequence[CaseFacts], patch_um: float, k: int, seed: int) -> list[Facts]:
    """Patches that overlap by half, shuffled without regard to their patients. A case keeps those of its split."""
    patches = [(index, box) for index, fact in enumerate(facts) for box in _patches(fact, patch_um)]
    patches.sort(key=lambda patch: digest([seed, facts[patch[0]].image_digest, repr(patch[1])]))
    if len(patches) < max(k, 4):
        raise UserError(f"There are only {len(patches)} patches for split.k={k}. Lower split.patch_um.")
    return [{split: _restricted(facts, own) for split, own in fold.items()} for fold in _dealt(patches, k)]


def fewer_patients(facts: Sequence[CaseFacts], target: int, count: int, seed: int) -> list[CaseFacts]:
    """The cases of `count` patients, of whom one or more have the target. A larger count keeps them all."""
    patients = sorted({fact.case.patient for fact in facts}, key=lambda each: digest([seed, "train", each]))
    if count > len(patients):
        raise UserError(f"split.train_patients={count}, but there are only {len(patients)} training patients.")
    with_target = _with_target(facts, target)
    first = [each for each in patients if each in with_target][:1]
    kept = list(dict.fromkeys(first + patients))[:count]
    return [fact for fact in facts if fact.case.patient in kept]


def _with_target(facts: Sequence[CaseFacts], target: int) -> set[str]:
    return {fact.case.patient for fact in facts if fact.class_px[target]}


def _target_first(patients: set[str], with_target: set[str], seed: int) -> list[str]:
    """So that, as they are dealt, every part gets its share of the patients with the target."""
    return sorted(patients, key=lambda each: (each not in with_target, digest([seed, each])))


def _dealt[T](units: list[T], k: int) -> list[dict[Split, list[T]]]:
    return [_fold([each for index, each in enumerate(units) if index % k != fold], units[fold::k]) for fold in range(k)]


def _fold[T](rest: list[T], test: list[T]) -> dict[Split, list[T]]:
    return {
        "train": [each for index, each in enumerate(rest) if index % VAL_EVERY],
        "val": rest[::VAL_EVERY],
        "test": test,
    }


def _cases_of(facts: Sequence[CaseFacts], fold: dict[Split, list[str]]) -> Facts:
    return {split: [fact for fact in facts if fact.case.patient in own] for split, own in fold.items()}


def _patches(fact: CaseFacts, patch_um: float) -> list[Box]:
    step = max(1, round(patch_um / fact.mpp / 2))
    xs, ys = (range(0, max(1, side - step), step) for side in fact.size)
    return [Box(x, y, 2 * step, 2 * step).clipped(Box(0, 0, *fact.size)) for y in ys for x in xs]


def _restricted(facts: Sequence[CaseFacts], patches: list[tuple[int, Box]]) -> list[CaseFacts]:
    kept: dict[int, list[Box]] = {}
    for index, box in patches:
        kept.setdefault(index, []).append(box)
    return [
        dataclasses.replace(facts[index], case=dataclasses.replace(facts[index].case, patches=tuple(kept[index])))
        for index in sorted(kept)
    ]
