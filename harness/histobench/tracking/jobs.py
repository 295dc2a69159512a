"""One W&B run for each job."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image

from histobench.api import IGNORE, UserError
from histobench.scores import Score, Tallies, own_measures, score_of, shifted_score, standard_of, usual_score
from histobench.store import Evaluation, History, Model, Record, Run
from histobench.store.identity import tracked_id
from histobench.store.privacy import anonymise
from histobench.tracking.client import PARTS, Destination


class JobRun:
    """A model with one set of prediction options. Scoring it again adds to the same W&B run."""

    def __init__(self, destination: Destination, model: Model, evaluation: Evaluation, name: str = "") -> None:
        self._destination, self._id, self._name = destination, tracked_id(model, evaluation), name
        self._record = anonymise(Record(model.model_copy(deep=True), [evaluation.model_copy(deep=True)]))
        self._run: Any = None
        self._sent: set[tuple[str, int]] = set()

    def report(self, step: int, values: Mapping[str, float]) -> None:
        self._open().log({"step": step} | {f"train/{name}": value for name, value in values.items()})
        self._sent |= {(name, step) for name in values}

    def finish(self, run: Run, record: Record, images: bool) -> bool:
        """Send whatever has not been sent, and close. Returns whether there was anything."""
        own, fit = [each for each in record.evaluations if tracked_id(record.model, each) == self._id], record.model.fit
        requests = (each for each in record.requests if each.name and each.evaluation.id in {one.id for one in own})
        latest = max(requests, key=lambda request: request.renamed or request.asked, default=None)
        given = latest.name if latest else ""
        content, sent = [(each.id, each.status) for each in own] + [(given, "")] * bool(given), self._destination.has
        if self._run is None and sent(self._id, content) and (not images or sent(self._id, content, "-images")):
            return False
        self._name = given
        self._open()
        if fit and not sent(self._id, fit.curves, "-curves"):
            self._catch_up(fit.curves)
        for evaluation in own if images else []:
            self._run.log(_overlays(run, evaluation))
        self._run.summary.update(_summary(run, record.model, own) | ({"name": given} if given else {}))
        self.close(failed=own[-1].status != "complete")
        for part, what in zip(PARTS, (content, fit and fit.curves, images and content), strict=True):
            if what:
                self._destination.note(self._id, what, part)
        return True

    def close(self, failed: bool) -> None:
        run, self._run = self._run, None
        if run is not None:
            run.finish(exit_code=int(failed))
            self._destination.remove_logs()

    def _catch_up(self, curves: Mapping[str, Sequence[tuple[int, float]]]) -> None:
        steps: dict[int, dict[str, float]] = {}
        for name, points in curves.items():
            for step, value in points:
                if (name, step) not in self._sent:
                    steps.setdefault(step, {})[name] = value
        for step in sorted(steps):
            self.report(step, steps[step])

    def _open(self) -> Any:
        if self._run is None:
            model, (evaluation,) = self._record.model, self._record.evaluations
            name = self._name or f"{model.recipe.method.name}-{model.recipe.augment.name}"
            name, config = f"{name}-seed{model.seed}", _config(model, evaluation)
            self._run = self._destination.open(
                self._id, name=name, group=evaluation.sweep or None, job_type="job", config=config
            )
            self._run.define_metric("train/*", step_metric="step")
        return self._run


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
            values = evaluation.columns | shifts
            values |= _scores(evaluation, run, model)
            if model.recipe.reads_pixels:
                area_mm2 = sum(case.area_mm2 for case in evaluation.cases)
                values |= {"predict_s": cost.work_s, "shared": cost.shared, "s_per_mm2": cost.work_s / area_mm2}
            summary |= {f"{evaluation.split}/{name}": value for name, value in values.items()}
    return {name: value for name, value in summary.items() if value is not None}


def _scores(scored: Evaluation, run: Run, model: Model) -> dict[str, float | None]:
    """The columns of the groups and biomarkers, and as `score` what the job or else its data set names."""
    data, tallies, goal = scored.data, Tallies.of([scored], run), model.recipe.goal
    standard = standard_of(data, scored.cases, History(run.folder.parent).standard(data))
    own = {name: each for each in own_measures(data.task, data.known_classes, standard) for name in each.columns}
    values = {name: Score({name: measure}).of(tallies).known for name, measure in own.items()}
    usual = usual_score(data.task, standard.question, scored)
    for names in filter(None, [goal.question.score if goal else [], standard.question.score, usual]):
        with suppress(UserError):  # this data set lacks the column
            return values | {
                "score": score_of(names, data.task, data.known_classes, standard, scored.metrics).of(tallies).known
            }
    return values


def _overlays(run: Run, evaluation: Evaluation) -> dict[str, Any]:
    import wandb

    classes = dict(enumerate(evaluation.data.classes)) | {IGNORE: "none"}
    overlays = []
    for index, kind in evaluation.pictures.items():
        rgb, truth, predicted = (np.asarray(Image.open(file)) for file in run.picture(evaluation, index))
        masks = {
            name: {"mask_data": labels, "class_labels": classes}
            for name, labels in [("truth", truth), ("prediction", predicted)]
        }
        overlays.append(wandb.Image(rgb, masks=masks, caption=kind))
    return {f"{evaluation.split}/cases": overlays} if overlays else {}
