"""From overrides to checked jobs."""

import re
from collections.abc import Sequence
from typing import Any, cast

import hydra
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from histobench.discovery import KINDS, installed
from histobench.errors import UserError, suggestion
from histobench.runner.job import Job
from histobench.sweep.groups import register
from histobench.sweep.overrides import expand

CONFIG_MODULE = "histobench_conf"


def compose_jobs(overrides: Sequence[str], multirun: bool) -> tuple[list[Job], DictConfig]:
    """The jobs, and the settings of the launcher that will run them."""
    register()
    try:
        with hydra.initialize_config_module(CONFIG_MODULE, version_base="1.3"):
            configs = [hydra.compose("config", each, return_hydra_config=True) for each in expand(overrides, multirun)]
        if not configs:
            raise UserError("The sweep has no jobs: one of its ranges is empty.")
        return [as_job(config) for config in configs], configs[0].hydra.launcher
    except MissingConfigException as error:
        group, _, name = cast(str, error.missing_cfg_file).rpartition("/")
        known = error.options or [plugin.name for plugin in installed() if KINDS[plugin.kind].hydra_group == group]
        raise UserError(f"There is no {group} '{name}'. {suggestion(name, known)}") from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        raise UserError(re.split(r"\n\s*(?:full_key|\n)", str(error))[0]) from None


def as_job(config: DictConfig) -> Job:
    own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
    return Job.of(cast(dict[str, Any], OmegaConf.to_container(own, resolve=True)))
