"""Pixels from any image or slide, at a stated µm/px."""

from histobench.slides.boxes import Box, Size, nearest, pick, read_mirrored, read_padded
from histobench.slides.densities import density, remixed
from histobench.slides.headers import Header, believable, checked_mpp, contradict, read_header
from histobench.slides.images import open_image, sixteen_bits
from histobench.slides.kept import Kept
from histobench.slides.scanners import read_rgb
from histobench.slides.shifts import SHIFTS
from histobench.slides.slide import Slide
from histobench.slides.tiffs import TiffPyramid, open_tiff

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
    "contradict",
    "density",
    "nearest",
    "open_image",
    "open_tiff",
    "pick",
    "read_header",
    "read_mirrored",
    "read_padded",
    "read_rgb",
    "remixed",
    "sixteen_bits",
]
