"""`histobench plugins`."""

import shlex
from collections import Counter
from typing import Any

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
    table = Table("Kind", "Name", "Distribution", "Version", "", box=None, pad_edge=False)
    notes = []
    offered = Counter((plugin.kind, plugin.name) for plugin in discovery.installed())
    for plugin in discovery.installed():
        state = "name is taken twice" if offered[plugin.kind, plugin.name] > 1 else ""
        try:
            if command := discovery.install_command(plugin):
                state = state or f"needs: {command}"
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
    if kind == "metric":
        settings = ["method=constant", f"metrics=[dice,{name}]"]
    else:
        settings = [f"{discovery.KINDS[kind].hydra_group}={name}"]
    print(f"Wrote {folder}. Next:\n\n    pip install -e {folder}\n    histobench plugins test {name}")
    print(f"    histobench run {shlex.join(settings)} budget=smoke")
    return 0


def _test(name: str, settings: list[str]) -> int:
    from histobench.settings import read_options  # it is slow to import, and the other actions do without it

    kinds = sorted({plugin.kind for plugin in discovery.installed() if plugin.name == name})
    if not kinds:
        known = {plugin.name for plugin in discovery.installed()}
        raise UserError(f"No plugin '{name}' is installed; a new one needs `pip install -e`. {suggestion(name, known)}")
    has_failed = False
    for kind in kinds:
        print(f"{kind} {name}")
        for verdict in verdicts(kind, name, **read_options(discovery.find(kind, name).load(), settings)):
            if verdict.fault:
                has_failed = True
                print(f"  FAILED {verdict.check}: {verdict.fault}", flush=True)
            else:
                print(f"  ok     {verdict.check}", flush=True)
    return 1 if has_failed else 0
