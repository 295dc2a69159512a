"""GeoJSON as QuPath 0.2 to 0.6 and other tools save it."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from histobench.labels.shapes import Kind, Polygon, Shape, points_of, polygon_of

LINES = ("Point", "MultiPoint", "LineString", "MultiLineString")
GEOMETRIES = (*LINES, "Polygon", "MultiPolygon", "GeometryCollection")
CLASS_KEYS = ("classification", "type", "label", "class", "class_name")
"""`name` is what the user called one object, and no class."""
SCORE_KEYS = ("probability", "Probability", "score", "confidence")
MOST_PARTS = 4
"""Of one detection, as when another cuts through it."""


class ParsedArea(tuple[Polygon, ...]):
    """Its polygons."""

    __slots__ = ()


class Points(NamedTuple):
    points: tuple[tuple[float, float], ...]


class GeoJson:
    """`hook` turns each object into shapes as soon as it is parsed, so that the file is never held as lists."""

    def __init__(self) -> None:
        self._planes: set[tuple[int, int]] = set()

    def hook(self, node: dict[str, Any]) -> Any:
        kind = node.get("type")
        if kind == "Feature":
            return _feature(node)
        if kind in GEOMETRIES and ("coordinates" in node or "geometries" in node):
            plane = node.get("plane")
            self._planes.add((plane.get("z", 0), plane.get("t", 0)) if plane else (0, 0))
            return _geometry(node)
        return node

    def shapes(self, parsed: Any) -> list[Shape]:
        if len(self._planes) > 1:
            raise ValueError(f"its objects lie on {len(self._planes)} z planes or time points, and only one can count")
        return list(_flattened(parsed))


def _flattened(node: Any) -> Iterator[Shape]:
    if isinstance(node, Shape):
        yield node
    elif isinstance(node, ParsedArea | Points):
        yield _shape(None, node, "annotation")
    elif isinstance(node, list | dict):
        for each in node if isinstance(node, list) else node["features"]:
            yield from _flattened(each)
    else:
        raise ValueError("it holds something that is not a GeoJSON feature")


def _feature(node: dict[str, Any]) -> Shape | list[Any]:
    properties = node.get("properties") or {}
    kind = _kind(properties.get("objectType") or properties.get("object_type") or str(node.get("id")))
    geometry = node.get("nucleusGeometry") or node.get("geometry") or ParsedArea()
    if not isinstance(geometry, ParsedArea | Points):
        raise ValueError("a feature has a geometry of no known type")
    shape = _shape(_class_of(properties), geometry, kind, _score_of(properties))
    children = properties.get("childObjects") or node.get("childObjects")
    return [shape, *children] if children else shape


def _shape(name: str | None, geometry: ParsedArea | Points, kind: Kind, score: float = 1.0) -> Shape:
    if isinstance(geometry, Points):
        return Shape(name, (), kind, points=geometry.points, score=score)
    return Shape(name, geometry, kind, len(geometry) > (MOST_PARTS if kind == "detection" else 1), score=score)


def _score_of(properties: dict[str, Any]) -> float:
    """QuPath's measurements are a mapping, or before 0.4 a list."""
    measured = properties.get("measurements") or {}
    if isinstance(measured, list):
        measured = {each["name"]: each["value"] for each in measured}
    for key in SCORE_KEYS:
        if isinstance(score := properties.get(key, measured.get(key)), int | float):
            return score
    return 1.0


@lru_cache(maxsize=64)
def _kind(stated: str) -> Kind:
    word = stated.lower().removeprefix("path").removesuffix("object")
    if word in ("detection", "cell"):
        return "detection"
    return "tile" if word == "tile" else "annotation"


def _class_of(properties: dict[str, Any]) -> str | None:
    for key in CLASS_KEYS:
        found = properties.get(key)
        if isinstance(found, dict):
            found = found.get("name") or found.get("names")
        if found is not None and (name := _name(": ".join(found) if isinstance(found, list) else found)):
            return name
    return None


@lru_cache(maxsize=1024)
def _name(stated: str | float) -> str:
    """Some programs write a class's number as 1.0."""
    return f"{stated:g}" if isinstance(stated, float) else str(stated).strip()


def _geometry(node: dict[str, Any]) -> ParsedArea | Points:
    if node["type"] in ("Point", "MultiPoint"):
        return Points(points_of([node["coordinates"]] if node["type"] == "Point" else node["coordinates"]))
    if node["type"] == "Polygon":
        return ParsedArea(polygon_of(*node["coordinates"]))
    if node["type"] == "MultiPolygon":
        return ParsedArea(polygon for rings in node["coordinates"] for polygon in polygon_of(*rings))
    return ParsedArea(
        polygon for each in node.get("geometries", []) if isinstance(each, ParsedArea) for polygon in each
    )
