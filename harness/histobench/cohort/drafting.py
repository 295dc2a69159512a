"""A first manifest.csv and dataset.yaml. Whatever had to be assumed is said."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from histobench.cohort.cases import Case
from histobench.cohort.manifest import SPLIT_WORDS, manifest_text
from histobench.cohort.pairing import pair_files
from histobench.cohort.patients import guess_patients
from histobench.errors import UserError
from histobench.labels import Classes, Code, Task, codes_in, parse_code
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


@dataclass
class Survey:
    """What the files hold: each code's pixels or objects and its files, and the images without a pixel size."""

    codes: Counter[Code] = field(default_factory=Counter)
    files: Counter[Code] = field(default_factory=Counter)
    sizeless: int = 0
    problems: list[str] = field(default_factory=list)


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
    guessed = {} if answers.patient else guess_patients([each for each in pairs if not BARCODE.search(str(each))])
    cases = [_case(root, image, annotation, answers, guessed.get(image)) for image, annotation in pairs.items()]
    found = _survey(cases)
    remarks = [f"Paired {len(pairs)} images with their annotations.", *found.problems, *_on_splits(cases)]
    if unpaired:
        listed = ", ".join(map(str, unpaired[:SHOWN]))
        remarks.append(f"Left out, with no partner or several ({len(unpaired)}): {listed}")
    assumed, inventory = _on_patients(guessed), _inventory(found)
    remarks += [*assumed, "\n  ".join(["The annotations hold these codes or names:", *inventory])]
    remarks += _to_do(answers, found)
    description = _description(root.resolve().name, answers, [*assumed, "Codes or names that were found:", *inventory])
    return Draft({"manifest.csv": manifest_text(root, cases), "dataset.yaml": description}, remarks)


def _case(root: Path, image: Path, annotation: Path, answers: Answers, guess: str | None) -> Case:
    name = image.as_posix()
    barcode = BARCODE.search(name)
    stated, stated_site = (barcode[0].upper(), barcode[1].upper()) if barcode else ("", "")
    patient, site = _matched(answers.patient, image) or guess or stated, _matched(answers.site, image) or stated_site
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


def _survey(cases: Sequence[Case]) -> Survey:
    found = Survey()
    for case in track(cases, "reading"):
        try:
            found.sizeless += not believable(read_header(case.image).mpp)
            codes = codes_in(case.annotation)
        except UserError as error:
            found.problems.append(str(error))
            continue
        found.codes.update(codes)
        found.files.update(codes.keys())
    return found


def _on_splits(cases: Sequence[Case]) -> list[str]:
    if not any(case.split for case in cases):
        return []
    splits = Counter(case.split or "none yet" for case in cases)
    counted = ", ".join(f"{count} {split}" for split, count in splits.items())
    to_do = [] if "val" in splits else ["TO DO: in manifest.csv, move some of the training patients to val."]
    return [f"The folders' names give the split: {counted}.", *to_do]


def _on_patients(guessed: Mapping[Path, str]) -> list[str]:
    if not guessed:
        return []
    counts = Counter(guessed.values())
    patient, images = counts.most_common(1)[0]
    if images == 1:
        guess = f"each of {len(guessed)} images is a patient of its own"
    else:
        guess = f"{len(guessed)} images are of {len(counts)} patients, by their names: {images} are of '{patient}'"
    return [
        f"ASSUMED: {guess}. If one patient has two names, the scores will be too high: "
        "mend the manifest's `patient` column, or draft it anew with --patient PATTERN."
    ]


def _inventory(found: Survey) -> list[str]:
    lines = [
        f"{code}: {count:,} pixels or objects, in {found.files[code]} files"
        for code, count in found.codes.most_common(SHOWN)
    ]
    return lines + [f"and {len(found.codes) - SHOWN} more"] * (len(found.codes) > SHOWN)


def _to_do(answers: Answers, found: Survey) -> list[str]:
    steps = []
    if not answers.classes:
        steps.append("TO DO: in dataset.yaml, give each of those a class or ignore it, and name the target.")
    else:
        classes = Classes.of(answers.classes, next(iter(answers.classes)), answers.ignore)
        unknown = [str(code) for code in found.codes if classes.label_of(str(code)) is None]
        if unknown and INSTANCES not in classes.codes:
            steps.append(f"TO DO: in dataset.yaml, give a class to {', '.join(unknown[:SHOWN])}, or ignore them.")
    sizeless = f"{found.sizeless} images state no believable pixel size"
    if found.sizeless and answers.mpp is None:
        steps.append(f"TO DO: {sizeless}. Give it as `mpp` in dataset.yaml.")
    elif found.sizeless:
        steps.append(f"{sizeless}, and are taken as {answers.mpp:g} µm/px.")
    elif answers.mpp is not None:
        steps.append("Every image states its own pixel size, so --mpp changes none.")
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
