"""The files that viewers open."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import shapely
import tifffile

from histobench.labels.codes import LEGEND
from histobench.labels.prediction import Prediction
from histobench.slides import Box, Size

TILE_PX, STRIP_TILES, SHRINK = 512, 16, 4

Colour = Sequence[int]
AddFeature = Callable[[Any, str, str, Colour, Mapping[str, float]], None]


def write_mask(path: Path, prediction: Prediction, size: Size, mpp: float, classes: Mapping[str, Colour]) -> None:
    """A pyramid on the slide's own grid. A value is its class's place in `classes`, from 1; 0 is no class."""
    palette = np.full((256, 3), 255, np.uint16)
    palette[1 : len(classes) + 1] = list(classes.values())
    grids = [size]
    while max(grids[-1]) > TILE_PX:
        grids.append(Size(*(-(-side // SHRINK) for side in grids[-1])))
    with tifffile.TiffWriter(path, bigtiff=size.width * size.height >= 2**32) as tiff:
        for grid in grids:
            per_cm = 1e4 / mpp * grid.width / size.width
            tiff.write(
                _tiles(prediction, grid),
                shape=grid[::-1],
                dtype=np.uint8,
                tile=(TILE_PX, TILE_PX),
                compression="zlib",
                photometric="palette",
                colormap=257 * palette.T,
                resolution=(per_cm, per_cm),
                resolutionunit="CENTIMETER",
                subfiletype=int(grid != size),
                description=json.dumps({LEGEND: list(classes)}),
                metadata=None,
            )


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


def _tiles(prediction: Prediction, grid: Size) -> Iterator[bytes]:
    for y in range(0, grid.height, TILE_PX):
        for x in range(0, grid.width, STRIP_TILES * TILE_PX):
            strip = prediction.labels(Box(x, y, STRIP_TILES * TILE_PX, TILE_PX).clipped(Box(0, 0, *grid)), grid)
            for left in range(0, strip.shape[1], TILE_PX):
                tile, part = np.zeros((TILE_PX, TILE_PX), np.uint8), strip[:, left : left + TILE_PX]
                np.add(part, 1, out=tile[: part.shape[0], : part.shape[1]])
                yield (
                    _plain(int(tile[0, 0]))
                    if tile.min() == tile.max()
                    else bytes(imagecodecs.deflate_encode(tile.tobytes(), level=1))
                )


@cache
def _plain(value: int) -> bytes:
    return bytes(imagecodecs.deflate_encode(bytes([value]) * TILE_PX**2))
