"""GeoJSON as QuPath 0.2 to 0.6 save it."""

import json
from collections.abc import Iterator
from typing import Any

import shapely

from histobench.labels.shapes import Shape, area_of

MAX_DEPTH = 100
DETECTIONS = ("detection", "cell", "tile")
LINES = ("Point", "MultiPoint", "LineString", "MultiLineString")


def read_geojson(content: bytes) -> list[Shape]:
    return list(_shapes(json.loads(content), 0))


def _shapes(node: Any, depth: int) -> Iterator[Shape]:
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(node, list) or node["type"] == "FeatureCollection":
        for each in node if isinstance(node, list) else list(node["features"]):
            yield from _shapes(each, depth + 1)
    elif node["type"] == "Feature":
        properties = node.get("properties") or {}
        kind = properties.get("objectType") or properties.get("object_type") or str(node.get("id"))
        is_detection = kind.lower().removeprefix("path").removesuffix("object") in DETECTIONS
        yield Shape(_class_of(properties), _area(node.get("nucleusGeometry") or node.get("geometry")), is_detection)
        for child in properties.get("childObjects") or node.get("childObjects") or []:
            yield from _shapes(child, depth + 1)
    else:
        yield Shape(None, _area(node))


def _class_of(properties: dict[str, Any]) -> str | None:
    """`properties.name` is what the user called one object, and no class."""
    found = properties.get("classification")
    if isinstance(found, dict):
        found = found.get("name") or found.get("names")
    return (": ".join(found) if isinstance(found, list) else str(found or "")).strip() or None


def _area(geometry: Any) -> Any:
    if geometry is None or geometry["type"] in LINES:
        return shapely.Polygon()
    if geometry["type"] == "GeometryCollection":
        return shapely.union_all([shapely.Polygon(), *map(_area, geometry["geometries"])])
    polygons = {"Polygon": [geometry["coordinates"]], "MultiPolygon": geometry["coordinates"]}[geometry["type"]]
    areas = [area_of(*rings) for rings in polygons if rings]
    return areas[0] if len(areas) == 1 else shapely.union_all(areas)
