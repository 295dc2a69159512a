"""Records as they may leave the machine."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from histobench.files import digest
from histobench.store.schema import CaseRef, Choice, Data, Model, Record, Standard

PATH = re.compile(r"[/\\]")
HUB_MODEL = re.compile(r"((tu-)?hf[-_]hub:)?\w[\w.-]*/\w[\w.-]*(@\w+)?")
WITHHELD = "The reason is in the run's log."
WITHHELD_DAMAGE = "A file of its model is missing, damaged or edited."
WITHHELD_NOTE = "The notes name files, and are in the original record."


def anonymise(record: Record) -> Record:
    """Replace, in place, the names of patients and cases, paths, and messages that could quote them."""
    _anonymise_model(record.model)
    for each in *record.evaluations, *(request.evaluation for request in record.requests):
        _number_cases(each.split, each.cases)
        each.data = _withheld_data(each.data)
        each.method = _withheld(each.method)
        each.metrics = list(map(_withheld, each.metrics))
        each.reason = WITHHELD if each.reason else ""
        each.notes = [WITHHELD_NOTE] if each.notes else []
    return replace(record, damage=WITHHELD_DAMAGE if record.damage else "")


def anonymise_standard(standard: Standard) -> Standard:
    """Its cases have no names to begin with."""
    copy = standard.model_copy(deep=True)
    for reading in copy.readers.values():
        scored = reading.scored
        scored.data = _withheld_data(scored.data)
        scored.metrics = list(map(_withheld, scored.metrics))
    return copy


def _anonymise_model(model: Model) -> None:
    _number_cases("train", model.train)
    _number_cases("val", model.val)
    model.unused = []
    model.data = _withheld_data(model.data)
    recipe = model.recipe
    method = _withheld(recipe.method, public=[name for name in recipe.shown if _is_on_a_hub(recipe.method, name)])
    model.recipe = recipe.model_copy(update={"method": method, "augment": _withheld(recipe.augment)})
    if goal := model.recipe.goal:
        model.recipe.goal = goal.model_copy(update={"metrics": list(map(_withheld, goal.metrics))})
    for member in model.members:
        _anonymise_model(member)


def _is_on_a_hub(method: Choice, option: str) -> bool:
    """Whether an option that names the network is a published model, such as owkin/phikon, and no file."""
    value = method.options.get(option)
    is_name = isinstance(value, str) and HUB_MODEL.fullmatch(value) and not Path(value).exists()
    return bool(is_name) and option not in method.files


def _withheld_data(data: Data) -> Data:
    """Any text among a data set's options may name a place or a person."""
    return data.model_copy(update={"source": _withheld(data.source, all_text=True), "manifest": ""})


def _number_cases(split: str, cases: Sequence[CaseRef]) -> None:
    """Patients are numbered in the order of their names, so every statistic stays the same."""
    patients = sorted({case.patient for case in cases})
    numbers = {patient: str(index + 1).zfill(len(str(len(patients)))) for index, patient in enumerate(patients)}
    for index, case in enumerate(cases):
        case.looks = ""
        case.name = f"{split} case {index + 1}"
        case.patient = f"{split} patient {numbers[case.patient]}"


def _withheld(choice: Choice, all_text: bool = False, public: Sequence[str] = ()) -> Choice:
    """A built-in plugin's defaults and presets are public, and say what was run."""
    built_in = choice.distribution.split()[:1] == ["histobench"]
    private = (set(choice.changed) - {"preset"} if built_in else set(choice.options)) - set(public)
    options = {
        name: _withheld_value(value, all_text) if name in private else value for name, value in choice.options.items()
    }
    return choice.model_copy(update={"options": options})


def _withheld_value(value: Any, all_text: bool = False) -> Any:
    if isinstance(value, dict):
        return {key: _withheld_value(each, all_text) for key, each in value.items()}
    if isinstance(value, list):
        return [_withheld_value(each, all_text) for each in value]
    is_private = isinstance(value, str) and (all_text or PATH.search(value)) and not value.startswith("withheld-")
    return f"withheld-{digest(value)[:4]}" if is_private else value
