"""Predictions of the val cases, scored by what `score=` asked for."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from histobench.api import Classes, Method, Metric, OpenCase, Setup
from histobench.events import Progressed, Send
from histobench.inference.stream import class_scores, predict_slide
from histobench.labels import Prediction
from histobench.planning.choices import create
from histobench.planning.goals import check_predicted
from histobench.planning.parts import case_ref
from histobench.planning.plan import Plan
from histobench.scores import Score, Tallies, score_of
from histobench.scoring import counting
from histobench.store import Goal, identity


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
        plan = self.plan
        question = self.goal.question
        standard = plan.standard(plan.facts["val"]).model_copy(update={"question": question})
        return score_of(question.score, plan.setup.task, plan.classes, standard, self.goal.metrics)

    @cached_property
    def predicted(self) -> list[str]:
        known = self.method.predicted_classes(self.plan.setup.classes)
        return [name for name in self.plan.classes.names if name in known]

    @property
    def setup(self) -> Setup:
        return self.plan.setup

    @property
    def classes(self) -> Classes:
        return self.plan.classes

    @property
    def tied(self) -> list[list[int]]:
        """The model's classes, in sets that the score does not tell apart. Those share a weight."""
        names = self.setup.classes.names
        sets = [own for name, measure in self.score.parts.items() for own in measure.about(name, names)]
        return identity.grouped(range(len(names)), lambda index: tuple(names[index] in own for own in sets))

    def predict(self, case: OpenCase) -> Prediction:
        """In the model's own classes."""
        return predict_slide(self.method, case.slide, self.setup, self.plan.job.block_px, case.extent)

    def class_scores(self, case: OpenCase) -> list[Prediction]:
        return class_scores(self.method, case.slide, self.plan.job.block_px, self.setup, case.extent)

    def check(self) -> None:
        check_predicted(self.score, self.plan.classes.names, self.predicted, "It")

    def as_it_stands(self) -> float:
        predictions = (self.predict(case).renamed(self.setup.classes, self.classes) for case in self.tracked())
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
