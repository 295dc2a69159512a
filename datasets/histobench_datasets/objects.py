"""Cells and their fields as GeoJSON, for data sets whose publishers keep them in a form of their own."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from histobench.api import Cells, Nuclei, atomic, cache_folder

FIELD = "field"
Objects = Iterable[tuple[str, Any]]
"""Each one's class, and its geometry of shapely's."""


def write_objects(path: Path, objects: Objects) -> None:
    features = [
        {"type": "Feature", "geometry": json.loads(shapely.to_geojson(geometry)), "properties": {"class": name}}
        for name, geometry in objects
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def converted(sources: Sequence[bytes], objects: Callable[[], Objects]) -> Path:
    """A file of the objects in the user's cache. It is known by all that they are made from, and by this code."""
    code = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    name = hashlib.sha256(b"".join(hashlib.sha256(each).digest() for each in (*code, *sources))).hexdigest()[:32]
    path = cache_folder() / "cells" / f"{name}.geojson"
    if not path.exists() or not path.stat().st_size:
        with atomic(path) as draft:
            write_objects(draft, objects())
    return path


def area_of(mask: np.ndarray) -> Any:
    """That of the true pixels."""
    outlines = Cells.of_nuclei(Nuclei(mask.astype(np.int32), np.ones(1)), np.ones((1, 1))).outlines
    return shapely.union_all(outlines)
