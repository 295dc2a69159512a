"""A predicted slide's biomarkers, over all its tissue or within an outline. They are read from its files."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from histobench.api import (
    IGNORE,
    Annotation,
    Box,
    Classes,
    Header,
    Partners,
    Question,
    Task,
    UserError,
    codes_in,
    open_annotation,
)
from histobench.errors import suggestion
from histobench.labels import parse_code
from histobench.labels.classes import UNCLASSIFIED
from histobench.prediction.ledger import Problem
from histobench.tasks import TASKS
from histobench.tasks.rules import Inside, Row, Written

SAMPLED_PIXELS = 2**25
"""A larger outline is measured on a regular sample of so many."""
WITHIN = "within_"
OUTSIDE = (0, "#000000")


@dataclass(frozen=True)
class Outlines:
    """`path` is one slide's file, or a folder with a file for each slide. `name` is the class that counts."""

    path: Path
    name: str | None

    def open(self, slide: Path, header: Header) -> Annotation:
        """Its label is 0 inside."""
        file = self._file_of(slide)
        codes = [code for code in codes_in(file, header) if code not in OUTSIDE]
        chosen = [code for code in codes if self.name is None or parse_code(code) == parse_code(self.name)]
        if self.name and not chosen:
            raise UserError(f"{file} has no class '{self.name}'. {suggestion(self.name, map(str, codes))}")
        if len(chosen) > 1:
            raise UserError(f"{file} has the classes {', '.join(map(str, codes))}. Name one with --within-class.")
        ignored = [*OUTSIDE, *(code for code in codes if code not in chosen)]
        outline = open_annotation(file, header, Classes.of({"": chosen or [UNCLASSIFIED]}, "", ignored))
        if not outline.boxes:
            raise UserError(f"{file} holds no outline on {slide.name}.")
        return outline

    def _file_of(self, slide: Path) -> Path:
        if self.path.is_file():
            return self.path
        if len(found := self._partners.of(slide)) != 1:
            raise UserError(
                f"{self.path} must hold one outline that is named after {slide.name}, and holds {len(found)}."
            )
        return found[0]

    @cached_property
    def _partners(self) -> Partners:
        return Partners(self.path)


def biomarkers(question: Question, problem: Problem, row: Row) -> dict[str, Any]:
    """From a slide's row of summary.csv: over its tissue, and within its outline if it has one.

    One is blank where there is nothing to divide by.
    """
    classes = problem.classes.names
    parts = {"": row}
    values = {}
    if "within" in row:
        parts[WITHIN] = {key.removeprefix(WITHIN): value for key, value in row.items() if key.startswith(WITHIN)}
    for (prefix, own), (name, biomarker) in itertools.product(parts.items(), question.biomarkers.items()):
        amounts, known = TASKS[problem.task].row_amounts(own, classes, biomarker)
        (above,), (below,) = question.terms(name, classes, known, amounts)
        values[prefix + (f"biomarker_{name}" if name in row else name)] = float(above / below) if below > 0 else None
    return values


def within(outline: Annotation, written: Written, task: Task) -> dict[str, Any]:
    """The columns for the tissue inside the outline: its areas, and its numbers of objects."""
    slide = written.slide
    around = Box.around(outline.boxes).scaled(outline.size, slide.size)
    grid = slide.size_at(slide.mpp * math.ceil(math.sqrt(around.area / SAMPLED_PIXELS)))
    box = around.scaled(slide.size, grid).clipped(Box(0, 0, *grid))
    columns = TASKS[task].within(written, Inside(outline.read(box, grid) != IGNORE, box, grid))
    return {"within": outline.path.name} | {WITHIN + name: value for name, value in columns.items()}
