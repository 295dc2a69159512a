"""What happens at which training step. Steps count from 1."""

import math

WARM_UP_SHARE = 0.1


def one_cycle(step: int, steps: int) -> float:
    """The share of the peak rate: a straight rise over the first tenth, then a cosine's fall."""
    progress = (step - 0.5) / steps
    if progress < WARM_UP_SHARE:
        return progress / WARM_UP_SHARE
    return (1 + math.cos(math.pi * (progress - WARM_UP_SHARE) / (1 - WARM_UP_SHARE))) / 2


def validation_steps(steps: int, count: int) -> set[int]:
    """Evenly spaced, and ending on the last."""
    return {math.ceil(steps * (index + 1) / count) for index in range(count)}
