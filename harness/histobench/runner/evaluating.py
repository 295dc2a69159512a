"""Score a saved model on a split."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from histobench.api import Method, Metric, MissingCase, OpenCase, UserError
from histobench.records import CaseRef, CaseScore, Evaluation
from histobench.runner import scoring
from histobench.runner.clock import Clock, start
from histobench.runner.events import Progressed, Send
from histobench.runner.identity import case_ref
from histobench.runner.job import create
from histobench.runner.plan import Plan
from histobench.runner.sharing import Claim
from histobench.runner.stream import predict_slide, warm_up
from histobench.runner.transfer import relabelled


def evaluate(plan: Plan, wanted: Sequence[Evaluation], claim: Claim, send: Send) -> Iterator[Evaluation]:
    method: Method = create("method", plan.job.method)
    clock = start(method, plan.setup, claim)
    with clock.timing() as loading:
        method.load(plan.run.model, plan.setup)
    clock = dataclasses.replace(clock, startup_s=clock.startup_s + loading.seconds)
    for evaluation in wanted:
        yield _evaluate(plan, evaluation, method, clock, send)


def _evaluate(plan: Plan, evaluation: Evaluation, method: Method, clock: Clock, send: Send) -> Evaluation:
    metrics: dict[str, Metric] = {choice.name: create("metric", choice) for choice in evaluation.metrics}
    facts = plan.facts[evaluation.split]
    with clock.timing() as warming, contextlib.suppress(MissingCase):
        # Opened apart, so that the first case is not already decoded when it is timed.
        warm_up(method, OpenCase(facts[0].case, plan.classes, facts[0].mpp).slide, plan.setup.classes)
    cases, missing = [], []
    for done, (fact, case) in enumerate(zip(facts, plan.open(evaluation.split), strict=True)):
        send(Progressed(f"scoring {evaluation.split}", done, len(facts)))
        try:
            with clock.timing() as predicting:
                prediction = predict_slide(method, case.slide, plan.setup.classes, plan.job.block_px)
        except MissingCase as error:
            missing.append(str(error))
            continue
        tally = scoring.tally(
            scoring.comparisons(case, relabelled(prediction, plan.setup.classes, plan.classes)), metrics
        )
        cases.append(_case_score(case_ref(fact), case, tally, predicting.seconds))
    return evaluation.model_copy(
        update={
            "status": "incomplete" if missing else "complete",
            "reason": f"{len(missing)} of {len(facts)} cases are missing. {missing[0]}" if missing else "",
            "cases": cases,
            "scores": _reduce(plan, method, metrics, cases) if cases else {},
            "cost": clock.cost(sum(case.predict_s for case in cases), warming.seconds),
        }
    )


def _case_score(ref: CaseRef, case: OpenCase, tally: scoring.Tally, predict_s: float) -> CaseScore:
    target, confusion = case.annotation.classes.target_index, tally.confusion
    earned, possible = scoring.dice_terms(confusion, target)
    pixel_mm2 = case.slide.area_mm2 / math.prod(case.annotation.size)
    return CaseScore(
        **ref.model_dump(),
        earned=earned,
        possible=possible,
        target_mm2=confusion[target].sum() * pixel_mm2,
        false_positive_mm2=(confusion[:, target].sum() - confusion[target, target]) * pixel_mm2,
        area_mm2=case.slide.area_mm2,
        predict_s=predict_s,
        confusion=confusion.tolist(),
        statistics={name: statistic.tolist() for name, statistic in tally.statistics.items()},
    )


def _reduce(
    plan: Plan, method: Method, metrics: Mapping[str, Metric], cases: list[CaseScore]
) -> dict[str, float | None]:
    scores: dict[str, float | None] = {}
    predicted = tuple(name for name in plan.classes.names if name in method.predicted_classes(plan.setup.classes))
    for name, metric in metrics.items():
        total = np.sum([case.statistics[name] for case in cases], axis=0)
        for column, value in metric.reduce(total, plan.classes, predicted).items():
            if column in scores:
                raise UserError(f"Two metrics give the column '{column}'. Rename that of '{name}'.")
            scores[column] = float(value) if math.isfinite(value) else None
    return scores
