"""What several reports say."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from histobench.api import Lab, Result

ONE_MODEL = "Each row is one trained model, so a small gap may be the seed's doing."


def best_of(lab: Lab, rows: Sequence[Mapping[str, Any]], name: str) -> str:
    scored = [row for row in rows if np.isfinite(row["val_score"])]
    if not scored:
        return "No run finished."
    best = max(scored, key=lambda row: lab.merit(row["val_score"]))
    return f"{best[name]} scores best on val, at {best['val_score']:.3f}."


def reasons(results: Sequence[Result]) -> dict[str, str]:
    """A column that only a row with a failure has."""
    said = " ".join(dict.fromkeys(result.reason for result in results if result.reason))
    return {"reason": said} if said else {}
