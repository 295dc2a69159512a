"""The density of each class of cells, over the slide's thumbnail."""

import math
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np

from histobench.api import Box, Cells, Slide
from histobench.tasks.maps.heatmap import draw_scores

SIDE_PX = 700
PANEL_IN = 5
COLUMNS = 3
SIGMA_UM = 50
"""The density is smoothed by a Gaussian of this, or of a thumbnail's pixel if that is larger."""


class DensityMap:
    def __init__(self, slide: Slide, classes: int) -> None:
        self._slide = slide
        self._mpp = slide.thumbnail_mpp(SIDE_PX)
        self._size = slide.size_at(self._mpp)
        self._counts = np.zeros((classes, self._size.height, self._size.width), np.float32)

    def add(self, cells: Cells) -> None:
        """In the slide's own pixels."""
        places = cells.centres * np.divide(self._size, self._slide.size)
        columns, rows = places.clip(0, np.subtract(self._size, 1)).astype(int).T
        np.add.at(self._counts, (cells.labels, rows, columns), 1)

    def save(self, path: Path, title: str, names: Mapping[int, str], colours: str) -> None:
        """A panel for each of `names`, which are by label. Where no cell is near, the thumbnail shows plain."""
        from matplotlib.figure import Figure

        rgb = self._slide.read(Box(0, 0, *self._size), self._mpp)
        across, down = min(COLUMNS, len(names)), math.ceil(len(names) / COLUMNS)
        width, height = (max(2, PANEL_IN * side / max(self._size)) for side in self._size)
        figure = Figure((across * (width + 1.1), down * (height + 0.4) + 0.4), layout="compressed")
        figure.suptitle(title, parse_math=False)
        for number, (label, name) in enumerate(names.items(), 1):
            per_mm2 = self._per_mm2(label)
            highest = max(1, float(per_mm2.max()))
            axes = figure.add_subplot(down, across, number)
            draw_scores(axes, name, rgb.copy(), self._mpp, per_mm2, highest, colours).set_label("Cells per mm²")
        figure.savefig(path, format="png", dpi=110, pil_kwargs={"compress_level": 1})

    def _per_mm2(self, label: int) -> np.ndarray:
        """Of tissue, so that the glass beside a narrow biopsy does not dilute it."""
        tissue = cv2.resize(self._slide.tissue.astype(np.float32), self._size, interpolation=cv2.INTER_AREA)
        counts, areas = (
            cv2.GaussianBlur(each, (0, 0), max(1, SIGMA_UM / self._mpp), borderType=cv2.BORDER_REFLECT)
            for each in (self._counts[label], tissue)
        )
        per_mm2 = counts / areas.clip(0.01) * 1e6 / self._mpp**2
        return per_mm2 * ((per_mm2 >= 1) & (tissue >= 0.5))
