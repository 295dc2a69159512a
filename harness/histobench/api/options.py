"""A plugin's dataclass fields are its Hydra options, and their types are checked before anything runs."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple

from pydantic import Field

Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Fraction = Annotated[float, Field(ge=0, le=1)]


class Interval(NamedTuple):
    """The values that a search may try, on a linear scale or a logarithmic one."""

    low: float
    high: float
    log: bool = False


Space = Mapping[str, Sequence[Any] | Interval]
"""Keys, each with the values that a search may try."""


def predict_option[T](default: T) -> T:
    """Declare an option that only prediction uses. Changing it scores the same model again, without training.

    So that it cannot shape the model, `fit` always sees its default.
    """
    return dataclasses.field(default=default, metadata={"predict_only": True})


def unstored_path(default: Any = dataclasses.MISSING) -> Any:
    """Declare a method's Path option that is not copied beside its model, such as weights that training starts from."""
    return dataclasses.field(default=default, metadata={"unstored": True})
