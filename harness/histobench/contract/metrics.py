"""What a metric must do."""

import dataclasses
import numbers
from typing import Any

import numpy as np

from histobench.api import (
    IGNORE,
    CaseMetric,
    CellMetric,
    Cells,
    Classes,
    Column,
    Comparison,
    Matching,
    Nuclei,
    NucleusMetric,
    Overlaps,
)
from histobench.contract.subject import PluginUnderTest, require
from histobench.labels.nuclei import components

CLASSES = Classes.of({"tumour": [1], "stroma": [2], "other": [3]}, "tumour")


def counts_and_reduces(subject: PluginUnderTest) -> None:
    """`count` returns an array of numbers, and `reduce` a dict of floats by column."""
    values = _reduce(subject, _count(subject, *_labels(60, 80)))
    require(
        isinstance(values, dict)
        and values
        and all(isinstance(name, str) and isinstance(value, numbers.Real) for name, value in values.items()),
        f"`reduce` returned {values!r}. Return a dict from column names to floats.",
    )


def keeps_to_its_columns(subject: PluginUnderTest) -> None:
    """Each column that it declares is one that `reduce` returns, within the declared range."""
    values = _reduce(subject, _count(subject, *_labels(60, 80)))
    for name, column in subject.new().describe(CLASSES).items():
        require(isinstance(column, Column), f"The column '{name}' must be described by a histobench.api.Column.")
        require(name in values, f"It declares the column '{name}', but `reduce` returned {', '.join(values)}.")
        require(
            not (values[name] < column.low or values[name] > column.high),
            f"The column '{name}' was {values[name]:g}. Give its Column a `low` and a `high` that hold every value.",
        )


def handles_odd_and_tiny_sizes(subject: PluginUnderTest) -> None:
    """A block can be a single pixel."""
    shapes = {_count(subject, *_labels(*size)).shape for size in [(1, 1), (3, 17), (60, 80)]}
    require(len(shapes) == 1, f"`count` returned the shapes {shapes}. Return one shape, whatever the block holds.")


def handles_blank_glass(subject: PluginUnderTest) -> None:
    """A class can be absent, and a block wholly ignored. Return NaN from `reduce` for what is undefined."""
    for label in 1, IGNORE:
        blank = np.full((20, 20), label, np.uint8)
        _reduce(subject, _count(subject, blank, blank))


def adds_up_over_blocks(subject: PluginUnderTest) -> None:
    """A case is counted in several blocks."""
    truth, predicted = _labels(60, 80)
    parts = _count(subject, truth, predicted, side_px=25)
    require(
        np.allclose(parts, _count(subject, truth, predicted)),
        "The counts of a case's blocks do not add up to the count of the whole. Return sums from `count`, "
        "and leave ratios and means to `reduce`.",
    )


def leaves_out_ignored_pixels(subject: PluginUnderTest) -> None:
    """IGNORE in the truth counts nowhere."""
    truth, predicted = _labels(60, 80)
    require(
        np.allclose(_count(subject, truth, predicted), _count(subject, truth, np.where(truth == IGNORE, 0, predicted))),
        "What was predicted on ignored pixels changed the count. Keep only those where `block.truth != IGNORE`.",
    )


CHECKS = [
    counts_and_reduces,
    keeps_to_its_columns,
    handles_odd_and_tiny_sizes,
    handles_blank_glass,
    adds_up_over_blocks,
    leaves_out_ignored_pixels,
]


def _labels(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    coarse = np.random.default_rng(0).choice(np.array([0, 1, 2, IGNORE], np.uint8), (2, height, width))
    truth, predicted = coarse.repeat(7, axis=1).repeat(7, axis=2)
    return truth[:height, :width].copy(), predicted[2 : 2 + height, 3 : 3 + width].copy()


def _count(subject: PluginUnderTest, truth: np.ndarray, predicted: np.ndarray, side_px: int = 100) -> np.ndarray:
    whole = Comparison.of(truth, predicted, 0.2 + 0.6 * (predicted == 0), CLASSES)
    metric = subject.new()
    blocks = (dataclasses.replace(whole, box=box) for box in whole.box.tiles(side_px))
    count = np.asarray(metric.count_case(blocks) if isinstance(metric, CaseMetric) else sum(map(metric.count, blocks)))
    if isinstance(metric, NucleusMetric):
        true_nuclei = np.where(truth == IGNORE, -1, components(truth == 0))
        predicted_nuclei = components((predicted == 0) & (truth != IGNORE))
        count = np.asarray(metric.count_nuclei(Overlaps.of([(true_nuclei, predicted_nuclei)])))
    if isinstance(metric, CellMetric):
        count = np.asarray(metric.count_cells(_matching(truth, predicted)))
    require(count.dtype.kind in "fiu" and np.isfinite(count).all(), f"`count` returned {count!r}. Return finite sums.")
    return count


def _matching(truth: np.ndarray, predicted: np.ndarray) -> Matching:
    """A cell for each patch of one label, where the truth is not ignored."""
    found = []
    for labels in truth, np.where(truth == IGNORE, truth, predicted):
        ids = components(labels + np.uint8(1))
        own = np.zeros(ids.max() + 1, int)
        own[ids] = labels
        found.append(Cells.of_nuclei(Nuclei(ids, np.ones(ids.max())), np.eye(len(CLASSES.names))[own[1:]]))
    true, said = found
    return Matching(true, said, np.ones(len(true), bool), np.ones(len(said), bool), truth.size / 1e6)


def _reduce(subject: PluginUnderTest, total: np.ndarray) -> Any:
    with np.errstate(invalid="ignore", divide="ignore"):
        subject.new().reduce(total, CLASSES, (CLASSES.target,))
        return subject.new().reduce(total, CLASSES, CLASSES.names)
