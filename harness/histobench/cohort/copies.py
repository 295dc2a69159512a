"""One image under two names: saved again, resized, flipped or turned."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from histobench.files import cached, content_digest
from histobench.slides import Box, Slide

HASH_SIDE, BAND_BITS = 16, 16
MAX_DISTANCE = 40
"""Of a hash's 256 bits. Those of unrelated images differ in about 128."""
MAX_IN_BAND, MAX_CANDIDATES = 32, 3
"""So that even a data set of look-alikes takes the same work for each image."""
BLANK = 1.0
"""The most that the grey of a blank image varies about a smooth shading, in levels from 0 to 255."""
DETAIL_PX = 512
MIN_CORRELATION = 0.85


def perceptual_hashes(slide: Slide) -> list[str]:
    """Of the image and of its seven flips and turns. A blank image has none."""
    import imagehash

    small = cv2.resize(_grey(slide), (4 * HASH_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    if _detail(small, 4).std() <= BLANK:
        return []
    return [str(imagehash.phash(Image.fromarray(each), HASH_SIDE)) for each in _turns(small)]


class HashIndex[T]:
    """Hashes that differ in few bits agree in some band of bits, so only those that share a band are compared."""

    def __init__(self) -> None:
        self._bands: dict[tuple[int, str], list[tuple[int, T]]] = defaultdict(list)

    def add(self, own: str, item: T) -> None:
        for band in _bands(own):
            if len(self._bands[band]) < MAX_IN_BAND:
                self._bands[band].append((int(own, 16), item))

    def near(self, hashes: Sequence[str], distance: int = MAX_DISTANCE) -> list[T]:
        """The nearest first."""
        found = []
        for own in hashes:
            number = int(own, 16)
            for band in _bands(own):
                found += [((number ^ other).bit_count(), item) for other, item in self._bands.get(band, ())]
        near = sorted((each for each in found if each[0] <= distance), key=lambda each: each[0])
        return list(dict.fromkeys(item for _, item in near))


def is_copy(path: Path, other: Path) -> bool:
    """Whether their fine detail agrees, under some flip or turn."""

    def compare() -> bool:
        small, large = sorted((_grey(Slide(each, 1)) for each in (path, other)), key=np.size)
        turned = (cv2.resize(each, small.shape[::-1], interpolation=cv2.INTER_AREA) for each in _turns(large))
        own = _detail(small, 2)
        return any(
            cv2.matchTemplate(own, _detail(each, 2), cv2.TM_CCOEFF_NORMED)[0, 0] > MIN_CORRELATION for each in turned
        )

    return cached(path, ["copy of", content_digest(other)], compare)


def _bands(own: str) -> Iterator[tuple[int, str]]:
    return ((start, own[start : start + BAND_BITS // 4]) for start in range(0, len(own), BAND_BITS // 4))


def _grey(slide: Slide) -> np.ndarray:
    mpp = slide.thumbnail_mpp(DETAIL_PX)
    return cv2.cvtColor(slide.read(Box(0, 0, *slide.size_at(mpp)), mpp), cv2.COLOR_RGB2GRAY)


def _detail(grey: np.ndarray, coarse_px: float) -> np.ndarray:
    """Without the finest grain, which JPEG changes, and without broad shapes, which two images can share."""
    fine, coarse = (cv2.GaussianBlur(grey.astype(np.float32), (0, 0), sigma) for sigma in (0.7, coarse_px))
    return fine - coarse


def _turns(image: np.ndarray) -> Iterator[np.ndarray]:
    return (np.ascontiguousarray(np.rot90(each, turns)) for each in (image, image.T) for turns in range(4))
