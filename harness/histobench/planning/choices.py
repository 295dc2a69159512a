"""From the keys that name a plugin and set its options, to a checked choice of it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from histobench import discovery
from histobench.api import Task
from histobench.discovery import PLUGIN_KEY
from histobench.errors import UserError, suggestion
from histobench.inference.loading import stored_options, trained_model
from histobench.store import Choice, Run


def create(kind: str, choice: Choice, /, **options: Any) -> Any:
    """A new instance of a chosen plugin."""
    return discovery.build(discovery.find(kind, choice.name).load(), choice.options | options, kind)


def serves(kind: str, choice: Choice, task: Task) -> bool:
    return task in discovery.find(kind, choice.name).load().tasks


def chosen(kind: str, node: Any, key: str) -> Choice:
    if not isinstance(node, dict) or PLUGIN_KEY not in node:
        raise UserError(f"{key} is not among the selected {kind}s. Select it, or leave out its options.")
    plugin = discovery.find(kind, node[PLUGIN_KEY])
    discovery.require(plugin, training=False)
    cls = plugin.load()
    built = discovery.build(cls, {name: value for name, value in node.items() if name != PLUGIN_KEY}, key)
    options = discovery.settings(built)
    usual = discovery.defaults(cls)
    changed = [name for name, value in options.items() if value != usual[name]]
    return Choice(
        name=plugin.name, options=options, changed=changed, distribution=f"{plugin.distribution} {plugin.version}"
    )


def method_and_options(node: Mapping[str, Any], by_method: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """The selected method, and the options that were given for it, as `method.x` or as `methods.NAME.x`."""
    for name, options in by_method.items():
        if not isinstance(options, dict):
            raise UserError(f"methods.{name} needs an option, as in methods.{name}.lr=0.001.")
        known = discovery.defaults(discovery.find("method", name).load()) | {"preset": None}
        if unknown := [option for option in options if option not in known]:
            raise UserError(f"Unknown option methods.{name}.{unknown[0]}. {suggestion(unknown[0], known)}")
    given = {**node, **by_method.get(node[PLUGIN_KEY], {})}
    return given.pop(PLUGIN_KEY), given


def chosen_method(
    name: str, given: Mapping[str, Any], budget: str, task: Task, pretrained: bool, from_run: Path | None
) -> Choice:
    """The budget's preset gives way to the task's, that to the one that is named, and all to the given options."""
    if from_run:
        model = trained_model(Run(from_run))
        if name != (trained := model.recipe.method.name):
            raise UserError(f"from_run was trained with method={trained}, which cannot change without training.")
        return chosen("method", {PLUGIN_KEY: name, **stored_options(Run(from_run), model, given)}, "method")
    plugin = discovery.find("method", name)
    discovery.require(plugin)
    usual = discovery.defaults(plugin.load())
    known = plugin.load().all_presets()
    own = dict(given)
    presets = [budget, task]
    if "preset" in own and "preset" not in usual:
        named = str(own.pop("preset"))
        if named != "none" and named not in known:
            raise UserError(f"'{name}' has no preset '{named}'. {suggestion(named, ['none', *known])}")
        presets = [task] if named == "none" else [budget, task, named]
    options: dict[str, Any] = {PLUGIN_KEY: name}
    if "pretrained" in usual:
        options["pretrained"] = pretrained
    for preset in presets:
        options |= known.get(preset, {})
    for option, value in own.items():  # method.arguments.x=1 adds to the arguments that there are
        before = (usual | options).get(option)
        options[option] = before | value if isinstance(before, dict) and isinstance(value, dict) else value
    choice = chosen("method", options, "method")
    choice.changed = [option for option in choice.options if option in choice.changed or option in own]
    return choice
