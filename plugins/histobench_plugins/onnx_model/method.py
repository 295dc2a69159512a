"""The life of `onnx` as a method."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from histobench.api import Block, Box, Classes, Context, Design, Device, Geometry, OpenCase, Setup, Slide, UserError
from histobench_plugins.onnx_model.options import WINDOW_PX, Options
from histobench_plugins.onnx_model.reading import head_for
from histobench_plugins.segmenter.answering import BlendingMethod
from histobench_plugins.segmenter.blending import Blender, token_scores
from histobench_plugins.segmenter.windows import windows_of
from histobench_plugins.stains.normalising import normaliser
from histobench_plugins.training.thresholds import load_threshold, save_threshold

GPU_BATCH_PX = 2**20


@dataclass(kw_only=True)
class Onnx(Options, BlendingMethod):
    """A network that histobench has exported, or that was trained elsewhere."""

    tasks = ("regions", "nuclei", "cells")
    trained_elsewhere = True
    definition = "a network in an ONNX file"

    def input_files(self) -> Sequence[Path]:
        from histobench_plugins.onnx_model.files import design_of, weight_files

        self.check(design_of(self.file))  # so that a mistake is told before any job starts
        return weight_files(self.file)

    @property
    def geometry(self) -> Geometry:
        """The margin holds every window that touches what is blended."""
        design = self._design
        if design.token_px:
            return Geometry(design.mpp, design.window_px + design.context_tokens * design.token_px, design.token_px)
        if design.step_px and not (design.overlap_px or self._head.reach_px):
            return Geometry(design.mpp, design.crop_px, design.window_px - 2 * design.crop_px)
        return Geometry(design.mpp, design.window_px + self._head.reach_px)

    def predicted_classes(self, classes: Classes) -> tuple[str, ...]:
        return tuple(name for name in classes.names if name in self._class_names or self._design.split_by)

    def start(self, setup: Setup) -> Device:
        from histobench_plugins.frameworks.onnx_sessions import take_device

        self._setup = setup
        self._device = take_device(setup)
        return self._device

    def device_used(self) -> Device:
        return self._network.device if "_network" in vars(self) else self._device

    def fit(self, train: Sequence[OpenCase], val: Sequence[OpenCase], context: Context) -> None:
        with context.starting_up():
            self._open(self.file)
        if not self._take_exported_threshold():
            self.threshold = 0  # so that every nucleus or cell is tried
            self.threshold = self._head.threshold(val, context)

    def parameter_count(self) -> int:
        from histobench_plugins.onnx_model.files import parameter_count

        return parameter_count(self._opened)

    def save(self, folder: Path) -> None:
        for file in self.file, *self.input_files():
            copy = folder / "network" / file.relative_to(self.file.parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        save_threshold(self.threshold, folder)

    def load(self, folder: Path, setup: Setup) -> None:
        self._open(folder / "network" / self.file.name)
        if not self._take_exported_threshold():
            self.threshold = load_threshold(folder)

    def review(self, confusion: np.ndarray) -> list[str]:
        unknown = ", ".join(name for name in dict.fromkeys(self._class_names) if name not in self._setup.classes.names)
        notes = []
        if unknown:
            notes.append(f"These of the network's classes are not the data set's, and count as no class: {unknown}.")
        if self._design.crop_px and not self._design.task:
            notes.append(f"The network's map leaves out {self._design.crop_px} px on each side of its window.")
        return notes

    def look(self, slide: Slide) -> None:
        design = self._design
        windows = windows_of(design, slide)
        batch = max(1, GPU_BATCH_PX // design.window_px**2) if self._device.kind == "cuda" else 1
        scores = self._network.maps if design.token_px else self._probabilities
        self._blender = Blender(windows, scores, (self._network.fixed[0] or batch) * windows.side_px**2)
        self._normalised = normaliser(slide, design.stains)

    def _blended(self, block: Block) -> tuple[Box, np.ndarray]:
        design, reach_px = self._design, self._head.reach_px
        core = block.box.grown(-self.geometry.margin_px)

        def read(window: Box) -> np.ndarray:
            return self._normalised(block.part(window.grown(design.crop_px)).rgb)

        if design.token_px:
            scores = token_scores(self._blender, core, design.token_px, design.context_tokens, read, self._classify)
            return core, scores
        return core.grown(reach_px), self._blender.blend(core, reach_px, read)

    @property
    def _class_names(self) -> Sequence[str]:
        """Those of its channels that stand for classes."""
        if self._design.split_by:
            return ()
        return self._design.classes[:-1] if self._setup.task == "cells" else self._design.classes

    def _probabilities(self, rgb: np.ndarray) -> np.ndarray:
        return self._network.probabilities(rgb, self._are_logits, self._design.crop_px)

    def _take_exported_threshold(self) -> bool:
        """An exported file has one for its own target."""
        design, classes = self._design, self._setup.classes
        if not design.task or (design.task == "regions" and design.target != classes.target):
            return False
        self.threshold = design.threshold
        if design.class_weights:
            self.class_weights = tuple(design.class_weights.get(name, 1) for name in classes.names)
        return True

    def _open(self, file: Path) -> None:
        from histobench_plugins.onnx_model.files import design_of

        exported = design_of(file)
        self.check(exported)
        self._opened = file
        self._design = self._open_exported(file, self.renamed(exported)) if exported else self._open_foreign(file)
        self._head = head_for(self._design, self._setup)

    def _open_exported(self, file: Path, design: Design) -> Design:
        from histobench_plugins.frameworks.onnx_sessions import open_session
        from histobench_plugins.onnx_model.files import halves
        from histobench_plugins.onnx_model.network import Network

        if design.task != self._setup.task:
            raise UserError(f"{file.name} is a model of {design.task}, and this data set is of {self._setup.task}.")
        on_gpu = self._device.kind == "cuda"
        self._are_logits = False
        if design.token_px:
            front, back = (open_session(each, on_gpu) for each in halves(file))
            self._network = Network(front, None, 0, 1, front.get_outputs()[0].shape[1])
            self._classify = lambda tokens: back.run(None, {back.get_inputs()[0].name: np.ascontiguousarray(tokens)})[0]
        else:
            self._network = Network(open_session(file, on_gpu), None, 0, 1, len(design.classes))
        return design

    def _open_foreign(self, file: Path) -> Design:
        from histobench_plugins.frameworks.onnx_sessions import open_session
        from histobench_plugins.onnx_model.network import Network

        session = open_session(file, self._device.kind == "cuda")
        self._network = network = Network(session, self.output, self.mean, self.std, len(self.classes or ()))
        window_px = min(filter(None, network.fixed[1:]), default=self.window_px or WINDOW_PX)
        if self.window_px not in (None, window_px):
            raise UserError(f"The network takes windows of {window_px} px only. Leave out method.window_px.")
        design = self.stated(window_px, network.crop_px(window_px) if self.crop_px is None else self.crop_px)
        gives_logits = network.gives_logits(window_px)
        self._are_logits = gives_logits if self.outputs == "auto" else self.outputs == "logits"
        return design
