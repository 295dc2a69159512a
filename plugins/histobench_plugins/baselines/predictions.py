"""Another tool's output, scored like any method."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from histobench.api import (
    IGNORE,
    POLYGON_SUFFIXES,
    Annotation,
    Block,
    Box,
    Cells,
    Classes,
    Device,
    Geometry,
    Header,
    Method,
    MissingCase,
    Nuclei,
    Partners,
    Setup,
    SeveralChannels,
    Slide,
    UnknownCodes,
    UserError,
    annotation_stem,
    codes_in,
    open_annotation,
    unstored_path,
)
from histobench_plugins.foreign.class_codes import as_keys, better_labels, counted_from_zero

NUCLEUS_PX = 512


@dataclass
class Predictions(Method):
    """Reads one annotation file for each image from `root`, named after the image.

    `classes` gives the tool's own codes for the classes that it predicts, and `ignore` those that mean no class.
    Without `classes`, the files use the data set's codes.
    """

    root: Path = unstored_path()
    classes: dict[str, list[int | str] | int | str] | None = None
    ignore: tuple[int | str, ...] = (0,)
    channel: Annotated[int, Field(ge=0)] | None = None
    """Which plane to score, counted from 0, if the masks have several."""

    tasks = ("regions", "nuclei", "cells")
    reads_pixels = False
    uses_gpu = False

    def __post_init__(self) -> None:
        if not self.root.is_dir():
            raise UserError(f"There is no folder {self.root}. Point method.root at the one with the predictions.")

    def predicted_classes(self, classes: Classes) -> tuple[str, ...]:
        return tuple(name for name in classes.names if self.classes is None or name in self.classes)

    @property
    def geometry(self) -> Geometry:
        return Geometry(margin_px=NUCLEUS_PX if self._task == "nuclei" else 0)

    def start(self, setup: Setup) -> Device:
        self._task = setup.task
        return Device()

    def load(self, folder: Path, setup: Setup) -> None:
        self._classes = self._own_classes(setup.classes)
        self._partners = Partners(self.root, setup.task)
        self._images: dict[tuple[Path, str], Path] = {}
        self._looked_at: dict[Path, tuple[Path, Header]] = {}
        self._notes: dict[str, None] = {}

    def look(self, slide: Slide) -> None:
        files = self._partners.of(slide.path)
        if not files:
            nearest = self._partners.nearest(slide.path)
            hint = f" The nearest name is {nearest}." if nearest else ""
            raise MissingCase(f"{self.root} has no file named after {annotation_stem(slide.path)}.{hint}")
        if len(files) > 1:
            raise UserError(f"{files[0]} and {files[1]} are both predictions for {slide.path.name}. Keep one.")
        if (other := self._images.setdefault((files[0], slide.path.stem), slide.path)) != slide.path:
            raise UserError(
                f"{files[0]} would serve both {other} and {slide.path}, which have the same stem. Rename one."
            )
        self._looked_at[slide.path] = files[0], replace(slide.header, mpp=slide.mpp)
        with self._asking_for_classes():
            self._annotation = self._open(*self._looked_at[slide.path])
        notes = list(self._annotation.notes)
        if (size := self._annotation.size) != slide.size:
            notes.append(f"It is placed by its scale, as it has {size.width} px across, not {slide.size.width}.")
        self._notes |= dict.fromkeys(f"{files[0].name}: {note}" for note in notes)

    def predict(self, block: Block) -> np.ndarray | Nuclei | Cells:
        if self._task == "cells":
            return self._annotation.cells.inside(block.box).moved((-block.box.x, -block.box.y))
        with self._asking_for_classes():
            if self._task == "nuclei":
                return Nuclei.numbered(self._annotation.nuclei(block.box, block.slide_size))
            labels = self._annotation.read(block.box, block.slide_size)
        return labels[..., None] == np.arange(len(self._classes.names))

    def review(self, confusion: np.ndarray) -> list[str]:
        """Codes that the user has not stated may count from 0, or be swapped."""
        notes, looked_at = list(self._notes), list(self._looked_at.values())
        self._notes, self._looked_at = {}, {}
        is_assumed = self.classes is None and self.channel is None
        if is_assumed and (better := better_labels(confusion[: len(self._classes.names)], self._classes.target_index)):
            self._refuse_codes({code for each in looked_at for code in codes_in(*each, self._task)}, *better)
        return notes

    def _refuse_codes(self, found: set[int | str], labels: list[int], best: float, now: float) -> None:
        classes = self._classes
        overlap = "F1" if self._task == "cells" else "Dice"
        codes = sorted(found, key=str)
        if any(code not in classes.codes or (isinstance(code, str) and code[0] != "#") for code in codes):
            return  # a class's name leaves no doubt
        as_read = {code: classes.codes[code] for code in codes}
        fitted = {code: labels[-1 if label == IGNORE else label] for code, label in as_read.items()}
        if classes.target_index in fitted.values():
            readings = {
                as_keys(as_read, classes): f"by the data set's codes, the {overlap} of {classes.target} is {now:.2f}",
                as_keys(counted_from_zero(codes, classes) or fitted, classes): "if they count from 0",
                as_keys(fitted, classes): f"read this way, it is {best:.2f}",
            }
            lines = [f"{keys} ({meaning})" for keys, meaning in readings.items()]
            raise UserError(
                f"The codes in {self.root} may not be the data set's. Say what they mean: {'; or '.join(lines)}."
            )

    def _open(self, file: Path, header: Header) -> Annotation:
        """A mask of nuclei whose codes are not the data set's numbers its nuclei, or marks them all."""
        try:
            annotation = open_annotation(file, header, self._classes, self._task, predicted=True, channel=self.channel)
            annotation.read(Box(0, 0, 1, 1))
            return annotation
        except UnknownCodes:
            if self._task != "nuclei" or self.classes or file.suffix.lower() in POLYGON_SUFFIXES:
                raise
        numbered = {name: ["instances"] if name == self._classes.target else [] for name in self._classes.names}
        classes = Classes.of(numbered, self._classes.target, self.ignore)
        return open_annotation(file, header, classes, self._task, predicted=True, channel=self.channel)

    @contextmanager
    def _asking_for_classes(self) -> Iterator[None]:
        try:
            yield
        except SeveralChannels as error:
            raise UserError(f"{error} Or choose a channel, as with method.channel=0.") from None
        except UnknownCodes as unknown:
            commonest = max(unknown.counts, key=unknown.counts.__getitem__)
            example = as_keys({commonest: self._classes.target_index}, self._classes)
            raise UserError(
                f"{unknown.cause} Give the tool's codes for each class, as in {example}, and those that mean no class "
                "as method.ignore."
            ) from None

    def _own_classes(self, classes: Classes) -> Classes:
        given = self.classes
        if given is None:
            # Among nuclei, what the truth ignores is no code of the tool's.
            codes = {
                code: label
                for code, label in classes.codes.items()
                if label != IGNORE or self._task != "nuclei" or isinstance(code, str)
            }
            own = Classes(classes.names, classes.target, codes)
        elif given.keys() - set(classes.names):
            raise UserError(f"method.classes must name only classes of {list(classes.names)}.")
        elif classes.target not in given and self._task != "cells":
            raise UserError(f"method.classes must name '{classes.target}'.")
        else:
            listed = {name: given.get(name, []) for name in classes.names}
            own = Classes.of({n: c if isinstance(c, list) else [c] for n, c in listed.items()}, classes.target)
        unlabelled = Classes.of({classes.target: []}, classes.target, self.ignore).codes
        return Classes(own.names, own.target, {**unlabelled, **own.codes}, fields=classes.fields)
