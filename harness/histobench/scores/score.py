"""The score that ranks: a column, or the mean of several."""

import itertools
import math
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from histobench import discovery
from histobench.api import Classes, Column, Question, Task, UserError
from histobench.errors import suggestion
from histobench.measures import Key, Measure, Tallies, Values
from histobench.scores.biomarkers import Agreement
from histobench.scores.metrics import MetricMeasure
from histobench.statistics import MIN_PATIENTS, Estimate, Jackknife
from histobench.store import Choice, Evaluation, Standard
from histobench.tasks import TASKS
from histobench.tasks.rules import Tally


@dataclass(frozen=True)
class Score:
    """`parts` gives the measure of each column."""

    parts: Mapping[str, Measure]

    @property
    def key(self) -> str:
        return ",".join(self.parts)

    @cached_property
    def column(self) -> Column:
        first, *others = (measure.columns[name] for name, measure in self.parts.items())
        if not others:
            return first
        *most, last = first.title, *(each.title for each in others)
        return replace(first, title=f"mean of {', '.join(most)} and {last}")

    @property
    def title(self) -> str:
        return self.column.title

    @property
    def meaning(self) -> str:
        sentences = [measure.meaning(name) for name, measure in self.parts.items()]
        if self.column.better == "lower":
            sentences.append("Lower is better.")
        return " ".join(dict.fromkeys(filter(None, sentences)))

    @property
    def is_pooled(self) -> bool:
        """Whether it is of the cases together, and not of a number for each patient."""
        return not any(isinstance(each, Agreement) for each in self.parts.values())

    def sign(self, value: float) -> int:
        """The factor that makes a higher value the better one."""
        is_lower = self.column.better == "lower" or (self.column.better == "zero" and value > 0)
        return -1 if is_lower else 1

    def merit(self, value: float) -> float:
        return self.sign(value) * value

    @property
    def gap_sign(self) -> int:
        """From a difference in merit to one in the score, or in its distance from 0."""
        return 1 if self.column.better == "higher" else -1

    def of(self, *seeds: Tallies) -> "Scores":
        return Scores(self, seeds)


@dataclass(frozen=True, eq=False)
class Scores:
    """An entry's, as the mean over its seeds."""

    score: Score
    seeds: Sequence[Tallies]

    def within(self, images: Container[str]) -> "Scores":
        return self.where([case.image in images for case in self.seeds[0].cases])

    def where(self, is_kept: Sequence[bool]) -> "Scores":
        return Scores(self.score, [seed.where(is_kept) for seed in self.seeds])

    @cached_property
    def value(self) -> float:
        """NaN if it is undefined, or if a seed was not measured."""
        return float(np.mean([part.whole[name][0] for part, name in self._columns]) if self._columns else math.nan)

    @property
    def known(self) -> float | None:
        return None if math.isnan(self.value) else self.value

    @property
    def merit(self) -> float:
        return self.score.merit(self.value)

    @cached_property
    def patients(self) -> int:
        """Those who are scored."""
        return len({case.patient for case in self.seeds[0].named if case.image in self.images})

    @cached_property
    def images(self) -> set[str]:
        """Of the cases that are scored."""
        covered = np.any([measure.covers(self.seeds[0]) for measure in self.score.parts.values()], axis=0)
        return {case.image for case in itertools.compress(self.seeds[0].named, covered)}

    @property
    def has_truth(self) -> bool:
        return bool(self._columns) and all(part.holds(name).any() for part, name in self._columns)

    @cached_property
    def jackknives(self) -> list[Jackknife]:
        """One for each seed. There are none with too few patients."""
        if self.known is None or min(np.count_nonzero(part.holds(name)) for part, name in self._columns) < MIN_PATIENTS:
            return []
        found = [part.jackknife(name) for part, name in self._columns]
        count = len(self.score.parts)
        return [Jackknife.mean(found[first : first + count]) for first in range(0, len(found), count)]

    @cached_property
    def estimate(self) -> Estimate | None:
        return Estimate.of(self.jackknives) if self.jackknives else None

    @property
    def merit_estimate(self) -> Estimate:
        assert self.estimate
        return self.estimate.times(self.score.sign(self.value))

    @cached_property
    def interval(self) -> tuple[float | None, float | None]:
        return self.estimate.interval(self.score.column.low, self.score.column.high) if self.estimate else (None, None)

    def by(self, key: Key) -> dict[str, float | None]:
        """Each patient's, site's or case's own score; None where its truth lacks what the score is about."""
        names, _ = self.seeds[0].groups(key)
        columns = self._columns if key == "patient" else self._parts(key)
        if not columns:
            return dict.fromkeys(names)
        values = np.mean([np.where(part.holds(name), part.own[name], math.nan) for part, name in columns], axis=0)
        return {name: None if math.isnan(value) else value for name, value in zip(names, values.tolist(), strict=True)}

    @cached_property
    def _columns(self) -> list[tuple["_Part", str]]:
        return self._parts("patient")

    def _parts(self, key: Key) -> list[tuple["_Part", str]]:
        """Seed by seed, and column by column. The columns of one measure share their work."""
        columns = []
        for seed in self.seeds:
            terms = {each: each.terms(seed, key) for each in set(self.score.parts.values()) if seed.cases}
            parts = {each: _Part(each, seed, own) for each, own in terms.items() if own is not None}
            if not parts or len(parts) < len(terms):
                return []
            columns += [(parts[measure], name) for name, measure in self.score.parts.items()]
        return columns


