"""Small pictures of an evaluation's best and worst cases."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from histobench.api import Classes, OpenCase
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
    best = dict.fromkeys(order[: min(EACH, (len(order) + 1) // 2)], "best")
    worst = {index: "worst" for index in order[::-1][:EACH] if index not in best}
    false = [(amount, index) for index, (true, _, amount) in enumerate(errors) if not true]
    return best | worst | ({max(false)[1]: "false alarm"} if false and max(false)[0] else {})


def encoded(case: OpenCase, predicted: np.ndarray) -> list[bytes]:
    """The image as JPEG, then the truth and the prediction as PNGs whose palette indices are the labels."""
    rgb, truth = case.read(*case.view(SIDE_PX))
    masks = [_paletted(labels, case.annotation.classes) for labels in (truth, predicted)]
    return [_bytes(Image.fromarray(rgb), "JPEG"), *(_bytes(mask, "PNG") for mask in masks)]


def _paletted(labels: np.ndarray, classes: Classes) -> Image.Image:
    image = Image.fromarray(labels)
    image.putpalette(palette_of(classes).tobytes())
    return image


def _bytes(image: Image.Image, kind: str) -> bytes:
    file = io.BytesIO()
    image.save(file, kind)
    return file.getvalue()
