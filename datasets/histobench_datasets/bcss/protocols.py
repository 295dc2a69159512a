"""BCSS's 22 codes as five classes, and its sites as splits."""

from typing import Literal

from histobench.api import Classes, Split

Preset = Literal["default", "paper"]
NAMED = {"tumour": [1, 19, 20], "stroma": [2], "inflammatory": [3, 10, 11], "necrosis": [4]}
OUTSIDE, EXCLUDE, UNDETERMINED, LAST_CODE = 0, 7, 15, 21
HELD_OUT_SITES = ("OL", "LL", "E2", "EW", "GM", "S3")
VAL_SITES = ("BH", "C8", "A8", "A1", "E9")


def classes_of(preset: Preset) -> Classes:
    ignore = [OUTSIDE] if preset == "paper" else [OUTSIDE, EXCLUDE, UNDETERMINED]
    other = sorted(set(range(LAST_CODE + 1)).difference(ignore, *NAMED.values()))
    return Classes.of(NAMED | {"other": other}, "tumour", ignore)


def split_of(site: str, preset: Preset) -> Split:
    if preset == "paper":
        return "test" if site == "E2" else "val" if site in HELD_OUT_SITES else "train"
    return "test" if site in HELD_OUT_SITES else "val" if site in VAL_SITES else "train"
