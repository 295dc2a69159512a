"""Where a slide has tissue, and where only glass."""

from collections.abc import Callable

import cv2
import numpy as np

from histobench.slides.boxes import Box, Size

OVERVIEW_MPP = 8.0
CELL_PX = 4
PINKER_THAN_GLASS = 4
MAX_TINT = 10
DARK = 170
WIDEST_FAT_UM = 250


def find_tissue(read: Callable[[Box], np.ndarray], size: Size) -> np.ndarray:
    """A boolean grid of about 32 µm over the slide, from its overview of `size` at OVERVIEW_MPP.

    Tissue is dark, or pinker than the slide's glass. Fat is neither but for its thin walls, so gaps of a fat cell's
    width are closed. Pure white and black are what scanners put where they did not scan.
    """
    whole = Box(0, 0, *size).aligned(CELL_PX)
    most, scanned_most, dark = np.zeros((3, whole.height // CELL_PX, whole.width // CELL_PX), np.uint8)
    square = np.ones((CELL_PX, CELL_PX), np.uint8)
    for box in whole.tiles(1024):
        red, green, blue = cv2.split(read(box))
        pink = cv2.subtract(cv2.addWeighted(red, 0.5, blue, 0.5, 0), green)
        darkest = cv2.min(cv2.min(red, green), blue)
        is_dark = ((darkest < DARK) & (cv2.max(red, blue) > 8)).view(np.uint8)
        cells = Box(box.x // CELL_PX, box.y // CELL_PX, box.width // CELL_PX, box.height // CELL_PX).slices
        blank = ((darkest == 255) | (darkest == 0)).view(np.uint8) * np.uint8(255)
        most[cells], dark[cells] = (
            cv2.dilate(each, square, anchor=(0, 0))[::CELL_PX, ::CELL_PX] for each in (pink, is_dark)
        )
        scanned_most[cells] = cv2.dilate(pink | blank, square, anchor=(0, 0))[::CELL_PX, ::CELL_PX]
    scanned = scanned_most[scanned_most < 255]
    tint = min(MAX_TINT, np.percentile(scanned, 5)) if scanned.size else 0
    reach = round(WIDEST_FAT_UM / OVERVIEW_MPP / CELL_PX / 2)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1, 2 * reach + 1))
    return cv2.morphologyEx((most >= tint + PINKER_THAN_GLASS) | dark, cv2.MORPH_CLOSE, disc).view(bool)
