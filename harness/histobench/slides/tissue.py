"""Where a slide has tissue, and where only glass."""

from collections.abc import Callable

import cv2
import numpy as np

from histobench.slides.boxes import Box, Size

OVERVIEW_MPP = 8.0
CELL_PX = 4
PINKER_THAN_GLASS = 4
MAX_TINT = 6
PLAIN = 3
"""The most that glass varies within a cell. All these are in levels from 0 to 255."""
DARK, BLACK = 170, 8
WIDEST_FAT_UM = 250


def find_tissue(read: Callable[[Box], np.ndarray], size: Size) -> np.ndarray:
    """A boolean grid of about 32 µm over the slide, from its overview of `size` at OVERVIEW_MPP.

    Tissue is dark, or pinker than the slide's glass. Fat is neither but for its thin walls, so gaps of a fat cell's
    width are closed. Pure white and black are what scanners put where they did not scan.
    """
    whole = Box(0, 0, *size).aligned(CELL_PX)
    pinkest, darkest, lightest = np.zeros((3, whole.height // CELL_PX, whole.width // CELL_PX), np.uint8)
    for box in whole.tiles(1024):
        red, green, blue = cv2.split(read(box))
        pink = cv2.subtract(cv2.addWeighted(red, 0.5, blue, 0.5, 0), green)
        light = np.where(cv2.max(red, blue) <= BLACK, np.uint8(255), cv2.min(cv2.min(red, green), blue))
        cells = Box(box.x // CELL_PX, box.y // CELL_PX, box.width // CELL_PX, box.height // CELL_PX).slices
        pinkest[cells], darkest[cells], lightest[cells] = _highest(pink), ~_highest(~light), _highest(light)
    plain = pinkest[(lightest - darkest <= PLAIN) & (darkest >= DARK) & (lightest < 255)]
    tint = min(MAX_TINT, np.median(plain)) if plain.size > 0.02 * pinkest.size else 0
    found = (pinkest >= tint + PINKER_THAN_GLASS) | (darkest < DARK)
    reach = round(WIDEST_FAT_UM / OVERVIEW_MPP / CELL_PX / 2)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1, 2 * reach + 1))
    return cv2.morphologyEx(found.view(np.uint8), cv2.MORPH_CLOSE, disc).view(bool)


def _highest(image: np.ndarray) -> np.ndarray:
    """Of each cell."""
    return cv2.dilate(image, np.ones((CELL_PX, CELL_PX), np.uint8), anchor=(0, 0))[::CELL_PX, ::CELL_PX]
