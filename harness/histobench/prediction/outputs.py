"""One slide, from its pixels to its three files."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

from histobench.api import Size, Slide
from histobench.labels import Piece
from histobench.labels.outlines import nucleus_outlines, regions
from histobench.labels.writing import AddFeature, geojson, write_mask
from histobench.ownership import OwnFiles
from histobench.prediction.heatmap import Heatmap
from histobench.prediction.model import Model
from histobench.records import palette_of
from histobench.runner.stream import empty_prediction, stream

ENDINGS = (".mask.tif", ".geojson", ".heatmap.png")
BLOCK_PX = 2048
OTHER_NUCLEUS = (86, 180, 233)


def write_outputs(
    model: Model, slide: Slide, files: OwnFiles, name: str, colours: str, show: Callable[[str, int, int], None]
) -> dict[str, Any]:
    """Returns the slide's areas and counts, as columns of summary.csv."""
    method, setup, classes = model.method, model.setup, model.setup.classes
    palette = dict(zip(classes.names, palette_of(classes).tolist(), strict=False))
    prediction = empty_prediction(method, slide, setup)
    heatmap, found = Heatmap(slide, prediction.size), Counter[str]()
    with ExitStack() as drafts:
        mask, outlines, picture = (drafts.enter_context(files.writing(name + ending)) for ending in ENDINGS)
        with geojson(outlines, slide.header.origin) as add:

            def take(piece: Piece) -> None:
                if piece.nuclei:
                    found.update(_add_nuclei(add, piece, model, prediction.size, slide, palette))
                if not piece.nuclei or setup.task == "nuclei":
                    heatmap.add(piece)
                    prediction.add(Piece(piece.box, piece.cell_px, piece.labels, None))

            stream(method, slide, setup, BLOCK_PX, take, show=partial(show, "predicting"), for_files=True)
            show("writing", 0, len(ENDINGS))
            for label, area in regions(prediction, slide.size) if setup.task == "regions" else []:
                add(area, "annotation", classes.names[label], palette[classes.names[label]], {})
                found[_area_column(classes.names[label])] += area.area * slide.mpp**2 / 1e6
        show("writing", 1, len(ENDINGS))
        write_mask(mask, prediction, slide.size, slide.mpp, palette)
        show("writing", 2, len(ENDINGS))
        heatmap.save(
            picture, slide.path.name, classes.target, method.threshold if setup.task == "regions" else None, colours
        )
    names = method.predicted_classes(classes) if setup.task == "regions" else [classes.target]
    zeros = {_area_column(name): 0.0 for name in names} | ({"nuclei": 0} if setup.task == "nuclei" else {})
    return {"tissue_mm2": float(slide.tissue.mean()) * slide.area_mm2, **zeros, **found}


def _area_column(name: str) -> str:
    return "tissue_class_mm2" if name == "tissue" else f"{name}_mm2"


def _add_nuclei(
    add: AddFeature, piece: Piece, model: Model, own_size: Size, slide: Slide, palette: Mapping[str, Any]
) -> dict[str, Any]:
    """On the task `regions`, a nucleus is of the target if that is the more likely."""
    assert piece.nuclei
    target, nuclei, areas_px, of_target = model.setup.classes.target, piece.nuclei, [], 0
    for index, area in nucleus_outlines(piece, own_size, slide.size):
        is_target = bool(model.setup.task == "nuclei" or nuclei.scores[index] >= 0.5)
        name, colour = (target, palette[target]) if is_target else (f"not {target}", OTHER_NUCLEUS)
        measurements = {"probability": nuclei.scores[index]} | {
            key: each[index] for key, each in nuclei.measurements.items()
        }
        add(area, "detection", name, colour, measurements)
        areas_px.append(area.area)
        of_target += is_target
    if model.setup.task == "nuclei":
        return {"nuclei": len(areas_px), _area_column(target): math.fsum(areas_px) * slide.mpp**2 / 1e6}
    return {"nuclei": len(areas_px), f"{target}_nuclei": of_target}
