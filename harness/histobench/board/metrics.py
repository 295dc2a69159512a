"""The metrics' columns of a board. Values from other options or other code have a column of their own."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from histobench.api import Classes, Plot
from histobench.entries import Entry
from histobench.files import digest
from histobench.literals import literal
from histobench.scores import shifted_score
from histobench.store import Choice, Evaluation, ScoredModel


@dataclass(frozen=True)
class Metrics:
    values: dict[Entry, dict[str, float | None]]
    notes: list[str]
    choices: list[Choice]
    """Those whose columns have the plain titles come first."""


def metrics_of(entries: Sequence[Entry], classes: Classes) -> Metrics:
    """Each value is a mean over the seeds that have it. A note names the entries in which some seeds do not."""
    latest = {entry: [_latest(seed) for seed in entry.seeds] for entry in entries if entry.is_complete}
    recent_first = sorted((seed for entry in latest for seed in entry.seeds), key=lambda seed: seed.asked, reverse=True)
    used = [each for seed in recent_first for each in _latest(seed)]
    used.sort(key=lambda each: bool(each[0].changed))  # the plain title goes to the usual options and the latest code
    titles = _titles(used)
    notes, values = [], {}
    for entry, seeds in latest.items():
        found: dict[str, list[float | None]] = defaultdict(list)
        for metric, scored in (each for own in seeds for each in own):
            for column, value in scored.scores.get(metric.name, {}).items():
                if scored.data.target == classes.target or column.endswith(tuple(f"_{name}" for name in classes.names)):
                    found[titles[column, digest(metric.identity)]].append(value)
        values[entry] = {title: mean(each) for title, each in found.items()}
        counts = {title: len(each) for title, each in found.items()} | {"the shifts": len(_shifted(entry, "test"))}
        if partial := [title for title, count in counts.items() if 0 < count < len(seeds)]:
            listed = ", ".join(partial[:3]) + (" and others" if len(partial) > 3 else "")
            notes.append(f"Only some seeds of {entry.name} were scored on {listed}. Those values are their mean.")
    if any(column != title for (column, _), title in titles.items()):
        notes.append("A metric was run with other options or earlier code too. Those values have columns of their own.")
    choices = {digest(metric.identity): metric for metric, _ in used}
    return Metrics(values, notes, list(choices.values()))


def under_shifts(entry: Entry, split: str) -> dict[str, float]:
    """The mean score under each shift, over the seeds that were scored under it."""
    shifted = _shifted(entry, split)
    names = dict.fromkeys(name for each in shifted for name in each.shifts)
    return {name: fmean(shifted_score(each, name) for each in shifted if name in each.shifts) for name in names}


def plots_of(entry: Entry) -> dict[str, Plot]:
    """Of its first seed."""
    return {name: plot for each in entry.seeds[0].evaluations for name, plot in each.plots.items()}


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None


def _shifted(entry: Entry, split: str) -> list[Evaluation]:
    """For each seed that was scored under shifts, the latest such evaluation."""
    latest = []
    for seed, standing in entry.standing_of.items():
        evaluations = standing.val if split == "val" else seed.evaluations
        if shifted := [each for each in evaluations if each.shifts]:
            latest.append(shifted[-1])
    return latest


def _latest(seed: ScoredModel) -> list[tuple[Choice, Evaluation]]:
    """For each metric and its options, the latest evaluation."""
    complete = (each for each in seed.evaluations if each.status == "complete")
    return list({digest(metric.settings): (metric, each) for each in complete for metric in each.metrics}.values())


def _titles(used: list[tuple[Choice, Evaluation]]) -> dict[tuple[str, str], str]:
    """By column and metric. The first metric that gives a column gets its plain title."""
    titles: dict[tuple[str, str], str] = {}
    plain: dict[str, Choice] = {}
    for metric, scored in used:
        for column in scored.scores.get(metric.name, {}):
            first = plain.setdefault(column, metric)
            key = column, digest(metric.identity)
            if key not in titles:
                title = column if metric is first else f"{column} ({_how_it_differs(metric, first)})"
                titles[key] = f"{title} {len(titles)}" if title in titles.values() else title
    return titles


def _how_it_differs(metric: Choice, first: Choice) -> str:
    words = []
    if metric.name != first.name:
        words.append(metric.name)
    if metric.code != first.code:
        words.append("earlier code")
    words += [f"{name}={literal(value)}" for name, value in metric.options.items() if value != first.options.get(name)]
    return ", ".join(words) or "earlier files"
