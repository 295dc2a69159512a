"""KEY=VALUE as a shell passes it, turned into what Hydra accepts."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override
from hydra.errors import HydraException

from histobench import discovery
from histobench.api import Interval
from histobench.errors import UserError
from histobench.literals import quoted

GROUPS = ("dataset", "method", "augment", "metrics", "split", "budget", "tracker")


def for_hydra(arguments: Sequence[str], multirun: bool) -> list[str]:
    """Quote paths, and let any key through: the job's own checks name a mistyped one better than Hydra does."""
    paths = _path_keys(arguments)
    overrides = []
    for argument in arguments:
        key, equals, value = argument.partition("=")
        if not equals:
            raise UserError(f"'{argument}' is not KEY=VALUE. Put quotes around a value that holds spaces.")
        if key.lstrip("+").rpartition(".")[2] in paths and not re.fullmatch(r"'.*'|\".*\"|null", value):
            # In a sweep a comma parts the values, unless it lies in brackets or in the name of something that exists.
            parts = re.split(r",(?![^\[(]*[\])])", value) if multirun and not Path(value).exists() else [value]
            value = ",".join(map(quoted, parts))
        forced = "" if key in GROUPS or key.startswith(("+", "~", "hydra")) else "++"
        overrides.append(f"{forced}{key}={value}")
        _parse(overrides[-1], argument)
    return overrides


def expand(overrides: Sequence[str], multirun: bool) -> Iterator[list[str]]:
    """The overrides of each job."""
    choices = []
    for text in overrides:
        override = _parse(text, text)
        if not override.is_sweep_override():
            choices.append([text])
        elif not multirun:
            raise UserError(f"{text.lstrip('+')} lists several values. Add -m to run them all.")
        elif not override.is_discrete_sweep():
            raise UserError(f"{text.lstrip('+')} has no list of values. Give them as a,b,c or as range(…).")
        else:
            choices.append([f"{override.get_key_element()}={value}" for value in override.sweep_string_iterator()])
    return map(list, itertools.product(*choices))


def swept_values(arguments: Sequence[str]) -> dict[str, list[Any] | Interval]:
    """The keys with several values: `a,b`, `range(1,9)`, `interval(0,1)` or `tag(log,interval(1e-4,1e-2))`."""
    swept: dict[str, list[Any] | Interval] = {}
    for override in (_parse(text, text) for text in for_hydra(arguments, multirun=True)):
        if isinstance(sweep := override.value(), IntervalSweep):
            swept[override.key_or_group] = Interval(sweep.start or 0, sweep.end or 0, "log" in sweep.tags)
        elif override.is_sweep_override():
            swept[override.key_or_group] = [
                _parse(f"key={each}", each).value() for each in override.sweep_string_iterator()
            ]
    return swept


def _path_keys(arguments: Sequence[str]) -> set[str]:
    """The last parts of the keys that take paths: the harness's own, and those of the plugins that are mentioned."""
    words = set(re.findall(r"[\w-]+", " ".join(arguments)))
    keys = {"out", "from_run", "root"}
    for plugin in discovery.installed():
        if plugin.name in words:
            with contextlib.suppress(UserError):  # a job that selects it meets the same error
                keys |= discovery.path_options(plugin.load())
    return keys


def _parse(override: str, typed: str) -> Override:
    try:
        return OverridesParser.create().parse_overrides([override])[0]
    except HydraException:
        raise UserError(f"{typed} cannot be read. Quote unusual characters, as in \"key='value'\".") from None
