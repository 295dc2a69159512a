"""The model of a run, ready to predict."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from histobench import discovery
from histobench.api import Classes, Method, Setup, UserError
from histobench.files import content_digest, digest
from histobench.memory import importing_for_good, reuse_freed_memory
from histobench.records import Run
from histobench.runner import machine
from histobench.runner.transfer import trained_record

NUCLEI = Classes(("background", "nucleus"), "nucleus", {})


@dataclass(frozen=True)
class Model:
    """`identity` changes with anything that could change a prediction."""

    method: Method
    setup: Setup
    identity: str


def method_of(run: str) -> type[Method]:
    """`run` is a run's folder, or the name of a method that needs no labels."""
    return _untrained(run) or discovery.find("method", trained_record(Path(run)).config.method.name).load()


def load_model(run: str, options: Mapping[str, Any], device: Literal["auto", "cpu", "cuda"]) -> Model:
    if device == "cuda":
        machine.require_gpu()
    reuse_freed_memory()
    cls, folder = method_of(run), Run(Path(run)).model
    device = device if device != "cpu" and cls.uses_gpu and machine.gpus() else "cpu"
    if _untrained(run):
        setup, fixed = Setup("nuclei", NUCLEI, device, training=False), cls.all_presets().get("nuclei", {})
    else:
        record = trained_record(Path(run))
        classes = Classes(tuple(record.model_classes or record.classes), record.target, {})
        setup, fixed = Setup(record.task, classes, device, training=False), record.config.method.options
        for name in options.keys() & fixed.keys():
            raise UserError(
                f"The run was trained with method.{name}={fixed[name]}, which cannot change without training."
            )
    method: Method = discovery.build(cls, {**fixed, **options}, "method")
    with importing_for_good():
        method.start(setup)
    method.load(folder, setup)
    weights = folder.is_dir() and content_digest(folder)
    return Model(method, setup, digest([weights, discovery.settings(method), discovery.code_digest(cls)]))


def _untrained(name: str) -> type[Method] | None:
    if Run(Path(name)).record.exists() or not any(
        (each.kind, each.name) == ("method", name) for each in discovery.installed()
    ):
        return None
    cls = discovery.find("method", name).load()
    if cls.needs_labels:
        raise UserError(f"'{name}' must be trained first. Name the folder of its run, as in the board's `run` column.")
    return cls
