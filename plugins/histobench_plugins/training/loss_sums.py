"""A loss as a user writes it: `focal`, or a weighted sum such as `ce+0.5*dice`."""

import re
from collections.abc import Collection

from histobench.api import UserError

FOCAL_GAMMA = 2.0
TVERSKY_MISS_WEIGHT = 0.7
KERAS_LOSSES = ("ce", "focal", "dice", "tversky", "lovasz", "mse")
TERM = re.compile(r"\s*(?:(\d*\.?\d+)\s*\*\s*)?([a-z_]+)\s*")
SEGMENTER_LOSSES = ("ce", "balanced_ce", "focal", "dice", "tversky", "lovasz", "target_dice")


def loss_weights(loss: str, known: Collection[str]) -> dict[str, float]:
    weights: dict[str, float] = {}
    for text in loss.split("+"):
        term = TERM.fullmatch(text)
        if not term or term[2] not in known:
            raise UserError(f"method.loss={loss} is not valid. Add up any of {', '.join(known)}, as in ce+0.5*dice.")
        weights[term[2]] = weights.get(term[2], 0) + float(term[1] or 1)
    if not any(weights.values()):
        raise UserError(f"method.loss={loss} is always 0. Give a term some weight.")
    return weights
