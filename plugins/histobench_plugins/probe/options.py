"""How a probe is built and trained."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from histobench.api import Count, Fraction, Interval, NonNegative, Positive
from histobench_plugins.encoders.options import OnTransformer
from histobench_plugins.stains.normalising import Normalising
from histobench_plugins.training.schedules import Schedule


@dataclass
class Options(OnTransformer, Normalising):
    mpp: Positive = 1.0
    window_px: Count = 224
    taps: Annotated[tuple[Annotated[float, Field(gt=0, le=1)], ...], Field(min_length=1)] = (0.5, 0.75, 1.0)
    """The blocks whose tokens are the features, as shares of the kept depth."""
    views: Positive = 2.0
    """How many times the training windows would cover the labelled area."""
    memory_gb: Positive = 4.0
    """For the training features. A cohort that has more is sampled, evenly over its patients."""
    width: Count = 64
    pools: tuple[Count, ...] = (3, 7, 15)
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.4
    batch: Count = 8
    lr: Positive = 2e-3
    schedule: Schedule = "one_cycle"
    weight_decay: NonNegative = 0.05
    loss: str = "ce+target_dice"
    evenness: Fraction = 0.6
    """At 0 every window is drawn as often, and at 1 every class."""
    small_share: Fraction = 0.3
    """Of the windows, those that are also cut into small images. Above 0, no window reaches far beyond its slide."""
    validations: Count = 3
    mixed_precision: bool = True
    deterministic: bool = True

    ranges = {  # of the head alone, so that no trial encodes again
        "lr": Interval(3e-4, 1e-2, log=True),
        "weight_decay": Interval(1e-3, 1, log=True),
        "dropout": Interval(0, 0.8),
        "evenness": Interval(0, 1),
        "width": (32, 64, 128),
    }
