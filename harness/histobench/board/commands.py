"""The command that repeats an entry."""

import shlex
from typing import Any

from histobench.board.entries import Entry
from histobench.literals import literal
from histobench.records import Choice


def repeat_command(entry: Entry) -> str:
    """It names the options that differed from their defaults. The record has them all."""
    record, scored = entry.record, entry.scored
    config = record.config
    settings = _plugin("dataset", config.dataset)
    if record.from_run:
        swept: dict[str, list[Any]] = {"from_run": [seed.record.from_run for seed in entry.seeds]}
    else:
        swept = {"seed": [seed.record.config.seed for seed in entry.seeds]}
        settings |= _plugin("method", config.method)
        settings |= _plugin("augment", config.augment)
        settings |= {"budget.steps": config.steps} if config.steps else {}
    settings |= {f"method.{name}": value for name, value in scored.options.items()}
    settings |= {"split": config.split["name"]} if config.split.get("name", "manifest") != "manifest" else {}
    settings |= {f"split.{key}": value for key, value in config.split.items() if key not in ("name", "fold") and value}
    settings |= {"trials": entry.trials} if entry.trials else {}
    settings |= {"metrics": [metric.name for metric in scored.metrics]} | ({"shifts": True} if scored.shifts else {})
    for metric in scored.metrics:
        settings |= {f"metrics.{metric.name}.{name}": metric.options[name] for name in metric.changed}
    settings |= {"evaluate": scored.split, "device": config.device}
    if record.fit and config.steps and record.fit.cost.hardware.device == "cpu":
        settings["threads"] = record.fit.cost.hardware.cores  # another number of them rounds differently
    words = [f"{key}={literal(value)}" for key, value in settings.items()]
    words += [f"{key}={','.join(map(literal, values))}" for key, values in swept.items()]
    return shlex.join(["histobench", "run", *["-m"] * (len(entry.seeds) > 1), *words])


def _plugin(key: str, choice: Choice) -> dict[str, Any]:
    return {key: choice.name} | {
        f"{key}.{name}": value for name, value in choice.options.items() if name in choice.changed
    }
