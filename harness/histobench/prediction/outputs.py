"""One slide, from its pixels to its files."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from histobench.api import Nuclei, Slide
from histobench.inference.loading import Loaded
from histobench.inference.stream import empty_prediction, stream
from histobench.labels import Piece
from histobench.labels.outlines import nucleus_outlines
from histobench.labels.writing import geojson, write_mask, write_probabilities
from histobench.ownership import OwnFiles
from histobench.prediction.heatmap import Heatmap
from histobench.slides import overview_of
from histobench.store import palette_of
from histobench.tasks import TASKS
from histobench.tasks.rules import area_column

MASK, PROBABILITIES = ".mask.tif", ".probabilities.tif"
ENDINGS = (MASK, ".geojson", ".heatmap.png")
BLOCK_PX = 2048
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
    prediction = empty_prediction(method, slide, setup)
    heatmap, nuclei, pixel_mm2 = Heatmap(slide, prediction.size), defaultdict[str, float](int), slide.mpp**2 / 1e6
    with ExitStack() as drafts:
        mask, outlines, picture = (drafts.enter_context(files.writing(name + ending)) for ending in ENDINGS)
        with geojson(outlines, slide.header.origin) as add:

            def add_nuclei(piece: Piece, found: Nuclei) -> None:
                for index, area in nucleus_outlines(piece, prediction.size, slide.size):
                    is_target = rules.is_target(found.scores[index])
                    label = classes.target if is_target else f"not {classes.target}"
                    values = {"probability": found.scores, **found.measurements}
                    own = {key: each[index] for key, each in values.items()}
                    add(area, "detection", label, palette[classes.target] if is_target else OTHER_NUCLEUS, own)
                    for key, amount in ("all", 1), ("target", is_target), ("mm2", area.area * pixel_mm2):
                        nuclei[key] += amount

            def take(piece: Piece) -> None:
                if piece.nuclei:
                    add_nuclei(piece, piece.nuclei)
                if not piece.nuclei or rules.finds_nuclei:
                    heatmap.add(piece)
                    prediction.add(
                        Piece(piece.box, piece.cell_px, piece.labels, piece.scores if probabilities else None)
                    )

            stream(method, slide, setup, BLOCK_PX, take, show=partial(show, "predicting"), for_files=True)
            show("writing", 0, len(ENDINGS))
            columns = defaultdict(float, rules.summary(method, classes, nuclei))
            for label, area in rules.outlines(prediction, slide.size):
                add(area, "annotation", classes.names[label], palette[classes.names[label]], {})
                columns[area_column(classes.names[label])] += area.area * pixel_mm2
        show("writing", 1, len(ENDINGS))
        write_mask(mask, prediction, slide.size, slide.mpp, palette)
        files.remove(name + PROBABILITIES)  # it would be of an earlier prediction
        if probabilities:
            draft = drafts.enter_context(files.writing(name + PROBABILITIES))
            write_probabilities(draft, prediction, slide.size, slide.mpp)
        show("writing", 2, len(ENDINGS))
        heatmap.save(
            picture, slide.path.name, classes.target, None if rules.finds_nuclei else method.threshold, colours
        )
    overview_of(slide, making_room=False)  # so that the viewer opens it at once
    return {"tissue_mm2": float(slide.tissue.mean()) * slide.area_mm2, **columns}
