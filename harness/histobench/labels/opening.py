"""An annotation file of any format."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from histobench.errors import UserError
from histobench.labels.annotation import Annotation
from histobench.labels.classes import Classes, Code, Task
from histobench.labels.readers.drawings import POLYGON_SUFFIXES
from histobench.labels.reading import AnnotationSource, reading_of
from histobench.slides import Header

RASTERS = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")
SLIDES = (".svs", ".ndpi", ".mrxs", ".scn", ".bif", ".vms", ".svslide", ".czi", ".dcm")
ENDINGS = re.compile(f"({'|'.join(map(re.escape, ('.ome', *POLYGON_SUFFIXES, *RASTERS, *SLIDES)))})+$", re.I)
UNREAD = {
    ".ndpa": "an NDPA file of NDP.view. Import it into QuPath, and choose File > Export objects as GeoJSON.",
    ".qpdata": "QuPath's own data file. Open its image in QuPath, and choose File > Export objects as GeoJSON.",
    "_seg.npy": "Cellpose's pickle, which could run code. In Cellpose, choose File > Save masks as PNG/tif.",
}


def open_annotation(
    path: Path,
    slide: Header,
    classes: Classes,
    task: Task = "regions",
    *,
    predicted: bool = False,
    tissue: np.ndarray | None = None,
    channel: int | None = None,
) -> Annotation:
    """A mask or a file of drawn objects, for the slide with this header.

    `predicted` says that a program made it. With `tissue`, as `Slide.tissue` gives it, the glass outside every polygon
    stays ignored. `channel` picks one of a mask's several planes. Cells need the header's `mpp` to be right.
    """
    _refuse_unread(path)
    return reading_of(task).open(AnnotationSource(path, slide, classes, predicted, tissue, channel))


def why_unread(path: Path) -> str | None:
    """For a format that is known and not read: what it is, and how to export from its program."""
    for ending, what in UNREAD.items():
        if path.name.lower().endswith(ending) and (path.suffix.lower() != ".npy" or _is_pickle(path)):
            return f"{path} cannot be read: it is {what}"
    return None


def _refuse_unread(path: Path) -> None:
    if reason := why_unread(path):
        raise UserError(reason)


def _is_pickle(path: Path) -> bool:
    with path.open("rb") as file:
        return b"'|O'" in file.read(128)


def annotation_stem(path: Path) -> str:
    """The name without all its endings, as in `a.geojson.gz` and `a.ome.tif.xml`."""
    return ENDINGS.sub("", path.stem)


def codes_in(path: Path, slide: Header, task: Task = "regions") -> Counter[Code]:
    """A file's codes or class names, with their numbers of pixels or objects."""
    _refuse_unread(path)
    return reading_of(task).codes_in(path, slide)
