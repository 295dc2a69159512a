"""Pixels from an image, at a stated µm/px."""

from histobench.slides.boxes import Box, Size, nearest, read_mirrored
from histobench.slides.images import open_image, read_rgb
from histobench.slides.slide import Slide

__all__ = ["Box", "Size", "Slide", "nearest", "open_image", "read_mirrored", "read_rgb"]
