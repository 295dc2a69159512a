"""NuCLS's classified nuclei. docs/datasets/nucls.md describes them."""

import csv
import io
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from histobench.api import Bar, Biomarker, Case, Classes, Cohort, Dataset, Question, UserError
from histobench_datasets.objects import FIELD, Objects, converted
from histobench_datasets.public import visible

MPP = 0.2
FIELD_CODE = 253
PATIENT = re.compile(r"TCGA-(\w\w)-\w{4}")
CLASSES = Classes.of(
    {
        "tumour": ["tumor", "mitotic_figure"],
        "lymphocyte": ["lymphocyte", "plasma_cell"],
        "stromal": ["fibroblast", "macrophage", "vascular_endothelium"],
    },
    "tumour",
    ["unlabeled", "apoptotic_body", "ductal_epithelium", "myoepithelium", "neutrophil", "eosinophil"],
    fields=[FIELD],
)


@dataclass
class Nucls(Dataset):
    """Your own copy of one of NuCLS's single-rater sets: the folder that holds rgb, csv and mask."""

    root: Path

    question = Question(
        biomarkers={
            "tumour_share": Biomarker(share=["tumour"], title="share of tumour cells"),
            "lymphocytes": Biomarker(density=["lymphocyte"], title="density of lymphocytes"),
        }
    )

    def load(self) -> Cohort:
        images = visible(self.root, "rgb/*.png") if self.root.is_dir() else []
        if len({image.parent for image in images}) != 1:
            raise UserError(
                f"{self.root} must hold one set of NuCLS, with its folders rgb, csv and mask. Get one from "
                "https://sites.google.com/view/nucls."
            )
        cases, problems = [], []
        with Bar("nucls") as bar:
            for done, image in enumerate(images):
                bar.show("reading", done, len(images))
                try:
                    cases.append(_case(image))
                except UserError as error:
                    problems.append(str(error))
        return Cohort("nucls", "cells", CLASSES, tuple(cases), tuple(problems))


def _case(image: Path) -> Case:
    table = image.parent.with_name("csv") / f"{image.stem}.csv"
    mask = image.parent.with_name("mask") / image.name
    if not (patient := PATIENT.search(image.name)):
        raise UserError(f"{image} is not named as NuCLS's files are, so its patient is unknown.")
    if missing := [path for path in (table, mask) if not path.is_file()]:
        raise UserError(f"{missing[0]} is missing. Restore it, or remove its image.")
    annotation = converted([table.read_bytes(), mask.read_bytes()], partial(_objects, table, mask))
    return Case(image.name, image, annotation, patient[0], MPP, patient[1])


def _objects(table: Path, mask: Path) -> Objects:
    """Each nucleus is the centre of its box, since only some have outlines."""
    try:
        rows = list(csv.DictReader(io.StringIO(table.read_text(encoding="utf-8-sig"))))
        centres = [[(float(row[f"{axis}min"]) + float(row[f"{axis}max"])) / 2 for axis in "xy"] for row in rows]
        names = [row["raw_classification"].removeprefix("correction_") for row in rows]
    except (ValueError, LookupError, TypeError, csv.Error) as error:
        raise UserError(f"{table} cannot be read as one of NuCLS's tables ({error!r}). Copy it again.") from None
    cells = zip(names, centres, strict=True)
    return [(FIELD, _field(mask)), *((name, shapely.Point(xy)) for name, xy in cells if not name.startswith("fov"))]


def _field(mask: Path) -> shapely.Polygon:
    """The field is a rectangle with a code of its own in the mask's first channel. The nuclei are painted over it."""
    try:
        with Image.open(mask) as image:
            rows, columns = np.nonzero(np.asarray(image.convert("RGB"))[..., 0] == FIELD_CODE)
    except OSError as error:
        raise UserError(f"{mask} cannot be read ({error}). Copy it again.") from None
    if not len(rows):
        raise UserError(f"{mask} marks no field: none of its pixels has the code {FIELD_CODE}.")
    return shapely.box(columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
