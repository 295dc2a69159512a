"""A data set's classes, and the codes by which annotations name them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, Self

from histobench.errors import UserError, suggestion

IGNORE = 255
"""The label of a pixel that counts nowhere. In a prediction, it marks a pixel that was given no class."""

Task = Literal["regions", "nuclei"]
Code = int | str
"""A mask's value, a "#rrggbb" colour or an annotation's class name."""


@dataclass(frozen=True)
class Classes:
    """A pixel's label is its class's index in `names`. `codes` gives the label of each code, or IGNORE."""

    names: tuple[str, ...]
    target: str
    codes: Mapping[Code, int]

    @property
    def target_index(self) -> int:
        return self.names.index(self.target)

    @classmethod
    def of(cls, classes: Mapping[str, Iterable[Code]], target: str, ignore: Iterable[Code] = ()) -> Self:
        """Build from the `classes`, `target` and `ignore` of a dataset.yaml."""
        if target not in classes:
            raise UserError(f"The target '{target}' is not a class. {suggestion(target, classes)}")
        if len(classes) >= IGNORE:
            raise UserError(f"There are {len(classes)} classes, over the limit of {IGNORE - 1}.")
        owners = {**dict(enumerate(classes)), IGNORE: "ignore"}
        codes: dict[Code, int] = {}
        for label, listed in [*enumerate(classes.values()), (IGNORE, ignore)]:
            for code in map(parse_code, listed):
                if codes.setdefault(code, label) != label:
                    raise UserError(f"The code {code} is under both '{owners[codes[code]]}' and '{owners[label]}'.")
        return cls(tuple(classes), target, codes)


def parse_code(code: Code) -> Code:
    """One spelling for each code: digits are a number, and names and colours have no letter case or outer spaces."""
    text = str(code).strip().casefold()
    return int(text) if text.isdecimal() else text
