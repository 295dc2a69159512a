"""A data set's classes, and the codes by which annotations name them."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from histobench.errors import UserError, suggestion

IGNORE = 255
"""The label of a pixel that counts nowhere. In a prediction, it marks a pixel that was given no class."""

Task = Literal["regions", "nuclei", "cells"]
Code = int | str
"""A mask's value, a "#rrggbb" colour or an annotation's class name."""
INSTANCES = "instances"
"""As a code of the target, it says that every value of a mask that is not listed is a nucleus of its own."""
UNCLASSIFIED = "unclassified"
"""The code of a drawn object that has no class."""
CODES_SHOWN = 8
MATCH_UM = 4.0


class UnknownCodes(UserError):
    """`counts` gives the pixels or objects of each code that is in no class. `cause` is the message without its fix."""

    def __init__(self, path: Path, counts: Mapping[Any, int], unit: Literal["px", "objects"], hint: str = "") -> None:
        self.counts = counts
        commonest = sorted(counts, key=lambda code: -counts[code])[:CODES_SHOWN]
        if unit == "px":
            things, listed = "codes", ", ".join(f"{code} ({counts[code]:,} px)" for code in commonest)
        else:
            things, listed = "objects", ", ".join(f"'{code}' ({counts[code]:,})" for code in commonest)
        if len(counts) > CODES_SHOWN:
            listed += f" and {len(counts) - CODES_SHOWN} more"
            if unit == "px":
                hint = f" If each is a nucleus, give the target the code `{INSTANCES}`."
        self.cause = f"{path} has {things} that are in no class: {listed}."
        super().__init__(f"{self.cause} List each under `classes` or `ignore` in dataset.yaml.{hint}")


@dataclass(frozen=True)
class Classes:
    """A pixel's label is its class's index in `names`. `codes` gives the label of each code, or IGNORE.

    `unlabelled` is the label outside every polygon. For cells, `fields` are the codes of the polygons in which all were
    annotated, and a predicted cell may lie `match_um` from the true one.
    """

    names: tuple[str, ...]
    target: str
    codes: Mapping[Code, int]
    unlabelled: int = IGNORE
    fields: tuple[Code, ...] = ()
    match_um: float = MATCH_UM

    @property
    def target_index(self) -> int:
        return self.names.index(self.target)

    def label_of(self, name: str) -> int | None:
        """Of an annotation's class name. A class's own name needs no listing, nor one that QuPath ignores."""
        own = {parse_code(each): index for index, each in enumerate(self.names)}
        return {**own, **self.codes}.get(parse_code(name), IGNORE if name.rstrip().endswith("*") else None)

    @classmethod
    def of(
        cls,
        classes: Mapping[str, Iterable[Code]],
        target: str,
        ignore: Iterable[Code] = (),
        unlabelled: str = "ignore",
        fields: Iterable[Code] = (),
        match_um: float = MATCH_UM,
    ) -> Self:
        """Build from the keys of a dataset.yaml."""
        if unlabelled not in (allowed := ["ignore", *classes]):
            raise UserError(f"`unlabelled` in dataset.yaml names no class. {suggestion(unlabelled, allowed)}")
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
        own_fields = tuple(map(parse_code, fields))
        if shared := [code for code in own_fields if code in codes]:
            raise UserError(f"The code {shared[0]} is under both '{owners[codes[shared[0]]]}' and 'fields'.")
        outside = IGNORE if unlabelled == "ignore" else list(classes).index(unlabelled)
        return cls(tuple(classes), target, codes, outside, own_fields, match_um)


def parse_code(code: Code) -> Code:
    """One spelling for each code: digits are a number, and names and colours have no letter case or outer spaces."""
    text = ": ".join(part.strip() for part in unicodedata.normalize("NFC", str(code)).casefold().split(":"))
    return int(text) if text.removeprefix("-").isdecimal() and len(text) <= 20 else text
