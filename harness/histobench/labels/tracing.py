"""The outlines of numbered patches of pixels, compiled."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True)
def trace(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The corners (x, y) of every ring, the ring of each corner, and the patch of each ring, whose first is its shell.

    `patches` numbers 4-connected patches, within a rim of 0. A ring keeps its patch on the right. Where the patch
    touches itself at a corner the ring crosses over, so no ring touches itself and every polygon is valid.
    """
    traced = np.zeros(patches.shape, np.bool_)
    corners, owners = [0][:0], [0][:0]
    for top in range(1, patches.shape[0] - 1):
        for left in range(1, patches.shape[1] - 1):
            patch = patches[top, left]
            if not patch or patches[top - 1, left] == patch or traced[top, left]:
                continue
            x, y, dx, dy = left, top, 1, 0
            while True:
                if dx == 1:
                    traced[y, x] = True
                x, y = x + dx, y + dy
                turns_left = patches[y + (dy - dx - 1) // 2, x + (dx + dy - 1) // 2] == patch
                if turns_left or patches[y + (dy + dx - 1) // 2, x + (dx - dy - 1) // 2] != patch:
                    dx, dy = (dy, -dx) if turns_left else (-dy, dx)
                    corners.extend((x - 1, y - 1, len(owners)))
                if x == left and y == top and dx == 1:
                    break
            owners.append(int(patch))
    table = np.array(corners).reshape(-1, 3)
    return table[:, :2], table[:, 2], np.array(owners)
