"""From a mask's pixels to labels."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from histobench.errors import SeveralChannels, UserError
from histobench.labels.classes import IGNORE, INSTANCES, Classes, Code, UnknownCodes

LEGEND = "histobench_classes"
"""Under this key, the description of a mask that we wrote names the classes of the values from 1 on."""


@dataclass(frozen=True)
class Values:
    """A whole number for each pixel: the stored value, or the 24 bits of a colour."""

    pixels: np.ndarray
    coloured: bool

    @classmethod
    def of(cls, path: Path, stored: np.ndarray) -> Self:
        """From (height, width), or with channels last. Equal channels are one, and an opacity is left out."""
        channels = np.moveaxis(np.atleast_3d(stored), 2, 0)
        first, *others = channels[:3]
        if len(channels) > 4 or (len(channels) == 2 and np.ptp(channels[1])):
            raise SeveralChannels(f"{path} has {len(channels)} channels. Save one class code in each pixel.")
        if len(others) == 2 and not all(np.array_equal(first, each) for each in others):
            if stored.dtype.kind != "u" or stored.itemsize > 2:
                raise SeveralChannels(f"{path} has channels of {stored.dtype}. Save one class code in each pixel.")
            red, green, blue = (each.astype(np.uint32) >> 8 * (stored.itemsize - 1) for each in (first, *others))
            return cls(red << 16 | green << 8 | blue, True)
        if first.dtype.kind == "f" and not ((np.abs(first) < 2**53) & (np.floor(first) == first)).all():
            raise UserError(f"{path} holds fractions, as a map of scores does. Save one class code in each pixel.")
        return cls(first.astype({"f": np.int64, "b": np.uint8}.get(first.dtype.kind, first.dtype), copy=False), False)

    def counts(self) -> dict[int, int]:
        """By ascending value."""
        distinct, index, lengths = self._runs
        return dict(zip(distinct.tolist(), np.bincount(index, lengths).astype(int).tolist(), strict=True))

    def mapped(self, table: np.ndarray) -> np.ndarray:
        """`table` has an entry for each value of `counts`."""
        _, index, lengths = self._runs
        return table[index].repeat(lengths).reshape(self.pixels.shape)

    def spellings(self, value: int) -> list[Code]:
        """A grey is both a number and a colour."""
        if not self.coloured:
            return [value, "#" + f"{value:02x}" * 3]
        return [f"#{value:06x}", value & 255] if value % 0x010101 == 0 else [f"#{value:06x}"]

    @cached_property
    def _runs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct values, and for each run of one value, its place among them and its length."""
        flat = self.pixels.ravel()
        starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
        return *np.unique(flat[starts], return_inverse=True), np.diff(starts, append=flat.size)


def labels_of(path: Path, values: Values, classes: Classes, lossy: bool) -> np.ndarray:
    table, unknown = [], {}
    for value, count in values.counts().items():
        spellings = values.spellings(value)
        codes = [*spellings, INSTANCES] if value > 0 else spellings
        known = [code for code in codes if code in classes.codes]
        table.append(classes.codes[known[0]] if known else IGNORE)
        if not known:
            unknown[spellings[0]] = count
    if lossy and (unknown or len(table) > 2):
        raise UserError(f"{path} is a JPEG, whose lossy compression invents values at edges. Export it again as PNG.")
    if unknown:
        raise UnknownCodes(path, unknown, "px")
    return values.mapped(np.array(table, np.uint8))


def has_legend(description: str) -> bool:
    return description.startswith(f'{{"{LEGEND}"')


def with_legend(description: str, classes: Classes) -> Classes:
    """The classes by the codes of a mask that `predict` wrote. Any other mask keeps the data set's codes."""
    if not has_legend(description):
        return classes
    labels = {value + 1: classes.label_of(name) for value, name in enumerate(json.loads(description)[LEGEND])}
    codes: dict[Code, int] = {value: label for value, label in labels.items() if label is not None}
    return Classes(classes.names, classes.target, {0: IGNORE, **codes})
