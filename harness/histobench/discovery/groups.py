"""Plugins as options of Hydra's config groups."""

from functools import cache
from typing import Any

from hydra.core.config_store import ConfigStore

from histobench.discovery.options import defaults, path_options
from histobench.discovery.registry import KINDS, PLUGIN_KEY, installed
from histobench.errors import UserError


@cache
def register() -> frozenset[str]:
    """Store a config node for each plugin. Returns the names of the options that are paths."""
    paths: set[str] = set()
    for plugin in installed():
        node: dict[str, Any] = {PLUGIN_KEY: plugin.name}
        try:
            cls = plugin.load()
            node |= defaults(cls)
            paths |= path_options(cls)
        except (UserError, NameError, ValueError):
            pass  # a broken plugin stops only the job that selects it, which meets the same error
        if "pretrained" in node:
            node["pretrained"] = "${pretrained}"
        group = KINDS[plugin.kind].hydra_group
        # Several metrics are selected at once, so each needs a place of its own.
        package = f"{group}.{plugin.name}" if plugin.kind == "metric" else group
        ConfigStore.instance().store(group=group, name=plugin.name, node=node, package=package)
    return frozenset(paths)
