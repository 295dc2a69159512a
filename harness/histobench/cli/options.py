"""A plugin's options where Hydra does not read them."""

from collections.abc import Iterable
from typing import Any

import yaml

from histobench import discovery
from histobench.errors import UserError


def read_options(cls: type, settings: Iterable[str]) -> dict[str, Any]:
    """From `OPTION=VALUE` or `prefix.OPTION=VALUE`."""
    paths, options = discovery.path_options(cls), {}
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
