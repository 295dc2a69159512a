"""A table of text, and how it is written as Markdown and LaTeX. In both, a user's text stays text."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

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


@dataclass(frozen=True)
class Table:
    """The first `labels` columns are aligned left, and so are those whose titles are in `wordy`."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    labels: int = 1
    wordy: Sequence[str] = ()

    @property
    def numeric(self) -> list[bool]:
        return [index >= self.labels and title not in self.wordy for index, title in enumerate(self.header)]


def number(value: float | None, decimals: int = 3) -> str:
    return "" if value is None else f"{value:.{decimals}f}"


def with_interval(value: float | None, low: float | None, high: float | None) -> str:
    return number(value) + ("" if low is None else f" [{low:.2f}, {high:.2f}]")


def as_markdown(tables: Sequence[Table]) -> str:
    parts = []
    for table in tables:
        header, *body = ([markdown(cell) for cell in line] for line in (table.header, *table.rows))
        lines = [header, ["--:" if numeric else "---" for numeric in table.numeric], *body]
        parts += [f"## {markdown(table.title)}", "\n".join(f"| {' | '.join(line)} |" for line in lines)]
        parts += ["\n".join(f"- {markdown(note)}" for note in table.notes)] * bool(table.notes)
    return "\n\n".join(parts) + "\n"


def as_latex(tables: Sequence[Table]) -> str:
    """A whole document, whose `table` environments can be pasted into a paper that loads booktabs and graphicx."""
    lines = [r"\documentclass{article}", r"\usepackage[T1]{fontenc}", r"\usepackage[margin=15mm,landscape]{geometry}"]
    lines += [r"\usepackage{booktabs,graphicx}", r"\begin{document}"]
    for table in tables:
        for first in range(0, len(table.rows), LATEX_PAGE_ROWS):
            cells = [table.header, *table.rows[first:][:LATEX_PAGE_ROWS]]
            header, *body = (" & ".join(map(_latex, line)) + r" \\" for line in cells)
            caption = " ".join([table.title + (" (continued)." if first else "."), *table.notes])
            layout = "".join("r" if numeric else "l" for numeric in table.numeric)
            lines += [r"\begin{table}", r"\centering", rf"\caption{{{_latex(caption)}}}", r"\medskip"]
            lines += [
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                rf"\begin{{tabular}}{{{layout}}}",
            ]
            lines += [r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}}", r"\end{table}"]
            lines += [r"\clearpage"]
    return "\n".join([*lines, r"\end{document}"]) + "\n"


def markdown(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]|~$#!]", r"\\\g<0>", " ".join(text.split()))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _latex(text: str) -> str:
    """pdfLaTeX has no fonts for most scripts, so a sign that it cannot set is given by its code point."""
    words = unicodedata.normalize("NFC", " ".join(text.split()))
    settable = re.sub(LATEX_UNSETTABLE, lambda sign: f"U+{ord(sign[0]):04X}", words)
    return settable.translate(LATEX_ESCAPES).replace("--", "-{}-")
