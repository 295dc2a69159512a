"""What every kind of plugin shares."""

from abc import ABC
from collections.abc import Mapping
from typing import ClassVar


class Plugin(ABC):  # noqa: B024
    requires: ClassVar[Mapping[str, str]] = {}
    """The modules that it needs and that may be missing, each with what to give `pip install` for it."""
