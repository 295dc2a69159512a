"""What the tools share: where their weights come from, and how a slide is cut up for them."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from histobench.api import (
    Block,
    Box,
    Geometry,
    Method,
    Nuclei,
    Positive,
    Slide,
    UserError,
    predict_option,
    unstored_path,
)

CONTEXT_UM = 32
LEAST_PX = 96
WHOLE_PX = 2**24
SEEN = ".has-seen"
POOLING_PX = 32
"""Tiles begin at multiples of this, so that a network pools them as it would the whole image."""


@dataclass
class Tool(Method):
    """The package gets tiles with some context. It gets an image that fits one tile just as it is."""

    published: str | None = None
    """The name of a published model."""
    weights: Path | None = unstored_path(None)
    """A model on this machine, which is then used in place of a download."""
    mpp: Positive = 0.25
    tile_px: Annotated[int, Field(ge=128, multiple_of=POOLING_PX)] = predict_option(1024)

    tasks = ("nuclei",)
    target_only = True
    network_options = ("published", "weights")
    training_data: ClassVar[Mapping[str, Sequence[str]]] = {}
    """The data sets that each published model has seen. The first model is the default."""
    percentiles: ClassVar[tuple[float, float]]
    """Of an image's values, those that the package maps to 0 and 1."""
    scales_each_channel: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.published and self.published not in self.training_data:
            known = " or ".join(self.training_data)
            raise UserError(f"method.published must be {known}. Give any other model as method.weights=FOLDER.")

    @abstractmethod
    def nuclei_in(self, pixels: np.ndarray) -> Nuclei:
        """From (height, width, 3) float32, scaled as the package would."""

    @property
    def published_name(self) -> str:
        return self.published or next(iter(self.training_data))

    @property
    def trained_elsewhere(self) -> bool:
        return True

    @property
    def needs_labels(self) -> bool:
        return not self.trained_elsewhere

    @property
    def has_seen(self) -> Sequence[str]:
        """A copy of a published model is known by that name in its path, or by the note that `save` has left."""
        if self.weights and not self.published:
            model = self.local_model
            if (note := (model if model.is_dir() else model.parent) / SEEN).is_file():
                return note.read_text().split()
            place = str(model).casefold()
            return [each for name, seen in self.training_data.items() if name.casefold() in place for each in seen]
        return self.training_data[self.published_name] if self.trained_elsewhere else ()

    @property
    def local_model(self) -> Path:
        if not (self.weights and self.weights.exists()):
            raise UserError(f"method.weights: there is no {self.weights}.")
        return self.weights

    @property
    def geometry(self) -> Geometry:
        margin_px = math.ceil(CONTEXT_UM / self.mpp / POOLING_PX) * POOLING_PX
        return Geometry(self.mpp, margin_px, self.tile_px, is_tiled=True)

    def save(self, folder: Path) -> None:
        (folder / SEEN).write_text(" ".join(self.has_seen))

    def look(self, slide: Slide) -> None:
        self._range = self.range_of(slide)

    def predict(self, block: Block) -> Nuclei:
        own = block.box.clipped(Box(0, 0, *block.slide_size))
        box = Box(own.x, own.y, max(own.width, LEAST_PX), max(own.height, LEAST_PX))
        found = self.nuclei_in(scaled(block.part(box).rgb, self._range))
        ids = np.zeros(block.rgb.shape[:2], np.int32)
        ids[box.within(block.box).slices] = found.ids
        return Nuclei(ids, found.scores)

    def range_of(self, slide: Slide) -> np.ndarray:
        """The percentiles of the whole image, or of a sample of a large one. A tile's own would show at its edges."""
        size = slide.size_at(self.mpp)
        rgb = slide.read(Box(0, 0, *size), self.mpp) if math.prod(size) <= WHOLE_PX else slide.sample(self.mpp)
        return np.percentile(rgb, self.percentiles, axis=(0, 1) if self.scales_each_channel else None)


def scaled(rgb: np.ndarray, low_and_high: np.ndarray) -> np.ndarray:
    low, high = low_and_high.astype(np.float32)
    return (rgb - low) / np.maximum(high - low, np.float32(1))


@contextmanager
def downloading(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each package has errors of its own
        raise UserError(
            f"The published model '{name}' could not be fetched ({type(error).__name__}). On a machine without a "
            "network, copy it there, and give method.weights=FOLDER."
        ) from error


@contextmanager
def reading(path: Path, tool: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each package has errors of its own
        raise UserError(f"{tool} cannot load {path}: {str(error).strip()[:300]}") from error
