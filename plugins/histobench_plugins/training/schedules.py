"""What happens at which training step. Steps count from 1."""

import math
from typing import Literal

Schedule = Literal["one_cycle", "constant"]
WARM_UP_SHARE = 0.1


def rate_share(schedule: Schedule, step: int, steps: int) -> float:
    """The share of the peak rate. One cycle is a straight rise over the first tenth, then a cosine's fall."""
    progress = (step - 0.5) / steps
    if schedule == "constant":
        return 1.0
    if progress < WARM_UP_SHARE:
        return progress / WARM_UP_SHARE
    return (1 + math.cos(math.pi * (progress - WARM_UP_SHARE) / (1 - WARM_UP_SHARE))) / 2


def validation_steps(steps: int, count: int) -> set[int]:
    """Evenly spaced, and ending on the last. A few steps are not worth more than two."""
    count = count if steps > 10 else min(count, 2)
    return {math.ceil(steps * (index + 1) / count) for index in range(count)}
