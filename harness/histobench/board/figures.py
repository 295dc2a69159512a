"""Figures for a paper."""

import io
import math
import re
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullFormatter

from histobench.api import Plot
from histobench.board.comparing import Comparison
from histobench.board.metrics import plots_of
from histobench.board.rows import timed
from histobench.board.summary import Summary, score_name

BLUE, GREY, DARK_GREY = "#0072b2", "#dde2e9", "#6b7482"
LISTED, ACROSS, NAME_LETTERS = 25, 3, 42
STYLE: Any = {
    "text.parse_math": False,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 11,
    "axes.titlelocation": "left",
    "grid.color": GREY,
}

Line = tuple[str, float | None, float | None, float | None]
"""Of a forest plot: its label, its value, and the ends of its interval."""


@rc_context(STYLE)
def figures(summaries: Sequence[Summary]) -> dict[str, bytes]:
    """Score against time, a forest plot, and each metric's own plots, of the current boards that have ranks."""
    ranked = [each for each in summaries if any(row["rank"] for row in each.shown_rows)]
    if not ranked:
        return {}
    heights = {
        each.board.id: 0.2 * sum(_wrapped(row["name"]).count("\n") + 1.5 for row in each.shown_rows) for each in ranked
    }
    files = _files("forest", 11, [1.4 + height for height in heights.values()], 2, ranked, _forest_panels)
    if with_times := [each for each in ranked if timed(row for row in each.shown_rows if row["rank"])]:
        taller = [max(4.8, 1.6 + heights[each.board.id]) for each in with_times]
        files |= _files("plot", 10.5, taller, 1, with_times, _time_panel)
    plots: dict[str, list[tuple[str, Plot]]] = {}
    for summary in ranked:
        for entry, _ in summary.shown[:LISTED]:
            for metric, plot in plots_of(entry).items():
                plots.setdefault(metric, []).append((f"{_wrapped(entry.name)}\n{summary.board.cohort}", plot))
    for metric, own in plots.items():
        across = min(ACROSS, len(own))
        rows = [own[first : first + across] for first in range(0, len(own), across)]
        files |= _files(
            "plot-" + re.sub(r"\W", "_", metric), 4 * across, [3.8] * len(rows), across, rows, _metric_panels
        )
    return files


@rc_context(STYLE)
def comparison_figure(comparisons: Sequence[Comparison], stem: str) -> dict[str, bytes]:
    return _files(stem, 10.5, [4.6] * len(comparisons), 2, comparisons, _comparison_panels)


