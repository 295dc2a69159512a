"""What `predict` writes of a slide's cells. Each block's are written at once, so a slide may have millions."""

import csv
import io
import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import shapely

from histobench.api import Cells, Classes, Setup, Size
from histobench.labels import Piece
from histobench.labels.annotation import values_at
from histobench.labels.maps import Map
from histobench.labels.writers.files import Features, geojson
from histobench.spreadsheets import as_csv
from histobench.store import palette_of
from histobench.tasks.cells import summary
from histobench.tasks.cells.density import DensityMap
from histobench.tasks.maps.files import ENDINGS as MAP_ENDINGS
from histobench.tasks.maps.files import MASK, PROBABILITIES, legend_of
from histobench.tasks.maps.rules import areas_within
from histobench.tasks.regions import RegionRules
from histobench.tasks.rules import Inside, Output, Written, area_column

TABLE, REGIONS = ".cells.csv", ".regions"
ENDINGS = (".geojson", TABLE, ".density.png")
REGION_ENDINGS = tuple(REGIONS + ending for ending in MAP_ENDINGS)
REGION_PROBABILITIES = REGIONS + PROBABILITIES


def write_files(output: Output) -> dict[str, Any]:
    slide, classes = output.slide, output.setup.classes
    region_names, areas = _write_regions(output)
    mask = Map(output.files.folder / (output.name + REGIONS + MASK)) if region_names else None
    scale = np.divide(slide.size, slide.size_at(output.mpp))
    counts = np.zeros((len(region_names) + 1, len(classes.names)), int)
    density = DensityMap(slide, len(classes.names))
    found = {
        label: name for label, name in enumerate(classes.names) if name in output.method.predicted_classes(classes)
    }
    with ExitStack() as drafts:
        outlines, table, picture = (drafts.enter_context(output.files.writing(output.name + each)) for each in ENDINGS)
        features = drafts.enter_context(geojson(outlines, slide.header.origin))
        rows = CellTable(drafts.enter_context(table.open("w", encoding="utf-8", newline="")), classes, region_names)

        def take(piece: Piece) -> None:
            assert piece.cells is not None
            cells = piece.cells.moved(scale=scale)
            regions = _regions_of(cells, mask, slide.size)
            _write_features(features, cells, classes)
            rows.add(cells, regions)
            np.add.at(counts, (regions, cells.labels), 1)
            density.add(cells)

        output.stream(output.method, output.setup, take)
        output.show("writing", 0, 1)
        density.save(picture, slide.path.name, found, output.colours)
    return summary.columns_of(counts, region_names, areas, output.tissue_mm2, found)


def columns_within(written: Written, inside: Inside) -> dict[str, Any]:
    names, size = written.classes.names, written.slide.size
    mask = Map(written.path(REGIONS + MASK)) if summary.has_regions(written.row) else None
    region_names = legend_of(mask).names if mask else ()
    tissue_mm2, areas = areas_within(written, inside, REGIONS + MASK, region_names)
    cells = read_cells(written.path(TABLE), names)
    counts = np.zeros((len(region_names) + 1, len(names)), int)
    cells = cells.only(inside.holds(cells.centres, size))
    np.add.at(counts, (_regions_of(cells, mask, size), cells.labels), 1)
    found = {label: name for label, name in enumerate(names) if summary.count_column(name) in written.row}
    return {"tissue_mm2": tissue_mm2} | summary.columns_of(counts, region_names, areas, tissue_mm2, found)


def _write_regions(output: Output) -> tuple[Sequence[str], dict[str, float]]:
    """The classes of the method's regions, if it has any, and the area of those that it predicts."""
    if not (member := output.method.regions):
        return (), {}
    setup = Setup("regions", member.classes, output.setup.device, training=False)
    columns = RegionRules().write(replace(output, method=member.method, setup=setup, name=output.name + REGIONS))
    predicted = member.method.predicted_classes(member.classes)
    return member.classes.names, {name: columns[area_column(name)] for name in predicted}


def _regions_of(cells: Cells, mask: Map | None, size: Size) -> np.ndarray:
    """Each cell's region as the mask has it: from 1, or 0 for none."""
    if not mask:
        return np.zeros(len(cells), int)
    return values_at(lambda box: mask.read(box, size)[..., 0], cells.centres.clip(max=np.subtract(size, 1)))


def _write_features(features: Features, cells: Cells, classes: Classes) -> None:
    """A detection for each cell: its outline if it has one, and else a point."""
    cells = cells.moved(np.negative(features.origin).tolist())
    if cells.outlines is None:
        geometries = [f'{{"type":"Point","coordinates":[{x:.3f},{y:.3f}]}}' for x, y in cells.centres.tolist()]
    else:
        geometries = shapely.to_geojson(shapely.transform(cells.outlines, lambda points: points.round(3))).tolist()
    colours = palette_of(classes).tolist()
    named = [json.dumps({"name": name, "color": colours[label]}) for label, name in enumerate(classes.names)]
    lines = (
        f'\n{{"type":"Feature","geometry":{geometry},"properties":{{"objectType":"detection",'
        f'"classification":{named[label]},"measurements":{{"probability":{score:.6f}}}}}}},'
        for geometry, label, score in zip(geometries, cells.labels.tolist(), cells.own_scores.tolist(), strict=True)
    )
    features.write("".join(lines).encode())


class CellTable:
    """A row for each cell, with its place in the slide's own pixels."""

    def __init__(self, file: TextIO, classes: Classes, regions: Sequence[str]) -> None:
        self._file = file
        self._classes = list(map(_as_value, classes.names))
        header = ["x", "y", "class", "probability"]
        self._ends = ["\n"]
        if regions:
            header.append("region")
            self._ends = [f",{name}\n" for name in ("", *map(_as_value, regions))]
        file.write(as_csv(header, []))

    def add(self, cells: Cells, regions: np.ndarray) -> None:
        columns = cells.centres.tolist(), cells.labels.tolist(), cells.own_scores.tolist(), regions.tolist()
        self._file.writelines(
            f"{x:.3f},{y:.3f},{self._classes[label]},{score:.6f}{self._ends[region]}"
            for (x, y), label, score, region in zip(*columns, strict=True)
        )


def _as_value(name: str) -> str:
    return as_csv([name], []).removesuffix("\n")


def read_cells(path: Path, classes: Sequence[str]) -> Cells:
    """From a table that `CellTable` wrote."""
    label_of = {next(csv.reader(io.StringIO(_as_value(name))))[0]: label for label, name in enumerate(classes)}
    with path.open(encoding="utf-8", newline="") as file:
        rows = csv.reader(file)
        next(rows)
        values = np.fromiter(((x, y, label_of[name], score) for x, y, name, score, *_ in rows), (float, 4))
    return Cells.of(values[:, :2], values[:, 2], len(classes), values[:, 3])
