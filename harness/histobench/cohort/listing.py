"""The rows of a first manifest: each image with its annotation, patient, site and split."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from histobench.cohort.cases import Case, Split
from histobench.cohort.manifest import FOLDER_SPLITS, manifest_text
from histobench.cohort.pairing import bare_folder
from histobench.cohort.patients import NameByImage, by_barcode, by_flag, by_pattern, how_to_state, split_up
from histobench.cohort.readers import AnnotationsByReader
from histobench.cohort.sheets import Row, Sheet, manifest_columns, read_sheets
from histobench.errors import UserError
from histobench.words import amount


def draft_manifest(
    root: Path,
    pairs: Mapping[Path, Path | None],
    readers: AnnotationsByReader,
    patient: str | None,
    site: str | None,
    sheet: Path | None,
) -> tuple[str, list[str]]:
    """The manifest's text, and remarks on it. A flag counts before the sheet, and the sheet before a barcode."""
    images = list(pairs)
    barcodes = by_barcode(images)
    if sheet:
        match = _from_sheet(sheet, images, patient)
        flagged, from_sheet, columns = match.flagged, match.stated, match.columns
    else:
        flagged, from_sheet, columns = by_flag(images, patient), {}, {}
    patients = barcodes | from_sheet | flagged
    if unknown := [image for image in images if image not in patients]:
        unused_titles = [] if from_sheet else list(next(iter(columns.values()), {}))
        raise UserError(f"{_on_unknown(unknown, patient, unused_titles)} {how_to_state(images)}")
    sites = by_pattern(images, site) if site else by_barcode(images, 1)
    if site and (unknown := [image for image in images if image not in sites]):
        raise UserError(f"--site '{site}' finds nothing in {unknown[0]}, so nothing was written.")
    splits = _splits(images)
    cases = [
        Case(
            image.as_posix(),
            root / image,
            annotation and root / annotation,
            patients[image],
            None,
            sites.get(image, ""),
            splits.get(image),
            readers=tuple((name, root / path) for name, path in readers.get(image, {}).items()),
        )
        for image, annotation in pairs.items()
    ]
    own = [dict(columns.get(image, {})) for image in images]
    if site:
        for row in own:
            row.pop("site", None)
    count = len({name.casefold() for name in patients.values()})
    remarks = [f"These are the images of {amount(count, 'patient')}.", *_on_splits(cases)]
    remarks += [
        f"WARNING: the images of '{name}' have been given to several patients, which makes the scores too high."
        for name in split_up(barcodes, patients) + split_up(from_sheet, patients)
    ]
    if sheet and (missing := [str(image) for image in images if image not in columns]):
        remarks.append(f"{sheet} has no row for {len(missing)} of the images, such as {missing[0]}.")
    return manifest_text(root, cases, own), remarks


def _on_unknown(images: Sequence[Path], flag: str | None, titles: Sequence[str]) -> str:
    """These images have no patient. One of the sheet's `titles` may be the patient's."""
    cause = f"--patient '{flag}' finds nothing in" if flag else "No patient is stated for"
    others = f" and {len(images) - 1} more" if len(images) > 1 else ""
    message = f"{cause} {images[0]}{others}, so nothing was written."
    if titles:
        listed = ", ".join(f"'{title}'" for title in titles)
        message += f" If one of the sheet's columns ({listed}) is the patient, name it with --patient."
    return message


class _Match(NamedTuple):
    """What one sheet says of the images: their patients by the flag and by its column, and their other columns."""

    sheet: Sheet
    title: str | None
    flagged: NameByImage
    stated: NameByImage
    columns: dict[Path, Row]


def _from_sheet(path: Path, images: Sequence[Path], patient: str | None) -> _Match:
    matches = [_match(sheet, images, patient) for sheet in read_sheets(path)]
    best = max(matches, key=lambda each: (len(each.columns), len(each.stated)), default=None)
    if not (best and best.columns):
        raise UserError(
            f"No column of {path} names the images, such as {images[0].name}, or their patients. Give it a column of "
            f"file names and one titled 'patient', or state the patients with --patient. {how_to_state(images)}"
        )
    best.sheet.check(best.title)
    for other in matches:
        agrees = other.stated.items() <= best.stated.items() and other.columns.keys() <= best.columns.keys()
        if other.sheet.tab and not agrees:
            raise UserError(
                f"The tabs '{best.sheet.tab}' and '{other.sheet.tab}' of {path} both list images, and they differ. "
                "Put all cases on one tab, with a name of their own for each patient, and hide or delete the others."
            )
    return best


def _match(sheet: Sheet, images: Sequence[Path], patient: str | None) -> _Match:
    """The flag may name a column."""
    title = sheet.patient_title(patient)
    names_column = title and title.casefold() == (patient or "").casefold()
    flagged = {} if names_column else by_flag(images, patient)
    rows = max(sheet.by_file(images), sheet.by_patient(by_barcode(images) | flagged, title), key=len)
    stated = {image: row[title] for image, row in rows.items() if title and row[title]}
    return _Match(sheet, title, flagged, stated, {image: manifest_columns(row, title) for image, row in rows.items()})


def _splits(images: Sequence[Path]) -> dict[Path, Split]:
    """By the folders' names. Where all is `train`, nothing has been held out yet."""
    words = ((image, bare_folder(part)) for image in images for part in image.parts[-2::-1])
    splits = {image: FOLDER_SPLITS[word] for image, word in words if word in FOLDER_SPLITS}
    return {} if set(splits.values()) == {"train"} and len(splits) == len(images) else splits


def _on_splits(cases: Sequence[Case]) -> list[str]:
    if not any(case.split for case in cases):
        return []
    splits = Counter(case.split or "none yet" for case in cases)
    counted = ", ".join(f"{count} {split}" for split, count in splits.items())
    remarks = [f"The folders' names give the split: {counted}."]
    if "train" in splits and "val" not in splits:
        remarks.append("TO DO: in manifest.csv, move some of the training patients to val.")
    return remarks
