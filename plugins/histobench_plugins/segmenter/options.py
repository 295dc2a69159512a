"""How a segmenter is trained."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field

from histobench.api import Count, Fraction, Interval, NonNegative, Positive, UserError, rounded_up
from histobench_plugins.stains.normalising import Normalising
from histobench_plugins.training.loss_sums import SEGMENTER_LOSSES, loss_weights
from histobench_plugins.training.schedules import Schedule

if TYPE_CHECKING:
    from torch import Tensor, nn

USUAL_LOSS = "ce+target_dice"
PAPER_LOSS = "focal"
CELL_LOSS = "balanced_ce+dice"
OWN_LOSS = "own"


@dataclass
class Options(Normalising):
    mpp: Positive = 1.0
    scales: Annotated[tuple[Positive, ...], Field(min_length=1)] = (1.0,)
    """Training crops are cut at these multiples of `mpp`."""
    window_px: Count = 256
    batch: Count = 4
    lr: Positive = 2e-3
    schedule: Schedule = "one_cycle"
    weight_decay: NonNegative = 0.01
    loss: str = USUAL_LOSS
    evenness: Fraction = 0.6
    """At 0 crops are drawn by area, and at 1 around every class as often."""
    small_share: Fraction = 0.3
    """Of the steps, those whose crops are cut into small images. Above 0, no window reaches far beyond its slide."""
    validations: Count = 3
    """How often val is scored while training. The best of those models is kept."""
    split_by: Literal["distance", "border"] | None = None
    """How nuclei that touch are kept apart: by default, by distance."""
    mixed_precision: bool = True
    deterministic: bool = True
    """False lets a GPU take its fastest kernels, with which a seed no longer gives the same model twice."""

    ranges = {
        "lr": Interval(1e-4, 1e-2, log=True),
        "weight_decay": Interval(1e-3, 0.3, log=True),
        "evenness": Interval(0, 1),
    }
    losses: ClassVar[tuple[str, ...]] = SEGMENTER_LOSSES
    """The terms that `loss` may name. A class that overrides `loss_of` and lists none has the loss "own"."""

    def __post_init__(self) -> None:
        definer = next(vars(each) for each in type(self).__mro__ if {"loss_of", "losses"} & vars(each).keys())
        if "losses" in definer:
            loss_weights(self.loss, self.losses)
        elif self.loss in (USUAL_LOSS, PAPER_LOSS, CELL_LOSS, OWN_LOSS, type(self).loss):
            self.loss = OWN_LOSS if type(self).loss == USUAL_LOSS else type(self).loss
        else:
            raise UserError(f"{type(self).__name__} has a loss of its own, so it takes no method.loss.")

    def lr_of(self, parameter: str) -> float:
        """The peak learning rate of the parameter with this name. At 0 it is frozen."""
        return self.lr

    def window_for(self, length_px: int) -> int:
        """The side of the smallest window that holds so many pixels. Override this if the network takes any size."""
        return rounded_up(length_px, self.window_px)

    def loss_of(self, network: "nn.Module", logits: "Tensor", labels: "Tensor", target: int) -> "Tensor":
        """The loss of a batch, for which `network` has just given `logits`."""
        from histobench_plugins.segmenter.losses import weighted_sum

        weights = loss_weights(USUAL_LOSS if self.loss == OWN_LOSS else self.loss, self.losses)
        return weighted_sum(weights, logits, labels, target)
