"""Cases as a data set lists them, and as a method reads them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from histobench.cohort.question import Question
from histobench.labels import (
    BETWEEN,
    IGNORE,
    UNSCORED,
    Annotation,
    Cells,
    Classes,
    Restricted,
    Task,
    Tissue,
    open_annotation,
    reading_of,
)
from histobench.slides import Box, Slide

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)


@dataclass(frozen=True)
class Case:
    """One annotated image or slide. `name` is unique in its data set, and `mpp` is the size of its pixels in µm."""

    name: str
    image: Path
    annotation: Path | None
    """None for a slide that has only a biomarker's value."""
    patient: str
    mpp: float | None = None
    site: str = ""
    split: Split | None = None
    patches: tuple[Box, ...] = ()
    """If there are any, only the labels in them count."""
    readers: tuple[tuple[str, Path], ...] = ()
    """Other readers' names, each with their annotation of the image."""


@dataclass(frozen=True)
class Cohort:
    """What a data set lists. Where no case states a split, the harness splits the patients.

    `problems` tells of entries that could not be listed, so that they are reported with those of the files.
    """

    name: str
    task: Task
    classes: Classes
    cases: tuple[Case, ...]
    problems: tuple[str, ...] = ()
    mpp: float | None = None
    """For the cases that state no pixel size, and whose files hold no valid one."""
    caveat: str = ""
    """A sentence that must stand beside every score on this data set."""
    manifest: Path | None = None
    """A manifest.csv whose `image` column has the cases' names, and whose other columns `--by` can read."""
    is_named: bool = True
    """False where `name` is only that of its folder."""
    is_drawn: bool = False
    """The harness sets it where it has split the patients itself."""
    question: Question = field(default_factory=Question)
    references: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """For each biomarker that has a `column`: by each case's name, the value of its patient."""

    def of(self, split: Split) -> list[Case]:
        return [case for case in self.cases if case.split == split]


class OpenCase:
    """A case whose pixels and labels can be read, at any resolution."""

    def __init__(self, case: Case, classes: Classes, mpp: float, task: Task = "regions") -> None:
        self.name = case.name
        self.patient = case.patient
        self.site = case.site
        self.slide = Slide(case.image, mpp)
        self.task = task
        self._case, self._classes = case, classes

    @cached_property
    def annotation(self) -> Annotation:
        path, classes = self._case.annotation, self._classes
        if path is None:
            return Tissue(self._case.image, self.slide.size, classes, np.zeros((1, 1), bool))
        tissue = self.slide.tissue if reading_of(self.task).depends_on_tissue(path, classes) else None
        whole = open_annotation(path, replace(self.slide.header, mpp=self.slide.mpp), classes, self.task, tissue=tissue)
        patches = [patch.scaled(self.slide.size, whole.size) for patch in self._case.patches]
        return Restricted(whole, patches) if patches else whole

    @property
    def is_annotated(self) -> bool:
        return self._case.annotation is not None

    @cached_property
    def extent(self) -> Annotation:
        """What is predicted and counted: the annotation, or without one all the tissue, as the first class."""
        if self.is_annotated:
            return self.annotation
        return Tissue(self._case.image, self.slide.size, self._classes, self.slide.tissue)

    def forget(self) -> None:
        """Free what was kept for reading again."""
        self.slide.forget()
        for name in "annotation", "extent":
            vars(self).pop(name, None)

    def labels(self, box: Box, mpp: float) -> np.ndarray:
        """(height, width) uint8 class indices of a box counted in pixels of `mpp`; IGNORE where there is no label."""
        return self.annotation.read(box, self.slide.size_at(mpp))

    def nuclei(self, box: Box, mpp: float) -> np.ndarray:
        """As `labels`: 0 between nuclei, and on each a mark from 1 to 251. Marks repeat, but seldom side by side."""
        numbers, labels = self.annotation.nuclei(box, self.slide.size_at(mpp)), self.labels(box, mpp)
        return np.where(labels == IGNORE, IGNORE, (numbers % (IGNORE - 4) + 1) * (numbers > 0)).astype(np.uint8)

    def cells(self, box: Box, mpp: float) -> np.ndarray:
        """As `labels`: BETWEEN in a field, and on the four pixels around each cell's centre its class, or UNSCORED."""
        grid, cells = self.slide.size_at(mpp), self.annotation.cells
        points = Cells(cells.centres * np.divide(grid, self.annotation.size), cells.scores).inside(box.grown(1))
        marks = np.full((box.height + 4, box.width + 4), BETWEEN, np.uint8)
        columns, rows = (np.rint(points.centres).astype(int) - (box.x - 1, box.y - 1)).T
        for down, across in np.ndindex(2, 2):
            marks[rows + down, columns + across] = np.minimum(points.labels, UNSCORED)
        return np.where(self.labels(box, mpp) == IGNORE, np.uint8(IGNORE), marks[2:-2, 2:-2])

    def pixels(self, box: Box, mpp: float) -> np.ndarray:
        return self.slide.read(box, mpp)

    def read(self, box: Box, mpp: float) -> tuple[np.ndarray, np.ndarray]:
        """The RGB and the labels of a box counted in pixels of `mpp`."""
        return self.pixels(box, mpp), self.labels(box, mpp)

    def middle(self, reach_px: int, mpp: float) -> Box:
        """A square that reaches `reach_px` from the centre of the largest labelled box, in pixels of `mpp`."""
        largest = max(self.annotation.boxes, key=lambda box: box.area)
        box = largest.scaled(self.annotation.size, self.slide.size_at(mpp))
        return Box(box.x + box.width // 2, box.y + box.height // 2, 0, 0).grown(reach_px)

    def view(self, side_px: int) -> tuple[Box, float]:
        """The box and the resolution of a picture of what is labelled, with sides of up to about `side_px`."""
        grid = self.annotation.size
        box = Box.around(self.annotation.boxes or [Box(0, 0, *grid)]).scaled(grid, self.slide.size)
        mpp = self.slide.mpp * max(1, max(box.width, box.height) / side_px)
        return box.scaled(self.slide.size, self.slide.size_at(mpp)), mpp
