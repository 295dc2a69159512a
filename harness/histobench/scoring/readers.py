"""Other readers of the same images, scored as a model would be."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from histobench.api import IGNORE, Annotation, Box, Cells, Metric, OpenCase
from histobench.cohort import CaseFacts
from histobench.files import digest
from histobench.planning.choices import create
from histobench.planning.parts import case_ref
from histobench.planning.plan import Plan
from histobench.progress import track
from histobench.scoring import counting
from histobench.scoring.evaluating import reduce_metrics
from histobench.store import Choice, Evaluation, ReaderCounts, Standard
from histobench.tasks import TASKS


class SharedAnnotation(Annotation):
    """The truth, where another reader has annotated too."""

    def __init__(self, truth: Annotation, other: Annotation) -> None:
        super().__init__(truth.path, truth.size, truth.classes)
        self._truth, self._other = truth, other

    def labels_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        on_other = (
            (2 * places + 1) * theirs // (2 * ours)
            for places, theirs, ours in zip((rows, columns), self._other.size[::-1], self.size[::-1], strict=True)
        )
        is_shared = self._other.labels_at(*on_other) != IGNORE
        return np.where(is_shared, self._truth.labels_at(rows, columns), np.uint8(IGNORE))

    def nuclei_at(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self._truth.nuclei_at(rows, columns)

    @property
    def cells(self) -> Cells:
        return self._truth.cells

    def holds(self, points: np.ndarray) -> np.ndarray:
        return self._truth.holds(points) & self._other.holds(points * np.divide(self._other.size, self.size))

    def _blocks(self) -> Iterator[Box]:
        return iter(self._truth.boxes)


def readings(plan: Plan, planned: Evaluation, facts: Sequence[CaseFacts], stored: Standard) -> dict[str, ReaderCounts]:
    """One for each reader of these cases. A stored one serves if it has the same labels, and all the metrics."""
    found = {}
    for name in sorted({name for fact in facts for name, _ in fact.readers}):
        own = [fact for fact in facts if name in dict(fact.readers)]
        labels = digest([planned.scoring_rules, [(fact.digest, dict(fact.readers)[name]) for fact in own]])
        earlier = stored.readers.get(name)
        measured = [each.identity for each in earlier.scored.metrics] if earlier else []
        if earlier and earlier.labels == labels and all(each.identity in measured for each in planned.metrics):
            found[name] = earlier
        elif (scored := _score_reader(plan, planned, name, own)).cases:
            found[name] = ReaderCounts(labels=labels, scored=scored, statistics=scored.statistics)
    return found


def _score_reader(plan: Plan, planned: Evaluation, name: str, facts: Sequence[CaseFacts]) -> Evaluation:
    metrics: dict[str, Metric] = {choice.name: create("metric", choice) for choice in planned.metrics}
    scored = planned.model_copy(
        update={"method": Choice(name=name), "status": "complete", "predicted": list(plan.classes.names), "cases": []}
    )
    statistics = []
    for fact in track(facts, f"scoring the reader {name}"):
        case = OpenCase(fact.case, plan.classes, fact.mpp, plan.setup.task)
        theirs = replace(fact.case, annotation=dict(fact.case.readers)[name])
        drawn = OpenCase(theirs, plan.classes, fact.mpp, plan.setup.task).annotation
        case.annotation = SharedAnnotation(case.annotation, drawn)
        if case.annotation.boxes:
            nameless = case_ref(fact).model_copy(update={"name": "", "patient": "", "notes": []})
            score, own = counting.counted(nameless, case, TASKS[case.task].as_prediction(drawn, fact.mpp), metrics)
            scored.cases.append(score)
            statistics.append(own)
    scored.statistics = {each: [own[each] for own in statistics] for each in metrics}
    reduce_metrics(plan, scored)
    return scored
