"""The method contract."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from histobench.api.answers import Answer
from histobench.api.context import Context, Setup
from histobench.api.export import Design
from histobench.api.options import Space
from histobench.api.plugin import Plugin
from histobench.cohort import OpenCase
from histobench.labels import Cells, Classes, Nuclei, Task
from histobench.slides import Box, Size, Slide

if TYPE_CHECKING:
    from onnx import ModelProto


@dataclass(frozen=True)
class Geometry:
    """How a method wants its blocks.

    `mpp` is their resolution in µm/px, or None for each slide's own. A block is a core with `margin_px` of context
    on every side. The core's corner and sides are multiples of `align_px`, counted from the slide's origin.
    """

    mpp: float | None = None
    margin_px: int = 0
    align_px: int = 1
    is_tiled: bool = False
    """True for a method whose answer depends on where a block lies. Each core is then one square of `align_px`."""


@dataclass(frozen=True)
class Block:
    """(height, width, 3) uint8 pixels of `box`, margin included, in a slide that has `slide_size` at this `mpp`.

    Beyond the slide's edges, the pixels are the slide's mirror image.
    """

    rgb: np.ndarray
    box: Box
    mpp: float
    slide_size: Size

    def part(self, box: Box) -> "Block":
        """That of a box within this one's."""
        return Block(self.rgb[box.within(self.box).slices], box, self.mpp, self.slide_size)


@dataclass(frozen=True)
class Device:
    """Where a method really computes. A GPU's subclass overrides both functions."""

    kind: str = "cpu"
    name: str = ""
    backend: str = ""
    """Where it is not stated, the record has the frameworks that the method's code imports, and no precision."""
    precision: str = "float32"
    why_not_gpu: str = ""
    """If the method wanted a GPU and could not use it, the reason. The harness tells the user."""

    def synchronise(self) -> None:
        """Wait for all queued work. The harness calls this before it reads the clock."""

    def peak_mb(self) -> float | None:
        """The most memory of the device's own that was in use."""
        return None


class Member(NamedTuple):
    """A trained model, loaded and ready to predict the `classes` that it knows."""

    method: "Method"
    classes: Classes
    device: Device


