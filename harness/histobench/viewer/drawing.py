"""Overlays as pixels."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from PIL import ImageColor

from histobench.api import Box, Size
from histobench.store.colours import TARGET
from histobench.tasks.overlays import Overlay

OUTLINE_PX, STRIPE_PX = 2, 3
FADE = 32
"""Scores below this, of 255, fade to clear."""
COMPARED_PX = 2048


def painted(overlay: Overlay, box: Box, grid: Size, outline: bool) -> np.ndarray:
    """(height, width, 4) uint8 RGBA of a box inside the grid. A filled object has a darker edge.

    Where layers overlap, they take turns in stripes, so that none hides another.
    """
    wider = box.grown(OUTLINE_PX).clipped(Box(0, 0, *grid))
    channels = overlay.map.read(wider, grid)
    rgba = np.zeros((wider.height, wider.width, 4), np.uint8)
    side = 2 * OUTLINE_PX + 1 if outline else 3
    square = np.ones((side, side), np.uint8)
    for layer in overlay.layers:
        values = np.ascontiguousarray(channels[..., layer.channel])
        colours = _palette(tuple(layer.colours)).take(values, axis=0)
        if layer.colours:
            is_edge = cv2.morphologyEx(values, cv2.MORPH_GRADIENT, square) > 0
            if outline:
                colours[~is_edge] = 0
            else:
                colours[is_edge, :3] //= 2
        rows, columns = np.nonzero(rgba[..., 3] & colours[..., 3])
        yields = (rows + wider.y + columns + wider.x) // STRIPE_PX % 2 == 0
        colours[rows[yields], columns[yields]] = 0
        cv2.copyTo(colours, np.ascontiguousarray(colours[..., 3]), rgba)
    return rgba[box.within(wider).slices]


def disagreement_mm2(one: Overlay, other: Overlay, area_mm2: float) -> float:
    """The area that just one of two predictions gives to the target. A large case is sampled."""
    size = one.map.size
    labelled = one.labelled or Box(0, 0, *size)
    shrink = max(1, labelled.area**0.5 / COMPARED_PX)
    grid = Size(*(max(1, round(side / shrink)) for side in size))
    differing = sum(
        np.count_nonzero(_is_target(one, box, grid) != _is_target(other, box, grid))
        for box in labelled.scaled(size, grid).tiles(COMPARED_PX)
    )
    return area_mm2 * differing / (grid.width * grid.height)


def _is_target(prediction: Overlay, box: Box, grid: Size) -> np.ndarray:
    (layer,) = prediction.layers
    is_target = np.append(False, np.resize([colour == TARGET for colour in layer.colours], 255))
    return is_target[prediction.map.read(box, grid)[..., layer.channel]]


@cache
def _palette(colours: Sequence[str | None]) -> np.ndarray:
    """(256, 4) uint8 RGBA for each value."""
    if not colours:
        viridis = cv2.applyColorMap(np.arange(256, dtype=np.uint8), cv2.COLORMAP_VIRIDIS).reshape(256, 3)[:, ::-1]
        return np.column_stack([viridis, (np.arange(256) * 255 // FADE).clip(max=255)]).astype(np.uint8)
    own = [ImageColor.getcolor(colour or "#00000000", "RGBA") for colour in colours]
    return np.vstack([[0, 0, 0, 0], np.resize(own, (255, 4))]).astype(np.uint8)
