"""Pixels from any image or slide, at a stated µm/px."""

from histobench.slides.boxes import Box, Size, nearest, pick, read_mirrored, read_padded
from histobench.slides.densities import density, remixed
from histobench.slides.headers import Header, believable, checked_mpp, read_header
from histobench.slides.images import open_image, read_rgb
from histobench.slides.kept import Kept
from histobench.slides.shifts import SHIFTS
from histobench.slides.slide import Slide
from histobench.slides.tiffs import TiffPyramid, open_tiled

__all__ = [
    "SHIFTS",
    "Box",
    "Header",
    "Kept",
    "Size",
    "Slide",
    "TiffPyramid",
    "believable",
    "checked_mpp",
    "density",
    "nearest",
    "open_image",
    "open_tiled",
    "pick",
    "read_header",
    "read_mirrored",
    "read_padded",
    "read_rgb",
    "remixed",
]
