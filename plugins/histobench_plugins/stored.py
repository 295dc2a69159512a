"""A tuned threshold, stored beside a method's weights."""

import json
from pathlib import Path


def save_threshold(threshold: float | None, folder: Path) -> None:
    (folder / "threshold.json").write_text(json.dumps(threshold))


def load_threshold(folder: Path) -> float:
    return float(json.loads((folder / "threshold.json").read_text()))
