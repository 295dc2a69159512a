"""KEY=VALUE as a shell passes it, read by Hydra's grammar into typed values."""

import contextlib
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep
from hydra.errors import HydraException

from histobench import discovery
from histobench.api import Interval, Settings
from histobench.errors import UserError
from histobench.literals import quoted


@dataclass(frozen=True)
class Sweep:
    """The keys that have one value, and those that have several."""

    fixed: dict[str, Any]
    swept: dict[str, Sequence[Any] | Interval]

    def combinations(self) -> list[Settings]:
        for key, values in self.swept.items():
            if isinstance(values, Interval):
                raise UserError(f"{key} has no list of values. Give them as a,b,c or as range(…).")
            if not values:
                raise UserError(f"The sweep has no jobs: the range of {key} is empty.")
        chosen = itertools.product(*self.swept.values())
        return [self.fixed | dict(zip(self.swept, values, strict=True)) for values in chosen]


def read_arguments(arguments: Sequence[str], multirun: bool) -> Sweep:
    """Several values are `a,b`, `range(1,9)`, `interval(0,1)` or `tag(log,interval(1e-4,1e-2))`."""
    sweep = Sweep({}, {})
    paths = _path_keys(arguments)
    for argument in arguments:
        key, value, is_swept = _read(argument, paths, multirun)
        if is_swept and not multirun:
            raise UserError(f"{argument} lists several values. Add -m to run them all.")
        sweep.fixed.pop(key, None)
        sweep.swept.pop(key, None)
        if is_swept:
            sweep.swept[key] = value
        else:
            sweep.fixed[key] = value
    return sweep


def read_options(cls: type, arguments: Sequence[str]) -> dict[str, Any]:
    """One plugin's options, from `OPTION=VALUE` or `prefix.OPTION=VALUE`. `OPTION.KEY=VALUE` adds to a dictionary."""
    paths = discovery.path_options(cls)
    defaults = discovery.defaults(cls)
    options: dict[str, Any] = {}
    for argument in arguments:
        key, value, is_swept = _read(argument.lstrip("+"), paths, multirun=False)
        if is_swept:
            raise UserError(f"{argument} lists several values. Give one, or a list in brackets.")
        *parents, name = key.split(".")
        if parents and isinstance(defaults.get(parents[-1]), dict):
            options.setdefault(parents[-1], defaults[parents[-1]])[name] = value
        else:
            options[name] = value
    return options


def _read(argument: str, paths: set[str], multirun: bool) -> tuple[str, Any, bool]:
    """The key, its value or values, and whether there are several. Names and paths need no quotes."""
    key, equals, text = argument.partition("=")
    if not equals:
        raise UserError(f"'{argument}' is not KEY=VALUE. Put quotes around a value that holds spaces.")
    if not re.match(r"\+(hydra|[\w/@-]+$)", key):  # +GROUP=OPTION is Hydra's to add
        key = key.lstrip("+")
    if (key.rpartition(".")[2] in paths or key == "name") and not re.fullmatch(r"'.*'|\".*\"|null", text):
        # In a sweep a comma parts the paths, unless it lies in brackets or in the name of something that exists.
        is_one = key == "name" or not multirun or Path(text).exists()
        text = ",".join(map(quoted, [text] if is_one else re.split(r",(?![^\[(]*[\])])", text)))
    parse = OverridesParser.create().parse_overrides
    try:
        (override,) = parse([f"{key}={text}"])
        value = override.value()
        if isinstance(value, IntervalSweep):
            return key, Interval(value.start or 0, value.end or 0, "log" in value.tags), True
        if override.is_sweep_override():
            choices = parse([f"{key}={each}" for each in override.sweep_string_iterator()])
            return key, [each.value() for each in choices], True
    except HydraException:
        raise UserError(f"{argument} cannot be read. Quote unusual characters, as in \"key='value'\".") from None
    return key, value, False


def _path_keys(arguments: Sequence[str]) -> set[str]:
    """The last parts of the keys that take paths: the harness's own, and those of the plugins that are mentioned."""
    words = set(re.findall(r"[\w-]+", " ".join(arguments)))
    keys = {"out", "from_run"}
    for plugin in discovery.installed():
        if plugin.name in words:
            with contextlib.suppress(UserError):  # a job that selects it meets the same error
                keys |= discovery.path_options(plugin.load())
    return keys
