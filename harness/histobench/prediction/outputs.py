"""One slide, from its pixels to its files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from histobench.api import Method, Setup, Slide, UserError
from histobench.inference.loading import Loaded
from histobench.inference.stream import stream
from histobench.labels import Piece
from histobench.ownership import OwnFiles
from histobench.progress import tell
from histobench.slides import checked_mpp, contradict, overview_of, read_header, why_unread_slide
from histobench.tasks import TASKS
from histobench.tasks.rules import Output

ALL_ENDINGS = sorted({ending for rules in TASKS.values() for ending in rules.all_endings})
BLOCK_PX = 2048


def open_slide(path: Path, mpp: float | None, flag: str) -> Slide:
    """`mpp` overrides the file's own, and `flag` is what the user types before it."""
    if not path.is_file():
        raise UserError(why_unread_slide(path) or f"There is no file {path}.")
    stated = read_header(path).mpp
    slide = Slide(path, checked_mpp(path, stated if mpp is None else mpp, f"with {flag.strip()}"))
    if contradict(stated, mpp):
        tell(f"note: {path} states {stated} µm/px, but {flag}{mpp} is used.")
    return slide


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

    def predict(method: Method, setup: Setup, take: Callable[[Piece], None]) -> None:
        stream(method, slide, setup, BLOCK_PX, take, show=partial(show, "predicting"), for_files=True)

    output = Output(slide, model.method, model.setup, predict, files, name, colours, probabilities, show)
    columns = TASKS[model.setup.task].write(output)
    overview_of(slide, making_room=False)  # so that the viewer opens it at once
    return {"tissue_mm2": output.tissue_mm2, **columns}
