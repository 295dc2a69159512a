"""A scale bar on a picture of a slide."""

import math
from typing import Any


def add_scale_bar(axes: Any, width_px: int, mpp: float) -> None:
    """A round length of up to a quarter of the picture, whose pixels are `mpp` µm."""
    from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

    most_um = width_px * mpp / 4
    power = 10.0 ** math.floor(math.log10(most_um))
    length_um = power * max(factor for factor in (1, 2, 5) if factor == 1 or factor * power <= most_um)
    label = f"{length_um / 1000:g} mm" if length_um >= 1000 else f"{length_um:g} µm"
    bar = AnchoredSizeBar(
        axes.transData, length_um / mpp, label, "lower left", 0.4, 0.6, 3, size_vertical=width_px / 200
    )
    axes.add_artist(bar)
