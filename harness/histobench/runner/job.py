"""What a user asked for, checked."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic

from histobench import discovery
from histobench.api import Count, NonNegative, Task
from histobench.discovery import PLUGIN_KEY
from histobench.errors import UserError, suggestion
from histobench.records import Choice
from histobench.runner.choices import chosen, chosen_method, serves

BY_TASK = "_by_task_"


class Section(pydantic.BaseModel, extra="forbid", coerce_numbers_to_str=True):
    pass


class Budget(Section):
    name: Literal["smoke", "cpu", "paper"]
    steps: Count | None


Sites = Annotated[list[str], pydantic.BeforeValidator(lambda sites: sites if isinstance(sites, list) else [sites])]


class SplitRule(Section):
    name: Literal["manifest", "site", "kfold", "patches"]
    seed: int
    test: Sites | None = None
    val: Sites | None = None
    k: Annotated[int, pydantic.Field(ge=2, le=100)] | None = None
    patch_um: Annotated[float, pydantic.Field(ge=10)] | None = None

    @pydantic.model_validator(mode="after")
    def _fits_its_name(self) -> Self:
        own = {"site": {"test", "val"}, "kfold": {"k"}, "patches": {"k", "patch_um"}}.get(self.name, set())
        for key in sorted(self.settings.keys() ^ {"name", "seed", *own}):
            raise UserError(f"split={self.name} {'needs' if key in own else 'has no'} split.{key}.")
        return self

    @property
    def settings(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)


class Tracker(Section):
    name: Literal["none", "wandb"]
    project: str | None = None
    entity: str | None = None
    images: bool = False


class Job(Section):
    dataset: Choice
    method: Choice
    augment: Choice
    metrics: list[Choice]
    split: SplitRule
    budget: Budget
    evaluate: Literal["test", "val"]
    seed: Annotated[int, pydantic.Field(ge=0, lt=2**31)]
    device: Literal["auto", "cpu", "cuda"]
    pretrained: bool
    block_px: Annotated[int, pydantic.Field(ge=16, le=16_384)]
    shifts: bool
    tracker: Tracker
    sweep: str | None
    out: Path
    from_run: Path | None
    threads: Count | None
    workers: Annotated[int, pydantic.Field(ge=0, le=256)] | None
    trials: Count | None
    checkpoint_s: NonNegative
    _asked: dict[str, Any]

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Self:
        """From Hydra's resolved configuration. Every key, option and value is checked here."""
        values = dict(config)
        if values["from_run"] is not None:
            values["from_run"] = _run_folder(str(values["from_run"]), str(values["out"]))
        values["method"] = chosen_method(values, "regions")
        del values["methods"]
        values["dataset"] = chosen("dataset", values["dataset"], "dataset")
        values["augment"] = chosen("augmentation", values["augment"], "augment")
        nodes = {name: node for name, node in values["metrics"].items() if name != BY_TASK}
        values["metrics"] = [chosen("metric", node, f"metrics.{name}") for name, node in nodes.items()]
        try:
            job = cls.model_validate(values)
        except pydantic.ValidationError as invalid:
            raise UserError(_explain(cls, invalid.errors()[0])) from None
        job.out, job._asked = job.out.expanduser().absolute(), {**config, "from_run": job.from_run}
        return job

    @property
    def can_use_gpu(self) -> bool:
        return self.device != "cpu" and discovery.find("method", self.method.name).load().uses_gpu

    def for_task(self, task: Task) -> Self:
        """Once the data set has told its task: with the method's preset for it, and a set's metrics that serve it."""
        method = self.method if task == "regions" else chosen_method(self._asked, task)
        metrics = [
            each for each in self.metrics if BY_TASK not in self._asked["metrics"] or serves("metric", each, task)
        ]
        for kind, choice in [("method", method), *(("metric", metric) for metric in metrics)]:
            if not serves(kind, choice, task):
                raise UserError(f"The {kind} '{choice.name}' does not serve this data set's task, '{task}'.")
        return self.model_copy(update={"method": method, "metrics": metrics})

    def as_config(self) -> dict[str, Any]:
        """Every key with its value, nested as on the command line."""

        def node(choice: Choice) -> dict[str, Any]:
            return {PLUGIN_KEY: choice.name, **choice.options}

        plugins = {key: node(getattr(self, key)) for key in ("dataset", "method", "augment")}
        return self.model_dump(mode="json") | plugins | {"metrics": {each.name: each.options for each in self.metrics}}


def _run_folder(run: str, out: str) -> Path:
    """A path, or a name in `out` as the board's `run` column gives it."""
    typed, in_out = Path(run).expanduser(), Path(out).expanduser() / run
    return (in_out if in_out.exists() and not typed.exists() else typed).absolute()


def _explain(section: Any, error: Any) -> str:
    *parents, name = map(str, error["loc"])
    key = ".".join([*parents, name])
    if error["type"] != "extra_forbidden":
        return f"{key}={error['input']} is not valid. {error['msg']}."
    for parent in parents:
        section = section.model_fields[parent].annotation
    return f"Unknown key '{key}'. {suggestion(name, section.model_fields)}"
