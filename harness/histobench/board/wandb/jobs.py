"""One W&B run for each job."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

from histobench.api import IGNORE, pooled
from histobench.board.privacy import anonymise
from histobench.board.wandb.client import Destination
from histobench.files import digest
from histobench.records import Evaluation, Record, Run


class JobRun:
    """A model with one set of prediction options. Scoring it again adds to the same W&B run."""

    def __init__(self, destination: Destination, record: Record, evaluation: Evaluation) -> None:
        self._destination = destination
        self._record = anonymise(record.model_copy(update={"evaluations": [evaluation]}).model_copy(deep=True))
        self._id = digest([record.id, evaluation.options])
        self._run: Any = None
        self._sent: set[tuple[str, int]] = set()

    def report(self, step: int, values: Mapping[str, float]) -> None:
        self._open().log({"step": step} | {f"train/{name}": value for name, value in values.items()})
        self._sent |= {(name, step) for name in values}

    def finish(self, record: Record, run: Run, images: bool) -> bool:
        """Send whatever has not been sent, and close. Returns whether there was anything."""
        own = [each for each in record.evaluations if digest([record.id, each.options]) == self._id]
        content = [(each.id, each.status) for each in own]
        sent_before = self._destination.has(self._id, content)
        if self._run is None and sent_before and (not images or self._destination.has(f"{self._id}-images", content)):
            return False
        if record.fit and not self._destination.has(f"{self._id}-curves", record.fit.curves):
            self._catch_up(record.fit.curves)
        own.sort(key=lambda each: each.started)
        for evaluation in own if images else []:
            self._open().log(_overlays(record, run, evaluation))
        self._open().summary.update(_summary(record, own))
        self.close(failed=own[-1].status != "complete")
        for part, sent in {
            "": content,
            "-curves": record.fit and record.fit.curves,
            "-images": images and content,
        }.items():
            if sent:
                self._destination.note(self._id + part, sent)
        return True

    def close(self, failed: bool) -> None:
        run, self._run = self._run, None
        if run is not None:
            run.finish(exit_code=int(failed))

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
            record, (evaluation,) = self._record, self._record.evaluations
            name = f"{record.config.method.name}-{record.config.augment.name}-seed{record.config.seed}"
            config = _config(record, evaluation)
            self._run = self._destination.open(
                self._id, name=name, group=evaluation.sweep or None, job_type="job", config=config
            )
            self._run.define_metric("train/*", step_metric="step")
        return self._run


def _config(record: Record, evaluation: Evaluation) -> dict[str, Any]:
    config = record.config
    plugins = {key: getattr(config, key) for key in ("dataset", "method", "augment")}
    nodes = {key: choice.options | {"name": choice.name, "code": choice.code} for key, choice in plugins.items()}
    nodes["method"] |= evaluation.options
    problem = {"data": record.dataset, "task": record.task, "target": record.target, "trained_on": record.trained_on}
    metrics = {metric.name: metric.options for metric in evaluation.metrics}
    return config.model_dump() | nodes | problem | {"metrics": metrics, "entry": record.entry}


def _summary(record: Record, evaluations: Sequence[Evaluation]) -> dict[str, Any]:
    summary: dict[str, Any] = {"status": evaluations[-1].status}
    if fit := record.fit:
        summary |= {"fit_s": fit.cost.work_s, "peak_mb": fit.cost.peak_mb, "peak_gpu_mb": fit.cost.peak_gpu_mb}
        summary |= {"parameters": fit.parameters, "threshold": fit.threshold, "hardware": fit.cost.hardware.name}
    for evaluation in evaluations:
        if evaluation.status == "complete" and (cost := evaluation.cost):
            values = evaluation.scores | {f"shift/{name}": shifted.score for name, shifted in evaluation.shifts.items()}
            values |= {"score": pooled(evaluation.cases), "predict_s": cost.work_s, "shared": cost.shared}
            values["s_per_mm2"] = cost.work_s / sum(case.area_mm2 for case in evaluation.cases)
            summary |= {f"{evaluation.split}/{name}": value for name, value in values.items()}
    return {name: value for name, value in summary.items() if value is not None}


def _overlays(record: Record, run: Run, evaluation: Evaluation) -> dict[str, Any]:
    import wandb

    classes = dict(enumerate(record.classes)) | {IGNORE: "none"}
    overlays = []
    for index, kind in evaluation.pictures.items():
        rgb, truth, predicted = (np.asarray(Image.open(file)) for file in run.picture(evaluation, index))
        masks = {
            name: {"mask_data": labels, "class_labels": classes}
            for name, labels in [("truth", truth), ("prediction", predicted)]
        }
        overlays.append(wandb.Image(rgb, masks=masks, caption=kind))
    return {f"{evaluation.split}/cases": overlays} if overlays else {}
