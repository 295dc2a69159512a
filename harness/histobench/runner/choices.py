"""From the keys that name a plugin and set its options, to a checked choice of it."""

from collections.abc import Mapping
from typing import Any

from histobench import discovery
from histobench.api import Method, Task
from histobench.discovery import PLUGIN_KEY
from histobench.errors import UserError, suggestion
from histobench.records import Choice
from histobench.runner.transfer import trained_record

DEFAULT_METHOD = "tile_cnn"


def create(kind: str, choice: Choice, **options: Any) -> Any:
    """A new instance of a chosen plugin."""
    return discovery.build(discovery.find(kind, choice.name).load(), choice.options | options, kind)


def serves(kind: str, choice: Choice, task: Task) -> bool:
    return task in discovery.find(kind, choice.name).load().tasks


def chosen(kind: str, node: Any, key: str) -> Choice:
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


def chosen_method(values: Mapping[str, Any], task: Task) -> Choice:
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
        choice = chosen("method", options, "method")
        choice.changed = [name for name in choice.options if name in choice.changed or name in node]
        return choice
    fixed = {PLUGIN_KEY: trained.name} | trained.options
    for name in node.keys() & fixed.keys():
        if node[name] != fixed[name]:
            key = "method" if name == PLUGIN_KEY else f"method.{name}"
            raise UserError(f"from_run was trained with {key}={fixed[name]}, which cannot change without training.")
    return chosen("method", fixed | node, "method")


def _preset(cls: type[Method], node: dict[str, Any], budget: str, task: Task) -> dict[str, Any]:
    """Takes `preset` out of the node. The budget's preset gives way to the task's, and that to the one named."""
    named = [str(node.pop("preset"))] if "preset" in node and "preset" not in discovery.defaults(cls) else []
    presets = cls.all_presets()
    for name in set(named) - {"none", *presets}:
        raise UserError(f"'{node[PLUGIN_KEY]}' has no preset '{name}'. {suggestion(name, ['none', *presets])}")
    names = [task] if named == ["none"] else [budget, task, *named]
    return {option: value for name in names for option, value in presets.get(name, {}).items()}
