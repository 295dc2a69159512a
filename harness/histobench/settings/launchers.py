"""Hydra's launchers, such as joblib and Slurm, as a way to call a function with each of some numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from subprocess import CalledProcessError

from hydra._internal.callbacks import Callbacks  # a launcher needs one, and Hydra has no public way to it
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf
from submitit.core.utils import FailedSubmissionError, UncompletedJobError

from histobench.api import Settings, UserError
from histobench.literals import literal
from histobench.progress import tell
from histobench.settings.compose import composed, for_hydra, hydra_context

GPU_KEYS = ("gpus_per_node", "gpus_per_task", "cpus_per_gpu", "mem_per_gpu")


@dataclass(frozen=True)
class HydraLauncher:
    overrides: tuple[str, ...]
    out: Path
    config: DictConfig

    @property
    def is_remote(self) -> bool:
        return self.config.launcher._target_.endswith("SlurmLauncher")

    @property
    def gives_gpus(self) -> bool:
        return self.is_remote and bool(self._gpu_keys)

    @property
    def _gpu_keys(self) -> list[str]:
        launcher = self.config.launcher
        asked = [key for key in GPU_KEYS if launcher.get(key)]
        return [*asked, "gres"] if "gpu" in (launcher.get("gres") or "") else asked

    def groups(self, needs_gpu: Sequence[bool]) -> list[tuple[list[int], list[str]]]:
        """All jobs of a launch ask for the same. So those that use no GPU go first, with overrides to ask for none."""
        no_gpu = [f"hydra.launcher.{key}=null" for key in self._gpu_keys]
        on_cpu = [index for index, needs in enumerate(needs_gpu) if no_gpu and not needs]
        others = [index for index, needs in enumerate(needs_gpu) if needs or not no_gpu]
        return [(numbers, overrides) for numbers, overrides in [(on_cpu, no_gpu), (others, [])] if numbers]

    def launch(self, work: Callable[[int], None], needs_gpu: Sequence[bool]) -> None:
        out = f"out={literal(self.out)}"
        results: list[JobReturn] = []
        for numbers, more in self.groups(needs_gpu):
            with hydra_context():
                config = composed([*self.overrides, out, *more])
                HydraConfig.instance().set_config(config)
                context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks(config))
                launcher = Plugins.instance().instantiate_launcher(context, partial(_call, work), config)
            try:
                results += launcher.launch([[out, f"+number={number}"] for number in numbers], numbers[0])
            except (UncompletedJobError, FailedSubmissionError) as error:
                if isinstance(error, FailedSubmissionError) or isinstance(error.__cause__, CalledProcessError):
                    raise UserError(f"Slurm did not accept the jobs: {str(error).strip()}") from None
                tell(f"A job was lost before it ended. Repeat the command to resume it.\n{str(error).splitlines()[0]}")
        for result in results:
            result.return_value  # noqa: B018  # it raises what the job raised


def launcher_of(settings: Settings, out: Path) -> HydraLauncher | None:
    """None for Hydra's own, which only runs the jobs in turn."""
    if not any(key.startswith(("hydra", "+")) for key in settings):
        return None
    config = hydra_config(settings)
    if not config.sweeper._target_.endswith("BasicSweeper") or config.sweeper.params:
        raise UserError("histobench sweeps over the values that you list. For a search, see `histobench study`.")
    if config.launcher._target_.endswith("BasicLauncher"):
        return None
    return HydraLauncher(for_hydra(settings), out, config)


def hydra_config(settings: Settings) -> DictConfig:
    with hydra_context():
        return composed(for_hydra(settings)).hydra


def hydra_yaml(settings: Settings) -> str:
    return OmegaConf.to_yaml({"hydra": hydra_config(settings)})


def _call(work: Callable[[int], None], config: DictConfig) -> None:
    work(config.number)
