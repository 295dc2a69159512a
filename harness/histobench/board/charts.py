"""Where the marks of the page's charts go. Positions are percentages of the plot, from its top left."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from histobench.api import Plot
from histobench.board.rows import Row

CURVE_POINTS = 80
DOT, LETTER, LINE = 1.9, 2.7, 4.2
"""A dot's radius, a letter's width and a line's height, in a plot as narrow as a phone's."""


@dataclass(frozen=True)
class Axis:
    low: float
    high: float

    def at(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    @property
    def ticks(self) -> list[float]:
        """Three to six round values."""
        power = 10 ** math.floor(math.log10((self.high - self.low) / 3))
        step = power * max(factor for factor in (1, 2, 5) if factor * power <= (self.high - self.low) / 3)
        return [step * each for each in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]


@dataclass(frozen=True)
class Point:
    index: int
    x: float
    y: float
    label: str = ""
    side: int = 1
    """Of the label: 1 for right, and -1 for left."""
    lift: float = 0
    """How far the label stands above the dot."""

    @property
    def label_span(self) -> tuple[float, float]:
        near, far = self.x + self.side * DOT, self.x + self.side * (2 * DOT + LETTER * len(self.label))
        return min(near, far), max(near, far)

    def covers(self, other: "Point") -> bool:
        """Whether this label lies on the other's dot or label."""
        left, right = self.label_span
        marks = [
            (other.y, other.x - DOT, other.x + DOT),
            *[(other.y - other.lift, *other.label_span)] * bool(other.label),
        ]
        return any(abs(self.y - self.lift - y) < LINE and left < end and start < right for y, start, end in marks)


@dataclass(frozen=True)
class Scatter:
    points: list[Point]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


@dataclass(frozen=True)
class Curve:
    """`paths` has one SVG path for each seed."""

    name: str
    paths: list[str]
    low: float
    high: float
    last_step: int


def score_axis(rows: Sequence[Row]) -> Axis:
    """Whole tenths around every score and interval."""
    values = [row[key] for row in rows for key in ("score", "score_low", "score_high") if row[key] is not None]
    low = min(9, math.floor(10 * min(values, default=0)))
    return Axis(low / 10, max(low + 1, math.ceil(10 * max(values, default=1))) / 10)


def score_against_time(rows: Sequence[Row]) -> Scatter:
    """Of those ranked rows that were timed, on a log scale. Each dot has its rank beside it, if that covers nothing."""
    powers = {i: math.log10(max(row["s_per_mm2"], 1e-6)) for i, row in enumerate(rows) if row["s_per_mm2"] is not None}
    x, y = Axis(math.floor(min(powers.values()) - 0.05), math.ceil(max(powers.values()) + 0.05)), score_axis(rows)
    points = [Point(index, x.at(power), 100 - y.at(rows[index]["score"])) for index, power in powers.items()]
    points[0] = replace(points[0], label=str(rows[points[0].index]["rank"]), lift=LINE)  # none is above it
    for place, point in enumerate(points[1:], 1):
        points[place] = _labelled(point, str(rows[point.index]["rank"]), points)
    x_ticks = [(x.at(power), f"{10.0**power:g}") for power in range(int(x.low), int(x.high) + 1)]
    tenths = range(round(10 * y.low), round(10 * y.high) + 1)
    return Scatter(points, x_ticks, [(100 - y.at(tenth / 10), f"{tenth / 10:.1f}") for tenth in tenths])


def curve(name: str, seeds: Sequence[Sequence[tuple[int, float]]]) -> Curve:
    """A long curve is drawn as the means of its stretches."""
    lines = [_thinned(np.array(points, float)) for points in seeds]
    (_, low), (last, high) = np.concatenate(lines).min(axis=0), np.concatenate(lines).max(axis=0)
    x, y = Axis(0, max(last, 1)), Axis(low, high) if high > low else Axis(low - 1, high + 1)
    paths = [
        "M" + " ".join(f"{x.at(step):.1f},{100 - y.at(value):.1f}" for step, value in line.tolist()) + "h0"
        for line in lines
    ]
    return Curve(name, paths, low, high, max(points[-1][0] for points in seeds))


def drawn(plot: Plot) -> dict[str, Any]:
    """A metric's plot, on axes that hold all of it."""
    x, y = (_around([*values, *(0, 1) * plot.diagonal]) for values in (plot.x, [*plot.y, *plot.levels.values()]))
    return {"plot": plot, "x": x, "y": y}


def _around(values: Sequence[float]) -> Axis:
    room = (max(values) - min(values)) / 20 or 1
    return Axis(min(values) - room, max(values) + room)


def _labelled(point: Point, label: str, points: Sequence[Point]) -> Point:
    for side in 1, -1:
        tried = replace(point, label=label, side=side)
        left, right = tried.label_span
        if left >= 0 and right <= 100 and not any(tried.covers(other) for other in points if other is not point):
            return tried
    return point


def _thinned(points: np.ndarray) -> np.ndarray:
    starts = np.unique(np.linspace(0, len(points), CURVE_POINTS, endpoint=False).astype(int))
    return np.add.reduceat(points, starts) / np.diff(starts, append=len(points))[:, None]
