"""How an exported network is run over a slide."""

from typing import Literal

from pydantic import BaseModel, NonNegativeInt

from histobench.api.options import Count, Positive
from histobench.labels import Task

EXPORT_KEY = "histobench_format"
EXPORT_FORMAT = 1
"""The key of the metadata that marks an exported file."""
INPUT, OUTPUT, TOKENS = "rgb", "scores", "tokens"
"""The names of an exported network's tensors."""


class Design(BaseModel, extra="ignore"):
    """An exported file's metadata, each value as JSON. docs/export.md has the meaning of each key.

    The network takes RGB from 0 to 1 as (n, 3, rows, columns), and gives probabilities as (n, channels, rows, columns).
    """

    mpp: Positive
    classes: list[str]
    window_px: Count
    overlap_px: NonNegativeInt = 0
    crop_px: NonNegativeInt = 0
    least_px: Count | None = None
    step_px: Count | None = None
    token_px: Count | None = None
    context_tokens: NonNegativeInt = 0
    split_by: Literal["distance", "border"] | None = None
    stains: Literal["scale_density", "macenko"] | None = None

    # The harness sets these.
    task: Task | None = None
    target: str | None = None
    threshold: float | None = None
    class_weights: dict[str, float] | None = None
