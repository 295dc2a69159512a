"""The model that `predict` is given: a run's, or a method that needs no labels."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from histobench import discovery
from histobench.api import Classes, Method, Question, Setup
from histobench.api.training import TrainingNeed, training_of
from histobench.discovery.options import REQUIRED
from histobench.files import content_digest
from histobench.inference.loading import Loaded, libraries_for, load, setup_for, started, stored_options, trained_model
from histobench.machine.hardware import gpus, require_gpu
from histobench.memory import reuse_freed_memory, share_freed_memory
from histobench.prediction.ledger import Problem
from histobench.prediction.outputs import BLOCK_PX
from histobench.progress import tell, tell_notes
from histobench.scores import question_of
from histobench.store import NO_AUGMENTATION, Run, identity
from histobench.training.context import FitContext

UNTRAINED = Problem("nuclei", Classes(("background", "nucleus"), "nucleus", {}))
"""That of a method that needs no labels."""


def method_of(run: str) -> type[Method]:
    return _untrained(run) or discovery.find("method", trained_model(Run(Path(run))).recipe.method.name).load()


def model_digest(name: str, options: Mapping[str, Any]) -> str:
    """Of all that could change a prediction."""
    cls, run = method_of(name), Run(Path(name))
    if _untrained(name):
        own, weights = _for_nuclei(cls, options), ""
        libraries = discovery.required_libraries(discovery.find("method", name))
    else:
        model = trained_model(run)
        own, weights, libraries = stored_options(run, model, options), identity.model_id(model), libraries_for(model)
    method = discovery.build(cls, own, "method")
    paths = {
        key: content_digest(path)
        for key in discovery.path_options(cls)
        if (path := getattr(method, key)) and path.exists()
    }
    return identity.prediction_id(weights, discovery.settings(method) | paths, discovery.code_digest(cls), libraries)


def question_and_problem(name: str) -> tuple[Question, Problem]:
    if _untrained(name):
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
    cls, run = method_of(name), Run(Path(name))
    device = device if device != "cpu" and cls.uses_gpu and gpus() else "cpu"
    if _untrained(name):
        discovery.require(discovery.find("method", name), training=False)
        loaded = _without_labels(cls, _for_nuclei(cls, options), Setup(*UNTRAINED, device, training=False), run)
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
        return started(cls, options, setup, empty)
    device, unchanged = method.start(setup), discovery.find("augmentation", NO_AUGMENTATION.name).load()()
    context = FitContext(
        **vars(setup),
        seed=0,
        steps=0,
        augmentation=unchanged,
        method=method,
        val=[],
        block_px=BLOCK_PX,
        send=lambda _: None,
    )
    method.fit([], [], context)
    return Loaded(method, setup, device)


def _for_nuclei(cls: type[Method], options: Mapping[str, Any]) -> dict[str, Any]:
    return {**cls.all_presets().get(UNTRAINED.task, {}), **options}


def untrained_method(name: str, settings: Callable[[type[Method]], Mapping[str, Any]]) -> Method | None:
    """The method of this name, if it needs no labels with the options that `settings` gives for its class."""
    if not (cls := _untrained(name)):
        return None
    options = _for_nuclei(cls, settings(cls))
    if REQUIRED in (discovery.defaults(cls) | options).values():
        return None
    method: Method = discovery.build(cls, options, "method")
    return None if method.needs_labels else method


def _untrained(name: str) -> type[Method] | None:
    is_method = any((each.kind, each.name) == ("method", name) for each in discovery.installed())
    return discovery.find("method", name).load() if is_method and not Run(Path(name)).record.exists() else None
