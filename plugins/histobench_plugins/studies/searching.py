"""What the searches share."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from histobench.api import Count, Lab, Settings, Space, Study, UserError, literal


class Found(NamedTuple):
    """A row for each trial, and the best of them, with its settings as typed and the command that scores it on test."""

    rows: list[Mapping[str, Any]]
    best: Mapping[str, Any]
    chosen: str
    command: str

    @property
    def tally(self) -> str:
        states = sorted(Counter(row["state"] for row in self.rows).items())
        return f"{len(self.rows)} trials ({', '.join(f'{count} {state}' for state, count in states)})"


@dataclass
class Search(Study):
    """Any key that is given several values, or an interval, joins the space."""

    trials: Count | None = None
    """In all, over every worker: by default `usual_trials`, or 5 at budget=smoke."""
    storage: str | None = None
    """An Optuna storage URL. By default, a file in the study's folder."""
    prune: bool = True
    seed: int = 0

    usual_trials: ClassVar[int]
    sweeps = None
    # Folds rank by the cases that it would choose on.
    refuses: ClassVar[tuple[str, ...]] = (
        "from_run",
        "split=kfold",
        "split=site_folds",
        "split=patches",
        "hydra/launcher",
    )

    def check(self, lab: Lab) -> None:
        if {"seed", "dataset", "split"} & {key.split(".")[0] for key in lab.swept}:
            raise UserError("A search compares settings on one seed, data set and split.")

    def search(self, lab: Lab, fixed: Settings, space: Space, first: Settings) -> Found:
        """Run the trials, starting with the values of `first`, and put the best on the board."""
        from histobench_plugins.studies.trials import Trials

        trials = Trials(lab, fixed, space, first, self.storage, self.prune, self.seed)
        trials.run(self.trials or (5 if lab.budget == "smoke" else self.usual_trials))
        rows = trials.rows()
        if not (finished := [row for row in rows if row["state"] == "complete"]):
            cause = rows[-1].get("reason", "") if rows else "Other workers have them all."
            raise UserError(f"No trial finished. {cause}")
        best = max(finished, key=lambda row: lab.merit(row["val_score"]))
        chosen = {**fixed, **{key: best[key] for key in space}}
        lab.enter(chosen, len(rows))
        typed = " ".join(f"{key}={literal(best[key])}" for key in space)
        return Found(rows, best, typed, lab.command(chosen | {"trials": len(rows)}))
