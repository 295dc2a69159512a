"""The board as CSV, with every entry and every digit."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from histobench.board.rows import Row
from histobench.board.tables.summary import Summary
from histobench.spreadsheets import as_csv

NAMES = ("method", "augment", "variant", "name")
PATIENT_COLUMNS = ["board", *NAMES, "patient", "score"]


def rows_csv(rows: Sequence[Row], columns: Sequence[str]) -> str:
    return as_csv(columns, ([row.get(column) for column in columns] for row in rows))


def patients_csv(summaries: Sequence[Summary]) -> str:
    return as_csv(PATIENT_COLUMNS, patient_lines(summaries))


def patient_lines(summaries: Sequence[Summary]) -> Iterator[list[Any]]:
    return (
        [*_names(row), patient, score]
        for summary in summaries
        for entry, row in zip(summary.board.ranked, summary.rows, strict=False)
        for patient, score in summary.board.scores[entry].by("patient").items()
    )


def pairs_csv(summaries: Sequence[Summary]) -> str:
    header = ["board", *NAMES, *(f"other_{key}" for key in NAMES), "difference", "low", "high", "told_apart"]
    return as_csv(header, itertools.chain(*map(_pairs, summaries)))


def _names(row: Row) -> list[str]:
    return [row[key] for key in ("board", *NAMES)]


def _pairs(summary: Summary) -> Iterator[list[Any]]:
    if ranking := summary.board.ranking:
        found, sign = ranking.pairs, summary.board.score.gap_sign
        for pair in itertools.combinations(range(len(found.values)), 2):
            names = _names(summary.rows[pair[0]]) + _names(summary.rows[pair[1]])[1:]
            difference, margin = sign * float(found.values[pair]), float(found.margins[pair])
            yield [*names, difference, difference - margin, difference + margin, bool(found.values[pair] > margin)]
