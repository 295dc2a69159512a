"""Where a method's model comes from. The harness asks only `training_of`, whatever the method has declared."""

from enum import Enum, auto

from histobench.api.method import Method


class TrainingNeed(Enum):
    NONE = auto()
    """It has no `fit`."""
    ELSEWHERE = auto()
    """Its weights are ready, so `fit` gets no training cases and only chooses on val."""
    OPTIONAL = auto()
    """It learns from the training cases, and works without any."""
    REQUIRED = auto()

    @property
    def learns(self) -> bool:
        return self in (TrainingNeed.OPTIONAL, TrainingNeed.REQUIRED)


def training_of(method: Method) -> TrainingNeed:
    if not has_fit(type(method)):
        return TrainingNeed.NONE
    if method.trained_elsewhere or method.members_option:
        return TrainingNeed.ELSEWHERE
    return TrainingNeed.REQUIRED if method.needs_labels else TrainingNeed.OPTIONAL


def has_fit(cls: type[Method]) -> bool:
    return cls.fit is not Method.fit
