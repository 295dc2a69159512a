"""From overrides to checked jobs."""

import re
from collections.abc import Sequence
from typing import Any, cast

import hydra
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from histobench.cli.overrides import expand
from histobench.discovery.groups import register
from histobench.errors import UserError, suggestion
from histobench.runner.job import Job

CONFIG_MODULE = "histobench_conf"


def compose_jobs(overrides: Sequence[str], multirun: bool) -> list[Job]:
    register()
    with hydra.initialize_config_module(CONFIG_MODULE, version_base="1.3"):
        return [_compose(job_overrides) for job_overrides in expand(overrides, multirun)]


def as_job(config: DictConfig) -> Job:
    values = {key: OmegaConf.select(config, str(key), throw_on_missing=False) for key in config}
    return Job.of({str(key): _plain(value) for key, value in values.items()})


def _plain(value: Any) -> Any:
    return OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value


def _compose(overrides: list[str]) -> Job:
    try:
        return as_job(hydra.compose("config", overrides))
    except MissingConfigException as error:
        group, _, name = cast(str, error.missing_cfg_file).rpartition("/")
        raise UserError(f"There is no {group} '{name}'. {suggestion(name, error.options or [])}") from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        raise UserError(re.split(r"\n\s*(?:full_key|\n)", str(error))[0]) from None
