"""Where a slide has tissue, and where only glass, pen ink or the shadow of its edge."""

from collections.abc import Callable

import cv2
import numpy as np

from histobench.slides.boxes import Box, Size

OVERVIEW_MPP = 8.0
MAX_OVERVIEW_PX = 2**27
"""A slide of over 86 cm² is looked at more coarsely."""
TILE_PX = 2048
IS_INK, IS_DARK, IS_STAINED, IS_COLOURED = np.array([1, 2, 4, 8], np.uint8)
PINKER_THAN_GLASS = 4
MAX_TINT = 6
STAINED = 20
PLAIN = 3
"""The most that glass varies among neighbours. All these are in levels from 0 to 255."""
DARK, BLACK = 170, 8
GAP_UM, WALL_UM, FAT_CELL_UM, SPECK_UM, INK_RIM_UM = 24, 40, 160, 60, 40


def find_tissue(read: Callable[[Box], np.ndarray], size: Size, mpp: float) -> np.ndarray:
    """A boolean grid over a slide's overview, which has `size` at `mpp`.

    Tissue is coloured, or pinker than the slide's glass, and is no ink. Fat is neither but for its thin walls, so gaps
    of a fat cell's width are closed. Pure white and black are what scanners put where they did not scan.
    """
    whole = Box(0, 0, *size)
    pink, flags = np.zeros((2, size.height, size.width), np.uint8)
    glass = np.sum([_measure(read, box, whole, pink, flags) for box in whole.tiles(TILE_PX)], axis=0)
    tint = min(MAX_TINT, _median(glass)) if glass.sum() > 0.02 * pink.size else 0
    is_grey = not np.bitwise_or.reduce(flags, axis=None) & IS_COLOURED  # on a colour slide, grey is a shadow or dirt
    tissue = np.zeros(pink.shape, bool)
    for box in whole.tiles(TILE_PX):
        around = box.grown(_reach_px(mpp)).clipped(whole)
        own = flags[around.slices]
        found = (pink[around.slices] >= tint + PINKER_THAN_GLASS) | (own & (IS_DARK if is_grey else IS_STAINED) > 0)
        if found.any():
            tissue[box.slices] = _without_ink(found, own & IS_INK, mpp)[box.within(around).slices]
    return tissue


def _measure(
    read: Callable[[Box], np.ndarray], box: Box, whole: Box, pink: np.ndarray, flags: np.ndarray
) -> np.ndarray:
    """Fill in a box of `pink` and `flags`. Returns how many pixels of its glass have each level of pink."""
    around = box.grown(1).clipped(whole)
    red, green, blue = cv2.split(read(around))
    inside = box.within(around).slices
    lowest, highest = cv2.min(cv2.min(red, green), blue), cv2.max(cv2.max(red, green), blue)
    light = np.where(highest <= BLACK, np.uint8(255), lowest)
    spread = highest - lowest
    own = (light < DARK) * IS_DARK | (spread > STAINED) * IS_STAINED | (spread > PLAIN) * IS_COLOURED
    own |= _has_inks_colour(*(each.astype(np.int16) for each in (red, green, blue))) * IS_INK
    flags[box.slices] = own[inside]
    pink[box.slices] = cv2.subtract(cv2.addWeighted(red, 0.5, blue, 0.5, 0), green)[inside]
    is_plain = cv2.morphologyEx(light, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) <= PLAIN
    return np.bincount(pink[box.slices][(is_plain & (light >= DARK) & (light < 255))[inside]], minlength=256)


def _median(counts: np.ndarray) -> float:
    return float(np.cumsum(counts).searchsorted([(counts.sum() - 1) // 2, counts.sum() // 2], "right").mean())


def _reach_px(mpp: float) -> int:
    """How far one pixel can sway another: a speck may be a line, and each closing reaches twice its radius."""
    return 2 * int((SPECK_UM / mpp) ** 2 + (INK_RIM_UM + WALL_UM + FAT_CELL_UM + GAP_UM) / mpp + 1)


def _without_ink(found: np.ndarray, ink: np.ndarray, mpp: float) -> np.ndarray:
    is_ink = cv2.dilate(ink & ~_specks(ink, mpp), _disc(INK_RIM_UM / mpp)) > 0 if ink.any() else ink > 0
    return _with_fat((found & ~is_ink).view(np.uint8), mpp) & ~is_ink


def _with_fat(found: np.ndarray, mpp: float) -> np.ndarray:
    """Wide gaps are closed between thin walls only, so that the glass between two solid pieces stays glass."""
    wall = _disc(WALL_UM / mpp)
    walls = cv2.subtract(found, cv2.dilate(cv2.morphologyEx(found, cv2.MORPH_OPEN, wall), wall))
    closed = found | cv2.morphologyEx(walls, cv2.MORPH_CLOSE, _disc(FAT_CELL_UM / mpp))
    closed = cv2.morphologyEx(closed, cv2.MORPH_CLOSE, _disc(GAP_UM / mpp))
    return (closed > 0) | (_specks(1 - closed, mpp) & closed.any())


def _specks(mask: np.ndarray, mpp: float) -> np.ndarray:
    """Whether each pixel is in a small patch of the uint8 mask."""
    _, patches, statistics, _ = cv2.connectedComponentsWithStats(mask, connectivity=4)
    is_small = np.asarray(statistics[:, cv2.CC_STAT_AREA] <= (SPECK_UM / mpp) ** 2)
    return is_small[np.asarray(patches, np.int32)] & (mask > 0)


def _has_inks_colour(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> np.ndarray:
    """Both haematoxylin and eosin absorb green the most, and let some blue through."""
    is_black = (np.maximum(red, blue) < 90) & (np.abs(red - green) < 15) & (np.abs(blue - green) < 20)
    is_green = green > np.maximum(red, blue) + 10
    is_blue = (red < green - 25) | ((red < 100) & (red <= green + 5) & (blue > green + 40))
    is_red = (red > green + 110) & (blue < green + 15)
    return is_black | is_blue | is_green | is_red


def _disc(width_px: float) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (int(width_px) | 1,) * 2)
