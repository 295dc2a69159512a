"""The search over RandAugment's N and M."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from histobench.api import Count, Interval, Lab, Report, Study, UserError, literal
from histobench_plugins.augment.magnitudes import MAGNITUDES, OPERATIONS
from histobench_plugins.studies.plots import BLUE, GREY, panels, png

POLICY = {"augment": "randaugment"}
SPACE = {"augment.n": Interval(0, len(OPERATIONS), False), "augment.m": Interval(0, MAGNITUDES - 1, False)}


@dataclass
class AugmentSearch(Study):
    """Optuna's TPE on val. Any key that is given several values, or an interval, joins the space."""

    trials: Count | None = None
    """In all, over every worker: 30, or 5 at budget=smoke."""
    storage: str | None = None
    """An Optuna storage URL. By default, a file in the study's folder."""
    prune: bool = True
    seed: int = 0

    sweeps = None
    # Folds rank by the cases that it would choose on.
    refuses = ("from_run", "split=kfold", "split=site_folds", "split=patches", "hydra/launcher")

    def run(self, lab: Lab) -> Report:
        from histobench_plugins.studies.trials import Trials

        if {"seed", "augment", "dataset", "split"} & {
            key if key.startswith("augment") else key.split(".")[0] for key in lab.swept
        }:
            raise UserError("A search compares settings on one seed, data set and split, under augment=randaugment.")
        space = {**SPACE, **lab.swept}
        trials = Trials(lab, POLICY, space, self.storage, self.prune, self.seed)
        trials.run(self.trials or (5 if lab.budget == "smoke" else 30))
        rows = trials.rows()
        finished = [row for row in rows if row["state"] == "complete"]
        if not finished:
            raise UserError(
                f"No trial finished. {rows[-1].get('reason', '') if rows else 'Other workers have them all.'}"
            )
        best = max(finished, key=lambda row: row["val_score"])
        chosen = POLICY | {key: best[key] for key in space}
        lab.enter(chosen, len(rows))
        states = ", ".join(
            f"{count} {state}"
            for state, count in zip(*np.unique([row["state"] for row in rows], return_counts=True), strict=True)
        )
        plain = [
            f" Without augmentation (N = 0) it was {row['val_score']:.3f}." for row in finished if not row["augment.n"]
        ]
        findings = [
            f"Of {len(rows)} trials ({states}), the best scored {best['val_score']:.3f} on val, with "
            f"{' '.join(f'{key}={literal(best[key])}' for key in space)}.{''.join(plain[:1])}",
            "The best of many is partly luck. It is on the board now, and this scores it on test:",
        ]
        command = lab.command(chosen | {"trials": len(rows)})
        return Report("The search for N and M", findings, {"Trials": rows}, {"Trials": _picture(rows)}, command)


def _picture(rows: list[Mapping[str, Any]]) -> bytes:
    figure, (course, plane) = panels(2)
    number, n, m, score = (np.array([row.get(key) for row in rows], float) for key in ("trial", *SPACE, "val_score"))
    done = np.array([row["state"] == "complete" for row in rows])
    course.plot(number[done], score[done], "o", color=BLUE, label="complete")
    course.plot(number[~done], score[~done], "x", color=GREY, label="pruned, when it stopped")
    course.step(
        number[done], np.maximum.accumulate(score[done]), where="post", color=BLUE, alpha=0.4, label="best so far"
    )
    course.set(xlabel="Trial", ylabel="Score on val")
    course.legend(frameon=False)
    plane.plot(m[~done], n[~done], "x", color=GREY)
    figure.colorbar(plane.scatter(m[done], n[done], c=score[done], s=70, cmap="viridis"), label="Score on val")
    plane.set(
        xlabel="M, the magnitude",
        ylabel="N, the number of operations",
        xlim=(-1, MAGNITUDES),
        ylim=(-0.7, len(OPERATIONS) + 0.7),
    )
    for axis in course.xaxis, plane.yaxis:
        axis.get_major_locator().set_params(integer=True)
    return png(figure)
