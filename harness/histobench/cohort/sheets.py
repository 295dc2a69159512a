"""The user's own table of files or patients, from a spreadsheet."""

import contextlib
import csv
import operator
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from histobench.cohort.manifest import MAX_BYTES, OPTIONAL, READER, REQUIRED, ROUNDED
from histobench.cohort.pairing import bare_folder, case_stem
from histobench.errors import UserError
from histobench.labels import annotation_stem

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PATIENT_TITLE = re.compile(r"(patient|participant|subject)[\W_]*(id|no|nr|number|code|barcode|name)?\.?", re.I)
FILE_TITLE = re.compile("file|image|slide|scan|path|wsi", re.I)
NO_VALUE = re.compile(r"#[A-Z/0]+[!?]?|n/a|unknown|\?+|-+", re.I)

GENERAL = "General"
EXACT_DIGITS = 15
"""Excel keeps no more of a number."""

Row = dict[str, str]


class Formatted(str):
    """A number that a workbook may show otherwise, as 007 or P7. `style` is its format, if that can be read."""

    style = ""


@dataclass(frozen=True)
class Sheet:
    """`tab` is its name in a workbook. A title that is `repeated` has a number from its second column on."""

    path: Path
    tab: str
    rows: list[Row]
    repeated: set[str]

    @property
    def titles(self) -> list[str]:
        return list(self.rows[0]) if self.rows else []

    def patient_title(self, named: str | None) -> str | None:
        """The column that the user has named, or else the one whose title says so."""
        found = [title for title in self.titles if title.casefold() == (named or "").casefold()]
        found = found or [title for title in self.titles if PATIENT_TITLE.fullmatch(title)]
        if len(found) > 1:
            raise UserError(
                f"{self.path} has both '{found[0]}' and '{found[1]}'. Name one as the patient: --patient '{found[0]}'."
            )
        return found[0] if found else None

    def check(self, patient_title: str | None) -> None:
        """Refuse what would split or join patients."""
        for title in filter(None, [patient_title, *OPTIONAL]):
            if title.casefold() in self.repeated:
                raise UserError(f"{self.path} has two columns titled '{title}'. Give them different titles.")
        cells = [row[patient_title] for row in self.rows] if patient_title else []
        numbers = {cell: cell.style for cell in cells if isinstance(cell, Formatted)}
        advice = f"Format the column '{patient_title}' as text, and enter its values again."
        for cell in cells:
            if ROUNDED.fullmatch(cell):
                raise UserError(f"{self.path} has the patient {cell}, a number that has been rounded. {advice}")
            if NO_VALUE.fullmatch(cell):
                raise UserError(f"{self.path} has '{cell}' as a patient. State the patient, or leave out that image.")
            if isinstance(cell, Formatted) and cell.style != numbers[cell]:
                raise UserError(f"{self.path} shows the patient {cell} in two formats. {advice}")
            if (number := _number_in(cell)) != cell and number in numbers:
                raise UserError(f"{self.path} has the text {cell} and the number {number} as patients. {advice}")

    def by_file(self, images: Sequence[Path]) -> dict[Path, Row]:
        """Through the column that names the most images, by path, name or stem.

        A column of bare numbers may be a running number, so it needs a fitting title, and no other column that fits.
        """
        by_stem = defaultdict(list)
        for image in images:
            for stem in {annotation_stem(image), case_stem(image)}:
                by_stem[_plain(stem)].append(image)

        def named(cell: str) -> list[Path]:
            *folders, name = _plain(cell).replace("\\", "/").split("/")
            found = [each for each in by_stem.get(annotation_stem(Path(f"{name}.x")), []) if _lies_in(each, folders)]
            found = [each for each in found if _plain(each.name) == name] or found
            return found if len(found) == 1 else []

        matches = {title: [named(row[title]) for row in self.rows] for title in self.titles}
        numbers = {title for title in self.titles if all(_is_number(row[title]) for row in self.rows)}
        texts = {title: found for title, found in matches.items() if title not in numbers and any(found)}
        return self._joined(texts or {title: matches[title] for title in matches if FILE_TITLE.search(title)})

    def by_patient(self, patients: Mapping[Path, str], title: str | None) -> dict[Path, Row]:
        images = defaultdict(list)
        for image, patient in patients.items():
            images[_plain(patient)].append(image)
        titles = [title] if title else self.titles
        return self._joined({each: [images[_plain(row[each])] for row in self.rows] for each in titles})

    def _joined(self, matches: Mapping[str, list[list[Path]]]) -> dict[Path, Row]:
        """`matches` gives, for each column that could be the key, each row's images."""
        counts = {title: len({image for own in found for image in own}) for title, found in matches.items()}
        titles = [title for title in counts if counts[title] == max(counts.values())]
        joined = dict[Path, Row]()
        for title in titles:
            for row, images in zip(self.rows, matches[title], strict=True):
                if any(joined.setdefault(image, row) != row for image in images):
                    keys = " or ".join(f"'{each}'" for each in titles)
                    raise UserError(f"{self.path} has rows that differ for '{row[title]}' under {keys}. Keep one.")
        return joined


