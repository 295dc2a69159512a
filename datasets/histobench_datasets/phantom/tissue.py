"""Tissue drawn as amounts of haematoxylin and eosin, then stained and scanned.

What makes it hard: tumour differs from stroma mostly by its nuclei, whose size varies by patient; benign glands
and lymphocytes are as dark as tumour; and the outlines wander a little, as drawn ones do.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

MPP = 0.5
IGNORED, TUMOUR, STROMA, LYMPHOCYTES, GLAND, FAT = range(6)
CODE_OF = np.array([IGNORED, TUMOUR, STROMA, LYMPHOCYTES, STROMA, STROMA], np.uint8)


@dataclass(frozen=True)
class Site:
    """The optical density in RGB of one unit of each stain, and the scanner's blur."""

    haematoxylin: tuple[float, float, float]
    eosin: tuple[float, float, float]
    blur_px: float


SITES = {
    "A": Site((0.62, 0.78, 0.36), (0.12, 0.80, 0.40), 0.7),
    "B": Site((0.72, 0.78, 0.30), (0.14, 0.62, 0.24), 0.9),
    "C": Site((0.50, 0.76, 0.44), (0.20, 1.00, 0.56), 1.0),
}


@dataclass(frozen=True)
class Population:
    """The nuclei of one kind of tissue. `stain` is their amount of haematoxylin."""

    name: str
    spacing_um: float
    radius_um: float
    elongation: float
    stain: float


class Nucleus(NamedTuple):
    """`ellipse` is as OpenCV takes one: its centre, its axes and its angle."""

    name: str
    ellipse: tuple[tuple[int, int], tuple[float, float], float]


@dataclass(frozen=True)
class Region:
    haematoxylin: np.ndarray
    eosin: np.ndarray
    codes: np.ndarray
    nuclei: np.ndarray
    """Each one's number, or 0."""
    cells: list[Nucleus]


def draw_region(size_px: int, rng: np.random.Generator) -> Region:
    kinds = _layout(size_px, rng)
    fibres = _noise(size_px, 3, rng, stretch=10)
    cytoplasm = _blur(np.isin(kinds, (TUMOUR, GLAND)), 2)
    haematoxylin = 0.08 + cytoplasm * rng.uniform(0.05, 0.22) + 0.04 * _noise(size_px, 60, rng)
    eosin = 0.48 + 0.14 * fibres * (1 - cytoplasm) - 0.06 * cytoplasm + 0.07 * _noise(size_px, 50, rng)
    nuclei, numbers, cells = _nuclei(kinds, rng)
    haematoxylin += nuclei * (1 + 0.22 * _noise(size_px, 1.2, rng))
    tissue = _blur(kinds != FAT, 1)
    codes = _outlined(CODE_OF[kinds], rng)
    eosin = (eosin * (1 - 0.4 * (nuclei > 0))).clip(0)
    return Region(haematoxylin.clip(0) * tissue, eosin * tissue, codes, numbers, cells)


def photograph(region: Region, site: str, rng: np.random.Generator) -> np.ndarray:
    """(size, size, 3) uint8. Each slide departs a little from its site's stains."""
    stains = np.array([SITES[site].haematoxylin, SITES[site].eosin]) * rng.uniform(0.85, 1.15, (2, 1))
    light = 246 * np.exp(-np.dstack([region.haematoxylin, region.eosin]) @ stains)
    return (_blur(light, SITES[site].blur_px) + rng.normal(0, 2, light.shape)).clip(0, 255).astype(np.uint8)


def _layout(size_px: int, rng: np.random.Generator) -> np.ndarray:
    def patches(scale_um: float, share: float) -> np.ndarray:
        field = _noise(size_px, scale_um, rng) + 0.25 * _noise(size_px, scale_um / 3, rng)
        return field > np.quantile(field, 1 - share)

    kinds = np.full((size_px, size_px), STROMA, np.uint8)
    kinds[patches(90, 0.15) & (_noise(size_px, 22, rng) > -0.4)] = FAT
    kinds[patches(100, 0.2) & (_noise(size_px, 18, rng) > 0.1)] = GLAND
    kinds[patches(90, rng.uniform(0.05, 0.25))] = LYMPHOCYTES
    kinds[patches(rng.uniform(60, 140), rng.uniform(0.1, 0.45))] = TUMOUR
    return kinds


def _nuclei(kinds: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, list[Nucleus]]:
    grade = rng.uniform(0, 1)
    stromal = Population("stromal", 24, 2.4, 2.8, 1.1)
    populations = [
        (TUMOUR, Population("tumour", 10 + 2.5 * grade, 3.2 + 1.4 * grade, 1.3, 1.15 - 0.3 * grade)),
        (GLAND, Population("gland", 8.5, 3.0, 1.25, 1.15)),
        (LYMPHOCYTES, Population("lymphocyte", 8.5, 2.4, 1.05, 1.7)),
        (STROMA, stromal),
        (STROMA, Population("lymphocyte", 34, 2.4, 1.05, 1.7)),
        (TUMOUR, Population("lymphocyte", 40, 2.4, 1.05, 1.7)),
    ]
    stain, numbers = np.zeros(kinds.shape, np.float32), np.zeros(kinds.shape, np.uint16)
    drawn: list[Nucleus] = []
    grain = rng.uniform(0, 180)
    for kind, cells in populations:
        spacing = cells.spacing_um / MPP
        lattice = np.mgrid[0 : len(kinds) : spacing, 0 : len(kinds) : spacing].reshape(2, -1).T
        centres = (lattice + rng.normal(0, 0.22 * spacing, lattice.shape)).clip(0, len(kinds) - 1).astype(int)
        for y, x in centres[kinds[tuple(centres.T)] == kind].tolist():
            diameter = 2 * cells.radius_um / MPP * rng.lognormal(0, 0.18 if kind == TUMOUR else 0.08)
            axes = diameter * cells.elongation**0.5, diameter / cells.elongation**0.5
            angle = rng.normal(grain, 15) if cells is stromal else rng.uniform(0, 180)
            cv2.ellipse(stain, ((x, y), axes, angle), (cells.stain * rng.uniform(0.75, 1.25),), -1)
            cv2.ellipse(numbers, ((x, y), axes, angle), (len(drawn) % 65_535 + 1,), -1)
            drawn.append(Nucleus(cells.name, ((x, y), axes, angle)))
    return stain, numbers, drawn


def _outlined(codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The labels with outlines that are off by a few µm, and one unlabelled corner."""
    size_px = len(codes)
    y, x = np.indices(codes.shape)
    rows, columns = ((axis + 5 * _noise(size_px, 25, rng)).clip(0, size_px - 1).astype(int) for axis in (y, x))
    return np.where(x + y < rng.uniform(0, 0.3) * size_px, np.uint8(IGNORED), codes[rows, columns])


def _noise(size_px: int, scale_um: float, rng: np.random.Generator, stretch: float = 1) -> np.ndarray:
    """Smooth noise of about unit variance, with features of `scale_um`, drawn out in a random direction."""
    side = int(1.5 * size_px * MPP / scale_um) + 4
    turn = cv2.getRotationMatrix2D((size_px / 2, size_px / 2), rng.uniform(0, 180), 1.0)
    to_coarse = (turn + np.array([0, 0, size_px / 4])) * np.array([[MPP / scale_um / stretch], [MPP / scale_um]])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    coarse = rng.standard_normal((side, side), np.float32)
    return cv2.warpAffine(coarse, to_coarse, (size_px, size_px), flags=flags, borderMode=cv2.BORDER_REFLECT)


def _blur(image: np.ndarray, sigma_px: float) -> np.ndarray:
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma_px)
