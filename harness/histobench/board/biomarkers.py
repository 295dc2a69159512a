"""Each biomarker's agreement with its reference, as a table and patient by patient."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from histobench.board.boards import Board
from histobench.board.notes.under_table import left_out
from histobench.board.rows import Row
from histobench.board.tables.summary import Summary
from histobench.board.tables.table import Table, decimals_for, heading, number, with_interval
from histobench.entries import Entry
from histobench.scores import Agreement, Score, Scores, Tallies
from histobench.words import amount

BIOMARKER_COLUMNS = ["name", "biomarker", "patient", "reference", "predicted", "dataset", "split", "board"]
NamedTallies = list[tuple[str, list[Tallies]]]
"""Entries or readers, each with the counts of every seed."""


class Measured(NamedTuple):
    """One entry's or reader's patients who have a reference. `predicted` is (seeds, patients)."""

    name: str
    patients: list[str]
    reference: np.ndarray
    predicted: np.ndarray


def entry_tallies(board: Board, entries: Iterable[Entry]) -> NamedTallies:
    return [(entry.name, board.tallies[entry]) for entry in entries if entry.is_complete]


def reader_tallies(board: Board, mark: str = " (reader)") -> NamedTallies:
    return [(name + mark, [tallies]) for name, tallies in board.readers.items()]


def measured(named: NamedTallies, biomarker: Agreement) -> list[Measured]:
    """Of those that predict the biomarker."""
    found = []
    for name, seeds in named:
        references, predicted = np.stack([biomarker.values(seed) for seed in seeds], axis=1)
        is_known = np.isfinite(references[0])
        if is_known.any() and np.isfinite(predicted).all():
            patients = np.array(seeds[0].groups("patient")[0])[is_known].tolist()
            found.append(Measured(name, patients, references[0, is_known], predicted[:, is_known]))
    return found


def biomarker_rows(summary: Summary) -> list[Row]:
    board = summary.board
    named = entry_tallies(board, board.entries) + reader_tallies(board, mark="")
    where = board.data.name, board.scored.split, board.id
    return [
        dict(zip(BIOMARKER_COLUMNS, [own.name, biomarker.name, patient, reference, predicted, *where], strict=True))
        for biomarker in board.biomarkers
        for own in measured(named, biomarker)
        for patient, reference, predicted in zip(
            own.patients, own.reference.tolist(), own.predicted.mean(axis=0).tolist(), strict=True
        )
    ]


def biomarker_tables(summary: Summary) -> list[Table]:
    tables = (_table(summary, biomarker) for biomarker in summary.board.biomarkers)
    return [table for table in tables if table.rows]


def _table(summary: Summary, biomarker: Agreement) -> Table:
    board, declared = summary.board, biomarker.biomarker
    found = []
    for name, seeds in entry_tallies(board, summary.shown_entries) + reader_tallies(board):
        error, bias, *coefficients = (Score({column: biomarker}).of(*seeds) for column in biomarker.columns)
        if error.known is not None:
            found.append((name, error, bias, coefficients))
    decimals = decimals_for(error.known for _, error, _, _ in found)
    lines = [
        [name, _cell(error, decimals), _cell(bias, decimals), *(_cell(each, 2) for each in coefficients)]
        for name, error, bias, coefficients in found
    ]
    titles = [heading("error", biomarker.unit), heading("bias", biomarker.unit), "ICC"]
    if declared.cutoff is not None:
        titles.append(f"Kappa at {declared.cutoff}")
    header = ["Method", *(f"{title} [95% CI]" for title in titles)]
    patients = max((error.patients for _, error, _, _ in found), default=0)
    reference = f"the manifest's {declared.column}" if declared.column else "the annotation"
    title = f"{board.cohort}: {biomarker.title} against {reference}, in {patients} {summary.part} patients"
    notes = [
        biomarker.definition,
        "The error is the mean absolute difference, and the bias is predicted less reference.",
    ]
    for name, error, _, _ in found:
        if error.patients < patients:
            notes.append(f"The row of {name} is of {amount(error.patients, 'patient')}.")
    return Table(title, header, lines, notes + left_out(board, patients, "it") + board.caveats, len(header))


def _cell(scores: Scores, decimals: int) -> str:
    """An interval of no width would say only that these patients all agree."""
    low, high = scores.interval
    if number(low, decimals + 3) == number(high, decimals + 3):
        return number(scores.known, decimals)
    return with_interval(scores.known, low, high, decimals)
