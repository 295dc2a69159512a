"""Another tool's file for each image."""

import difflib
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from histobench.cohort.pairing import (
    NO_IMAGES,
    PREDICTION_WORD,
    bare_folder,
    bare_stem,
    files_under,
    is_listed_in,
    whole_word,
)
from histobench.labels import Task, annotation_stem, reading_of, why_unread
from histobench.labels.opening import RASTERS
from histobench.labels.readers.drawings import as_coco

TRUTH_WORD = whole_word(r"gt|ground[ _-]?truths?|annotations?")
LONGER_NAME = re.compile(r"-[0-9a-f]{8}(?=\.)")
"""What `predict` adds to a stem that is taken."""


class Partners:
    """The masks and files of drawn objects under a folder, for images that lie elsewhere.

    Where some files are named as predictions, those that are named as the truth are passed over.
    """

    def __init__(self, root: Path, task: Task = "regions") -> None:
        suffixes = RASTERS + NO_IMAGES + reading_of(task).table_suffixes
        self._root = root
        self._by_name = defaultdict(list)
        files = [each for each in files_under(root) if each.suffix.lower() in suffixes or why_unread(root / each)]
        has_predictions = any(map(_is_prediction, files))
        is_ours = (root / ".slides").is_dir()
        self._files = [
            each for each in files if _is_prediction(each) or not (has_predictions and TRUTH_WORD.search(str(each)))
        ]
        for path in self._files:
            if is_ours and _has_outlines(root / path):
                continue
            named = path.with_name(LONGER_NAME.sub("", path.name)) if is_ours else path
            self._by_name[_name(named)].append(path)

    def of(self, image: Path) -> list[Path]:
        """The files that fit it best. More than one leave it open."""
        folders = set(map(bare_folder, image.parts[:-1])) - {""}

        def fit(path: Path) -> tuple[bool, int, bool]:
            shared = len(folders & set(map(bare_folder, path.parts[:-1])))
            return not why_unread(self._root / path), shared, len(path.parts) == 1

        found = [path for path in self._by_name[_name(image)] if (self._root / path).resolve() != image.resolve()]
        found = found or [path for path in self._cocos if is_listed_in(self._root / path, image)]
        fits = {path: fit(path) for path in found}
        most = max(fits.values(), default=None)
        best = [path for path in found if fits[path] == most]
        exact = [path for path in best if annotation_stem(path) == annotation_stem(image)]
        is_clear = len({path.parent for path in best}) == 1 and not any(
            _is_prediction(Path(path.name)) or LONGER_NAME.search(path.name) for path in best
        )
        return [self._root / path for path in (exact if exact and is_clear else best)]

    def nearest(self, image: Path) -> Path | None:
        """The file whose name is most like the image's, to show where none fits."""
        names = {path.name: path for path in self._files}
        return next((names[name] for name in difflib.get_close_matches(image.name, names, 1, 0)), None)

    @cached_property
    def _cocos(self) -> list[Path]:
        return [path for path in self._files if as_coco(self._root / path)]


def _has_outlines(path: Path) -> bool:
    """Whether it is a mask that `predict` wrote beside the same prediction's GeoJSON."""
    return path.name.endswith(".mask.tif") and path.with_name(path.name.removesuffix("mask.tif") + "geojson").exists()


def _is_prediction(path: Path) -> bool:
    return bool(PREDICTION_WORD.search(str(path)))


def _name(path: Path) -> str:
    """That of its folder, where the file is only called `image` or `mask`."""
    plain = Path(*(PREDICTION_WORD.sub("_", part) for part in path.parts))
    return bare_stem(plain) or next(filter(None, map(bare_folder, plain.parts[-2::-1])), "")
