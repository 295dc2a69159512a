"""Whether a map that is smaller than its window is coarser, or shows only the window's centre."""

from collections.abc import Callable

import numpy as np

from histobench.api import UserError

STRIDES = (1, 2, 4, 8, 16, 32)
SMALLEST_CROP_PX = 4
"""A map with a shorter side is a tile classifier's, and stands for the whole window."""


def cropped_px(maps_of: Callable[[np.ndarray], np.ndarray], rows: int, columns: int) -> int:
    """The pixels that the network drops on each side. When its input moves, a coarse map moves less than a crop.

    `maps_of` takes (rows, columns, 3) uint8 to (channels, its own rows, its own columns).
    """
    move_px = max(1, columns // 4 if columns < 4 * STRIDES[-1] else columns // 4 // STRIDES[-1] * STRIDES[-1])
    wide = _patchwork(rows, columns + move_px)
    still = maps_of(wide[:, :columns])
    own_rows, own_columns = still.shape[1:]
    if own_columns >= columns or own_columns < SMALLEST_CROP_PX:
        return 0
    moves = {round(move_px * own_columns / columns): 0}
    for stride in STRIDES:
        lost_px = columns - stride * own_columns
        is_centred = lost_px >= stride and lost_px % 2 == 0 and lost_px == rows - stride * own_rows
        if is_centred and move_px % stride == 0 and move_px // stride < own_columns:
            moves[move_px // stride] = lost_px // 2
    if len(moves) == 1 and abs(round(columns / own_columns) * own_columns - columns) < columns / own_columns:
        return next(iter(moves.values()))
    moved = maps_of(wide[:, move_px:])
    misfit = {move: np.abs(moved[..., : own_columns - move] - still[..., move:]).mean() for move in [0, *moves]}
    best, *others = sorted(misfit, key=misfit.__getitem__)
    if best not in moves or not all(2 * misfit[best] < misfit[move] for move in others):
        raise UserError(
            f"The network gives a map of {own_rows} × {own_columns} for a window of {rows} × {columns} px. Give "
            "method.crop_px=0 if the map covers the whole window, or else the pixels that it crops from each side."
        )
    return moves[best]


def _patchwork(rows: int, columns: int) -> np.ndarray:
    """Light and dark patches in a stain's colours, so that any network's answer varies."""
    rng, (y, x) = np.random.default_rng(0), np.indices((rows, columns))
    darkness = np.mean([rng.random((rows, columns))[y // side, x // side] for side in (5, 13, 29)], axis=0)
    darkness = (3 * darkness - 1).clip(0, 1)[..., None]
    return (245 - darkness * [190, 230, 140] - 10 * rng.random((rows, columns, 3))).astype(np.uint8)
