"""Which stored model answers a command, and under which versions of its libraries."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING

from histobench.files import digest
from histobench.store.identity.ids import member_ids, model_id
from histobench.store.schema import Model, Record

if TYPE_CHECKING:
    from histobench.store.runs import Run

Records = Mapping["Run", Record]


def reusable(planned: Model, records: Records, libraries: Mapping[str, str], name: str) -> "Run | None":
    """The run that answers a command to train: one with a whole model, or else one whose training can go on."""

    def serves(record: Record) -> bool:
        model = record.model
        if (model.family, model.seed, member_ids(model)) != (planned.family, planned.seed, member_ids(planned)):
            return False
        if model.origin != planned.origin:
            return False
        if not model.fit:
            return model.libraries == libraries
        return record.is_whole and bool(holds_under(record, libraries))

    def preference(run: "Run") -> tuple[bool, bool, bool, datetime]:
        requests = records[run].requests
        model = records[run].model
        has_name = any(each.name == name for each in requests)
        is_own = any(each.trains for each in requests)
        return not model.fit, not has_name, not is_own, model.started

    return min((run for run, record in records.items() if serves(record)), key=preference, default=None)


def copy_of(model: Model, records: Records) -> "Run | None":
    """A run that has these very weights."""
    for run, record in records.items():
        if record.is_whole and model_id(record.model) == model_id(model) and record.model.libraries == model.libraries:
            return run
    return None


def upgraded(model: Model, libraries: Mapping[str, str]) -> dict[str, str]:
    """Those of the libraries that had other versions when the model was trained, with the versions of then."""
    then = model.libraries or (model.fit.cost.packages if model.fit else {})
    return {name: then[name] for name, version in libraries.items() if then.get(name, version) != version}


def holds_under(record: Record, libraries: Mapping[str, str]) -> bool | None:
    """Whether the model predicts under these libraries as it did when it was trained. None until that is checked."""
    if record.model.libraries == libraries:
        return True
    return next((check.agrees for check in record.checks if check.libraries == libraries), None)


def environments_of(records: Records) -> dict["Run", str]:
    """Of the versions of libraries that each model holds under, those that its family met last."""
    met: dict[tuple[str, str], datetime] = {}
    holding: dict[tuple[str, str], set[str]] = defaultdict(set)
    for record in records.values():
        model = record.model
        agreeing = [(check.libraries, check.checked) for check in record.checks if check.agrees]
        for libraries, moment in (model.libraries, model.started), *agreeing:
            key = model.family, digest(libraries)
            met[key] = max(moment, met.get(key, moment))
            holding[model.id, model_id(model)].add(digest(libraries))

    def latest(model: Model) -> str:
        return max(holding[model.id, model_id(model)], key=lambda each: (met[model.family, each], each))

    return {run: latest(record.model) for run, record in records.items()}
