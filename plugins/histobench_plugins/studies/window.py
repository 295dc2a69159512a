"""One tile CNN under every step of its window."""

from dataclasses import dataclass
from typing import Any

from histobench.api import THRESHOLDS, Lab, Report, Result, Settings, Study, UserError
from histobench_plugins.metrics.thresholds import curves
from histobench_plugins.studies.plots import panels, png
from histobench_plugins.studies.wording import best_of, reasons
from histobench_plugins.tile_cnn.sliding import TILE_PX

STEPS_PX = (128, 64, 32, 16, 8)
METRICS = ["dice", "iou", "accuracy", "precision", "recall", "auroc", "thresholds", "tiles"]


@dataclass
class Window(Study):
    """It trains once, or takes the model of `from_run`."""

    refuses = ()

    def defaults(self, budget: str) -> Settings:
        return {"method": "tile_cnn"}

    def run(self, lab: Lab) -> Report:
        method = lab.method({})
        if not hasattr(method, "step_px"):
            raise UserError(f"{type(method).__name__} has no sliding window, or no option `step_px` for it.")
        settings = {"metrics": METRICS, "metrics.tiles.size_um": TILE_PX * (method.geometry.mpp or 1)}
        results = lab.run(settings, {"method.step_px": STEPS_PX})
        rows = [
            {"step_px": step, **_pixel_level(result), **reasons([result])}
            for step, result in zip(STEPS_PX, results, strict=True)
        ]
        of_tiles = {name: value for name, value in results[0].metrics.items() if name.startswith("tile")}
        tables: dict[str, Any] = {"Over pixels": rows, "Over pure tiles, with the classes balanced": [of_tiles]}
        findings = [
            f"Step {best_of(lab, rows, 'step_px')}",
            "Each step uses the one threshold that was tuned on val at step 32.",
        ]
        return Report("The sliding window's step and threshold", findings, tables, {"Thresholds": _picture(results)})


def _pixel_level(result: Result) -> dict[str, float | None]:
    row = {"val_score": result.score, "threshold": result.threshold, "s_per_mm2": result.s_per_mm2}
    if not result.reason:
        f1 = curves(result.statistics["thresholds"])["f1"]
        row |= {"best_threshold": round(float(THRESHOLDS[f1.argmax()]), 2), "best_f1": float(f1.max())}
    return row | {
        name: value
        for name, value in result.metrics.items()
        if value is not None and name.startswith(("iou", "acc", "prec", "rec", "auroc"))
    }


def _picture(results: list[Result]) -> bytes:
    figure, axes = panels(3, size=(3.9, 3.4))
    for step, result in zip(STEPS_PX, results, strict=True):
        if result.reason:
            continue
        for each, (name, values) in zip(axes, curves(result.statistics["thresholds"]).items(), strict=True):
            each.plot(THRESHOLDS, values, label=f"step {step}")
            each.set(xlabel="Threshold", ylabel=name.capitalize(), ylim=(0, 1.02))
        axes[0].legend(frameon=False)
    return png(figure)
