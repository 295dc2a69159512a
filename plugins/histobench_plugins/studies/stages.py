"""The blob pipeline, without each stage in turn."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from histobench.api import Lab, OpenCase, Report, Settings, Study, UserError
from histobench_plugins.blob.options import Stages
from histobench_plugins.studies.plots import dots, panels, png
from histobench_plugins.studies.wording import ONE_MODEL, reasons

OTSU = "Otsu's threshold"
WITHOUT: dict[str, Settings] = {
    "nothing": {},
    "Macenko": {"macenko": False},
    OTSU: {"haematoxylin_threshold": 0.5},
    "local threshold": {"local_weight": 0},
    "morphology": dict.fromkeys(["erosion_um", "dilation_um", "opening_um", "closing_um"], 0),
    "distance transform": {"distance_weight": 0},
    "Laplacian of Gaussian": {"laplacian_weight": 0},
    "active contours": {"contour_iterations": 0},
    "neighbours' features": {"neighbourhoods_um": ()},
    "logistic filter": {"filter_recall": 1},
    "classifier": {"epochs": 0},
}
PICTURE_UM = 100


@dataclass
class StagesOff(Study):
    def defaults(self, budget: str) -> Settings:
        return {"method": "blob"}

    def run(self, lab: Lab) -> Report:
        method = lab.method({})
        if not isinstance(method, Stages):
            raise UserError("This study is of method=blob.")
        in_use = {stage: off for stage, off in WITHOUT.items() if not off or not off.items() <= vars(method).items()}
        if method.haematoxylin_threshold:
            in_use.pop(OTSU, None)
        keyed = {stage: {f"method.{name}": value for name, value in off.items()} for stage, off in in_use.items()}
        results = {stage: lab.run(settings, without=settings)[0] for stage, settings in keyed.items()}
        whole = results["nothing"]
        rows: list[dict[str, Any]] = [
            {
                "without": stage,
                "val_score": result.score,
                "stage_adds": lab.merit(whole.score) - lab.merit(result.score),
                "s_per_mm2": result.s_per_mm2,
                "stage_costs_s_per_mm2": whole.s_per_mm2 - result.s_per_mm2,
                "fit_s": result.fit_s,
                **reasons([result]),
            }
            for stage, result in results.items()
        ]
        most = max(rows[1:], key=lambda row: np.nan_to_num(row["stage_adds"], nan=-np.inf))
        findings = [
            f"The whole pipeline scores {whole.score:.3f} on val. "
            f"It loses most, {most['stage_adds']:.3f}, without this stage: {most['without']}.",
            ONE_MODEL,
            "The times come from one pass over val, so on a small data set a small cost may be noise.",
        ]
        scores = dots(list(results), [[row["val_score"]] for row in rows], "Score on val", whole.score)
        annotated = max(lab.val_cases(), key=lambda case: bool(case.annotation.boxes))
        pictures = {"The score without each stage": scores, "What each stage makes": _picture(annotated, method)}
        return Report("What each stage of the blob pipeline adds", findings, {"Stages": rows}, pictures)


def _picture(case: OpenCase, stages: Stages) -> bytes:
    from skimage.color import label2rgb
    from skimage.segmentation import mark_boundaries

    from histobench_plugins.blob.detection import calibrate, detect

    rgb = case.pixels(case.middle(round(PICTURE_UM / stages.mpp / 2), stages.mpp), stages.mpp)
    calibration = calibrate(case.slide.sample(stages.mpp), stages)
    found = detect(rgb, calibration, stages)
    shown = {
        "Image": rgb,
        "Macenko's normalisation": calibration.stains.normalised(rgb),
        "Haematoxylin": found.haematoxylin.clip(0, 1.2),
        "Threshold": found.thresholded,
        "Morphology": found.cleaned,
        "Distance transform": found.depth,
        "Seeded components": label2rgb(found.components),
        "Blobness": found.blobness,
        "Candidates, after active contours": mark_boundaries(
            rgb, found.labels * np.isin(found.labels, found.candidates.ids), (0, 1, 0), mode="inner"
        ),
    }
    figure, axes = panels(3, 3, (3.6, 3.8))
    for each, (title, image) in zip(axes, shown.items(), strict=True):
        each.imshow(image, cmap="gray")
        each.set_title(title)
        each.set_axis_off()
    return png(figure)
