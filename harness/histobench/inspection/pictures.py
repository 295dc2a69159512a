"""Labels over their pixels."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from histobench.api import IGNORE, Augmentation, OpenCase
from histobench.store import palette_of
from histobench.tasks import TASKS

OVERLAY_PX = 640
SAMPLE_PX, SAMPLES, DRAWS, GAP_PX = 256, 3, 5, 6
OPACITY, OUTLINE_PX, NAME_PX = 0.2, 4, 22


def overlay(case: OpenCase) -> Image.Image:
    """Each class is outlined, tinted and named where it is widest. What is ignored is left plain."""
    rgb, labels = case.read(*case.view(OVERLAY_PX))
    classes = case.annotation.classes
    scale = max(1, OVERLAY_PX // max(labels.shape))
    rgb, labels = (each.repeat(scale, 0).repeat(scale, 1) for each in (rgb, labels))
    colours = palette_of(classes)[labels]
    are_small = TASKS[case.task].counts_objects
    side = 3 if are_small else 2 * OUTLINE_PX + 1
    square = np.ones((side, side), np.uint8)
    edges = cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, square, borderValue=IGNORE) > 0
    tinted = np.where(edges[..., None], colours, cv2.addWeighted(colours, OPACITY, rgb, 1 - OPACITY, 0))
    picture = Image.fromarray(np.where(labels[..., None] == IGNORE, rgb, tinted))
    if not are_small:
        for label in np.setdiff1d(labels, IGNORE).tolist():
            _write_name(picture, classes.names[label], labels == label)
    return picture


def _write_name(picture: Image.Image, name: str, is_inside: np.ndarray) -> None:
    depth = cv2.distanceTransform(np.pad(is_inside, 1).view(np.uint8), cv2.DIST_L2, 3)
    _, deepest_px, _, (x, y) = cv2.minMaxLoc(depth)
    if deepest_px > NAME_PX / 2 and name.isascii():  # Pillow's own font has no other letters
        font = ImageFont.load_default(NAME_PX)
        half = font.getlength(name) / 2 + 3
        place = min(max(x, half), picture.width - half), y
        ImageDraw.Draw(picture).text(place, name, "white", font, "mm", stroke_width=2, stroke_fill="black")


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
        rows.append([rgb for rgb, _ in (plain, *draws)])
        rows.append([palette_of(case.annotation.classes)[labels] for _, labels in (plain, *draws)])
    gap = (0, GAP_PX), (0, GAP_PX), (0, 0)
    strips = [np.hstack([np.pad(each, gap, constant_values=255) for each in row]) for row in rows]
    return Image.fromarray(np.vstack(strips))
