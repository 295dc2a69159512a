"""The searches for the threshold, or the weight of each class, that does best on val."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from histobench.api import Classes, Method, OpenCase, Setup
from histobench.labels import Prediction

STEPS = sorted(range(-16, 17), key=abs)
"""A weight runs from 1/16 to 16. The smallest change comes first, and so wins a tie."""
STEPS_TO_DOUBLE = 4
PASSES = 4
HUNDREDTHS = sorted(range(1, 100), key=lambda each: abs(each - 50))


class Rule(NamedTuple):
    """With neither, the method's own rule stands."""

    threshold: float | None = None
    weights: tuple[float, ...] | None = None


class Trial(Protocol):
    """A method on the val cases, under the user's score. `setup` has the model's classes, and `classes` the data's."""

    @property
    def method(self) -> Method: ...

    @property
    def setup(self) -> Setup: ...

    @property
    def classes(self) -> Classes: ...

    @property
    def cases(self) -> list[OpenCase]: ...

    @property
    def predicted(self) -> list[str]: ...

    @property
    def tied(self) -> list[list[int]]: ...

    def tracked(self) -> Iterator[OpenCase]: ...

    def predict(self, case: OpenCase) -> Prediction: ...

    def class_scores(self, case: OpenCase) -> list[Prediction]: ...

    def as_it_stands(self) -> float: ...

    def value(self, cases: Sequence[OpenCase], predictions: Iterable[Prediction]) -> float: ...

    def merit(self, value: float) -> float: ...


def best_threshold(merit: Callable[[float], float]) -> float:
    """Every tenth, and then ever nearer the best."""
    best = max((each for each in HUNDREDTHS if each % 10 == 0), key=lambda each: merit(each / 100))
    for step in 5, 2:
        best = max([best, best - step, best + step], key=lambda each: merit(each / 100))
    return best / 100


def best_weights(tied: Sequence[Sequence[int]], merit: Callable[[tuple[float, ...]], float]) -> tuple[float, ...]:
    """One set's weight at a time, until none changes."""

    def weights(steps: Sequence[int]) -> tuple[float, ...]:
        by_class = {index: step - min(steps) for own, step in zip(tied, steps, strict=True) for index in own}
        return tuple(round(2 ** (by_class[index] / STEPS_TO_DOUBLE), 3) for index in sorted(by_class))

    steps = [0] * len(tied)
    for _ in range(PASSES):
        before = steps
        for index in range(len(tied)):
            tried = [steps, *([*steps[:index], step, *steps[index + 1 :]] for step in STEPS)]
            steps = max(tried, key=lambda each: merit(weights(each)))
        if steps == before:
            break
    return weights(steps)
