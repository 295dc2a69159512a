"""The same number of trials for each method."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from histobench.api import Interval, Lab, Report, Settings, Space, UserError
from histobench_plugins.studies.methods import each_method, usual_method
from histobench_plugins.studies.plots import panels, plot_trials, png
from histobench_plugins.studies.searching import Search


@dataclass
class Tune(Search):
    """Optuna's TPE on val, over the ranges that each method declares. The first trial has the method's defaults."""

    usual_trials = 20
    refuses = (*Search.refuses, "method=ensemble")

    def defaults(self, budget: str) -> Settings:
        return usual_method(budget)

    def run(self, lab: Lab) -> Report:
        self.check(lab)
        methods = each_method(lab)
        spaces = {name: _space(lab, name, fixed) for name, fixed in methods.items()}
        summary, findings, commands = [], [], []
        trials = {}
        for name, fixed in methods.items():
            first = _usual(spaces[name], vars(lab.method(fixed)))
            found = self.search(lab, fixed, spaces[name], first)
            best = found.best["val_score"]
            usual = found.rows[0]["val_score"] if first.keys() == spaces[name].keys() else None
            scores = {"val_score_of_defaults": usual, "best_val_score": best}
            summary.append({"method": name, "trials": found.tally, **scores, "best_settings": found.chosen})
            findings.append(f"{name}: of {found.tally}, the best scored {best:.3f} on val, with {found.chosen}.")
            if usual is not None:
                findings[-1] += f" Its defaults scored {usual:.3f}."
            trials[name] = found.rows
            commands.append(found.command)
        findings.append("The best of many is partly luck. Each is on the board now, and this scores it on test:")
        tables = {"Methods": summary} | {f"The trials of {name}": rows for name, rows in trials.items()}
        return Report(
            "Tuning with equal trials", findings, tables, {"Trials": _picture(lab, trials)}, "\n".join(commands)
        )


def _space(lab: Lab, name: str, fixed: Settings) -> Space:
    """An option that the user sets is left alone, as is one that a preset puts outside its range.

    One that the user sweeps takes the user's range.
    """
    method = lab.method(fixed)
    if method.trained_elsewhere:
        raise UserError(f"'{name}' is not trained here, so there is nothing to tune.")
    taken = {*lab.given, *lab.swept}
    space = {
        f"method.{option}": values
        for option, values in method.ranges.items()
        if taken.isdisjoint([f"method.{option}", f"methods.{name}.{option}"])
        and _holds(values, getattr(method, option))
    }
    for key, swept in lab.swept.items():
        is_for_another = key.startswith("methods.") and not key.startswith(f"methods.{name}.")
        if key != "method" and not is_for_another:
            space[key] = swept
    if not space:
        raise UserError(f"'{name}' has no range to tune. Give one, as in 'methods.{name}.OPTION=interval(0,1)'.")
    return space


def _usual(space: Space, options: Mapping[str, Any]) -> Settings:
    """The method's own values, where they lie in the space."""
    usual = {key: options.get(key.rpartition(".")[2]) for key in space if key.startswith("method")}
    return {key: value for key, value in usual.items() if _holds(space[key], value)}


def _holds(values: Interval | Sequence[Any], value: Any) -> bool:
    if isinstance(values, Interval):
        return isinstance(value, int | float) and values.low <= value <= values.high
    return value in values


def _picture(lab: Lab, trials: Mapping[str, Sequence[Mapping[str, Any]]]) -> bytes:
    columns = min(3, len(trials))
    figure, axes = panels(columns, math.ceil(len(trials) / columns))
    for own, (name, rows) in zip(axes, trials.items(), strict=False):
        plot_trials(own, rows, lab.merit)
        own.set_title(name, parse_math=False)
    for spare in axes[len(trials) :]:
        spare.remove()
    return png(figure)
