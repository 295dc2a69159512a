"""`histobench predict`."""

import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from histobench.api import UserError, read_header
from histobench.execution.slurm import requeued_if_stopped
from histobench.machine.hardware import require_gpu
from histobench.prediction.batch import Batch
from histobench.prediction.ledger import Ledger
from histobench.prediction.measuring import Outlines
from histobench.prediction.model import method_of
from histobench.prediction.naming import find_model_or_method
from histobench.progress import console

if TYPE_CHECKING:
    from histobench.execution.sweep import Launcher

SETTING = re.compile(r"[+~]*[A-Za-z_][\w./]*=")


def main(
    run: str,
    runs: Path | None,
    images: list[str],
    out: Path,
    launcher: str | None,
    jobs: int | None,
    within: Path | None,
    within_class: str | None,
    **flags: Any,
) -> int:
    settings = _settings_of("method", images)
    for_hydra = _settings_of("hydra", images)
    slides = [Path(each) for each in dict.fromkeys(images) if each not in settings + for_hydra]
    if not slides:
        raise UserError("Name at least one image or slide.")
    if keys := [str(each) for each in slides if SETTING.match(str(each)) and not each.exists()]:
        raise UserError(
            f"{keys[0]} is neither a file nor a setting of predict. It takes the method's options, such as "
            "method.overlap=0.25, and the flags that `histobench predict --help` lists."
        )
    named = find_model_or_method(run, runs, partial(_options, settings=settings))
    run = named.path
    title = " ".join([Path(named.path).resolve().name, *settings])
    options = {**named.options, **_options(method_of(run), settings)}
    chosen_launcher = _launcher(launcher or "joblib", for_hydra, out) if launcher or jobs or for_hydra else None
    if flags["device"] == "cuda" and not (chosen_launcher and chosen_launcher.is_remote):
        require_gpu()
    if chosen_launcher and chosen_launcher.gives_gpus and flags["device"] == "auto":
        # A job must not hold a card, and then use the CPU.
        flags["device"] = "cuda" if method_of(run).uses_gpu else "cpu"
    outlines = _outlines(within, within_class, slides)
    batch = Batch(run, options, title, slides, out, **flags)
    try:
        if chosen_launcher:
            uses_gpu = batch.device != "cpu" and method_of(run).uses_gpu
            chosen_launcher.launch(partial(_job, batch), [uses_gpu] * min(jobs or len(slides), batch.most_jobs))
        else:
            batch.work(waiting=True)
        failures = batch.failures()
        batch.measure(outlines)
    finally:
        summary = Ledger(out).write_summary()
    print(f"Wrote {summary}, with each slide's files beside it. `histobench view` shows that folder.")
    if failures:
        raise UserError("\n  - ".join([f"{len(failures)} of {len(slides)} slides failed:", *failures]))
    return 0


def _outlines(path: Path | None, name: str | None, slides: list[Path]) -> Outlines | None:
    """They are checked before anything is predicted."""
    if not path:
        if name:
            raise UserError("--within-class goes with --within.")
        return None
    if not path.exists() or (path.is_file() and len(slides) > 1):
        raise UserError(f"--within {path} must be the outline of the one slide, or a folder with an outline for each.")
    outlines = Outlines(path, name)
    for slide in slides:
        outlines.open(slide, read_header(slide))
    return outlines


def _settings_of(group: str, arguments: list[str]) -> list[str]:
    return [each for each in arguments if each.lstrip("+").startswith(f"{group}.") and "=" in each]


def _options(cls: type, settings: list[str]) -> dict[str, Any]:
    if not settings:
        return {}
    from histobench.settings import read_options  # Hydra is slow to import

    return read_options(cls, settings)


def _launcher(name: str, settings: list[str], out: Path) -> "Launcher | None":
    from histobench.settings import launcher_of, read_arguments  # Hydra is slow to import

    return launcher_of(read_arguments([f"hydra/launcher={name}", *settings], multirun=False).fixed, out.absolute())


def _job(batch: Batch, number: int) -> None:
    console.is_interactive = False  # the bars of several jobs would overwrite each other
    with requeued_if_stopped():
        batch.work(waiting=False)
