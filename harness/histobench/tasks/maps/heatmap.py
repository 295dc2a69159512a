"""The target's score, over the slide's thumbnail."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from histobench.api import Box, Size, Slide
from histobench.labels import Piece
from histobench.labels.annotation import span
from histobench.slides import nearest
from histobench.tasks.maps.scale_bar import add_scale_bar

SIDE_PX = 1400
COLOURS = {"viridis": "viridis", "grey": "gray", "jet": "jet"}
OPACITY = 0.6


class Heatmap:
    """It keeps only the scores under the thumbnail's pixels."""

    def __init__(self, slide: Slide, own_size: Size) -> None:
        self._slide = slide
        self._mpp = slide.thumbnail_mpp(SIDE_PX)
        self._size = slide.size_at(self._mpp)
        self._rows, self._columns = nearest(Box(0, 0, *self._size), self._size, own_size)
        self._scores = np.zeros(self._size[::-1], np.float32)

    def add(self, piece: Piece) -> None:
        assert piece.scores is not None
        rows, columns = self._rows // piece.cell_px - piece.box.y, self._columns // piece.cell_px - piece.box.x
        down, across = span(rows, 0, piece.box.height), span(columns, 0, piece.box.width)
        scores = piece.scores[np.ix_(rows[down], columns[across])]
        self._scores[down, across] = np.maximum(self._scores[down, across], scores)

    def save(self, path: Path, title: str, target: str, threshold: float | None, colours: str) -> None:
        """Where the score is 0, as on glass, the thumbnail shows plain."""
        from matplotlib.figure import Figure

        width, height = (12 * side / max(self._size) for side in self._size)
        figure = Figure((max(4, width) + 1.6, max(3, height) + 0.6), layout="compressed")
        rgb = self._slide.read(Box(0, 0, *self._size), self._mpp)
        bar = draw_scores(figure.subplots(), title, rgb, self._mpp, self._scores, 1, colours)
        bar.set_label(f"Score for {target}" + (f" (threshold {threshold:g})" if threshold else ""), parse_math=False)
        if threshold:
            bar.ax.axhline(threshold, color="black")
        figure.savefig(path, format="png", dpi=110, pil_kwargs={"compress_level": 1})


def draw_scores(
    axes: Any, title: str, rgb: np.ndarray, mpp: float, scores: np.ndarray, highest: float, colours: str
) -> Any:
    """Draw scores from 0 to `highest` over a thumbnail, which is changed. Returns their colour bar."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize

    axes.imshow(_overlaid(rgb, scores / highest, colours), interpolation="none")
    axes.set_axis_off()
    axes.set_title(title, parse_math=False)
    add_scale_bar(axes, rgb.shape[1], mpp)
    scale = ScalarMappable(Normalize(0, highest), COLOURS[colours])
    return axes.figure.colorbar(scale, ax=axes, alpha=OPACITY, aspect=30, pad=0.02)


def _overlaid(rgb: np.ndarray, scores: np.ndarray, colours: str) -> np.ndarray:
    """It changes `rgb`. matplotlib would take a second to colour and to blend the scores."""
    from matplotlib import colormaps

    table = colormaps[COLOURS[colours]](np.linspace(0, 1, 256), bytes=True)[:, None, :3].copy()
    coloured = cv2.applyColorMap(cv2.convertScaleAbs(scores, alpha=255), table)
    return cv2.copyTo(cv2.addWeighted(coloured, OPACITY, rgb, 1 - OPACITY, 0), (scores > 0).view(np.uint8), rgb)
