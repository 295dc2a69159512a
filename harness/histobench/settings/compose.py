"""From typed settings to checked jobs. Hydra composes the groups, and the other keys go on top."""

import copy
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, cast

import hydra
from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from histobench.api import Settings
from histobench.discovery import KINDS, PLUGIN_KEY, installed
from histobench.errors import UserError, suggestion
from histobench.literals import literal
from histobench.planning.job import Job
from histobench.settings.sources import each_source

GROUPS = ("dataset", "method", "augment", "metrics", "split", "budget", "tracker")


def jobs_of(combinations: Sequence[Settings]) -> list[Job]:
    """Every key, option and value is checked. One combination makes several jobs if `from_run` names several models."""
    jobs = []
    compose = cache(lambda overrides: _without_hydra_node(composed(overrides)))
    with hydra_context():
        for settings in (each for combination in combinations for each in each_source(combination)):
            config = copy.deepcopy(compose(for_hydra(settings)))
            for key, value in settings.items():
                if not _is_hydras(key):
                    _put(config, key.split("."), value)
            if "${" in repr(config):
                config = OmegaConf.to_container(OmegaConf.create(config), resolve=True)
            jobs.append(Job.of(config))
    return jobs


def for_hydra(settings: Settings) -> tuple[str, ...]:
    return tuple(f"{key}={literal(value)}" for key, value in settings.items() if _is_hydras(key))


def composed(overrides: Sequence[str]) -> DictConfig:
    return hydra.compose("config", list(overrides), return_hydra_config=True)


@contextmanager
def hydra_context() -> Iterator[None]:
    """Plugins are options of Hydra's groups in here, and Hydra's errors become one message."""
    _register()
    try:
        with hydra.initialize_config_module("histobench_conf", version_base="1.3"):
            yield
    except MissingConfigException as error:
        group, _, name = cast(str, error.missing_cfg_file).rpartition("/")
        known = error.options or [plugin.name for plugin in installed() if KINDS[plugin.kind].hydra_group == group]
        raise UserError(f"There is no {group} '{name}'. {suggestion(name, known)}") from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        raise UserError(re.split(r"\n\s*(?:full_key|\n)", str(error))[0]) from None


@cache
def _register() -> None:
    """A node names its plugin and no more, so a plugin that is broken or slow to import touches only its own jobs."""
    for plugin in installed():
        group = KINDS[plugin.kind].hydra_group
        # Several metrics are selected at once, so each needs a place of its own.
        package = f"{group}.{plugin.name}" if plugin.kind == "metric" else group
        ConfigStore.instance().store(group=group, name=plugin.name, node={PLUGIN_KEY: plugin.name}, package=package)


def _is_hydras(key: str) -> bool:
    return key in GROUPS or key.startswith(("+", "~", "hydra.", "hydra/"))


def _without_hydra_node(config: DictConfig) -> Any:
    return OmegaConf.to_container(OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"]))


def _put(node: dict[str, Any], path: list[str], value: Any) -> None:
    """Any key is let through: the job's own checks name a mistyped one better than Hydra does."""
    key, *rest = path
    if not rest and not isinstance(value, dict):
        node[key] = value
        return
    if not isinstance(node.get(key), dict):
        node[key] = {}
    if rest:
        _put(node[key], rest, value)
    else:
        for name, each in value.items():
            _put(node[key], [name], each)
