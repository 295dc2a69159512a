"""A predicted slide's biomarkers, over all its tissue or within an outline. They are read from its files."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from histobench.api import (
    IGNORE,
    Annotation,
    Box,
    Classes,
    Header,
    Partners,
    Question,
    Size,
    Slide,
    UserError,
    codes_in,
    nearest,
    open_annotation,
)
from histobench.errors import suggestion
from histobench.labels import parse_code
from histobench.labels.classes import UNCLASSIFIED
from histobench.labels.drawings import read_drawing
from histobench.labels.maps import Map
from histobench.prediction.outputs import MASK
from histobench.slides import pick
from histobench.tasks.rules import area_column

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


def biomarkers(question: Question, classes: Sequence[str], row: Mapping[str, Any]) -> dict[str, Any]:
    """From a slide's row of summary.csv: over its tissue, and within its outline if it has one.

    One is blank where there is nothing to divide by.
    """
    known, values = [name for name in classes if area_column(name) in row], {}
    for prefix in ("", WITHIN) if "within" in row else ("",):
        areas, nuclei = [row.get(prefix + area_column(name), 0) for name in classes], row.get(f"{prefix}nuclei", 0)
        areas.append(max(0, row[f"{prefix}tissue_mm2"] - sum(areas)))
        for name in question.biomarkers:
            (above,), (below,) = question.terms(name, classes, known, np.array([areas]), np.array([nuclei]))
            values[prefix + (f"biomarker_{name}" if name in row else name)] = (
                float(above / below) if below > 0 else None
            )
    return values


def within(
    outline: Annotation, slide: Slide, folder: Path, classes: Sequence[str], row: Mapping[str, Any]
) -> dict[str, Any]:
    """The columns for the tissue inside the outline: its area, each class's, and the number of nuclei."""
    around = Box.around(outline.boxes).scaled(outline.size, slide.size)
    grid = slide.size_at(slide.mpp * math.ceil(math.sqrt(around.area / SAMPLED_PIXELS)))
    box = around.scaled(slide.size, grid).clipped(Box(0, 0, *grid))
    is_inside, values = outline.read(box, grid) != IGNORE, Map(folder / (row["name"] + MASK)).read(box, grid)[..., 0]
    is_tissue = pick(slide.tissue, *nearest(box, grid, Size(*slide.tissue.shape[::-1]))) | (values > 0)
    none, *own = (
        np.bincount(values[is_inside & is_tissue], minlength=len(classes) + 1) * slide.area_mm2 / math.prod(grid)
    )
    columns: dict[str, Any] = {"within": outline.path.name, "within_tissue_mm2": float(none + sum(own))}
    columns |= {
        f"within_{area_column(name)}": float(area)
        for name, area in zip(classes, own, strict=True)
        if area_column(name) in row
    }
    if "nuclei" in row:
        columns["within_nuclei"] = _nuclei_in(folder / f"{row['name']}.geojson", slide, is_inside, box, grid)
    return columns


def _nuclei_in(path: Path, slide: Slide, is_inside: np.ndarray, box: Box, grid: Size) -> int:
    shapes, origin = read_drawing(path, slide.header)
    centres = [
        np.frombuffer(shape.polygons[0][0]).reshape(-1, 2).mean(axis=0)
        for shape in shapes
        if shape.kind == "detection" and shape.polygons
    ]
    x, y = np.floor((np.reshape(centres, (-1, 2)) + origin) * grid / slide.size - (box.x, box.y)).astype(int).T
    is_near = (x >= 0) & (x < box.width) & (y >= 0) & (y < box.height)
    return int(is_inside[y[is_near], x[is_near]].sum())
