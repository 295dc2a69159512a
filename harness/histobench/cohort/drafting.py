"""A first manifest.csv and dataset.yaml."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from histobench.cohort.listing import draft_manifest
from histobench.cohort.manifest import READER
from histobench.cohort.pairing import PREDICTION_WORD, mask_words, namesakes, pair_files
from histobench.cohort.readers import AnnotationsByReader, find_readings, is_image, other_readers, truth_among
from histobench.errors import UserError
from histobench.labels import Classes, Code, Task, codes_in, parse_code, reading_of, why_unread
from histobench.labels.classes import INSTANCES
from histobench.labels.readers.drawings import why_unpaired
from histobench.progress import track
from histobench.slides import Box, Slide, contradict, is_valid_mpp, why_unread_slide
from histobench.words import amount

SHOWN = 40
GLANCE_PX = 512


@dataclass(frozen=True)
class Answers:
    """What the user has told. The first of `classes` is the target."""

    task: Task
    classes: Mapping[str, Sequence[str]]
    ignore: Sequence[str]
    mpp: float | None
    patient: str | None
    site: str | None
    sheet: Path | None
    truth: str | None = None
    with_unannotated: bool = False
    fields: Sequence[str] = ()


@dataclass
class Survey:
    """What the files hold: each code's pixels or objects and its files, and the images' pixel sizes."""

    codes: Counter[Code] = field(default_factory=Counter)
    files: Counter[Code] = field(default_factory=Counter)
    mpps: list[float | None] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Draft:
    files: dict[str, str]
    remarks: list[str]


def draft(root: Path, answers: Answers, with_manifest: bool) -> Draft:
    pairs, left = pair_files(root, answers.task)
    for image in track(list(pairs), "looking at the images"):
        if _is_mask(root / image, mask_words(image) > 0):
            left += [image, pairs.pop(image)]
    pairs, readers, left = _with_readers(pairs, left, answers)
    unused = set(left) - set(pairs.values())
    bare = [each for each in sorted(unused) if answers.with_unannotated and _is_unannotated(root, each)]
    unused -= set(bare)
    remarks = _on_left_out(root, unused, answers.sheet)
    if several := namesakes(unused, pairs):
        remarks.append(
            f"An image seems to have several annotations, as from two readers: {', '.join(map(str, several[0]))}. "
            "Put each reader's files in a folder such as masks_anna, and run init again."
        )
        if not pairs:
            raise UserError("\n".join(remarks))
    if not (pairs or bare):
        advice = "Name them as images/a.png with masks/a.png, a.png with a_mask.png, or a.svs with a.geojson."
        raise UserError("\n".join([*remarks, f"No image in {root} has an annotation with a matching name. {advice}"]))
    remarks.append(f"Paired {len(pairs)} images with their annotations.")
    for name, count in Counter(name for own in readers.values() for name in own).items():
        remarks.append(f"The reader '{name}' has annotated {count} of them too, in the column {READER}{name}.")
    if bare:
        remarks.append(
            f"{len(bare)} more have none. TO DO: in dataset.yaml, give a biomarker the `column` that scores them."
        )
    files = {}
    if with_manifest:
        annotations = dict(sorted((dict.fromkeys(bare) | pairs).items()))
        files["manifest.csv"], on_patients = draft_manifest(
            root, annotations, readers, answers.patient, answers.site, answers.sheet
        )
        remarks += on_patients
    found = _survey(root, pairs, answers)
    inventory = _inventory(found)
    remarks += [*found.problems, "\n  ".join(["The annotations hold these codes or names:", *inventory])]
    files["dataset.yaml"] = _description(root.resolve().name, answers, ["Codes or names that were found:", *inventory])
    return Draft(files, remarks + _to_do(answers, found))


def _with_readers(
    pairs: dict[Path, Path], left: list[Path], answers: Answers
) -> tuple[dict[Path, Path], AnnotationsByReader, list[Path]]:
    """The pairs with the truth's reader, each image's other readers, and the files that are left."""
    files = {*left, *pairs, *pairs.values()}
    readings = find_readings(files, answers.task) if set(left) - set(pairs.values()) else {}
    if not readings:
        if answers.truth:
            raise UserError("--truth names one of several readers, but no image has more than one annotation.")
        return pairs, {}, left
    truth = truth_among(readings, answers.truth)
    read = {path for own in readings.values() for path in own.values()}
    pairs = {image: path for image, path in pairs.items() if image not in readings and not {image, path} & read}
    pairs |= {image: own[truth] for image, own in readings.items() if truth in own}
    readers = {image: other_readers(readings[image], truth) for image in readings.keys() & pairs.keys()}
    used = {*pairs, *pairs.values(), *(path for own in readers.values() for path in own.values())}
    return dict(sorted(pairs.items())), readers, sorted(files - used)


def _is_unannotated(root: Path, path: Path) -> bool:
    return is_image(path) and not PREDICTION_WORD.search(str(path)) and not _is_mask(root / path, False)


def _is_mask(path: Path, is_named_so: bool) -> bool:
    """Its colours lie in flat patches, and it is named as a mask is, or is mostly black."""
    slide = Slide(path, 1)
    try:
        if path.suffix.lower() in (".jpg", ".jpeg") or (slide.is_large and not is_named_so):
            return False
        middle = Box(slide.size.width // 2, slide.size.height // 2, 0, 0).grown(GLANCE_PX)
        rgb = slide.read(middle.clipped(Box(0, 0, *slide.size)), 1)
    except UserError:
        return is_named_so
    is_flat = np.mean(rgb[1:] == rgb[:-1]) > 0.8 if len(rgb) > 1 else False
    return bool(is_flat and (np.median(rgb) < 32 or (is_named_so and not rgb.min() > 200)))


def _on_left_out(root: Path, files: set[Path], sheet: Path | None) -> list[str]:
    used = {path.resolve() for path in (root / "manifest.csv", root / "dataset.yaml", sheet) if path}
    lines = [_why_left_out(root / path) or str(path) for path in sorted(files) if (root / path).resolve() not in used]
    title = f"These files are left out, as they match no image or annotation, or several ({len(lines)}):"
    return ["\n  ".join([title, *lines])] if lines else []


def _why_left_out(path: Path) -> str | None:
    return why_unread_slide(path) or why_unread(path) or why_unpaired(path)


def _survey(root: Path, pairs: Mapping[Path, Path], answers: Answers) -> Survey:
    found = Survey()
    for image in track(list(pairs), "reading the annotations"):
        try:
            header = Slide(root / image, 1).header
            found.mpps.append(header.mpp)
            codes = codes_in(root / pairs[image], replace(header, mpp=header.mpp or answers.mpp), answers.task)
        except UserError as error:
            found.problems.append(str(error))
            continue
        found.codes.update(codes)
        found.files.update(codes.keys())
    return found


def _inventory(found: Survey) -> list[str]:
    lines = [
        f"{code}: {count:,} pixels or objects, in {amount(found.files[code], 'file')}"
        for code, count in found.codes.most_common(SHOWN)
    ]
    if len(found.codes) > SHOWN:
        lines.append(f"and {len(found.codes) - SHOWN} more")
    return lines


def _to_do(answers: Answers, found: Survey) -> list[str]:
    steps = []
    if not answers.classes:
        steps.append("TO DO: in dataset.yaml, give each of those a class or ignore it, and name the target.")
    else:
        classes = Classes.of(answers.classes, next(iter(answers.classes)), [*answers.ignore, *answers.fields])
        unknown = [str(code) for code in found.codes if classes.label_of(str(code)) is None]
        if unknown and INSTANCES not in classes.codes:
            steps.append(f"TO DO: in dataset.yaml, give a class to {', '.join(unknown[:SHOWN])}, or ignore them.")
    if "fields" in reading_of(answers.task).own_keys and not answers.fields:
        steps.append("If cells were annotated only within some polygons, list their class under `fields`.")
    count = sum(not is_valid_mpp(mpp) for mpp in found.mpps)
    sizeless = f"{count} images state no valid pixel size"
    if count and answers.mpp is None:
        steps.append(f"TO DO: {sizeless}. Give it as `mpp` in dataset.yaml.")
    elif count:
        steps.append(f"{sizeless}, and are taken as {answers.mpp:g} µm/px.")
    if others := [mpp for mpp in found.mpps if contradict(mpp, answers.mpp)]:
        steps.append(
            f"{len(others)} images state another pixel size than --mpp, such as {others[0]:g} µm, and keep it. "
            "To override theirs, give the manifest a column `mpp`."
        )
    return steps


def _description(name: str, answers: Answers, comments: Sequence[str]) -> str:
    def as_list(codes: Sequence[str]) -> str:
        values = [code if isinstance(parse_code(code), str) else int(code) for code in codes]
        return json.dumps(values, ensure_ascii=False)

    def text(word: str) -> str:
        return word if word.isidentifier() else json.dumps(word, ensure_ascii=False)

    reading = reading_of(answers.task)
    classes = answers.classes or dict.fromkeys(reading.example_classes, ())
    lines = [f"# {' '.join(comment.split())}" for comment in comments]
    lines += [f"name: {text(name)}", f"task: {answers.task}", f"target: {text(next(iter(classes)))}", "classes:"]
    lines += [f"  {text(each)}: {as_list(codes)}" for each, codes in classes.items()]
    lines.append(f"ignore: {as_list(answers.ignore)}")
    lines += [line.format(fields=as_list(answers.fields)) for line in reading.own_keys.values()]
    return "\n".join([*lines, f"mpp: {answers.mpp or ''}  # µm per pixel, for images that do not state it\n"])