@dataclass
class Method(Plugin):
    """A way to segment tissue. Only `predict` is required; a method with a `fit` also has `save` and `load`.

    The harness calls `start`, `fit` and `save`. Then, on a new instance, it calls `start` and `load`, and for each
    slide `look` and `predict`. So what is scored is always what was saved.
    """

    definition: ClassVar[str] = ""
    """What it is, for a paper's methods, as in "a U-Net"."""
    references: ClassVar[Sequence[str]] = ()
    """The works to cite for it, each as "Authors (year). Title. Place."."""
    tasks: ClassVar[tuple[Task, ...]] = ("regions",)
    target_only: ClassVar[bool] = False
    """Whether `predict` scores the target alone, or every class."""
    reads_pixels: ClassVar[bool] = True
    """False for a method that finds its answers elsewhere, so that it is not called robust to changed pixels."""
    uses_gpu: ClassVar[bool] = True
    """False for a method that always runs on the CPU, so that it neither takes a GPU nor waits for one."""
    weighs_classes: ClassVar[bool] = False
    """Whether its own `submit` applies `class_weights`. If not, a model that has some goes through `predict`."""
    steps: ClassVar[Mapping[str, int]] = {"smoke": 10, "cpu": 300, "paper": 10_000}
    """The training steps of each budget."""
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """Named sets of options, for `method.preset=NAME`. One named after the budget or task applies by itself."""
    network_options: ClassVar[tuple[str, ...]] = ()
    """The options that make it another network. If the user changes one, the entry's name always says so."""
    ranges: ClassVar[Space] = {}
    """For `histobench study tune`: some options, each with an interval or a list of values to try."""
    earlier_defaults: ClassVar[Mapping[str, Any]] = {}
    """For options that a later release added: the values under which a model without them works. Bases add theirs."""
    members_option: ClassVar[str | None] = None
    """The option that lists trained entries, if the method combines some. Their models are given to `join`."""
    member_tasks: ClassVar[tuple[Task, ...]] = ()
    """The task of each member in turn, unless all have the data set's."""
    training_requires: ClassVar[Mapping[str, str]] = {}
    """As `requires`, for what a trained model can do without."""

    @classmethod
    def all_presets(cls) -> dict[str, dict[str, Any]]:
        """A class's presets add to those of its bases."""
        merged: dict[str, dict[str, Any]] = {}
        for base in reversed(cls.__mro__):
            for name, options in vars(base).get("presets", {}).items():
                merged[name] = {**merged.get(name, {}), **options}
        return merged

    @property
    def trained_elsewhere(self) -> bool:
        """Whether the user brings the weights. Then `fit` gets no training cases, and val cases if there are any."""
        return False

    @property
    def chooses_checkpoint(self) -> bool:
        """Whether `fit` ends with the best on val of several checkpoints. methods.md then says so."""
        return False

    @property
    def needs_labels(self) -> bool:
        """False for a method that finds nuclei with no case to learn from.

        It is then loaded from an empty folder, unless it is `trained_elsewhere`: that is fitted on no cases.
        """
        return True

    @property
    def has_seen(self) -> Sequence[str]:
        """The names of the data sets that its weights were trained on elsewhere. No board of those ranks it."""
        return ()

    def input_files(self) -> Sequence[Path]:
        """Files that shape the model though no option names them. When they change, so does the model's identity."""
        return ()

    @property
    def threshold(self) -> float | None:
        """A target's score of this or more is the target. Unset, it is 0.5 where `target_only`, else the best wins."""
        return vars(self).get("threshold", 0.5 if self.target_only else None)

    @threshold.setter
    def threshold(self, value: float | None) -> None:
        vars(self)["threshold"] = value

    @property
    def class_weights(self) -> tuple[float, ...] | None:
        """The harness sets them where `score=` has chosen some. Each class's score is multiplied by its weight."""
        return vars(self).get("class_weights")

    @class_weights.setter
    def class_weights(self, weights: tuple[float, ...] | None) -> None:
        vars(self)["class_weights"] = weights

    @property
    def geometry(self) -> Geometry:
        return Geometry()

    @property
    def regions(self) -> Member | None:
        """On the task `cells`: a model of regions. The harness runs it too, and counts the cells in its classes."""
        return None

    def predicted_classes(self, classes: Classes) -> tuple[str, ...]:
        """The classes that the method can find. The board leaves the others' columns blank."""
        return (classes.target,) if self.target_only else classes.names

    def join(self, members: Sequence[Member]) -> None:
        """Take the models of `members_option`, before `start`. `fit` then gets no training cases."""

    def start(self, setup: Setup) -> Device:
        """Import the framework and take a device. This is timed as start-up, apart from training and prediction."""
        return Device()

    def device_used(self) -> Device | None:
        """Where the model has just computed, as read from it, for the record. With None, what `start` returned."""
        return None

    def fit(self, train: Sequence[OpenCase], val: Sequence[OpenCase], context: Context) -> None:
        """Learn from `train`. Use `val` only to choose: a threshold, or when to stop."""

    def save(self, folder: Path) -> None:
        """Write what `fit` learned into an empty folder, as data: no pickle."""

    def load(self, folder: Path, setup: Setup) -> None:
        """Read what `save` wrote."""

    def export(self) -> tuple["ModelProto", Design]:
        """The loaded model as an ONNX graph, and how that is run over a slide. A method need not have one."""
        raise NotImplementedError

    def parameter_count(self) -> int | None:
        """How many numbers the fitted model holds, for the board."""
        return None

    def look(self, slide: Slide) -> None:
        """See a slide once, before its blocks."""

    @abstractmethod
    def predict(self, block: Block) -> np.ndarray | Nuclei | Cells:
        """Scores from 0 to 1 over the whole block: (rows, columns, classes), or (rows, columns) where `target_only`.

        The grid may be coarser than the pixels, by a whole factor that divides the margin and the alignment.
        Unless `threshold` decides, a cell takes its best class, and none where all are 0.
        The margin's scores are dropped.

        On the task `nuclei`, return `Nuclei` over the whole block, with a margin wider than any nucleus. From scores,
        each connected patch of the target is one, however many blocks it spans.

        On the task `cells`, return `Cells` in the block's pixels. The harness keeps those in the core whose scores add
        up to the `threshold`.
        """

    def submit(self, block: Block) -> Callable[[], Answer]:
        """Begin to predict a block. The harness calls the result on another thread, while it submits the next block.

        Override this to keep a GPU busy: queue its work here, and wait for it in the result.
        """
        answer = Answer(block.box, copy.deepcopy(self.predict(block)))  # `predict` may use its arrays again
        return lambda: answer

    def review(self, confusion: np.ndarray) -> list[str]:
        """Once a split's scores are final, see its pooled `Comparison.confusion`, and return notes for the record.

        Raise a UserError where the matrix shows a mistake, such as swapped classes. The score is then not ranked.
        """
        return []

    def detections(self, block: Block) -> Nuclei | None:
        """On the task `regions`, the nuclei of the block just predicted, for `histobench predict` to write."""
        return None
