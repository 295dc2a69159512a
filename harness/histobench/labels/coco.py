"""COCO's JSON, where one file holds the objects of many images."""

import operator
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Any

import cv2
import numpy as np

from histobench.labels.outlines import traced
from histobench.labels.shapes import Polygon, Shape, polygon_of
from histobench.slides.images import MAX_PIXELS


class Coco:
    def __init__(self, content: dict[str, Any], folder: Path) -> None:
        self._folder = folder
        self._names = {each["id"]: str(each["name"]).strip() for each in content["categories"]}
        self._images: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self._objects = defaultdict(list)
        for each in content["images"]:
            self._images[_path(each).stem].append(each)
        for each in content["annotations"]:
            self._objects[each["image_id"]].append(each)

    def entry_of(self, image: Path) -> dict[str, Any] | None:
        """Of those with the image's stem, the one whose `file_name` ends most like its path."""

        def likeness(entry: dict[str, Any]) -> int:
            return sum(map(operator.eq, _path(entry).parts[::-1], image.parts[::-1]))

        entries = [each for each in self._images.get(image.stem, []) if not self._is_of_another(each, image)]
        most = max(map(likeness, entries), default=0)
        best = [each for each in entries if likeness(each) == most]
        if len(best) > 1:
            raise ValueError(f"it lists {len(best)} images that could be {image}")
        return best[0] if best else None

    def _is_of_another(self, entry: dict[str, Any], image: Path) -> bool:
        """Whether its `file_name`, from the COCO file or from a folder above the image, leads to another file."""
        starts = [self._folder, *(image.absolute().parents if len(_path(entry).parts) > 1 else [])]
        files = [start / _path(entry) for start in starts if (start / _path(entry)).is_file()]
        return bool(files) and all(each.resolve().with_suffix("") != image.resolve().with_suffix("") for each in files)

    def shapes(self, entry: dict[str, Any]) -> list[Shape]:
        """A crowd is many objects."""
        return [
            Shape(self._names[each["category_id"]], _polygons(each.get("segmentation")), is_group=_is_crowd(each))
            for each in self._objects[entry["id"]]
        ]


def _path(entry: dict[str, Any]) -> PurePosixPath:
    return PurePosixPath(entry["file_name"].replace("\\", "/"))


def _is_crowd(annotation: dict[str, Any]) -> bool:
    return bool(annotation.get("iscrowd"))


def _polygons(segmentation: Any) -> tuple[Polygon, ...]:
    if not isinstance(segmentation, dict):
        return tuple(each for ring in segmentation or [] for each in polygon_of(np.reshape(ring, (-1, 2)).tolist()))
    from pycocotools import mask as run_lengths

    height, width = segmentation["size"]
    is_list = isinstance(segmentation["counts"], list)
    if height * width > MAX_PIXELS or (is_list and sum(segmentation["counts"]) != height * width):
        raise ValueError(f"its run lengths do not fit a mask of {width} × {height} px")
    columns = run_lengths.decode(run_lengths.frPyObjects(segmentation, height, width) if is_list else segmentation).T
    y, x, height, width = cv2.boundingRect(columns)
    return traced(np.ascontiguousarray(columns[x : x + width, y : y + height].T), x, y) if width else ()
