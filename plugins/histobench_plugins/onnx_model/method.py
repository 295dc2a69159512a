"""The options of `onnx`, and its life as a method."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from histobench.api import (
    Block,
    Box,
    Classes,
    Context,
    Count,
    Device,
    Geometry,
    OpenCase,
    Positive,
    Setup,
    Slide,
    UserError,
    unstored_path,
)
from histobench_plugins.outside import class_table, threshold_on
from histobench_plugins.segmenter.scores import ScoresOnDevice
from histobench_plugins.segmenter.windows import Windows
from histobench_plugins.stored import load_threshold, save_threshold

if TYPE_CHECKING:
    from torch import Tensor

WINDOW_PX = 256
GPU_BATCH_PX = 2**20


@dataclass(kw_only=True)
class Onnx(ScoresOnDevice):
    """A network trained elsewhere. It gets RGB from 0 to 1, less `mean`, over `std`."""

    file: Path = unstored_path()
    """`save` keeps it, together with the files of weights that it refers to."""
    mpp: Positive
    mean: tuple[float, float, float] | float
    std: tuple[Positive, Positive, Positive] | Positive
    classes: list[Annotated[str, Field(coerce_numbers_to_str=True)]]
    """The class of each output channel, in order. A name may repeat."""
    output: str | int | None = None
    """The name of the output to score, if there are several."""
    outputs: Literal["auto", "logits", "probabilities"] = "auto"
    window_px: Count | None = None
    """For a network of free size: by default, 256. It does best at the size that it was trained at."""
    crop_px: Annotated[int, Field(ge=0)] | None = None
    """How much of each side of the window the map leaves out. By default, this is measured."""
    overlap: Annotated[float, Field(ge=0, le=0.5)] = 0.25

    earlier_defaults = {"output": 0, "crop_px": 0}
    definition = "a network in an ONNX file"

    def __post_init__(self) -> None:
        if np.max(self.mean) > 1:
            raise UserError("method.mean and method.std are for RGB from 0 to 1. Divide both by 255.")

    @property
    def trained_elsewhere(self) -> bool:
        return True

    def input_files(self) -> Sequence[Path]:
        from histobench_plugins.onnx_model.files import weight_files

        return weight_files(self.file)

    @property
    def geometry(self) -> Geometry:
        return Geometry(self.mpp, margin_px=self._side_px)

    def predicted_classes(self, classes: Classes) -> tuple[str, ...]:
        return tuple(name for name in classes.names if name in self.classes)

    def start(self, setup: Setup) -> Device:
        from histobench_plugins.onnx_model.sessions import take_device

        super().start(setup)
        self._table = class_table(self.classes, setup.classes, "method.classes")
        device = take_device(setup)
        self._on_gpu = device.kind == "cuda"
        return device

    def device_used(self) -> Device:
        return self._network.device

    def fit(self, train: Sequence[OpenCase], val: Sequence[OpenCase], context: Context) -> None:
        with context.starting_up():
            self._open(self.file)
        self.threshold = 0.5
        self.threshold = threshold_on(val, context)

    def parameter_count(self) -> int:
        from histobench_plugins.onnx_model.files import parameter_count

        return parameter_count(self._opened)

    def save(self, folder: Path) -> None:
        for file in self.file, *self.input_files():
            (copy := folder / "network" / file.relative_to(self.file.parent)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        save_threshold(self.threshold, folder)

    def load(self, folder: Path, setup: Setup) -> None:
        self._open(folder / "network" / self.file.name)
        self.threshold = load_threshold(folder)

    def review(self, confusion: np.ndarray) -> list[str]:
        unknown = ", ".join(name for name in dict.fromkeys(self.classes) if name not in self._classes.names)
        notes = []
        if unknown:
            notes.append(f"These of method.classes are not the data set's, and count as no class: {unknown}.")
        if self._crop_px:
            notes.append(f"The network's map leaves out {self._crop_px} px on each side of its window.")
        return notes

    def look(self, slide: Slide) -> None:
        from histobench_plugins.segmenter.blending import Blender

        side_px = self._side_px - 2 * self._crop_px
        windows = Windows(slide.size_at(self.mpp), side_px, side_px - int(side_px * self.overlap) // 2 * 2, side_px)
        batch = self._network.fixed[0] or (max(1, GPU_BATCH_PX // self._side_px**2) if self._on_gpu else 1)
        self._blender = Blender(windows, self._probabilities, batch * side_px**2)

    def scores(self, block: Block, core: Box) -> "Tensor":
        return self._blender.blend(core, 0, lambda window: block.part(window.grown(self._crop_px)).rgb)

    def _probabilities(self, rgb: np.ndarray) -> "Tensor":
        from histobench_plugins.segmenter.blending import by_class

        probabilities = self._network.probabilities(rgb, self._are_logits, self._crop_px)
        return by_class(probabilities, self._table, self._classes.target_index)

    def _open(self, file: Path) -> None:
        from histobench_plugins.onnx_model.network import Network
        from histobench_plugins.onnx_model.sessions import open_session

        mean, std = (np.broadcast_to(each, 3).tolist() for each in (self.mean, self.std))
        self._opened = file
        self._network = Network(open_session(file, self._on_gpu), self.output, mean, std, len(self.classes))
        self._side_px = min(filter(None, self._network.fixed[1:]), default=self.window_px or WINDOW_PX)
        if self.window_px not in (None, self._side_px):
            raise UserError(f"The network takes windows of {self._side_px} px only. Leave out method.window_px.")
        self._crop_px = self._network.crop_px(self._side_px) if self.crop_px is None else self.crop_px
        if 2 * self._crop_px >= self._side_px:
            raise UserError(f"method.crop_px must be less than half of the window, which has {self._side_px} px.")
        found = self._network.gives_logits(self._side_px)
        self._are_logits = found if self.outputs == "auto" else self.outputs == "logits"
