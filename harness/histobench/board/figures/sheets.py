"""Each figure is drawn once, for the page and for a paper alike. matplotlib is slow to import, so import this late."""

import io
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.figure import Figure

from histobench.api import Plot
from histobench.board.biomarkers import Measured, entry_tallies, measured, reader_tallies
from histobench.board.comparing import PlannedComparison
from histobench.board.figures import panels
from histobench.board.figures.panels import BLUE, DARK_GREY, GREY, wrapped
from histobench.board.metrics import plots_of
from histobench.board.rows import timed
from histobench.board.tables.summary import Summary
from histobench.scores import Agreement

IN_AN_EXPORT, ON_THE_PAGE, ACROSS = 24, 4, 4
STYLE: Any = {
    "text.parse_math": False,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "histobench",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 11,
    "axes.titlelocation": "left",
    "grid.color": GREY,
}
PAGE_COLOURS = {
    "#ffffff": "var(--paper)",
    "#000000": "var(--ink)",
    BLUE: "rgb(var(--blue))",
    GREY: "var(--rule)",
    DARK_GREY: "var(--soft)",
}


@rc_context(STYLE)
def figures(summaries: Sequence[Summary]) -> dict[str, bytes]:
    """For an export: a forest plot, score against time, and the plots of each biomarker and metric."""
    ranked = [each for each in summaries if each.ranked]
    drawn = {}
    if ranked:
        drawn["forest"] = _stacked(13, [1.5 + _height(each) for each in ranked], 2, ranked, panels.forests)
    if with_times := [each for each in ranked if timed(each.ranked_rows)]:
        heights = [max(4.8, 1.6 + _height(each)) for each in with_times]
        drawn["plot"] = _stacked(10.5, heights, 1, with_times, panels.times_with_legend)
    for summary in ranked:
        cohort = f"-{summary.board.cohort}" if len(ranked) > 1 else ""
        for name, figure in _own_figures(summary, IN_AN_EXPORT).items():
            stem = re.sub(r"[^\w-]", "_", f"plot-{name}{cohort}")
            drawn[f"{stem}-{summary.board.id}" if stem in drawn else stem] = figure
    return {name: content for stem, figure in drawn.items() for name, content in _files(stem, figure).items()}


@rc_context(STYLE)
def comparison_figure(comparisons: Sequence[PlannedComparison], stem: str) -> dict[str, bytes]:
    return _files(stem, _stacked(12, [4.6] * len(comparisons), 2, comparisons, panels.comparison))


@rc_context(STYLE)
def time_chart(summary: Summary) -> Markup:
    figure = Figure((4.6, 3.7))
    panels.times([row for row in timed(summary.rows) if row["rank"]], summary, figure.add_axes((0.17, 0.14, 0.8, 0.82)))
    return _svg(figure)


@rc_context(STYLE)
def own_charts(summary: Summary) -> list[Markup]:
    """Those of the biomarkers and metrics, for the first few entries."""
    return list(map(_svg, _own_figures(summary, ON_THE_PAGE).values()))


def _own_figures(summary: Summary, count: int) -> dict[str, Figure]:
    """Of the first `count` entries. A biomarker's figure has every reader too."""
    board = summary.board
    entries, readers = entry_tallies(board, summary.shown_entries), reader_tallies(board)
    drawn = {}
    for biomarker in board.biomarkers:
        if own := measured(entries, biomarker)[:count] + measured(readers, biomarker):
            drawn[biomarker.name] = _biomarker_figure(summary, biomarker, own)
    plots: dict[str, list[tuple[str, Plot]]] = {}
    for entry in summary.shown_entries:
        if entry.scored.data.target == board.classes.target:
            for metric, plot in plots_of(entry).items():
                plots.setdefault(metric, []).append((entry.name, plot))
    return drawn | {metric: _metric_figure(summary, own[:count]) for metric, own in plots.items()}


def _biomarker_figure(summary: Summary, biomarker: Agreement, entries: Sequence[Measured]) -> Figure:
    """Each entry has a scatter plot above a Bland–Altman plot. All have the same axes."""
    figure, cells = _grid(summary, f"{biomarker.title}, by patient", len(entries), 2)
    limits = panels.agreement_limits(biomarker, entries)
    for entry, (above, below) in zip(entries, cells, strict=True):
        panels.agreement(entry, biomarker, limits, above, below)
    return figure


def _metric_figure(summary: Summary, plots: Sequence[tuple[str, Plot]]) -> Figure:
    figure, cells = _grid(summary, plots[0][1].title, len(plots), 1)
    for (name, plot), (axes,) in zip(plots, cells, strict=True):
        axes.sharex(cells[0][0])
        axes.sharey(cells[0][0])
        panels.metric(name, plot, axes)
    return figure


def _grid(summary: Summary, subject: str, count: int, stacked: int) -> tuple[Figure, list[list[Any]]]:
    """With `stacked` axes for each of `count` cells."""
    across, down = min(ACROSS, count), stacked * math.ceil(count / ACROSS)
    title = f"{summary.board.cohort}: {subject}. {summary.data.caveat}".strip(" .")
    figure = Figure((max(4.4, 3.2 * across), 0.7 + 3.1 * down), layout="constrained")
    figure.suptitle(wrapped(title, 45 * across), size=11, x=0.01, ha="left")
    grid = figure.add_gridspec(down, across)
    places = (divmod(index, across) for index in range(count))
    return figure, [
        [figure.add_subplot(grid[stacked * row + part, column]) for part in range(stacked)] for row, column in places
    ]


def _height(summary: Summary) -> float:
    return 0.2 * sum(wrapped(row["name"]).count("\n") + 1.5 for row in summary.shown_rows + summary.reader_rows)


def _stacked(width: float, heights: list[float], across: int, rows: Sequence[Any], draw: Callable[..., None]) -> Figure:
    """`draw` is given each of `rows`, with the axes of a row of panels."""
    figure = Figure((width, sum(heights)), layout="constrained")
    for row, axes in zip(rows, figure.subplots(len(rows), across, squeeze=False, height_ratios=heights), strict=True):
        draw(row, *axes)
    return figure


def _files(stem: str, figure: Figure) -> dict[str, bytes]:
    figure.savefig(png := io.BytesIO(), format="png", dpi=150)
    figure.savefig(pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
    return {f"{stem}.png": png.getvalue(), f"{stem}.pdf": pdf.getvalue()}


def _svg(figure: Figure) -> Markup:
    """In the page's own colours, so that it follows a dark theme. matplotlib has escaped its text."""
    figure.savefig(file := io.StringIO(), format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    text = file.getvalue()
    svg = text[text.index("<svg") :]
    return Markup(re.sub(r"(?<=: )#[0-9a-f]{6}", lambda colour: PAGE_COLOURS.get(colour[0], colour[0]), svg))
