"""Whose images these are. That is stated, by a barcode, a flag or a sheet, and never guessed."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from histobench.cohort.manifest import FOLDER_SPLITS
from histobench.cohort.pairing import bare_folder
from histobench.errors import UserError
from histobench.labels import annotation_stem
from histobench.words import amount

BARCODE = re.compile(r"TCGA-([0-9A-Z]{2})-[0-9A-Z]{4}", re.I)
GROUPINGS_SHOWN = 8

NameByImage = dict[Path, str]
"""For some of the images."""


def by_barcode(images: Sequence[Path], group: int = 0) -> NameByImage:
    """The patient, or as group 1 the site."""
    return {image: found[group].upper() for image in images if (found := BARCODE.search(image.as_posix()))}


def by_flag(images: Sequence[Path], flag: str | None) -> NameByImage:
    """`flag` is `file`, `folder` or a pattern. The two words yield to a barcode."""
    if flag == "file":
        stems = {image: annotation_stem(image) for image in images}
        repeated = len({stem.casefold() for stem in stems.values()}) < len(images)
        own = {image: image.with_name(stem).as_posix() for image, stem in stems.items()} if repeated else stems
        return own | by_barcode(images)
    if flag == "folder":
        folders = _folders(images)
        if any(len(parts) > 1 for parts in folders.values()):
            raise UserError(
                f"The images lie in folders within folders, so --patient folder is ambiguous. {how_to_state(images)}"
            )
        return {image: parts[0] for image, parts in folders.items() if parts} | by_barcode(images)
    return by_pattern(images, flag) if flag else {}


def by_pattern(images: Sequence[Path], text: str) -> NameByImage:
    """Its first group, in the file's name or else in its path."""
    try:
        pattern = re.compile(text)
    except re.error as error:
        raise UserError(f"'{text}' is not a valid regular expression: {error}.") from None
    found = {image: pattern.search(image.name) or pattern.search(image.as_posix()) for image in images}
    return {image: name for image, match in found.items() if match and (name := match[min(1, pattern.groups)])}


def split_up(stated: NameByImage, patients: NameByImage) -> list[str]:
    """Those who are one patient in `stated`, but several in `patients`."""
    names = defaultdict(set)
    for image, name in stated.items():
        names[name].add(patients[image].casefold())
    return [name for name, own in names.items() if len(own) > 1]


def how_to_state(images: Sequence[Path]) -> str:
    """The likely groupings, each with its flag."""
    choices: dict[tuple[int, ...], str] = {}
    for flag in _likely_flags(images):
        names = by_flag(images, flag)
        counts = Counter(names.values())
        if len(names) < len(images) or (len(counts) == 1 and flag != "file"):
            continue
        example = "each image is a patient of its own" if flag == "file" else _largest_patient(names)
        numbers = {name: index for index, name in enumerate(counts)}
        grouping = tuple(numbers[names[image]] for image in images)
        choices.setdefault(grouping, f"--patient {shlex.quote(flag):24} {amount(len(counts), 'patient')}: {example}")
    listed = [*list(choices.values())[:GROUPINGS_SHOWN], f"--sheet {'FILE':26} your own table of files and patients"]
    return "\n  ".join(["Say which images are of one patient, with the flag that is true of them:", *listed])


def _largest_patient(names: NameByImage) -> str:
    patient, count = Counter(names.values()).most_common(1)[0]
    own = [image.name for image, name in names.items() if name == patient]
    more = f" and {count - 2} more" if count > 2 else ""
    return f"'{patient}' has {', '.join(own[:2])}{more}"


def _likely_flags(images: Sequence[Path]) -> Iterator[str]:
    folders = _folders(images)
    if all(len(parts) == 1 for parts in folders.values()):
        yield "folder"
    yield "file"
    for depth, part in enumerate(images[0].parts[:-1]):
        if part in folders[images[0]]:
            yield f"^(?:[^/]+/){{{depth}}}([^/]+)/" if depth else "^([^/]+)/"
    for word in dict.fromkeys(re.findall(r"([A-Za-z]+[_-]?)\d", annotation_stem(images[0]))):
        yield rf"({word}\d+)"
    yield from (r"^([^_ .]+)", r"^([^_ .-]+)", r"^(.+?) \[", r"^([^_]+_[^_.]+)", r"^(.+)[_-]", r"_([^_.]+)\.")


def _folders(images: Sequence[Path]) -> Mapping[Path, list[str]]:
    """Those of each image that could be a patient's: not named for a split or a kind of file, nor shared by all."""
    common = set.intersection(*(set(image.parts[:-1]) for image in images))

    def may_be_patient(folder: str) -> bool:
        return folder not in common and bare_folder(folder) not in ("", *FOLDER_SPLITS)

    return {image: list(filter(may_be_patient, image.parts[:-1])) for image in images}
