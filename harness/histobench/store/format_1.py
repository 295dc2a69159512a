"""What release 0.1.0 stored. No other module knows it.

Its record.json held a plan, a model and all their scores. Its `model`, `pictures` and `folds` are laid out as today's.
"""

import re
from typing import Any

Stored = dict[str, Any]

RENAMED = {"earned": "numerator", "possible": "denominator"}
PHANTOM_CAVEAT = "The phantom is generated, so these scores say nothing about tissue."
NETWORK_OPTIONS = ("architecture", "encoder", "weights")
COLUMNS = {
    **{name: f"{name}_.*|mean_{name}" for name in ("iou", "precision", "recall")},
    "dice": "dice_(?!at_best_threshold).*|mean_dice",
    "accuracy": "accuracy_.*|(mean|pixel)_accuracy",
    "auroc": "auroc",
    "boundary": "boundary_f1_.*",
    "pq": "[ps]q",
    "aji": "aji",
    "detection": "detection_.*",
    "thresholds": "dice_at_best_threshold",
    "tiles": "tiles|tile_.*",
}
"""Of the built-in metrics. A record did not say which metric gave a column."""


def converted(old: Stored, checksums: dict[str, str]) -> tuple[Stored, list[Stored]]:
    """Its model and evaluations, as format 2 stored them."""
    config = old["config"]
    data = {
        "name": old["dataset"],
        "source": config["dataset"],
        "split": {"name": "manifest"} | config["split"],
        "manifest": f"{root}/manifest.csv" if (root := config["dataset"]["options"].get("root")) else "",
        "caveat": PHANTOM_CAVEAT if config["dataset"]["name"] == "phantom" else "",
        **{key: old[key] for key in ("task", "classes", "target")},
    }
    elsewhere = {"name": old["trained_on"], "classes": old["model_classes"], "source": {"name": ""}}  # not recorded
    trained_on = data | elsewhere if old["from_run"] else data
    shown = [name for name in NETWORK_OPTIONS if name in config["method"]["changed"]]
    model = {
        "family": old["entry"],
        "recipe": config | {"shown": shown},
        "data": trained_on | {"digest": old["entry"]},
        "seed": config["seed"],
        "device": config["device"],
        "sampling_rules": 1,
        "asked": max(each["started"] for each in old["evaluations"]),
        "members": [],
        "pooled": "k" in config["split"],
        "fit": old["fit"] and old["fit"] | {"checksums": checksums},
        **{key: old[key] for key in ("id", "train", "val")},
    }
    return model, [_evaluation(each, old, data, model) for each in old["evaluations"]]


def _evaluation(own: Stored, old: Stored, data: Stored, model: Stored) -> Stored:
    metrics = [metric["name"] for metric in own["metrics"]]
    scores: dict[str, dict[str, float | None]] = {}
    for column, value in own["scores"].items():
        scores.setdefault(_metric_of(column, metrics), {})[column] = value
    return own | {
        "out_of_fold": model["pooled"] and own["split"] == "test",
        "data": data | {"digest": own["data"]},
        "method": model["recipe"]["method"] | {"options": own["options"]},
        "device": own["cost"]["hardware"]["device"] if own["cost"] else model["device"],
        "scoring_rules": 1,
        "from_run": old["from_run"],
        "trials": old["trials"],
        "asked": own["started"],
        "cases": [_renamed(case) for case in own["cases"]],
        "scores": scores,
        "statistics": {name: [case["statistics"][name] for case in own["cases"]] for name in metrics if own["cases"]},
        "shifts": {name: _renamed(terms) for name, terms in own["shifts"].items()},
    }


def _renamed(fields: dict[str, Any]) -> dict[str, Any]:
    return {RENAMED.get(key, key): value for key, value in fields.items()}


def _metric_of(column: str, metrics: list[str]) -> str:
    built_in = [name for name in metrics if name in COLUMNS and re.fullmatch(COLUMNS[name], column)]
    others = sorted((name for name in metrics if name not in COLUMNS), key=lambda name: name not in column)
    return [*built_in, *others, *metrics][0]
