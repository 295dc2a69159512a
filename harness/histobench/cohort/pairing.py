"""Which files of a folder are images, and which annotation belongs to each."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from histobench.labels import POLYGON_SUFFIXES, Task, annotation_stem, reading_of, why_unread
from histobench.labels.opening import RASTERS, SLIDES
from histobench.labels.readers.drawings import as_coco, blamed_on_drawing
from histobench.labels.readers.mask_files import ARRAY_SUFFIXES
from histobench.slides import is_zarr

NO_IMAGES = POLYGON_SUFFIXES + ARRAY_SUFFIXES


def whole_word(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{'|'.join(patterns)})(?![a-z])", re.I)


MASK_WORD = whole_word(
    r"masks?|labels?|gt|ground[ _-]?truths?|ann(?:otations?|ots?|o)|(?-i:anns?)|seg(?:mentations?|s)?",
    r"inst(?:_map|ances?)?",
)
TOOLS = r"instanseg|stardist|cellpose|hover_?net|cellvit"
PREDICTION_WORD = whole_word(r"pred(?:ictions?|icted|s)?|outputs?|results?|cp_masks?", TOOLS)
ROLE_WORD = whole_word(MASK_WORD.pattern, r"images?|imgs?|rgbs?|slides?|wsis?")
NNUNET_FOLDER = re.compile("imagesT[rs]")


def pair_files(root: Path, task: Task = "regions") -> tuple[dict[Path, Path], list[Path]]:
    """Each image's annotation, and all the other files.

    Partners have the same name but for words such as `mask`. Where names repeat, their folders must agree too.
    """
    files = files_under(root)
    no_images = NO_IMAGES + reading_of(task).table_suffixes
    suffixes = RASTERS + SLIDES + no_images
    readable = [path for path in files if path.suffix.lower() in suffixes and not why_unread(root / path)]
    stems = Counter(map(bare_stem, readable))

    def folders_and_stem(path: Path) -> tuple[str, ...]:
        folders = [bare_folder(part, task) for part in path.parts[:-1]]
        return *filter(None, folders), bare_stem(path)

    pairs = _paired_by(folders_and_stem, readable, no_images)
    twins = [path for path in _unpaired(readable, pairs) if stems[bare_stem(path)] == 2]
    pairs |= _paired_by(bare_stem, twins, no_images)
    pairs |= _in_coco_files(root, _unpaired(readable, pairs))
    return dict(sorted(pairs.items())), _unpaired(files, pairs)


def _paired_by(key: Callable[[Path], object], files: list[Path], no_images: tuple[str, ...]) -> dict[Path, Path]:
    """Where just two files have one key, the one that looks more like a mask is the annotation."""
    groups = defaultdict(list)
    for path in files:
        groups[key(path)].append(path)
    pairs = {}
    for group in groups.values():
        image, annotation = min(group, key=_mask_likeness), max(group, key=_mask_likeness)
        is_prediction = len(PREDICTION_WORD.findall(str(annotation))) > len(PREDICTION_WORD.findall(str(image)))
        if len(group) == 2 and image != annotation and image.suffix.lower() not in no_images and not is_prediction:
            pairs[image] = annotation
    return pairs


def _unpaired(files: list[Path], pairs: Mapping[Path, Path]) -> list[Path]:
    paired = {*pairs, *pairs.values()}
    return [path for path in files if path not in paired]


def namesakes(left: Collection[Path], pairs: Mapping[Path, Path]) -> list[list[Path]]:
    """Three or more files of one name, some without a partner. A reader's name may follow, as in `a_reader1`."""
    files = sorted({*left, *pairs, *pairs.values()})
    stems = {path: bare_stem(path) for path in files if path.suffix.lower() in RASTERS + SLIDES + NO_IMAGES}
    groups = defaultdict(list)
    known = set(stems.values())
    for path, stem in stems.items():
        shorter = stem.rpartition(" ")[0]
        groups[shorter if path in left and shorter in known else stem].append(path)
    return [group for group in groups.values() if len(group) > 2 and any(path in left for path in group)]


def files_under(root: Path) -> list[Path]:
    """Without those that are hidden, and without the parts of a MIRAX slide. A Zarr folder counts as one file."""
    files = []
    for folder, folders, names in os.walk(root, followlinks=True):
        names += [name for name in folders if is_zarr(Path(folder, name))]
        whole = set(names)
        folders[:] = [
            name for name in folders if not (name.startswith((".", "__MACOSX")) or {name, f"{name}.mrxs"} & whole)
        ]
        files += [Path(folder, name).relative_to(root) for name in names if not name.startswith(".")]
    return sorted(files)


def bare_folder(name: str, task: Task = "regions") -> str:
    """Its name without the words that say what kind of file it holds."""
    filler = whole_word("dir|jpeg", reading_of(task).mask_folder_word)  # of mmsegmentation's folders, and of VOC's
    return _bare(filler.sub("", _spaced(name)))


def _in_coco_files(root: Path, files: list[Path]) -> dict[Path, Path]:
    """An image that two of them list has no partner."""
    images = [path for path in files if path.suffix.lower() in RASTERS + SLIDES]
    listings = defaultdict(list)
    for path in files:
        if images and as_coco(root / path):
            for image in images:
                if is_listed_in(root / path, root / image):
                    listings[image].append(path)
    return {image: paths[0] for image, paths in listings.items() if len(paths) == 1}


def is_listed_in(path: Path, image: Path) -> bool:
    with blamed_on_drawing(path):
        return bool((coco := as_coco(path)) and coco.entry_of(image))


def bare_stem(path: Path) -> str:
    return _bare(case_stem(path))


def case_stem(path: Path) -> str:
    """Without the number that nnU-Net gives an image's channel."""
    stem = annotation_stem(path)
    return re.sub(r"_\d{4}$", "", stem) if NNUNET_FOLDER.fullmatch(path.parent.name) else stem


def _bare(name: str) -> str:
    return " ".join(re.split(r"[\s_.-]+", unicodedata.normalize("NFC", ROLE_WORD.sub("", name)).casefold())).strip()


def _spaced(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=JPEG)(?=I)", " ", name)


def mask_words(path: Path) -> int:
    return len(MASK_WORD.findall(_spaced(str(path))))


def _mask_likeness(path: Path) -> tuple[bool, int, bool]:
    suffix = path.suffix.lower()
    return suffix not in RASTERS + SLIDES, mask_words(path), suffix not in (*SLIDES, ".jpg", ".jpeg")
