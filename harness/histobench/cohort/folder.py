"""A data set on disk: dataset.yaml beside manifest.csv."""

from pathlib import Path
from typing import Annotated, Any

import pydantic
import yaml

from histobench.cohort.cases import Cohort
from histobench.cohort.manifest import read_manifest
from histobench.errors import UserError, suggestion
from histobench.labels import Classes, Task


def _as_list(codes: Any) -> Any:
    return codes if isinstance(codes, list) else codes.split(",") if codes else []


Codes = Annotated[
    list[str], pydantic.BeforeValidator(lambda codes: _as_list(codes) if isinstance(codes, str) else codes)
]


class Description(pydantic.BaseModel, extra="forbid"):
    name: str = ""
    task: Task = "regions"
    target: str
    classes: dict[str, Codes]
    ignore: Codes = []
    unlabelled: str = "ignore"


class _TextLoader(yaml.BaseLoader):
    """Reads every value as text, so that `no` and `010` stay what was typed, and refuses a key that is given twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for key, _ in node.value:
            if keys.count(key.value) > 1:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def read_folder(root: Path) -> Cohort:
    """List the data set in a folder. No image or annotation is opened."""
    if not root.is_dir():
        raise UserError(f"There is no folder {root}. Point dataset.root at the one with manifest.csv and dataset.yaml.")
    for name in ("dataset.yaml", "manifest.csv"):
        if not (root / name).is_file():
            raise UserError(f"{root} has no {name}. A data set is a folder with manifest.csv and dataset.yaml.")
    description, classes = _read_description(root / "dataset.yaml")
    return Cohort(
        description.name or root.resolve().name, description.task, classes, read_manifest(root / "manifest.csv")
    )


def _read_description(path: Path) -> tuple[Description, Classes]:
    try:
        description = Description.model_validate(yaml.load(path.read_bytes(), _TextLoader))
        for name, codes in description.classes.items():
            if not codes:
                raise UserError(f"The class '{name}' has no codes. A colour needs quotes: \"#ff0000\".")
        if description.unlabelled not in (allowed := ["ignore", *description.classes]):
            raise UserError(f"`unlabelled` names no class. {suggestion(description.unlabelled, allowed)}")
        return description, Classes.of(description.classes, description.target, description.ignore)
    except pydantic.ValidationError as invalid:
        error = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
        key = ".".join(map(str, error["loc"]))
        if error["type"] == "extra_forbidden":
            raise UserError(f"{path}: unknown key '{key}'. {suggestion(key, Description.model_fields)}") from None
        reason = f"{key}: {error['msg']}" if key else "it must hold the keys `target` and `classes`"
        raise UserError(f"{path}: {reason}.") from None
    except (yaml.YAMLError, UserError) as error:
        raise UserError(f"{path}: {' '.join(str(error).split())}") from None
