"""The plugin under test."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from histobench import discovery
from histobench.api import Task, UserError


@dataclass(frozen=True)
class PluginUnderTest:
    """`folder` is scratch space, and `kept` holds what one check leaves for the next."""

    cls: type
    options: dict[str, Any]
    key: str
    folder: Path
    task: Task
    kept: dict[str, Any] = field(default_factory=dict)

    def new(self) -> Any:
        return discovery.build(self.cls, self.options, self.key)


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise UserError(otherwise)
