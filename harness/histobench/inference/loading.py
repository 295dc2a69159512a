"""A stored model, checked and ready to predict."""

import contextlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from histobench import discovery
from histobench.api import Classes, Device, Member, Method, Setup, UserError
from histobench.files import file_digest, write_text
from histobench.inference.fingerprint import Fingerprint, fingerprint
from histobench.memory import importing_for_good
from histobench.store import Choice, Model, Run, runs_in

FINGERPRINT = ".fingerprint.json"


@dataclass(frozen=True)
class Loaded:
    method: Method
    setup: Setup
    device: Device
    notes: tuple[str, ...] = ()


def trained_model(run: Run) -> Model:
    if not run.record.is_file():
        raise UserError(f"{run.folder} is not a run: it has no record.json. `histobench runs list` names the runs.")
    model = run.read().model
    if model.pooled:
        raise UserError(f"{run.folder} has a model for each fold. Name one of those in {run.folds}.")
    if damage := run.damage(model):
        raise UserError(f"{run.folder} has no trained model. {damage} Repeat the command that made it.")
    return model


def stored_options(run: Run, model: Model, given: Mapping[str, Any]) -> dict[str, Any]:
    """The options that the model was trained with, with those of prediction on top. Paths lead to the run's copies."""
    cls = discovery.find("method", model.recipe.method.name).load()
    trained = {**cls.earlier_defaults, **model.recipe.method.options}
    fixed = {name: value for name, value in trained.items() if name not in discovery.predict_options(cls)}
    for name in (given.keys() & discovery.defaults(cls).keys()) - discovery.predict_options(cls):
        if given[name] != fixed.get(name):
            raise UserError(
                f"The model was trained with method.{name}={fixed.get(name)}, which cannot change without training."
            )
    paths = [name for name in discovery.stored_paths(cls) if fixed.get(name)]
    copies = {name: run.holder(model).inputs / name / Path(fixed[name]).name for name in paths}
    return {**trained, **given, **{name: str(path) for name, path in copies.items() if path.exists()}}


def load(run: Run, model: Model, options: Mapping[str, Any], setup: Setup) -> Loaded:
    """`options` are those of prediction. Damaged weights are refused, and so is code that would answer otherwise."""
    if damage := run.damage(model, file_digest):
        raise UserError(f"The model cannot be loaded. {damage} Repeat the command that trained it.")
    trained, holder = model.recipe.method, run.holder(model)
    cls, fingerprinted = discovery.find("method", trained.name).load(), holder.model / FINGERPRINT
    if discovery.code_digest(cls) == trained.code:
        return started(cls, stored_options(run, model, options), setup, holder)
    origin = f"This model was trained with {trained.distribution}"
    changed = f"{origin}. The code of '{trained.name}' has changed since, and"
    fix = "Go back to that code, or train the model again."
    try:
        loaded = started(cls, stored_options(run, model, options), setup, holder)
        if not fingerprinted.exists():
            note = f"{origin} and has no fingerprint, so it is unchecked whether '{trained.name}' predicts as it did."
            return replace(loaded, notes=(*loaded.notes, note))
        then = Fingerprint.model_validate_json(fingerprinted.read_bytes())
        alike = discovery.settings(loaded.method).items() >= then.method.options.items()
        again = loaded if alike else started(cls, stored_options(run, model, then.method.options), setup, holder)
        now = fingerprint(again.method, then.method, setup)
    except Exception as error:  # a plugin's errors are of any kind
        raise UserError(f"{origin}, and cannot be loaded now ({type(error).__name__}: {error}). {fix}") from error
    if not then.agrees_with(now):
        raise UserError(f"{changed} it now predicts otherwise. {fix}")
    return replace(loaded, notes=(*loaded.notes, f"{changed} the model was checked: it predicts as it did."))


def started(cls: type[Method], options: Mapping[str, Any], setup: Setup, run: Run) -> Loaded:
    method: Method = discovery.build(cls, options, "method")
    notes = join_members(method, run, setup)
    with importing_for_good():
        device = method.start(setup)
    method.load(run.model, setup)
    return Loaded(method, setup, device, notes)


def join_members(method: Method, run: Run, setup: Setup) -> tuple[str, ...]:
    """Give the method the models that it combines, if it does. Returns their notes."""
    if not method.members_option:
        return ()
    members = []
    for own in runs_in(run.members):
        model = own.read().model
        uses_gpu = discovery.find("method", model.recipe.method.name).load().uses_gpu
        classes = Classes(tuple(model.data.classes), model.data.target, {})
        theirs = Setup(setup.task, classes, setup.device if uses_gpu else "cpu", training=False)
        members.append(load(own, model, json.loads(own.options.read_bytes()), theirs))
    method.join([Member(each.method, each.setup.classes, each.device) for each in members])
    return tuple(note for each in members for note in each.notes)


def keep_fingerprint(run: Run, loaded: Loaded, choice: Choice) -> None:
    """For a model that is loaded under the code that trained it."""
    if loaded.method.reads_pixels and not (run.model / FINGERPRINT).exists():
        with contextlib.suppress(Exception):  # a method may have answers only for the slides that it knows
            write_text(run.model / FINGERPRINT, fingerprint(loaded.method, choice, loaded.setup).model_dump_json())
