"""Records as they may leave the machine."""

import re
from collections.abc import Sequence
from typing import Any

from histobench.files import digest
from histobench.records import CaseRef, Choice, Record

PATH = re.compile(r"[/\\]")
WITHHELD = "The reason is in the run's log."
WITHHELD_NOTE = "The notes name files, and are in the original record."


def anonymise(record: Record) -> Record:
    """Replace, in place, the names of patients and cases, paths, and messages that could quote them."""
    _number("train", record.train)
    _number("val", record.val)
    _withhold(record.config.dataset, all_text=True)  # any text among these may name a place or a person
    _withhold(record.config.method)
    _withhold(record.config.augment)
    for evaluation in record.evaluations:
        _number(evaluation.split, evaluation.cases)
        for metric in evaluation.metrics:
            _withhold(metric)
        evaluation.options = _without(evaluation.options)
        evaluation.notes = [WITHHELD_NOTE] * bool(evaluation.notes)
        evaluation.reason = evaluation.reason and WITHHELD
    record.from_run = _without(record.from_run)
    return record


def _number(split: str, cases: Sequence[CaseRef]) -> None:
    """Patients are numbered in the order of their names, so every statistic stays the same."""
    patients = sorted({case.patient for case in cases})
    numbers = {patient: str(index + 1).zfill(len(str(len(patients)))) for index, patient in enumerate(patients)}
    for index, case in enumerate(cases):
        case.looks = ""
        case.name, case.patient = f"{split} case {index + 1}", f"{split} patient {numbers[case.patient]}"


def _withhold(choice: Choice, all_text: bool = False) -> None:
    """A built-in plugin's defaults and presets are public, and say what was run."""
    built_in = choice.distribution.split()[:1] == ["histobench"]
    private = set(choice.changed) - {"preset"} if built_in else choice.options.keys()
    choice.options = {
        name: _without(value, all_text) if name in private else value for name, value in choice.options.items()
    }


def _without(value: Any, all_text: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _without(each, all_text) for key, each in value.items()}
    if isinstance(value, list):
        return [_without(each, all_text) for each in value]
    return f"withheld-{digest(value)[:4]}" if isinstance(value, str) and (all_text or PATH.search(value)) else value
