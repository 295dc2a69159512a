"""What a user asked for, checked."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic

from histobench import discovery
from histobench.api import Count, Method, NonNegative, Task
from histobench.discovery import PLUGIN_KEY
from histobench.errors import UserError, suggestion
from histobench.records import Choice
from histobench.runner.transfer import trained_record

DEFAULT_METHOD = "tile_cnn"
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
        values["method"] = _method(values, "regions")
        del values["methods"]
        values["dataset"] = _choice("dataset", values["dataset"], "dataset")
        values["augment"] = _choice("augmentation", values["augment"], "augment")
        nodes = {name: node for name, node in values["metrics"].items() if name != BY_TASK}
        values["metrics"] = [_choice("metric", node, f"metrics.{name}") for name, node in nodes.items()]
        try:
            job = cls.model_validate(values)
        except pydantic.ValidationError as invalid:
            raise UserError(_explain(cls, invalid.errors()[0])) from None
        job.out, job._asked = job.out.expanduser().absolute(), {**config, "from_run": job.from_run}
        return job

    def for_task(self, task: Task) -> Self:
        """Once the data set has told its task: with the method's preset for it, and a set's metrics that serve it."""
        method = self.method if task == "regions" else _method(self._asked, task)
        metrics = [
            each for each in self.metrics if BY_TASK not in self._asked["metrics"] or _serves("metric", each, task)
        ]
        for kind, choice in [("method", method), *(("metric", metric) for metric in metrics)]:
            if not _serves(kind, choice, task):
                raise UserError(f"The {kind} '{choice.name}' does not serve this data set's task, '{task}'.")
        return self.model_copy(update={"method": method, "metrics": metrics})

    def as_config(self) -> dict[str, Any]:
        """Every key with its value, nested as on the command line."""

        def node(choice: Choice) -> dict[str, Any]:
            return {PLUGIN_KEY: choice.name, **choice.options}

        plugins = {key: node(getattr(self, key)) for key in ("dataset", "method", "augment")}
        return self.model_dump(mode="json") | plugins | {"metrics": {each.name: each.options for each in self.metrics}}


def create(kind: str, choice: Choice, **options: Any) -> Any:
    """A new instance of a chosen plugin."""
    return discovery.build(discovery.find(kind, choice.name).load(), choice.options | options, kind)


def _run_folder(run: str, out: str) -> Path:
    """A path, or a name in `out` as the board's `run` column gives it."""
    typed, in_out = Path(run).expanduser(), Path(out).expanduser() / run
    return (in_out if in_out.exists() and not typed.exists() else typed).absolute()


def _serves(kind: str, choice: Choice, task: Task) -> bool:
    return task in discovery.find(kind, choice.name).load().tasks


def _method(values: Mapping[str, Any], task: Task) -> Choice:
    """With the options that were given for it, in whichever way."""
    trained = trained_record(values["from_run"]).config.method if values["from_run"] else None
    node = {PLUGIN_KEY: trained.name if trained else DEFAULT_METHOD} | (values.get("method") or {})
    for name, options in values["methods"].items():
        if not isinstance(options, dict):
            raise UserError(f"methods.{name} needs an option, as in methods.{name}.lr=0.001.")
        known = discovery.defaults(discovery.find("method", name).load()) | {"preset": None}
        for option in options.keys() - known.keys():
            raise UserError(f"Unknown option methods.{name}.{option}. {suggestion(option, known)}")
        node |= options if name == node[PLUGIN_KEY] else {}
    cls = discovery.find("method", node[PLUGIN_KEY]).load()
    if trained is None:
        weights = {"pretrained": values["pretrained"]} if "pretrained" in discovery.defaults(cls) else {}
        options = weights | _preset(cls, node, values["budget"]["name"], task)
        for name, value in node.items():  # method.arguments.x=1 adds to the arguments that there are
            usual = (discovery.defaults(cls) | options).get(name)
            options[name] = usual | value if isinstance(usual, dict) and isinstance(value, dict) else value
        choice = _choice("method", options, "method")
        choice.changed = [name for name in choice.options if name in choice.changed or name in node]
        return choice
    fixed = {PLUGIN_KEY: trained.name} | trained.options
    for name in node.keys() & fixed.keys():
        if node[name] != fixed[name]:
            key = "method" if name == PLUGIN_KEY else f"method.{name}"
            raise UserError(f"from_run was trained with {key}={fixed[name]}, which cannot change without training.")
    return _choice("method", fixed | node, "method")


def _preset(cls: type[Method], node: dict[str, Any], budget: str, task: Task) -> dict[str, Any]:
    """Takes `preset` out of the node. The budget's preset gives way to the task's, and that to the one named."""
    named = [str(node.pop("preset"))] if "preset" in node and "preset" not in discovery.defaults(cls) else []
    presets = cls.all_presets()
    for name in set(named) - {"none", *presets}:
        raise UserError(f"'{node[PLUGIN_KEY]}' has no preset '{name}'. {suggestion(name, ['none', *presets])}")
    names = [task] if named == ["none"] else [budget, task, *named]
    return {option: value for name in names for option, value in presets.get(name, {}).items()}


def _choice(kind: str, node: Any, key: str) -> Choice:
    if not isinstance(node, dict) or PLUGIN_KEY not in node:
        raise UserError(f"{key} is not among the selected {kind}s.")
    plugin = discovery.find(kind, node[PLUGIN_KEY])
    cls = plugin.load()
    built = discovery.build(cls, {name: value for name, value in node.items() if name != PLUGIN_KEY}, key)
    return Choice(
        name=plugin.name,
        options=discovery.settings(built),
        changed=[name for name, value in discovery.settings(built).items() if value != discovery.defaults(cls)[name]],
        code=discovery.code_digest(cls),
        distribution=f"{plugin.distribution} {plugin.version}",
    )


def _explain(section: Any, error: Any) -> str:
    *parents, name = map(str, error["loc"])
    key = ".".join([*parents, name])
    if error["type"] != "extra_forbidden":
        return f"{key}={error['input']} is not valid. {error['msg']}."
    for parent in parents:
        section = section.model_fields[parent].annotation
    return f"Unknown key '{key}'. {suggestion(name, section.model_fields)}"
