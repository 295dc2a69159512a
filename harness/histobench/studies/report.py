"""A report as a page and as CSV."""

import base64
import math
from pathlib import Path
from typing import Any

from histobench.api import Report
from histobench.board.page import templates
from histobench.spreadsheets import as_csv
from histobench.store import own_files


def write_report(folder: Path, report: Report) -> Path:
    """The first table is report.csv, and any other is named by its number. Returns the page."""
    files = own_files(folder)
    tables = {
        title: (list(dict.fromkeys(key for row in rows for key in row)), rows) for title, rows in report.tables.items()
    }
    for index, (columns, rows) in enumerate(tables.values()):
        name = f"report-{index + 1}.csv" if index else "report.csv"
        files.write(name, as_csv(columns, ([row.get(column) for column in columns] for row in rows)))
    pictures = {title: base64.b64encode(png).decode() for title, png in report.pictures.items()}
    page = templates().get_template("report.html").render(report=report, tables=tables, pictures=pictures, cell=cell)
    return files.write("report.html", page)


def cell(value: Any) -> str:
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if math.isnan(value):
        return ""
    if 0 < abs(value) < 1e-3:
        return f"{value:.1e}"
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3f}"
