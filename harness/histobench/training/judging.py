"""Predictions of the val cases, scored by what `score=` asked for."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from histobench.api import Method, Metric, OpenCase
from histobench.events import Progressed, Send
from histobench.labels import Prediction
from histobench.planning.choices import create
from histobench.planning.goals import check_predicted
from histobench.planning.parts import case_ref
from histobench.planning.plan import Plan
from histobench.scores import Score, Tallies, score_of
from histobench.scoring import counting
from histobench.scoring.evaluating import predict_case
from histobench.store import Goal


@dataclass(frozen=True)
class Judge:
    plan: Plan
    goal: Goal
    method: Method
    send: Send

    @cached_property
    def cases(self) -> list[OpenCase]:
        """Also those that have only a biomarker's value."""
        return self.plan.open("val")

    @cached_property
    def score(self) -> Score:
        plan, question = self.plan, self.goal.question
        standard = plan.standard(plan.facts["val"]).model_copy(update={"question": question})
        return score_of(question.score, plan.setup.task, plan.classes, standard, self.goal.metrics)

    @cached_property
    def predicted(self) -> list[str]:
        known = self.method.predicted_classes(self.plan.setup.classes)
        return [name for name in self.plan.classes.names if name in known]

    def check(self) -> None:
        check_predicted(self.score, self.plan.classes.names, self.predicted, "It")

    def as_it_stands(self) -> float:
        plan = self.plan
        predictions = (
            predict_case(self.method, plan.setup, case, case.slide, plan.job.block_px) for case in self.tracked()
        )
        return self.value(self.cases, predictions)

    def tracked(self) -> Iterator[OpenCase]:
        for done, case in enumerate(self.cases):
            self.send(Progressed("trying on val", done, len(self.cases)))
            yield case

    def value(self, cases: Sequence[OpenCase], predictions: Iterable[Prediction]) -> float:
        refs = map(case_ref, self.plan.facts["val"])
        found = [counting.counted(*each, self._metrics) for each in zip(refs, cases, predictions, strict=True)]
        own = {"cases": [score for score, _ in found], "predicted": self.predicted, "metrics": self.goal.metrics}
        statistics = {name: [each[name] for _, each in found] for name in self._metrics}
        scored = self.plan.evaluations[0].model_copy(update=own | {"statistics": statistics})
        return self.score.of(Tallies.of([scored])).value

    def merit(self, value: float) -> float:
        """Higher is better, and what is undefined is worst."""
        return -math.inf if math.isnan(value) else self.score.merit(value)

    @cached_property
    def _metrics(self) -> dict[str, Metric]:
        return {choice.name: create("metric", choice) for choice in self.goal.metrics}
