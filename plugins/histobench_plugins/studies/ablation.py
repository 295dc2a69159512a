"""Each augmentation alone, against none."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from histobench.api import Count, Lab, Report, Study, holm, welch
from histobench_plugins.augment.magnitudes import OPERATIONS, Magnitude, Operation
from histobench_plugins.studies.plots import dots
from histobench_plugins.studies.wording import reasons

SMOKE_OPERATIONS = ("ColorJitter", "GaussianBlur", "OpticalDistortion")


@dataclass
class Ablation(Study):
    """By default all 13 operations, three times each; at budget=smoke, three of them twice."""

    m: Magnitude = 27
    operations: tuple[Operation, ...] = ()
    repeats: Annotated[int, Field(ge=2)] | None = None
    best: Count = 9

    def run(self, lab: Lab) -> Report:
        operations = self.operations or (SMOKE_OPERATIONS if lab.budget == "smoke" else OPERATIONS)
        repeats = self.repeats or (2 if lab.budget == "smoke" else 3)
        policy = {"augment": "selected", "augment.m": self.m}
        alone = [[name] for name in operations]
        results = lab.run(policy, {"augment.operations": [[], *alone], "seed": range(repeats)})
        groups = [results[first : first + repeats] for first in range(0, len(results), repeats)]
        scores = [[result.score for result in group if not result.reason] for group in groups]
        baseline, *others = scores
        p_values = [welch(each, baseline) for each in others]
        tests = zip([np.nan, *p_values], [np.nan, *holm(p_values)], strict=True)
        rows: list[dict[str, Any]] = [
            {
                "operation": name,
                "runs": len(own),
                "mean": _mean(own),
                "std": float(np.std(own, ddof=1)) if len(own) > 1 else np.nan,
                "difference": _mean(own) - _mean(baseline),
                "p": p,
                "p_holm": p_holm,
                **reasons(group),
            }
            for name, group, own, (p, p_holm) in zip(["none", *operations], groups, scores, tests, strict=True)
        ]
        picture = dots(["none", *operations], [each or [np.nan] for each in scores], "Score on val", _mean(baseline))
        rows[1:] = sorted(rows[1:], key=lambda row: -lab.merit(row["mean"]) if row["runs"] else np.inf)
        best = [row["operation"] for row in rows[1:] if row["runs"]][: self.best]
        sure = [f"{row['operation']} ({row['difference']:+.3f})" for row in rows if row["p_holm"] < 0.05]
        findings = [
            f"Told apart from no augmentation by Welch's test, Holm-corrected, at 5%: {', '.join(sure) or 'none'}.",
            f"The {len(best)} with the best means, whether or not they beat no augmentation:",
        ]
        title = f"{len(operations)} operations alone at M = {self.m}, {repeats} seeds each"
        command = lab.command(policy | {"augment.operations": best})
        return Report(title, findings, {"Operations": rows}, {"Scores": picture}, command)


def _mean(scores: list[float]) -> float:
    return sum(scores) / len(scores) if scores else np.nan
