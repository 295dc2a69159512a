"""What every model that was trained elsewhere needs: its channels' classes, and a threshold."""

from collections.abc import Sequence

import numpy as np

from histobench.api import Classes, Context, OpenCase, UserError


def class_table(channels: Sequence[str], classes: Classes, option: str) -> np.ndarray:
    """(classes, channels): 1 where a channel counts for a class. One whose name the data set lacks counts for none."""
    if classes.target not in channels:
        raise UserError(
            f"{option} must name the target, '{classes.target}'. The data set's classes are {', '.join(classes.names)}."
        )
    return np.equal.outer(classes.names, channels).astype(np.float32)


def threshold_on(val: Sequence[OpenCase], context: Context) -> float:
    return context.best_threshold() if val else 0.5
