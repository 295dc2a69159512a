"""The contract suite: what every plugin must do, built-in or not."""

import tempfile
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from histobench import discovery
from histobench.api import Task
from histobench.contract import augmentations, datasets, methods, metrics
from histobench.contract.subject import PluginUnderTest
from histobench.errors import UserError

CHECKS = {
    "augmentation": augmentations.CHECKS,
    "dataset": datasets.CHECKS,
    "method": methods.CHECKS,
    "metric": metrics.CHECKS,
}


@dataclass(frozen=True)
class Verdict:
    check: str
    fault: str | None


def verdicts(kind: str, name: str, /, task: Task | None = None, **options: Any) -> Iterator[Verdict]:
    """Put an installed plugin through each check of its kind, on every task that it lists or on `task`.

    Pretrained weights are not fetched unless asked for.
    """
    plugin = discovery.find(kind, name)
    discovery.require(plugin)
    cls = plugin.load()
    if kind not in CHECKS:
        trial = f"study {name}" if kind == "study" else f"run {kind}={name}"
        raise UserError(f"A {kind} has no contract suite. Try it with `histobench {trial} budget=smoke`.")
    if "pretrained" in discovery.defaults(cls):
        options.setdefault("pretrained", False)
    tasks = [task] if task else getattr(cls, "tasks", ["regions"])
    for own in tasks:
        for verdict in _on_task(kind, cls, options, own):
            yield replace(verdict, check=f"{verdict.check}, on {own}") if len(tasks) > 1 else verdict


def _on_task(kind: str, cls: type, options: dict[str, Any], task: Task) -> Iterator[Verdict]:
    with tempfile.TemporaryDirectory() as folder:
        subject = PluginUnderTest(cls, options, discovery.KINDS[kind].hydra_group, Path(folder), task)
        subject.new()
        for check in CHECKS[kind]:
            title = check.__name__.replace("_", " ")
            try:
                check(subject)
            except (Exception, SystemExit) as error:
                yield Verdict(title, _explain(error, check.__doc__ or ""))
                if check is CHECKS[kind][0]:  # the others build on it
                    return
            else:
                yield Verdict(title, None)


def assert_contract(kind: str, name: str, /, **options: Any) -> None:
    """For a plugin's own tests: raise AssertionError with every fault."""
    if faults := [f"{each.check}: {each.fault}" for each in verdicts(kind, name, **options) if each.fault]:
        raise AssertionError("\n".join(faults))


def _explain(error: BaseException, advice: str) -> str:
    if isinstance(error, UserError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    core = str(Path(__file__).parent.parent) + "/"
    frame = next((frame for frame in frames if not frame.filename.startswith(core)), frames[-1])
    return f"{type(error).__name__}: {error} ({frame.filename}, line {frame.lineno}). {advice}"
