"""What `predict` writes of a slide's map: its mask, its outlines and its heat map."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from histobench.api import Classes, Nuclei, UserError
from histobench.labels import Piece, Prediction
from histobench.labels.codes import LEGEND, has_legend
from histobench.labels.maps import Map
from histobench.labels.writers.files import geojson, properties_of, write_mask, write_probabilities
from histobench.labels.writers.outlines import nucleus_outlines, write_prediction
from histobench.store import palette_of
from histobench.store.colours import TARGET
from histobench.tasks.maps.heatmap import Heatmap
from histobench.tasks.rules import Output

MASK, PROBABILITIES = ".mask.tif", ".probabilities.tif"
ENDINGS = (MASK, ".geojson", ".heatmap.png")
MEMORY_BYTES = 2**27
"""Of the predicted labels. The rest wait on the disk."""
OTHER_NUCLEUS = (86, 180, 233)


@dataclass
class Totals:
    """Of a slide: its nuclei, those of them that are the target, their area, and the area of each class's regions."""

    nuclei: int = 0
    target_nuclei: int = 0
    nuclei_mm2: float = 0.0
    regions_mm2: dict[str, float] = field(default_factory=dict)


def write_files(output: Output, prediction: Prediction, has_regions: bool) -> Totals:
    """`prediction` is an empty one. Beside regions, a nucleus is the target by its score, and is not in the mask."""
    slide, files, name, classes = output.slide, output.files, output.name, output.setup.classes
    palette = dict(zip(classes.names, palette_of(classes).tolist(), strict=False))
    heatmap = Heatmap(slide, prediction.size)
    totals = Totals()
    pixel_mm2 = slide.mpp**2 / 1e6
    with ExitStack() as drafts:
        mask, outlines, picture = (drafts.enter_context(files.writing(name + ending)) for ending in ENDINGS)
        features = drafts.enter_context(geojson(outlines, slide.header.origin))

        def add_nuclei(piece: Piece, found: Nuclei) -> None:
            for index, area in nucleus_outlines(piece, prediction.size, slide.size):
                is_target = not has_regions or bool(found.scores[index] >= 0.5)
                label = classes.target if is_target else f"not {classes.target}"
                own = {key: each[index] for key, each in {"probability": found.scores, **found.measurements}.items()}
                colour = palette[classes.target] if is_target else OTHER_NUCLEUS
                features.add(area, properties_of("detection", label, colour, own))
                totals.nuclei += 1
                totals.target_nuclei += is_target
                totals.nuclei_mm2 += area.area * pixel_mm2

        def take(piece: Piece) -> None:
            if piece.nuclei:
                add_nuclei(piece, piece.nuclei)
            if not (piece.nuclei and has_regions):
                heatmap.add(piece)
                scores = piece.scores if output.probabilities else None
                prediction.add(Piece(piece.box, piece.cell_px, piece.labels, scores))

        def add_regions() -> None:
            properties = [properties_of("annotation", label, colour) for label, colour in palette.items()]
            areas_px = write_prediction(features, prediction, slide.size, properties).tolist()
            totals.regions_mm2 = {label: px * pixel_mm2 for label, px in zip(palette, areas_px, strict=True) if px}

        output.stream(output.method, output.setup, take)
        slide.forget()  # to make room for the writing
        files.remove(name + PROBABILITIES)  # it would be of an earlier prediction
        threshold = output.method.threshold if has_regions else None
        work: list[Callable[[], Any]] = [
            partial(write_mask, mask, prediction, slide.size, slide.mpp, palette),
            partial(heatmap.save, picture, slide.path.name, classes.target, threshold, output.colours),
        ]
        if has_regions:
            work.append(add_regions)
        if output.probabilities:
            draft = drafts.enter_context(files.writing(name + PROBABILITIES))
            work.append(partial(write_probabilities, draft, prediction, slide.size, slide.mpp))
        _side_by_side(work, partial(output.show, "writing"))
    return totals


def legend_of(mask: Map) -> Classes:
    """The classes of a mask that was written here. The target has a colour of its own."""
    if not has_legend(mask.tiff.first.description) or mask.tiff.first.colormap is None:
        raise UserError(f"{mask.tiff.path} is not as histobench wrote it.")
    names = json.loads(mask.tiff.first.description)[LEGEND]
    palette = mask.tiff.first.colormap.T >> 8
    colours = ["#{:02x}{:02x}{:02x}".format(*colour) for colour in palette[1:]]
    return Classes(tuple(names), names[colours.index(TARGET)], {})


def _side_by_side(work: Sequence[Callable[[], Any]], show: Callable[[int, int], None]) -> None:
    with ThreadPoolExecutor(len(work)) as pool:
        futures = [pool.submit(each) for each in work]
        show(0, len(work))
        for done, future in enumerate(as_completed(futures), 1):
            future.result()
            show(done, len(work))
