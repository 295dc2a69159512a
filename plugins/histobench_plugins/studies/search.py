"""The search over RandAugment's N and M."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from histobench.api import Interval, Lab, Report, UserError
from histobench_plugins.augment.magnitudes import MAGNITUDES, OPERATIONS
from histobench_plugins.studies.plots import GREY, panels, plot_trials, png
from histobench_plugins.studies.searching import Search

POLICY = {"augment": "randaugment"}
SPACE = {"augment.n": Interval(0, len(OPERATIONS), False), "augment.m": Interval(0, MAGNITUDES - 1, False)}


@dataclass
class AugmentSearch(Search):
    """Optuna's TPE on val. Any key that is given several values, or an interval, joins the space."""

    usual_trials = 30

    def run(self, lab: Lab) -> Report:
        self.check(lab)
        if "augment" in lab.swept:
            raise UserError("This search compares settings under augment=randaugment.")
        space = {**SPACE, **lab.swept}
        found = self.search(lab, POLICY, space, {"augment.n": 0} if space["augment.n"][0] == 0 else {})
        finding = f"Of {found.tally}, the best scored {found.best['val_score']:.3f} on val, with {found.chosen}."
        if plain := [row for row in found.rows if row["state"] == "complete" and not row["augment.n"]]:
            finding += f" Without augmentation (N = 0) it was {plain[0]['val_score']:.3f}."
        findings = [finding, "The best of many is partly luck. It is on the board now, and this scores it on test:"]
        pictures = {"Trials": _picture(lab, found.rows)}
        return Report("The search for N and M", findings, {"Trials": found.rows}, pictures, found.command)


def _picture(lab: Lab, rows: list[Mapping[str, Any]]) -> bytes:
    figure, (course, plane) = panels(2)
    plot_trials(course, rows, lab.merit)
    n, m, score = (np.array([row.get(key) for row in rows], float) for key in (*SPACE, "val_score"))
    done = np.array([row["state"] == "complete" for row in rows])
    plane.plot(m[~done], n[~done], "x", color=GREY)
    figure.colorbar(plane.scatter(m[done], n[done], c=score[done], s=70, cmap="viridis"), label="Score on val")
    plane.set(
        xlabel="M, the magnitude",
        ylabel="N, the number of operations",
        xlim=(-1, MAGNITUDES),
        ylim=(-0.7, len(OPERATIONS) + 0.7),
    )
    plane.yaxis.get_major_locator().set_params(integer=True)
    return png(figure)
