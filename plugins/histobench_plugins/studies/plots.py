"""The studies' figures."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np

BLUE, GREY = "#0072b2", "#8a94a3"


def panels(columns: int = 1, rows: int = 1, size: tuple[float, float] = (5.4, 3.6)) -> tuple[Any, list[Any]]:
    from matplotlib.figure import Figure

    figure = Figure((size[0] * columns, size[1] * rows), layout="constrained")
    axes = list(np.ravel(figure.subplots(rows, columns)))
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def png(figure: Any) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=100)
    return file.getvalue()


def dots(names: Sequence[str], scores: Sequence[Sequence[float]], label: str, baseline: float = np.nan) -> bytes:
    """A row for each name, with a dot for each of its runs and a bar at their mean."""
    figure, (axes,) = panels(size=(7, 1.2 + 0.3 * len(names)))
    for row, own in enumerate(scores):
        axes.plot(own, [row] * len(own), "o", color=BLUE, alpha=0.7)
        axes.plot([np.mean(own)] * (len(own) > 1), [row] * (len(own) > 1), "|", color="black", markersize=14)
    axes.axvline(baseline, color=GREY, linestyle=":")
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xlabel=label, ylim=(len(names) - 0.5, -0.5))
    axes.grid(axis="y", color="#dde2e9")
    return png(figure)
