"""Folds. In each, `test` is the part that is left out, and a fifth of the rest is an inner val split."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import TypeVar

from histobench.cohort.cases import Split
from histobench.cohort.facts import CaseFacts
from histobench.errors import UserError
from histobench.files import digest
from histobench.slides import Box

T = TypeVar("T")
Facts = dict[Split, list[CaseFacts]]
VAL_EVERY = 5


def patient_folds(facts: Sequence[CaseFacts], target: int, k: int, seed: int) -> list[Facts]:
    """Patients with the target are dealt first, so that every part gets its share of them."""
    holding = {fact.case.patient for fact in facts if fact.class_px[target]}
    patients = sorted(
        {fact.case.patient for fact in facts}, key=lambda each: (each not in holding, digest([seed, each]))
    )
    if len(patients) < k or len(holding) - -(-len(holding) // k) < 2:
        raise UserError(
            f"split.k={k} needs more patients: there are {len(patients)} outside the test split, "
            f"and {len(holding)} of them have the target."
        )
    return [
        {split: [fact for fact in facts if fact.case.patient in own] for split, own in fold.items()}
        for fold in _dealt(patients, k)
    ]


def patch_folds(facts: Sequence[CaseFacts], patch_um: float, k: int, seed: int) -> list[Facts]:
    """Patches that overlap by half, shuffled without regard to their patients. A case keeps those of its split."""
    patches = [(index, box) for index, fact in enumerate(facts) for box in _patches(fact, patch_um)]
    patches.sort(key=lambda patch: digest([seed, facts[patch[0]].image_digest, repr(patch[1])]))
    if len(patches) < max(k, 4):
        raise UserError(f"There are only {len(patches)} patches for split.k={k}. Lower split.patch_um.")
    return [{split: _restricted(facts, own) for split, own in fold.items()} for fold in _dealt(patches, k)]


def _dealt(units: list[T], k: int) -> Iterator[dict[Split, list[T]]]:
    for fold in range(k):
        rest = [unit for index, unit in enumerate(units) if index % k != fold]
        train = [unit for index, unit in enumerate(rest) if index % VAL_EVERY]
        yield {"train": train, "val": rest[::VAL_EVERY], "test": units[fold::k]}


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
