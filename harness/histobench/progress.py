"""Progress, as a bar in a terminal and as an occasional line in a log."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

LINE_EVERY_S = 15
QUIET_S = 0.3
NOTES_SHOWN = 10

console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


class Bar:
    """One line of progress, which passes through several activities. Work that ends at once shows nothing."""

    def __init__(self, title: str = "") -> None:
        self._title = f"{title}: " if title else ""
        columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
        self._progress = Progress(*columns, console=console, transient=True, disable=not console.is_interactive)
        self._task = self._progress.add_task("")
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if console.is_interactive:
            self._progress.stop()

    def show(self, activity: str, done: int, total: int) -> None:
        waited_s = time.monotonic() - self._last_line
        self._progress.update(self._task, description=self._title + activity, completed=done, total=total)
        if console.is_interactive and waited_s > QUIET_S:
            self._progress.start()
        elif waited_s > LINE_EVERY_S:
            console.print(f"{self._title}{activity} {done}/{total}")
            self._last_line = time.monotonic()


def track[T](items: Sequence[T], activity: str) -> Iterator[T]:
    with Bar() as bar:
        for done, item in enumerate(items):
            bar.show(activity, done, len(items))
            yield item


def tell(message: str) -> None:
    """A line for the user, beside any bar."""
    console.print(message)


def tell_notes(notes: Sequence[str], where: str, show: Callable[[str], object] = tell) -> None:
    """The first few, and `where` the others are."""
    for note in notes[:NOTES_SHOWN]:
        show(f"note: {note}")
    if len(notes) > NOTES_SHOWN:
        show(f"note: {len(notes) - NOTES_SHOWN} more are {where}.")
