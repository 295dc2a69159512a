"""Which files of a folder are images, and which annotation belongs to each."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

from histobench.labels import POLYGON_SUFFIXES, annotation_stem

RASTERS = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp")
SLIDES = (".svs", ".ndpi", ".mrxs", ".scn", ".bif", ".vms", ".svslide", ".czi", ".dcm")
MASK_WORD = r"masks?|labels?|gt|ground[ _-]?truths?|annotations?|annots?|anno|segmentations?|segs?"
IMAGE_WORD = r"images?|imgs?|rgbs?|slides?|wsis?"


def pair_files(root: Path) -> tuple[dict[Path, Path], list[Path]]:
    """Each image's annotation, and the files that have no partner or several.

    Partners have the same name but for words such as `mask`. Where names repeat, their folders must agree too.
    """
    found = (
        Path(folder, name).relative_to(root) for folder, _, names in os.walk(root, followlinks=True) for name in names
    )
    files = sorted(path for path in found if path.suffix.lower() in RASTERS + SLIDES + POLYGON_SUFFIXES)
    left = [path for path in files if not any(part.startswith((".", "__MACOSX")) for part in path.parts)]
    pairs: dict[Path, Path] = {}
    stems = Counter(_bare(annotation_stem(path)) for path in left)
    keys: list[Callable[[Path], object]] = [
        lambda path: (*filter(None, map(_bare, path.parts[:-1])), _bare(annotation_stem(path))),
        lambda path: stem if stems[stem := _bare(annotation_stem(path))] == 2 else path,
    ]
    for key in keys:
        groups = defaultdict(list)
        for path in left:
            groups[key(path)].append(path)
        for group in groups.values():
            image, annotation = min(group, key=_mask_likeness), max(group, key=_mask_likeness)
            if len(group) == 2 and image != annotation and image.suffix.lower() not in POLYGON_SUFFIXES:
                pairs[image] = annotation
        paired = {*pairs, *pairs.values()}
        left = [path for path in left if path not in paired]
    return dict(sorted(pairs.items())), left


def _word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])", re.I)


def _bare(name: str) -> str:
    return " ".join(re.split(r"[\s_.-]+", _word(f"{MASK_WORD}|{IMAGE_WORD}").sub("", name).casefold())).strip()


def _mask_likeness(path: Path) -> tuple[bool, int, bool]:
    suffix = path.suffix.lower()
    return (
        suffix in POLYGON_SUFFIXES,
        len(_word(MASK_WORD).findall(str(path))),
        suffix not in (*SLIDES, ".jpg", ".jpeg"),
    )
