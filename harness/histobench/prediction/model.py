"""The model that `predict` is given: a run's, or a method that needs no labels."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from histobench import discovery
from histobench.api import Classes, Method, Question, Setup
from histobench.api.training import TrainingNeed, training_of
from histobench.discovery.options import REQUIRED
from histobench.inference.loading import (
    Loaded,
    libraries_for,
    load,
    setup_for,
    start_and_load,
    stored_options,
    trained_model,
)
from histobench.machine.hardware import gpus, require_gpu
from histobench.memory import reuse_freed_memory, share_freed_memory
from histobench.prediction.ledger import Problem
from histobench.progress import tell, tell_notes
from histobench.scores import question_of
from histobench.store import NO_AUGMENTATION, Run, identity
from histobench.training.context import FitContext

UNTRAINED = Problem("nuclei", Classes(("background", "nucleus"), "nucleus", {}))
"""That of a method that needs no labels."""


def method_of(run: str) -> type[Method]:
    return _method_named(run) or discovery.find("method", trained_model(Run(Path(run))).recipe.method.name).load()


def model_digest(name: str, options: Mapping[str, Any]) -> str:
    """Of all that could change a prediction."""
    cls = method_of(name)
    run = Run(Path(name))
    if _method_named(name):
        own = _with_nuclei_preset(cls, options)
        weights = ""
        libraries = discovery.required_libraries(discovery.find("method", name))
    else:
        model = trained_model(run)
        own = stored_options(run, model, options)
        weights = identity.model_id(model)
        libraries = libraries_for(model)
    settings = discovery.settings(discovery.build(cls, own, "method"))
    settings |= discovery.path_digests(cls, settings)
    return identity.prediction_id(weights, settings, discovery.code_digest(cls), libraries)


def question_and_problem(name: str) -> tuple[Question, Problem]:
    if _method_named(name):
        return Question(), UNTRAINED
    data = trained_model(Run(Path(name))).data
    return question_of(data) or data.question, Problem(data.task, data.known_classes)


def load_model(
    name: str, options: Mapping[str, Any], device: Literal["auto", "cpu", "cuda"], full_precision: bool = False
) -> Loaded:
    if device == "cuda":
        require_gpu()
    reuse_freed_memory()
    share_freed_memory()
    cls = method_of(name)
    run = Run(Path(name))
    if device != "cpu" and not (cls.uses_gpu and gpus()):
        device = "cpu"
    if _method_named(name):
        discovery.require(discovery.find("method", name), training=False)
        loaded = _without_labels(cls, _with_nuclei_preset(cls, options), Setup(*UNTRAINED, device, training=False), run)
    else:
        model = trained_model(run)
        loaded = load(run, model, options, replace(setup_for(model, device), full_precision=full_precision))
    tell_notes(loaded.notes, "")
    if loaded.device.why_not_gpu:
        tell(f"warning: this runs on the CPU, because {loaded.device.why_not_gpu}")
    return loaded


def _without_labels(cls: type[Method], options: Mapping[str, Any], setup: Setup, empty: Run) -> Loaded:
    """Weights from elsewhere are taken up in `fit`."""
    method: Method = discovery.build(cls, options, "method")
    if training_of(method) is not TrainingNeed.ELSEWHERE:
        return start_and_load(cls, options, setup, empty)
    device = method.start(setup)
    unchanged = discovery.find("augmentation", NO_AUGMENTATION.name).load()()
    method.fit([], [], FitContext(**vars(setup), seed=0, steps=0, augmentation=unchanged, method=method))
    return Loaded(method, setup, device)


def _with_nuclei_preset(cls: type[Method], options: Mapping[str, Any]) -> dict[str, Any]:
    return {**cls.all_presets().get(UNTRAINED.task, {}), **options}


def untrained_method(name: str, settings: Callable[[type[Method]], Mapping[str, Any]]) -> Method | None:
    """The method of this name, if it needs no labels with the options that `settings` gives for its class."""
    if not (cls := _method_named(name)):
        return None
    options = _with_nuclei_preset(cls, settings(cls))
    if REQUIRED in (discovery.defaults(cls) | options).values():
        return None
    method: Method = discovery.build(cls, options, "method")
    return None if method.needs_labels else method


def _method_named(name: str) -> type[Method] | None:
    is_method = any((each.kind, each.name) == ("method", name) for each in discovery.installed())
    return discovery.find("method", name).load() if is_method and not Run(Path(name)).record.exists() else None
