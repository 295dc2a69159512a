"""Each biomarker's agreement with its reference, as a table and patient by patient."""

from typing import NamedTuple

import numpy as np

from histobench.board.notes.under_table import left_out
from histobench.board.rows import Row
from histobench.board.tables.summary import Summary
from histobench.board.tables.table import Table, decimals_for, heading, number, with_interval
from histobench.scores import Agreement, Score, Scores, Tallies

BIOMARKER_COLUMNS = ["name", "biomarker", "patient", "reference", "predicted", "dataset", "split", "board"]


class Measured(NamedTuple):
    """One entry's or reader's patients who have a reference. `predicted` is (seeds, patients)."""

    name: str
    patients: list[str]
    reference: np.ndarray
    predicted: np.ndarray


def measured(summary: Summary, biomarker: Agreement, every: bool = False) -> list[Measured]:
    """Of those that predict the biomarker."""
    found = []
    for name, seeds in _named_tallies(summary, every):
        (reference, *_), predicted = np.stack([biomarker.values(seed) for seed in seeds], axis=1)
        is_known = np.isfinite(reference)
        if is_known.any() and np.isfinite(predicted).all():
            patients = np.array(seeds[0].groups("patient")[0])[is_known].tolist()
            found.append(Measured(name, patients, reference[is_known], predicted[:, is_known]))
    return found


def biomarker_rows(summary: Summary) -> list[Row]:
    board = summary.board
    where = board.data.name, board.scored.split, board.id
    return [
        dict(zip(BIOMARKER_COLUMNS, [own.name, biomarker.name, patient, reference, predicted, *where], strict=True))
        for biomarker in board.biomarkers
        for own in measured(summary, biomarker, every=True)
        for patient, reference, predicted in zip(
            own.patients, own.reference.tolist(), own.predicted.mean(axis=0).tolist(), strict=True
        )
    ]


def biomarker_tables(summary: Summary) -> list[Table]:
    tables = (_table(summary, biomarker) for biomarker in summary.board.biomarkers)
    return [table for table in tables if table.rows]


def _table(summary: Summary, biomarker: Agreement) -> Table:
    board, own, scores = summary.board, biomarker.biomarker, [Score({name: biomarker}) for name in biomarker.columns]
    found = [(name, [score.of(*seeds) for score in scores]) for name, seeds in _named_tallies(summary, False)]
    found = [(name, each) for name, each in found if each[0].known is not None]
    decimals = [decimals_for(each[0].known for _, each in found)] * 2 + [2, 2]
    lines = [
        [
            name,
            *(_cell(one, digits) for one, digits in zip(each, decimals, strict=False)),
        ]
        for name, each in found
    ]
    titles = heading("error", biomarker.unit), heading("bias", biomarker.unit), "ICC", f"Kappa at {own.cutoff}"
    header = ["Method", *(f"{title} [95% CI]" for title in titles[: len(scores)])]
    patients = max((each[0].patients for _, each in found), default=0)
    reference = f"the manifest's {own.column}" if own.column else "the annotation"
    title = f"{board.cohort}: {biomarker.title} against {reference}, in {patients} {summary.part} patients"
    notes = [
        biomarker.definition,
        "The error is the mean absolute difference, and the bias is predicted less reference.",
    ]
    notes += [
        f"The row of {name} is of {each[0].patients} patients." for name, each in found if each[0].patients < patients
    ]
    notes += [*left_out(board, patients, "it"), *filter(None, [board.data.caveat])]
    return Table(title, header, lines, notes, len(header))


def _cell(scores: Scores, decimals: int) -> str:
    """An interval of no width would say only that these patients all agree."""
    low, high = scores.interval
    cell = with_interval(scores.known, low, high, decimals)
    return number(scores.known, decimals) if number(low, decimals + 3) == number(high, decimals + 3) else cell


def _named_tallies(summary: Summary, every: bool) -> list[tuple[str, list[Tallies]]]:
    board = summary.board
    entries = board.entries if every else [entry for entry, _ in summary.shown]
    named = [(entry.name, board.tallies[entry]) for entry in entries if entry.is_complete]
    return named + [(name if every else f"{name} (reader)", [tallies]) for name, tallies in board.readers.items()]
