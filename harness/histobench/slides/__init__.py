"""Pixels from any image or slide, at a stated µm/px."""

from histobench.slides.boxes import Box, Size, nearest, pick, read_mirrored, read_padded, rounded_up
from histobench.slides.headers import Header, checked_mpp, contradict, is_valid_mpp, read_header
from histobench.slides.images import open_image, sixteen_bits
from histobench.slides.overviews import overview_of
from histobench.slides.pixel_cache import PixelCache
from histobench.slides.scanners import read_rgb
from histobench.slides.shifts import SHIFTS
from histobench.slides.slide import ArraySlide, Slide
from histobench.slides.stains import STAIN_VECTORS, density, remixed, with_residual
from histobench.slides.tiffs import TiffPyramid, open_tiff
from histobench.slides.unread import is_zarr, why_unread_slide
