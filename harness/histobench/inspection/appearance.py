"""A data set's stain density and pixel size, beside those that the folder's models were trained on."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from histobench.api import UserError
from histobench.board.tables.table import Table
from histobench.cohort import Cohort, Facts
from histobench.store import Appearance, runs_in

NOTABLE = 1.5
MEANING = (
    "Each cell is the median over the images, with their range. An image's stain density is the optical density that "
    "1% of its tissue exceeds."
)


def appearance_table(cohort: Cohort, facts: Facts, densities: Mapping[str, float], out: Path) -> Table:
    """`densities` are by the cases' names."""
    found = {}
    for split, own in facts.items():
        if measured := [fact for fact in own if fact.case.name in densities]:
            sizes = [fact.mpp for fact in measured]
            found[f"{cohort.name}, {split}"] = Appearance.of(sizes, [densities[fact.case.name] for fact in measured])
    trained = _trained_on(out) | {name: each for name, each in found.items() if name == f"{cohort.name}, train"}
    notes = [
        f"The stain of {name} is {ratio:.2g} times as dense as that of {other}. Expect lower scores, and try "
        "metrics=robustness."
        for name, each in found.items()
        for other, theirs in trained.items()
        if not 1 / NOTABLE < (ratio := each.density[1] / (theirs.density[1] or 1)) < NOTABLE
    ]
    rows = [[name, _spread(each.density, ".2f"), _spread(each.mpp, ".3g")] for name, each in (trained | found).items()]
    return Table("Stain and pixel size", ["Cases", "Stain density", "µm/px"], rows, [*notes, MEANING])


def _trained_on(out: Path) -> dict[str, Appearance]:
    found = {}
    for run in runs_in(out):
        with contextlib.suppress(UserError):  # the board names a damaged run
            if (model := run.read().model).fit and model.fit.appearance:
                found[f"{model.data.name}, train"] = model.fit.appearance
    return found


def _spread(values: tuple[float, float, float], style: str) -> str:
    low, middle, high = (format(each, style) for each in values)
    return middle if low == high else f"{middle} ({low} to {high})"
