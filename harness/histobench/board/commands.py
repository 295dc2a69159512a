"""The command that repeats an entry."""

import shlex
from typing import Any

from histobench.board.boards import Board
from histobench.entries import Entry
from histobench.literals import literal
from histobench.statistics import MIN_PATIENTS
from histobench.store import Choice


def more_patients(board: Board) -> str:
    """Where there are too few for intervals, a command that scores more of them, if there is one."""
    entry = board.entries[0]
    others = len({case.patient for case in entry.model.train + entry.model.val})
    if board.ranking or not board.ranked or entry.scored.from_run or entry.model.pooled or others < MIN_PATIENTS:
        return ""
    command = repeat_command(entry, {"name": "kfold", "k": 5})
    return f"Folds score each of the {others} training and val patients once. For {entry.name}, that is:\n    {command}"


def repeat_command(entry: Entry, other_split: dict[str, Any] | None = None) -> str:
    """It names the options that differed from their defaults. The record has them all."""
    recipe, scored, fit = entry.model.recipe, entry.scored, entry.model.fit
    settings, split = _plugin("dataset", scored.data.source), other_split or scored.data.split
    if scored.from_run:
        swept: dict[str, list[Any]] = {"from_run": [seed.holder.run.folder.name for seed in entry.seeds]}
    else:
        swept = {"seed": [seed.model.seed for seed in entry.seeds]}
        settings |= _plugin("method", recipe.method)
        settings |= _plugin("augment", recipe.augment) | {"budget.steps": recipe.steps} if recipe.steps else {}
    if recipe.goal and not scored.from_run:
        settings["score"] = recipe.goal.question.score
    settings |= {f"method.{name}": value for name, value in scored.method.options.items()}
    settings |= {"split": split["name"]} if split["name"] != "manifest" else {}
    settings |= {
        f"split.{key}": value for key, value in split.items() if value and key not in ("name", "fold", "whole")
    }
    settings |= {key: value for key, value in [("trials", entry.trials), ("name", entry.given_name)] if value}
    settings |= {"metrics": [metric.name for metric in scored.metrics]} | ({"shifts": True} if scored.shifts else {})
    for metric in scored.metrics:
        settings |= {f"metrics.{metric.name}.{name}": metric.options[name] for name in metric.changed}
    settings |= {"evaluate": scored.split, "device": scored.device}
    if fit and recipe.steps and fit.cost.hardware.device == "cpu":
        settings["threads"] = fit.cost.hardware.cores  # another number of them rounds differently
    words = [f"{key}={literal(value)}" for key, value in settings.items()]
    words += [f"{key}={','.join(map(literal, values))}" for key, values in swept.items()]
    return shlex.join(["histobench", "run", *["-m"] * (len(entry.seeds) > 1), *words])


def _plugin(key: str, choice: Choice) -> dict[str, Any]:
    return {key: choice.name} | {
        f"{key}.{name}": value for name, value in choice.options.items() if name in choice.changed
    }
