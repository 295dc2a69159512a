"""The threshold, or the weight of each class, that does best on val by the user's score."""

import math

from histobench.api import UserError
from histobench.events import Progressed
from histobench.inference.decisions import Decision
from histobench.tasks import TASKS
from histobench.training.judging import Judge


def choose(judge: Judge) -> Decision:
    judge.send(Progressed("choosing for the score", 0, 1))
    (threshold, weights), value = TASKS[judge.setup.task].choose(judge)
    if math.isnan(value):
        raise UserError(f"The {judge.score.title} is undefined on val, so nothing can be chosen for it.")
    return Decision(
        score=judge.goal.question.score, threshold=threshold, class_weights=list(weights) if weights else None
    )
