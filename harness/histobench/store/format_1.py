"""What release 0.1.0 stored. No other module knows it.

Its record.json held a plan, a model and all their scores. Its `model`, `pictures` and `folds` are laid out as today's.
"""

import json
import re
from pathlib import Path
from typing import Any

from histobench.ownership import OwnFiles
from histobench.progress import tell
from histobench.store.schema import Data, Evaluation, Model, Record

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

PAGE = rb"(?s)<!doctype html>.{0,400}<title>.{0,400}</title>\n<style>"
BOARD = {
    "board.csv": rb"dataset,task,method,",
    "board.md": rb"## ",
    "board.tex": rb"\\documentclass{article}\n\\usepackage\[T1]",
    "pairs.csv": rb"board,method,augment,",
    "patients.csv": rb"board,method,augment,",
    "index.html": PAGE,
}
WRITTEN = {
    ".board.lock": BOARD,
    "plot.pdf": BOARD,
    "report.html": {"report.html": PAGE, "report.csv": rb"", "report-2.csv": rb""},
    "overlays/0.jpg": {"index.html": PAGE, "augment.png": rb"\x89PNG", "overlays/[0-9]*.jpg": rb"\xff\xd8"},
    ".slides/*.json": {"summary.csv": rb"slide,name,status,"},
}
"""A file that marks a command's folder, the files that were written with it, and how each of those begins."""
WRITING_S = 60


def converted(text: bytes) -> Record:
    old = json.loads(text)
    config = old["config"]
    data = {
        "name": old["dataset"],
        "source": config["dataset"],
        "split": {"name": "manifest"} | config["split"],
        "manifest": f"{root}/manifest.csv" if (root := config["dataset"]["options"].get("root")) else "",
        "caveat": PHANTOM_CAVEAT * (config["dataset"]["name"] == "phantom"),
        **{key: old[key] for key in ("task", "classes", "target")},
    }
    elsewhere = {"name": old["trained_on"], "classes": old["model_classes"], "source": {"name": ""}}  # not recorded
    trained_on = data | elsewhere if old["from_run"] else data
    shown = [name for name in NETWORK_OPTIONS if name in config["method"]["changed"]]
    model = Model(
        family=old["entry"],
        recipe=config | {"shown": shown},
        data=Data(digest=old["entry"], **trained_on),
        seed=config["seed"],
        device=config["device"],
        sampling_rules=1,
        asked=max(each["started"] for each in old["evaluations"]),
        pooled="k" in config["split"],
        **{key: old[key] for key in ("id", "train", "val", "fit")},
    )
    return Record(model, [_evaluation(each, old, data, model) for each in old["evaluations"]])


def _evaluation(own: dict[str, Any], old: dict[str, Any], data: dict[str, Any], model: Model) -> Evaluation:
    metrics = [metric["name"] for metric in own["metrics"]]
    scores: dict[str, dict[str, float | None]] = {}
    for column, value in own["scores"].items():
        scores.setdefault(_metric_of(column, metrics), {})[column] = value
    changes = {
        "out_of_fold": model.pooled and own["split"] == "test",
        "data": data | {"digest": own["data"]},
        "method": model.recipe.method.model_copy(update={"options": own["options"]}),
        "device": own["cost"]["hardware"]["device"] if own["cost"] else model.device,
        "scoring_rules": 1,
        "from_run": old["from_run"],
        "trials": old["trials"],
        "asked": own["started"],
        "cases": [_renamed(case) for case in own["cases"]],
        "scores": scores,
        "statistics": {name: [case["statistics"][name] for case in own["cases"]] for name in metrics if own["cases"]},
        "shifts": {name: _renamed(terms) for name, terms in own["shifts"].items()},
    }
    return Evaluation.model_validate(own | changes)


def _renamed(fields: dict[str, Any]) -> dict[str, Any]:
    return {RENAMED.get(key, key): value for key, value in fields.items()}


def _metric_of(column: str, metrics: list[str]) -> str:
    built_in = [name for name in metrics if name in COLUMNS and re.fullmatch(COLUMNS[name], column)]
    others = sorted((name for name in metrics if name not in COLUMNS), key=lambda name: name not in column)
    return [*built_in, *others, *metrics][0]


def own_files(folder: Path) -> OwnFiles:
    """The release kept no list of what it wrote. Its unedited tables and pages are set aside, to be written anew."""
    files, earlier = OwnFiles(folder), []
    for mark, beginnings in WRITTEN.items() if not files.names() else []:
        until = max((path.stat().st_mtime + WRITING_S for path in folder.glob(mark)), default=0)
        earlier += [
            path
            for pattern, beginning in beginnings.items()
            for path in folder.glob(pattern)
            if path.stat().st_mtime <= until and re.match(beginning, path.read_bytes())
        ]
    for path in dict.fromkeys(earlier):
        path.replace(path.with_name(f".earlier-{path.name}"))
    if earlier:
        tell(f"The files that an earlier release wrote in {folder} are kept as .earlier-NAME.")
    return files
