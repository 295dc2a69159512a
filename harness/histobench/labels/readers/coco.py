"""COCO's JSON, where one file holds the objects of many images."""

import operator
import re
from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import Any

import cv2
import numpy as np
import shapely
from shapely import affinity

from histobench.labels.shapes import Polygon, Shape, UnreadFormat, polygon_of, polygons_of
from histobench.labels.writers.outlines import traced
from histobench.slides.images import MAX_PIXELS

UPLOAD_MARKS = re.compile(
    r"^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}[-_]|^(?!20\d{6})[0-9a-f]{8}(-|__)|_[a-zA-Z]+\.rf\.\w{32}$"
)
"""What Label Studio and Roboflow add to the stem of an image. A date is none of that."""


class Coco:
    def __init__(self, content: dict[str, Any], folder: Path) -> None:
        self._folder = folder
        self._names = _by_id("categories", [(each["id"], str(each["name"]).strip()) for each in content["categories"]])
        files = _by_id("images", [(each["id"], each["file_name"]) for each in content["images"]])
        self.examples = ", ".join(list(files.values())[:3]) + (" and others" if len(files) > 3 else "")
        self._images: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self._uploads: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self._objects = defaultdict(list)
        for each in content["images"]:
            self._images[_path(each).stem].append(each)
            self._uploads[UPLOAD_MARKS.sub("", _path(each).stem)].append(each)
        for each in content["annotations"]:
            self._objects[str(each["image_id"])].append(each)

    def entry_of(self, image: Path) -> dict[str, Any] | None:
        """Of those with the image's stem, the one whose `file_name` ends most like its path."""

        def likeness(entry: dict[str, Any]) -> int:
            return sum(map(operator.eq, _path(entry).parts[::-1], image.parts[::-1]))

        named = self._images.get(image.stem) or self._uploads.get(image.stem, [])
        entries = [each for each in named if not self._is_of_another(each, image)]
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
            Shape(
                self._names[str(each["category_id"])],
                _polygons(each) or _rectangle(each),
                is_group=bool(each.get("iscrowd")),
                points=_dot(each),
                score=each.get("score", 1.0),
            )
            for each in self._objects[str(entry["id"])]
        ]


def _by_id(kind: str, pairs: list[tuple[Any, str]]) -> dict[str, str]:
    names: dict[str, str] = {}
    for number, name in pairs:
        if (first := names.setdefault(str(number), name)) != name:
            raise UnreadFormat(
                f"a COCO file in which the {kind} '{first}' and '{name}' have the same id, {number}, as after joining "
                "two exports. Keep the exports as separate files."
            )
    return names


def _path(entry: dict[str, Any]) -> PurePosixPath:
    return PurePosixPath(entry["file_name"].replace("\\", "/"))


def _dot(annotation: dict[str, Any]) -> tuple[tuple[float, float], ...]:
    """A dot is saved as one keypoint, or as a box of no size."""
    keypoints = annotation.get("keypoints") or []
    box = annotation.get("bbox") or [0, 0, 1, 1]
    if len(keypoints) == 3 and keypoints[2]:
        return ((keypoints[0], keypoints[1]),)
    return () if keypoints or any(box[2:]) else ((box[0], box[1]),)


def _rectangle(annotation: dict[str, Any]) -> tuple[Polygon, ...]:
    """A drawn rectangle has a box, and no outline. CVAT can turn it about its centre."""
    if any(annotation.get("segmentation") or []) or annotation.get("keypoints") or not annotation.get("bbox"):
        return ()
    x, y, width, height = annotation["bbox"]
    degrees = (annotation.get("attributes") or {}).get("rotation", 0)
    return polygons_of(affinity.rotate(shapely.box(x, y, x + width, y + height), degrees)) if width and height else ()


def _polygons(annotation: dict[str, Any]) -> tuple[Polygon, ...]:
    segmentation = annotation.get("segmentation")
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
