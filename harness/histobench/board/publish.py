"""Write the board of the runs under a folder."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from histobench.api import Question
from histobench.board.page.html import board_page
from histobench.board.paper.methods_text import methods_text
from histobench.board.results import OPTIONAL_FILES, Results, read_results
from histobench.board.selection import View
from histobench.errors import UserError
from histobench.files import digest, write_text
from histobench.memory import collector_paused
from histobench.ownership import OwnFiles
from histobench.store import History, Standard, has_runs, identity, migrate, runs_in

FILES = ("board.csv", "board.md", "board.tex", "pairs.csv", "patients.csv", "index.html", *OPTIONAL_FILES)
TABLE = re.compile(r"[\w-]+\.(csv|md|tex|html)")
EXPORTED = re.compile(
    r"[^/]+/(record|(evaluations|statistics|requests|checks)/[\w-]+)\.json|(plot|forest)[-\w]*\.(png|pdf)"
    r"|history/standard-\w+\.json"
)
"""What an earlier export may have written, and this one might not."""


@collector_paused()
def write_results(out: Path, view: View | None = None, anonymous: bool = False) -> tuple[Results, Path]:
    """Write every table, and the page, which is returned. With `anonymous`, they hold no pixels, names or paths."""
    migrate(out)
    # Without the lock, a job that read the runs earlier could write later.
    with FileLock(out / ".histobench-lock") if has_runs(out) else contextlib.nullcontext():
        results = read_results(out, view, anonymous)
        with _own_tables(out) as files:
            return results, _write(results, files, images=not anonymous)


def remove_results(out: Path) -> None:
    with _own_tables(out) as files:
        for name in FILES:
            files.remove(name)


def export_results(out: Path, folder: Path, view: View | None = None) -> tuple[Results, Path]:
    """Write the anonymous board into another folder, with its figures and the records that it can be rebuilt from."""
    from histobench.board.figures.sheets import figures  # matplotlib is slow to import

    results = read_results(out, view, anonymous=True, with_earlier=False)
    files = OwnFiles(folder)
    if foreign := [run for run in runs_in(folder) if not files.is_free(f"{run.folder.name}/{run.record.name}")]:
        raise UserError(
            f"{folder} already holds runs that were edited, or not exported there, such as {foreign[0].folder.name}. "
            "Export into another folder."
        )
    for name in filter(EXPORTED.fullmatch, files.names()):
        files.remove(name)
        for emptied in Path(name).parents[:-1]:
            with contextlib.suppress(OSError):
                (folder / emptied).rmdir()
    for path, text in _current_records(results):
        files.write(path.relative_to(out).as_posix(), text)
    for board in (summary.board for summary in results.summaries):
        if board.standard != Standard(question=Question(target=board.data.target)):
            files.write(f"history/standard-{board.data.digest}.json", board.standard.model_dump_json())
    for name, content in figures(results.summaries).items():
        files.write(name, content)
    files.write("methods.md", methods_text(results.summaries, view.by if view else None, results.notes))
    with _own_tables(folder) as tables:
        return results, _write(results, tables, images=False)


def _current_records(results: Results) -> Iterator[tuple[Path, str]]:
    """The files of all that is current, but for the models and the pictures."""
    shown = {seed.model_key for each in results.entries if each.is_current and each.is_shown for seed in each.seeds}
    current = (seed for each in results.entries if each.is_current for seed in each.seeds if seed.model_key in shown)
    answers = (each for seed in current for each in seed.answers if each.evaluation.status != "damaged")
    for own in identity.grouped(answers, lambda answer: answer.run):
        run, record = own[0].run, own[0].record
        fit = record.model.fit and record.model.fit.model_copy(update={"checksums": {}, "folds": []})
        evaluations = {each.evaluation.id: each.evaluation for each in own}.values()
        whole = (each.model_copy(update={"statistics": run.statistics(each)}) for each in evaluations)
        requests = (each.request for each in own)
        yield from run.texts(*whole, *requests, *record.checks, record.model.model_copy(update={"fit": fit}))


@contextlib.contextmanager
def _own_tables(out: Path) -> Iterator[OwnFiles]:
    """Copying folders together leaves the tables of one beside the list of another, so the history lists them too."""
    files, history = OwnFiles(out), History(out)
    if history.home != out:
        yield files
        return
    lists = list(history.folder.glob("tables-*.txt"))
    for listing in lists:
        files.trust(listing)
    yield files
    text = files.listing(name for name in files.names() if TABLE.fullmatch(name))
    latest = history.folder / f"tables-{digest(text)}.txt"
    write_text(latest, text)
    for listing in set(lists) - {latest}:
        listing.unlink(missing_ok=True)


def _write(results: Results, files: OwnFiles, images: bool) -> Path:
    contents = results.files()
    for name in set(OPTIONAL_FILES) - contents.keys():
        files.remove(name)
    for name, text in contents.items():
        files.write(name, text)
    return files.write("index.html", board_page(results, files.folder, images))
