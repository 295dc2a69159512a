"""The page of `histobench check`."""

import dataclasses
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from histobench.api import IGNORE, Box, Size
from histobench.board.page import templates
from histobench.cohort import CaseFacts, Cohort, Facts, OpenCase
from histobench.errors import UserError
from histobench.files import write_text
from histobench.inspection.pictures import contact_sheet, overlay
from histobench.progress import track
from histobench.records import class_colours
from histobench.runner.choices import create
from histobench.runner.job import Job


def describe(cohort: Cohort, facts: Facts) -> list[dict[str, Any]]:
    """A row for each split."""
    rows = []
    for split, own in facts.items():
        areas = np.sum([fact.class_mm2 for fact in own] or [(0.0,) * len(cohort.classes.names)], axis=0)
        sizes = sorted({round(fact.mpp, 4) for fact in own})
        rows.append(
            {
                "split": split,
                "cases": len(own),
                "patients": sorted({fact.case.patient for fact in own}),
                "sites": sorted({fact.case.site for fact in own} - {""}),
                "mpp": " to ".join(f"{size:g}" for size in sizes[:: max(1, len(sizes) - 1)]),
                "mm2": areas.sum(),
                "shares": dict(zip(cohort.classes.names, areas / (areas.sum() or 1), strict=True)),
            }
        )
    return rows


def write_page(folder: Path, job: Job, cohort: Cohort, facts: Facts, problems: list[str]) -> None:
    """Problems that only drawing finds are added to `problems`, and such notes to `facts`."""
    shutil.rmtree(folder / "overlays", ignore_errors=True)
    (folder / "overlays").mkdir(parents=True)
    drawn: list[CaseFacts] = []
    for own in facts.values():
        own.sort(key=lambda fact: fact.case.name)
        for index, fact in enumerate(track(own, "drawing")):
            try:
                overlay(case := _open(fact, cohort)).save(folder / "overlays" / f"{len(drawn)}.jpg", quality=85)
                own[index] = dataclasses.replace(fact, notes=(*fact.notes, *_glass_note(case)))
                drawn.append(own[index])
            except UserError as error:
                problems.append(str(error))
    has_sheet = _draw_sheet(folder / "augment.png", job, cohort, [fact for fact in drawn if fact.case.split == "train"])
    colours = dict(zip(cohort.classes.names, class_colours(cohort.classes.names, cohort.classes.target), strict=True))
    page = templates().get_template("check.html")
    write_text(
        folder / "index.html",
        page.render(
            cohort=cohort,
            splits=describe(cohort, facts),
            problems=problems,
            drawn=drawn,
            colours=colours,
            augment=has_sheet and job.augment,
        ),
    )


def _glass_note(case: OpenCase) -> list[str]:
    if not case.slide.header.is_pyramid:
        return []
    grid = Size(*case.slide.tissue.shape[::-1])
    labelled = case.annotation.read(Box(0, 0, *grid), grid) != IGNORE
    share = np.sum(labelled & ~case.slide.tissue) / max(1, labelled.sum())
    return [f"{share:.0%} of what is labelled lies on glass, where nothing is predicted."] * bool(share > 0.01)


def _draw_sheet(path: Path, job: Job, cohort: Cohort, train: Sequence[CaseFacts]) -> bool:
    cases = [_open(fact, cohort) for fact in train if any(fact.class_px)]
    if cases:
        contact_sheet(cases, create("augmentation", job.augment), job.method.options.get("mpp"), job.seed).save(path)
    return bool(cases)


def _open(fact: CaseFacts, cohort: Cohort) -> OpenCase:
    return OpenCase(fact.case, cohort.classes, fact.mpp, cohort.task)
