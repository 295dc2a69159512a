"""A benchmark harness for breast-cancer histology segmentation.

`run` and `read_board` serve scripts and notebooks. Plugins import `histobench.api`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from histobench.errors import UserError

if TYPE_CHECKING:
    from histobench.notebook import read_board, run

__all__ = ["UserError", "read_board", "run"]


def __getattr__(name: str) -> Any:
    """They are imported when first used, so that the command line starts at once."""
    if name in __all__:
        return getattr(import_module("histobench.notebook"), name)
    raise AttributeError(f"module 'histobench' has no attribute '{name}'")
