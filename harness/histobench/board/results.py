"""All that the runs under one folder show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from histobench.board import cohorts
from histobench.board.biomarkers import biomarker_rows, biomarker_tables
from histobench.board.boards import make_boards, read_standards
from histobench.board.notes.damage import Damage, damage_in, passed_over
from histobench.board.notes.earlier import earlier_notes
from histobench.board.rows import Row, columns_of
from histobench.board.selection import View, select
from histobench.board.subgroups import Groups, groups_by, subgroup_rows, subgroup_table
from histobench.board.tables import csv_files
from histobench.board.tables.summary import Summary
from histobench.board.tables.table import Table, as_latex, as_markdown
from histobench.entries import Entry, make_entries
from histobench.errors import UserError, suggestion
from histobench.store import identity, read_store
from histobench.store.privacy import anonymise, anonymise_standard

OPTIONAL_FILES = ("subgroups.csv", "cohorts.csv", "case_mix.csv", "biomarkers.csv")


@dataclass(frozen=True)
class Results:
    """`notes` tell of all that no table ranks: damaged runs, folders of runs, and data sets with no current score."""

    entries: list[Entry]
    summaries: Sequence[Summary]
    groups: Groups | None
    damage: list[Damage]
    notes: list[str]

    @property
    def problems(self) -> list[str]:
        return [each.note for each in self.damage]

    def rows(self, with_earlier: bool) -> list[Row]:
        """Those of board.csv. A damaged run has one, even if nothing is known of it but its folder."""
        rows = [row for summary in self.summaries for row in summary.all_rows]
        rows = [row for row in rows if with_earlier or row["status"] not in ("replaced", "outdated")]
        listed = {row["run"] for row in rows if row["status"] == "damaged"}
        unlisted = (each for each in self.damage if each.run not in listed)
        return rows + [{"status": "damaged", **each._asdict()} for each in unlisted]

    @cached_property
    def _subgroups(self) -> list[tuple[Summary, list[Row]]]:
        return [(summary, subgroup_rows(summary, self.groups)) for summary in self.summaries if self.groups]

    @property
    def subgroups(self) -> list[Row]:
        return [row for _, rows in self._subgroups for row in rows]

    @cached_property
    def _related(self) -> list[tuple[list[Summary], list[Row], list[Row]]]:
        """For each group of related cohorts: their ranks side by side, and their case mix."""
        return [(own, cohorts.cohort_rows(own), cohorts.mix_rows(own)) for own in cohorts.related(self.summaries)]

    @property
    def cohorts(self) -> list[Row]:
        return [row for _, ranks, _ in self._related for row in ranks]

    @property
    def mix(self) -> list[Row]:
        return [row for _, _, mix in self._related for row in mix]

    def further_tables(self, with_mix: bool = False) -> list[Table]:
        """Those beside the boards' own. The case mix is shown if there are several cohorts, or if it is asked for."""
        tables = [subgroup_table(summary, rows) for summary, rows in self._subgroups if rows and summary.shown]
        for summaries, ranks, mix in self._related:
            caveats = list(dict.fromkeys(each.data.caveat for each in summaries if each.data.caveat))
            own = [cohorts.cohort_table(ranks, summaries[0].board.score.title, caveats)] if ranks else []
            if mix and (with_mix or ranks):
                own += cohorts.mix_tables(mix)
            if sum(bool(each) for _, _, each in self._related) > 1:
                names = ", ".join(dict.fromkeys(each.data.name for each in summaries))
                own = [replace(table, title=f"{names}: {table.title[0].lower()}{table.title[1:]}") for table in own]
            tables += own
        return tables

    def tables(self, details: bool = True) -> list[Table]:
        if not self.summaries:
            return [Table("No scores", ["Method"], [], remarks=self.notes)]
        tables = []
        for summary in (each for each in self.summaries if each.shown):
            tables += [summary.table(details), *filter(None, [summary.class_table()]), *biomarker_tables(summary)]
        return tables + self.further_tables()

    def files(self) -> dict[str, str]:
        rows, tables = self.rows(with_earlier=True), self.tables()
        biomarkers = [row for summary in self.summaries for row in biomarker_rows(summary)]
        optional = zip(OPTIONAL_FILES, [self.subgroups, self.cohorts, self.mix, biomarkers], strict=True)
        return {
            "board.csv": csv_files.rows_csv(rows, columns_of(rows)),
            "board.md": as_markdown(tables),
            "board.tex": as_latex(tables),
            "pairs.csv": csv_files.pairs_csv(self.summaries),
            "patients.csv": csv_files.patients_csv(self.summaries),
        } | {name: csv_files.rows_csv(own, list(own[0])) for name, own in optional if own}


def read_results(out: Path, view: View | None = None, anonymous: bool = False, with_earlier: bool = True) -> Results:
    view = view or View()
    store = read_store(out)
    entries = make_entries(store)
    standards = read_standards(out, entries)
    boards = make_boards(entries, standards, view.score)
    selection = select(view, boards, out)
    groups = groups_by(view.by, boards, anonymous) if view.by else None
    tuned = {
        board.id: len(identity.tuned_patients(board.scored, store.versions))
        for board in boards
        if board.scored.split == "test"
    }
    if anonymous:
        store = replace(store, records={run: anonymise(record) for run, record in store.records.items()})
        standards = {key: anonymise_standard(each) for key, each in standards.items()}
        entries = make_entries(store)
        boards = make_boards(entries, standards, view.score)
    damage = damage_in(store, entries)
    listed = {entry for board in boards for entry in board.earlier}
    unlisted = [each for each in entries if each.is_shown and each.status == "outdated" and each not in listed]
    notes = [*(each.note for each in damage), *passed_over(out), *earlier_notes(unlisted, with_earlier)]
    titles = {board: Summary(board, selection).title for board in boards}
    summaries = [
        Summary(
            board,
            selection,
            has_namesake=list(titles.values()).count(titles[board]) > 1,
            tuned_patients=tuned[board.id] if board.ranked else 0,
            of_folder=notes,
            with_earlier=with_earlier,
        )
        for board in boards
    ]
    _check_columns(view.columns, summaries)
    return Results(entries, summaries, groups, damage, notes)


def _check_columns(columns: Sequence[str], summaries: Sequence[Summary]) -> None:
    if columns:
        known = {*columns_of(row for each in summaries for row in each.rows), "versus_baseline"}
        if unknown := [column for column in columns if column not in known]:
            raise UserError(f"The board has no column '{unknown[0]}'. {suggestion(unknown[0], known)}")
