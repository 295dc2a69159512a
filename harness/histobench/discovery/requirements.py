"""What a plugin requires, and what is missing of it."""

import shlex
from importlib.util import find_spec

from histobench.discovery.registry import InstalledPlugin
from histobench.errors import UserError


def install_command(plugin: InstalledPlugin, training: bool = True) -> str:
    """The command that installs what the plugin lacks, or "". Nothing is imported to tell."""
    cls = plugin.load()
    required = dict(cls.requires)
    if training:
        required |= getattr(cls, "training_requires", {})
    missing = sorted({package for module, package in required.items() if not _is_installed(module)})
    return shlex.join(["pip", "install", *missing]) if missing else ""


def require(plugin: InstalledPlugin, training: bool = True) -> None:
    if command := install_command(plugin, training):
        raise UserError(
            f"The {plugin.kind} '{plugin.name}' needs packages that are not installed. Run:\n\n    {command}"
        )


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ImportError:
        return False
