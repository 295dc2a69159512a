"""Records as they may leave the machine."""

import re
from collections.abc import Sequence
from typing import Any

from histobench.files import digest
from histobench.records import CaseRef, Record

PATH = re.compile(r"[/\\]")
WITHHELD = "The reason is in the run's log."


def anonymise(record: Record) -> Record:
    """Replace, in place, the names of patients and cases, paths, and messages that could quote them.

    Patients are numbered in the order of their names, so every statistic stays the same.
    """
    lists: list[Sequence[CaseRef]] = [record.train, record.val, *(each.cases for each in record.evaluations)]
    for cases in lists:
        numbers = {patient: index + 1 for index, patient in enumerate(sorted({case.patient for case in cases}))}
        for index, case in enumerate(cases):
            case.name, case.patient = f"case {index + 1}", f"patient {numbers[case.patient]:0{len(str(len(numbers)))}}"
    config = record.config
    # Any text among a data set's options may name a place or a person.
    config.dataset.options = _without(config.dataset.options, all_text=True)
    for choice in config.method, config.augment, *(metric for each in record.evaluations for metric in each.metrics):
        choice.options = _without(choice.options)
    for evaluation in record.evaluations:
        evaluation.options = _without(evaluation.options)
        evaluation.reason = evaluation.reason and WITHHELD
    record.from_run = _without(record.from_run)
    return record


def _without(value: Any, all_text: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _without(each, all_text) for key, each in value.items()}
    if isinstance(value, list):
        return [_without(each, all_text) for each in value]
    return f"withheld-{digest(value)[:4]}" if isinstance(value, str) and (all_text or PATH.search(value)) else value
