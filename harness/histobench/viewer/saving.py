"""What the viewer saves: its panels as a figure, and a case's errors for QuPath."""

import io
import math
import tempfile
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ImageColor

from histobench.api import Box, Slide, UserError
from histobench.labels.writers.files import geojson, properties_of
from histobench.labels.writers.outlines import numbered_areas
from histobench.labels.writers.regions import write_regions
from histobench.tasks.maps.scale_bar import add_scale_bar
from histobench.tasks.overlays import Overlay
from histobench.viewer.cases import tissue_of
from histobench.viewer.drawing import painted
from histobench.viewer.maps import numbers_in

PANEL_PX, PANEL_IN, DPI = 1200, 4, 300
LEGEND_LETTERS = 52
"""So many fit under a panel."""

Panel = tuple[str, Overlay | None]


def figure(
    slide: Slide, box: Box, panels: Sequence[Panel], opacity: float, outline: bool, caption: str, kind: str
) -> bytes:
    """`box` counts the slide's own pixels. No case or patient is named."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    from histobench.board.figures.sheets import STYLE

    if not (box := box.clipped(Box(0, 0, *slide.size))).area:
        raise UserError("No part of the slide is in view.")
    mpp = slide.mpp * max(box.width, box.height) / PANEL_PX
    tissue_mpp = max(mpp, slide.mpp)  # overlays are drawn finer than that, so that their outlines stay thin
    rgb = tissue_of(slide, box.scaled(slide.size, slide.size_at(tissue_mpp)), tissue_mpp)
    extent = 0, box.width, box.height, 0
    grid = slide.size_at(mpp)
    across = len(panels) if len(panels) < 4 else math.ceil(len(panels) / 2)
    down = math.ceil(len(panels) / across)
    lines = max(_legend_layout(overlay)[2] for _, overlay in panels)
    height_in = PANEL_IN * min(1.5, box.height / box.width) + 0.8 + 0.18 * lines
    with rc_context(STYLE):
        drawn = Figure((PANEL_IN * across, height_in * down), DPI, layout="constrained")
        for number, (title, overlay) in enumerate(panels, 1):
            axes = drawn.add_subplot(down, across, number)
            axes.imshow(rgb, extent=extent, interpolation="none")
            if overlay:
                rgba = painted(overlay, box.scaled(slide.size, grid), grid, outline).copy()
                rgba[..., 3] = rgba[..., 3] * opacity
                axes.imshow(rgba, extent=extent, interpolation="none")
                _add_legend(axes, overlay)
            add_scale_bar(axes, box.width, slide.mpp)
            axes.set_title(textwrap.fill(title, 45))
            axes.set_axis_off()
        if caption:
            drawn.suptitle(textwrap.fill(caption, 55 * across), size=9)
        drawn.savefig(file := io.BytesIO(), format=kind, bbox_inches="tight")
    return file.getvalue()


def errors_geojson(slide: Slide, errors: Overlay, are_objects: bool) -> bytes:
    """What was missed or falsely found, along the edges of the pixels that were scored."""
    size = errors.map.size
    xs, ys = (np.arange(count + 1) * side / count for count, side in zip(size, slide.size, strict=True))
    labelled = errors.labelled or Box(0, 0, *size)
    with tempfile.TemporaryDirectory() as folder:
        with geojson(path := Path(folder, "errors"), slide.header.origin) as features:
            for layer, key in list(zip(errors.layers, errors.legend, strict=True))[1:]:

                def read(box: Box, channel: int = layer.channel) -> np.ndarray:
                    if not box.clipped(labelled).area:
                        return np.zeros((box.height, box.width), np.uint8)
                    values = errors.map.read(box, size)
                    return numbers_in(values, channel) if are_objects else (values[..., channel] > 0).view(np.uint8)

                kind = "detection" if are_objects else "annotation"
                properties = properties_of(kind, key.name, ImageColor.getrgb(key.colour))
                if are_objects:
                    for area in numbered_areas(read, labelled, xs, ys):
                        features.add(area, properties)
                else:
                    write_regions(features, read, xs, ys, {1: properties})
        return path.read_bytes()


def _legend_layout(overlay: Overlay | None) -> tuple[list[str], int, int]:
    """Its names, and the columns and lines that they take under a panel."""
    names = [textwrap.fill(key.name, LEGEND_LETTERS) for key in overlay.legend] if overlay else []
    columns = max(1, min(3, LEGEND_LETTERS // (max(map(len, names), default=0) + 4)))
    return names, columns, math.ceil(sum(name.count("\n") + 1 for name in names) / columns)


def _add_legend(axes: Any, overlay: Overlay) -> None:
    from matplotlib.cm import ScalarMappable
    from matplotlib.patches import Patch

    if overlay.legend:
        marks = [Patch(facecolor=key.colour, edgecolor="black", linewidth=0.5) for key in overlay.legend]
        names, columns, _ = _legend_layout(overlay)
        style = {"frameon": False, "fontsize": 8, "handlelength": 1, "columnspacing": 1, "borderpad": 0}
        axes.legend(marks, names, loc="upper left", bbox_to_anchor=(0, 0), ncols=columns, **style)
    else:
        bar = axes.inset_axes((0, -0.06, 0.5, 0.03))
        axes.figure.colorbar(ScalarMappable(cmap="viridis"), bar, orientation="horizontal").ax.tick_params(labelsize=8)
