"""Score a saved model on a split."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Iterator, Sequence

import numpy as np

from histobench.api import Method, Metric, MissingCase, OpenCase, Setup, UserError
from histobench.events import Progressed, Send
from histobench.inference.loading import keep_fingerprint, load
from histobench.inference.stream import Show, predict_slide, warm_up
from histobench.labels import Prediction
from histobench.machine.clock import Clock
from histobench.machine.sharing import Claim
from histobench.planning.choices import create
from histobench.planning.parts import case_ref
from histobench.planning.plan import Plan
from histobench.scoring import counting, pictures
from histobench.slides import SHIFTS, Slide, overview_of
from histobench.store import Evaluation, Shifted, total_of, unpacked


def evaluate(plan: Plan, wanted: Sequence[Evaluation], claim: Claim, send: Send) -> Iterator[Evaluation]:
    began = time.perf_counter()
    options = wanted[0].method
    loaded = load(plan.run, plan.model, options.options, dataclasses.replace(plan.setup, training=False))
    clock = Clock(loaded.method, loaded.device, time.perf_counter() - began, claim)
    for evaluation in wanted:
        scored = _evaluate(plan, evaluation.model_copy(update={"notes": [*loaded.notes]}), loaded.method, clock, send)
        if evaluation is wanted[-1]:  # it may load the model again, which is no part of any cost
            keep_fingerprint(plan.run, plan.model, loaded, options)
        yield scored


def _evaluate(plan: Plan, scored: Evaluation, method: Method, clock: Clock, send: Send) -> Evaluation:
    metrics: dict[str, Metric] = {choice.name: create("metric", choice) for choice in scored.metrics}
    facts = plan.facts[scored.split]
    opened = plan.open(scored.split)
    with clock.timing() as warming, contextlib.suppress(MissingCase):
        warm_up(method, opened[0].slide, plan.setup, plan.job.block_px, opened[0].extent)
    cases = []
    statistics = []
    small = []
    missing = []
    for done, (fact, case) in enumerate(zip(facts, opened, strict=True)):
        send(Progressed(f"scoring {scored.split}", done, len(facts)))
        _prepare(case, method)
        try:
            with clock.timing() as predicting:
                prediction = predict_case(method, plan.setup, case, case.slide, plan.job.block_px)
        except MissingCase as error:
            missing.append(str(error))
            continue
        score, own = counting.counted(case_ref(fact), case, prediction, metrics)
        cases.append(score.model_copy(update={"predict_s": predicting.seconds}))
        statistics.append(own)
        small.append(pictures.small_labels(case, prediction))
        case.forget()
    scored.cases = cases
    scored.statistics = {name: [each[name] for each in statistics] for name in metrics}
    scored.cost = clock.cost(sum(case.predict_s for case in cases), warming.seconds)
    if missing:
        scored.status = "incomplete"
        scored.reason = f"{len(missing)} of {len(facts)} cases are missing. {missing[0]}"
        return scored
    scored.notes += method.review(np.sum([case.confusion for case in cases], axis=0))
    scored.predicted = [name for name in plan.classes.names if name in method.predicted_classes(plan.setup.classes)]
    reduce_metrics(plan, scored)
    scored.status = "complete"
    scored.pictures = pictures.chosen(cases, scored.data)
    for index in scored.pictures:
        pictures.write(plan.run.picture(scored, index), opened[index], small[index])
    if plan.job.shifts and method.reads_pixels and any(case.is_annotated for case in opened):
        scored.shifts = _shifted(plan, method, opened, send)
    return scored


def _prepare(case: OpenCase, method: Method) -> None:
    """Do what is the same for every method before the clock starts."""
    if method.reads_pixels:
        case.slide.tissue  # noqa: B018
        overview_of(case.slide, making_room=False)  # so that the viewer opens it at once
    case.extent.boxes  # noqa: B018
    case.slide.forget()  # so that every case is timed with its decoding


def predict_case(
    method: Method, setup: Setup, case: OpenCase, slide: Slide, block_px: int, show: Show = lambda done, total: None
) -> Prediction:
    """The prediction that is scored, in the data set's classes. `slide` is the case's own, or a shifted one."""
    prediction = predict_slide(method, slide, setup, block_px, case.extent, show)
    return prediction.renamed(setup.classes, case.annotation.classes)


def _shifted(plan: Plan, method: Method, cases: Sequence[OpenCase], send: Send) -> dict[str, Shifted]:
    tallies: dict[str, list[counting.Tally]] = {name: [] for name in SHIFTS}
    for done, case in enumerate(cases):
        send(Progressed("scoring under shifts", done, len(cases)))
        for name, shift in SHIFTS.items():
            prediction = predict_case(method, plan.setup, case, case.slide.shifted(shift), plan.job.block_px)
            tallies[name].append(counting.tally(case, prediction, {}))
        case.forget()
    return {
        name: Shifted(
            numerator=[each.numerator for each in own],
            denominator=[each.denominator for each in own],
            confusion=np.sum([each.confusion for each in own], axis=0).tolist(),
        )
        for name, own in tallies.items()
    }


def reduce_metrics(plan: Plan, scored: Evaluation) -> None:
    """Give the evaluation each metric's columns and plot, over the cases together."""
    scored.scores = {}
    scored.plots = {}
    scored.definitions = {}
    for choice in scored.metrics:
        metric = create("metric", choice)
        statistics = [each for each in scored.statistics[choice.name] if each is not None]
        if not statistics:  # no case is annotated
            continue
        columns = metric.reduce(total_of(statistics), plan.classes, tuple(scored.predicted))
        if taken := [column for column in columns if column in scored.columns]:
            raise UserError(f"Two metrics give the column '{taken[0]}'. Rename that of '{choice.name}'.")
        scored.scores[choice.name] = {
            key: float(each) if math.isfinite(each) else None for key, each in columns.items()
        }
        scored.definitions[choice.name] = metric.definition
        if plot := metric.plot(map(unpacked, statistics)):
            if not (0 < len(plot.x) == len(plot.y) and np.isfinite([*plot.x, *plot.y, *plot.levels.values()]).all()):
                raise UserError(f"The plot of '{choice.name}' must have as many x as y, all finite. Else return None.")
            scored.plots[choice.name] = dataclasses.replace(plot, x=[*map(float, plot.x)], y=[*map(float, plot.y)])
