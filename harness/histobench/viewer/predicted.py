"""The slides of a folder that `predict` wrote."""

import contextlib
import json
import os
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from histobench.api import Annotation, Box, Classes, Header, Size, Slide, UserError, open_annotation
from histobench.files import digest, file_key
from histobench.labels.codes import LEGEND
from histobench.labels.maps import Map
from histobench.prediction.ledger import content_of, notes_in
from histobench.prediction.outputs import MASK, PROBABILITIES
from histobench.progress import tell
from histobench.store.colours import TARGET
from histobench.tasks.rules import area_column
from histobench.viewer.cases import CaseList, Key, Kind, Layer, Overlay, ShownCase, Urgency, open_map, open_slide
from histobench.viewer.making import mark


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
        row, content = note["row"], content_of(self.path)
        if row["status"] == "failed":
            raise _failure(row)
        if note.get("content", content) != content or self.slide().size != _map(self.folder, row, MASK).size:
            raise UserError(f"{self.path} has changed since it was predicted. Repeat `histobench predict`.")
        if kind == "probability":
            return Overlay(_map(self.folder, row, PROBABILITIES), [Layer(0)], [])
        colours, target = _classes(mask := _map(self.folder, row, MASK))
        finds_nuclei = "nuclei" in row and f"{target}_nuclei" not in row
        if finds_nuclei:
            outlines = _file(self.folder, row, ".geojson")
            nuclei = _nuclei(outlines, self.slide().header, target, file_key(outlines))
            return Overlay(nuclei, [Layer(0, [TARGET])], [Key(target, TARGET, f"{round(row['nuclei']):,}")])
        drawn = [name for name in colours if area_column(name) in row]
        legend = [Key(name, colours[name], f"{row[area_column(name)]:.3g} mm²") for name in drawn]
        return Overlay(mask, [Layer(0, [colours[name] if name in drawn else None for name in colours])], legend)


@dataclass(frozen=True)
class Outlines:
    """A slide's nuclei, each with a mark that tells it from its neighbours. In its mask, those that touch are one."""

    annotation: Annotation

    @property
    def size(self) -> Size:
        return self.annotation.size

    def read(self, box: Box, grid: Size) -> np.ndarray:
        return mark(self.annotation.nuclei(box, grid))[..., None]


@lru_cache(maxsize=2)
def _nuclei(path: Path, header: Header, target: str, version: str) -> Outlines:
    return Outlines(open_annotation(path, header, Classes((target,), target, {}), "nuclei", predicted=True))


def _failure(row: dict[str, Any]) -> UserError:
    return UserError(f"`histobench predict` failed on this slide. {row['reason']}")


def predicted_lists(folder: Path) -> list[CaseList]:
    """One for each target."""
    failed = [note for note in notes_in(folder) if not note["identity"]]
    notes = [
        note for note in notes_in(folder) if note["identity"] and (folder / (note["row"]["name"] + MASK)).is_file()
    ]
    one_each, targets = {note["model"]: note["row"] for note in notes}, dict[str, str]()
    for note in (note for note in notes if note["model"] not in targets):
        with contextlib.suppress(UserError):  # an edited mask is told of when its slide is opened
            targets[note["model"]] = _classes(_map(folder, note["row"], MASK))[1]
    if not targets:
        reasons = "".join(f"\n{note['row']['reason']}" for note in failed)
        raise UserError(f"{folder} holds no mask as `histobench predict` wrote it.{reasons}")
    titles = Counter(row["model"] for row in one_each.values())
    names = {model: row["model"] + f" ({model[:4]})" * (titles[row["model"]] > 1) for model, row in one_each.items()}
    return [
        _case_list(
            folder, target, {model: names[model] for model in targets if targets[model] == target}, notes + failed
        )
        for target in dict.fromkeys(targets.values())
    ]


def _case_list(folder: Path, target: str, entries: dict[str, str], notes: list[dict[str, Any]]) -> CaseList:
    slides: dict[str, PredictedSlide] = {}
    own = [note for note in notes if note["model"] in entries]
    shared = Path(os.path.commonpath([Path(note["source"]).parent for note in own]))
    for note in own:
        path, row = Path(note["source"]), note["row"]
        name = path.relative_to(shared).as_posix()
        new = PredictedSlide(digest([target, note["source"]])[:10], name, "", {}, {}, folder, path)
        slide, area_mm2 = slides.setdefault(new.id, new), row.get(area_column(target), 0)
        slide.notes[note["model"]] = note
        if row["status"] == "failed":
            slide.columns["status"] = "failed"
        else:
            slide.results[note["model"]] = area_mm2 / row["tissue_mm2"] if row["tissue_mm2"] else None, area_mm2
    if failures := sum("status" in slide.columns for slide in slides.values()):
        tell(f"note: `histobench predict` failed on {failures} of the slides. Open one to see why.")
    kinds: list[Kind] = ["prediction", "probability"]
    title, measures = f"{folder.resolve().name}: {target}", ("Share of tissue", f"{target.capitalize()}, mm²")
    return CaseList(digest(target)[:8], title, "", target, entries, kinds, measures, [*slides.values()])


def _map(folder: Path, row: dict[str, Any], ending: str) -> Map:
    return open_map(_file(folder, row, ending))


def _file(folder: Path, row: dict[str, Any], ending: str) -> Path:
    if not (path := folder / (Path(row["name"]).name + ending)).is_file():
        flag = " with --probabilities" * (ending == PROBABILITIES)
        raise UserError(f"There is no {path.name}. Repeat `histobench predict`{flag}.")
    return path


def _classes(mask: Map) -> tuple[dict[str, str], str]:
    """Each class's colour, and the target, which has a colour of its own."""
    if LEGEND not in mask.tiff.first.description or mask.tiff.first.colormap is None:
        raise UserError(f"{mask.tiff.path} is not as histobench wrote it.")
    names, palette = json.loads(mask.tiff.first.description)[LEGEND], mask.tiff.first.colormap.T >> 8
    colours = {name: "#{:02x}{:02x}{:02x}".format(*colour) for name, colour in zip(names, palette[1:], strict=False)}
    return colours, next(name for name in colours if colours[name] == TARGET)
