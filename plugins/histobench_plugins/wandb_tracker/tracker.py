"""One W&B run for each job, and one for each table of the board."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from histobench.api import Picture, TrackedJob, TrackedResult, TrackedTable, Tracker
from histobench_plugins.wandb_tracker.client import CURVES, IMAGES, destination
from histobench_plugins.wandb_tracker.panels import save_view, score_against_time


@dataclass
class Wandb(Tracker):
    project: str | None = None
    """By default $WANDB_PROJECT, or else histobench."""
    entity: str | None = None

    requires = dict.fromkeys(["wandb", "wandb_workspaces"], "histobench[wandb]")

    def __post_init__(self) -> None:
        self._run: Any = None
        self._reported: set[tuple[str, int]] = set()

    def start(self, out: Path) -> str:
        self._destination = destination(out, self.project, self.entity)
        return self._destination.where

    def report(self, job: TrackedJob, step: int, values: Mapping[str, float]) -> None:
        self._open(job).log({"step": step} | {f"train/{name}": value for name, value in values.items()})
        self._reported |= {(name, step) for name in values}

    def finish(self, job: TrackedJob, result: TrackedResult) -> bool:
        place = self._destination
        has_images = not self.images or place.has(job.id, result.version, IMAGES)
        if self._run is None and place.has(job.id, result.version) and has_images:
            return False
        run = self._open(job)
        if not place.has(job.id, result.curves, CURVES):
            self._catch_up(job, result.curves)
        for title, pictures in result.pictures().items():
            run.log({title: list(map(_image, pictures))})
        run.summary.update(dict(result.summary()))
        self._close(result.has_failed)
        place.note(job.id, result.version)
        place.note(job.id, result.curves, CURVES)
        if self.images:
            place.note(job.id, result.version, IMAGES)
        return True

    def abandon(self) -> None:
        if self._run is not None:
            self._close(has_failed=True)

    def publish(self, table: TrackedTable) -> bool:
        import wandb

        rows, content = table.rows, {table.kind: table.rows}
        if self._destination.has(table.id, content):
            return False
        logged = {table.kind: wandb.Table(columns=list(rows[0]), data=[list(row.values()) for row in rows])}
        with self._destination.writing(table.id, name=table.name, job_type="leaderboard", notes=table.notes) as run:
            if table.kind == "leaderboard":
                logged["score_against_time"] = score_against_time(rows)
                compared = [row for row in rows if row["versus_leader"]]
                run.summary.update({f"verdict/{row['name']}": row["versus_leader"] for row in compared})
            run.log(logged)
        self._destination.note(table.id, content)
        return True

    def save_view(self) -> str:
        return save_view(self._destination)

    def _open(self, job: TrackedJob) -> Any:
        if self._run is None:
            self._run = self._destination.open(
                job.id, name=job.name, group=job.group or None, job_type="job", config=job.config
            )
            self._run.define_metric("train/*", step_metric="step")
        return self._run

    def _close(self, has_failed: bool) -> None:
        run, self._run = self._run, None
        self._reported = set()
        run.finish(exit_code=int(has_failed))
        self._destination.remove_logs()

    def _catch_up(self, job: TrackedJob, curves: Mapping[str, Sequence[tuple[int, float]]]) -> None:
        steps: dict[int, dict[str, float]] = defaultdict(dict)
        for name, points in curves.items():
            for step, value in points:
                if (name, step) not in self._reported:
                    steps[step][name] = value
        for step in sorted(steps):
            self.report(job, step, steps[step])


def _image(picture: Picture) -> Any:
    import wandb

    masks = {name: {"mask_data": mask, "class_labels": picture.labels} for name, mask in picture.masks.items()}
    return wandb.Image(picture.rgb, masks=masks, caption=picture.caption)
