"""A report as a page and as CSV."""

import base64
import math
from pathlib import Path
from typing import Any

from histobench.api import Report
from histobench.board.page.html import templates
from histobench.ownership import OwnFiles
from histobench.spreadsheets import as_csv

HEADINGS = {
    "s_per_mm2": "Seconds per mm²",
    "std": "Standard deviation",
    "p": "p",
    "p_holm": "p, corrected (Holm)",
    "low": "95% interval from",
    "high": "95% interval to",
}
WORDS = {"f1": "F1", "iou": "IoU", "auroc": "AUROC", "aji": "AJI", "pq": "PQ", "dice": "Dice"}
UNITS = {"s": "seconds", "px": "pixels", "um": "µm", "mm2": "mm²", "mb": "MB"}


def write_report(folder: Path, report: Report) -> Path:
    """The first table is report.csv, and any other is named by its number. Returns the page."""
    files = OwnFiles(folder)
    tables = {
        title: (list(dict.fromkeys(key for row in rows for key in row)), rows) for title, rows in report.tables.items()
    }
    for index, (columns, rows) in enumerate(tables.values()):
        name = f"report-{index + 1}.csv" if index else "report.csv"
        files.write(name, as_csv(columns, ([row.get(column) for column in columns] for row in rows)))
    pictures = {title: base64.b64encode(png).decode() for title, png in report.pictures.items()}
    page = templates().get_template("report.html")
    return files.write(
        "report.html", page.render(report=report, tables=tables, pictures=pictures, cell=cell, heading=heading)
    )


def heading(column: str) -> str:
    """A column's name in words. A key that can be typed, such as `method.lr`, stays as it is."""
    if "." in column or column in HEADINGS:
        return HEADINGS.get(column, column)
    words = [WORDS.get(word, word) for word in column.split("_")]
    if len(words) > 1 and words[-1] in UNITS:
        words[-1] = f"({UNITS[words[-1]]})"
    text = " ".join(words)
    return text[:1].upper() + text[1:]


def cell(value: Any) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if math.isnan(value):
        return ""
    if 0 < abs(value) < 1e-3:
        return f"{value:.1e}"
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3f}"
