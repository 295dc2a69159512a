"""`histobench plugins`."""

import shlex
from collections import Counter
from typing import Any

import yaml
from rich.console import Console
from rich.table import Table

from histobench import discovery
from histobench.cli.scaffold import write_package
from histobench.contract import verdicts
from histobench.errors import UserError, suggestion


def main(action: str, **arguments: Any) -> int:
    actions: dict[str, Any] = {"list": _list, "new": _new, "test": _test}
    return actions[action](**arguments)


def _list() -> int:
    table, notes = Table("Kind", "Name", "Distribution", "Version", "", box=None, pad_edge=False), []
    offered = Counter((plugin.kind, plugin.name) for plugin in discovery.installed())
    for plugin in discovery.installed():
        state = "name is taken twice" if offered[plugin.kind, plugin.name] > 1 else ""
        try:
            plugin.load()
        except UserError as error:
            state = "broken"
            notes.append(str(error))
        table.add_row(plugin.kind, plugin.name, plugin.distribution, plugin.version, state)
    Console(markup=False, emoji=False, highlight=False, width=200).print(table)
    for note in notes:
        print(f"\n{note}")
    return 0


def _new(kind: str, name: str) -> int:
    folder = shlex.quote(f"./{write_package(kind, name)}")
    select = (
        f"method=constant metrics=[dice,{name}]" if kind == "metric" else f"{discovery.KINDS[kind].hydra_group}={name}"
    )
    print(f"Wrote {folder}. Next:\n\n    pip install -e {folder}\n    histobench plugins test {name}")
    print(f"    histobench run {shlex.join(select.split())} budget=smoke")
    return 0


def _test(name: str, settings: list[str]) -> int:
    kinds = sorted({plugin.kind for plugin in discovery.installed() if plugin.name == name})
    if not kinds:
        known = {plugin.name for plugin in discovery.installed()}
        raise UserError(f"No plugin '{name}' is installed; a new one needs `pip install -e`. {suggestion(name, known)}")
    failed = 0
    for kind in kinds:
        print(f"{kind} {name}")
        for verdict in verdicts(kind, name, **_options(kind, name, settings)):
            print(
                f"  FAILED {verdict.check}: {verdict.fault}" if verdict.fault else f"  ok     {verdict.check}",
                flush=True,
            )
            failed += bool(verdict.fault)
    return int(failed > 0)


def _options(kind: str, name: str, settings: list[str]) -> dict[str, Any]:
    paths = discovery.path_options(discovery.find(kind, name).load())
    options = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        key = key.rpartition(".")[2]
        if not equals:
            raise UserError(f"'{setting}' is not OPTION=VALUE.")
        try:
            options[key] = value if key in paths else yaml.safe_load(value)
        except yaml.YAMLError:
            raise UserError(f"{setting} cannot be read. Close its brackets and quotes.") from None
    return options
