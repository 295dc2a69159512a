"""Small pictures of an evaluation's best and worst cases."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from histobench.api import Classes, OpenCase
from histobench.files import atomic
from histobench.labels import Prediction
from histobench.store import CaseScore, Data, palette_of
from histobench.tasks import TASKS

SIDE_PX = 240
EACH = 2


def small_labels(case: OpenCase, prediction: Prediction) -> np.ndarray:
    """The prediction at the picture's size, which is all that need be kept until the cases can be compared."""
    box, mpp = case.view(SIDE_PX)
    return TASKS[case.task].picture(case, prediction, box, case.slide.size_at(mpp))


def chosen(cases: Sequence[CaseScore], data: Data) -> dict[int, str]:
    """By index: the best and the worst of the cases with the target, and the most falsely marked of the others."""
    rules = TASKS[data.task]
    errors = [rules.case_errors(case, data.known_classes.target_index) for case in cases]
    holding = sorted((-rules.usual_value([case]), index) for index, case in enumerate(cases) if errors[index][0])
    order = [index for _, index in holding]
    reasons = dict.fromkeys(order[: min(EACH, (len(order) + 1) // 2)], "best")
    for index in reversed(order[-EACH:]):
        reasons.setdefault(index, "worst")
    if alarms := [(false, index) for index, (true, _, false) in enumerate(errors) if false and not true]:
        _, index = max(alarms)
        reasons[index] = "false alarm"
    return reasons


def write(paths: Sequence[Path], case: OpenCase, predicted: np.ndarray) -> None:
    """The image as JPEG, then the truth and the prediction as PNGs whose palette indices are the labels."""
    rgb, truth = case.read(*case.view(SIDE_PX))
    masks = [_paletted(labels, case.annotation.classes) for labels in (truth, predicted)]
    for path, image in zip(paths, [Image.fromarray(rgb), *masks], strict=True):
        with atomic(path) as draft:
            image.save(draft)


def _paletted(labels: np.ndarray, classes: Classes) -> Image.Image:
    image = Image.fromarray(labels)
    image.putpalette(palette_of(classes).tobytes())
    return image
