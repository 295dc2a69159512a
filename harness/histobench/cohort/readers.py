"""Several readers' annotations of the same images, told apart by the names of their folders or files."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

from histobench.cohort.pairing import NO_IMAGES, PREDICTION_WORD, bare_folder, bare_stem, mask_words, whole_word
from histobench.errors import UserError, suggestion
from histobench.labels import Task, reading_of
from histobench.labels.opening import RASTERS, SLIDES

READER_WORD = whole_word("readers?|pathologists?|raters?|annotators?|observers?|experts?")
KINDS_OF_MASK = {"class", "object"}

AnnotationsByReader = dict[Path, dict[str, Path]]
"""For each image, its annotations by their readers' names. One in a plain folder such as `masks` has an empty name."""


def find_readings(files: Collection[Path], task: Task) -> AnnotationsByReader:
    """Nothing, unless some image has the annotations of several."""
    suffixes = RASTERS + SLIDES + NO_IMAGES + reading_of(task).table_suffixes
    readable = [each for each in files if each.suffix.lower() in suffixes and not PREDICTION_WORD.search(str(each))]
    images = defaultdict(list)
    for path in filter(is_image, readable):
        images[bare_stem(path)].append(path)
    found: AnnotationsByReader = defaultdict(dict)
    for path in (each for each in readable if not is_image(each)):
        stem, words = bare_stem(path), _words(path)
        namesakes = images.get(stem) or images.get(stem.rpartition(" ")[0], [])
        fitting = [each for each in namesakes if _words(each) <= words]
        if fitting:
            image = max(fitting, key=lambda each: _words(each).total())
            reader = "_".join(words - _words(image))
            if reader not in KINDS_OF_MASK and found[image].setdefault(reader, path) != path:
                return {}
    return dict(found) if any(len(own) > 1 for own in found.values()) else {}


def truth_among(readings: AnnotationsByReader, named: str | None) -> str:
    """The reader whose annotations are trained on and scored against."""
    names = sorted({name for own in readings.values() for name in own})
    if named is None and "" in names:
        return ""
    if named is None:
        raise UserError(
            f"Some images have several annotations, from the readers {', '.join(names)}. Name the one to train on and "
            f"score against, as with --truth {names[0]}. The others become reference rows of the board."
        )
    if (name := "_".join(_words(Path(named, "_")))) not in names:
        raise UserError(f"There is no reader '{named}'. {suggestion(named, filter(None, names))}")
    return name


def other_readers(own: Mapping[str, Path], truth: str) -> dict[str, Path]:
    return {name or "first": path for name, path in sorted(own.items()) if name != truth}


def is_image(path: Path) -> bool:
    return path.suffix.lower() in RASTERS + SLIDES and not (mask_words(path) or READER_WORD.search(str(path)))


def _words(path: Path) -> Counter[str]:
    return Counter(" ".join([*map(bare_folder, path.parts[:-1]), bare_stem(path)]).split())
