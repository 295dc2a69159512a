"""The options of the stages that need no labels, and of those that learn."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from histobench.api import Count, Fraction, NonNegative, Positive

FOR_NUCLEI = {
    "mpp": 0.25,
    "beta": 0.05,
    "smoothing_um": 0.45,
    "haematoxylin_threshold": 0.3,
    "local_weight": 0.5,
    "closing_um": 0,
    "distance_weight": 0.3,
    "seed_sigma_um": 1.25,
    "seed_spacing_um": 2,
}
"""Outlines matter here, where a map of regions needs only their places."""


@dataclass
class Stages:
    """A size of 0 switches its stage off."""

    mpp: Annotated[float, Field(ge=0.1, le=2)] = 0.5
    macenko: bool = True
    """False takes the reference's stains for every slide."""
    alpha: Annotated[float, Field(ge=0, lt=50)] = 1.0
    beta: NonNegative = 0.15
    smoothing_um: NonNegative = 0.6
    haematoxylin_threshold: Positive | None = None
    """As a share of the slide's 99th percentile. By default it is Otsu's."""
    local_weight: NonNegative = 0.0
    """How far the threshold follows the mean within about `local_um`, which suits pale and dark tissue alike."""
    local_um: Positive = 8.0
    erosion_um: NonNegative = 0.5
    dilation_um: NonNegative = 0.5
    opening_um: NonNegative = 1.0
    closing_um: NonNegative = 0.5
    distance_weight: NonNegative = 0.1
    """What a µm of distance from the background counts for in placing seeds, beside the Laplacian of Gaussian."""
    laplacian_weight: NonNegative = 1.0
    seed_sigma_um: Positive = 2.0
    seed_spacing_um: NonNegative = 3.0
    max_radius_um: Positive = 12.0
    contour_iterations: Annotated[int, Field(ge=0, le=100)] = 2
    min_area_um2: NonNegative = 5.0

    @property
    def reach_um(self) -> float:
        """How far the pixels that decide a candidate can lie from its centre."""
        threshold = 4 * max(self.smoothing_um, self.local_um if self.local_weight else 0)
        mask = threshold + self.erosion_um + self.dilation_um + 2 * (self.opening_um + self.closing_um)
        relief = max(4 * self.seed_sigma_um, mask + self.max_radius_um + 4)
        return relief + 3 * self.max_radius_um + self.seed_spacing_um + (4 * self.contour_iterations + 8) * self.mpp


@dataclass
class Learning:
    filter_recall: Fraction = 0.995
    """1 switches the filter off."""
    epochs: Annotated[int, Field(ge=0)] = 30
    """0 switches the classifier off."""
    patience: Count = 5
    """Training stops after so many epochs without a lower loss on val."""
    loss: str = "ce"
    lr: Positive = 1e-3
    batch: Count = 256
