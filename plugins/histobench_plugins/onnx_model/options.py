"""What a user states of an ONNX network, and what an exported file states of itself."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from histobench.api import Count, Design, Method, Positive, UserError, unstored_path

WINDOW_PX, OVERLAP = 256, 0.25
NEEDED = ("mpp", "mean", "std", "classes")
"""A wrong guess at one of these would give a wrong score."""


@dataclass(kw_only=True)
class Options(Method):
    """A file that histobench has exported needs no option but `file`."""

    file: Path = unstored_path()
    """`save` keeps it, together with the files of weights that it refers to."""
    mpp: Positive | None = None
    mean: tuple[float, float, float] | float | None = None
    std: tuple[Positive, Positive, Positive] | Positive | None = None
    """The network gets RGB from 0 to 1, less `mean`, over `std`."""
    classes: list[Annotated[str, Field(coerce_numbers_to_str=True)]] | None = None
    """The class of each output channel, in order. A name may repeat."""
    output: str | int | None = None
    """The name of the output to score, if there are several."""
    outputs: Literal["auto", "logits", "probabilities"] = "auto"
    window_px: Count | None = None
    """For a network of free size: by default, 256. It does best at the size that it was trained at."""
    crop_px: Annotated[int, Field(ge=0)] | None = None
    """How much of each side of the window the map leaves out. By default, this is measured."""
    overlap: Annotated[float, Field(ge=0, le=0.5)] | None = None
    split_by: Literal["distance", "border"] | None = None
    """On nuclei: the three channels are as a segmenter's. Otherwise each patch of the target is a nucleus."""

    earlier_defaults = {"output": 0, "crop_px": 0}

    def __post_init__(self) -> None:
        if np.max(self.mean or 0) > 1:
            raise UserError("method.mean and method.std are for RGB from 0 to 1. Divide both by 255.")

    def check(self, exported: Design | None) -> None:
        if not exported:
            if missing := [f"method.{name}=…" for name in NEEDED if getattr(self, name) is None]:
                raise UserError(f"{self.file.name} was not exported by histobench, so it needs {' '.join(missing)}")
            return
        settled = ("mean", "std", "window_px", "crop_px", "overlap", "split_by")
        if given := [f"method.{name}" for name in settled if getattr(self, name) is not None]:
            raise UserError(f"{self.file.name} states how it is run. Leave out {' and '.join(given)}.")
        if self.classes and len(self.classes) != len(exported.classes):
            raise UserError(f"method.classes must give a name for each of {', '.join(exported.classes)}.")

    def renamed(self, exported: Design) -> Design:
        """With the user's names for its classes, and their resolution."""
        names = dict(zip(exported.classes, self.classes or exported.classes, strict=True))
        own = {
            "mpp": self.mpp or exported.mpp,
            "classes": self.classes or exported.classes,
            "target": names.get(exported.target or "", exported.target),
            "class_weights": {names.get(name): weight for name, weight in (exported.class_weights or {}).items()},
        }
        return exported.model_copy(update=own)

    def stated(self, window_px: int, crop_px: int) -> Design:
        """Of a file that says nothing of itself."""
        assert self.mpp and self.classes
        side_px = window_px - 2 * crop_px
        if side_px <= 0:
            raise UserError(f"method.crop_px must be less than half of the window, which has {window_px} px.")
        return Design(
            mpp=self.mpp,
            classes=self.classes,
            window_px=window_px,
            overlap_px=int(side_px * (OVERLAP if self.overlap is None else self.overlap)) // 2 * 2,
            crop_px=crop_px,
            split_by=self.split_by,
        )
