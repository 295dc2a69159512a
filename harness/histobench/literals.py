"""Values as Hydra's command line spells them."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

KEYWORDS = ("null", "true", "false", "inf", "nan")


def literal(value: Any) -> str:
    if isinstance(value, str | os.PathLike):
        text = str(os.fspath(value))
        is_plain = re.fullmatch(r"[A-Za-z/][\w/.-]*", text, re.A) and text.lower() not in KEYWORDS
        return text if is_plain else quoted(text)
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{literal(each)}" for key, each in value.items()) + "}"
    if isinstance(value, Sequence):
        return f"[{','.join(map(literal, value))}]"
    return "null" if value is None else str(value).lower()


def quoted(text: str) -> str:
    """Backslashes count only before a quote, the closing one included."""
    doubled = re.sub(r"(\\+)(?='|\Z)", r"\1\1", text)
    return "'" + doubled.replace("'", "\\'") + "'"
