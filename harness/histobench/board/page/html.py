"""index.html: one file that needs nothing else."""

import base64
import contextlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from histobench.board.biomarkers import biomarker_tables
from histobench.board.commands import repeat_command
from histobench.board.metrics import plots_of, under_shifts
from histobench.board.page import marks
from histobench.board.results import Results
from histobench.board.rows import timed
from histobench.board.tables.summary import Summary
from histobench.board.tables.table import number
from histobench.entries import Entry
from histobench.literals import literal
from histobench.store import CaseScore, Data, palette_of
from histobench.tasks import TASKS
from histobench.words import amount

MATRIX_ENTRIES = 12
CAPTIONS = {"best": "Among the best", "worst": "Among the worst", "false alarm": "The largest false alarm"}


@dataclass(frozen=True)
class Example:
    """`sources` are the data addresses of the image, the truth and the prediction."""

    kind: str
    case: CaseScore
    sources: list[str]
    outcome: str


def board_page(results: Results, folder: Path, images: bool) -> str:
    """Without `images`, it names no path either."""
    return _page().render(
        summaries=results.summaries,
        tables=results.further_tables(with_mix=True),
        images=images,
        notes=results.notes,
        studies=sorted(path.parent.name for path in folder.glob("studies/*/report.html")) if images else [],
        matrix_entries=MATRIX_ENTRIES,
    )


def templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("histobench.board")
    pages = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    pages.globals |= {"zip": zip, "amount": amount}
    return pages


@cache
def _page() -> jinja2.Template:
    pages = templates()
    pages.filters |= {"number": number}
    pages.globals |= {"timed": timed, "marks": marks, "under_shifts": under_shifts, "details": _details}
    pages.globals |= {"biomarker_tables": biomarker_tables, "time_chart": _time_chart, "own_charts": _own_charts}
    return pages.get_template("page.html")


def _time_chart(summary: Summary) -> str:
    """A single dot would compare nothing."""
    if len(timed(row for row in summary.rows if row["rank"])) < 2:
        return ""
    from histobench.board.figures.sheets import time_chart

    return time_chart(summary)


def _own_charts(summary: Summary) -> Sequence[str]:
    if not (summary.board.biomarkers or any(map(plots_of, summary.board.entries))):
        return []
    from histobench.board.figures.sheets import own_charts

    return own_charts(summary)


def _details(entry: Entry, summary: Summary, images: bool) -> dict[str, Any]:
    data = entry.scored.data
    fits = [seed.model.fit for seed in entry.seeds if seed.model.fit]
    names = dict.fromkeys(name for fit in fits for name in fit.curves)
    details: dict[str, Any] = {
        "command": repeat_command(entry),
        "configuration": _configuration(entry),
        "curves": [marks.curve(name, [fit.curves[name] for fit in fits if name in fit.curves]) for name in names],
        "legend": TASKS[data.task].picture_keys(data.known_classes),
        "words": TASKS[data.task].words,
    }
    if entry.is_complete:
        confusion = sum(np.sum([case.confusion for case in seed.scored.cases], axis=0) for seed in entry.seeds)
        details["confusion"] = (confusion / np.sum(confusion, axis=1, keepdims=True).clip(1)).tolist()
        row = summary.rows[summary.board.entries.index(entry)]
        beside = TASKS[data.task].table_columns(summary.board.classes, summary.board.standard.question)
        values = summary.board.metrics.values[entry] | {name: row[name] for name in beside}
        details["by_class"], details["overall"] = _metric_tables(values, data.classes)
        details["scores"], details["decimals"] = summary.board.scores[entry], summary.decimals
        details["examples"] = _examples(entry) if images else []
    return details


def _configuration(entry: Entry) -> dict[str, str]:
    recipe, fit = entry.model.recipe, entry.model.fit
    settings: dict[str, Any] = {}
    for key, choice in ("dataset", entry.scored.data.source), ("method", recipe.method), ("augment", recipe.augment):
        settings[key] = f"{choice.name} ({choice.distribution})" if choice.distribution else choice.name
        options = entry.options if key == "method" else choice.options
        for name, value in options.items():
            settings[f"{key}.{name}"] = value if isinstance(value, str) else literal(value)
    settings |= {"steps": recipe.steps, "seeds": ", ".join(str(seed.model.seed) for seed in entry.seeds)}
    if recipe.goal:
        settings["score"] = literal(recipe.goal.question.score)
    if fit:
        if fit.threshold is not None:
            settings["threshold"] = fit.threshold
        if fit.class_weights:
            settings["class weights"] = literal(fit.class_weights)
        settings["backend"] = ", ".join(filter(None, [fit.cost.hardware.backend, fit.cost.hardware.precision]))
    return settings


def _metric_tables(
    metrics: dict[str, float | None], classes: list[str]
) -> tuple[dict[str, list[float | None]], dict[str, float]]:
    """The metrics that have a value for each class, and the rest."""
    rest = dict(metrics)
    stems = [name.removesuffix(f"_{classes[0]}") for name in rest if name.endswith(f"_{classes[0]}")]
    by_class = {
        stem: [rest.pop(f"{stem}_{name}") for name in classes]
        for stem in stems
        if all(f"{stem}_{name}" in rest for name in classes)
    }
    return by_class, {name: value for name, value in rest.items() if value is not None}


def _examples(entry: Entry) -> list[Example]:
    data = entry.scored.data
    palette = palette_of(data.known_classes).tobytes()
    examples = []
    for index, kind in entry.scored.pictures.items():
        files = entry.run.picture(entry.scored, index)
        if all(map(Path.is_file, files)):
            sources = [_data_address(file, palette) for file in files]
            case = entry.scored.cases[index]
            examples.append(Example(CAPTIONS.get(kind, kind), case, sources, _outcome(case, data)))
    return examples


def _outcome(case: CaseScore, data: Data) -> str:
    rules = TASKS[data.task]
    true, _, false = rules.case_errors(case, data.known_classes.target_index)
    if true:
        return f"a {rules.words.score.format(target=data.target)} of {number(rules.usual_value([case]))}"
    return f"{false:.3g} {rules.words.unit} where there is none"


def _data_address(file: Path, palette: bytes) -> str:
    """A mask gets today's colours, which the legend shows."""
    content = file.read_bytes()
    if file.suffix == ".png" and palette not in content:
        with contextlib.suppress(OSError, ValueError), Image.open(file) as mask:  # a damaged picture stays so
            mask.putpalette(palette)
            mask.save(recoloured := io.BytesIO(), "PNG")
            content = recoloured.getvalue()
    kind = "jpeg" if file.suffix == ".jpg" else "png"
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
