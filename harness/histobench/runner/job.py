"""What a user asked for, checked."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic

from histobench import discovery
from histobench.api import Count
from histobench.discovery import PLUGIN_KEY
from histobench.errors import UserError, suggestion
from histobench.records import Choice


class Section(pydantic.BaseModel, extra="forbid"):
    pass


class Budget(Section):
    name: Literal["smoke", "cpu", "paper"]
    steps: Count | None


class SplitRule(Section):
    name: Literal["manifest"]
    seed: int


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
    out: Path

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Self:
        """From Hydra's resolved configuration. Every key, option and value is checked here."""
        values = dict(config)
        method = dict(values["method"])
        for name, options in values.pop("methods").items():
            if not isinstance(options, dict):
                raise UserError(f"methods.{name} needs an option, as in methods.{name}.lr=0.001.")
            known = discovery.defaults(discovery.find("method", name).load())
            for option in options.keys() - known.keys():
                raise UserError(f"Unknown option methods.{name}.{option}. {suggestion(option, known)}")
            method |= options if name == method[PLUGIN_KEY] else {}
        values["method"] = _choice("method", method, "method")
        values["dataset"] = _choice("dataset", values["dataset"], "dataset")
        values["augment"] = _choice("augmentation", values["augment"], "augment")
        values["metrics"] = [_choice("metric", node, f"metrics.{name}") for name, node in values["metrics"].items()]
        try:
            job = cls.model_validate(values)
        except pydantic.ValidationError as invalid:
            raise UserError(_explain(cls, invalid.errors()[0])) from None
        job.out = job.out.expanduser().absolute()
        return job


def create(kind: str, choice: Choice, **options: Any) -> Any:
    """A new instance of a chosen plugin."""
    return discovery.build(discovery.find(kind, choice.name).load(), choice.options | options, kind)


def _choice(kind: str, node: Any, key: str) -> Choice:
    if not isinstance(node, dict) or PLUGIN_KEY not in node:
        raise UserError(f"{key} is not among the selected {kind}s.")
    plugin = discovery.find(kind, node[PLUGIN_KEY])
    cls = plugin.load()
    built = discovery.build(cls, {name: value for name, value in node.items() if name != PLUGIN_KEY}, key)
    return Choice(
        name=plugin.name,
        options=discovery.settings(built),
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
