"""The XML of ASAP and of Aperio's ImageScope."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import shapely
from defusedxml import ElementTree

from histobench.labels.shapes import Shape, area_of

ASAP_AREAS = ("polygon", "rectangle", "spline")
FREEHAND, RECTANGLE, ELLIPSE = "0", "1", "2"
ELLIPSE_VERTICES = 360


def read_xml(content: bytes) -> list[Shape]:
    root = ElementTree.fromstring(content)
    if root.tag == "ASAP_Annotations":
        return [_asap(each) for each in root.iterfind("Annotations/Annotation")]
    if root.tag == "Annotations":
        return [shape for layer in root.iterfind("Annotation") for shape in _aperio(layer)]
    raise ValueError(f"its root is <{root.tag}>, which is neither ASAP's nor ImageScope's")


def _asap(annotation: Any) -> Shape:
    ordered = sorted(annotation.iterfind("Coordinates/Coordinate"), key=lambda each: int(each.get("Order", 0)))
    group = annotation.get("PartOfGroup", "").strip()
    is_area = annotation.get("Type", "polygon").lower() in ASAP_AREAS
    return Shape(None if group in ("", "None") else group, area_of(_points(ordered) if is_area else []))


def _aperio(layer: Any) -> Iterator[Shape]:
    regions = [(region, _aperio_area(region)) for region in layer.iterfind("Regions/Region")]
    holes = [area for region, area in regions if region.get("NegativeROA") == "1"]
    tree = shapely.STRtree(holes)
    for region, area in regions:
        if region.get("NegativeROA") != "1":
            # A region inside a hole is an island.
            cuts = [holes[index] for index in tree.query(area) if not holes[index].contains(area)]
            name = layer.get("Name", "").strip() or region.get("Text", "").strip() or layer.get("Id")
            yield Shape(name, area.difference(shapely.union_all(cuts)) if cuts else area)


def _aperio_area(region: Any) -> Any:
    kind, points = region.get("Type", FREEHAND), _points(region.iterfind("Vertices/Vertex"))
    if kind in (RECTANGLE, ELLIPSE) and len(points) == 2:
        centre, radii = np.mean(points, axis=0), np.ptp(points, axis=0) / 2
        turns = np.linspace(0, 2 * np.pi, ELLIPSE_VERTICES, endpoint=False)
        outline = (
            np.column_stack([np.cos(turns), np.sin(turns)]) if kind == ELLIPSE else [(-1, -1), (1, -1), (1, 1), (-1, 1)]
        )
        return area_of(centre + radii * outline)
    return area_of(points if kind in (FREEHAND, RECTANGLE, ELLIPSE) else [])


def _points(vertices: Any) -> list[list[float]]:
    return [[float(vertex.attrib[axis].replace(",", ".")) for axis in "XY"] for vertex in vertices]
