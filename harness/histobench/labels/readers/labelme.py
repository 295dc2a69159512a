"""The JSON of LabelMe."""

import base64
import io
from collections import defaultdict
from typing import Any

import numpy as np
from PIL import Image

from histobench.labels.shapes import Polygon, Shape, box_or_ellipse, points_of, polygon_of
from histobench.labels.writers.outlines import traced

DOTS = ("point", "points")


def read_labelme(content: dict[str, Any]) -> list[Shape]:
    """Shapes of one label and `group_id` are one object."""
    objects: dict[tuple[str, object], list[Polygon]] = defaultdict(list)
    dots = []
    for shape in content["shapes"]:
        name, group = str(shape["label"]).strip(), shape.get("group_id")
        if shape.get("shape_type") in DOTS:
            dots.append(Shape(name or None, (), points=points_of(shape["points"])))
        else:
            objects[name, object() if group is None else group] += _polygons(shape)
    return [Shape(name or None, tuple(polygons)) for (name, _), polygons in objects.items()] + dots


def _polygons(shape: dict[str, Any]) -> tuple[Polygon, ...]:
    kind = shape.get("shape_type") or "polygon"
    points = np.array(shape["points"], float)
    if kind == "circle":
        radius = np.linalg.norm(points[1] - points[0])
        return box_or_ellipse([points[0] - radius, points[0] + radius], is_ellipse=True)
    if kind == "mask":
        mask = np.asarray(Image.open(io.BytesIO(base64.b64decode(shape["mask"]))).convert("L")) > 0
        return traced(mask, *points.min(axis=0).astype(int))
    if kind == "rectangle" and len(points) == 2:
        return box_or_ellipse(points, is_ellipse=False)
    return polygon_of(points.tolist()) if kind in ("polygon", "rectangle", "oriented_rectangle") else ()
