"""One slide, from its pixels to its files."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from functools import partial
from typing import Any

from histobench.api import Nuclei, Slide
from histobench.inference.loading import Loaded
from histobench.inference.stream import empty_prediction, stream
from histobench.labels import Piece
from histobench.labels.outlines import nucleus_outlines
from histobench.labels.writing import geojson, properties_of, write_mask, write_probabilities
from histobench.ownership import OwnFiles
from histobench.prediction.heatmap import Heatmap
from histobench.slides import overview_of
from histobench.store import palette_of
from histobench.tasks import TASKS
from histobench.tasks.rules import area_column

MASK, PROBABILITIES = ".mask.tif", ".probabilities.tif"
ENDINGS = (MASK, ".geojson", ".heatmap.png")
BLOCK_PX = 2048
MEMORY_BYTES = 2**27
"""Of the predicted labels. The rest wait on the disk."""
OTHER_NUCLEUS = (86, 180, 233)


def write_outputs(
    model: Loaded,
    slide: Slide,
    files: OwnFiles,
    name: str,
    colours: str,
    show: Callable[[str, int, int], None],
    probabilities: bool = False,
) -> dict[str, Any]:
    """Returns the slide's areas and counts, as columns of summary.csv."""
    method, setup, classes, rules = model.method, model.setup, model.setup.classes, TASKS[model.setup.task]
    palette = dict(zip(classes.names, palette_of(classes).tolist(), strict=False))
    prediction, pixel_mm2 = empty_prediction(method, slide, setup, MEMORY_BYTES), slide.mpp**2 / 1e6
    heatmap, nuclei = Heatmap(slide, prediction.size), defaultdict[str, float](int)
    with ExitStack() as drafts:
        mask, outlines, picture = (drafts.enter_context(files.writing(name + ending)) for ending in ENDINGS)
        features = drafts.enter_context(geojson(outlines, slide.header.origin))

        def add_nuclei(piece: Piece, found: Nuclei) -> None:
            for index, area in nucleus_outlines(piece, prediction.size, slide.size):
                is_target = rules.is_target(found.scores[index])
                label = classes.target if is_target else f"not {classes.target}"
                own = {key: each[index] for key, each in {"probability": found.scores, **found.measurements}.items()}
                colour = palette[classes.target] if is_target else OTHER_NUCLEUS
                features.add(area, properties_of("detection", label, colour, own))
                for key, amount in ("all", 1), ("target", is_target), ("mm2", area.area * pixel_mm2):
                    nuclei[key] += amount

        def take(piece: Piece) -> None:
            if piece.nuclei:
                add_nuclei(piece, piece.nuclei)
            if not piece.nuclei or rules.finds_nuclei:
                heatmap.add(piece)
                prediction.add(Piece(piece.box, piece.cell_px, piece.labels, piece.scores if probabilities else None))

        stream(method, slide, setup, BLOCK_PX, take, show=partial(show, "predicting"), for_files=True)
        slide.forget()  # to make room for the writing
        files.remove(name + PROBABILITIES)  # it would be of an earlier prediction
        threshold = None if rules.finds_nuclei else method.threshold
        properties = [properties_of("annotation", label, colour) for label, colour in palette.items()]
        work: list[Callable[[], Any]] = [
            partial(rules.write_regions, features, prediction, slide.size, properties),
            partial(write_mask, mask, prediction, slide.size, slide.mpp, palette),
            partial(heatmap.save, picture, slide.path.name, classes.target, threshold, colours),
        ]
        if probabilities:
            draft = drafts.enter_context(files.writing(name + PROBABILITIES))
            work.append(partial(write_probabilities, draft, prediction, slide.size, slide.mpp))
        areas_px, *_ = _side_by_side(work, partial(show, "writing"))
    columns = rules.summary(method, classes, nuclei)
    columns |= {area_column(label): px * pixel_mm2 for label, px in zip(palette, areas_px.tolist(), strict=True) if px}
    overview_of(slide, making_room=False)  # so that the viewer opens it at once
    return {"tissue_mm2": float(slide.tissue.mean()) * slide.area_mm2, **columns}


def _side_by_side(work: Sequence[Callable[[], Any]], show: Callable[[int, int], None]) -> list[Any]:
    with ThreadPoolExecutor(len(work)) as pool:
        futures = [pool.submit(each) for each in work]
        show(0, len(work))
        for done, _ in enumerate(as_completed(futures), 1):
            show(done, len(work))
    return [future.result() for future in futures]
