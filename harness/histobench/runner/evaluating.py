"""Score a saved model on a split."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np

from histobench.api import Method, Metric, MissingCase, OpenCase, UserError
from histobench.files import atomic
from histobench.labels import Prediction
from histobench.records import CaseRef, CaseScore, Evaluation, Shifted, packed, total_of
from histobench.runner import pictures, scoring
from histobench.runner.choices import create
from histobench.runner.clock import Clock, start
from histobench.runner.events import Progressed, Send
from histobench.runner.identity import case_ref
from histobench.runner.plan import Plan
from histobench.runner.sharing import Claim
from histobench.runner.stream import predict_slide, warm_up
from histobench.runner.transfer import label_table
from histobench.slides import SHIFTS, Slide


def evaluate(plan: Plan, wanted: Sequence[Evaluation], claim: Claim, send: Send) -> Iterator[Evaluation]:
    method: Method = create("method", plan.job.method)
    setup = dataclasses.replace(plan.setup, training=False)
    clock = start(method, setup, claim)
    with clock.timing() as loading:
        method.load(plan.run.model, setup)
    clock = dataclasses.replace(clock, startup_s=clock.startup_s + loading.seconds)
    for evaluation in wanted:
        yield _evaluate(plan, evaluation, method, clock, send)


def _evaluate(plan: Plan, evaluation: Evaluation, method: Method, clock: Clock, send: Send) -> Evaluation:
    metrics: dict[str, Metric] = {choice.name: create("metric", choice) for choice in evaluation.metrics}
    facts, opened = plan.facts[evaluation.split], plan.open(evaluation.split)
    with clock.timing() as warming, contextlib.suppress(MissingCase):
        warm_up(method, opened[0].slide, plan.setup, plan.job.block_px, opened[0].annotation)
    cases, small, missing = [], [], []
    for done, (fact, case) in enumerate(zip(facts, opened, strict=True)):
        send(Progressed(f"scoring {evaluation.split}", done, len(facts)))
        area_mm2 = _prepared(case, method)
        try:
            with clock.timing() as predicting:
                prediction = _predict(plan, method, case, case.slide)
        except MissingCase as error:
            missing.append(str(error))
            continue
        tally = scoring.tally(case, prediction, metrics)
        cases.append(_case_score(case_ref(fact), case, tally, area_mm2, predicting.seconds))
        small.append(pictures.small_labels(case, prediction))
        case.forget()
    scored = evaluation.model_copy(update={"cases": cases})
    scored.cost = clock.cost(sum(case.predict_s for case in cases), warming.seconds)
    if missing:
        scored.status, scored.reason = "incomplete", f"{len(missing)} of {len(facts)} cases are missing. {missing[0]}"
        return scored
    scored.notes = method.review(np.sum([case.confusion for case in cases], axis=0))
    scored.status, scored.scores, scored.pictures = "complete", reduced(plan, method, cases), pictures.chosen(cases)
    for index in scored.pictures:
        for path, content in zip(
            plan.run.picture(scored, index), pictures.encoded(opened[index], small[index]), strict=True
        ):
            with atomic(path) as draft:
                draft.write_bytes(content)
    if plan.job.shifts and method.reads_pixels:
        scored.shifts = _shifted(plan, method, opened, send)
    return scored


def _prepared(case: OpenCase, method: Method) -> float:
    """Do what is the same for every method before the clock starts. Returns the area to predict, in mm²."""
    if method.reads_pixels:
        case.slide.tissue  # noqa: B018
    labelled = sum(box.area for box in case.annotation.boxes) / math.prod(case.annotation.size)
    case.slide.forget()  # so that every case is timed with its decoding
    return case.slide.area_mm2 * labelled


def _predict(plan: Plan, method: Method, case: OpenCase, slide: Slide) -> Prediction:
    prediction = predict_slide(method, slide, plan.setup, plan.job.block_px, case.annotation)
    prediction.relabel(label_table(plan.setup.classes, plan.classes))
    return prediction


def _shifted(plan: Plan, method: Method, cases: Sequence[OpenCase], send: Send) -> dict[str, Shifted]:
    shifted = {name: Shifted(earned=[], possible=[]) for name in SHIFTS}
    for done, case in enumerate(cases):
        send(Progressed("scoring under shifts", done, len(cases)))
        for name, shift in SHIFTS.items():
            tally = scoring.tally(case, _predict(plan, method, case, case.slide.shifted(shift)), {})
            shifted[name].earned.append(tally.earned)
            shifted[name].possible.append(tally.possible)
        case.forget()
    return shifted


def _case_score(ref: CaseRef, case: OpenCase, tally: scoring.Tally, area_mm2: float, predict_s: float) -> CaseScore:
    target, confusion = case.annotation.classes.target_index, tally.confusion
    pixel_mm2 = case.slide.area_mm2 / math.prod(case.annotation.size)
    return CaseScore(
        **ref.model_dump(),
        earned=tally.earned,
        possible=tally.possible,
        target_mm2=confusion[target].sum() * pixel_mm2,
        false_positive_mm2=(confusion[:, target].sum() - confusion[target, target]) * pixel_mm2,
        area_mm2=area_mm2,
        predict_s=predict_s,
        confusion=confusion.tolist(),
        statistics={name: packed(statistic) for name, statistic in tally.statistics.items()},
    )


def reduced(plan: Plan, method: Method, cases: list[CaseScore]) -> dict[str, float | None]:
    """Every metric's columns, over the cases together."""
    scores: dict[str, float | None] = {}
    predicted = tuple(name for name in plan.classes.names if name in method.predicted_classes(plan.setup.classes))
    for name, metric in ((choice.name, create("metric", choice)) for choice in plan.job.metrics):
        total = total_of(cases, name)
        for column, value in metric.reduce(total, plan.classes, predicted).items():
            if column in scores:
                raise UserError(f"Two metrics give the column '{column}'. Rename that of '{name}'.")
            scores[column] = float(value) if math.isfinite(value) else None
    return scores
