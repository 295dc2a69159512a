"""A board as rows of plain values."""

from collections.abc import Iterable, Sequence
from typing import Any

from histobench.api import pooled
from histobench.board.entries import Board, Entry
from histobench.board.variants import variants
from histobench.records import Cost, Evaluation

Row = dict[str, Any]

COLUMNS = (
    *("dataset", "task", "method", "augment", "variant", "pretrained", "status", "rank", "rank_low", "rank_high"),
    *("score", "score_low", "score_high", "versus_leader", "gap", "gap_low", "gap_high", "val_score"),
    *("shift_mean", "shift_worst", "val_shift_mean", "val_shift_worst", "patient_mean", "false_positive_mm2"),
    *("patients", "seeds", "trials", "steps"),
    *("fit_s", "predict_s", "s_per_mm2", "peak_mb", "peak_gpu_mb", "parameters", "pareto"),
    *("device", "hardware", "backend", "shared"),
    *("split", "split_by", "board", "trained_on", "run", "log", "reason"),
)


def make_rows(board: Board) -> list[Row]:
    """One for each entry, with COLUMNS and then the columns of its sites and metrics. A blank is None."""
    labels, rows = variants(board.entries), []
    for entry in board.entries:
        row: Row = dict.fromkeys(COLUMNS) | _description(entry)
        row |= {"variant": labels[entry], "split": board.split, "split_by": board.rule, "board": board.data[:8]}
        if entry.status == "complete":
            row |= _costs(entry) | _val_scores(entry) | (_test_scores(entry) if board.split == "test" else {})
            row |= {(f"metric_{name}" if name in row else name): value for name, value in metrics_of(entry).items()}
        rows.append(row)
    ranked = rows[: len(board.ranked)]
    for index, row in enumerate(ranked):
        row |= _standing(row, ranked) | _certainty(board, index)
    return rows


def columns_of(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys([*COLUMNS, *(column for row in rows for column in row)]))


def metrics_of(entry: Entry) -> Row:
    """A column that some seed was not scored on is left out; one that is undefined for a seed skips that seed."""
    scores = [seed.scored.scores for seed in entry.seeds]
    return {name: _mean(each[name] for each in scores) for name in scores[0] if all(name in each for each in scores)}


def under_shifts(evaluations: Sequence[Evaluation | None]) -> dict[str, float]:
    """The mean score under each shift; nothing unless every seed was scored under them."""
    shifts = [evaluation.shifts if evaluation else {} for evaluation in evaluations]
    return {name: sum(each[name].score for each in shifts) / len(shifts) for name in shifts[0]} if all(shifts) else {}


def _description(entry: Entry) -> Row:
    record, run = entry.record, entry.seeds[0].run
    return {
        "dataset": record.dataset,
        "task": record.task,
        "method": record.config.method.name,
        "augment": record.config.augment.name,
        "pretrained": entry.options.get("pretrained"),
        "status": entry.status,
        "seeds": len(entry.seeds),
        "trials": entry.trials,
        "steps": record.config.steps,
        "trained_on": record.trained_on or record.dataset,
        "run": run.folder.name,
        "log": f"{run.folder.name}/{run.log.name}",
        "reason": entry.reason,
    }


def _val_scores(entry: Entry) -> Row:
    shifted = under_shifts([seed.val for seed in entry.seeds]).values()
    return {
        "val_score": _mean(pooled(seed.val.cases) if seed.val else None for seed in entry.seeds),
        "val_shift_mean": _mean(shifted),
        "val_shift_worst": min(shifted, default=None),
    }


def _test_scores(entry: Entry) -> Row:
    patients, (target, false) = entry.sums("patient", "target_mm2", "false_positive_mm2")
    without = target[0] == 0
    shifted = under_shifts([seed.scored for seed in entry.seeds]).values()
    return {
        "score": entry.score,
        "shift_mean": _mean(shifted),
        "shift_worst": min(shifted, default=None),
        "patient_mean": _mean(entry.scores_by("patient").values()),
        "false_positive_mm2": float(false[:, without].sum(axis=1).mean()) if without.any() else None,
        "patients": len(patients),
        **{f"site_{site}": score for site, score in entry.scores_by("site").items() if site},
    }


def _standing(row: Row, ranked: Sequence[Row]) -> Row:
    better = [other for other in ranked if other["score"] > row["score"]]
    faster = (other["hardware"] == row["hardware"] and other["s_per_mm2"] < row["s_per_mm2"] for other in better)
    return {"rank": 1 + len(better), "gap": row["score"] - ranked[0]["score"], "pareto": not any(faster)}


def _certainty(board: Board, index: int) -> Row:
    if (found := board.comparisons) is None:
        return {}
    gap, margin = float(found.scores[index] - found.scores[0]), float(found.margins[index, 0]) if index else 0.0
    best, worst = found.rank_ranges[index].tolist()
    return {
        "score_low": float(found.low[index]),
        "score_high": float(found.high[index]),
        "rank_low": best,
        "rank_high": worst,
        "gap_low": max(-1.0, gap - margin),
        "gap_high": min(1.0, gap + margin),
        "versus_leader": "leader" if not index else "worse" if -gap > margin else "tied",
    }


def _costs(entry: Entry) -> Row:
    """Means over the seeds that were timed on one kind of hardware, and alone on it if any were."""
    fits = _comparable([seed.record.fit.cost for seed in entry.seeds if seed.record.fit])
    predictions = _comparable([seed.scored.cost for seed in entry.seeds if seed.scored.cost])
    costs, hardware = fits + predictions, predictions[0].hardware
    predict_s = sum(cost.work_s for cost in predictions) / len(predictions)
    return {
        "fit_s": _mean(cost.work_s for cost in fits),
        "predict_s": predict_s,
        "s_per_mm2": predict_s / sum(case.area_mm2 for case in entry.scored.cases),
        "peak_mb": max(cost.peak_mb for cost in costs),
        "peak_gpu_mb": max((cost.peak_gpu_mb for cost in costs if cost.peak_gpu_mb is not None), default=None),
        "parameters": entry.record.fit.parameters if entry.record.fit else None,
        "shared": any(cost.shared for cost in costs),
        "device": hardware.device,
        "hardware": " then ".join(dict.fromkeys(cost.hardware.title for cost in costs)),
        "backend": f"{hardware.backend} {hardware.precision}",
    }


def _comparable(costs: list[Cost]) -> list[Cost]:
    alone = [cost for cost in costs if not cost.shared] or costs
    return [cost for cost in alone if cost.hardware == alone[0].hardware]


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None
