"""manifest.csv, as people and spreadsheets save it."""

import csv
import difflib
import io
import itertools
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import get_args

from histobench.cohort.cases import Case, Split
from histobench.cohort.pairing import NO_IMAGES
from histobench.errors import UserError, suggestion
from histobench.labels import Task, reading_of
from histobench.labels.opening import RASTERS
from histobench.spreadsheets import as_csv

MAX_BYTES = 2**26
TITLE_ROWS = 100
REQUIRED = ("image", "annotation", "patient")
OPTIONAL = ("site", "mpp", "split")
READER = "annotation_"
"""How the column of another reader begins."""
SPLIT_WORDS: dict[str, Split] = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
FOLDER_SPLITS: dict[str, Split] = SPLIT_WORDS | {"tr": "train", "ts": "test"}
"""With nnU-Net's."""
ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+", re.I)
"""How a spreadsheet writes a long number."""

Rows = list[tuple[int, list[str]]]
"""Each with the number of its line."""


def read_manifest(path: Path, may_lack_annotation: bool = False) -> tuple[tuple[Case, ...], tuple[str, ...]]:
    """The cases, and what is wrong with any row that is not among them."""
    header, rows = _read(path)
    _check_header(path, header, rows)
    cases = []
    problems = []
    readers = _reader_columns(header, rows)
    for line, cells in rows:
        try:
            if any(cells[len(header) :]):
                raise UserError("it has more cells than the header. Put quotes around a value that holds a comma.")
            row = dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
            cases.append(_case(path.parent, row, readers, may_lack_annotation))
        except UserError as error:
            problems.append(f"{path}, line {line}: {error}")
    if not rows:
        raise UserError(f"{path} lists no cases.")
    return tuple(cases), tuple(problems)


def manifest_text(root: Path, cases: Sequence[Case], columns: Sequence[Mapping[str, str]] = ()) -> str:
    """With the optional columns that some case has. `columns` gives more for each case, and counts first."""

    def path(file: Path | None) -> str:
        if file is None:
            return ""
        return re.sub(r"^(?=[-=+@\s])", "./", file.relative_to(root).as_posix())  # so that it is no formula

    optional = [column for column in OPTIONAL if any(getattr(case, column) for case in cases)]
    rows = [
        {"image": path(case.image), "annotation": path(case.annotation)}
        | {READER + name: path(file) for name, file in case.readers}
        | {column: getattr(case, column) for column in ("patient", *optional)}
        | dict(columns[index] if columns else {})
        for index, case in enumerate(cases)
    ]
    header = list(dict.fromkeys([*REQUIRED, *(column for row in rows for column in row)]))
    return as_csv(header, ([row.get(column) for column in header] for row in rows))


def read_column(path: Path, column: str) -> dict[str, str]:
    """Each case's value, by its name. Values that differ only in letter case are spelt alike."""
    header, rows = _read(path)
    title = column.strip().casefold()
    if title not in header:
        raise UserError(f"{path} has no column '{column}'. {suggestion(title, header)}")
    if header.count(title) > 1:
        raise UserError(f"{path} has two columns named '{column}'.")
    return _column(header, rows, title)


def read_own_columns(path: Path) -> dict[str, dict[str, str]]:
    """As `read_column`, for each column that the user has added."""
    header, rows = _read(path)
    own = [title for title in header if title and title not in REQUIRED + OPTIONAL and header.count(title) == 1]
    own = [title for title in own if title not in _reader_columns(header, rows)]
    return {title: _column(header, rows, title) for title in own}


def _reader_columns(header: list[str], rows: Rows) -> list[str]:
    """They name files, which a column such as `annotation_date` does not."""
    tables = [suffix for task in get_args(Task) for suffix in reading_of(task).table_suffixes]
    endings = (*RASTERS, *NO_IMAGES, *tables)

    def names_files(title: str) -> bool:
        return any(cell.lower().endswith(endings) for cell in _column(header, rows, title).values())

    return [title for title in header if re.sub("[ -]", "_", title).startswith(READER) and names_files(title)]


