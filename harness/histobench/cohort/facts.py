"""What a case's files hold. Finding out is costly, so the answers are remembered until a file changes."""

import dataclasses
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from histobench.cohort.cases import Case, Cohort, OpenCase
from histobench.cohort.copies import perceptual_hashes
from histobench.cohort.manifest import READER
from histobench.errors import UserError
from histobench.files import cached, content_digest, digest
from histobench.labels import Annotation, reading_of
from histobench.slides import Box, Size, Slide, checked_mpp, contradict, is_valid_mpp, read_rgb, why_unread_slide

GLANCE_PX = 256
WHERE_MPP = "in the manifest's `mpp` column, or for all such images as `mpp` in dataset.yaml"


@dataclass(frozen=True)
class CaseFacts:
    """The digests are of pixels and labels, so renaming a file keeps them. `notes` are worth knowing, and no errors."""

    case: Case
    mpp: float
    size: Size
    image_digest: str
    label_digest: str
    class_px: tuple[int, ...]
    """Or the number of each class's cells."""
    class_mm2: tuple[float, ...]
    """For cells, the fields' area is shared out by their numbers."""
    notes: tuple[str, ...]
    hashes: tuple[str, ...] = ()
    """Perceptual ones, of the image and its flips and turns. A blank image has none."""
    readers: tuple[tuple[str, str], ...] = ()
    """The other readers' names, each with the digest of their labels."""

    @property
    def digest(self) -> str:
        return digest(
            [self.image_digest, self.label_digest, self.mpp, self.case.patient, *map(repr, self.case.patches)]
        )


def facts_of(case: Case, cohort: Cohort) -> CaseFacts:
    """Raises a UserError with each of the case's problems on a line."""
    if problems := list(_missing_files(case)):
        raise UserError("\n".join(problems))
    image = cached(case.image, "image-4", lambda: _image_facts(Slide(case.image, 1)))
    size = Size(*image["size"])
    stated = image["mpp"]
    mpp = 1.0
    try:
        own = stated if is_valid_mpp(stated) or cohort.mpp is None else cohort.mpp
        mpp = checked_mpp(case.image, own if case.mpp is None else case.mpp, WHERE_MPP)
    except UserError as error:
        problems.append(str(error))
    try:
        labels = _cached_labels(case, cohort, mpp, image)
        others = {name: dataclasses.replace(case, annotation=path) for name, path in case.readers if case.annotation}
        readers = tuple((name, _cached_labels(own, cohort, mpp, image)["digest"]) for name, own in others.items())
    except UserError as error:
        problems.append(str(error))
    if problems:
        raise UserError("\n".join(problems))
    scale = size.width / labels["width"]
    class_px = tuple(labels["class_px"])
    class_mm2 = tuple(px * labels["px_each"] * (mpp * scale) ** 2 / 1e6 for px in class_px)
    notes = (*_notes(case, cohort, image, scale, any(class_px)), *labels["notes"])
    return CaseFacts(
        case, mpp, size, image["digest"], labels["digest"], class_px, class_mm2, notes, tuple(image["hashes"]), readers
    )


def _missing_files(case: Case) -> Iterator[str]:
    for column, path in ("image", case.image), ("annotation", case.annotation):
        if path and not path.is_file():
            missing = f"The {column} {path} is missing. Restore it, or mend its path in the manifest."
            yield why_unread_slide(path) or missing
    for name, path in case.readers:
        if not path.is_file():
            column = READER + name
            yield f"The file {path} of the column '{column}' is missing. If that is no reader's column, rename it."


def _notes(case: Case, cohort: Cohort, image: dict[str, Any], scale: float, has_labels: bool) -> Iterator[str]:
    if not case.annotation and case.split == "train":
        yield "It has no annotation, so it is not trained on. Move it to val or test."
    if scale != 1:
        yield f"Its mask is placed by its scale: a pixel of it spans {scale:.4g} of the image's."
    if image["orientation"] > 1:
        yield f"Its EXIF orientation, {image['orientation']}, is not applied: image and labels stay as stored."
    if case.annotation and not has_labels:
        yield "Nothing of any class is labelled in it."
    if contradict(image["mpp"], case.mpp):
        yield f"Its file states {image['mpp']} µm/px, but the manifest's {case.mpp:g} is used."
    if case.mpp is None and contradict(image["mpp"], cohort.mpp):
        yield f"Its file states {image['mpp']} µm/px, which is used in place of dataset.yaml's {cohort.mpp}."


def _cached_labels(case: Case, cohort: Cohort, mpp: float, image: dict[str, Any]) -> dict[str, Any]:
    """One COCO file serves many images, and what is glass or a cell depends on the image and its scale."""
    classes = cohort.classes
    whole = dataclasses.replace(case, patches=())
    if case.annotation is None:
        return {
            "digest": "none",
            "class_px": [0] * len(classes.names),
            "px_each": 1,
            "width": image["size"][0],
            "notes": [],
        }
    of_image = [str(case.image), image["digest"], image["origin"], image["scanned_size"], image["orientation"]]
    reading = [cohort.task, classes.names, classes.target, classes.unlabelled, sorted(map(repr, classes.codes.items()))]
    return cached(
        case.annotation,
        ["labels-5", of_image, mpp, reading, classes.fields, classes.match_um],
        lambda: _label_facts(OpenCase(whole, classes, mpp, cohort.task).annotation, cohort),
    )


def _image_facts(slide: Slide) -> dict[str, Any]:
    """Decoding a whole slide would take minutes, so its bytes stand for it, with a glance for files beside it."""
    header = slide.header
    if header.is_pyramid and slide.is_large:
        middle = Box(header.size.width // 2, header.size.height // 2, GLANCE_PX, GLANCE_PX)
        content = [content_digest(slide.path), hashlib.sha256(slide.read(middle, 1).data).hexdigest()]
    else:
        content = [hashlib.sha256(np.ascontiguousarray(read_rgb(slide.path)).data).hexdigest()]
    stated = {key: value for key, value in vars(header).items() if key != "path"}
    return stated | {"digest": digest([header.size, *content]), "hashes": perceptual_hashes(slide)}


def _label_facts(annotation: Annotation, cohort: Cohort) -> dict[str, Any]:
    contents = reading_of(cohort.task).contents(annotation)
    return {
        "digest": contents.digest,
        "class_px": contents.amounts,
        "px_each": contents.px_each,
        "width": annotation.size.width,
        "notes": annotation.notes,
    }
