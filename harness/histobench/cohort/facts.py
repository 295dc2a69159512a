"""What a case's files hold. Finding out is costly, so the answers are remembered until a file changes."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from histobench.cohort.cases import Case, Cohort
from histobench.errors import UserError
from histobench.files import content_digest, digest, remembered
from histobench.labels import IGNORE, Annotation, open_annotation
from histobench.slides import Box, Header, Size, Slide, believable, checked_mpp, read_header, read_rgb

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
    class_mm2: tuple[float, ...]
    notes: tuple[str, ...]

    @property
    def digest(self) -> str:
        return digest(
            [self.image_digest, self.label_digest, self.mpp, self.case.patient, *map(repr, self.case.patches)]
        )


def facts_of(case: Case, cohort: Cohort) -> CaseFacts:
    """Raises a UserError with each of the case's problems on a line."""
    problems = [
        f"The {column} {path} is missing. Restore it, or mend its path in the manifest."
        for column, path in [("image", case.image), ("annotation", case.annotation)]
        if not _is_file(path)
    ]
    if problems:
        raise UserError("\n".join(problems))
    image = remembered(case.image, "image-2", lambda: _image_facts(case.image))
    header, classes = Header(Size(*image["size"]), image["mpp"], origin=tuple(image["origin"])), cohort.classes
    question = [
        "labels-2",
        header.size,
        header.origin,
        cohort.task,
        classes.names,
        classes.unlabelled,
        sorted(map(repr, classes.codes.items())),
    ]
    try:
        own = header.mpp if believable(header.mpp) or cohort.mpp is None else cohort.mpp
        mpp = checked_mpp(case.image, own if case.mpp is None else case.mpp, WHERE_MPP)
    except UserError as error:
        problems.append(str(error))
    try:
        labels = remembered(
            case.annotation,
            question,
            lambda: _label_facts(open_annotation(case.annotation, header, classes, cohort.task), cohort),
        )
    except UserError as error:
        problems.append(str(error))
    if problems:
        raise UserError("\n".join(problems))
    scale, orientation = header.size.width / labels["width"], image["orientation"]
    notes = {
        f"Its mask is placed by its scale: a pixel of it spans {scale:.4g} of the image's.": scale != 1,
        f"Its EXIF orientation, {orientation}, is not applied: image and labels stay as stored.": orientation > 1,
        "None of its pixels is labelled.": not any(labels["class_px"]),
    }
    class_mm2 = tuple(px * (mpp * scale) ** 2 / 1e6 for px in labels["class_px"])
    noted = (*(note for note, applies in notes.items() if applies), *labels["notes"])
    return CaseFacts(
        case, mpp, header.size, image["digest"], labels["digest"], tuple(labels["class_px"]), class_mm2, noted
    )


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # a name that no file can have
        return False


def _image_facts(path: Path) -> dict[str, Any]:
    """Decoding a whole slide would take minutes, so its bytes stand for it, with a glance for files beside it."""
    header = read_header(path)
    if header.is_pyramid:
        middle = Box(header.size.width // 2, header.size.height // 2, GLANCE_PX, GLANCE_PX)
        content = [content_digest(path), hashlib.sha256(Slide(path, 1).read(middle, 1).data).hexdigest()]
    else:
        content = [hashlib.sha256(read_rgb(path).data).hexdigest()]
    return vars(header) | {"digest": digest([header.size, *content])}


def _label_facts(annotation: Annotation, cohort: Cohort) -> dict[str, Any]:
    content, class_px = hashlib.sha256(repr(annotation.size).encode()), np.zeros(IGNORE + 1, np.int64)
    for box in annotation.boxes:
        labels = annotation.read(box)
        content.update(repr(box).encode() + labels.tobytes())
        content.update(annotation.nuclei(box).tobytes() if cohort.task == "nuclei" else b"")
        class_px += np.bincount(labels.ravel(), minlength=IGNORE + 1)
    counts = class_px[: len(cohort.classes.names)].tolist()
    return {
        "digest": content.hexdigest()[:16],
        "class_px": counts,
        "width": annotation.size.width,
        "notes": annotation.notes,
    }
