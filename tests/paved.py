"""Slides of any size, paved with a few tiles of tissue. They serve for timing, and say nothing about accuracy."""

import imagecodecs
import numpy as np
import tifffile

from scenes import SHARED, load
from slow_tile_cnn import tissue

TILE, PAVER = 256, 1024


def pavers(count=12):
    """Real regions where there are any, and else the phantom."""
    real = [
        rgb[:PAVER, :PAVER]
        for rgb in map(load, sorted(SHARED.glob("tiger/images/*"))[: 2 * count])
        if min(rgb.shape[:2]) >= PAVER
    ]
    return real[:count] or [tissue(PAVER)]


def write_slide(path, width, height, mpp):
    """JPEG tiles at two levels, as a scanner writes them."""
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for shrink in 1, 4:
            count = PAVER // shrink // TILE
            squares = [
                each[::shrink, ::shrink].reshape(count, TILE, count, TILE, 3).swapaxes(1, 2) for each in pavers()
            ]
            jpegs = [
                [[imagecodecs.jpeg8_encode(tile.copy(), level=80) for tile in row] for row in square]
                for square in squares
            ]
            shape = height // shrink, width // shrink
            places = np.ndindex(*(-(-side // TILE) for side in shape))
            tiff.write(
                (jpegs[(y // count * 7 + x // count) % len(jpegs)][y % count][x % count] for y, x in places),
                shape=(*shape, 3),
                dtype="uint8",
                tile=(TILE, TILE),
                compression="jpeg",
                photometric="ycbcr",
                resolution=(1e4 / mpp / shrink,) * 2,
                resolutionunit="CENTIMETER",
                subfiletype=int(shrink > 1),
                metadata=None,
            )
    return path
