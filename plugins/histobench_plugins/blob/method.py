"""The blob pipeline as a method."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from histobench.api import (
    Block,
    Box,
    Cells,
    Classes,
    Context,
    Crops,
    Device,
    Geometry,
    Interval,
    Method,
    Nuclei,
    OpenCase,
    Positive,
    Setup,
    Slide,
    UserError,
)
from histobench_plugins.blob.classifiers import Classifiers
from histobench_plugins.blob.options import FOR_NUCLEI, Learning, Stages
from histobench_plugins.frameworks.extras import KERAS
from histobench_plugins.frameworks.keras_device import start_keras
from histobench_plugins.training.loss_sums import KERAS_LOSSES, loss_weights
from histobench_plugins.training.thresholds import load_threshold, save_threshold

if TYPE_CHECKING:
    from histobench_plugins.blob.detection import SlideCalibration, StageResults

CELL_UM = 4.0


@dataclass
class Blob(Learning, Stages, Method):
    """Finds nuclei, and learns which are true, which class each has, or which lie in the target. A step is one crop."""

    crop_um: Annotated[float, Field(ge=32)] = 320.0
    neighbourhoods_um: tuple[Positive, ...] = (8.0, 16.0, 32.0)
    vote_um: Positive = 8.0
    prior_per_mm2: Positive = 300.0

    tasks = ("regions", "nuclei", "cells")
    target_only = True
    chooses_checkpoint = True
    needs_labels = False
    training_requires = KERAS | {"sklearn": KERAS["keras"]}
    uses_gpu = False  # the stages run on the CPU, and the classifier is too small to gain from a GPU
    steps = {"smoke": 6, "cpu": 500, "paper": 5000}
    ranges = {"lr": Interval(1e-4, 1e-2, log=True), "smoothing_um": Interval(0.3, 1.2), "seed_sigma_um": Interval(1, 3)}
    presets = {
        "paper": {"lr": 1e-4, "batch": 32},
        "nuclei": FOR_NUCLEI | {"crop_um": 128, "neighbourhoods_um": (4, 12)},
        "cells": FOR_NUCLEI | {"crop_um": 64, "neighbourhoods_um": (4, 12, 24)},
    }
    definition = "a pipeline that finds nuclei by their haematoxylin, and classifies them"

    def __post_init__(self) -> None:
        loss_weights(self.loss, KERAS_LOSSES)

    @property
    def cell_px(self) -> int:
        return round(CELL_UM / self.mpp)

    @property
    def geometry(self) -> Geometry:
        reach_um = self.reach_um + 3 * (max(self.neighbourhoods_um, default=0) + self.vote_um)
        return Geometry(self.mpp, (math.ceil(reach_um / self.mpp / self.cell_px) + 3) * self.cell_px, self.cell_px)

    def predicted_classes(self, classes: Classes) -> tuple[str, ...]:
        return classes.names if self._task == "cells" else (classes.target,)

    def start(self, setup: Setup) -> Device:
        if setup.task == "cells" and not self.epochs:
            raise UserError("The filter alone gives a cell no class. Give method.epochs a value above 0.")
        self._task = setup.task
        blank = np.full((self.cell_px, self.cell_px, 3), 255, np.uint8)
        self._describe(blank, self._calibrate(blank))  # compiles the stages
        if not setup.training:
            return Device(backend="numba")
        device = start_keras(dataclasses.replace(setup, device="cpu"))
        import_module("histobench_plugins.blob.learning")
        return device

    def fit(self, train: Sequence[OpenCase], val: Sequence[OpenCase], context: Context) -> None:
        from histobench_plugins.blob.learning import Examples, learn

        side_px = round(self.crop_um / CELL_UM) * self.cell_px
        labels = {"regions": OpenCase.labels, "nuclei": OpenCase.nuclei, "cells": OpenCase.cells}[self._task]
        crops = Crops(train, context, side_px, self.mpp, labels=labels)
        found: list[np.ndarray] = []
        for step in context.resumable(
            save=lambda folder: np.save(folder / "examples.npy", np.concatenate(found)),
            load=lambda folder: found.append(np.load(folder / "examples.npy")),
        ):
            found.append(self._examples(crops, step, context))
        crops = Crops(val, context, side_px, self.mpp, augmented=False, labels=labels)
        steps = context.track(range(math.ceil(context.steps / 6)), "finding nuclei in val")
        tables = np.concatenate(found), np.concatenate([self._examples(crops, step, context) for step in steps])
        on_train, on_val = (Examples(table[:, 1:].astype(float), table[:, 0].astype(int)) for table in tables)
        classes = len(self.predicted_classes(context.classes))
        self._models: Classifiers | None = learn(on_train, on_val, classes, self, context)
        self.threshold = 0  # so that every candidate is among the nuclei that the search sees
        self.threshold = context.best_nucleus_threshold() if self._task == "nuclei" else context.best_threshold()

    def parameter_count(self) -> int | None:
        return sum(each.size for each in (self._models.filter_weights, *self._models.layers)) if self._models else None

    def save(self, folder: Path) -> None:
        assert self._models
        self._models.save(folder / "models.safetensors")
        save_threshold(self.threshold, folder)

    def load(self, folder: Path, setup: Setup) -> None:
        """Without a model, every candidate is a nucleus."""
        self._models = Classifiers.load(folder / "models.safetensors") if any(folder.glob("[!.]*")) else None
        self.threshold = load_threshold(folder) if self._models else 0

    def look(self, slide: Slide) -> None:
        self._calibration = self._calibrate(slide.sample(self.mpp))

    def predict(self, block: Block) -> np.ndarray | Nuclei | Cells:
        # The mirror image beyond the slide's edges would only repeat the work.
        self._inside = block.box.clipped(Box(0, 0, *block.slide_size).aligned(self.cell_px)).within(block.box)
        self._detection, features = self._describe(block.rgb[self._inside.slices], self._calibration)
        by_class = self._models.scores(features) if self._models else np.ones((len(features), 1))
        self._scores = by_class.sum(axis=1)
        if self._task == "regions":
            return self._map_of_votes(block)
        is_kept = self._scores >= (self.threshold or 0)
        nuclei = self.detections(block, is_kept)
        return Cells.of_nuclei(nuclei, by_class[is_kept]) if self._task == "cells" else nuclei

    def detections(self, block: Block, kept: np.ndarray | slice = slice(None)) -> Nuclei:
        from histobench_plugins.blob.measurements import OWN_FEATURES

        candidates = self._detection.candidates[kept]
        ids = np.zeros(block.rgb.shape[:2], np.int32)
        numbers = np.zeros(self._detection.labels.max() + 1, np.int32)
        numbers[candidates.ids] = np.arange(len(candidates.ids)) + 1
        ids[self._inside.slices] = numbers[self._detection.labels]
        return Nuclei(ids, self._scores[kept], dict(zip(OWN_FEATURES, candidates.features.T, strict=True)))

    def _map_of_votes(self, block: Block) -> np.ndarray:
        from histobench_plugins.blob.neighbourhood import vote

        cell_px, cell_um = self.cell_px, self.cell_px * self.mpp
        inside = Box(*(side // cell_px for side in dataclasses.astuple(self._inside)))
        sigma = self.vote_um / cell_um
        prior = self.prior_per_mm2 * cell_um**2 / 1e6
        votes = vote(self._detection.candidates, self._scores, (inside.height, inside.width), cell_px, sigma, prior)
        scores = np.zeros((block.box.height // cell_px, block.box.width // cell_px), np.float32)
        scores[inside.slices] = votes
        return scores

    def _calibrate(self, rgb: np.ndarray) -> "SlideCalibration":
        from histobench_plugins.blob.detection import calibrate

        return calibrate(rgb, self)

    def _describe(self, rgb: np.ndarray, calibration: "SlideCalibration") -> tuple["StageResults", np.ndarray]:
        from histobench_plugins.blob.detection import detect
        from histobench_plugins.blob.neighbourhood import scaled, surroundings

        detection = detect(rgb, calibration, self)
        sigmas = [sigma_um / (self.cell_px * self.mpp) for sigma_um in self.neighbourhoods_um]
        return detection, np.hstack([scaled(detection.candidates), surroundings(detection, self.cell_px, sigmas)])

    def _examples(self, crops: Crops, step: int, context: Context) -> np.ndarray:
        """(candidates, 1 + features), the label first. Each crop has its own stain, so it stands for a slide."""
        from histobench_plugins.blob.examples import class_of_cell, in_target, matches_a_nucleus

        (rgb,), (truth,) = crops.batch(step, 1)
        detection, features = self._describe(rgb, self._calibrate(rgb))
        if self._task == "cells":
            labels = class_of_cell(detection, truth, context.classes, self.mpp)
        elif self._task == "nuclei":
            labels = matches_a_nucleus(detection, truth)
        else:
            labels = in_target(detection, truth, context.classes.target_index)
        return np.column_stack([labels, features])[~np.isnan(labels)].astype(np.float32)
