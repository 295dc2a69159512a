"""KEY=VALUE as a shell passes it, turned into what Hydra accepts."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from histobench.discovery.groups import register
from histobench.errors import UserError

GROUPS = ("dataset", "method", "augment", "metrics", "split", "budget")


def for_hydra(argument: str, multirun: bool) -> str:
    """Quote paths, and let any key through: the job's own checks name a mistyped one better than Hydra does."""
    key, equals, value = argument.partition("=")
    if not equals and not key.startswith("~"):
        raise UserError(f"'{argument}' is not KEY=VALUE. Put quotes around a value that holds spaces.")
    is_path = key.rpartition(".")[2] in {"out", *register()}
    if is_path and not re.fullmatch(r"'.*'|\".*\"|null", value):
        # In a sweep a comma parts the values, unless it lies in brackets or in the name of something that exists.
        parts = re.split(r",(?![^\[(]*[\])])", value) if multirun and not Path(value).exists() else [value]
        value = ",".join(QuotedString(part, Quote.single).with_quotes() for part in parts)
    if key not in GROUPS and not key.startswith(("+", "~", "hydra")):
        key = f"++{key}"
    override = key + equals + value
    _parse(override, argument)
    return override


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


def _parse(override: str, typed: str) -> Override:
    try:
        return OverridesParser.create().parse_overrides([override])[0]
    except HydraException:
        raise UserError(
            f"{typed} cannot be read. Quote a value with unusual characters, as in \"key='value'\"."
        ) from None
