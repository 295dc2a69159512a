"""`histobench init`."""

import shlex
from pathlib import Path

from histobench.cohort.drafting import Answers, draft
from histobench.errors import UserError
from histobench.files import write_text
from histobench.labels import Task, reading_of
from histobench.slides import checked_mpp


def main(
    folder: Path,
    mpp: float | None,
    classes: list[str],
    ignore: str,
    fields: str,
    task: Task,
    patient: str | None,
    site: str | None,
    sheet: Path | None,
    truth: str | None,
    unannotated: bool,
) -> int:
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}.")
    if all((folder / name).exists() for name in ("manifest.csv", "dataset.yaml")):
        raise UserError(f"{folder} already has manifest.csv and dataset.yaml. Move one away to draft it anew.")
    for each in classes:
        if not all(each.partition("=")):
            raise UserError(f"--class {each} is not NAME=CODE,… Give a name and its codes, as in --class tumour=1,3.")
    if fields and "fields" not in reading_of(task).own_keys:
        raise UserError("--fields goes with --task cells.")
    listed = {name: _codes(codes) for name, _, codes in (each.partition("=") for each in classes)}
    size = None if mpp is None else checked_mpp(folder, mpp, "with --mpp")
    answers = Answers(task, listed, _codes(ignore), size, patient, site, sheet, truth, unannotated, _codes(fields))
    drafted = draft(folder, answers, with_manifest=not (folder / "manifest.csv").exists())
    print(*drafted.remarks, sep="\n")
    for name in "manifest.csv", "dataset.yaml":
        if (folder / name).exists():
            print(f"Kept your {folder / name} as it is.")
        else:
            write_text(folder / name, drafted.files[name])
            print(f"Wrote {folder / name}")
    print(f"\nNext:\n    histobench check dataset=folder {shlex.quote(f'dataset.root={folder}')}")
    return 0


def _codes(text: str) -> list[str]:
    return [code.strip() for code in text.split(",") if code.strip()]
