"""Cells in a table, with a row for each."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

from histobench.api import Header, UserError
from histobench.labels.shapes import Shape

SUFFIXES = (".csv", ".tsv")
MAX_BYTES = 2**29
TITLES = {
    "x": re.compile(r"(centroid|center|centre|pos(ition)?)? ?x( centroid| center| centre)?( px| um)?"),
    "y": re.compile(r"(centroid|center|centre|pos(ition)?)? ?y( centroid| center| centre)?( px| um)?"),
    "class": re.compile(r"class|classification|class name|label|type|cell type|category"),
    "score": re.compile(r"probability|prob|score|confidence"),
    "kind": re.compile(r"object type"),
    "image": re.compile(r"image|image name|file|file ?name|slide"),
}
NO_CLASS = ("id", "object id", "name", "parent", "roi")


def read_table(path: Path, slide: Header, with_scores: bool) -> tuple[list[Shape], tuple[int, int]]:
    """Its points, and the corner that they count from. QuPath's `Centroid X µm` counts from the scanned area's."""
    header, rows = _rows(path)
    columns = _columns(path, header)
    if "image" in columns and len(images := {row[columns["image"]] for _, row in rows}) > 1:
        raise UserError(f"{path} lists the cells of {len(images)} images. Save a table for each image, named after it.")
    if "kind" in columns:  # QuPath lists its annotations among the cells
        rows = [(line, row) for line, row in rows if row[columns["kind"]].casefold() != "annotation"]
    _refuse_what_is_unclear(path, header, columns, [row for _, row in rows])
    across, down = (_pixels_per_unit(path, header[columns[axis]], slide) for axis in "xy")
    shapes = []
    for line, row in rows:
        try:
            point = _number(row[columns["x"]]) * across, _number(row[columns["y"]]) * down
            score = _number(row[columns["score"]] or "1") if "score" in columns and with_scores else 1.0
        except ValueError as error:
            raise UserError(f"{path}, line {line}: {error}.") from None
        name = re.sub(r"^(\d+)\.0+$", r"\1", row[columns["class"]]) if "class" in columns else ""
        shapes.append(Shape(name or None, (), "detection", points=(point,), score=score))
    if len(shapes) > 1 and all(max(shape.points[0]) <= 1 for shape in shapes):
        raise UserError(f"{path} gives its places from 0 to 1. Give them in the image's pixels.")
    return shapes, slide.origin if header[columns["x"]].startswith("centroid x") else (0, 0)


def _refuse_what_is_unclear(path: Path, header: list[str], columns: dict[str, int], rows: list[list[str]]) -> None:
    if {"x", "y", "width", "height"} <= set(header):
        raise UserError(
            f"{path} lists boxes, whose x and y may be a corner. If they are the centre, title them 'centre x' and "
            "'centre y'."
        )
    others = [index for index in range(len(header)) if index not in columns.values() and header[index] not in NO_CLASS]
    worded = [header[index] for index in others if any(re.match(r"[^\W\d_]+", row[index]) for row in rows)]
    if "class" not in columns and worded:
        raise UserError(f"{path} has no column 'class'. Give that title to the one that has it, such as '{worded[0]}'.")
    places = [row[columns[axis]] for row in rows for axis in "xy"]
    grouped = [place for place in places if "," in place]
    if grouped and all(re.fullmatch(r"[1-9]\d?,\d{3}(\.\d*)?", place) for place in grouped):
        raise UserError(f"{path} has the place {grouped[0]}. Write decimals with a point, and no thousands separator.")


def _rows(path: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The titles in plain words, and each row with the number of its line."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_BYTES // 2**20} MB for a table of cells.")
    try:
        text = path.read_text(encoding="utf-8-sig").strip("\r\n ")
        text = re.sub(r"^sep=.\r?\n", "", text)  # Excel's
        delimiter = max(",;\t", key=text.partition("\n")[0].count)
        titles, *rows = list(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)) or [[]]
    except (UnicodeDecodeError, csv.Error) as error:
        raise UserError(f"{path} cannot be read ({error}). Save it as 'CSV UTF-8'.") from None
    header = [" ".join(re.findall(r"[a-z\d]+", title.casefold().replace("μ", "u"))) for title in titles]
    numbered = [(line, [cell.strip() for cell in row]) for line, row in enumerate(rows, 2) if "".join(row).strip()]
    for line, row in numbered:
        if any(row[len(header) :]):
            raise UserError(f"{path}, line {line}: it has more values than the header. Write decimals with a point.")
        row += [""] * (len(header) - len(row))
    return header, numbered


def _columns(path: Path, header: Sequence[str]) -> dict[str, int]:
    columns = {}
    for key, pattern in TITLES.items():
        found = [index for index, title in enumerate(header) if pattern.fullmatch(title)]
        found = [index for index in found if header[index] == key] or found
        if len(found) > 1 and key != "image":
            titles = " and ".join(f"'{header[index]}'" for index in found)
            raise UserError(f"{path} has the columns {titles}. Give the one that counts the title '{key}'.")
        if found:
            columns[key] = found[0]
    if not {"x", "y"} <= columns.keys():
        raise UserError(f"{path} must begin with a header that has the columns x and y in pixels, and class.")
    return columns


def _pixels_per_unit(path: Path, title: str, slide: Header) -> float:
    if not title.endswith(" um"):
        return 1
    if not slide.mpp:
        raise UserError(f"{path} gives its places in µm, and its image states no pixel size. Give it with --mpp.")
    return 1 / slide.mpp


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise ValueError(f"'{text}' is no number") from None
