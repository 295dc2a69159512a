"""KEY=VALUE as a shell passes it, read by Hydra's grammar into typed values."""

import contextlib
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override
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
    sweep, paths = Sweep({}, {}), _path_keys(arguments)
    for argument in arguments:
        key, equals, text = argument.partition("=")
        if not equals:
            raise UserError(f"'{argument}' is not KEY=VALUE. Put quotes around a value that holds spaces.")
        key = key if re.match(r"\+(hydra|[\w/@-]+$)", key) else key.lstrip("+")  # +GROUP=OPTION is Hydra's to add
        if (key.rpartition(".")[2] in paths or key == "name") and not re.fullmatch(r"'.*'|\".*\"|null", text):
            # In a sweep a comma parts the paths, unless it lies in brackets or in the name of something that exists.
            is_one = key == "name" or not multirun or Path(text).exists()
            text = ",".join(map(quoted, [text] if is_one else re.split(r",(?![^\[(]*[\])])", text)))
        try:
            (override,) = OverridesParser.create().parse_overrides([f"{key}={text}"])
            value = _value(override)
        except HydraException:
            raise UserError(f"{argument} cannot be read. Quote unusual characters, as in \"key='value'\".") from None
        if override.is_sweep_override() and not multirun:
            raise UserError(f"{argument} lists several values. Add -m to run them all.")
        sweep.fixed.pop(key, None), sweep.swept.pop(key, None)
        (sweep.swept if override.is_sweep_override() else sweep.fixed)[key] = value
    return sweep


def _value(override: Override) -> Any:
    if isinstance(value := override.value(), IntervalSweep):
        return Interval(value.start or 0, value.end or 0, "log" in value.tags)
    return list(override.sweep_iterator(Override._convert_value)) if override.is_sweep_override() else value


def _path_keys(arguments: Sequence[str]) -> set[str]:
    """The last parts of the keys that take paths: the harness's own, and those of the plugins that are mentioned."""
    words, keys = set(re.findall(r"[\w-]+", " ".join(arguments))), {"out", "from_run"}
    for plugin in discovery.installed():
        if plugin.name in words:
            with contextlib.suppress(UserError):  # a job that selects it meets the same error
                keys |= discovery.path_options(plugin.load())
    return keys
