"""Values as Hydra's command line spells them."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

KEYWORDS = ("null", "true", "false", "inf", "nan")


def literal(value: Any) -> str:
    if isinstance(value, str | os.PathLike):
        text = str(os.fspath(value))
        return text if re.fullmatch(r"[A-Za-z/][\w/.-]*", text, re.A) and text.lower() not in KEYWORDS else quoted(text)
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{literal(each)}" for key, each in value.items()) + "}"
    if isinstance(value, Sequence):
        return f"[{','.join(map(literal, value))}]"
    return "null" if value is None else str(value).lower()


def quoted(text: str) -> str:
    """Backslashes count only before a quote, the closing one included."""
    return "'" + re.sub(r"(\\*)('|\Z)", lambda end: 2 * end[1] + (end[2] and "\\'"), text) + "'"
