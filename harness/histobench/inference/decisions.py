"""A threshold or class weights that the harness chose for a model, kept beside the method's own files."""

from pydantic import BaseModel

from histobench.api import Method
from histobench.store import Run

DECISION = ".decision.json"


class Decision(BaseModel):
    """With neither, the method's own rule did best. `score` is what it was chosen for."""

    score: list[str]
    threshold: float | None = None
    class_weights: list[float] | None = None

    def apply_to(self, method: Method) -> None:
        if self.class_weights:
            method.threshold = self.threshold
            method.class_weights = tuple(self.class_weights)
        elif self.threshold is not None:
            method.threshold = self.threshold


def decision_of(run: Run) -> Decision | None:
    path = run.model / DECISION
    return Decision.model_validate_json(path.read_bytes()) if path.exists() else None