def _column(header: list[str], rows: Rows, title: str) -> dict[str, str]:
    values = {}
    spellings = dict[str, str]()
    for row in (dict(zip(header, cells, strict=False)) for _, cells in rows):
        value = unicodedata.normalize("NFC", re.sub(r"^'(?=[-=+@])", "", row.get(title, "")))  # as `as_csv` guards it
        values[row.get("image", "").replace("\\", "/")] = spellings.setdefault(value.casefold(), value)
    return values


def _read(path: Path) -> tuple[list[str], Rows]:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES // 2**20} MB for a manifest.")
    try:
        return _table(path, path.read_text(encoding="utf-8-sig"))
    except (UnicodeDecodeError, csv.Error) as error:
        raise UserError(f"{path} cannot be read ({error}). Save it as 'CSV UTF-8'.") from None


def _table(path: Path, text: str) -> tuple[list[str], Rows]:
    """The header is the first row that names the required columns, and it tells the delimiter."""
    lines = io.StringIO(text).readlines()
    for delimiter, (skipped, line) in itertools.product(",;\t", enumerate(lines[:TITLE_ROWS])):
        titles = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        header = [title.strip().casefold() for title in titles]
        if set(REQUIRED) <= set(header):
            reader = csv.reader(lines[skipped + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
            rows, number = [], skipped + 2
            try:
                for row in reader:
                    rows.append((number, [cell.strip() for cell in row]))
                    number = skipped + 2 + reader.line_num
            except csv.Error as error:
                raise UserError(f"{path}, line {number}: a quote is not closed where it should be ({error}).") from None
            return header, [(number, cells) for number, cells in rows if any(cells)]
    raise UserError(f"{path} has no header row with the columns {', '.join(REQUIRED)}.")


def _check_header(path: Path, header: list[str], rows: Rows) -> None:
    """Other columns are the user's own, but a split or a pixel size under another name must not pass for one."""
    for column in (*REQUIRED, *OPTIONAL, *_reader_columns(header, rows)):
        if header.count(column) > 1:
            raise UserError(f"{path} has two columns named '{column}'.")
    for index, column in enumerate(header):
        words = {cells[index].casefold() for _, cells in rows if index < len(cells)} - {""}
        if difflib.get_close_matches(column, ["split"], cutoff=0.75) or (words and words <= SPLIT_WORDS.keys()):
            meant = "split"
        elif column.startswith("mpp"):
            meant = "mpp"
        else:
            continue
        if meant not in header and column not in REQUIRED:
            raise UserError(f"{path} has a column '{column}' but none named '{meant}'. Rename it.")


def _case(root: Path, row: dict[str, str], reader_columns: Sequence[str], may_lack_annotation: bool) -> Case:
    for column in "image", "patient":
        if not row[column]:
            raise UserError(f"'{column}' is empty.")
    if not (row["annotation"] or may_lack_annotation):
        raise UserError("'annotation' is empty. Only where a biomarker has a `column` may a case have none.")
    readers = {title: row[title].replace("\\", "/") for title in reader_columns if row[title]}
    if ROUNDED.fullmatch(row["patient"]):
        raise UserError(f"a spreadsheet has rounded the patient to {row['patient']}. Format that column as text.")
    split = row.get("split", "").casefold()
    if "split" in row and split not in SPLIT_WORDS:
        raise UserError(f"the split is '{row['split']}'. Write train, val or test.")
    image, annotation = (row[column].replace("\\", "/") for column in ("image", "annotation"))
    return Case(
        name=image,
        image=_file(root, image),
        annotation=_file(root, annotation) if annotation else None,
        patient=unicodedata.normalize("NFC", row["patient"]),
        mpp=_mpp(row["mpp"]) if row.get("mpp") else None,
        site=unicodedata.normalize("NFC", row.get("site", "")),
        split=SPLIT_WORDS.get(split),
        readers=tuple((title[len(READER) :], _file(root, cell)) for title, cell in readers.items()),
    )


def _file(root: Path, name: str) -> Path:
    """macOS stores an accent apart from its letter, and a keyboard types them as one."""
    spellings = [] if name.isascii() else [name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))]
    return root / next((each for each in spellings if (root / each).exists()), name)


def _mpp(cell: str) -> float:
    try:
        if math.isfinite(mpp := float(cell.replace(",", "."))):
            return mpp
    except ValueError:
        pass
    raise UserError(f"mpp is '{cell}'. Write the pixel size in µm as a number, such as 0.25.")
