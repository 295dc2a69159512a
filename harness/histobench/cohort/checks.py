"""What must hold of a data set before anything is trained on it."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from histobench.cohort.cases import Case, Cohort, Split
from histobench.errors import UserError
from histobench.files import digest, remembered
from histobench.labels import Classes, open_annotation
from histobench.slides import Box, Size, open_image, read_rgb

MPP_RANGE = (0.05, 20.0)  # 72 to 600 dpi, which programs write when they know nothing, are 353 to 42 µm


@dataclass(frozen=True)
class CaseFacts:
    """What a case's files hold. The digests are of pixels and labels, so renaming or saving again keeps them."""

    case: Case
    mpp: float
    image_digest: str
    label_digest: str
    class_px: tuple[int, ...]

    @property
    def digest(self) -> str:
        return digest([self.image_digest, self.label_digest, self.mpp, self.case.patient])


def examine(
    cohort: Cohort, splits: Sequence[Split], track: Callable[[list[Case]], Iterable[Case]] = iter
) -> tuple[list[CaseFacts], list[str]]:
    """Read the cases of `splits`, and no others. Returns their facts, and every problem that was found."""
    facts, problems = [], list(_listing_problems(cohort, splits))
    for case in track([case for case in cohort.cases if case.split in splits]):
        try:
            facts.append(_facts(case, cohort.classes))
        except UserError as error:
            problems.append(str(error))
    problems += _repeated_images(facts)
    return facts, problems or list(_class_problems(cohort, facts, splits))


def _listing_problems(cohort: Cohort, splits: Sequence[Split]) -> Iterator[str]:
    by_patient = defaultdict(set)
    for case in cohort.cases:
        by_patient[case.patient.casefold()].add((case.split, case.patient))
        if case.split is None:
            yield f"{case.name} has no split, though other cases have. Give every case one, or none."
    for listings in by_patient.values():
        found = sorted({split for split, _ in listings if split})
        if len(found) > 1:
            patient = " or ".join(sorted({f"'{patient}'" for _, patient in listings}))
            yield f"Patient {patient} is in both {' and '.join(found)}. Keep all of a patient's cases in one split."
    for split in splits:
        if not cohort.of(split):
            fix = "Run with evaluate=val, or move" if split == "test" else "Move"
            yield f"{cohort.name} has no {split} cases. {fix} some patients to {split} in the manifest."


def _facts(case: Case, classes: Classes) -> CaseFacts:
    for column, path in ("image", case.image), ("annotation", case.annotation):
        if not path.is_file():
            raise UserError(f"The {column} {path} is missing. Restore it, or mend its path in the manifest.")
    image = remembered(case.image, "image-1", lambda: _image_facts(case.image))
    size = Size(*image["size"])
    question = ["labels-1", size, classes.names, sorted(map(repr, classes.codes.items()))]
    labels = remembered(case.annotation, question, lambda: _label_facts(case.annotation, size, classes))
    mpp = image["mpp"] if case.mpp is None else case.mpp
    if mpp is None or not MPP_RANGE[0] <= mpp <= MPP_RANGE[1]:
        found = "no pixel size" if mpp is None else f"a pixel size of {mpp:g} µm, which no scanner gives"
        raise UserError(f"{case.image} has {found}. Give its µm per pixel in the manifest's `mpp` column.")
    return CaseFacts(case, mpp, image["digest"], labels["digest"], tuple(labels["class_px"]))


def _image_facts(path: Path) -> dict[str, object]:
    with open_image(path) as image:
        size, dpi = image.size, float(image.info.get("dpi", (0, 0))[0])
    pixels = hashlib.sha256(read_rgb(path).data).hexdigest()
    return {"size": size, "mpp": round(25_400 / dpi, 6) if dpi > 1 else None, "digest": digest([size, pixels])}


def _label_facts(path: Path, slide_size: Size, classes: Classes) -> dict[str, object]:
    annotation = open_annotation(path, slide_size, classes)
    labels = annotation.read(Box(0, 0, *annotation.size))
    return {
        "digest": digest([annotation.size, hashlib.sha256(labels.data).hexdigest()]),
        "class_px": [int(np.count_nonzero(labels == index)) for index in range(len(classes.names))],
    }


def _repeated_images(facts: list[CaseFacts]) -> Iterator[str]:
    first: dict[str, CaseFacts] = {}
    for fact in facts:
        if (other := first.setdefault(fact.image_digest, fact)) is not fact:
            yield f"{other.case.name} and {fact.case.name} are the same image. List it once."


def _class_problems(cohort: Cohort, facts: list[CaseFacts], splits: Sequence[Split]) -> Iterator[str]:
    target = cohort.classes.target
    for split in splits:
        class_px = np.sum([fact.class_px for fact in facts if fact.case.split == split], axis=0)
        if not class_px[cohort.classes.target_index]:
            yield f"No {split} case of {cohort.name} has any '{target}'. Check the class's codes, and the split."
        elif np.count_nonzero(class_px) == 1:
            yield (
                f"Only '{target}' is labelled in the {split} cases of {cohort.name}, so calling everything "
                f"'{target}' would be perfect. Give the rest of the tissue a class."
            )
