"""A data set on disk: dataset.yaml beside manifest.csv."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import pydantic
import yaml

from histobench.cohort.cases import Cohort
from histobench.cohort.manifest import manifest_text, read_manifest
from histobench.cohort.question import Biomarker, Names, Question
from histobench.cohort.references import read_references
from histobench.errors import UserError, suggestion
from histobench.files import write_text
from histobench.labels import IGNORE, Classes, Code, Task, reading_of
from histobench.labels.classes import MATCH_UM
from histobench.labels.nuclei import REACH_UM

IN_BYTES = 'in "<byte string>",'
MAX_BYTES = 2**17
UNQUOTED_COLOUR = re.compile(rb"^[^#\n]*[\[,:-] *#[0-9a-fA-F]{6}\b", re.M)


def _as_list(codes: Any) -> Any:
    if not isinstance(codes, str):
        return codes
    return codes.split(",") if codes else []


Codes = Annotated[list[str], pydantic.BeforeValidator(_as_list)]


class Description(pydantic.BaseModel, extra="forbid"):
    name: str = ""
    task: Annotated[Task, pydantic.BeforeValidator(lambda task: str(task).casefold())] = "regions"
    target: str = ""
    classes: dict[str, Codes]
    ignore: Codes = []
    unlabelled: str = "ignore"
    fields: Codes = []
    match_um: Annotated[
        float, pydantic.BeforeValidator(lambda um: str(um).replace(",", ".")), pydantic.Field(gt=0, le=REACH_UM / 2)
    ] = MATCH_UM
    mpp: Annotated[float | None, pydantic.BeforeValidator(lambda mpp: str(mpp).replace(",", ".") or None)] = None
    score: Names = []
    groups: dict[str, Names] = {}
    biomarkers: dict[str, Biomarker] = {}


class _TextLoader(yaml.BaseLoader):
    """Reads every value as text, so that `no` and `010` stay what was typed, and refuses a key that is given twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = Counter(key.value for key, _ in node.value if isinstance(key.value, str))
        for key, _ in node.value:
            if isinstance(key.value, str) and keys[key.value] > 1:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def read_folder(root: Path) -> Cohort:
    """List the data set in a folder. No image or annotation is opened."""
    if not root.is_dir():
        raise UserError(f"There is no folder {root}. Point dataset.root at the one with manifest.csv and dataset.yaml.")
    for name in ("dataset.yaml", "manifest.csv"):
        if not (root / name).is_file():
            raise UserError(f"{root} has no {name}. `histobench init FOLDER` drafts one.")
    try:
        description, classes, question = _read_description(root / "dataset.yaml")
    except UserError as error:
        raise UserError("\nerror: ".join([str(error), *read_manifest(root / "manifest.csv", True)[1]])) from None
    cases, problems = read_manifest(root / "manifest.csv", question.needs_no_annotation)
    name = description.name or root.resolve().name
    manifest = root.absolute() / "manifest.csv"
    try:
        references = read_references(manifest, question)
    except UserError as error:
        references, problems = {}, (*problems, str(error))
    return Cohort(
        name,
        description.task,
        classes,
        cases,
        problems,
        description.mpp,
        manifest=manifest,
        is_named=bool(description.name),
        question=question,
        references=references,
    )


def read_question(path: Path) -> tuple[Task, Classes, Question]:
    """From a dataset.yaml."""
    description, classes, question = _read_description(path)
    return description.task, classes, question


def write_folder(root: Path, cohort: Cohort) -> None:
    """Make a data set folder of one that holds the cohort's files."""
    classes = cohort.classes

    def codes_of(label: int) -> list[Code]:
        return [code for code, own in classes.codes.items() if own == label]

    description: dict[str, Any] = {"name": cohort.name, "task": cohort.task, "target": classes.target}
    description["classes"] = {name: codes_of(label) for label, name in enumerate(classes.names)}
    description["ignore"] = codes_of(IGNORE)
    if classes.unlabelled != IGNORE:
        description["unlabelled"] = classes.names[classes.unlabelled]
    if classes.fields:
        description["fields"] = list(classes.fields)
    if classes.match_um != MATCH_UM:
        description["match_um"] = float(classes.match_um)
    if cohort.mpp is not None:
        description["mpp"] = float(cohort.mpp)
    description |= cohort.question.model_dump(exclude_defaults=True, exclude={"target"})
    write_text(root / "manifest.csv", manifest_text(root, cohort.cases))
    write_text(root / "dataset.yaml", yaml.safe_dump(description, sort_keys=False, default_flow_style=None))


def _read_description(path: Path) -> tuple[Description, Classes, Question]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"It is over the limit of {MAX_BYTES // 2**10} kB.")
        if UNQUOTED_COLOUR.search(path.read_bytes()):
            raise UserError('A colour needs quotes, as in "#ff0000". Without them it is a comment.')
        description = Description.model_validate(yaml.load(path.read_bytes(), _TextLoader))
        if not any(description.classes.values()):
            raise UserError("Its classes have no codes yet. List them under `classes`, as in `tumour: [1]`.")
        for name, codes in description.classes.items():
            if not codes and name != description.unlabelled:
                raise UserError(f"The class '{name}' has no codes. List them, or remove it.")
        classes = _classes(description)
        question = Question(score=description.score, groups=description.groups, biomarkers=description.biomarkers)
        return description, classes, question.checked(classes, description.task)
    except RecursionError:
        raise UserError(f"{path} is nested too deeply. It needs only a few levels.") from None
    except pydantic.ValidationError as invalid:
        raise UserError(f"{path}: {_why_invalid(invalid)}") from None
    except (yaml.YAMLError, UserError) as error:
        raise UserError(f"{path}: {' '.join(str(error).replace(IN_BYTES, 'at').split())}") from None


def _why_invalid(invalid: pydantic.ValidationError) -> str:
    """An unknown key comes first, because a misspelt one also leaves its key missing."""
    error = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
    key = ".".join(map(str, error["loc"]))
    if error["type"] == "extra_forbidden":
        fields = (Biomarker if len(error["loc"]) > 1 else Description).model_fields
        known = [field.serialization_alias or name for name, field in fields.items()]
        return f"unknown key '{key}'. {suggestion(str(error['loc'][-1]), known)}"
    return f"{key}: {error['msg']}." if key else "it must hold the keys `target` and `classes`."


def _classes(description: Description) -> Classes:
    reading = reading_of(description.task)
    if reading.needs_target and not description.target:
        raise UserError("target: it is required. Name the class that is to be found.")
    for key in {"unlabelled", "fields", "match_um"} - reading.own_keys.keys():
        if getattr(description, key) != Description.model_fields[key].default:
            raise UserError(f"`{key}` has no meaning on the task '{description.task}'. Remove it, or change `task`.")
    target = description.target or next(iter(description.classes))
    own = description.model_dump(include={"ignore", "unlabelled", "fields", "match_um"})
    return Classes.of(description.classes, target, **own)
