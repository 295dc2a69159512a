"""What stands under a board's table."""

from collections.abc import Iterator, Sequence

from histobench.board.boards import Board
from histobench.board.metrics import under_shifts
from histobench.board.rows import Row
from histobench.statistics import MIN_PATIENTS

TOO_FEW = (
    f"Too few patients for an interval or a comparison: those need {MIN_PATIENTS} or more who have what is scored."
)
FOLDS_NOTE = "Folds share training patients. The intervals do not allow for that, so they are somewhat too narrow."
SHARED_NOTE = "* Timed while another job shared the device."
DIRECTIONS = {
    "lower": "Lower is better.",
    "zero": "Nearer to 0 is better. Entries are compared by their distance from 0.",
}


def tuning_notes(patients: int) -> list[str]:
    if not patients:
        return []
    return [
        f"Settings were tuned on {patients} of these patients, who were val patients in a study or under evaluate=val "
        "in this folder. The scores may flatter the entries whose settings were chosen there."
    ]


def reading_notes(board: Board, rows: Sequence[Row], keys: set[str]) -> list[str]:
    """What a reader must know to read these rows and columns rightly."""
    return [*_on_data(board), *_on_entries(board, rows), *_on_certainty(board, rows, keys), *_on_times(rows, keys)]


def store_remarks(board: Board) -> list[str]:
    complete = list(board.scores)
    remarks = []
    if board.why_not_asked and complete:
        remarks.append(f"This table is of the {board.score.title}. {board.why_not_asked}")
    if stale := "; ".join(entry.name for entry in complete if any(each.is_retrained for each in entry.standings)):
        remarks.append(
            f"These have since been trained again with other code or files, but not yet scored here: {stale}."
        )
    if weightless := "; ".join(entry.name for entry in complete if any(seed.is_lost for seed in entry.seeds)):
        remarks.append(f"The folder has the scores of these, but not all their models: {weightless}.")
    return remarks


def left_out(board: Board, scored: int, subject: str) -> list[str]:
    if scored in (0, board.patients):
        return []
    return [
        f"{board.patients - scored} of the {board.patients} patients have no reference for {subject}, and are left out."
    ]


def _on_data(board: Board) -> Iterator[str]:
    yield from board.caveats
    if board.rule == "patches":
        yield "LEAKING: with split=patches, the same tissue is trained on and scored. These are not ranked."
    if board.scored.split == "val":
        yield "These were run with evaluate=val, so they are not ranked."
    if board.score.column.better in DIRECTIONS:
        yield DIRECTIONS[board.score.column.better]
    yield from left_out(board, max((each.patients for each in board.scores.values()), default=0), "this score")
    for name, tallies in board.readers.items():
        yield (
            f"{name} is another reader, and is not ranked. Their score is of {len(tallies.cases)} of the "
            f"{len(board.scored.cases)} cases, and of only what both readers annotated."
        )


def _on_entries(board: Board, rows: Sequence[Row]) -> Iterator[str]:
    if blank := "; ".join(entry.name for entry, scores in board.scores.items() if scores.known is None):
        yield (
            f"These have no {board.score.title}, as they do not predict its classes or were not measured by it, "
            f"or it is undefined for these annotations: {blank}."
        )
    if others := "; ".join(entry.name for entry in board.scores if entry.model.data.target != board.classes.target):
        yield f"These were trained with another class than {board.classes.target} as their target: {others}."
    seen = [entry.name for entry in board.scores if entry.has_seen_its_cases]
    if seen:
        yield f"These are not ranked, because their weights were trained on {board.data.name}: {'; '.join(seen)}."
    if outside := "; ".join(row["name"] for row in rows if row["trained_elsewhere"] and row["name"] not in seen):
        yield f"The training patients of these are unknown, and may include the scored ones: {outside}."
    if any(row["trials"] for row in rows):
        yield "A search chose some entries on val, so their val scores flatter them."
    counts = {entry.name: len(under_shifts(entry, entry.scored.split)) for entry in board.scores}
    if fewer := "; ".join(name for name, count in counts.items() if 0 < count < max(counts.values())):
        yield f"These were scored under fewer and milder shifts, so repeat their commands to compare those: {fewer}."
    yield from board.metrics.notes


def _on_certainty(board: Board, rows: Sequence[Row], keys: set[str]) -> Iterator[str]:
    if board.ranked and not board.ranking:
        yield TOO_FEW
    if board.ranking and board.scored.out_of_fold:
        yield FOLDS_NOTE
    if "rank" in keys and any(row["rank_low"] != row["rank_high"] for row in rows):
        yield "In brackets are the ranks that an entry could have."
    if "versus_leader" in keys and any(row["versus_leader"] == "undecided" for row in rows):
        yield (
            f"Undecided: {board.scores[board.ranked[0]].patients} patients are too few to tell whether it is worse "
            "than the best. That does not make it as good."
        )
    if "versus_baseline" in keys and len(board.ranked) > 2:
        yield "The comparisons with the baseline are fewer than those of all pairs, so they can decide more."
    if any(row["score_low"] is not None and row["score_low"] == row["score_high"] for row in rows):
        yield "An interval of no width says only that these patients all agree. Others may not."
    if single := sum(entry.rests_on_one_seed for entry in board.ranked):
        yield (
            f"With one seed ({single} of {len(board.ranked)} entries), a row is one trained model, not a method: "
            "another seed may score otherwise."
        )


def _on_times(rows: Sequence[Row], keys: set[str]) -> Iterator[str]:
    if keys.isdisjoint(["fit_s", "encode_s", "predict_s", "s_per_mm2", "pareto"]):
        return
    if "pareto" in keys:
        yield "Best at its speed: no entry on like hardware is both better and faster."
    if "encode_s" in keys:
        yield "Encoding is a frozen encoder's time on the training and val cases. Only the first seed pays it."
    if any(row["shared"] for row in rows):
        yield SHARED_NOTE
    machines = sorted({row["hardware"] for row in rows if row["hardware"]})
    if len(machines) > 1:
        yield f"Times are from unlike hardware, and cannot be compared: {'; '.join(machines)}."
    elif machines:
        yield f"Timed on {machines[0]}."
