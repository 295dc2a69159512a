"""The small marks of the page: the bar of each interval, and the training curves. Positions are percentages."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from histobench.board.rows import Row

CURVE_POINTS = 80


@dataclass(frozen=True)
class Axis:
    low: float
    high: float

    def at(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)


@dataclass(frozen=True)
class Curve:
    """`paths` has one SVG path for each seed."""

    name: str
    paths: list[str]
    low: float
    high: float
    last_step: int


def score_axis(rows: Sequence[Row]) -> Axis:
    """Around every score and interval."""
    values = [row[key] for row in rows for key in ("score", "score_low", "score_high") if row[key] is not None] or [0]
    room = (max(values) - min(values)) / 20 or 0.1
    return Axis(min(values) - room, max(values) + room)


def curve(name: str, seeds: Sequence[Sequence[tuple[int, float]]]) -> Curve:
    """A long curve is drawn as the means of its stretches."""
    lines = [_thinned(np.array(points, float)) for points in seeds]
    steps, values = np.concatenate(lines).T
    low, high = values.min(), values.max()
    x = Axis(0, max(steps.max(), 1))
    y = Axis(low, high) if high > low else Axis(low - 1, high + 1)
    paths = [
        "M" + " ".join(f"{x.at(step):.1f},{100 - y.at(value):.1f}" for step, value in line.tolist()) + "h0"
        for line in lines
    ]
    return Curve(name, paths, low, high, max(points[-1][0] for points in seeds))


def _thinned(points: np.ndarray) -> np.ndarray:
    starts = np.unique(np.linspace(0, len(points), CURVE_POINTS, endpoint=False).astype(int))
    return np.add.reduceat(points, starts) / np.diff(starts, append=len(points))[:, None]
