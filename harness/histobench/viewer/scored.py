"""The cases that runs were scored on. Their predictions are made again as they were then, and checked."""

import math
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from histobench.api import Slide, UserError
from histobench.board.boards import Board, make_boards, read_standards
from histobench.board.notes.damage import damage_in
from histobench.board.tables.columns import short_title
from histobench.board.tables.table import heading
from histobench.cohort import Case, CaseFacts, Cohort, with_one_spelling
from histobench.cohort.facts import facts_of
from histobench.cohort.manifest import read_own_columns
from histobench.entries import make_entries
from histobench.files import digest
from histobench.labels.maps import Map
from histobench.machine.hardware import gpus
from histobench.planning.choices import create
from histobench.progress import tell_notes
from histobench.scores import Tallies
from histobench.store import CaseScore, Data, DeviceKind, Evaluation, Run, ScoredModel, identity, read_store
from histobench.tasks import TASKS
from histobench.tasks.overlays import Key, Layer, Overlay
from histobench.tasks.rules import TaskRules
from histobench.viewer import maps
from histobench.viewer.cases import CaseList, Kind, ShownCase, Urgency, open_slide
from histobench.viewer.map_queue import Maker, MapQueue

MAP_FORMAT = 2


@dataclass(frozen=True)
class CaseUnderModel:
    """One model on one case."""

    seed: ScoredModel
    scored: Evaluation
    case: CaseScore

    @cached_property
    def holder(self) -> Run:
        """Under folds, the run of the fold that left the case out."""
        run, record = self.seed.holder.run, self.seed.holder.record
        return run.fold(record.model, self.case.fold) if self.case.fold else run


@dataclass(frozen=True)
class DataSet:
    """A board's data set. It is loaded when a case is first opened."""

    data: Data

    @cached_property
    def cohort(self) -> Cohort:
        try:
            return with_one_spelling(create("dataset", self.data.source).load())
        except UserError as error:
            raise UserError(
                f"{error} If {self.data.name} has moved, repeat a `histobench run` command with its new place; nothing "
                "is trained again."
            ) from error


@dataclass(eq=False)
class ScoredCase(ShownCase):
    source: DataSet
    queue: MapQueue
    by_entry: dict[str, CaseUnderModel] = field(default_factory=dict)
    _checked: tuple[tuple[str, ...], CaseFacts] | None = None

    @property
    def has_objects(self) -> bool:
        return TASKS[self.source.data.task].counts_objects

    def slide(self) -> Slide:
        return open_slide(self._facts.case.image, self._facts.mpp)

    def overlay(self, kind: Kind, entry: str, urgency: Urgency = "now") -> Overlay:
        facts, data = self._facts, self.source.data
        assert self._checked
        subject = maps.CaseToDraw(facts.case, self.source.cohort.classes, facts.mpp, data.task, self._checked[0])
        if kind == "truth":
            made, counts = self._map([facts.digest], Maker("truth"), partial(maps.make_truth, subject), urgency)
            return Overlay(made, *self._classes(()), labelled=counts.labelled)
        if not (result := self.by_entry.get(entry)):
            raise UserError("This entry was not scored on this case.")
        if not self._is_as_scored(facts, result.case):
            raise self._changed()
        scored, holder = result.scored, result.holder
        device: DeviceKind = scored.device if gpus() else "cpu"
        key = [facts.digest, holder.folder.name, scored.weights, digest(scored.method.identity), device]
        maker = Maker(str(holder.folder), device == "cuda", scored.cost.hardware.cores if scored.cost else None)
        work = partial(maps.make_prediction, subject, holder, scored.method, device)
        made, counts = self._map(key, maker, work, urgency)
        if kind == "prediction":
            layers, legend = self._classes(set(data.classes) - set(scored.predicted or data.classes))
        elif kind == "probability":
            layers, legend = [Layer(maps.SCORES)], []
        else:
            layers, legend = self._errors(counts)
        return Overlay(made, layers, legend, _discrepancy(counts, result.case, TASKS[data.task]), counts.labelled)

    def _map(
        self, key: list[str], maker: Maker, work: Callable[..., None], urgency: Urgency
    ) -> tuple[Map, maps.MapDescription]:
        data = self.source.data
        made = self.queue.map([*key, str(MAP_FORMAT), data.task, data.target, *data.classes], maker, work, urgency)
        return made, maps.MapDescription.model_validate_json(made.tiff.first.description)

    @cached_property
    def _case(self) -> Case:
        if not (case := next((each for each in self.source.cohort.cases if each.name == self.name), None)):
            raise UserError(f"{self.source.cohort.name} no longer lists {self.name}.")
        return case

    @property
    def _facts(self) -> CaseFacts:
        """They are checked again whenever one of the case's files has changed."""
        files = maps.files_of(self._case)
        if not self._checked or self._checked[0] != files:
            self._checked = files, self._checked_facts()
        return self._checked[1]

    def _checked_facts(self) -> CaseFacts:
        cohort, data = self.source.cohort, self.source.data
        facts = facts_of(self._case, cohort)
        has_same_classes = (list(cohort.classes.names), cohort.classes.target) == (data.classes, data.target)
        if not (has_same_classes and any(self._is_as_scored(facts, each.case) for each in self.by_entry.values())):
            raise self._changed()
        return facts

    def _is_as_scored(self, facts: CaseFacts, recorded: CaseScore) -> bool:
        amounts = [sum(row) for row in recorded.confusion[: len(facts.class_px)]]
        target_mm2 = facts.class_mm2[self.source.cohort.classes.target_index]
        return (
            (facts.image_digest, [*facts.class_px]) == (recorded.image, amounts)
            and recorded.labels in ("", facts.label_digest)
            and (recorded.target_mm2 is None or math.isclose(target_mm2, recorded.target_mm2, rel_tol=0.02))
        )

    def _changed(self) -> UserError:
        return UserError(
            f"The image, labels or pixel size of {self.name} changed since it was scored. Repeat the run's command."
        )

    def _classes(self, unlisted: Container[str]) -> tuple[list[Layer], list[Key]]:
        keys = TASKS[self.source.data.task].mark_keys(self.source.data.known_classes)
        return [Layer(maps.LABELS, [key.colour for key in keys])], [key for key in keys if key.name not in unlisted]

    def _errors(self, counts: maps.MapDescription) -> tuple[list[Layer], list[Key]]:
        data, facts = self.source.data, self._facts
        keys = TASKS[data.task].error_keys(data.target)
        pixel_mm2 = sum(facts.class_mm2) / max(1, sum(facts.class_px))
        amounts = [f"{each:,}" if self.has_objects else f"{each * pixel_mm2:.3g} mm²" for each in counts.amounts]
        layers = [Layer(channel, [key.colour]) for channel, key in enumerate(keys, maps.FOUND)]
        return layers, [key._replace(amount=amount) for key, amount in zip(keys, amounts, strict=True)]


