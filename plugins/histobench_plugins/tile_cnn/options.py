"""How the tile CNN is trained."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from histobench.api import Count, Fraction, Interval, NonNegative, Positive
from histobench_plugins.stains.normalising import Normalising
from histobench_plugins.training.schedules import Schedule


@dataclass
class Options(Normalising):
    mpp: Positive = 0.8
    scales: Annotated[tuple[Positive, ...], Field(min_length=1)] = (0.8, 1.0, 1.25)
    """Training tiles are cut at these multiples of `mpp`."""
    purity: Fraction = 0.0
    """The share of a training tile that must be of one kind. A mixed tile is labelled with its share of target."""
    batch: Count = 32
    loss: str = "ce"
    optimiser: Literal["adamw", "sgd"] = "adamw"
    lr: Positive = 5e-3
    schedule: Schedule = "one_cycle"
    weight_decay: NonNegative = 0.05
    validations: Count = 4
    patience: Count | None = None
    """Training stops after so many validations without a lower loss."""
    mixed_precision: bool = True
    deterministic: bool = True
    """False lets a GPU take its fastest kernels, with which a seed no longer gives the same model twice."""

    ranges = {
        "lr": Interval(3e-4, 3e-2, log=True),
        "weight_decay": Interval(1e-3, 0.3, log=True),
        "mpp": Interval(0.5, 2, log=True),
    }
