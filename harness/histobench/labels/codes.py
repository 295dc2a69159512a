"""From a mask's pixels to labels."""

import json
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from histobench.errors import UserError
from histobench.labels.classes import IGNORE, INSTANCES, Classes, Code

CODES_SHOWN = 8
PHOTOMETRIC_TAG, MIN_IS_WHITE = 262, 0
LEGEND = "histobench_classes"
"""Under this key, the description of a mask that we wrote names the classes of the values from 1 on."""


class Values(NamedTuple):
    """A whole number for each pixel: the stored value, or the 24 bits of a colour."""

    pixels: np.ndarray
    coloured: bool

    def counts(self) -> dict[int, int]:
        found = np.bincount(self.pixels.ravel())
        return {value: int(found[value]) for value in np.flatnonzero(found).tolist()}

    def spellings(self, value: int) -> list[Code]:
        """A grey is both a number and a colour."""
        if not self.coloured:
            return [value, "#" + f"{value:02x}" * 3]
        return [f"#{value:06x}", value & 255] if value % 0x010101 == 0 else [f"#{value:06x}"]


def values_of(path: Path, image: Image.Image, classes: Classes | None) -> Values:
    """A palette gives its indices, unless the classes list colours alone."""
    codes = classes.codes if classes else {}
    by_colour = any(str(code).startswith("#") for code in codes) and not any(isinstance(code, int) for code in codes)
    if len(image.getbands()) == 1 and not by_colour:
        values = _whole_numbers(path, np.asarray(image))
        if image.mode in ("1", "L") and getattr(image, "tag_v2", {}).get(PHOTOMETRIC_TAG) == MIN_IS_WHITE:
            values = values ^ np.uint8(1 if image.mode == "1" else 255)  # Pillow gives how it looks, not what it holds
        return Values(values, False)
    if any(";16" in str(tile[3]) for tile in getattr(image, "tile", [])):  # Pillow would keep only the high bytes
        deep = np.atleast_3d(np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)))
        if not by_colour and (deep[..., :3] == deep[..., :1]).all():
            return Values(deep[..., 0], False)
    red, green, blue = (np.asarray(band) for band in image.convert("RGB").split())
    if np.array_equal(red, green) and np.array_equal(green, blue):
        return Values(red, False)
    return Values(red.astype(np.uint32) << 16 | green.astype(np.uint32) << 8 | blue, True)


def labels_of(path: Path, values: Values, classes: Classes, lossy: bool) -> np.ndarray:
    counts = values.counts()
    table = np.full(max(counts) + 1, IGNORE, np.uint8)
    unknown: dict[Code, int] = {}
    for value, count in counts.items():
        spellings = values.spellings(value)
        known = [code for code in (*spellings, *[INSTANCES] * (value > 0)) if code in classes.codes]
        if known:
            table[value] = classes.codes[known[0]]
        else:
            unknown[spellings[0]] = count
    if lossy and (unknown or len(counts) > 2):
        raise UserError(f"{path} is a JPEG, whose lossy compression invents values at edges. Export it again as PNG.")
    if unknown:
        raise UserError(_unknown_codes(path, unknown))
    return table[values.pixels]


def with_legend(description: str, classes: Classes) -> Classes:
    """The classes by the codes of a mask that `predict` wrote. Any other mask keeps the data set's codes."""
    if not description.startswith(f'{{"{LEGEND}"'):
        return classes
    labels = {value + 1: classes.label_of(name) for value, name in enumerate(json.loads(description)[LEGEND])}
    codes: dict[Code, int] = {value: label for value, label in labels.items() if label is not None}
    return Classes(classes.names, classes.target, {0: IGNORE, **codes})


def _whole_numbers(path: Path, values: np.ndarray) -> np.ndarray:
    if values.dtype == bool:
        return (values.view(np.uint8) > 0).view(np.uint8)  # Pillow stores True as 255
    if values.dtype.kind == "u":
        return values
    if not ((values >= 0) & (values < 2**24) & (values % 1 == 0)).all():
        raise UserError(f"{path} holds negative, fractional or huge values. A mask holds one class code in each pixel.")
    return values.astype(np.uint32)


def _unknown_codes(path: Path, unknown: dict[Code, int]) -> str:
    commonest = sorted(unknown, key=lambda code: -unknown[code])[:CODES_SHOWN]
    listed = ", ".join(f"{code} ({unknown[code]:,} px)" for code in commonest)
    more = f" and {len(unknown) - CODES_SHOWN} more" if len(unknown) > CODES_SHOWN else ""
    fix = "List each under `classes` or `ignore` in dataset.yaml."
    fix += f" If each is a nucleus, give the target the code `{INSTANCES}`." * bool(more)
    return f"{path} has codes that are in no class: {listed}{more}. {fix}"
