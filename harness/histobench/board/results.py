"""All that the runs under one folder show."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from histobench.board import cohorts, csv_files
from histobench.board.boards import make_boards
from histobench.board.rows import Row, columns_of
from histobench.board.selection import View, select
from histobench.board.subgroups import Groups, groups_by, subgroup_rows, subgroup_table
from histobench.board.summary import COLUMNS, Summary
from histobench.board.table import Table, as_latex, as_markdown
from histobench.errors import UserError, suggestion
from histobench.store import Record, Run, read_runs
from histobench.store.privacy import anonymise

OPTIONAL_FILES = ("subgroups.csv", "cohorts.csv", "case_mix.csv")


@dataclass(frozen=True)
class Results:
    """`problems` says what is wrong with any run that was left out."""

    records: dict[Run, Record]
    summaries: Sequence[Summary]
    groups: Groups | None
    problems: list[str]

    @cached_property
    def subgroups(self) -> list[list[Row]]:
        """For each board."""
        return [subgroup_rows(summary, self.groups) if self.groups else [] for summary in self.summaries]

    @cached_property
    def cohorts(self) -> list[Row]:
        return cohorts.cohort_rows(self.summaries)

    @cached_property
    def mix(self) -> list[Row]:
        return cohorts.mix_rows(self.summaries)

    def further_tables(self, with_mix: bool = False) -> list[Table]:
        """Those beside the boards' own. The case mix is shown if there are several cohorts, or if it is asked for."""
        pairs = zip(self.summaries, self.subgroups, strict=True)
        tables = [subgroup_table(summary, rows) for summary, rows in pairs if rows and summary.shown]
        caveats = list(dict.fromkeys(each.data.caveat for each in self.summaries if each.data.caveat))
        tables += [cohorts.cohort_table(self.cohorts, caveats)] if self.cohorts else []
        return tables + (cohorts.mix_tables(self.mix) if self.mix and (with_mix or self.cohorts) else [])

    def tables(self, details: bool = True) -> list[Table]:
        return [summary.table(details) for summary in self.summaries if summary.shown] + self.further_tables()

    def files(self) -> dict[str, str]:
        optional = [[row for rows in self.subgroups for row in rows], self.cohorts, self.mix]
        return {
            "board.csv": csv_files.board_csv(self.summaries),
            "board.md": as_markdown(tables := self.tables()),
            "board.tex": as_latex(tables),
            "pairs.csv": csv_files.pairs_csv(self.summaries),
            "patients.csv": csv_files.patients_csv(self.summaries),
        } | {name: csv_files.rows_csv(rows) for name, rows in zip(OPTIONAL_FILES, optional, strict=True) if rows}


def read_results(out: Path, view: View | None = None, anonymous: bool = False) -> Results:
    (records, problems), view = read_runs(out), view or View()
    boards = make_boards(records)
    selection, groups = select(view, boards, out), groups_by(view.by, boards, anonymous) if view.by else None
    if anonymous:
        boards = make_boards({run: anonymise(record) for run, record in records.items()})
    summaries = [Summary(board, selection) for board in boards]
    titles = Counter(summary.title for summary in summaries)
    summaries = [replace(summary, has_namesake=titles[summary.title] > 1) for summary in summaries]
    if view.columns:
        known = {*columns_of(row for each in summaries for row in each.rows), *(each.key for each in COLUMNS)}
        for column in (column for column in view.columns if column not in known):
            raise UserError(f"The board has no column '{column}'. {suggestion(column, known)}")
    return Results(records, summaries, groups, problems)
