"""The studies' figures."""

import io
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

BLUE, GREY = "#0072b2", "#8a94a3"
COLOURS = (BLUE, "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")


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


def plot_trials(axes: Any, rows: Sequence[Mapping[str, Any]], merit: Callable[[float], float]) -> None:
    """A search's course."""
    number, score = (np.array([row.get(key) for row in rows], float) for key in ("trial", "val_score"))
    done = np.array([row["state"] == "complete" for row in rows])
    axes.plot(number[done], score[done], "o", color=BLUE, label="complete")
    axes.plot(number[~done], score[~done], "x", color=GREY, label="pruned, when it stopped")
    best = list(itertools.accumulate(score[done], lambda *pair: max(pair, key=merit)))
    axes.step(number[done], best, where="post", color=BLUE, alpha=0.4, label="best so far")
    axes.set(xlabel="Trial", ylabel="Score on val")
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.legend(frameon=False)


def dots(names: Sequence[str], scores: Sequence[Sequence[float]], label: str, baseline: float = np.nan) -> bytes:
    """A row for each name, with a dot for each of its runs and a bar at their mean."""
    figure, (axes,) = panels(size=(7, 1.2 + 0.3 * len(names)))
    for row, own in enumerate(scores):
        axes.plot(own, [row] * len(own), "o", color=BLUE, alpha=0.7)
        if len(own) > 1:
            axes.plot(np.mean(own), row, "|", color="black", markersize=14)
    axes.axvline(baseline, color=GREY, linestyle=":")
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xlabel=label, ylim=(len(names) - 0.5, -0.5))
    axes.grid(axis="y", color="#dde2e9")
    return png(figure)
