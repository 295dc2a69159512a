"""The blob pipeline as a method."""

import dataclasses
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from histobench.api import (
    IGNORE,
    Block,
    Box,
    Context,
    Count,
    Crops,
    Device,
    Fraction,
    Geometry,
    Method,
    OpenCase,
    Positive,
    Setup,
    Slide,
)
from histobench_plugins.augment.policies import Identity
from histobench_plugins.blob.models import Models
from histobench_plugins.blob.options import Stages
from histobench_plugins.frameworks.keras_device import start_keras

if TYPE_CHECKING:
    from histobench_plugins.blob.detection import Calibration
    from histobench_plugins.blob.measurements import Candidates

CELL_UM = 4.0
CROP_UM = 320.0


@dataclass
class Blob(Stages, Method):
    """Finds nuclei, learns which lie in the target, and lets them vote on a map. A step is one training crop."""

    neighbourhoods_um: tuple[Positive, ...] = (8.0, 16.0, 32.0)
    filter_recall: Fraction = 0.995
    lr: Positive = 1e-3
    batch: Count = 256
    epochs: Count = 30
    vote_um: Positive = 8.0
    prior_per_mm2: Positive = 300.0

    target_only = True
    steps = {"smoke": 6, "cpu": 500, "paper": 5000}  # noqa: RUF012

    @property
    def cell_px(self) -> int:
        return round(CELL_UM / self.mpp)

    @property
    def geometry(self) -> Geometry:
        reach_um = self.reach_um + 3 * (max(self.neighbourhoods_um) + self.vote_um)
        return Geometry(self.mpp, (math.ceil(reach_um / self.mpp / self.cell_px) + 3) * self.cell_px, self.cell_px)

    def start(self, setup: Setup) -> Device:
        """The stages run on the CPU, and the classifier is too small to gain from a GPU."""
        device = start_keras(dataclasses.replace(setup, device="cpu"))
        import_module("histobench_plugins.blob.learning")
        blank = np.full((self.cell_px, self.cell_px, 3), 255, np.uint8)
        self._describe(blank, self._calibrate(blank))  # compiles the stages
        return device

    def fit(self, train: Sequence[OpenCase], val: Sequence[OpenCase], context: Context) -> None:
        from histobench_plugins.blob.learning import Examples, learn

        side_px = round(CROP_UM / CELL_UM) * self.cell_px
        crops = Crops(train, context, side_px, self.mpp)
        found: list[np.ndarray] = []
        for step in context.resumable(
            save=lambda folder: np.save(folder / "examples.npy", np.concatenate(found)),
            load=lambda folder: found.append(np.load(folder / "examples.npy")),
        ):
            found.append(self._examples(crops, step, context))
        crops = Crops(val, dataclasses.replace(context, augmentation=Identity()), side_px, self.mpp)
        steps = context.track(range(math.ceil(context.steps / 6)), "finding nuclei in val")
        tables = np.concatenate(found), np.concatenate([self._examples(crops, step, context) for step in steps])
        on_train, on_val = (Examples(table[:, 1:].astype(float), table[:, 0] > 0) for table in tables)
        self._models = learn(on_train, on_val, self, context)
        self.threshold = context.best_threshold()

    def parameter_count(self) -> int:
        return sum(weights.size for weights in (self._models.filter_weights, *self._models.layers))

    def save(self, folder: Path) -> None:
        self._models.save(folder / "models.safetensors")
        (folder / "threshold.json").write_text(json.dumps(self.threshold))

    def load(self, folder: Path, setup: Setup) -> None:
        self._models = Models.load(folder / "models.safetensors")
        self.threshold = float(json.loads((folder / "threshold.json").read_text()))

    def look(self, slide: Slide) -> None:
        self._calibration = self._calibrate(slide.sample(self.mpp))

    def predict(self, block: Block) -> np.ndarray:
        from histobench_plugins.blob.neighbourhood import vote

        cell = self.cell_px
        # The mirror image beyond the slide's edges would only repeat the work.
        slide = Box(0, 0, *(math.ceil(side / cell) * cell for side in block.slide_size))
        inside = block.box.clipped(slide).within(block.box)
        candidates, features = self._describe(block.rgb[inside.slices], self._calibration)
        cells = Box(*(side // cell for side in dataclasses.astuple(inside)))
        cell_um = cell * self.mpp
        scores = np.zeros((block.box.height // cell, block.box.width // cell), np.float32)
        prior, shape = self.prior_per_mm2 * cell_um**2 / 1e6, (cells.height, cells.width)
        scores[cells.slices] = vote(
            candidates, self._models.scores(features), shape, cell, self.vote_um / cell_um, prior
        )
        return scores

    def _calibrate(self, rgb: np.ndarray) -> "Calibration":
        from histobench_plugins.blob.detection import calibrate

        return calibrate(rgb, self)

    def _describe(self, rgb: np.ndarray, calibration: "Calibration") -> tuple["Candidates", np.ndarray]:
        from histobench_plugins.blob.detection import detect
        from histobench_plugins.blob.neighbourhood import scaled, surroundings

        detection = detect(rgb, calibration, self)
        sigmas = [sigma_um / (self.cell_px * self.mpp) for sigma_um in self.neighbourhoods_um]
        features = np.hstack([scaled(detection.candidates), surroundings(detection, self.cell_px, sigmas)])
        return detection.candidates, features

    def _examples(self, crops: Crops, step: int, context: Context) -> np.ndarray:
        """(candidates, 1 + features): first, whether the label under a candidate's centre is the target.

        Each crop is stained in its own way, so it stands for a slide.
        """
        (rgb,), (truth,) = crops.batch(step, 1)
        candidates, features = self._describe(rgb, self._calibrate(rgb[::3, ::3]))
        labels = truth[tuple(candidates.centres.T[::-1])]
        return np.column_stack([labels == context.classes.target_index, features])[labels != IGNORE].astype(np.float32)
