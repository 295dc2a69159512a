"""The board as CSV, Markdown and LaTeX. In each, a user's text stays text."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

from histobench.board.rows import Row, columns_of
from histobench.board.summary import Summary
from histobench.entries import Entry
from histobench.spreadsheets import as_csv

NAMES = ("method", "augment", "variant", "name")
LATEX_PAGE_ROWS = 25
LATEX_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*`"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\^{}",
        "~": r"\~{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
LATEX_UNSETTABLE = r"[^ -~¡-ž–—‘’“”†]|[ĦħĸĿŀŉŦŧ]"  # noqa: RUF001


def board_csv(summaries: Sequence[Summary]) -> str:
    rows = [row for summary in summaries for row in summary.all_rows]
    columns = columns_of(rows)
    return as_csv(columns, ([row.get(column) for column in columns] for row in rows))


def patients_csv(summaries: Sequence[Summary]) -> str:
    lines = (
        [*_names(row), patient, score]
        for entry, row in _ranked(summaries)
        for patient, score in entry.scores_by("patient").items()
    )
    return as_csv(["board", *NAMES, "patient", "score"], lines)


def pairs_csv(summaries: Sequence[Summary]) -> str:
    header = ["board", *NAMES, *(f"other_{key}" for key in NAMES)]
    return as_csv([*header, "difference", "low", "high", "told_apart"], itertools.chain(*map(_pairs, summaries)))


def board_markdown(summaries: Sequence[Summary]) -> str:
    parts = []
    for summary in summaries:
        lines = [[_markdown(column.title) for column in summary.columns]]
        lines += [["--:" if column.numeric else "---" for column in summary.columns]]
        lines += [[_markdown(column.text(row)) for column in summary.columns] for row in summary.rows]
        table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        parts += [f"## {_markdown(summary.title)}", table, "\n".join(f"- {_markdown(note)}" for note in summary.notes)]
    return "\n\n".join(parts) + "\n"


def board_latex(summaries: Sequence[Summary]) -> str:
    """A whole document, whose `table` environments can be pasted into a paper that loads booktabs and graphicx."""
    lines = [r"\documentclass{article}", r"\usepackage[T1]{fontenc}", r"\usepackage[margin=15mm,landscape]{geometry}"]
    lines += [r"\usepackage{booktabs,graphicx}", r"\begin{document}"]
    for summary in summaries:
        for first in range(0, len(summary.rows), LATEX_PAGE_ROWS):
            cells = [[column.title for column in summary.columns]]
            cells += [
                [column.text(row) for column in summary.columns] for row in summary.rows[first:][:LATEX_PAGE_ROWS]
            ]
            header, *body = (" & ".join(map(_latex, line)) + r" \\" for line in cells)
            caption = " ".join([summary.title + (" (continued)." if first else "."), *summary.notes])
            layout = "".join("r" if column.numeric else "l" for column in summary.columns)
            lines += [r"\begin{table}", r"\centering", rf"\caption{{{_latex(caption)}}}", r"\medskip"]
            lines += [
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                rf"\begin{{tabular}}{{{layout}}}",
            ]
            lines += [r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}}", r"\end{table}"]
            lines += [r"\clearpage"]
    return "\n".join([*lines, r"\end{document}"]) + "\n"


def _ranked(summaries: Sequence[Summary]) -> Iterator[tuple[Entry, Row]]:
    for summary in summaries:
        yield from zip(summary.board.ranked, summary.rows, strict=False)


def _names(row: Row) -> list[str]:
    return [row[key] for key in ("board", *NAMES)]


def _pairs(summary: Summary) -> Iterator[list[Any]]:
    if found := summary.board.comparisons:
        for one, other in itertools.combinations(range(len(found.scores)), 2):
            difference, margin = float(found.differences[one, other]), float(found.margins[one, other])
            names = _names(summary.rows[one]) + _names(summary.rows[other])[1:]
            low, high = max(-1.0, difference - margin), min(1.0, difference + margin)
            yield [*names, difference, low, high, difference > margin]


def _markdown(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]|~$#!]", r"\\\g<0>", " ".join(text.split()))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _latex(text: str) -> str:
    """pdfLaTeX has no fonts for most scripts, so a sign that it cannot set is given by its code point."""
    words = unicodedata.normalize("NFC", " ".join(text.split()))
    settable = re.sub(LATEX_UNSETTABLE, lambda sign: f"U+{ord(sign[0]):04X}", words)
    return settable.translate(LATEX_ESCAPES).replace("--", "-{}-")
