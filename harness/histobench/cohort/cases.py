"""Cases as a data set lists them, and as a method reads them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from histobench.labels import Classes, Task, open_annotation
from histobench.slides import Box, Slide

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)


@dataclass(frozen=True)
class Case:
    """One annotated image or slide. `name` is unique in its data set, and `mpp` is the size of its pixels in µm."""

    name: str
    image: Path
    annotation: Path
    patient: str
    mpp: float | None = None
    site: str = ""
    split: Split | None = None


@dataclass(frozen=True)
class Cohort:
    """What a data set lists. Where no case states a split, the harness splits the patients."""

    name: str
    task: Task
    classes: Classes
    cases: tuple[Case, ...]

    def of(self, split: Split) -> list[Case]:
        return [case for case in self.cases if case.split == split]


class OpenCase:
    """A case whose pixels and labels can be read, at any resolution."""

    def __init__(self, case: Case, classes: Classes, mpp: float) -> None:
        self.name = case.name
        self.patient = case.patient
        self.site = case.site
        self.slide = Slide(case.image, mpp)
        self.annotation = open_annotation(case.annotation, self.slide.size, classes)

    def labels(self, box: Box, mpp: float) -> np.ndarray:
        """(height, width) uint8 class indices of a box counted in pixels of `mpp`; IGNORE where there is no label."""
        return self.annotation.read(box, self.slide.size_at(mpp))

    def read(self, box: Box, mpp: float) -> tuple[np.ndarray, np.ndarray]:
        """The RGB and the labels of a box counted in pixels of `mpp`."""
        return self.slide.read(box, mpp), self.labels(box, mpp)
