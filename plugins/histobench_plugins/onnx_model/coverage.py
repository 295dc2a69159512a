"""Whether a map that is smaller than its window is coarser, or shows only the window's centre."""

from collections.abc import Callable

import numpy as np

from histobench.api import UserError

STRIDES = (1, 2, 4, 8, 16, 32)
MapsOf = Callable[[np.ndarray], np.ndarray]
"""From (rows, columns, 3) uint8 to (channels, its own rows, its own columns)."""


def cropped_px(maps_of: MapsOf, rows: int, columns: int) -> int:
    """The pixels that the network drops on each side. A map that cannot be placed is refused."""
    own_rows, own_columns = maps_of(_patchwork(rows, columns)).shape[1:]
    is_finer = own_columns % columns == 0 and own_rows * columns == own_columns * rows
    if is_finer or (own_rows, own_columns) == (1, 1):  # a tile classifier's answer stands for the whole window
        return 0
    crop_px = _crop_by_movement(maps_of, rows, columns) if own_rows < rows and own_columns < columns else None
    if crop_px is None or (crop_px and not _is_centred(maps_of, rows, columns, crop_px)):
        raise UserError(
            f"The network gives a map of {own_rows} × {own_columns} for a window of {rows} × {columns} px. If the map "
            "covers the whole window, give method.crop_px=0. If it shows the centre, give the pixels that it crops "
            "from each side. No other map can be placed."
        )
    return crop_px


def _crop_by_movement(maps_of: MapsOf, rows: int, columns: int) -> int | None:
    """When the input moves, a coarse map of the whole window moves by fewer cells than a crop does."""
    move_px = max(1, columns // 4 if columns < 4 * STRIDES[-1] else columns // 4 // STRIDES[-1] * STRIDES[-1])
    wide = _patchwork(rows, columns + move_px)
    still = maps_of(wide[:, :columns])
    own_rows, own_columns = still.shape[1:]
    crop_by_move = {}
    if abs(own_rows - own_columns * rows / columns) < 1:
        crop_by_move[round(move_px * own_columns / columns)] = 0
    for stride in STRIDES:
        lost_px = columns - stride * own_columns
        could_be_centred = lost_px >= stride and lost_px % 2 == 0 and lost_px == rows - stride * own_rows
        if could_be_centred and move_px % stride == 0 and move_px // stride < own_columns:
            crop_by_move[move_px // stride] = lost_px // 2
    cell_px = columns / own_columns
    if len(crop_by_move) == 1 and abs(round(cell_px) * own_columns - columns) < cell_px:
        return next(iter(crop_by_move.values()))
    moved = maps_of(wide[:, move_px:])
    misfit = {move: np.abs(moved[..., : own_columns - move] - still[..., move:]).mean() for move in [0, *crop_by_move]}
    best, *others = sorted(misfit, key=misfit.__getitem__)
    return crop_by_move.get(best) if all(2 * misfit[best] < misfit[move] for move in others) else None


def _is_centred(maps_of: MapsOf, rows: int, columns: int, crop_px: int) -> bool:
    """Whether a change in the middle of the window shows in the middle of the map."""
    white = np.full((rows, columns, 3), 240, np.uint8)
    reach_px = max(1, (columns - 2 * crop_px) // 8)
    spotted = white.copy()
    spotted[rows // 2 - reach_px : rows // 2 + reach_px, columns // 2 - reach_px : columns // 2 + reach_px] = 40
    change = np.abs(maps_of(spotted) - maps_of(white)).sum(axis=0)
    offsets = np.argwhere(change >= change.max() / 2).mean(axis=0) - (np.array(change.shape) - 1) / 2
    cell_px = (columns - 2 * crop_px) / change.shape[1]
    return bool(np.abs(offsets).max() * cell_px <= (crop_px + cell_px) / 2)


def _patchwork(rows: int, columns: int) -> np.ndarray:
    """Light and dark patches in a stain's colours, so that any network's answer varies."""
    rng = np.random.default_rng(0)
    y, x = np.indices((rows, columns))
    darkness = np.mean([rng.random((rows, columns))[y // side, x // side] for side in (5, 13, 29)], axis=0)
    darkness = (3 * darkness - 1).clip(0, 1)[..., None]
    return (245 - darkness * [190, 230, 140] - 10 * rng.random((rows, columns, 3))).astype(np.uint8)
