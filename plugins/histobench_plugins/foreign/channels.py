"""Which of the data set's classes each channel of a network stands for."""

from collections.abc import Sequence

import numpy as np

from histobench.api import Classes, UserError


def class_table(channels: Sequence[str], classes: Classes, option: str) -> np.ndarray:
    """(classes, channels): 1 where a channel counts for a class. One whose name the data set lacks counts for none."""
    if classes.target not in channels:
        raise UserError(
            f"{option} must name the target, '{classes.target}'. The data set's classes are {', '.join(classes.names)}."
        )
    return np.equal.outer(classes.names, channels).astype(np.float32)
