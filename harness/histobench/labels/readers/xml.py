"""The XML of ASAP, of Aperio's ImageScope and of HALO."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import shapely
from defusedxml import ElementTree

from histobench.labels.readers.strokes import is_open, joined
from histobench.labels.shapes import (
    DrawnShapes,
    Polygon,
    Shape,
    UnreadFormat,
    area_of,
    box_or_ellipse,
    points_of,
    polygon_of,
    polygons_of,
)

ASAP_AREAS = ("polygon", "rectangle", "spline")
ASAP_DOTS = ("dot", "pointset")
REGION_TYPES = {"0": "freehand", "1": "rectangle", "2": "ellipse"}
"""ImageScope's numbers. HALO writes words."""
UNREAD = {
    ("annotations", "ndpviewstate"): "NDP.view's XML. Import it into QuPath, and export the objects as GeoJSON.",
    ("annotations", "*"): "CVAT's own XML. In CVAT, export the task as 'COCO 1.0' or 'Segmentation mask 1.1'.",
    ("annotation", "*"): "Pascal VOC's XML, which has no outlines. Export masks or COCO's JSON from the same tool.",
}
"""By the tags of the root and of a child."""


def read_xml(content: bytes) -> DrawnShapes:
    root = ElementTree.fromstring(content)
    if root.tag == "ASAP_Annotations":
        return DrawnShapes([_asap(each) for each in root.iterfind("Annotations/Annotation")], "slide")
    if root.tag == "Annotations":
        is_halo = root.find("Annotation/Regions/Region/Vertices/V") is not None
        shapes = [shape for layer in root.iterfind("Annotation") for shape in _layer(layer, is_halo)]
        return DrawnShapes(shapes, "halo" if is_halo else "slide")
    for (tag, child), what in UNREAD.items():
        if root.tag == tag and root.find(child) is not None:
            raise UnreadFormat(what)
    raise ValueError(f"its root is <{root.tag}>, which is neither ASAP's nor ImageScope's nor HALO's")


def _asap(annotation: Any) -> Shape:
    ordered = sorted(annotation.iterfind("Coordinates/Coordinate"), key=lambda each: int(each.get("Order", 0)))
    group = annotation.get("PartOfGroup", "").strip()
    name = None if group in ("", "None") else group
    kind = annotation.get("Type", "polygon").lower()
    if kind in ASAP_DOTS:
        return Shape(name, (), points=points_of(_points(ordered)))
    return Shape(name, polygon_of(_points(ordered)) if kind in ASAP_AREAS else ())


def _layer(layer: Any, is_halo: bool) -> Iterator[Shape]:
    regions = list(_regions(layer, is_halo))
    holes = [area_of(polygons) for _, is_hole, polygons in regions if is_hole]
    tree = shapely.STRtree(holes)
    for name, is_hole, polygons in regions:
        if holes and not is_hole:
            area = area_of(polygons)
            cuts = [holes[index] for index in tree.query(area) if not holes[index].contains(area)]  # else an island
            polygons = polygons_of(area.difference(shapely.union_all(cuts)) if cuts else area)
        if not is_hole or not polygons:  # a hole that is only a line is counted as skipped
            yield Shape(name, polygons)


def _regions(layer: Any, is_halo: bool) -> Iterator[tuple[str | None, bool, tuple[Polygon, ...]]]:
    """Each one's class, whether it is a hole, and its outline. ImageScope gives every layer a `Description`."""
    names = [each.get("Name", "").strip() for each in (layer, *layer.iterfind("Attributes/Attribute"))]
    shared = names[0] or next((name for name in names if name not in ("", "Description")), None)
    strokes = defaultdict(list)
    for region in layer.iterfind("Regions/Region"):
        name = shared or region.get("Text", "").strip() or layer.get("Id")
        is_hole = region.get("NegativeROA") == "1"
        kind = region.get("Type", "0").lower()
        points = _points(region.iterfind("Vertices/*"))
        kind = "freehand" if is_halo and kind == "polygon" else REGION_TYPES.get(kind, kind)
        if kind == "freehand":
            strokes[name, is_hole].append(np.array(points))
        elif kind in ("rectangle", "ellipse") and len(points) == 2:
            yield name, is_hole, box_or_ellipse(points, kind == "ellipse")
        else:
            yield name, is_hole, polygon_of(points) if kind in ("rectangle", "ellipse", "polygon") else ()
    for (name, is_hole), drawn in strokes.items():
        for outline in joined(drawn):  # ImageScope fills an outline that does not close. In HALO, that is a line
            yield name, is_hole, () if is_halo and is_open(outline) else polygon_of(outline.tolist())


def _points(vertices: Any) -> list[list[float]]:
    return [[float(vertex.attrib[axis].replace(",", ".")) for axis in "XY"] for vertex in vertices]
