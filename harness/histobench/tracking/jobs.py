"""A job, as a tracker gets it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from PIL import Image

from histobench.api import IGNORE, Picture, TrackedJob, TrackedResult, Tracker, UserError
from histobench.scores import Score, Tallies, own_measures, score_of, shifted_score, standard_of, usual_score
from histobench.store import Evaluation, History, Model, Record, Run
from histobench.store.identity import tracked_id
from histobench.store.privacy import anonymise


@contextmanager
def blamed_on(tracker: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # a client raises errors of many kinds
        raise UserError(
            f"The tracker '{tracker}' failed ({type(error).__name__}: {error}). "
            f"`histobench board --tracker {tracker}` tries again."
        ) from error


def tracked_job(model: Model, evaluation: Evaluation, name: str) -> TrackedJob:
    public = anonymise(Record(model.model_copy(deep=True), [evaluation.model_copy(deep=True)]))
    name = name or f"{model.recipe.method.name}-{model.recipe.augment.name}"
    config = _config(public.model, public.evaluations[0])
    return TrackedJob(tracked_id(model, evaluation), f"{name}-seed{model.seed}", evaluation.sweep, config)


def finish(tracker: Tracker, run: Run, record: Record, evaluation: Evaluation) -> bool:
    """Send all that the record has of this evaluation's job. Returns whether the tracker lacked any of it."""
    model = record.model
    own = [each for each in record.evaluations if tracked_id(model, each) == tracked_id(model, evaluation)]
    requests = (each for each in record.requests if each.name and each.evaluation.id in {one.id for one in own})
    latest = max(requests, key=lambda request: request.renamed or request.asked, default=None)
    name = latest.name if latest else ""
    version: list[tuple[str, str]] = [(each.id, each.status) for each in own]
    pictured = [each for each in own if each.pictures and tracker.images]
    result = TrackedResult(
        version=[*version, (name, "")] if name else version,
        has_failed=own[-1].status != "complete",
        curves=model.fit.curves if model.fit else {},
        summary=lambda: _summary(run, model, own) | ({"name": name} if name else {}),
        pictures=lambda: {f"{each.split}/cases": list(_pictures(run, each)) for each in pictured},
    )
    return tracker.finish(tracked_job(model, evaluation, name), result)


def _config(model: Model, evaluation: Evaluation) -> dict[str, Any]:
    recipe, data = model.recipe, evaluation.data
    plugins = {"dataset": data.source, "method": recipe.method, "augment": recipe.augment}
    nodes = {key: choice.options | {"name": choice.name, "code": choice.code} for key, choice in plugins.items()}
    nodes["method"] |= evaluation.method.options
    problem = {"data": data.name, "task": data.task, "target": data.target, "trained_on": model.data.name}
    asked = {"split": data.split, "budget": recipe.budget, "steps": recipe.steps, "seed": model.seed}
    metrics = {metric.name: metric.options for metric in evaluation.metrics}
    return nodes | problem | asked | {"device": evaluation.device, "metrics": metrics, "entry": model.family}


def _summary(run: Run, model: Model, evaluations: Sequence[Evaluation]) -> dict[str, Any]:
    summary: dict[str, Any] = {"status": evaluations[-1].status}
    if fit := model.fit:
        summary |= {"fit_s": fit.cost.work_s, "peak_mb": fit.cost.peak_mb, "peak_gpu_mb": fit.cost.peak_gpu_mb}
        summary |= {"encode_s": fit.cost.encode_s}
        summary |= {"parameters": fit.parameters, "threshold": fit.threshold, "hardware": fit.cost.hardware.name}
    for evaluation in evaluations:
        if evaluation.status == "complete" and (cost := evaluation.cost):
            shifts = {f"shift/{name}": shifted_score(evaluation, name) for name in evaluation.shifts}
            values = evaluation.columns | shifts | _scores(evaluation, run, model)
            if model.recipe.reads_pixels:
                area_mm2 = sum(case.area_mm2 for case in evaluation.cases)
                values |= {"predict_s": cost.work_s, "shared": cost.shared, "s_per_mm2": cost.work_s / area_mm2}
            summary |= {f"{evaluation.split}/{name}": value for name, value in values.items()}
    return {name: value for name, value in summary.items() if value is not None}


def _scores(scored: Evaluation, run: Run, model: Model) -> dict[str, float | None]:
    """The columns of the groups and biomarkers, and as `score` what the job or else its data set names."""
    data, goal = scored.data, model.recipe.goal
    tallies = Tallies.of([scored], run)
    standard = standard_of(data, scored.cases, History(run.folder.parent).standard(data))
    own = {name: each for each in own_measures(data.task, data.known_classes, standard) for name in each.columns}
    values = {name: Score({name: measure}).of(tallies).known for name, measure in own.items()}
    usual = usual_score(data.task, standard.question, scored)
    for names in filter(None, [goal.question.score if goal else [], standard.question.score, usual]):
        with suppress(UserError):  # this data set lacks the column
            score = score_of(names, data.task, data.known_classes, standard, scored.metrics)
            return values | {"score": score.of(tallies).known}
    return values


def _pictures(run: Run, evaluation: Evaluation) -> Iterator[Picture]:
    labels = dict(enumerate(evaluation.data.classes)) | {IGNORE: "none"}
    for index, kind in evaluation.pictures.items():
        rgb, truth, predicted = (np.asarray(Image.open(file)) for file in run.picture(evaluation, index))
        yield Picture(kind, rgb, {"truth": truth, "prediction": predicted}, labels)
