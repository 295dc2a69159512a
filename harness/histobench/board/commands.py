"""The command that repeats an entry."""

import shlex
from typing import Any

from histobench.board.boards import Board
from histobench.entries import Entry
from histobench.literals import literal
from histobench.statistics import MIN_PATIENTS
from histobench.store import Choice, Evaluation, Recipe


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
    scored, fit = entry.scored, entry.model.fit
    settings = _plugin("dataset", scored.data.source)
    if scored.from_run:
        swept = "from_run=" + ",".join(literal(seed.holder.run.folder.name) for seed in entry.seeds)
    else:
        swept = "seed=" + ",".join(literal(seed.model.seed) for seed in entry.seeds)
        settings |= _training(entry.model.recipe)
    settings |= {f"method.{name}": value for name, value in scored.method.options.items()}
    settings |= _split(other_split or scored.data.split)
    settings |= {key: value for key, value in [("trials", entry.trials), ("name", entry.given_name)] if value}
    settings |= _scoring(scored)
    if fit and entry.model.recipe.steps and fit.cost.hardware.device == "cpu":
        settings["threads"] = fit.cost.hardware.cores  # another number of them rounds differently
    command = ["histobench", "run", "-m"] if len(entry.seeds) > 1 else ["histobench", "run"]
    return shlex.join([*command, *(f"{key}={literal(value)}" for key, value in settings.items()), swept])


def _training(recipe: Recipe) -> dict[str, Any]:
    settings = _plugin("method", recipe.method)
    if recipe.steps:
        settings |= _plugin("augment", recipe.augment) | {"budget.steps": recipe.steps}
    if recipe.goal:
        settings["score"] = recipe.goal.question.score
    return settings


def _split(split: dict[str, Any]) -> dict[str, Any]:
    keys = {f"split.{key}": value for key, value in split.items() if value and key not in ("name", "fold", "whole")}
    return keys if split["name"] == "manifest" else {"split": split["name"]} | keys


def _scoring(scored: Evaluation) -> dict[str, Any]:
    settings: dict[str, Any] = {"metrics": [metric.name for metric in scored.metrics]}
    if scored.shifts:
        settings["shifts"] = True
    for metric in scored.metrics:
        settings |= {f"metrics.{metric.name}.{name}": metric.options[name] for name in metric.changed}
    return settings | {"evaluate": scored.split, "device": scored.device}


def _plugin(key: str, choice: Choice) -> dict[str, Any]:
    return {key: choice.name} | {
        f"{key}.{name}": value for name, value in choice.options.items() if name in choice.changed
    }
