"""A board as rows of plain values."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from histobench.api import UserError
from histobench.board.boards import Board, day
from histobench.board.metrics import mean, under_shifts
from histobench.entries import Entry
from histobench.scores import Score, Scores, Tallies
from histobench.statistics import versus_baseline
from histobench.store import Cost, identity

Row = dict[str, Any]

COLUMNS = (
    *("dataset", "task", "method", "augment", "variant", "name", "pretrained", "status"),
    *("rank", "rank_low", "rank_high"),
    *("score_of", "score", "score_low", "score_high", "versus_leader", "gap", "gap_low", "gap_high", "val_score"),
    *("shift_mean", "shift_worst", "val_shift_mean", "val_shift_worst", "patient_mean", "false_positive_mm2"),
    *("patients", "seeds", "trials", "steps"),
    *("fit_s", "encode_s", "predict_s", "s_per_mm2", "peak_mb", "peak_gpu_mb", "parameters", "pareto"),
    *("device", "hardware", "backend", "shared"),
    *("split", "split_by", "board", "trained_on", "trained_elsewhere", "run", "log", "reason"),
)


def make_rows(board: Board, baseline: Entry | None) -> list[Row]:
    """One for each current entry, with COLUMNS and then the columns of its sites and metrics. A blank is None."""
    rows = [_row(entry, board) for entry in board.entries]
    for entry, row in zip(board.entries, rows, strict=True):
        if entry.is_complete:
            row |= _scores(entry, board) | _measured(board, board.metrics.values[entry], board.tallies[entry])
    ranked = rows[: len(board.ranked)]
    for row in ranked:
        row |= _standing(row, ranked, board.score)
    for row, certainty in zip(ranked, _certainty(board, baseline), strict=False):
        row |= certainty
    return rows


def reader_rows(board: Board) -> list[Row]:
    """Another reader is a reference: never ranked, and never timed."""
    rows = []
    for name, tallies in board.readers.items():
        scores = board.score.of(tallies)
        row: Row = _blank_row(board) | {"method": "reader", "name": name, "status": "reference"}
        if board.scored.split == "test":
            row |= {"score": scores.known, "patients": scores.patients}
            row["score_low"], row["score_high"] = scores.interval
        else:
            row["val_score"] = scores.known
        metrics = tallies.scored.columns if tallies.scored.data.target == board.classes.target else {}
        rows.append(row | _measured(board, metrics, [tallies]))
    return rows


def columns_of(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys([*COLUMNS, *(column for row in rows for column in row)]))


def timed(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row["s_per_mm2"] is not None]


def earlier_row(entry: Entry, board: Board) -> Row:
    row = _row(entry, board) | {"reason": why_earlier(entry)}
    if entry.is_complete and entry.scored.data.classes == board.data.classes:
        with contextlib.suppress(UserError):  # its metrics' statistics are of other code
            seeds = [Tallies.of_seed(seed, seed.evaluations) for seed in entry.seeds]
            row["score" if entry.scored.split == "test" else "val_score"] = board.score.of(*seeds).known
    return row


def why_earlier(entry: Entry) -> str:
    """Why an entry is no longer ranked."""
    if successor := entry.standing.successor:
        changes = ", and ".join(identity.changes(entry.seeds[0], successor))
        return f"It was replaced on {day(successor.scored.started)}: {changes}."
    if entry.scored.scoring_rules < entry.standing.table.scoring_rules:
        return "That was under earlier scoring rules."
    return f"That was on an earlier version of {entry.scored.data.name}, whose cases or labels have changed since."


def _row(entry: Entry, board: Board) -> Row:
    recipe, scored, run = entry.model.recipe, entry.scored, entry.run
    row = _blank_row(board) | {
        "method": recipe.method.name,
        "augment": recipe.augment.name,
        "variant": entry.variant,
        "name": entry.name,
        "pretrained": None if entry.model.trained_elsewhere else entry.options.get("pretrained"),
        "status": entry.status,
        "seeds": len(entry.seeds),
        "trials": entry.trials,
        "steps": recipe.steps,
        "trained_on": entry.trained_on,
        "trained_elsewhere": entry.model.trained_elsewhere,
        "run": entry.seeds[0].holder.run.folder.name if entry.is_complete else run.folder.name,
        "log": f"{run.folder.name}/{run.log.name}",
        "reason": "It is still running, or was interrupted." if scored.status == "running" else scored.reason,
    }
    return row | _costs(entry) if entry.is_complete else row


def _blank_row(board: Board) -> Row:
    """Only what all of a board's rows share is filled in."""
    row: Row = dict.fromkeys(COLUMNS) | {"dataset": board.data.name, "task": board.data.task, "board": board.id}
    return row | {"score_of": board.score.key, "split": board.scored.split, "split_by": board.rule}


def _scores(entry: Entry, board: Board) -> Row:
    scores, scored = board.scores[entry], entry.scored
    vals = [Tallies.of_seed(seed, own.val) for seed, own in entry.standing_of.items() if own.val]
    row: Row = {"val_score": mean(board.score.of(each).known for each in vals)}
    if scored.split == "test":
        row |= {"score": scores.known, "patient_mean": mean(scores.by("patient").values()), "patients": scores.patients}
    if scored.data.target == board.classes.target:
        row |= _shifts(entry, "val", "val_")
        if scored.split == "test":
            row |= _shifts(entry, "test", "") | {"false_positive_mm2": _false_alarms_mm2(scores)}
    if scored.split == "test" or scored.out_of_fold:
        row |= {f"site_{site}": score for site, score in scores.by("site").items() if site}
    return row