@dataclass(frozen=True, eq=False)
class _Part:
    """One measure on one seed."""

    measure: Measure
    tallies: Tallies
    terms: np.ndarray

    @cached_property
    def whole(self) -> Values:
        return self.measure.reduce(self.terms.sum(axis=0, keepdims=True), self.tallies)

    @cached_property
    def own(self) -> Values:
        return self.measure.reduce(self.terms, self.tallies)

    @cached_property
    def without(self) -> Values:
        return self.measure.reduce(self.terms.sum(axis=0) - self.terms, self.tallies)

    def holds(self, name: str) -> np.ndarray:
        return self.measure.holds(self.terms, self.own, name)

    def jackknife(self, name: str) -> Jackknife:
        sizes = self.measure.sizes(self.terms, self.own, self.whole, self.without, name)
        weights = sizes / sizes.sum() if sizes.any() else np.full(len(sizes), 1 / len(sizes))
        return Jackknife(self.whole[name][0], self.without[name], weights)


def usual_score(task: Task, question: Question, scored: Evaluation) -> list[str]:
    """The task's, or where no case is annotated, the error of the first biomarker that has a column."""
    stated = [name for name, each in question.biomarkers.items() if each.column]
    if stated and scored.cases and all(case.tissue_mm2 for case in scored.cases):
        return [f"{stated[0]}_error"]
    return [TASKS[task].usual_score(question.target or scored.data.target)]


def score_of(
    names: Sequence[str], task: Task, classes: Classes, standard: Standard, metrics: Sequence[Choice]
) -> Score:
    """Of columns by their names. Of `metrics` that give the same column, the first counts."""
    known: dict[str, Measure] = {}
    of_metrics = _metric_measures(classes, standard.question, metrics)
    for measure in itertools.chain(own_measures(task, classes, standard), of_metrics):
        known = dict.fromkeys(measure.columns, measure) | known
        if known.keys() >= set(names):  # so that no plugin is imported in vain
            break
    if unknown := [name for name in names if name not in known]:
        raise UserError(_why_unknown(unknown[0], classes, metrics, known))
    parts = {name: known[name] for name in names}
    if len({replace(measure.columns[name], title="") for name, measure in parts.items()}) > 1:
        raise UserError(f"{' and '.join(names)} differ in their unit, range or direction, so they have no mean.")
    return Score(parts)


def own_measures(task: Task, classes: Classes, standard: Standard) -> list[Measure]:
    """Those that every record gives, whatever its metrics."""
    question = standard.question
    biomarkers = (Agreement(name, task, question, standard.references.get(name, {})) for name in question.biomarkers)
    return [*TASKS[task].measures(classes, question), *biomarkers]


def _metric_measures(classes: Classes, question: Question, metrics: Sequence[Choice]) -> Iterator[Measure]:
    installed = {each.name for each in discovery.installed() if each.kind == "metric"}
    for choice in (each for each in metrics if each.name in installed):
        yield MetricMeasure(choice, classes)
        yield from (MetricMeasure(choice, classes, name, frozenset(own)) for name, own in question.groups.items())


def _why_unknown(name: str, classes: Classes, metrics: Sequence[Choice], known: Mapping[str, Measure]) -> str:
    problem = f"The column '{name}' cannot be the score."
    used = {each.name for each in metrics}
    for plugin in discovery.installed():
        is_built_in = (plugin.kind, plugin.distribution) == ("metric", "histobench")
        if is_built_in and plugin.name not in used and name in MetricMeasure(Choice(name=plugin.name), classes).columns:
            return f"{problem} Add '{plugin.name}' to `metrics=` in the run's command; nothing is trained again."
    return (
        f"{problem} {suggestion(name, known)} A metric's column can rank if the metric is installed and lists it under "
        "`columns`. Groups and biomarkers are declared in dataset.yaml."
    )


def shifted_score(scored: Evaluation, name: str) -> float:
    shifted = scored.shifts[name]
    together = Tally(np.array(shifted.confusion), {}, sum(shifted.numerator), sum(shifted.denominator), {})
    return TASKS[scored.data.task].usual_value([together])
