"""The slides of a folder that `predict` wrote."""

import contextlib
import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from histobench.api import Classes, Slide, Task, UserError
from histobench.files import digest
from histobench.prediction.ledger import Problem, content_of, notes_in
from histobench.prediction.outputs import ALL_ENDINGS
from histobench.progress import tell
from histobench.tasks import TASKS
from histobench.tasks.maps.files import MASK, legend_of
from histobench.tasks.overlays import Overlay, existing, open_map
from histobench.tasks.rules import Written
from histobench.viewer.cases import CaseList, Kind, ShownCase, Urgency, open_slide


@dataclass(eq=False)
class PredictedSlide(ShownCase):
    folder: Path
    path: Path
    notes: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By model."""

    def slide(self) -> Slide:
        if not self.path.is_file():
            raise UserError(f"The slide {self.path} is no longer there. Put it back, or link to it from there.")
        rows = [note["row"] for note in self.notes.values()]
        if not (done := [row for row in rows if row["status"] != "failed"]):
            raise _failure(rows[0])
        return open_slide(self.path, done[0]["mpp"])

    def overlay(self, kind: Kind, entry: str, urgency: Urgency = "now") -> Overlay:
        if not (note := self.notes.get(entry)):
            raise UserError("This model has not predicted this slide.")
        row = note["row"]
        if row["status"] == "failed":
            raise _failure(row)
        task, classes = _problem(self.folder, note)
        overlay = None
        if "content" not in note or note["content"] == content_of(self.path):
            overlay = TASKS[task].overlay(Written(self.folder, row, self.slide(), classes), kind == "probability")
        if not overlay or overlay.map.size != self.slide().size:
            raise UserError(f"{self.path} has changed since it was predicted. Repeat `histobench predict`.")
        return overlay


def _problem(folder: Path, note: dict[str, Any]) -> Problem:
    """The notes of format 2 leave it to the mask."""
    if "problem" in note:
        task, names, target = note["problem"]
        return Problem(task, Classes(tuple(names), target, {}))
    row = note["row"]
    classes = legend_of(open_map(existing(folder / (Path(row["name"]).name + MASK))))
    return Problem("nuclei" if "nuclei" in row and f"{classes.target}_nuclei" not in row else "regions", classes)


def _failure(row: dict[str, Any]) -> UserError:
    return UserError(f"`histobench predict` failed on this slide. {row['reason']}")


def predicted_lists(folder: Path) -> list[CaseList]:
    """One for each task and target."""
    failed = [note for note in notes_in(folder) if not note["identity"]]
    notes = []
    problems: dict[str, Problem] = {}
    for note in (note for note in notes_in(folder) if note["identity"]):
        with contextlib.suppress(UserError):  # an edited mask is told of when its slide is opened
            problems[note["model"]] = problems.get(note["model"]) or _problem(folder, note)
        if any((folder / (note["row"]["name"] + ending)).is_file() for ending in ALL_ENDINGS):
            notes.append(note)
    one_each = {note["model"]: note["row"] for note in notes if note["model"] in problems}
    if not one_each:
        reasons = "".join(f"\n{note['row']['reason']}" for note in failed)
        raise UserError(f"{folder} holds no slide's files as `histobench predict` wrote them.{reasons}")
    titles = Counter(row["model"] for row in one_each.values())
    lists: dict[tuple[Task, str], dict[str, str]] = defaultdict(dict)
    for model, row in one_each.items():
        name = f"{row['model']} ({model[:4]})" if titles[row["model"]] > 1 else row["model"]
        lists[problems[model].task, problems[model].classes.target][model] = name
    return [_case_list(folder, task, target, entries, notes + failed) for (task, target), entries in lists.items()]


def _case_list(folder: Path, task: Task, target: str, entries: dict[str, str], notes: list[dict[str, Any]]) -> CaseList:
    slides: dict[str, PredictedSlide] = {}
    headline: dict[str, float | None] = {}
    own = [note for note in notes if note["model"] in entries]
    shared = Path(os.path.commonpath([Path(note["source"]).parent for note in own]))
    for note in own:
        path, row = Path(note["source"]), note["row"]
        name = path.relative_to(shared).as_posix()
        new = PredictedSlide(digest([task, target, note["source"]])[:10], name, "", {}, {}, folder, path)
        slide = slides.setdefault(new.id, new)
        slide.notes[note["model"]] = note
        if row["status"] == "failed":
            slide.columns["status"] = "failed"
        else:
            headline = TASKS[task].headline(row, target)
            first, second = headline.values()
            slide.results[note["model"]] = first, second
    if failures := sum("status" in slide.columns for slide in slides.values()):
        tell(f"note: `histobench predict` failed on {failures} of the slides. Open one to see why.")
    kinds: list[Kind] = ["prediction", "probability"]
    title = f"{folder.resolve().name}: {target} {TASKS[task].words.objects}".strip()
    one, other = headline
    return CaseList(digest([task, target])[:8], title, "", target, entries, kinds, (one, other), [*slides.values()])
