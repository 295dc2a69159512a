"""`from_run`: a trained model on another data set."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from histobench.api import Classes
from histobench.cohort import CaseFacts, Split
from histobench.cohort.copies import HashIndex
from histobench.errors import UserError
from histobench.store import Model
from histobench.tasks import TASKS

COPY_DISTANCE = 20
"""Stricter than within a data set, because the pixels that the model saw are not at hand to confirm a copy."""


def leaks(source: Model, facts: Sequence[CaseFacts], scored: Split) -> Iterator[str]:
    """Val chose the model's threshold and checkpoint, so its patients are no more fit for test than train's."""
    reported = set()
    patients, images = {}, {}
    looks = HashIndex[str]()
    for name, cases in ("val", source.val), ("train", source.train):
        for each in cases:
            patients[each.patient.casefold()] = name
            images[each.image] = name
            looks.add(each.looks, name)
    for fact in facts:
        case = fact.case
        by_name = patients.get(case.patient.casefold())
        by_pixels = images.get(fact.image_digest) if fact.hashes else None
        by_pixels = by_pixels or next(iter(looks.near(fact.hashes, COPY_DISTANCE)), None)
        seen = [split for split in (by_pixels, by_name) if split and split != scored]
        if seen and case.patient not in reported:
            reported.add(case.patient)
            fix = "" if by_pixels else " If this is another person, give them another name."
            yield (
                f"Patient '{case.patient}' ({case.name}) is among the {seen[0]} cases that the model was trained with. "
                f"Take them out of {scored}.{fix}"
            )


def model_classes(source: Model, classes: Classes) -> Classes:
    """The classes as the model knows them. They meet the data set's by name."""
    known = source.data.known_classes
    is_any_class = not TASKS[source.data.task].needs_target and classes.target in known.names
    if classes.target != source.data.target and not is_any_class:
        raise UserError(
            f"The model was trained to find '{source.data.target}', but this data set's target is '{classes.target}'. "
            "If they are the same, give them one name in dataset.yaml."
        )
    return classes if known.names == classes.names else replace(known, target=classes.target)
