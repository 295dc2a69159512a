"""A board as rows of plain values."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from histobench.board.entries import Board, Entry
from histobench.board.statistics import by_patient, interval
from histobench.records import Cost, pooled

Row = dict[str, Any]

COLUMNS = (
    *("dataset", "task", "method", "augment", "variant", "pretrained", "status", "rank"),
    *("score", "score_low", "score_high", "val_score", "patient_mean", "false_positive_mm2", "patients", "seeds"),
    *("steps", "fit_s", "predict_s", "s_per_mm2", "peak_mb", "peak_gpu_mb", "device", "hardware", "backend", "shared"),
    *("split", "board", "trained_on", "run", "log", "reason"),
)


def make_rows(board: Board) -> list[Row]:
    """Best first, each with COLUMNS and then its metrics' columns. A blank is None."""
    rows = []
    for entry, variant in zip(board.entries, _variants(board.entries), strict=True):
        row: Row = dict.fromkeys(COLUMNS) | _description(entry) | _costs(entry)
        row |= {"variant": variant, "split": board.split, "board": board.data[:8]}
        if entry.status == "complete":
            row["val_score"] = _mean(pooled(seed.val.cases) if seed.val else None for seed in entry.seeds)
            row |= _test_scores(entry) if board.split == "test" else {}
            row |= {(f"metric_{name}" if name in COLUMNS else name): value for name, value in _metrics(entry).items()}
        rows.append(row)
    scores = [row["score"] for row in rows if row["score"] is not None]
    for row in rows:
        row["rank"] = None if row["score"] is None else 1 + sum(score > row["score"] for score in scores)
    return sorted(rows, key=lambda row: (row["status"] != "complete", row["rank"] or 0, -(row["val_score"] or 0)))


def columns_of(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys([*COLUMNS, *(column for row in rows for column in row)]))


def _description(entry: Entry) -> Row:
    record = entry.record
    return {
        "dataset": record.dataset,
        "task": record.task,
        "method": record.config.method.name,
        "augment": record.config.augment.name,
        "pretrained": entry.options.get("pretrained"),
        "status": entry.status,
        "seeds": len(entry.seeds),
        "steps": record.config.steps,
        "run": entry.seeds[0].run.folder.name,
        "log": f"{entry.seeds[0].run.folder.name}/{entry.seeds[0].run.log.name}",
        "trained_on": record.trained_on or record.dataset,
        "reason": entry.reason,
    }


def _test_scores(entry: Entry) -> Row:
    fields = "earned", "possible", "target_mm2", "false_positive_mm2"
    earned, possible, target, false = np.stack([by_patient(seed.scored.cases, *fields) for seed in entry.seeds], axis=1)
    low, high = interval(earned, possible) or (None, None)
    holds = target[0] > 0
    return {
        "score": float((earned.sum(axis=1) / possible.sum(axis=1)).mean()),
        "score_low": low,
        "score_high": high,
        "patient_mean": float((earned[:, holds] / possible[:, holds]).mean()),
        "false_positive_mm2": float(false[:, ~holds].sum(axis=1).mean()) if not holds.all() else None,
        "patients": len(holds),
    }


def _metrics(entry: Entry) -> Row:
    """A column that some seed was not scored on is left out; one that is undefined for a seed skips that seed."""
    scores = [seed.scored.scores for seed in entry.seeds]
    shared = [name for name in scores[0] if all(name in each for each in scores)]
    return {name: _mean(each[name] for each in scores) for name in shared}


def _costs(entry: Entry) -> Row:
    """Means over the seeds that ran on the first one's hardware, since other times cannot be compared."""
    timed = [(seed.record.fit.cost, seed.scored) for seed in entry.seeds if seed.record.fit and seed.scored.cost]
    if not timed or entry.status != "complete":
        return {}
    predictions = [(scored.cost, scored.cases) for _, scored in timed if scored.cost]
    hardware = predictions[0][0].hardware
    predictions = [(cost, cases) for cost, cases in predictions if cost.hardware == hardware]
    fits = [fit for fit, _ in timed if fit.hardware == timed[0][0].hardware]
    costs = fits + [cost for cost, _ in predictions]
    return {
        "fit_s": _mean(fit.work_s for fit in fits),
        "predict_s": _mean(cost.work_s for cost, _ in predictions),
        "s_per_mm2": _mean(cost.work_s / sum(case.area_mm2 for case in cases) for cost, cases in predictions),
        "peak_mb": max(cost.peak_mb for cost in costs),
        "peak_gpu_mb": max((cost.peak_gpu_mb for cost in costs if cost.peak_gpu_mb is not None), default=None),
        "shared": any(cost.shared for cost in costs),
        "device": hardware.device,
        "hardware": " then ".join(dict.fromkeys(map(_machine, costs))),
        "backend": f"{hardware.backend} {hardware.precision}",
    }


def _machine(cost: Cost) -> str:
    return f"{cost.hardware.name}, {cost.hardware.cores} cores"


def _variants(entries: Sequence[Entry]) -> list[str]:
    """For each entry, the settings that tell it from the others with its method and augmentation."""
    settings = [_settings(entry) for entry in entries]
    names = [(entry.record.config.method.name, entry.record.config.augment.name) for entry in entries]
    variants = []
    for name, own in zip(names, settings, strict=True):
        rivals = [other for other_name, other in zip(names, settings, strict=True) if other_name == name]
        differing = [key for key in own if any(rival.get(key) != own[key] for rival in rivals)]
        variants.append(" ".join(f"{key}={own[key]}" for key in differing))
    for index, entry in enumerate(entries):  # the same settings, but other contents behind a path
        twins = {
            e.record.entry
            for e, n, v in zip(entries, names, settings, strict=True)
            if (n, v) == (names[index], settings[index])
        }
        if len(twins) > 1:
            variants[index] = f"{variants[index]} files={entry.record.entry[:6]}".strip()
    return variants


def _settings(entry: Entry) -> dict[str, Any]:
    config = entry.record.config
    return {
        **entry.options,
        **{f"augment.{name}": value for name, value in config.augment.options.items()},
        "trained_on": entry.record.trained_on or entry.record.dataset,
        "steps": config.steps,
        "device": config.device,
        "code": config.method.code[:3] + config.augment.code[:3],
    }


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None
