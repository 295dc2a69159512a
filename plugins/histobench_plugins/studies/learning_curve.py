"""The score against the number of training patients."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from histobench.api import Count, Lab, Report, Result, Settings, Study, UserError, difference_interval
from histobench_plugins.studies.methods import each_method, usual_method
from histobench_plugins.studies.plots import COLOURS, panels, png
from histobench_plugins.studies.wording import reasons

Curve = Mapping[int, Sequence[Result]]


@dataclass
class LearningCurve(Study):
    """Each method on ever more of the training patients, at equal steps. Val stays the same."""

    patients: Annotated[list[Count], Field(min_length=2)] | None = None
    """By default all of them, a half, a quarter and an eighth."""
    repeats: Count | None = None
    """Each has another seed, and draws other patients: 3, or 1 at budget=smoke."""

    sweeps = ("method",)
    refuses = ("from_run", "method=ensemble")

    def defaults(self, budget: str) -> Settings:
        return usual_method(budget)

    def run(self, lab: Lab) -> Report:
        methods = each_method(lab)
        for name, fixed in methods.items():
            if not lab.steps(fixed):
                raise UserError(f"'{name}' is not trained here, so it has no learning curve.")
        total = min(map(lab.train_patients, methods.values()))
        counts = sorted(set(self.patients or (math.ceil(total / part) for part in (8, 4, 2, 1))))
        if len(counts) < 2 or counts[-1] > total:
            raise UserError(f"A curve needs two numbers of patients or more, of up to the {total} in training.")
        curves: dict[str, dict[int, list[Result]]] = {name: {count: [] for count in counts} for name in methods}
        sweep: dict[str, list[Any]] = {"method": list(methods)} if "method" in lab.swept else {}
        sweep["split.train_patients"] = counts
        for repeat in range(self.repeats or (1 if lab.budget == "smoke" else 3)):
            for result in lab.run({"seed": repeat, "split.train_seed": repeat}, sweep):
                name = result.settings.get("method", next(iter(methods)))
                curves[name][result.settings["split.train_patients"]].append(result)
        rows = [_row(name, count, own) for name, curve in curves.items() for count, own in curve.items()]
        findings = [_finding(name, curve) for name, curve in curves.items()]
        return Report("The score against training patients", findings, {"Scores": rows}, {"Curves": _picture(curves)})


def _row(name: str, count: int, results: Sequence[Result]) -> dict[str, Any]:
    scores = np.array([result.score for result in results])
    spread = {"val_score": float(scores.mean()), "lowest": float(scores.min()), "highest": float(scores.max())}
    return {"method": name, "patients": count, "repeats": len(results), **spread, **reasons(results)}


def _finding(name: str, curve: Curve) -> str:
    *_, fewer, most = curve
    if failure := reasons([*curve[fewer], *curve[most]]):
        return f"{name}: {failure['reason']}"
    before, after = (np.mean([result.score for result in curve[count]]) for count in (fewer, most))
    low, high = difference_interval(curve[most], curve[fewer])
    interval = f" (95% interval over patients and repeats: {low:+.3f} to {high:+.3f})" if np.isfinite(low) else ""
    scores = f"{before:.3f} with {fewer} training patients and {after:.3f} with {most}"
    return f"{name} scores {scores}, a change of {after - before:+.3f}{interval}."


def _picture(curves: Mapping[str, Curve]) -> bytes:
    figure, (axes,) = panels(size=(6.4, 4))
    for index, (name, curve) in enumerate(curves.items()):
        scores = np.array([[each.score for each in own] for own in curve.values()])
        colour = COLOURS[index % len(COLOURS)]
        axes.plot(list(curve), scores, ".", color=colour, alpha=0.4)
        axes.plot(list(curve), scores.mean(axis=1), "o-", color=colour, label=name)
    axes.set(xscale="log", xlabel="Training patients", ylabel="Score on val")
    axes.set_xticks(list(curve), map(str, curve))
    axes.minorticks_off()
    axes.legend(frameon=False)
    return png(figure)
