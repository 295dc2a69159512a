"""Drawn objects, as the readers of each format give them. A slide may have millions, so they are plain arrays."""

import struct
from collections.abc import Sequence
from itertools import chain
from typing import Any, Literal, NamedTuple

import numpy as np
import shapely

MAX_COORDINATE = 1e7
BATCH = 20_000
VERTEX_BYTES = 16

Ring = bytes
"""x and y of each vertex in turn, as float64. The last vertex is the first."""
Polygon = tuple[Ring, ...]
"""A shell, and then its holes."""
Kind = Literal["annotation", "detection", "tile"]


class Shape(NamedTuple):
    """`name` is its class, if it has one. A point or a line has no polygons.

    With `is_group`, the polygons are separate things, such as all the nuclei of a class. `points` are its dots, or the
    centre that a tool gave its outline. `score` is a tool's.
    """

    name: str | None
    polygons: tuple[Polygon, ...]
    kind: Kind = "annotation"
    is_group: bool = False
    points: tuple[tuple[float, float], ...] = ()
    score: float = 1.0


class DrawnShapes(NamedTuple):
    """Shapes, and the corner that their program counts from."""

    shapes: list[Shape]
    corner: Literal["slide", "scanned area", "halo"]


class UnreadFormat(Exception):
    """The message says what the file is, and how to export another."""


class Packed(NamedTuple):
    """All the vertices of some shapes. Each of the others says where every ring, polygon or shape begins."""

    points: np.ndarray
    rings: np.ndarray
    polygons: np.ndarray
    shapes: np.ndarray

    @classmethod
    def of(cls, shapes: Sequence[Shape]) -> "Packed":
        polygons = [polygon for shape in shapes for polygon in shape.polygons]
        rings = [ring for polygon in polygons for ring in polygon]
        lengths = (
            [len(ring) // VERTEX_BYTES for ring in rings],
            list(map(len, polygons)),
            [len(each.polygons) for each in shapes],
        )
        return cls(np.frombuffer(b"".join(rings)).reshape(-1, 2), *(np.cumsum([0, *each]) for each in lengths))


def polygon_of(*rings: Any) -> tuple[Polygon, ...]:
    """From a shell and its holes, as lists of vertices. Without three vertices there is none."""
    if not rings or len(rings[0]) < 3:
        return ()
    return (tuple([_ring(ring) for ring in rings if len(ring) >= 3]),)


def _ring(vertices: Any) -> Ring:
    if len(vertices) < 4 or vertices[0] != vertices[-1]:
        vertices = [*vertices, vertices[0]]
    if len(vertices[0]) > 2:  # some programs add a height
        vertices = [vertex[:2] for vertex in vertices]
    return struct.pack(f"{2 * len(vertices)}d", *chain.from_iterable(vertices))


def polygons_of(area: Any) -> tuple[Polygon, ...]:
    """From one of shapely's areas."""
    rings = ([shapely.get_coordinates(each) for each in shapely.get_rings(part)] for part in shapely.get_parts(area))
    return tuple(tuple(ring.tobytes() for ring in own) for own in rings if own)


def area_of(polygons: Sequence[Polygon]) -> Any:
    """A valid area of shapely's. Rings that cross themselves lose none of it."""
    rings = ([_checked(np.frombuffer(ring).reshape(-1, 2)) for ring in polygon] for polygon in polygons)
    areas = [repaired(shapely.Polygon(shell, holes)) for shell, *holes in rings]
    return areas[0] if len(areas) == 1 else shapely.union_all([shapely.Polygon(), *areas])


def repaired(area: Any) -> Any:
    return area if area.is_valid else shapely.make_valid(area, method="structure", keep_collapsed=False)


def measured(shapes: list[Shape]) -> tuple[np.ndarray, np.ndarray]:
    """Each shape's area, and its left, top, right and bottom. Those that are not valid are repaired in place."""
    areas, bounds = np.zeros(len(shapes)), np.zeros((len(shapes), 4))
    for first in range(0, len(shapes), BATCH):
        batch = _unrepaired(shapes[first : first + BATCH])
        for index in np.flatnonzero(~shapely.is_valid(batch)):
            batch[index] = area_of(shapes[first + index].polygons)
            shapes[first + index] = shapes[first + index]._replace(polygons=polygons_of(batch[index]))
        areas[first : first + BATCH], bounds[first : first + BATCH] = shapely.area(batch), shapely.bounds(batch)
    return areas, bounds


def areas_of(shapes: Sequence[Shape]) -> np.ndarray:
    """A valid area of shapely's for each."""
    areas = _unrepaired(shapes)
    for index in np.flatnonzero(~shapely.is_valid(areas)).tolist():
        areas[index] = area_of(shapes[index].polygons)
    return areas


def _unrepaired(shapes: Sequence[Shape]) -> np.ndarray:
    points, *offsets = Packed.of(shapes)
    if not len(_checked(points)):
        return np.full(len(shapes), shapely.Polygon())
    return shapely.from_ragged_array(shapely.GeometryType.MULTIPOLYGON, points, offsets)


def _checked(points: np.ndarray) -> np.ndarray:
    if not (np.abs(points) < MAX_COORDINATE).all():
        raise ValueError(f"a vertex is not two numbers below {MAX_COORDINATE:,.0f}")
    return points


def box_or_ellipse(corners: Any, is_ellipse: bool) -> tuple[Polygon, ...]:
    """From two opposite corners."""
    turns = np.linspace(0, 2 * np.pi, 360, endpoint=False)
    outline = np.column_stack([np.cos(turns), np.sin(turns)]) if is_ellipse else [(-1, -1), (1, -1), (1, 1), (-1, 1)]
    return polygon_of((np.mean(corners, axis=0) + np.ptp(corners, axis=0) / 2 * outline).tolist())


def points_of(vertices: Any) -> tuple[tuple[float, float], ...]:
    """Some programs add a height."""
    return tuple((float(vertex[0]), float(vertex[1])) for vertex in vertices if len(vertex))
