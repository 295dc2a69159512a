"""Another tool's output, scored like any method."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from histobench.api import (
    POLYGON_SUFFIXES,
    Block,
    Classes,
    Device,
    Geometry,
    Method,
    MissingCase,
    Nuclei,
    Setup,
    Slide,
    UserError,
    annotation_stem,
    open_annotation,
)

SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".gif", ".jpg", ".jpeg", *POLYGON_SUFFIXES)
NUCLEUS_PX = 512


@dataclass
class Predictions(Method):
    """Reads one annotation file for each image from `root`, named by the image's stem.

    `classes` gives the tool's own codes for the classes that it predicts, and `ignore` those that mean no class.
    Without `classes`, the files use the data set's codes.
    """

    root: Path
    classes: dict[str, list[int | str] | int | str] | None = None
    ignore: tuple[int | str, ...] = (0,)

    tasks = ("regions", "nuclei")
    reads_pixels = False
    uses_gpu = False

    def __post_init__(self) -> None:
        if not self.root.is_dir():
            raise UserError(f"There is no folder {self.root}. Point method.root at the one with the predictions.")

    def predicted_classes(self, classes: Classes) -> tuple[str, ...]:
        return tuple(name for name in classes.names if self.classes is None or name in self.classes)

    @property
    def geometry(self) -> Geometry:
        return Geometry(margin_px=NUCLEUS_PX * (self._task == "nuclei"))

    def start(self, setup: Setup) -> Device:
        self._task = setup.task
        return Device()

    def load(self, folder: Path, setup: Setup) -> None:
        self._classes = self._own_classes(setup.classes)
        self._images: dict[str, Path] = {}
        self._files = defaultdict(list)
        for file in sorted(self.root.iterdir()):
            if file.suffix.lower() in SUFFIXES:
                self._files[annotation_stem(file)].append(file)

    def look(self, slide: Slide) -> None:
        stem = annotation_stem(slide.path)
        if (other := self._images.setdefault(stem, slide.path)) != slide.path:
            raise UserError(
                f"{other} and {slide.path} have the same stem, so one prediction would serve both. Rename one."
            )
        files = self._files[stem]
        if not files:
            raise MissingCase(f"{self.root} has no file named {stem}.*")
        if len(files) > 1:
            raise UserError(f"{files[0]} and {files[1].name} are both predictions for {slide.path.name}. Keep one.")
        self._annotation = open_annotation(files[0], slide.header, self._classes, self._task)

    def predict(self, block: Block) -> np.ndarray | Nuclei:
        if self._task == "nuclei":
            numbers = self._annotation.nuclei(block.box, block.slide_size)
            found = np.union1d(numbers[numbers > 0], [0])
            return Nuclei(found.searchsorted(numbers), np.ones(len(found) - 1))
        labels = self._annotation.read(block.box, block.slide_size)
        return labels[..., None] == np.arange(len(self._classes.names))

    def _own_classes(self, classes: Classes) -> Classes:
        given = self.classes
        if given is None:
            own = classes
        elif given.keys() - set(classes.names) or classes.target not in given:
            raise UserError(f"method.classes must name '{classes.target}', and only classes of {list(classes.names)}.")
        else:
            listed = {name: given.get(name, []) for name in classes.names}
            own = Classes.of({n: c if isinstance(c, list) else [c] for n, c in listed.items()}, classes.target)
        unlabelled = Classes.of({classes.target: []}, classes.target, self.ignore).codes
        return Classes(own.names, own.target, {**unlabelled, **own.codes})