def read_sheets(path: Path) -> list[Sheet]:
    """A workbook's visible sheets, or a text file's table under each delimiter."""
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise UserError(f"--sheet {path} must be a CSV or Excel file of up to {MAX_BYTES // 2**20} MB.")
    try:
        return [_sheet(path, tab, cells) for tab, cells in _tables(path)]
    except Exception as error:  # calamine has errors of its own
        raise UserError(f"{path} cannot be read ({error}). Save it as an Excel workbook, or as 'CSV UTF-8'.") from None


def manifest_columns(row: Row, patient_title: str | None) -> Row:
    """`site`, `mpp` and `split` mean what they do in a manifest. A title that the manifest needs gets a prefix."""
    own = {
        title: title.casefold() if title.casefold() in OPTIONAL else title for title in row if title != patient_title
    }
    return {f"sheet_{name}" if _is_taken(name.casefold()) else name: row[title] for title, name in own.items()}


def _is_taken(title: str) -> bool:
    return title in REQUIRED or title.startswith(READER)


def _tables(path: Path) -> Iterator[tuple[str, list[list[str]]]]:
    if path.suffix.lower() in WORKBOOKS:
        from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

        book = CalamineWorkbook.from_path(str(path))
        tells_merged = path.suffix.lower() != ".ods"
        tables = (tab for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet)
        for name in (tab.name for tab in tables if tab.visible == SheetVisibleEnum.Visible):
            tab = book.get_sheet_by_name(name, load_merged_cells=tells_merged)
            merged = tab.merged_cell_ranges if tells_merged else None
            yield name, _cells(tab, merged or [], _formats(path, name))
    else:
        lines = path.read_text("utf-8-sig").splitlines(keepends=True)
        for delimiter in ",;\t":
            yield "", [list(map(_text, row)) for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)]


def _formats(path: Path, tab: str) -> dict[tuple[int, int], str] | None:
    """The cells' number formats, by their places. Only of an .xlsx file can those be read."""
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        return None
    import openpyxl

    with contextlib.closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        book[tab].reset_dimensions()  # some programs state them wrongly
        cells = (cell for row in book[tab].iter_rows() for cell in row if cell.value is not None)
        return {(cell.row - 1, cell.column - 1): cell.number_format for cell in cells}


def _cells(tab: Any, merged: Sequence[Any], formats: dict[tuple[int, int], str] | None) -> list[list[str]]:
    """A cell that is merged over several rows counts in each."""
    cells = [
        [_text(cell, formats.get((down, across), GENERAL) if formats else "") for across, cell in enumerate(row)]
        for down, row in enumerate(tab.to_python(skip_empty_area=False))
    ]
    for (top, left), (bottom, _) in merged:
        for row in cells[top + 1 : bottom + 1]:
            row[left : left + 1] = cells[top][left : left + 1]
    return cells


def _sheet(path: Path, tab: str, cells: list[list[str]]) -> Sheet:
    """The header is the first row that is more than a title."""
    filled = [sum(map(bool, row)) for row in cells]
    first = next((index for index, count in enumerate(filled) if count > max(1, max(filled) / 2)), len(cells))
    header, *rows = cells[first:] or [[]]
    counts, titles = Counter[str](), {}
    for column, title in enumerate(header):
        key = title.casefold()
        counts[key] += 1
        if title:
            titles[column] = f"{title} ({counts[key]})" if counts[key] > 1 else title
    padded = (row + [""] * len(header) for row in rows if any(row))
    named = [{title: row[column] for column, title in titles.items()} for row in padded]
    return Sheet(path, tab, named, {title for title, count in counts.items() if count > 1})


def _text(cell: object, style: str = GENERAL) -> str:
    """A spreadsheet keeps the patient 7 as 7.0."""
    if not isinstance(cell, float | int):
        return str(cell).strip()
    if abs(cell) >= 10**EXACT_DIGITS:
        return f"{cell:E}"
    if style.endswith("%"):
        return f"{100 * cell:.10g}%"
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    if style == GENERAL:
        return text
    number = Formatted(text)
    number.style = style
    return number


def _number_in(cell: str) -> str:
    """As `_text` would give it."""
    found = re.search(r"\d+\.\d+", cell)
    return _text(float(found[0])) if found else re.sub(r"\D", "", cell).lstrip("0")


def _is_number(cell: str) -> bool:
    return not cell or cell.isdecimal()


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _lies_in(image: Path, folders: Sequence[str]) -> bool:
    """Whether one of the two paths ends with the other, but for folders such as `images`."""
    own, stated = ([_plain(each) for each in parts if bare_folder(each)] for parts in (image.parts[:-1], folders))
    return all(map(operator.eq, own[::-1], stated[::-1]))
