"""Entries that can be ranked together."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

import numpy as np

from histobench.api import Classes, Column, UserError
from histobench.board.metrics import Metrics, metrics_of
from histobench.entries import Entry, by_table
from histobench.literals import literal
from histobench.measures import Measure
from histobench.scores import Agreement, Score, Scores, Tallies, own_measures, score_of, standard_of, usual_score
from histobench.statistics import Ranking, rank
from histobench.store import Data, Evaluation, History, ScoredModel, Standard, identity
from histobench.words import amount

WHOLE = 0.95
"""A reader who has annotated this share of the truth's area has annotated the case."""


@dataclass(frozen=True, eq=False)
class Board:
    """Entries with the same cases, labels, classes and scoring rules.

    `earlier` are those that were replaced, or scored on an earlier version of the data set. `asked` names the columns
    that a command wants as the score.
    """

    current: list[Entry]
    earlier: list[Entry]
    standard: Standard
    asked: Sequence[str] = ()
    has_namesake: bool = False
    """Whether another cohort has the same name."""

    @cached_property
    def entries(self) -> list[Entry]:
        """Those that can be ranked come first, best first. Then come the other complete ones."""

        def place(entry: Entry) -> tuple[int, float]:
            if not entry.is_complete:
                return 3, 0
            if self.scores[entry].known is None:
                return 2, 0
            return int(entry.has_seen_its_cases), -self.scores[entry].merit

        return sorted(self.current, key=place)

    @cached_property
    def data(self) -> Data:
        return _latest_data(self.current)

    @cached_property
    def classes(self) -> Classes:
        """With the target that the data set has now."""
        return replace(self.data.known_classes, target=self.standard.question.target or self.data.target)

    @cached_property
    def metrics(self) -> Metrics:
        return metrics_of(self.current, self.classes)

    @cached_property
    def usual_score(self) -> Score:
        return self.score_of(usual_score(self.data.task, self.standard.question, self.scored))

    @cached_property
    def score(self) -> Score:
        names = self.asked or self.standard.question.score
        return self.score_of(names) if names and not self.why_not_asked else self.usual_score

    @cached_property
    def why_not_asked(self) -> str:
        """Why the score that the command or the data set names cannot serve here, if it cannot."""
        try:
            if names := self.asked or self.standard.question.score:
                self.score_of(names)
        except UserError as error:
            return str(error)
        return ""

    @cached_property
    def tallies(self) -> dict[Entry, list[Tallies]]:
        """Of each complete entry's seeds. Names can have been mended between them, so all take the latest."""
        return {
            entry: [Tallies.of_seed(seed, seed.evaluations, self.scored.cases) for seed in entry.seeds]
            for entry in self.current
            if entry.is_complete
        }

    @cached_property
    def scores(self) -> dict[Entry, Scores]:
        return {entry: self.score.of(*seeds) for entry, seeds in self.tallies.items()}

    @cached_property
    def readers(self) -> dict[str, Tallies]:
        """Each other reader's counts, on the cases that they annotated."""
        if not self.tallies:
            return {}
        case_of = {case.image: case for case in self.scored.cases}
        found = {}
        for name, reading in self.standard.readers.items():
            scored = reading.scored.model_copy(update={"statistics": reading.statistics})
            if scored.scoring_rules == self.scored.scoring_rules:
                named = [case_of[case.image] for case in scored.cases]
                found[name] = replace(Tallies.of([scored]), named=named, partial=_partly_read(scored, self.scored))
        return found

    @cached_property
    def measures(self) -> list[Measure]:
        """Those that every record gives, whatever its metrics."""
        return own_measures(self.data.task, self.classes, self.standard)

    @cached_property
    def biomarkers(self) -> list[Agreement]:
        return [each for each in self.measures if isinstance(each, Agreement)]

    @property
    def caveats(self) -> list[str]:
        return [self.data.caveat] if self.data.caveat else []

    @property
    def sites(self) -> list[str]:
        return sorted({case.site for case in self.scored.cases})

    @property
    def cohort(self) -> str:
        """The data set's name, which is never that of another cohort too."""
        return f"{self.data.name} {self.id}" if self.has_namesake else self.data.name

    @cached_property
    def scored(self) -> Evaluation:
        """The latest that is complete. They all agree on the split and its cases."""
        return max(_seeds_of(self.current), key=lambda seed: (seed.is_complete, seed.asked)).scored

    @property
    def id(self) -> str:
        return self.scored.data.digest[:8]

    @property
    def rule(self) -> str:
        """How the cases were split."""
        return self.data.split["name"]

    @property
    def label(self) -> str:
        """What tells it from another board of its data set."""
        scored, split = self.scored, self.data.split
        cases = "out of fold" if scored.out_of_fold else scored.split
        keys = [] if self.rule == "manifest" else [f"split={self.rule}"]
        keys += [f"split.{key}={literal(split[key])}" for key in ("k", "test", "seed") if split.get(key)]
        moments = [seed.scored.started for seed in _seeds_of(self.current)]
        days = " to ".join(dict.fromkeys([day(min(moments)), day(max(moments))]))
        words = [cases, amount(self.patients, "patient"), " ".join(keys), days]
        return f"{self.cohort}: {', '.join(filter(None, words))}"

    @cached_property
    def ranked(self) -> list[Entry]:
        """A board on val is never ranked, and nor is one that leaks."""
        fair = self.scored.split == "test" and self.rule != "patches"
        scored = [entry for entry in self.entries if entry.is_complete and self.scores[entry].known is not None]
        return [entry for entry in scored if fair and not entry.has_seen_its_cases]

    @cached_property
    def patients(self) -> int:
        return len({case.patient for case in self.scored.cases})

    @cached_property
    def ranking(self) -> Ranking | None:
        """Of the ranked entries, by merit. None with too few patients."""
        if not (self.ranked and all(self.scores[entry].estimate for entry in self.ranked)):
            return None
        return rank([self.scores[entry].merit_estimate for entry in self.ranked])

    def described(self, key: str) -> Column | None:
        try:
            return self.score_of([key]).column
        except UserError:
            return None

    def score_of(self, names: Sequence[str]) -> Score:
        return score_of(names, self.data.task, self.classes, self.standard, self.metrics.choices)


