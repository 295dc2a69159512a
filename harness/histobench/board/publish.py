"""Write the board of the runs under a folder."""

import contextlib
import re
from pathlib import Path

from filelock import FileLock

from histobench.board.methods_text import methods_text
from histobench.board.page import board_page
from histobench.board.results import OPTIONAL_FILES, Results, read_results
from histobench.board.selection import View
from histobench.errors import UserError
from histobench.memory import collector_paused
from histobench.ownership import OwnFiles
from histobench.progress import track
from histobench.store import own_files, runs_in

FILES = ("board.csv", "board.md", "board.tex", "pairs.csv", "patients.csv", "index.html", *OPTIONAL_FILES)
EXPORTED = re.compile(r"[^/]+/(record|evaluations/\w+|statistics/\w+)\.json|(plot|forest)[-\w]*\.(png|pdf)")
"""What an earlier export may have written, and this one might not."""


@collector_paused()
def write_results(out: Path, view: View | None = None, anonymous: bool = False) -> tuple[Results, Path]:
    """Write every table, and the page, which is returned. With `anonymous`, they hold no pixels, names or paths."""
    for run in track(runs_in(out), "updating runs"):
        with contextlib.suppress(UserError):  # it is busy, or damaged, which reading it will tell
            run.migrate()
    # Without the lock, a job that read the runs earlier could write later.
    with FileLock(out / ".histobench-lock") if runs_in(out) else contextlib.nullcontext():
        results = read_results(out, view, anonymous)
        return results, _write(results, own_files(out), images=not anonymous)


def export_results(out: Path, folder: Path, view: View | None = None) -> tuple[Results, Path]:
    """Write the anonymous board into another folder, with its figures and the records that it can be rebuilt from."""
    from histobench.board.figures import figures  # matplotlib is slow to import

    results, files = read_results(out, view, anonymous=True), OwnFiles(folder)
    for run in runs_in(folder):
        if not files.is_free(f"{run.folder.name}/{run.record.name}"):
            raise UserError(
                f"{folder} already holds runs that were edited, or not exported there, such as {run.folder.name}. "
                "Export into another folder."
            )
    for name in filter(EXPORTED.fullmatch, files.names()):
        files.remove(name)
        for emptied in Path(name).parents[:-1]:
            with contextlib.suppress(OSError):
                (folder / emptied).rmdir()
    for run, record in results.records.items():
        whole = (each.model_copy(update={"statistics": run.statistics(each)}) for each in record.evaluations)
        for path, text in run.texts(*whole, record.model):
            files.write(path.relative_to(out).as_posix(), text)
    for name, content in figures(results.summaries).items():
        files.write(name, content)
    files.write("methods.md", methods_text(results.summaries, view.by if view else None))
    return results, _write(results, files, images=False)


def _write(results: Results, files: OwnFiles, images: bool) -> Path:
    contents = results.files()
    for name in set(OPTIONAL_FILES) - contents.keys():
        files.remove(name)
    for name, text in contents.items():
        files.write(name, text)
    return files.write("index.html", board_page(results, files.folder, images))
