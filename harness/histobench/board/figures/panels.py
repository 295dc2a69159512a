"""What is drawn on the axes of each figure."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import FormatStrFormatter, NullLocator

from histobench.api import Plot
from histobench.board.biomarkers import Measured
from histobench.board.comparing import PlannedComparison
from histobench.board.notes.under_table import SHARED_NOTE
from histobench.board.rows import Row, timed
from histobench.board.tables.summary import Summary
from histobench.board.tables.table import decimals_for, heading, number, with_interval
from histobench.scores import Agreement
from histobench.statistics import limits_of_agreement

BLUE, GREY, DARK_GREY = "#0072b2", "#dde2e9", "#6b7482"
GUIDE: Any = {"color": DARK_GREY, "linestyle": "--", "linewidth": 1}
LEGEND_ENTRIES, NAME_LETTERS = 25, 42
DOT_PT, DIGIT_PT = 4.0, 6.0
"""A dot's radius, and a digit's width."""


class Line(NamedTuple):
    """Of a forest plot. `verdict` follows its numbers."""

    label: str
    value: float | None
    low: float | None
    high: float | None
    is_filled: bool = True
    verdict: str = ""


def wrapped(text: str, letters: int = NAME_LETTERS) -> str:
    return textwrap.fill(text, letters)


def forests(summary: Summary, scores: Any, gaps: Any) -> None:
    rows, column = summary.ranked_rows, summary.board.score.column
    baseline = summary.baseline if summary.board.ranking else None
    gap, verdict = ("baseline_gap", "versus_baseline") if baseline else ("gap", "versus_leader")
    readers = [Line(f"{row['name']} (reader)", *_with_ends(row, "score"), False) for row in summary.reader_rows]
    lines = [Line(row["name"], *_with_ends(row, "score"), row[verdict] != "worse") for row in rows]
    _forest(scores, lines + readers, f"{heading(column.title, column.unit)} [95% CI]", summary.decimals)
    lines = []
    for row in rows:
        value, low, high = (0, None, None) if row[verdict] in ("leader", "baseline") else _with_ends(row, gap)
        lines.append(Line("", value, low, high, row[verdict] != "worse", row[verdict] or ""))
    lines += [Line("", None, None, None) for _ in readers]
    _forest(gaps, lines, f"Difference from {baseline.name if baseline else 'the best'} [95% CI]", summary.decimals)
    gaps.axvline(0, color=DARK_GREY, linewidth=1)
    scores.set_title(f"{summary.title}\n{summary.data.caveat}".rstrip())


def comparison(compared: PlannedComparison, patients: Any, differences: Any) -> None:
    found, board = compared.numbers, compared.board
    a, b = wrapped(compared.first.name), wrapped(compared.second.name)
    if compared.by_patient:
        ones, others = np.transpose(compared.by_patient)
        column, highest = board.score.column, max(*ones, *others, 1e-6)
        top = min(column.high, max(1, highest)) if column.better == "higher" else highest
        ends = min(0, *ones, *others), top
        patients.plot(ends, ends, color=DARK_GREY, linewidth=1)
        patients.plot(others, ones, "o", color=BLUE, alpha=0.7, clip_on=False)
        patients.set(xlabel=b, ylabel=a, xlim=ends, ylim=ends, aspect=1)
        title = f"{board.cohort}: each patient's {board.score.title}. {board.data.caveat}"
        patients.set_title(wrapped(title.strip(" ."), 50))
    else:
        patients.set_axis_off()
    lines = [Line(f"All (n = {found['patients']})", found["difference"], found["low"], found["high"])]
    for row in compared.subgroups:
        lines.append(Line(f"{row['group']} (n = {row['patients']})", row["difference"], row["low"], row["high"], False))
    _forest(differences, lines, f"{a} minus {b} [95% CI]", compared.decimals)
    differences.axvline(0, color=DARK_GREY, linewidth=1)
    if compared.margin:
        differences.axvspan(-compared.margin, compared.margin, color=GREY, zorder=0)
        differences.set_title(f"Shaded: the margin of {compared.margin:g}")


def times(rows: Sequence[Row], summary: Summary, axes: Any) -> list[Any]:
    """Score against time, with each dot's rank beside it. Returns the dots."""
    seconds = [max(row["s_per_mm2"], 1e-6) for row in rows]
    dots = []
    for row, x in zip(rows, seconds, strict=True):
        if row["score_low"] is not None:
            axes.plot([x, x], [row["score_low"], row["score_high"]], color=BLUE, alpha=0.25, zorder=1)
        fill = BLUE if row["pareto"] else "white"
        dots += axes.plot(x, row["score"], "o", color=BLUE, mfc=fill, gid=f"dot-{row['rank']}")
    column = summary.board.score.column
    axes.set(xscale="log", xlim=(min(seconds) / 4, max(seconds) * 4))  # wide enough to hold a power of ten
    axes.set(xlabel="Seconds to predict 1 mm²", ylabel=wrapped(heading(column.title, column.unit)))
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.grid()
    axes.autoscale_view(scalex=False)
    _label_ranks(axes, rows, seconds)
    return dots


def times_with_legend(summary: Summary, axes: Any) -> None:
    rows = timed(summary.ranked_rows)
    dots = times(rows, summary, axes)
    machines = {row["hardware"] for row in rows}
    names = [_legend_name(row, with_hardware=len(machines) > 1) for row in rows]
    key = wrapped(summary.speed_key)
    if summary.board.ranking:
        key += "\nLines: 95% intervals."
    if any(row["shared"] for row in rows):
        key += f"\n{wrapped(SHARED_NOTE)}"
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "alignment": "left", "frameon": False}
    axes.legend(dots[:LEGEND_ENTRIES], map(wrapped, names[:LEGEND_ENTRIES]), title=key, **place)
    if len(machines) == 1:
        axes.set_xlabel(f"{axes.get_xlabel()} on {min(machines)}")
    axes.set_title(f"{summary.title}\n{summary.data.caveat}".rstrip())


