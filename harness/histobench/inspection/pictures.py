"""Labels over their pixels."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from histobench.api import IGNORE, Augmentation, OpenCase
from histobench.store import palette_of

OVERLAY_PX = 640
SAMPLE_PX, SAMPLES, DRAWS, GAP_PX = 256, 3, 5, 6
OPACITY = 0.35


def overlay(case: OpenCase) -> Image.Image:
    """Each class is tinted and outlined, and what is ignored is left plain."""
    rgb, labels = case.read(*case.view(OVERLAY_PX))
    colours = palette_of(case.annotation.classes)[labels]
    edges = cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
    tinted = np.where(edges[..., None], colours, cv2.addWeighted(colours, OPACITY, rgb, 1 - OPACITY, 0))
    return Image.fromarray(np.where(labels[..., None] == IGNORE, rgb, tinted))


def contact_sheet(cases: Sequence[OpenCase], augmentation: Augmentation, mpp: float | None, seed: int) -> Image.Image:
    """For a few cases, a row of images over a row of their masks: first as they are, and then augmented."""
    rows = []
    for index, case in enumerate(cases[:: max(1, len(cases) // SAMPLES)][:SAMPLES]):
        own = mpp or case.slide.mpp
        plain = case.read(case.middle(SAMPLE_PX // 2, own), own)
        draws = [
            augmentation.checked(plain[0].copy(), plain[1].copy(), np.random.default_rng([seed, index, draw]))
            for draw in range(DRAWS)
        ]
        rows += [
            [rgb for rgb, _ in (plain, *draws)],
            [palette_of(case.annotation.classes)[labels] for _, labels in (plain, *draws)],
        ]
    gap = (0, GAP_PX), (0, GAP_PX), (0, 0)
    return Image.fromarray(
        np.vstack([np.hstack([np.pad(each, gap, constant_values=255) for each in row]) for row in rows])
    )
