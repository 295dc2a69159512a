"""What a user asked for, checked."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic

from histobench import discovery
from histobench.api import Count, NonNegative, Task
from histobench.cohort import Names
from histobench.discovery import PLUGIN_KEY
from histobench.errors import UserError, suggestion
from histobench.planning.choices import chosen, chosen_method, method_and_options, serves
from histobench.store import Choice

BY_TASK = "_by_task_"


class Section(pydantic.BaseModel, extra="forbid", coerce_numbers_to_str=True):
    pass


class Budget(Section):
    name: Literal["smoke", "cpu", "paper"]
    steps: Count | None


Sites = Annotated[list[str], pydantic.BeforeValidator(lambda sites: sites if isinstance(sites, list) else [sites])]


class SplitRule(Section):
    name: Literal["manifest", "site", "site_folds", "kfold", "patches"]
    seed: int
    test: Sites | None = None
    val: Sites | None = None
    k: Annotated[int, pydantic.Field(ge=2, le=100)] | None = None
    patch_um: Annotated[float, pydantic.Field(ge=10)] | None = None
    train_patients: Count | None = None
    train_seed: int | None = None

    @pydantic.model_validator(mode="after")
    def _fits_its_name(self) -> Self:
        own = {"site": {"test", "val"}, "kfold": {"k"}, "patches": {"k", "patch_um"}}.get(self.name, set())
        if wrong := sorted(self.scored.keys() ^ {"name", "seed", *own}):
            raise UserError(f"split={self.name} {'needs' if wrong[0] in own else 'has no'} split.{wrong[0]}.")
        return self

    @property
    def settings(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)

    @property
    def scored(self) -> dict[str, Any]:
        """The settings that decide which cases are scored."""
        return self.model_dump(exclude_none=True, exclude={"train_patients", "train_seed"})

    @property
    def has_folds(self) -> bool:
        return self.name not in ("manifest", "site")


class Job(Section):
    dataset: Choice
    method: Choice
    augment: Choice
    metrics: list[Choice]
    score: Names | None
    split: SplitRule
    budget: Budget
    evaluate: Literal["test", "val"]
    seed: Annotated[int, pydantic.Field(ge=0, lt=2**31)]
    device: Literal["auto", "cpu", "cuda"]
    pretrained: bool
    block_px: Annotated[int, pydantic.Field(ge=16, le=16_384)]
    shifts: bool
    tracker: Choice | None
    sweep: str | None
    name: Annotated[str, pydantic.StringConstraints(strip_whitespace=True, max_length=200)] | None
    out: Path
    from_run: Path | None
    threads: Count | None
    workers: Annotated[int, pydantic.Field(ge=0, le=256)] | None
    trials: Count | None
    checkpoint_s: NonNegative
    cache_gb: NonNegative
    given: dict[str, Any]
    """The method's options as the user gave them, before any preset."""
    metrics_by_task: bool

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Self:
        """From a resolved configuration. Every key, option and value is checked here."""
        values = dict(config)
        if unknown := [key for key in values if key not in KEYS]:
            raise UserError(f"Unknown key '{unknown[0]}'. {suggestion(unknown[0], KEYS)}")
        for key in ("methods", "method", "metrics", "tracker"):
            if not isinstance(values[key], dict):
                raise UserError(f"{key}={values[key]} is not valid. `histobench run --help` shows how to set it.")
        name, given = method_and_options(values["method"], values.pop("methods"))
        metrics = {name: node for name, node in values["metrics"].items() if name != BY_TASK}
        budget = str(values["budget"]["name"])
        pretrained = values["pretrained"]
        values |= {
            "given": given,
            "method": chosen_method(name, given, budget, "regions", pretrained, values["from_run"]),
            "dataset": chosen("dataset", values["dataset"], "dataset"),
            "augment": chosen("augmentation", values["augment"], "augment"),
            "metrics": [chosen("metric", node, f"metrics.{name}") for name, node in metrics.items()],
            "tracker": chosen("tracker", values["tracker"], "tracker") if PLUGIN_KEY in values["tracker"] else None,
            "metrics_by_task": BY_TASK in values["metrics"],
        }
        try:
            job = cls.model_validate(values)
        except pydantic.ValidationError as invalid:
            raise UserError(_explain(cls, invalid.errors()[0])) from None
        if job.from_run and job.split.has_folds:
            raise UserError(f"split={job.split.name} trains a model for each fold, so it cannot go with from_run.")
        if job.from_run and job.split.train_patients:
            raise UserError("split.train_patients needs a new training, so it cannot go with from_run.")
        job.out = job.out.expanduser().absolute()
        return job

    @property
    def can_use_gpu(self) -> bool:
        return self.device != "cpu" and discovery.find("method", self.method.name).load().uses_gpu

    def for_task(self, task: Task) -> Self:
        """Once the data set has told its task: with the method's preset for it, and a set's metrics that serve it."""
        method = chosen_method(self.method.name, self.given, self.budget.name, task, self.pretrained, self.from_run)
        metrics = [each for each in self.metrics if not self.metrics_by_task or serves("metric", each, task)]
        for kind, choice in [("method", method), *(("metric", metric) for metric in metrics)]:
            if not serves(kind, choice, task):
                raise UserError(f"The {kind} '{choice.name}' does not serve this data set's task, '{task}'.")
        return self.model_copy(update={"method": method, "metrics": metrics})

    def as_config(self) -> dict[str, Any]:
        """Every key with its value, nested as on the command line."""

        def node(choice: Choice) -> dict[str, Any]:
            return {PLUGIN_KEY: choice.name, **choice.options}

        plugins = {key: node(getattr(self, key)) for key in ("dataset", "method", "augment")}
        plugins["tracker"] = node(self.tracker) if self.tracker else {}
        keys = self.model_dump(mode="json", include=KEYS)
        return keys | plugins | {"metrics": {each.name: each.options for each in self.metrics}}


KEYS = {*Job.model_fields, "methods"} - {"given", "metrics_by_task"}


def _explain(section: Any, error: Any) -> str:
    *parents, name = map(str, error["loc"])
    key = ".".join([*parents, name])
    if error["type"] != "extra_forbidden":
        return f"{key}={error['input']} is not valid. {error['msg']}."
    for parent in parents:
        section = section.model_fields[parent].annotation
    return f"Unknown key '{key}'. {suggestion(name, section.model_fields)}"
