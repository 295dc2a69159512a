"""StarDist: a published model, or one that is trained here with the package's network, targets and losses."""

import contextlib
import io
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from histobench.api import (
    IGNORE,
    Box,
    Context,
    Count,
    Crops,
    Device,
    Interval,
    Nuclei,
    OpenCase,
    Positive,
    Setup,
    UserError,
)
from histobench_plugins.frameworks.keras_device import start_keras
from histobench_plugins.frameworks.keras_weights import load_arrays, save_arrays
from histobench_plugins.tools.base import POOLING_PX, Tool, downloading, reading, scaled
from histobench_plugins.training.schedules import Schedule, rate_share

NETWORK = {"n_channel_in": 3, "n_rays": 32, "grid": (2, 2)}
"""That of the published model for H&E."""
GREYS = np.array([90, 245])
"""Augmentation takes bytes, so these stand for 0 and 1 meanwhile."""
LEAST_SCORE, MAX_OVERLAP = 0.3, 0.3


@dataclass
class StarDist(Tool):
    """It trains, unless `published` or `weights` names a model."""

    window_px: Annotated[int, Field(ge=POOLING_PX, multiple_of=POOLING_PX)] = 128
    batch: Count = 4
    lr: Positive = 1e-3
    schedule: Schedule = "one_cycle"

    requires = dict.fromkeys(["stardist", "tensorflow"], "histobench[stardist]")
    training_data = {"2D_versatile_he": ("tnbc", "monuseg")}
    percentiles = 3, 99.8
    scales_each_channel = False
    uses_gpu = False
    steps = {"smoke": 4, "cpu": 1500, "paper": 40_000}
    ranges = {"lr": Interval(1e-4, 3e-3, log=True)}
    definition = "StarDist"
    references = ("Schmidt et al. (2018). Cell detection with star-convex polygons. MICCAI.",)

    @property
    def trained_elsewhere(self) -> bool:
        return bool(self.published or self.weights)

    def start(self, setup: Setup) -> Device:
        os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"  # with AVX2, oneDNN takes 500 times as long over a batch of one
        device = start_keras(replace(setup, device="cpu"))
        import_module("stardist.models")
        return device

    def fit(self, train: Sequence[OpenCase], val: Sequence[OpenCase], context: Context) -> None:
        import keras

        keras.utils.set_random_seed(context.seed)
        with context.starting_up(), contextlib.redirect_stdout(io.StringIO()):
            self._tool = self._named() if self.trained_elsewhere else _new(NETWORK)
        if self.trained_elsewhere:
            self.threshold, self._max_overlap = map(float, self._tool.thresholds)
            return
        self._train(train, context)
        self.threshold, self._max_overlap = LEAST_SCORE, MAX_OVERLAP
        self.threshold = max(LEAST_SCORE, context.best_nucleus_threshold())

    def save(self, folder: Path) -> None:
        settings = {"config": vars(self._tool.config), "thresholds": [self.threshold, self._max_overlap]}
        (folder / "stardist.json").write_text(json.dumps(settings))
        save_arrays(self._tool.keras_model.get_weights(), folder / "weights.safetensors")

    def load(self, folder: Path, setup: Setup) -> None:
        """Keras would build any object that a dictionary describes, so none is passed on."""
        settings = json.loads((folder / "stardist.json").read_text())
        self._tool = _new({key: value for key, value in settings["config"].items() if "{" not in json.dumps(value)})
        self._tool.keras_model.set_weights(load_arrays(folder / "weights.safetensors"))
        self.threshold, self._max_overlap = settings["thresholds"]

    def parameter_count(self) -> int:
        return self._tool.keras_model.count_params()

    def nuclei_in(self, pixels: np.ndarray) -> Nuclei:
        ids, found = self._tool.predict_instances(pixels, prob_thresh=self.threshold, nms_thresh=self._max_overlap)
        return Nuclei(ids, found["prob"])

    def _named(self) -> Any:
        from stardist.models import StarDist2D

        if not self.weights:
            with downloading(self.published_name):
                return StarDist2D.from_pretrained(self.published_name)
        folder = self.local_model
        if not [*folder.glob("*.h5"), *folder.glob("*.hdf5")]:  # the package would only warn
            raise UserError(f"{folder} must be a model's folder, with its config.json and its weights as .h5.")
        with reading(folder, "StarDist"):
            tool = StarDist2D(None, folder.name, folder.parent)
        if tool.config.n_channel_in != 3:
            raise UserError(f"The model in {folder} is not for RGB images.")
        return tool

    def _train(self, train: Sequence[OpenCase], context: Context) -> None:
        """As in the package, an image is scaled by its percentiles before its crops are augmented."""
        ranges = {case: self.range_of(case.slide) for case in context.track(train, "reading images")}

        def pixels(case: OpenCase, box: Box, mpp: float) -> np.ndarray:
            low, high = GREYS
            return (low + (high - low) * scaled(case.pixels(box, mpp), ranges[case])).clip(0, 255).astype(np.uint8)

        crops = Crops(train, context, self.window_px, self.mpp, pixels=pixels, labels=OpenCase.nuclei)
        self._tool.prepare_for_training()
        network = self._tool.keras_model
        network.optimizer.build(network.trainable_variables)
        state = [*network.weights, *network.optimizer.variables]

        def save(folder: Path) -> None:
            save_arrays([each.numpy() for each in state], folder / "state.safetensors")

        def load(folder: Path) -> None:
            for variable, value in zip(state, load_arrays(folder / "state.safetensors"), strict=True):
                variable.assign(value)

        for step in context.resumable(save, load):
            rgb, marks = crops.batch(step, self.batch)
            network.optimizer.learning_rate = self.lr * rate_share(self.schedule, step, context.steps)
            inputs, targets = self._examples(list(scaled(rgb, GREYS)), marks)
            context.report(step, loss=network.train_on_batch(inputs, targets, return_dict=True)["loss"])

    def _examples(self, pixels: list[np.ndarray], marks: np.ndarray) -> Any:
        """To the package, a negative number is not annotated."""
        from skimage.measure import label
        from stardist.models import StarDistData2D

        ids = [np.where(each == IGNORE, -1, label(each * (each != IGNORE), connectivity=1)) for each in marks]
        config = self._tool.config
        return StarDistData2D(pixels, ids, len(ids), config.n_rays, 1, patch_size=marks.shape[1:], grid=config.grid)[0]


def _new(config: dict[str, Any]) -> Any:
    from stardist.models import Config2D, StarDist2D

    with contextlib.redirect_stdout(io.StringIO()):
        return StarDist2D(Config2D(**config), basedir=None)
