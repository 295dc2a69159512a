"""The studies that cross-validate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from histobench.api import Lab, Report, Result, Settings, Study, difference_interval, paired_by_fold
from histobench_plugins.studies.plots import dots
from histobench_plugins.studies.wording import reasons


@dataclass
class Crossval(Study):
    """Folds by patient, without augmentation and with `augment`, which is `selected` by default."""

    def defaults(self, budget: str) -> Settings:
        return {"augment": "selected", "split.k": 3 if budget == "smoke" else 5}

    def run(self, lab: Lab) -> Report:
        (augmented,) = lab.run({"split": "kfold"})
        (plain,) = lab.run({"split": "kfold", "augment": "none"}, without=["augment"])
        rows = _by_fold({"plain": plain, "augmented": augmented})
        differences = np.array([row["difference"] for row in rows[:-1] if np.isfinite(row["difference"])])
        rows[-1]["p"] = paired_by_fold(differences)
        finding = (
            f"Out of fold, the score is {plain.score:.3f} without augmentation and {augmented.score:.3f} with it. "
            f"Paired by fold, and corrected for the folds' overlap, p = {rows[-1]['p']:.3f}."
        )
        return _report("Folds by patient, with and without augmentation", finding, rows)


@dataclass
class Leak(Study):
    """The same model, under folds of patients and under folds of shuffled, overlapping patches."""

    def defaults(self, budget: str) -> Settings:
        return {"split.k": 3 if budget == "smoke" else 5}

    def run(self, lab: Lab) -> Report:
        (patches,) = lab.run({"split": "patches"})
        (patients,) = lab.run({"split": "kfold"}, without=["split.patch_um"])
        rows = _by_fold({"by_patient": patients, "by_patch": patches})
        for row in rows[:-1]:
            row["difference"] = None  # the two kinds of fold hold different tissue
        low, high = difference_interval([patches], [patients])
        finding = (
            f"Folds by patient score {patients.score:.3f}, and folds of shuffled patches {patches.score:.3f}: "
            f"a difference of {patches.score - patients.score:+.3f}, "
            f"with a 95% interval over patients of {low:+.3f} to {high:+.3f}. "
            "That interval leaves out the chance in training. Only the first says how the method does on new patients."
        )
        rows[-1] |= {"low": low, "high": high}
        return _report("How much shuffled patches inflate the score", finding, rows)


def _by_fold(arms: dict[str, Result]) -> list[dict[str, Any]]:
    """A row for each fold, and last one for all of them. The difference is the second arm minus the first."""
    rows: list[dict[str, Any]] = []
    for fold in [*sorted({fold for result in arms.values() for fold in result.fold_scores}), "pooled"]:
        scores = {
            name: each.fold_scores.get(fold, np.nan) if isinstance(fold, int) else each.score
            for name, each in arms.items()
        }
        first, second = scores.values()
        rows.append({"fold": fold, **scores, "difference": second - first})
    rows[-1] |= reasons(list(arms.values()))
    return rows


def _report(title: str, finding: str, rows: list[dict[str, Any]]) -> Report:
    arms = list(rows[0])[1:3]
    picture = dots(arms, [[row[arm] for row in rows[:-1]] or [np.nan] for arm in arms], "Score out of fold")
    return Report(title, [rows[-1].get("reason") or finding], {"Folds": rows}, {"Each fold": picture})
