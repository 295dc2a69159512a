"""A stored model, checked and ready to predict."""

import contextlib
import json
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from histobench import discovery
from histobench.api import Device, Member, Method, Setup, UserError
from histobench.files import file_digest, write_text
from histobench.inference.decisions import decision_of
from histobench.inference.fingerprint import Fingerprint, fingerprint
from histobench.memory import importing_for_good
from histobench.store import FINGERPRINT, Choice, Model, Run, identity, runs_in

LIBRARIES_NAMED = 5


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
    earlier = ChainMap(*(vars(each).get("earlier_defaults", {}) for each in cls.__mro__))
    trained = {**earlier, **model.recipe.method.options}
    fixed = {name: value for name, value in trained.items() if name not in discovery.predict_options(cls)}
    for name in (given.keys() & discovery.defaults(cls).keys()) - discovery.predict_options(cls):
        if given[name] != fixed.get(name):
            raise UserError(
                f"The model was trained with method.{name}={fixed.get(name)}, which cannot change without training."
            )
    paths = [name for name in discovery.stored_paths(cls) if fixed.get(name)]
    copies = {name: run.holder().inputs / name / Path(fixed[name]).name for name in paths}
    return {**trained, **given, **{name: str(path) for name, path in copies.items() if path.exists()}}


def libraries_for(model: Model) -> dict[str, str]:
    """The installed versions of those that the model's method requires, and its members' methods."""
    versions = discovery.required_libraries(discovery.find("method", model.recipe.method.name))
    for member in model.members:
        versions |= libraries_for(member)
    return versions


def setup_for(model: Model, device: Literal["auto", "cpu", "cuda"]) -> Setup:
    """To predict the model's own classes."""
    uses_gpu = discovery.find("method", model.recipe.method.name).load().uses_gpu
    return Setup(model.data.task, model.data.known_classes, device if uses_gpu else "cpu", training=False)


def load(run: Run, model: Model, options: Mapping[str, Any], setup: Setup, decided: bool = True) -> Loaded:
    """`options` are those of prediction. Unless `decided`, what `score=` chose is left out."""
    loaded = _load_checked(run, model, options, setup)
    if decided and (decision := decision_of(run.holder())):
        decision.apply_to(loaded.method)
    return loaded


def _load_checked(run: Run, model: Model, options: Mapping[str, Any], setup: Setup) -> Loaded:
    """Damaged weights are refused, and so is code that would answer otherwise."""
    if damage := run.damage(model, file_digest):
        raise UserError(f"The model in {run.folder} cannot be loaded. {damage} Repeat the command that trained it.")
    trained = model.recipe.method
    plugin = discovery.find("method", trained.name)
    discovery.require(plugin, training=False)
    cls = plugin.load()
    changed = _what_changed(model)
    if not changed:
        return start_and_load(cls, stored_options(run, model, options), setup, run.holder())
    origin = f"This model was trained with {trained.distribution}"
    fix = "Go back to that, or train the model again."
    try:
        agrees = predicts_as_it_did(run, model, setup)
        loaded = start_and_load(cls, stored_options(run, model, options), setup, run.holder())
    except Exception as error:  # a plugin's errors are of any kind
        raise UserError(f"{origin}, and cannot be loaded now ({type(error).__name__}: {error}). {fix}") from error
    if agrees is None:
        note = f"{origin} and has no fingerprint, so it is unchecked whether '{trained.name}' predicts as it did."
    elif agrees:
        note = f"{origin}. {changed}, and the model was checked: it predicts as it did."
    else:
        raise UserError(f"{origin}. {changed}, and it now predicts otherwise. {fix}")
    return replace(loaded, notes=(*loaded.notes, note))


def predicts_as_it_did(run: Run, model: Model, setup: Setup) -> bool | None:
    """By its fingerprint, if it has one."""
    if not (path := run.holder().model / FINGERPRINT).exists():
        return None
    then = Fingerprint.model_validate_json(path.read_bytes())
    cls = discovery.find("method", then.method.name).load()
    setup = replace(setup, full_precision=then.full_precision)
    loaded = start_and_load(cls, stored_options(run, model, then.method.options), setup, run.holder())
    return then.agrees_with(fingerprint(loaded.method, then.method, setup))


def _what_changed(model: Model) -> str:
    """What is not as it was when the model was trained, if anything."""
    trained = model.recipe.method
    if discovery.code_digest(discovery.find("method", trained.name).load()) != trained.code:
        return f"The code of '{trained.name}' has changed since"
    if earlier := identity.upgraded(model, libraries_for(model)):
        listed = ", ".join(f"{name} {version}" for name, version in list(earlier.items())[:LIBRARIES_NAMED])
        return f"Its libraries have changed since (it had {listed})"
    return ""


def start_and_load(cls: type[Method], options: Mapping[str, Any], setup: Setup, run: Run) -> Loaded:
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
        theirs = replace(setup_for(model, setup.device), full_precision=setup.full_precision)
        members.append(load(own, model, json.loads(own.options.read_bytes()), theirs))
    method.join([Member(each.method, each.setup.classes, each.device) for each in members])
    return tuple(note for each in members for note in each.notes)


def keep_fingerprint(run: Run, model: Model, loaded: Loaded, choice: Choice) -> None:
    """Take it, unless the model has one or is loaded under other code than that which trained it."""
    if not loaded.method.reads_pixels or (run.model / FINGERPRINT).exists() or _what_changed(model):
        return
    setup = replace(loaded.setup, full_precision=True)
    with contextlib.suppress(Exception):  # a method may have answers only for the slides that it knows
        if loaded.device.precision != "float32" or model.members or decision_of(run):
            loaded = start_and_load(type(loaded.method), stored_options(run, model, choice.options), setup, run)
        write_text(run.model / FINGERPRINT, fingerprint(loaded.method, choice, setup).model_dump_json())
