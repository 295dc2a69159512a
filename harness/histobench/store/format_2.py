"""What format 2 stored. No other module knows it.

An evaluation held its entry's name and the time when it was last asked for, and a run that `from_run` made pointed to
the one that had its model.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

from pydantic import AwareDatetime, TypeAdapter

from histobench.files import digest
from histobench.store.identity import pooled_weights_id, weights_id
from histobench.store.schema import FORMAT, Evaluation, Model, Record, Request, pooled_checksums

Stored = dict[str, Any]
ONE_COMMAND = timedelta(seconds=1)
_moment = TypeAdapter(AwareDatetime).validate_python


def holder(folder: Path, model: Stored) -> Path:
    return (folder / model["stored_in"]).resolve() if model.get("stored_in") else folder


def converted(old: Stored, evaluations: Sequence[Stored], folds: Mapping[str, Model], members: list[Model]) -> Record:
    """`folds` are by their folders' names. A migration that broke off may have converted some evaluations."""
    started = min(map(_moment, [old["asked"], *(each["started"] for each in evaluations)]))
    model = Model.model_validate(old | {"format": FORMAT, "started": started, "members": []})
    if model.recipe.method.name == "predictions":
        model.recipe.reads_pixels = False
        model.trained_elsewhere = True
    if len(members) != len(old["members"]):  # an export, or a pooled model, does not have them
        members = [model.model_copy(update={"id": each, "family": each, "fit": None}) for each in old["members"]]
    model.members = [member.without_cases() for member in members]
    own_weights = {"", digest(model.fit.checksums)} if model.fit and model.fit.checksums else None
    if model.fit and folds:
        model.fit.folds = sorted(folds, key=lambda name: folds[name].data.split.get("fold", 0))
        model.fit.checksums = pooled_checksums(folds)
        model.fit.weights = pooled_weights_id(folds[name] for name in model.fit.folds)
    elif model.fit and model.fit.checksums:
        model.fit.weights = weights_id(model.fit.checksums)
    elif model.fit:  # in an export, only the evaluations tell
        model.fit.weights = next((each["weights"] for each in evaluations if each.get("weights")), weights_id({}))
    record = Record(model, [])
    for each in evaluations:
        evaluation = Evaluation.model_validate(each | {"from_run": bool(each["from_run"])})
        if model.fit and (own_weights is None or evaluation.weights in own_weights):
            evaluation.weights = model.fit.weights
        record.evaluations.append(evaluation)
        if "asked" in each:
            record.requests.extend(_requests(evaluation, each, old))
    return record


def _requests(evaluation: Evaluation, own: Stored, model: Stored) -> Iterator[Request]:
    """`from_run` could ask again for an evaluation that a training had made. The model's time tells when that was."""
    asked = _moment(own["asked"])
    trained = _moment(model["asked"])
    request = Request(
        evaluation=evaluation.as_planned(), asked=asked, trains=False, name=own.get("name", ""), trials=own["trials"]
    )
    if evaluation.from_run or asked > trained + ONE_COMMAND:
        yield request
    if not evaluation.from_run:
        yield request.model_copy(update={"asked": min(asked, trained), "trains": True})
