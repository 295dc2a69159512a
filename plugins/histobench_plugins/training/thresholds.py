"""A threshold that is chosen on val, and stored beside a method's weights."""

import json
from collections.abc import Sequence
from pathlib import Path

from histobench.api import Context, OpenCase


def save_threshold(threshold: float | None, folder: Path) -> None:
    (folder / "threshold.json").write_text(json.dumps(threshold))


def load_threshold(folder: Path) -> float:
    return float(json.loads((folder / "threshold.json").read_text()))


def threshold_on(val: Sequence[OpenCase], context: Context) -> float:
    return context.best_threshold() if val else 0.5
