"""The rows of a first manifest: each image with its annotation, patient, site and split."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from histobench.cohort.cases import Case, Split
from histobench.cohort.manifest import FOLDER_SPLITS, manifest_text
from histobench.cohort.pairing import bare_folder
from histobench.cohort.patients import Names, by_barcode, by_flag, by_pattern, how_to_state, parted
from histobench.cohort.readers import Readings
from histobench.cohort.sheets import Row, Sheet, manifest_columns, read_sheets
from histobench.errors import UserError


def listed(
    root: Path,
    pairs: Mapping[Path, Path | None],
    readers: Readings,
    patient: str | None,
    site: str | None,
    sheet: Path | None,
) -> tuple[str, list[str]]:
    """The manifest's text, and remarks on it. A flag counts before the sheet, and the sheet before a barcode."""
    images, barcodes = list(pairs), by_barcode(list(pairs))
    flagged, from_sheet, columns = _from_sheet(sheet, images, patient) if sheet else (_flagged(images, patient), {}, {})
    patients = barcodes | from_sheet | flagged
    if unknown := [image for image in images if image not in patients]:
        cause = f"--patient '{patient}' finds nothing in" if patient else "No patient is stated for"
        others = f" and {len(unknown) - 1} more" * (len(unknown) > 1)
        titles = ", ".join(f"'{title}'" for title in next(iter(columns.values()), {}))
        hint = f" If one of the sheet's columns ({titles}) is the patient, name it with --patient." * bool(
            titles and not from_sheet
        )
        raise UserError(f"{cause} {unknown[0]}{others}, so nothing was written.{hint} {how_to_state(images)}")
    sites, splits = by_pattern(images, site) if site else by_barcode(images, 1), _splits(images)
    for image in (image for image in images if site and image not in sites):
        raise UserError(f"--site '{site}' finds nothing in {image}, so nothing was written.")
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
    own = [
        {key: cell for key, cell in columns.get(image, {}).items() if not (site and key == "site")} for image in images
    ]
    remarks = [
        f"These are the images of {len({name.casefold() for name in patients.values()})} patients.",
        *_on_splits(cases),
    ]
    remarks += [
        f"WARNING: the images of '{name}' have been given to several patients, which makes the scores too high."
        for name in parted(barcodes, patients) + parted(from_sheet, patients)
    ]
    if sheet and (missing := [str(image) for image in images if image not in columns]):
        remarks.append(f"{sheet} has no row for {len(missing)} of the images, such as {missing[0]}.")
    return manifest_text(root, cases, own), remarks


def _flagged(images: Sequence[Path], patient: str | None) -> Names:
    return by_flag(images, patient) if patient else {}


class _Match(NamedTuple):
    """What one sheet says of the images: their patients by the flag and by its column, and their other columns."""

    sheet: Sheet
    title: str | None
    flagged: Names
    stated: Names
    columns: dict[Path, Row]


def _from_sheet(path: Path, images: Sequence[Path], patient: str | None) -> tuple[Names, Names, dict[Path, Row]]:
    matches = [_match(sheet, images, patient) for sheet in read_sheets(path)]
    best = max(matches, key=lambda each: (len(each.columns), len(each.stated)), default=None)
    if not (best and best.columns):
        raise UserError(
            f"No column of {path} names the images, such as {images[0].name}, or their patients. Give it a column of "
            f"file names and one titled 'patient', or state the patients with --patient. {how_to_state(images)}"
        )
    best.sheet.check(best.title)
    for other in (each for each in matches if each.sheet.tab):
        if not (other.stated.items() <= best.stated.items() and other.columns.keys() <= best.columns.keys()):
            raise UserError(
                f"The tabs '{best.sheet.tab}' and '{other.sheet.tab}' of {path} both list images, and they differ. "
                "Put all cases on one tab, with a name of their own for each patient, and hide or delete the others."
            )
    return best.flagged, best.stated, best.columns


def _match(sheet: Sheet, images: Sequence[Path], patient: str | None) -> _Match:
    """The flag may name a column."""
    title = sheet.patient_title(patient)
    names_column = title and title.casefold() == (patient or "").casefold()
    flagged = {} if names_column else _flagged(images, patient)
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
    to_do = ["TO DO: in manifest.csv, move some of the training patients to val."] * (
        "train" in splits and "val" not in splits
    )
    return [f"The folders' names give the split: {counted}.", *to_do]
