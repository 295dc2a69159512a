"""A plugin's options where Hydra does not read them."""

from collections.abc import Iterable
from typing import Any

import yaml

from histobench import discovery
from histobench.errors import UserError


def read_options(cls: type, settings: Iterable[str]) -> dict[str, Any]:
    """From `OPTION=VALUE` or `prefix.OPTION=VALUE`. `prefix.OPTION.KEY=VALUE` sets a key of a dictionary."""
    paths, known, options = discovery.path_options(cls), discovery.defaults(cls), dict[str, Any]()
    for setting in settings:
        key, equals, value = setting.partition("=")
        *parents, key = key.split(".")
        is_nested = parents and isinstance(known.get(parents[-1]), dict)
        own = options.setdefault(parents[-1], {**known[parents[-1]]}) if is_nested else options
        if not equals:
            raise UserError(f"'{setting}' is not OPTION=VALUE.")
        try:
            own[key] = value if key in paths else yaml.safe_load(value)
        except yaml.YAMLError:
            raise UserError(f"{setting} cannot be read. Close its brackets and quotes.") from None
    return options
