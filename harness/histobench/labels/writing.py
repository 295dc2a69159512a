"""The files that viewers open."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from histobench.labels.codes import LEGEND
from histobench.labels.maps import write_map
from histobench.labels.prediction import Prediction
from histobench.slides import Size

Colour = Sequence[int]
AddFeature = Callable[[Any, str, str, Colour, Mapping[str, float]], None]


def write_mask(path: Path, prediction: Prediction, size: Size, mpp: float, classes: Mapping[str, Colour]) -> None:
    """A pyramid on the slide's own grid. A value is its class's place in `classes`, from 1; 0 is no class."""
    palette = np.full((256, 3), 255, np.uint16)
    palette[1 : len(classes) + 1] = list(classes.values())
    tags = {"photometric": "palette", "colormap": 257 * palette.T, "description": json.dumps({LEGEND: list(classes)})}
    write_map(path, lambda box, grid: prediction.labels(box, grid) + np.uint8(1), size, mpp, **tags)


def write_probabilities(path: Path, prediction: Prediction, size: Size, mpp: float) -> None:
    """As the mask, with the target's score from 0 to 255."""
    write_map(path, prediction.score_bytes, size, mpp)


@contextmanager
def geojson(path: Path, origin: tuple[int, int]) -> Iterator[AddFeature]:
    """Yields a function of an area, its object type, class, colour and measurements. QuPath counts from `origin`."""
    with path.open("w", encoding="utf-8") as file:
        separator = ""

        def add(area: Any, kind: str, name: str, colour: Colour, measurements: Mapping[str, float]) -> None:
            nonlocal separator
            properties: dict[str, Any] = {"objectType": kind, "classification": {"name": name, "color": list(colour)}}
            if measurements:
                properties["measurements"] = {
                    key: round(float(value), 4) for key, value in measurements.items() if np.isfinite(value)
                }
            geometry = shapely.to_geojson(
                shapely.transform(area, lambda points: points - origin) if any(origin) else area
            )
            file.write(f'{separator}\n{{"type":"Feature","geometry":{geometry},"properties":{json.dumps(properties)}}}')
            separator = ","

        file.write('{"type":"FeatureCollection","features":[')
        yield add
        file.write("\n]}\n")
