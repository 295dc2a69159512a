"""Score against time, as a figure for a paper."""

import io
from collections.abc import Sequence
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullFormatter

from histobench.board.summary import Summary, score_name

BLUE, GREY = "#0072b2", "#dde2e9"
LISTED = 25


@rc_context({"text.parse_math": False, "pdf.fonttype": 42})  # journals refuse the default, Type 3
def plots(summaries: Sequence[Summary]) -> dict[str, bytes]:
    """plot.png and plot.pdf, with a panel for each of the boards. They must have ranks."""
    figure = Figure((9.5, 4.8 * len(summaries)), layout="constrained")
    for axes, summary in zip(figure.subplots(len(summaries), squeeze=False).flat, summaries, strict=True):
        _panel(axes, summary)
    figure.savefig(png := io.BytesIO(), format="png", dpi=150)
    figure.savefig(pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
    return {"plot.png": png.getvalue(), "plot.pdf": pdf.getvalue()}


def _panel(axes: Any, summary: Summary) -> None:
    rows, marks = [row for row in summary.rows if row["rank"]], []
    for row in rows:
        point = row["s_per_mm2"], row["score"]
        if row["score_low"] is not None:
            axes.vlines(point[0], row["score_low"], row["score_high"], BLUE, alpha=0.35, zorder=1)
        marks += axes.plot(*point, "o", color=BLUE, markerfacecolor=BLUE if row["pareto"] else "white")
        beside = -9 if row["rank"] % 2 else 9  # neighbours in rank are the likeliest to overlap
        axes.annotate(row["rank"], point, (beside, 0), textcoords="offset points", size=8, ha="center", va="center")
    names = [f"{row['rank']}. {row['name']}" for row in rows[:LISTED]]
    key = "Filled: none is both better and faster." + "\nLines: 95% intervals." * bool(summary.board.comparisons)
    legend = axes.legend(marks[:LISTED], names, title=key, loc="upper left", bbox_to_anchor=(1, 1), alignment="left")
    legend.set_frame_on(False)
    machines = "; ".join(sorted({row["hardware"] for row in rows}))
    title = summary.title + f"\n{summary.data.caveat}".rstrip()
    axes.set(xscale="log", xlabel=f"Seconds to predict 1 mm² on {machines}", ylabel=score_name(summary.data))
    axes.set_title(title, loc="left", size=11)
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    times = [row["s_per_mm2"] for row in rows]
    axes.set_xlim(min(times) / 4, max(times) * 4)  # wide enough to hold a power of ten
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color=GREY)
    axes.set_axisbelow(True)
