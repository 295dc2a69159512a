"""A table of text, and how it is written as Markdown and LaTeX. In both, a user's text stays text."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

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
    """The first `labels` columns are aligned left, and so are those whose titles are in `wordy`.

    `notes` are for any reader. `remarks` are for whoever keeps the folder, and stay out of a paper's table.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()
    labels: int = 1
    wordy: Sequence[str] = ()
    remarks: Sequence[str] = ()

    @property
    def all_notes(self) -> list[str]:
        return [*self.notes, *self.remarks]

    @property
    def numeric(self) -> list[bool]:
        return [index >= self.labels and title not in self.wordy for index, title in enumerate(self.header)]


def number(value: float | None, decimals: int = 3) -> str:
    return "" if value is None else f"{value:z.{decimals}f}"


def decimals_for(values: Iterable[float | None]) -> int:
    """Three, or as many as give a typical value of another size three significant digits."""
    typical = median([abs(value) for value in values if value] or [1])
    return 3 if 0.01 <= typical <= 1 else max(0, 2 - math.floor(math.log10(typical)))


def with_interval(value: float | None, low: float | None, high: float | None, decimals: int = 3) -> str:
    return number(value, decimals) + ("" if low is None else f" [{number(low, decimals)}, {number(high, decimals)}]")


def heading(title: str, unit: str = "") -> str:
    return title[:1].upper() + title[1:] + (f" ({unit})" if unit else "")


def as_markdown(tables: Sequence[Table]) -> str:
    parts = []
    for table in tables:
        header, *body = ([markdown(cell) for cell in line] for line in (table.header, *table.rows))
        lines = [header, ["--:" if numeric else "---" for numeric in table.numeric], *body]
        parts += [f"## {markdown(table.title)}", "\n".join(f"| {' | '.join(line)} |" for line in lines)]
        if table.all_notes:
            parts.append("\n".join(f"- {markdown(note)}" for note in table.all_notes))
    return "\n\n".join(parts) + "\n"


def as_latex(tables: Sequence[Table]) -> str:
    """A whole document, whose `table` environments can be pasted into a paper that loads booktabs and graphicx."""
    lines = [r"\documentclass{article}", r"\usepackage[T1]{fontenc}", r"\usepackage[margin=15mm,landscape]{geometry}"]
    lines += [r"\usepackage{booktabs,graphicx}", r"\begin{document}"]
    labels = Counter[str]()
    for table in tables:
        label = "-".join(re.findall(r"[a-z0-9]+", table.title.partition(",")[0].lower()))[:60]
        for first in range(0, len(table.rows), LATEX_PAGE_ROWS):
            labels[label] += 1
            lines += _latex_table(table, first, label if labels[label] == 1 else f"{label}-{labels[label]}")
    for remark in dict.fromkeys(remark for table in tables for remark in table.remarks):
        lines += [rf"\noindent {_latex(remark)}\par"]
    return "\n".join([*lines, r"\end{document}"]) + "\n"


def _latex_table(table: Table, first: int, label: str) -> list[str]:
    """One page's rows, from `first` on."""
    cells = [table.header, *table.rows[first:][:LATEX_PAGE_ROWS]]
    header, *body = (" & ".join(map(_latex, line)) + r" \\" for line in cells)
    caption = table.title + (" (continued)." if first else ".")
    layout = "".join("r" if numeric else "l" for numeric in table.numeric)
    lines = [r"\begin{table}", r"\centering", rf"\caption{{{_latex(caption)}}}", rf"\label{{tab:{label}}}", r"\medskip"]
    lines += [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%", rf"\begin{{tabular}}{{{layout}}}"]
    lines += [r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}}"]
    if table.notes:
        lines += [rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {_latex(' '.join(table.notes))}}}"]
    return [*lines, r"\end{table}", r"\clearpage"]


def markdown(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]|~$#!]", r"\\\g<0>", " ".join(text.split()))
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _latex(text: str) -> str:
    """pdfLaTeX has no fonts for most scripts, so a sign that it cannot set is given by its code point."""
    words = unicodedata.normalize("NFC", " ".join(text.split()))
    settable = re.sub(LATEX_UNSETTABLE, lambda sign: f"U+{ord(sign[0]):04X}", words)
    return settable.translate(LATEX_ESCAPES).replace("--", "-{}-")
