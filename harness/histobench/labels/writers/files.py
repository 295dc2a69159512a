"""The files that viewers open."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import shapely

from histobench.labels.codes import LEGEND
from histobench.labels.maps import write_map
from histobench.labels.prediction import Prediction
from histobench.slides import Size

Colour = Sequence[int]


def write_mask(path: Path, prediction: Prediction, size: Size, mpp: float, classes: Mapping[str, Colour]) -> None:
    """A pyramid on the slide's own grid. A value is its class's place in `classes`, from 1; 0 is no class."""
    palette = np.full((256, 3), 255, np.uint16)
    palette[1 : len(classes) + 1] = list(classes.values())
    tags = {"photometric": "palette", "colormap": 257 * palette.T, "description": json.dumps({LEGEND: list(classes)})}
    write_map(path, prediction.values, size, mpp, **tags)


def write_probabilities(path: Path, prediction: Prediction, size: Size, mpp: float) -> None:
    """As the mask, with the target's score from 0 to 255."""
    write_map(path, prediction.score_bytes, size, mpp)


class Features:
    """The features of an open GeoJSON file. QuPath counts from `origin`."""

    def __init__(self, file: BinaryIO, origin: tuple[int, int]) -> None:
        self.write, self.origin = file.write, origin

    def add(self, area: Any, properties: str) -> None:
        moved = shapely.transform(area, lambda points: points - self.origin) if any(self.origin) else area
        self.write(f'\n{{"type":"Feature","geometry":{shapely.to_geojson(moved)},"properties":{properties}}},'.encode())

    def around_polygon(self, properties: str) -> tuple[bytes, bytes]:
        """What to write before and after its rings."""
        before = b'\n{"type":"Feature","geometry":{"type":"Polygon","coordinates":['
        return before, f']}},"properties":{properties}}},'.encode()


def properties_of(kind: str, name: str, colour: Colour, measurements: Mapping[str, float] | None = None) -> str:
    """As JSON, from an object's type and its class."""
    properties: dict[str, Any] = {"objectType": kind, "classification": {"name": name, "color": list(colour)}}
    if measurements:
        properties["measurements"] = {
            key: round(float(value), 4) for key, value in measurements.items() if np.isfinite(value)
        }
    return json.dumps(properties, separators=(",", ":"))


@contextmanager
def geojson(path: Path, origin: tuple[int, int]) -> Iterator[Features]:
    with path.open("wb") as file:
        file.write(b'{"type":"FeatureCollection","features":[ ')
        yield Features(file, origin)
        file.seek(-1, os.SEEK_CUR)  # over the last feature's comma
        file.write(b"\n]}\n")
