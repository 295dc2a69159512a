"""A first manifest.csv and dataset.yaml. Whatever had to be assumed is said."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from histobench.cohort.cases import Case
from histobench.cohort.manifest import SPLIT_WORDS, manifest_text
from histobench.cohort.pairing import pair_files
from histobench.errors import UserError
from histobench.labels import Classes, Code, Task, annotation_stem, codes_in, parse_code
from histobench.labels.classes import INSTANCES
from histobench.progress import track
from histobench.slides import believable, read_header

BARCODE = re.compile(r"TCGA-([0-9A-Z]{2})-[0-9A-Z]{4}", re.I)
SHOWN = 40


@dataclass(frozen=True)
class Answers:
    """What the user has told. The first of `classes` is the target."""

    task: Task
    classes: Mapping[str, Sequence[str]]
    ignore: Sequence[str]
    mpp: float | None
    patient: re.Pattern[str] | None
    site: re.Pattern[str] | None


@dataclass(frozen=True)
class Draft:
    files: dict[str, str]
    remarks: list[str]


def draft(root: Path, answers: Answers) -> Draft:
    pairs, unpaired = pair_files(root)
    if not pairs:
        raise UserError(
            f"No image in {root} has an annotation of its name. Name them as images/a.png with masks/a.png, "
            "a.png with a_mask.png, or a.svs with a.geojson."
        )
    cases = [_case(root, image, annotation, answers) for image, annotation in pairs.items()]
    codes, files, sizeless, remarks = (
        Counter[Code](),
        Counter[Code](),
        0,
        [f"Paired {len(pairs)} images with their annotations."],
    )
    for case in track(cases, "reading"):
        try:
            sizeless += not believable(read_header(case.image).mpp)
            found = codes_in(case.annotation)
        except UserError as error:
            remarks.append(str(error))
            continue
        codes.update(found)
        files.update(found.keys())
    if any(case.split for case in cases):
        splits = Counter(case.split or "none yet" for case in cases)
        remarks.append(
            f"The folders' names give the split: {', '.join(f'{count} {split}' for split, count in splits.items())}."
        )
        remarks += ["TO DO: in manifest.csv, move some of the training patients to val."] * ("val" not in splits)
    if unpaired:
        remarks.append(
            f"Left out, with no partner or several ({len(unpaired)}): {', '.join(map(str, unpaired[:SHOWN]))}"
        )
    guessed = 0 if answers.patient else sum(not BARCODE.search(case.name) for case in cases)
    assumed = [
        f"ASSUMED: each of {guessed} images is a patient of its own. If two are of one patient, the scores will be "
        "too high: mend the manifest's `patient` column, or draft it anew with --patient PATTERN."
    ] * bool(guessed)
    inventory = [
        f"{code}: {codes[code]:,} pixels or objects, in {files[code]} files" for code, _ in codes.most_common(SHOWN)
    ]
    inventory += [f"and {len(codes) - SHOWN} more"] * (len(codes) > SHOWN)
    remarks += [*assumed, "\n  ".join(["The annotations hold these codes or names:", *inventory])]
    remarks += _to_do(answers, codes, sizeless)
    description = _description(root.resolve().name, answers, [*assumed, "Codes or names that were found:", *inventory])
    return Draft({"manifest.csv": manifest_text(root, cases), "dataset.yaml": description}, remarks)


def _case(root: Path, image: Path, annotation: Path, answers: Answers) -> Case:
    name = image.as_posix()
    barcode = BARCODE.search(name)
    patient = _matched(answers.patient, image) or (
        barcode[0].upper() if barcode else str(image.with_name(annotation_stem(image)))
    )
    site = _matched(answers.site, image) or (barcode[1].upper() if barcode else "")
    split = next((SPLIT_WORDS[part.casefold()] for part in image.parts[:-1] if part.casefold() in SPLIT_WORDS), None)
    return Case(name, root / image, root / annotation, patient, site=site, split=split)


def _matched(pattern: re.Pattern[str] | None, image: Path) -> str:
    """The file's name is tried first, and then its path."""
    if pattern is None:
        return ""
    found = pattern.search(image.name) or pattern.search(image.as_posix())
    if not (found and (text := found[min(1, pattern.groups)])):
        raise UserError(f"The pattern '{pattern.pattern}' finds nothing in {image}. Nothing was written.")
    return text


def _to_do(answers: Answers, codes: Counter[Code], sizeless: int) -> list[str]:
    steps = []
    if not answers.classes:
        steps.append("TO DO: in dataset.yaml, give each of those a class or ignore it, and name the target.")
    else:
        classes = Classes.of(answers.classes, next(iter(answers.classes)), answers.ignore)
        unknown = [
            str(code) for code in codes if classes.label_of(str(code)) is None and INSTANCES not in classes.codes
        ]
        steps += [f"TO DO: in dataset.yaml, give a class to {', '.join(unknown[:SHOWN])}, or ignore them."] * bool(
            unknown
        )
    if sizeless and answers.mpp is None:
        steps.append(f"TO DO: {sizeless} images state no believable pixel size. Give it as `mpp` in dataset.yaml.")
    elif answers.mpp is not None:
        steps.append(
            f"{answers.mpp:g} µm/px holds for the {sizeless} images that state no believable pixel size of their own."
        )
    return steps


def _description(name: str, answers: Answers, comments: Sequence[str]) -> str:
    def listed(codes: Sequence[str]) -> str:
        return json.dumps(
            [code if isinstance(parse_code(code), str) else int(code) for code in codes], ensure_ascii=False
        )

    def text(word: str) -> str:
        return word if word.isidentifier() else json.dumps(word, ensure_ascii=False)

    classes = answers.classes or dict.fromkeys(
        ["nucleus", "background"] if answers.task == "nuclei" else ["tumour", "other"], ()
    )
    lines = [f"# {' '.join(comment.split())}" for comment in comments]
    lines += [f"name: {text(name)}", f"task: {answers.task}", f"target: {text(next(iter(classes)))}", "classes:"]
    lines += [f"  {text(each)}: {listed(codes)}" for each, codes in classes.items()]
    lines += [f"ignore: {listed(answers.ignore)}", "unlabelled: ignore  # outside every polygon; or a class"]
    return "\n".join([*lines, f"mpp: {answers.mpp or ''}  # µm per pixel, for images that do not state it\n"])
