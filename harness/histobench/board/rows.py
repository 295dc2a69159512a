"""A board as rows of plain values."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from histobench.api import pooled
from histobench.board.boards import Board, day
from histobench.board.metrics import mean, under_shifts
from histobench.entries import Entry
from histobench.statistics import versus_baseline, versus_best
from histobench.store import Cost, identity

Row = dict[str, Any]

COLUMNS = (
    *("dataset", "task", "method", "augment", "variant", "name", "pretrained", "status"),
    *("rank", "rank_low", "rank_high"),
    *("score", "score_low", "score_high", "versus_leader", "gap", "gap_low", "gap_high", "val_score"),
    *("shift_mean", "shift_worst", "val_shift_mean", "val_shift_worst", "patient_mean", "false_positive_mm2"),
    *("patients", "seeds", "trials", "steps"),
    *("fit_s", "encode_s", "predict_s", "s_per_mm2", "peak_mb", "peak_gpu_mb", "parameters", "pareto"),
    *("device", "hardware", "backend", "shared"),
    *("split", "split_by", "board", "trained_on", "trained_elsewhere", "run", "log", "reason"),
)


def make_rows(board: Board, metrics: Mapping[Entry, Row], baseline: Entry | None) -> list[Row]:
    """One for each current entry, with COLUMNS and then the columns of its sites and metrics. A blank is None."""
    rows = [_row(entry, board) for entry in board.entries]
    for entry, row in zip(board.entries, rows, strict=True):
        row |= {(f"metric_{name}" if name in row else name): value for name, value in metrics.get(entry, {}).items()}
    ranked = rows[: len(board.ranked)]
    for row in ranked:
        row |= _standing(row, ranked)
    for row, certainty in zip(ranked, _certainty(board, baseline), strict=False):
        row |= certainty
    return rows


def columns_of(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys([*COLUMNS, *(column for row in rows for column in row)]))


def timed(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row["s_per_mm2"] is not None]


def earlier_row(entry: Entry, board: Board) -> Row:
    return _row(entry, board) | {"reason": why_earlier(entry)}


def why_earlier(entry: Entry) -> str:
    """Why an entry is no longer ranked."""
    if successor := entry.standing.successor:
        changes = ", and ".join(identity.changes(entry.seeds[0], successor))
        return f"It was replaced on {day(successor.scored.started)}: {changes}."
    if entry.scored.scoring_rules < entry.standing.table.scoring_rules:
        return "That was under earlier scoring rules."
    return f"That was on an earlier version of {entry.scored.data.name}, whose cases or labels have changed since."


def _row(entry: Entry, board: Board) -> Row:
    recipe, scored, run = entry.model.recipe, entry.scored, entry.seeds[0].run
    row: Row = dict.fromkeys(COLUMNS) | {
        "dataset": board.data.name,
        "task": scored.data.task,
        "method": recipe.method.name,
        "augment": recipe.augment.name,
        "variant": entry.variant,
        "name": entry.name,
        "pretrained": None if entry.model.trained_elsewhere else entry.options.get("pretrained"),
        "status": entry.status,
        "seeds": len(entry.seeds),
        "trials": entry.trials,
        "steps": recipe.steps,
        "split": scored.split,
        "split_by": board.rule,
        "board": board.id,
        "trained_on": entry.seeds[0].trained_on,
        "trained_elsewhere": entry.model.trained_elsewhere,
        "run": entry.seeds[0].holder.run.folder.name if entry.is_complete else run.folder.name,
        "log": f"{run.folder.name}/{run.log.name}",
        "reason": "It is still running, or was interrupted." if scored.status == "running" else scored.reason,
    }
    if entry.is_complete:
        row |= _costs(entry) | _shifts(entry, "val", "val_") | (_test_scores(entry) if scored.split == "test" else {})
        row["val_score"] = mean(pooled(each.val[-1].cases) for each in entry.standings if each.val)
    if entry.is_complete and (scored.split == "test" or scored.out_of_fold):
        row |= {f"site_{site}": score for site, score in entry.scores_by("site").items() if site}
    return row


def _shifts(entry: Entry, split: str, prefix: str) -> Row:
    scores = under_shifts(entry, split).values()
    return {f"{prefix}shift_mean": mean(scores), f"{prefix}shift_worst": min(scores, default=None)}


def _test_scores(entry: Entry) -> Row:
    patients, (target, false) = entry.sums("patient", "target_mm2", "false_positive_mm2")
    without = target[0] == 0
    return _shifts(entry, "test", "") | {
        "score": entry.score,
        "patient_mean": mean(entry.scores_by("patient").values()),
        "false_positive_mm2": float(false[:, without].sum(axis=1).mean()) if without.any() else None,
        "patients": len(patients),
    }


def _standing(row: Row, ranked: Sequence[Row]) -> Row:
    better = [other for other in ranked if other["score"] > row["score"]]
    standing = {"rank": 1 + len(better), "gap": row["score"] - ranked[0]["score"]}
    if row["s_per_mm2"] is None:
        return standing
    alike = [other for other in timed(better) if other["hardware"] == row["hardware"]]
    return standing | {"pareto": not any(other["s_per_mm2"] < row["s_per_mm2"] for other in alike)}


def _certainty(board: Board, baseline: Entry | None) -> Iterator[Row]:
    if (found := board.resampled) is None:
        return
    best, beats = versus_best(found), board.pairs.low > 0
    against = baseline and versus_baseline(found, board.ranked.index(baseline))
    for index, entry in enumerate(board.ranked):
        is_worse = bool(best.high[index] < 0)
        row: Row = {
            "score_low": float(found.low[index]),
            "score_high": float(found.high[index]),
            "rank_low": 1 + max(int(beats[:, index].sum()), is_worse),
            "rank_high": len(beats) - int(beats[index].sum()),
            "gap_low": float(best.low[index]),
            "gap_high": float(best.high[index]),
            "versus_leader": "leader" if not index else "worse" if is_worse else "undecided",
        }
        if against:
            gap, low, high = (float(each[index]) for each in (against.values, against.low, against.high))
            verdict = "baseline" if entry is baseline else "better" if low > 0 else "worse" if high < 0 else "undecided"
            row |= {"versus_baseline": verdict, "baseline_gap": gap, "baseline_gap_low": low, "baseline_gap_high": high}
        yield row


def _costs(entry: Entry) -> Row:
    """Means over the seeds that were timed on one kind of hardware, and alone on it if any were."""
    if not entry.model.recipe.reads_pixels:  # the time to read a tool's files says nothing of the tool
        return {}
    fits = _comparable([seed.model.fit.cost for seed in entry.seeds if seed.model.fit])
    predictions = _comparable([seed.scored.cost for seed in entry.seeds if seed.scored.cost])
    costs, hardware = fits + predictions, predictions[0].hardware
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
