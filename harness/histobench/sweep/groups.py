"""Plugins as options of Hydra's config groups."""

from functools import cache

from hydra.core.config_store import ConfigStore

from histobench.discovery import KINDS, PLUGIN_KEY, installed


@cache
def register() -> None:
    """A node names its plugin and no more, so a plugin that is broken or slow to import touches only its own jobs."""
    for plugin in installed():
        group = KINDS[plugin.kind].hydra_group
        # Several metrics are selected at once, so each needs a place of its own.
        package = f"{group}.{plugin.name}" if plugin.kind == "metric" else group
        ConfigStore.instance().store(group=group, name=plugin.name, node={PLUGIN_KEY: plugin.name}, package=package)
