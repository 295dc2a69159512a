"""The pathologist's own number for each patient, from a column of the manifest."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from histobench.cohort.manifest import read_column
from histobench.cohort.question import AMBIGUOUS, Biomarker, Question
from histobench.errors import UserError

MISSING = re.compile(r"|n\.?[/ ]?[ad]\.?|nan|none|null|missing|unknown|#n/a|[-–?.]+", re.I)

References = dict[str, dict[str, float]]
"""For each biomarker that has a `column`: the value of each case's patient. A patient without one is left out."""


def read_references(manifest: Path, question: Question) -> References:
    """By the cases' names."""
    stated = {name: each for name, each in question.biomarkers.items() if each.column}
    patients = read_column(manifest, "patient") if stated else {}
    found = {}
    for name, biomarker in stated.items():
        try:
            found[name] = _by_case(read_column(manifest, biomarker.column), patients, biomarker)
        except UserError as error:
            raise UserError(f"The biomarker '{name}' cannot use the column '{biomarker.column}'. {error}") from None
    return found


def _by_case(cells: Mapping[str, str], patients: Mapping[str, str], biomarker: Biomarker) -> dict[str, float]:
    """A patient's value need stand in only one of their rows."""
    given = {case: cell for case, cell in cells.items() if not MISSING.fullmatch(cell)}
    if not given:
        raise UserError("It has no values.")
    is_percent = biomarker.percent or all(cell.endswith("%") for cell in given.values())
    values = defaultdict(set)
    for case, cell in given.items():
        try:
            number = _number(cell)
            values[patients[case]].add(_share(number, cell, is_percent) if biomarker.share else _density(number, cell))
        except UserError as error:
            raise UserError(f"{case} has '{cell}', {error}") from None
    for patient, own in values.items():
        if len(own) > 1:
            listed = " and ".join(f"{each:g}" for each in sorted(own))
            raise UserError(f"Patient '{patient}' has both {listed}. Give each patient one value.")
    return {case: min(values[patient]) for case, patient in patients.items() if patient in values}


def _number(cell: str) -> float:
    try:
        number = float(cell.removesuffix("%").replace(",", "."))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise UserError("which is no number of 0 or more. Give one number, or leave the cell empty.")
    return number


def _share(number: float, cell: str, is_percent: bool) -> float:
    if not is_percent and (number > 1 or cell.endswith("%")):
        raise UserError("but a share runs from 0 to 1. If the whole column is in percent, add `percent: true`.")
    if is_percent and 0 < number < 1 and not cell.endswith("%"):
        raise UserError(
            f"which could be a fraction among percentages. Write {100 * number:g}, or {cell}% if that is meant. If the "
            "whole column runs from 0 to 1, remove `percent: true`."
        )
    if number > 100:
        raise UserError("which is over 100%.")
    return number / 100 if is_percent else number


def _density(number: float, cell: str) -> float:
    if cell.endswith("%"):
        raise UserError("but a density counts per mm².")
    if AMBIGUOUS.fullmatch(cell):
        raise UserError("whose comma could mark thousands or decimals. Write it without a comma.")
    return number
