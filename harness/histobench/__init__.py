"""A benchmark harness for breast-cancer histology segmentation.

`run`, `load` and the `read_` functions serve scripts and notebooks. Plugins import `histobench.api`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from histobench.errors import UserError

if TYPE_CHECKING:
    from histobench.python_api import load, read_biomarkers, read_board, read_patients, run

__all__ = ["UserError", "load", "read_biomarkers", "read_board", "read_patients", "run"]


def __getattr__(name: str) -> Any:
    """They are imported when first used, so that the command line starts at once."""
    if name in __all__:
        return getattr(import_module("histobench.python_api"), name)
    raise AttributeError(f"module 'histobench' has no attribute '{name}'")
