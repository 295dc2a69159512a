"""Annotations that are images."""

from pathlib import Path
from threading import Lock

import cachetools
import numpy as np

from histobench.errors import UserError
from histobench.labels.classes import IGNORE, Classes, Code
from histobench.slides import Box, Size, nearest, open_image, read_padded

CACHE_BYTES = 2**30
CODES_SHOWN = 8


class Annotation:
    """The labels of one slide, on a grid of their own that spans the whole slide."""

    def __init__(self, path: Path, size: Size, classes: Classes) -> None:
        self.path = path
        self.size = size
        self.classes = classes

    def read(self, box: Box, grid: Size | None = None) -> np.ndarray:
        """(height, width) uint8 labels of a box of the annotation's own grid, or of another. Outside is IGNORE."""
        grid = grid or self.size
        return read_padded(lambda inside: _labels(self, grid)[inside.slices], box, grid, IGNORE)


def open_annotation(path: Path, slide_size: Size, classes: Classes) -> Annotation:
    """Open a mask of the slide's size, or one that is uniformly scaled."""
    with open_image(path) as image:
        size = Size(*image.size)
    small, large = sorted([size, slide_size])
    # Each side of a scaled mask was rounded by up to a pixel, so it allows a range of scales. The two must meet.
    lowest = max((few - 1) / many for few, many in zip(small, large, strict=True))
    highest = min((few + 1) / many for few, many in zip(small, large, strict=True))
    if size != slide_size and (lowest >= highest or highest >= 1):
        raise UserError(
            f"{path} has {size.width} × {size.height} px, but its image has {slide_size.width} × {slide_size.height}. "
            "A mask must have its image's size, or be scaled by one factor."
        )
    return Annotation(path, size, classes)


@cachetools.cached(cachetools.LRUCache(CACHE_BYTES, lambda labels: labels.nbytes), lock=Lock())
def _labels(annotation: Annotation, grid: Size) -> np.ndarray:
    labels = _decode(annotation.path, annotation.classes)
    if grid == annotation.size:
        return labels
    rows, columns = nearest(Box(0, 0, *grid), grid, annotation.size)
    return labels.take(rows, axis=0).take(columns, axis=1)


def _decode(path: Path, classes: Classes) -> np.ndarray:
    with open_image(path) as image:
        lossy = image.format in ("JPEG", "MPO") or image.info.get("compression") == "jpeg"
        by_colour = any(str(code).startswith("#") for code in classes.codes)
        by_number = any(isinstance(code, int) for code in classes.codes)
        if len(image.getbands()) == 1 and (by_number or not by_colour):
            values, coloured = _whole_numbers(path, np.asarray(image)), False
        else:
            red, green, blue = (np.asarray(band) for band in image.convert("RGB").split())
            coloured = not (np.array_equal(red, green) and np.array_equal(green, blue))
            values = red.astype(np.uint32) << 16 | green.astype(np.uint32) << 8 | blue if coloured else red

    counts = np.bincount(values.ravel())
    table = np.full(len(counts), IGNORE, np.uint8)
    unknown: dict[Code, int] = {}
    for value in np.flatnonzero(counts).tolist():
        spellings = _spellings(value, coloured)
        known = [classes.codes[code] for code in spellings if code in classes.codes]
        if known:
            table[value] = known[0]
        else:
            unknown[spellings[0]] = int(counts[value])
    if unknown:
        raise UserError(_unknown_codes(path, unknown, lossy))
    return table[values]


def _whole_numbers(path: Path, values: np.ndarray) -> np.ndarray:
    if values.dtype == bool:
        return (values.view(np.uint8) > 0).view(np.uint8)  # Pillow stores True as 255
    if values.dtype.kind == "u":
        return values
    if not ((values >= 0) & (values < 2**24) & (values % 1 == 0)).all():
        raise UserError(f"{path} holds negative, fractional or huge values. A mask holds one class code in each pixel.")
    return values.astype(np.uint32)


def _spellings(value: int, coloured: bool) -> list[Code]:
    """A grey is both a number and a colour."""
    if not coloured:
        return [value, "#" + f"{value:02x}" * 3]
    return [f"#{value:06x}", value & 255] if value % 0x010101 == 0 else [f"#{value:06x}"]


def _unknown_codes(path: Path, unknown: dict[Code, int], lossy: bool) -> str:
    commonest = sorted(unknown, key=lambda code: -unknown[code])[:CODES_SHOWN]
    listed = ", ".join(f"{code} ({unknown[code]:,} px)" for code in commonest)
    more = f" and {len(unknown) - CODES_SHOWN} more" if len(unknown) > CODES_SHOWN else ""
    fix = (
        "It is a JPEG, whose lossy compression invents values at edges. Export the mask again as PNG."
        if lossy
        else "List each under `classes` or `ignore` in dataset.yaml."
    )
    return f"{path} has codes that are in no class: {listed}{more}. {fix}"