def scored_lists(out: Path, score: Sequence[str] = ()) -> list[CaseList]:
    store = read_store(out)
    entries = make_entries(store)
    tell_notes([each.note for each in damage_in(store, entries)], "told by `histobench board`")
    boards = [board for board in make_boards(entries, read_standards(out, entries), score) if board.rule != "patches"]
    queue = MapQueue()
    boards.sort(key=lambda board: board.scored.split != "test")
    if not (lists := [own for board in boards if (own := _case_list(board, queue))]):
        raise UserError(f"{out} holds no finished run with its model. An export has the scores alone.")
    return lists


def _case_list(board: Board, queue: MapQueue) -> CaseList | None:
    if not (seeds := dict(_seeds(board))):
        return None
    data, rules = board.data, TASKS[board.data.task]
    columns = read_own_columns(Path(data.manifest)) if Path(data.manifest).is_file() else {}
    source = DataSet(data)
    cases: dict[tuple[str, str], ScoredCase] = {}
    entries = {}
    standings = {seed: own for each in board.entries for seed, own in each.standing_of.items()}
    for name, seed in seeds.items():
        entry = digest([seed.name, identity.model_id(seed.model), seed.scored.method.options])[:8]
        entries[entry] = name
        val = standings[seed].val if seed.scored.split == "test" and not seed.model.pooled else ()
        for evaluations in filter(None, [seed.evaluations, val]):
            tallies = Tallies.of_seed(seed, evaluations)
            scored = tallies.scored
            values = board.score.of(tallies).by("name")
            split = "out of fold" if scored.out_of_fold else scored.split
            for case in (each for each in scored.cases if not each.tissue_mm2):
                if (split, case.name) not in cases:
                    own = {"split": split, "site": case.site}
                    own |= {title: cells.get(case.name, "") for title, cells in columns.items()}
                    address = digest([board.id, split, case.name])[:10]
                    cases[split, case.name] = ScoredCase(address, case.name, case.patient, own, {}, source, queue)
                cases[split, case.name].by_entry[entry] = CaseUnderModel(seed, scored, case)
                _, missed, false = rules.case_errors(case, data.classes.index(scored.data.target))
                cases[split, case.name].results[entry] = values[case.name], missed + false
    if not cases:
        return None
    kinds: list[Kind] = ["truth", "errors", "prediction", "probability"]
    is_usual = board.score.key == rules.usual_score(data.target)
    measures = heading(rules.words.short_score) if is_usual else short_title(board.score), f"Error, {rules.words.unit}"
    better = board.score.column.better
    return CaseList(
        board.id, board.label, data.caveat, data.target, entries, kinds, measures, [*cases.values()], better
    )


def _seeds(board: Board) -> Iterator[tuple[str, ScoredModel]]:
    """Those that have a model to predict with, by name. The folds' own val cases overlap, and are not listed."""
    for entry in board.entries:
        if not entry.is_complete or (entry.model.pooled and not entry.scored.out_of_fold):
            continue
        for seed in entry.seeds:
            if seed.holder.record.is_whole:
                yield f"seed {seed.model.seed} of {entry.name}" if len(entry.seeds) > 1 else entry.name, seed


def _discrepancy(counts: maps.MapDescription, case: CaseScore, rules: TaskRules) -> str:
    if counts.confusion == case.confusion and math.isclose(counts.numerator, case.numerator):
        return ""
    moved = np.abs(np.subtract(counts.confusion, case.confusion)).sum() // 2
    now, then = (np.nan_to_num(rules.usual_value([each])) for each in (counts, case))
    things = "pixels" if rules.words.amount == "area" else rules.words.unit
    return (
        f"Predicted again, it scores {now:.4f} where its record has {then:.4f}, and {moved:,} {things} count "
        "otherwise. Other hardware or library versions can cause small differences."
    )