def agreement_limits(biomarker: Agreement, entries: Sequence[Measured]) -> tuple[float, float]:
    """The highest value and the largest difference that the axes must hold."""
    highest = 1
    if biomarker.biomarker.density:
        highest = max(max(each.reference.max(), each.predicted.max()) for each in entries)
    differences = [np.ravel(each.predicted - each.reference) for each in entries]
    largest = max(max(*np.abs(own), *map(abs, limits_of_agreement(own).values())) for own in differences)
    return highest or 1, 1.15 * largest or 0.1


def agreement(entry: Measured, biomarker: Agreement, limits: tuple[float, float], scatter: Any, altman: Any) -> None:
    highest, largest = limits
    ends = -0.03 * highest, 1.03 * highest
    seeds = len(entry.predicted)
    reference, predicted = np.tile(entry.reference, seeds), entry.predicted.ravel()
    differences = predicted - reference
    title = f"{entry.name}, a dot for each of {seeds} seeds" if seeds > 1 else entry.name
    scatter.plot([0, highest], [0, highest], **GUIDE)
    if (cutoff := biomarker.biomarker.cutoff) is not None:
        scatter.axhline(cutoff, color=GREY, zorder=0)
        scatter.axvline(cutoff, color=GREY, zorder=0)
    scatter.plot(reference, predicted, "o", color=BLUE, alpha=0.7, markersize=4)
    scatter.set(title=wrapped(title, 30), xlim=ends, ylim=ends)
    scatter.set(xlabel=heading("reference", biomarker.unit), ylabel=heading("predicted", biomarker.unit))
    altman.plot((reference + predicted) / 2, differences, "o", color=BLUE, alpha=0.7, markersize=4)
    altman.set(xlim=ends, ylim=(-largest, largest), xlabel="Mean of the two", ylabel="Predicted minus reference")
    _draw_levels(altman, limits_of_agreement(differences))
    for axes in scatter, altman:
        axes.locator_params(nbins=4)


def metric(name: str, plot: Plot, axes: Any) -> None:
    if plot.diagonal:
        axes.plot([0, 1], [0, 1], **GUIDE)
    _draw_levels(axes, plot.levels)
    axes.plot(plot.x, plot.y, "o", color=BLUE, alpha=0.7, markersize=4)
    axes.plot(plot.x[:1], [0], alpha=0)  # so that 0 is on the axis
    axes.locator_params(nbins=4)
    axes.set(title=wrapped(name, 30), xlabel=wrapped(plot.x_label, 30), ylabel=wrapped(plot.y_label, 30))


def _legend_name(row: Row, with_hardware: bool) -> str:
    name = f"{row['rank']}. {row['name']}*" if row["shared"] else f"{row['rank']}. {row['name']}"
    return f"{name}, on {row['hardware']}" if with_hardware else name


def _draw_levels(axes: Any, levels: Mapping[str, float]) -> None:
    """They are named from the highest down, in a legend that keeps clear of the dots."""
    decimals = decimals_for(levels.values())
    for name, level in sorted(levels.items(), key=lambda each: -each[1]):
        axes.axhline(level, label=f"{name}: {number(level, decimals)}", **GUIDE)
    if levels:
        axes.legend(loc="best", fontsize=8, frameon=False)


def _with_ends(row: Row, key: str) -> tuple[float | None, float | None, float | None]:
    return row[key], row[f"{key}_low"], row[f"{key}_high"]


def _forest(axes: Any, lines: Sequence[Line], label: str, decimals: int) -> None:
    """The labels stand on the left, and the numbers on the right."""
    for place, line in enumerate(lines):
        if line.low is not None:
            axes.plot([line.low, line.high], [place, place], color=BLUE)
        value = math.nan if line.value is None else line.value
        axes.plot(value, place, "o", color=BLUE, mfc=BLUE if line.is_filled else "white")
    axes.set_yticks(range(len(lines)), [wrapped(line.label) for line in lines])
    axes.set(xlabel=wrapped(label), ylim=(len(lines) - 0.5, -0.5))
    axes.locator_params(axis="x", nbins=4)
    axes.grid(axis="x")
    numbers = axes.secondary_yaxis("right")
    texts = [f"{with_interval(line.value, line.low, line.high, decimals)}  {line.verdict}".strip() for line in lines]
    numbers.set_yticks(range(len(lines)), [text.replace("-", "−") for text in texts])
    numbers.spines["right"].set_visible(False)
    for each in axes, numbers:
        each.tick_params(axis="y", length=0)


def _label_ranks(axes: Any, rows: Sequence[Row], seconds: Sequence[float]) -> None:
    """Each rank takes the first place around its dot at which it covers nothing."""
    dots = axes.transData.transform(np.column_stack([seconds, [row["score"] for row in rows]])) * 72 / axes.figure.dpi
    taken = [(x, y, DOT_PT) for x, y in dots]
    for row, x, (across, up) in zip(rows, seconds, dots, strict=True):
        half = DIGIT_PT * len(str(row["rank"])) / 2
        beside = DOT_PT + half + 2
        for right, lift in (beside, 0), (-beside, 0), (0, 11), (0, -11), (beside, 9), (-beside, -9):
            if not any(abs(across + right - own) < half + reach and abs(up + lift - y) < 10 for own, y, reach in taken):
                style = {"textcoords": "offset points", "size": 9, "ha": "center", "va": "center", "gid": "rank"}
                axes.annotate(row["rank"], (x, row["score"]), (right, lift), **style)
                taken.append((across + right, up + lift, half))
                break
