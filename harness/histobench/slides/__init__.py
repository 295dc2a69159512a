"""Pixels from an image, at a stated µm/px."""

from histobench.slides.boxes import Box, Size, nearest, read_mirrored, read_padded
from histobench.slides.images import open_image, read_rgb
from histobench.slides.shifts import SHIFTS
from histobench.slides.slide import Slide

__all__ = ["SHIFTS", "Box", "Size", "Slide", "nearest", "open_image", "read_mirrored", "read_padded", "read_rgb"]
