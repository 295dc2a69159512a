"""The notes that list what is no longer ranked."""

import math
from collections.abc import Container, Sequence

from histobench.board.boards import day
from histobench.board.rows import why_earlier
from histobench.entries import Entry
from histobench.tasks import TASKS

RESCORING = (
    "To score their models again, give `histobench run` the key from_run=OUT and the data set's keys. "
    "For a cross-validation, or for another tool's predictions, repeat its command."
)


def earlier_notes(entries: Sequence[Entry], with_scores: bool, ranked: Container[str] = ()) -> list[str]:
    """Without scores, only those are named that nothing has replaced."""
    complete = [entry for entry in entries if entry.is_complete]
    notes = []
    if with_scores:
        notes = [f"{_title(each)} {_scored(each)} on {day(each.started)}. {why_earlier(each)}" for each in complete]
    if outdated := [entry for entry in complete if not entry.successor]:
        names = "; ".join(dict.fromkeys(_name(entry, ranked) for entry in outdated))
        sets = ", ".join(dict.fromkeys(entry.scored.data.name for entry in outdated))
        notes.append(f"These have no current score on {sets}, so they are not ranked: {names}. {RESCORING}")
    return notes


def _scored(entry: Entry) -> str:
    """By the task's usual score, whatever the board ranks by."""
    if math.isnan(entry.usual_score):
        return "was scored"
    data = entry.scored.data
    return f"scored {entry.usual_score:.3f} in {TASKS[data.task].words.score.format(target=data.target)}"


def _name(entry: Entry, ranked: Container[str]) -> str:
    """A current entry may have its name, with other settings or seeds."""
    if entry.name not in ranked:
        return entry.name
    return f"{entry.name} as in {', '.join(seed.run.folder.name for seed in entry.seeds)}"


def _title(entry: Entry) -> str:
    if entry.scored.split == "val":
        return f"On val, {entry.name}"
    return f"Out of fold, {entry.name}" if entry.scored.out_of_fold else entry.name
