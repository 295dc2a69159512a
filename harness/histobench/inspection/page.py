"""The page of `histobench check`."""

import dataclasses
import io
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from histobench.api import IGNORE, Box, Size
from histobench.board.boards import day
from histobench.board.page.html import templates
from histobench.board.tables.table import Table
from histobench.cohort import CaseFacts, Cohort, Facts, OpenCase
from histobench.errors import UserError
from histobench.inspection.appearance import appearance_table
from histobench.inspection.pictures import contact_sheet, overlay
from histobench.ownership import OwnFiles
from histobench.planning.choices import create
from histobench.planning.job import Job
from histobench.progress import track
from histobench.store import class_colours
from histobench.tasks import TASKS


def describe(cohort: Cohort, facts: Facts) -> list[dict[str, Any]]:
    """A row for each split."""
    rows = []
    for split, own in facts.items():
        areas = np.sum([fact.class_mm2 for fact in own] or [(0.0,) * len(cohort.classes.names)], axis=0)
        is_counted = own and TASKS[cohort.task].shares_are_counts
        amounts = np.sum([fact.class_px for fact in own], axis=0) if is_counted else areas
        sizes = [round(fact.mpp, 4) for fact in own]
        ends = sorted({min(sizes), max(sizes)}) if sizes else []
        rows.append(
            {
                "split": split,
                "cases": len(own),
                "patients": sorted({fact.case.patient for fact in own}),
                "sites": sorted({fact.case.site for fact in own} - {""}),
                "mpp": " to ".join(f"{size:g}" for size in ends),
                "mm2": areas.sum(),
                "shares": dict(zip(cohort.classes.names, amounts / (amounts.sum() or 1), strict=True)),
            }
        )
    return rows


def write_page(folder: Path, job: Job, cohort: Cohort, facts: Facts, problems: list[str]) -> tuple[Path, Table]:
    """With its table of stains. Problems that only drawing finds are added to `problems`, and notes to `facts`."""
    files = OwnFiles(folder)
    for name in (name for name in files.names() if name.startswith("overlays/")):
        files.remove(name)
    drawn: dict[str, CaseFacts] = {}
    densities = {}
    for own in facts.values():
        own.sort(key=lambda fact: fact.case.name)
        for index, fact in enumerate(track(own, "drawing")):
            try:
                case = _open(fact, cohort)
                picture = _write(files, f"overlays/{len(drawn)}.jpg", overlay(case))
                drawn[picture] = own[index] = dataclasses.replace(fact, notes=(*fact.notes, *_glass_note(case)))
                densities[fact.case.name] = case.slide.density
            except UserError as error:
                problems.append(str(error))
    sheet = _draw_sheet(files, job, cohort, [fact for fact in drawn.values() if fact.case.split == "train"])
    colours = dict(zip(cohort.classes.names, class_colours(cohort.classes.names, cohort.classes.target), strict=True))
    stains = appearance_table(cohort, facts, densities, job.out)
    page = _page(
        cohort.name,
        problems,
        splits=describe(cohort, facts),
        stains=stains,
        left_out=TASKS[cohort.task].words.left_out,
        legend=TASKS[cohort.task].mark_keys(cohort.classes),
        drawn=drawn,
        colours=colours,
        sheet=sheet,
        augment=sheet and job.augment,
    )
    return files.write("index.html", page), stains


def withdraw_page(folder: Path, reason: str) -> None:
    """An earlier check's page must not go on saying that all is well."""
    if (folder / "index.html").exists():
        OwnFiles(folder).write("index.html", _page("The check did not finish", [reason]))


def _page(name: str, problems: list[str], **shown: Any) -> str:
    now = datetime.now()
    moment = f"{day(now)} at {now:%H:%M}"
    return templates().get_template("check.html").render(name=name, problems=problems, moment=moment, **shown)


def _glass_note(case: OpenCase) -> list[str]:
    """On a whole slide, that can mean that the annotation is of another scan."""
    if not case.slide.is_large:
        return []
    grid = Size(*case.slide.tissue.shape[::-1])
    labelled = case.annotation.read(Box(0, 0, *grid), grid) != IGNORE
    share = np.sum(labelled & ~case.slide.tissue) / max(1, labelled.sum())
    return [f"{share:.0%} of what is labelled lies on glass. It is scored like the rest."] if share > 0.05 else []


def _draw_sheet(files: OwnFiles, job: Job, cohort: Cohort, train: Sequence[CaseFacts]) -> str | None:
    if not (cases := [_open(fact, cohort) for fact in train if any(fact.class_px)]):
        return None
    sheet = contact_sheet(cases, create("augmentation", job.augment), job.method.options.get("mpp"), job.seed)
    return _write(files, "augment.png", sheet)


def _write(files: OwnFiles, name: str, picture: Image.Image) -> str:
    """Returns the name that it was given."""
    picture.save(content := io.BytesIO(), "PNG" if name.endswith(".png") else "JPEG", quality=85)
    return files.write(name, content.getvalue()).relative_to(files.folder).as_posix()


def _open(fact: CaseFacts, cohort: Cohort) -> OpenCase:
    return OpenCase(fact.case, cohort.classes, fact.mpp, cohort.task)
