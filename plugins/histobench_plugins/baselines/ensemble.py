"""The mean of several trained models."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from histobench.api import Block, Classes, Context, Device, Geometry, Member, Method, OpenCase, Setup, Slide, nearest
from histobench_plugins.training.thresholds import load_threshold, save_threshold, threshold_on


class CombinedMethod(Method):
    """One that combines the trained entries of its option `of`."""

    _members: Sequence[Member] = ()

    members_option = "of"
    network_options = ("of",)

    def join(self, members: Sequence[Member]) -> None:
        self._members = members

    def start(self, setup: Setup) -> Device:
        self._classes = setup.classes
        return _gpu_if_any([each.device for each in self._members] or [Device(setup.device)])

    def device_used(self) -> Device:
        used = [each.method.device_used() or each.device for each in self._members]
        backends = dict.fromkeys(each.backend for each in used if each.backend)
        precisions = dict.fromkeys(each.precision for each in used if each.precision)
        first = _gpu_if_any(used)
        return Device(first.kind, first.name, " + ".join(backends), " + ".join(precisions))


@dataclass
class Ensemble(CombinedMethod):
    """The mean of trained entries' scores, as in `method.of=[vit,probe]`, under a threshold that is tuned on val."""

    of: Annotated[list[Annotated[str, Field(coerce_numbers_to_str=True)]], Field(min_length=2)]

    @property
    def geometry(self) -> Geometry:
        """The finest member's grid."""
        resolutions = [each.method.geometry.mpp or 0 for each in self._members]
        return Geometry(min(resolutions) or None)

    def predicted_classes(self, classes: Classes) -> tuple[str, ...]:
        found = {name for each in self._members for name in each.method.predicted_classes(each.classes)}
        return tuple(name for name in classes.names if name in found)

    def fit(self, train: Sequence[OpenCase], val: Sequence[OpenCase], context: Context) -> None:
        self.threshold = 0.5  # for the predictions on val
        self.threshold = threshold_on(val, context)

    def save(self, folder: Path) -> None:
        save_threshold(self.threshold, folder)

    def load(self, folder: Path, setup: Setup) -> None:
        self.threshold = load_threshold(folder)

    def look(self, slide: Slide) -> None:
        self._slide = slide
        for each in self._members:
            each.method.look(slide)

    def predict(self, block: Block) -> np.ndarray:
        """The other classes only compete with each other, so it does no harm that some members score none of them."""
        total = np.zeros((block.box.height, block.box.width, len(self._classes.names)), np.float32)
        for each in self._members:
            names = [each.classes.target] if each.method.target_only else each.classes.names
            scores = np.atleast_3d(self._scores(each.method, block))
            for channel, name in enumerate(names):
                if name in self._classes.names:
                    total[..., self._classes.names.index(name)] += scores[..., channel]
        return total / len(self._members)

    def _scores(self, method: Method, block: Block) -> np.ndarray:
        """A member predicts on its own grid, as it would alone. Each pixel of the block takes the score under it."""
        geometry = method.geometry
        mpp = geometry.mpp or self._slide.mpp
        size = self._slide.size_at(mpp)
        box = block.box.scaled(block.slide_size, size).aligned(geometry.align_px).grown(geometry.margin_px)
        scores = np.asarray(method.predict(Block(self._slide.read(box, mpp), box, mpp, size)))
        rows, columns = nearest(block.box, block.slide_size, size)
        cell_px = box.height // len(scores)
        return scores[(rows - box.y) // cell_px].take((columns - box.x) // cell_px, axis=1)


def _gpu_if_any(devices: Sequence[Device]) -> Device:
    return max(devices, key=lambda device: device.kind != "cpu")
