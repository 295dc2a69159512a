"""Architectures at equal steps."""

from dataclasses import dataclass

from histobench.api import Lab, Report, Settings, Study
from histobench_plugins.studies.methods import no_download_at_smoke
from histobench_plugins.studies.plots import dots
from histobench_plugins.studies.wording import ONE_MODEL, best_of, reasons

ARCHITECTURES = ("segformer", "poolformer", "mask2former", "convnext", "fcn", "unet", "vit")
SHOWN_METRICS = {"dice", "iou", "accuracy"}


@dataclass
class Models(Study):
    """Every architecture, or those of `method=a,b`, for as many steps as the slowest of them is given."""

    sweeps = ("method",)

    def defaults(self, budget: str) -> Settings:
        return no_download_at_smoke(budget)

    def run(self, lab: Lab) -> Report:
        methods = [str(name) for name in lab.swept.get("method", ARCHITECTURES)]
        steps = min(filter(None, (lab.steps({"method": name}) for name in methods)), default=1)
        rows = [
            {
                "method": result.settings["method"],
                "pretrained": getattr(lab.method(result.settings), "pretrained", None),
                "steps": steps,
                "val_score": result.score,
                "parameters": result.parameters,
                "fit_s": result.fit_s,
                "s_per_mm2": result.s_per_mm2,
                **{name: value for name, value in result.metrics.items() if SHOWN_METRICS & set(name.split("_"))},
                **reasons([result]),
            }
            for result in lab.run({"budget.steps": steps}, {"method": methods})
        ]
        picture = dots(methods, [[row["val_score"]] for row in rows], "Score on val")
        findings = [best_of(lab, rows, "method"), ONE_MODEL]
        return Report(f"Models at {steps} steps each", findings, {"Models": rows}, {"Scores": picture})