def _measured(board: Board, metrics: Row, seeds: Sequence[Tallies]) -> Row:
    """The metrics' columns, and those of the classes, groups and biomarkers."""
    row = {(f"metric_{name}" if name in COLUMNS else name): value for name, value in metrics.items()}
    for measure in board.measures:
        terms = [measure.terms(seed, "patient") for seed in seeds]
        values = [measure.reduce(own.sum(axis=0, keepdims=True), seeds[0]) for own in terms if own is not None]
        for name in measure.columns:
            row[name] = mean(float(each[name][0]) for each in values if not math.isnan(each[name][0]))
    return row


def _shifts(entry: Entry, split: str, prefix: str) -> Row:
    scores = under_shifts(entry, split).values()
    return {f"{prefix}shift_mean": mean(scores), f"{prefix}shift_worst": min(scores, default=None)}


def _false_alarms_mm2(scores: Scores) -> float | None:
    """The area that was called the target in the annotated patients who have none."""
    totals = []
    for seed in scores.seeds:
        areas = np.array([(case.target_mm2, case.false_positive_mm2, 1) for case in seed.cases], float)
        target, false, annotated = seed.sums(areas * seed.is_annotated[:, None], "patient").T
        without = (target == 0) & (annotated > 0)
        totals.append(float(false[without].sum()) if without.any() else None)
    return mean(totals)


def _standing(row: Row, ranked: Sequence[Row], score: Score) -> Row:
    better = [other for other in ranked if score.merit(other["score"]) > score.merit(row["score"])]
    gap = score.gap_sign * (score.merit(row["score"]) - score.merit(ranked[0]["score"])) + 0.0  # never -0
    standing = {"rank": 1 + len(better), "gap": gap}
    if row["s_per_mm2"] is None:
        return standing
    alike = [other for other in timed(better) if other["hardware"] == row["hardware"]]
    return standing | {"pareto": not any(other["s_per_mm2"] < row["s_per_mm2"] for other in alike)}


def _certainty(board: Board, baseline: Entry | None) -> Iterator[Row]:
    if (ranking := board.ranking) is None:
        return
    scores = [board.scores[entry] for entry in board.ranked]
    sign = board.score.gap_sign
    against = baseline and versus_baseline([each.merit_estimate for each in scores], board.ranked.index(baseline))
    verdicts = ["leader", *("worse" if is_worse else "undecided" for is_worse in ranking.is_worse[1:])]
    ranges = np.transpose(ranking.ranges)
    gaps = np.sort(sign * np.transpose(ranking.gaps))
    for index, entry in enumerate(board.ranked):
        row: Row = {"versus_leader": verdicts[index]}
        row["score_low"], row["score_high"] = scores[index].interval
        row["rank_low"], row["rank_high"] = ranges[index].tolist()
        row["gap_low"], row["gap_high"] = (gaps[index] + 0.0).tolist()
        if against:
            gap, low, high = (float(each[index]) for each in (against.values, against.low, against.high))
            verdict = "baseline" if entry is baseline else _verdict(low, high)
            row |= {"versus_baseline": verdict, "baseline_gap": sign * gap + 0.0}
            row["baseline_gap_low"], row["baseline_gap_high"] = sorted([sign * low, sign * high])
        yield row


def _verdict(low: float, high: float) -> str:
    if low > 0:
        return "better"
    return "worse" if high < 0 else "undecided"


def _costs(entry: Entry) -> Row:
    """Means over the seeds that were timed on one kind of hardware, and alone on it if any were."""
    if not entry.model.recipe.reads_pixels:  # the time to read a tool's files says nothing of the tool
        return {}
    fits = _comparable([seed.model.fit.cost for seed in entry.seeds if seed.model.fit])
    predictions = _comparable([seed.scored.cost for seed in entry.seeds if seed.scored.cost])
    costs = fits + predictions
    hardware = predictions[0].hardware
    predict_s = sum(cost.work_s for cost in predictions) / len(predictions)
    return {
        "fit_s": mean(cost.work_s for cost in fits),
        "encode_s": mean(cost.encode_s for cost in fits),
        "predict_s": predict_s,
        "s_per_mm2": predict_s / sum(case.area_mm2 for case in entry.scored.cases),
        "peak_mb": max(cost.peak_mb for cost in costs),
        "peak_gpu_mb": max((cost.peak_gpu_mb for cost in costs if cost.peak_gpu_mb is not None), default=None),
        "parameters": entry.model.fit.parameters if entry.model.fit else None,
        "shared": any(cost.shared for cost in costs),
        "device": hardware.device,
        "hardware": " then ".join(dict.fromkeys(cost.hardware.title for cost in costs)),
        "backend": f"{hardware.backend} {hardware.precision}".strip(),
    }


def _comparable(costs: list[Cost]) -> list[Cost]:
    alone = [cost for cost in costs if not cost.shared] or costs
    return [cost for cost in alone if cost.hardware == alone[0].hardware]
