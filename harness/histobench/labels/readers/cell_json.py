"""The JSON that HoVer-Net and CellViT write."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from histobench.labels.shapes import Shape, UnreadFormat, polygon_of

UM_AT_1X = 10
"""The pixel size that is usual for a magnification is this, divided by the magnification."""


def is_cell_json(content: Mapping[str, Any]) -> bool:
    return "nuc" in content or {"cells", "type_map"} <= content.keys()


def read_cell_json(content: Mapping[str, Any], mpp: float | None) -> list[Shape]:
    """HoVer-Net's classes are numbers, and CellViT's are the names in its `type_map`."""
    if "nuc" in content:
        scale = _scale(content.get("mag"), mpp)
        return [_shape(cell, {}, scale) for cell in content["nuc"].values()]
    pairs = [(str(one), str(other)) for one, other in content["type_map"].items()]
    names = dict(pair if pair[0].isdecimal() else pair[::-1] for pair in pairs)
    return [_shape(cell, names, 1) for cell in content["cells"]]


def _scale(magnification: float | None, mpp: float | None) -> float:
    """On a whole slide, HoVer-Net counts in pixels of the magnification that it worked at."""
    if not magnification:
        return 1
    if not mpp:
        raise UnreadFormat(f"HoVer-Net's JSON at {magnification:g}×, and its slide states no pixel size.")
    return 2.0 ** round(math.log2(UM_AT_1X / magnification / mpp))


def _shape(cell: Mapping[str, Any], names: Mapping[str, str], scale: float) -> Shape:
    """Both count by the pixels' indices, and so half a pixel short of their middles."""
    name = None if cell.get("type") is None else names.get(str(cell["type"]), str(cell["type"]))
    outline = (np.reshape(cell.get("contour", []), (-1, 2)) + 0.5) * scale
    x, y = ((each + 0.5) * scale for each in cell["centroid"])
    score = 1.0 if cell.get("type_prob") is None else cell["type_prob"]
    return Shape(name, polygon_of(outline.tolist()), "detection", points=((x, y),), score=score)