def _files(
    stem: str, width: float, heights: list[float], across: int, rows: Sequence[Any], draw: Callable[..., None]
) -> dict[str, bytes]:
    """A PNG and a PDF. `draw` is given each of `rows`, with the axes of a row of panels."""
    figure = Figure((width, sum(heights)), layout="constrained")
    for row, axes in zip(rows, figure.subplots(len(rows), across, squeeze=False, height_ratios=heights), strict=True):
        draw(row, *axes)
    figure.savefig(png := io.BytesIO(), format="png", dpi=150)
    figure.savefig(pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
    return {f"{stem}.png": png.getvalue(), f"{stem}.pdf": pdf.getvalue()}


def _wrapped(name: str) -> str:
    return textwrap.fill(name, NAME_LETTERS)


def _forest(axes: Any, lines: Sequence[Line], filled: Sequence[bool], label: str) -> None:
    for place, ((_, value, low, high), is_filled) in enumerate(zip(lines, filled, strict=True)):
        axes.hlines(place, low or 0, high or 0, BLUE)
        axes.plot(math.nan if value is None else value, place, "o", color=BLUE, mfc=BLUE if is_filled else "white")
    axes.set_yticks(range(len(lines)), [_wrapped(line[0]) for line in lines])
    axes.set(xlabel=label, ylim=(len(lines) - 0.5, -0.5))
    axes.locator_params(axis="x", nbins=6)
    axes.grid(axis="x")


def _forest_panels(summary: Summary, scores: Any, gaps: Any) -> None:
    rows = [row for row in summary.shown_rows if row["rank"]]
    baseline = summary.baseline if summary.board.resampled else None
    gap, verdict = ("baseline_gap", "versus_baseline") if baseline else ("gap", "versus_leader")
    filled = [row[verdict] != "worse" for row in rows]
    lines = [(row["name"], row["score"], row["score_low"], row["score_high"]) for row in rows]
    _forest(scores, lines, filled, f"{score_name(summary.data)}, with its 95% interval")
    lines = [(row[verdict] or "", row[gap], row[f"{gap}_low"], row[f"{gap}_high"]) for row in rows]
    _forest(gaps, lines, filled, _wrapped(f"Difference from {baseline.name if baseline else 'the best'}"))
    gaps.axvline(0, color=DARK_GREY, linewidth=1)
    key = "Hollow: worse." if baseline else "Hollow: worse.\nAn undecided interval reaches at least 0."
    gaps.set_xlabel(f"{gaps.get_xlabel()}\n{key}")
    scores.set_title(f"{summary.title}\n{summary.data.caveat}".rstrip())


def _comparison_panels(comparison: Comparison, patients: Any, differences: Any) -> None:
    pair, data = comparison.pair, comparison.board.scored.data
    a, b = _wrapped(comparison.first.name), _wrapped(comparison.second.name)
    patients.plot([0, 1], [0, 1], color=DARK_GREY, linewidth=1)
    patients.plot(*list(zip(*comparison.by_patient, strict=True))[::-1], "o", color=BLUE, alpha=0.7, clip_on=False)
    patients.set(xlabel=b, ylabel=a, xlim=(0, 1), ylim=(0, 1), aspect=1)
    patients.set_title(f"{data.name}: each patient's {score_name(data)}\n{textwrap.fill(data.caveat, 50)}".rstrip())
    lines: list[Line] = [(f"All (n = {pair.patients})", pair.difference, pair.low, pair.high)]
    lines += [
        (f"{r['group']} (n = {r['patients']})", r["difference"], r["low"], r["high"]) for r in comparison.subgroups
    ]
    _forest(differences, lines, [True] + [False] * len(comparison.subgroups), f"{a} minus\n{b}, with its 95% interval")
    differences.axvline(0, color=DARK_GREY, linewidth=1)
    if comparison.margin:
        differences.axvspan(-comparison.margin, comparison.margin, color=GREY, zorder=0)
        differences.set_title(f"Shaded: the margin of {comparison.margin:g}")


def _metric_panels(plots: Sequence[tuple[str, Plot]], *panels: Any) -> None:
    for axes in panels[len(plots) :]:
        axes.set_axis_off()
    for (title, plot), axes in zip(plots, panels, strict=False):
        axes.plot(*[[0, 1]] * 2 * plot.diagonal, color=DARK_GREY, linestyle="--", linewidth=1)
        for name, level in plot.levels.items():
            axes.axhline(level, color=DARK_GREY, linestyle="--", linewidth=1)
            axes.text(
                1, level, f"{name}: {level:.3g}", transform=axes.get_yaxis_transform(), ha="right", va="bottom", size=8
            )
        axes.plot(plot.x, plot.y, "o", color=BLUE, alpha=0.7)
        axes.plot(plot.x[:1], [0], alpha=0)  # so that 0 is on the axis
        axes.locator_params(axis="x", nbins=5)
        axes.set(title=title, xlabel=plot.x_label, ylabel=plot.y_label)


def _time_panel(summary: Summary, axes: Any) -> None:
    rows, marks = [row for row in timed(summary.shown_rows) if row["rank"]], []
    for row in rows:
        point = row["s_per_mm2"], row["score"]
        if row["score_low"] is not None:
            axes.vlines(point[0], row["score_low"], row["score_high"], BLUE, alpha=0.35, zorder=1)
        marks += axes.plot(*point, "o", color=BLUE, markerfacecolor=BLUE if row["pareto"] else "white")
        beside = -9 if row["rank"] % 2 else 9  # neighbours in rank are the likeliest to overlap
        axes.annotate(row["rank"], point, (beside, 0), textcoords="offset points", size=8, ha="center", va="center")
    machines = sorted({row["hardware"] for row in rows})
    names = [f"{row['rank']}. {row['name']}" + (f", on {row['hardware']}" if machines[1:] else "") for row in rows]
    names = list(map(_wrapped, names[:LISTED]))
    key = _wrapped(summary.speed_key) + ("\nLines: 95% intervals." if summary.board.resampled else "")
    legend = axes.legend(marks[:LISTED], names, title=key, loc="upper left", bbox_to_anchor=(1, 1), alignment="left")
    legend.set_frame_on(False)
    where = "" if machines[1:] else f" on {machines[0]}"
    title = summary.title + f"\n{summary.data.caveat}".rstrip()
    axes.set(xscale="log", xlabel=f"Seconds to predict 1 mm²{where}", ylabel=score_name(summary.data))
    axes.set_title(title)
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    times = [row["s_per_mm2"] for row in rows]
    axes.set_xlim(min(times) / 4, max(times) * 4)  # wide enough to hold a power of ten
    axes.grid()
