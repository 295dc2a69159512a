"""A model's answer for one image or slide, as arrays and a table."""

import math
import os
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from histobench.api import BETWEEN, IGNORE, Box, Cells, Method, Setup, Size, Slide, UserError
from histobench.inference.loading import Loaded
from histobench.inference.stream import empty_prediction, stream
from histobench.labels import Piece, Prediction
from histobench.labels.annotation import values_at
from histobench.prediction.outputs import BLOCK_PX, open_slide
from histobench.progress import Bar
from histobench.slides import ArraySlide, checked_mpp
from histobench.tasks import TASKS

MAX_PIXELS = 10**9


@dataclass(frozen=True)
class Predicted:
    """`cells` has a row for each cell or nucleus, with `x` and `y` in the image's pixels, or is None on regions."""

    classes: tuple[str, ...]
    cells: pd.DataFrame | None
    _prediction: Prediction
    _slide: Slide

    @cached_property
    def labels(self) -> np.ndarray:
        """(height, width) uint8 indices into `classes`. 255 is no class, as on glass."""
        return self.labels_at(self._slide.mpp)

    @cached_property
    def scores(self) -> np.ndarray:
        """(height, width) float32 from 0 to 1: the target's score, or that of the nucleus or cell."""
        return self.scores_at(self._slide.mpp)

    @cached_property
    def nuclei(self) -> np.ndarray:
        """(height, width) int32. On the task `nuclei`, each has a number of its own, from 1. All else is 0."""
        return self._prediction.nuclei(*self._whole(self._slide.mpp))

    def labels_at(self, mpp: float) -> np.ndarray:
        labels = self._prediction.labels(*self._whole(mpp))
        labels[labels == BETWEEN] = IGNORE
        return labels

    def scores_at(self, mpp: float) -> np.ndarray:
        return self._prediction.scores(*self._whole(mpp)).astype(np.float32, copy=False)

    def __repr__(self) -> str:
        cells = "" if self.cells is None else f", {len(self.cells):,} cells"
        return f"Predicted({self._slide.size.width} × {self._slide.size.height} px, {', '.join(self.classes)}{cells})"

    def _whole(self, mpp: float) -> tuple[Box, Size]:
        if mpp <= 0:
            raise UserError("mpp is the size of a pixel in µm, so it must be above 0.")
        size = self._slide.size_at(mpp)
        if math.prod(size) > MAX_PIXELS:
            raise UserError(
                f"A map of {size.width} × {size.height} px is over the limit of {MAX_PIXELS // 10**6:,} Mpx. "
                "Ask for a coarser one, as with labels_at(mpp=8), or write it with `histobench predict`."
            )
        return Box(0, 0, *size), size


class TrainedModel:
    """What `histobench.load` returns."""

    def __init__(self, loaded: Loaded) -> None:
        self._method, self._setup = loaded.method, loaded.setup
        self.task = loaded.setup.task
        self.classes = loaded.setup.classes.names
        self.target = loaded.setup.classes.target

    def __repr__(self) -> str:
        return f"TrainedModel({type(self._method).__name__}, {self.task}: {', '.join(self.classes)})"

    def predict(self, image: np.ndarray | str | os.PathLike[str], mpp: float | None = None) -> Predicted:
        """From (height, width, 3) uint8 RGB, or the path of an image or a slide. `mpp` is its µm per pixel."""
        if isinstance(image, str | os.PathLike):
            slide = open_slide(Path(image).expanduser(), mpp, "mpp=")
        else:
            slide = ArraySlide(np.asarray(image), checked_mpp(Path("The array"), mpp, "with mpp="))
        prediction, cells = _map_and_cells(self._method, self._setup, slide)
        if (member := self._method.regions) and cells is not None:
            setup = replace(self._setup, task="regions", classes=member.classes)
            regions, _ = _map_and_cells(member.method, setup, slide)
            places = cells[["x", "y"]].to_numpy().clip(max=np.subtract(slide.size, 1))
            labels = values_at(lambda box: regions.labels(box, slide.size), places)
            cells["region"] = pd.Series(labels).map(dict(enumerate(member.classes.names)))
        slide.forget()
        return Predicted(self.classes, cells, prediction, slide)


def _map_and_cells(method: Method, setup: Setup, slide: Slide) -> tuple[Prediction, pd.DataFrame | None]:
    """Beside regions, a method's nuclei are no part of the map."""
    prediction = empty_prediction(method, slide, setup)
    counts_objects = TASKS[setup.task].counts_objects
    found = [Cells.none(len(setup.classes.names))]

    def take(piece: Piece) -> None:
        if counts_objects or not piece.nuclei:
            prediction.add(piece)
        if counts_objects:
            found.append(_cells_of(piece, setup))

    with Bar(slide.path.name) as bar:
        stream(method, slide, setup, BLOCK_PX, take, show=partial(bar.show, "predicting"), for_files=True)
    if not counts_objects:
        return prediction, None
    cells = Cells.joined(found).moved(scale=np.divide(slide.size, prediction.size))
    names = np.array(setup.classes.names)[cells.labels]
    table = {"x": cells.centres[:, 0], "y": cells.centres[:, 1], "class": names, "probability": cells.own_scores}
    if cells.outlines is not None:
        table["outline"] = cells.outlines
    return prediction, pd.DataFrame(table)


def _cells_of(piece: Piece, setup: Setup) -> Cells:
    if piece.cells is not None:
        return piece.cells
    assert piece.nuclei
    is_target = np.arange(len(setup.classes.names)) == setup.classes.target_index
    cells = Cells.of_nuclei(piece.nuclei, np.outer(piece.nuclei.scores.clip(1e-6), is_target))
    return cells.moved((piece.box.x, piece.box.y), piece.cell_px)
