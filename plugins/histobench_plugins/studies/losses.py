"""Losses, halfway and at the end."""

import math
from dataclasses import dataclass

import numpy as np

from histobench.api import Lab, Report, Settings, Study, UserError
from histobench_plugins.studies.methods import no_download_at_smoke
from histobench_plugins.studies.plots import dots
from histobench_plugins.studies.wording import ONE_MODEL, best_of, reasons

PAPER = ("ce", "focal", "dice", "tversky", "lovasz")


@dataclass
class Losses(Study):
    """The paper's five, or those of `method.loss=a,b`. The rate is constant, so that halfway is a fair moment."""

    sweeps = ("method.loss",)

    def defaults(self, budget: str) -> Settings:
        return {"method": "unet", **no_download_at_smoke(budget)}

    def run(self, lab: Lab) -> Report:
        method, steps = lab.method({}), lab.steps({})
        if not hasattr(method, "loss"):
            raise UserError(f"{type(method).__name__} has no option `loss` to vary.")
        settings = {"method.schedule": "constant", "method.validations": 2} if hasattr(method, "schedule") else {}
        half = math.ceil(steps / 2)
        rows = []
        for result in lab.run(settings, {"method.loss": lab.swept.get("method.loss", PAPER)}):
            curve = dict(result.curves.get("val_score", ()))
            halfway, end = curve.get(half, np.nan), curve.get(steps, result.score)
            scores = {"halfway": halfway, "end": end, "mean": (halfway + end) / 2, "val_score": result.score}
            rows.append({"loss": result.settings["method.loss"], **scores, **reasons([result])})
        findings = [
            best_of(lab, rows, "loss"),
            "val_score is that of the better checkpoint, with its threshold tuned.",
            ONE_MODEL,
        ]
        moments = {f"{row['loss']}, {moment}": [row[moment]] for row in rows for moment in ("halfway", "end")}
        picture = dots(list(moments), list(moments.values()), "Score on val, at a threshold of 0.5")
        title = f"Losses after {half} and {steps} steps"
        return Report(title, findings, {"Losses": rows}, {"Halfway and at the end": picture})
