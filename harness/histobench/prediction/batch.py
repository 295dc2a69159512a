"""The slides of one `predict` command. Each of its jobs takes the next slide that no other has taken."""

import contextlib
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from filelock import Timeout

from histobench.api import Slide, UserError, annotation_stem
from histobench.files import clear_drafts, digest
from histobench.inference.loading import Loaded
from histobench.prediction import measuring
from histobench.prediction.ledger import Ledger, content_of, notes_in
from histobench.prediction.model import load_model, model_digest, question_and_problem
from histobench.prediction.outputs import ALL_ENDINGS, open_slide, write_outputs
from histobench.progress import Bar, tell, track
from histobench.tasks import TASKS
from histobench.tasks.rules import Written


@dataclass
class Batch:
    """`title` names the model in summary.csv."""

    run: str
    options: Mapping[str, Any]
    title: str
    slides: Sequence[Path]
    out: Path
    mpp: float | None
    colours: str
    probabilities: bool
    device: Literal["auto", "cpu", "cuda"]
    attempt: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __post_init__(self) -> None:
        """Names are given here, in order, so that they do not depend on which job comes first."""
        self._model_digest = model_digest(self.run, self.options)
        _, self._problem = question_and_problem(self.run)
        ledger = Ledger(self.out)
        self._names = {path: ledger.name_for(path, self._model_digest) for path in self.slides}

    @property
    def most_jobs(self) -> int:
        """The slides that are left to do. Only those that were tried are read to tell."""
        ledger = Ledger(self.out)
        made = (path for path, name in self._names.items() if ledger.row(name))
        return len(self.slides) - sum(self._is_finished(ledger, path) for path in made)

    def work(self, waiting: bool) -> None:
        """Without `waiting`, a slide that another job holds is left to it."""
        ledger = Ledger(self.out)
        for number, (path, name) in enumerate(self._names.items(), 1):
            with contextlib.suppress(Timeout), ledger.lock(name).acquire(blocking=waiting):
                if not ledger.tried(name, self.attempt) and not self._is_finished(ledger, path):
                    self._predict_and_record(ledger, path, f"{path.name} ({number}/{len(self.slides)})")

    def failures(self) -> list[str]:
        """Once the jobs have ended: why each slide that has no files failed."""
        ledger = Ledger(self.out)
        reasons = []
        for number, (path, name) in enumerate(self._names.items(), 1):
            with ledger.lock(name):  # a job of a command that was killed may still be at it
                if row := ledger.tried(name, self.attempt):
                    if row["status"] == "failed":
                        reasons.append(row["reason"])
                elif self._is_finished(ledger, path):
                    tell(f"{path.name} ({number}/{len(self.slides)}): already done")
                else:
                    reasons.append(f"The job for {path} was lost. The same command carries on.")
        return reasons

    def measure(self, outlines: measuring.Outlines | None) -> None:
        """Once the jobs have ended: give all this model's slides their biomarkers, as they are now defined."""
        question, problem = question_and_problem(self.run)
        ledger = Ledger(self.out)
        if outlines:
            for path in track(self.slides, "measuring"):
                if (row := ledger.row(self._names[path])) and row["status"] != "failed":
                    slide = Slide(path, row["mpp"])
                    outline = outlines.open(path, slide.header)
                    written = Written(self.out, row, slide, problem.classes)
                    ledger.keep(row["name"], within=measuring.within(outline, written, problem.task))
        for note in notes_in(self.out):
            if note["model"] == self._model_digest and note["row"]["status"] != "failed":
                areas = note["row"] | note.get("within", {})
                ledger.keep(areas["name"], measured=measuring.biomarkers(question, problem, areas))

    @cached_property
    def _model(self) -> Loaded:
        return load_model(self.run, self.options, self.device)

    def _identity(self, slide: Path) -> str:
        return digest([self._model_digest, self.mpp, self.colours, content_of(slide)])

    def _is_finished(self, ledger: Ledger, path: Path) -> bool:
        endings = TASKS[self._problem.task].endings(self.probabilities, ledger.row(self._names[path]) or {})
        return ledger.is_finished(self._names[path], self._identity(path), endings)

    def _predict_and_record(self, ledger: Ledger, path: Path, title: str) -> None:
        name = self._names[path]
        identity = self._identity(path)
        clear_drafts(self.out, [name + ending for ending in ALL_ENDINGS])
        row = {"slide": str(path), "name": name, "model": self.title} | self._predict(ledger, path, title)
        ledger.enter(name, identity, self.attempt, content_of(path), self._problem, row)
        done = f"done in {row['seconds']:.1f} s"
        if name != annotation_stem(path):
            done += f", as {name}"
        tell(f"{title}: {row['status']}. {row['reason']}" if row["reason"] else f"{title}: {done}")

    def _predict(self, ledger: Ledger, path: Path, title: str) -> dict[str, Any]:
        model = self._model
        began = time.perf_counter()
        try:
            slide = open_slide(path, self.mpp, "--mpp ")
            with Bar(title) as bar:
                name = self._names[path]
                row = write_outputs(model, slide, ledger.files, name, self.colours, bar.show, self.probabilities)
            status, reason = ("done", "") if row["tissue_mm2"] else ("blank", "It holds only glass.")
            row = {"mpp": slide.mpp, **row, "status": status, "reason": reason}
        except Exception as error:  # one slide must not stop the others
            reason = str(error) if isinstance(error, UserError) else f"{path}: {type(error).__name__}: {error}"
            row = {"status": "failed", "reason": reason}
        return row | {"seconds": time.perf_counter() - began}
