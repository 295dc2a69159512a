"""A board in words and rounded numbers: the one table that the terminal, the page, Markdown and LaTeX all show."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from histobench.board.boards import Board
from histobench.board.notes.differences import differences
from histobench.board.notes.earlier import earlier_notes
from histobench.board.notes.under_table import reading_notes, store_remarks, tuning_notes
from histobench.board.rows import Row, earlier_row, make_rows, reader_rows, timed
from histobench.board.selection import Selection, key_of
from histobench.board.tables.columns import Shown, any_column, class_columns, score_decimals, usual_columns
from histobench.board.tables.table import Table
from histobench.entries import Entry
from histobench.store import Data
from histobench.tasks import TASKS
from histobench.words import amount


@dataclass(frozen=True)
class Summary:
    board: Board
    selection: Selection
    has_namesake: bool = False
    """Whether another board would have the same title."""
    tuned_patients: int = 0
    """How many of its patients had served to choose settings."""
    of_folder: Sequence[str] = ()
    """The notes that every table of the folder has."""
    with_earlier: bool = True
    """False for an export, which gives no score that is out of date."""

    @property
    def baseline(self) -> Entry | None:
        return next((entry for entry in self.board.ranked if key_of(entry) in self.selection.baseline), None)

    @cached_property
    def rows(self) -> list[Row]:
        return make_rows(self.board, self.baseline)

    @cached_property
    def reader_rows(self) -> list[Row]:
        return reader_rows(self.board)

    @cached_property
    def all_rows(self) -> list[Row]:
        """With those of the entries that are no longer ranked."""
        earlier = [earlier_row(entry, self.board) for entry in self.board.earlier if self.with_earlier]
        return self.rows + self.reader_rows + earlier

    @property
    def shown(self) -> list[tuple[Entry, Row]]:
        """The entries that were selected, or else all."""
        keys = self.selection.rows
        pairs = zip(self.board.entries, self.rows, strict=True)
        return [(entry, row) for entry, row in pairs if not keys or key_of(entry) in keys]

    @property
    def shown_entries(self) -> list[Entry]:
        return [entry for entry, _ in self.shown]

    @property
    def shown_rows(self) -> list[Row]:
        return [row for _, row in self.shown]

    @property
    def ranked(self) -> list[tuple[Entry, Row]]:
        """Those that are shown and have a rank."""
        return [(entry, row) for entry, row in self.shown if row["rank"]]

    @property
    def ranked_rows(self) -> list[Row]:
        return [row for _, row in self.ranked]

    @cached_property
    def columns(self) -> list[Shown]:
        """Those with anything to show."""
        rows = self.rows + self.reader_rows
        return [column for column in usual_columns(self.board, rows) if any(map(column.text, rows))]

    def table(self, details: bool = True) -> Table:
        if keys := self.selection.columns:
            known = {column.key: column for column in usual_columns(self.board, self.rows)}
            keys = keys if "name" in keys else ["name", *keys]
            columns = [any_column(key, self.board, self.rows, known) for key in keys]
        else:
            by_class = {each.key for each in class_columns(self.board)}
            columns = [each for each in self.columns if each.key not in by_class and (details or not each.detail)]
        notes = self._notes_on(columns)
        shown, total = len(self.shown), len(self.rows)
        if shown < total:
            notes.append(f"These are {shown} of {total} entries. Ranks and verdicts count all of them.")
        cells = [[column.text(row) for column in columns] for row in self.shown_rows + self.reader_rows]
        wordy = [column.title for column in columns if not column.numeric]
        return Table(self.title, [column.title for column in columns], cells, notes, 0, wordy, self.remarks)

    def class_table(self) -> Table | None:
        """The page has these columns in the board's own table."""
        board, rows = self.board, self.shown_rows + self.reader_rows
        by_class = [each for each in class_columns(board) if any(map(each.text, rows))]
        if self.selection.columns or not by_class:
            return None
        columns = [next(each for each in self.columns if each.key == "name"), *by_class]
        cells = [[column.text(row) for column in columns] for row in rows]
        title = f"{board.cohort}: {TASKS[board.data.task].words.by_class} by class, pooled over the {self.part} cases"
        header = [column.title for column in columns]
        return Table(title, header, [line for line in cells if any(line[1:])], board.caveats)

    def _notes_on(self, columns: Sequence[Shown]) -> list[str]:
        return self.cautions + reading_notes(self.board, self.shown_rows, {column.key for column in columns})

    @property
    def data(self) -> Data:
        return self.board.data

    @property
    def decimals(self) -> int:
        """Of the score."""
        return score_decimals(self.rows)

    @property
    def speed_key(self) -> str:
        """For a plot of score against time."""
        if len({row["hardware"] for row in timed(self.rows)}) < 2:
            return "Filled: none is both better and faster."
        return "Filled: none on the same hardware is both better and faster. Times on unlike hardware do not compare."

    @property
    def title(self) -> str:
        board = self.board
        patients = max((each.patients for each in board.scores.values()), default=board.patients)
        who = f" of {amount(patients, 'patient')}" if patients else ""
        where = f" at {', '.join(board.sites)}" if patients and board.rule == "site" else ""
        how = "pooled over" if board.score.is_pooled else "on"
        title = f"{board.cohort}: {board.score.title}, {how} the {self.part} cases{who}{where}"
        return f"{title} ({board.label.removeprefix(f'{board.cohort}: ')})" if self.has_namesake else title

    @property
    def part(self) -> str:
        """Which of the data set's cases were scored."""
        return "out-of-fold" if self.board.scored.out_of_fold else self.board.scored.split

    @cached_property
    def cautions(self) -> list[str]:
        """What sets some entries, or some patients, apart from the others."""
        return differences(self.board.entries) + tuning_notes(self.tuned_patients)

    @property
    def notes(self) -> list[str]:
        return self._notes_on(self.columns) + self.remarks

    @cached_property
    def remarks(self) -> list[str]:
        """On the state of the folder."""
        names = {entry.name for entry in self.board.entries if entry.is_complete}
        earlier = earlier_notes(self.board.earlier, self.with_earlier, names)
        return [*self.of_folder, *store_remarks(self.board), *earlier]