def read_standards(out: Path, entries: Sequence[Entry]) -> dict[str, Standard]:
    """For each current table, by the digest of its cases."""
    tables = (list(filter(_is_listed, table)) for table in by_table(entries))
    history = History(out)
    return {_latest_data(current).digest: _read_standard(history, current) for current in tables if current}


def _read_standard(history: History, entries: Sequence[Entry]) -> Standard:
    """Its references cover the entries' val cases too."""
    data = _latest_data(entries)
    vals = [val for entry in entries for standing in entry.standings for val in standing.val]
    tests = [seed.scored for seed in sorted(_seeds_of(entries), key=lambda seed: seed.asked) if seed.is_complete]
    evaluations = {each.data.digest: each for each in vals + tests}.values()
    if stored := history.standard(data):
        for other in filter(None, (history.standard(each.data) for each in evaluations)):
            for name, values in other.references.items():
                stored.references[name] = values | stored.references.get(name, {})
    return standard_of(data, [case for each in evaluations for case in each.cases], stored)


def make_boards(entries: Sequence[Entry], standards: Mapping[str, Standard], score: Sequence[str] = ()) -> list[Board]:
    """One for each table that is current."""
    boards = []
    for table in by_table(entries):
        if current := list(filter(_is_listed, table)):
            earlier = [entry for entry in table if entry.is_shown and not entry.is_current]
            boards.append(Board(current, earlier, standards[_latest_data(current).digest], score))
    if score and boards and all(board.why_not_asked for board in boards):
        raise UserError(boards[0].why_not_asked)
    boards.sort(key=lambda board: (board.data.name, board.scored.split, board.id))
    kinds = Counter(map(_title_parts, boards))
    return [replace(board, has_namesake=kinds[_title_parts(board)] > 1) for board in boards]


def _partly_read(reader: Evaluation, scored: Evaluation) -> frozenset[str]:
    """A sheet's number is of all of a patient's cases, so it says nothing of a reader who has seen only a part."""
    classes = len(scored.data.classes)
    seen = {case.image: np.sum(case.confusion[:classes]) for case in reader.cases}
    patients = {
        case.patient
        for case in scored.cases
        if case.tissue_mm2 or seen.get(case.image, 0) < WHOLE * np.sum(case.confusion[:classes])
    }
    return frozenset(case.image for case in scored.cases if case.patient in patients)


def _is_listed(entry: Entry) -> bool:
    return entry.is_shown and entry.is_current


def _latest_data(entries: Sequence[Entry]) -> Data:
    """As it was last named and found."""
    return max(_seeds_of(entries), key=lambda seed: seed.asked).scored.data


def _seeds_of(entries: Sequence[Entry]) -> list[ScoredModel]:
    return [seed for entry in entries for seed in entry.seeds]


def day(moment: datetime) -> str:
    return f"{moment.day} {moment:%B %Y}"


def _title_parts(board: Board) -> str:
    """All that its title could say, but for its patients."""
    data = board.data
    rule = {key: value for key, value in identity.split_rule(data).items() if key != "whole"}
    return repr([data.name, data.task, board.classes.target, board.scored.split, board.scored.out_of_fold, rule])
