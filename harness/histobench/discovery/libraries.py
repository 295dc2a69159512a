"""The installed libraries that a plugin requires, with their versions."""

import re
import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import distributions
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from histobench.discovery.code import imported_modules
from histobench.discovery.registry import InstalledPlugin

OURS = "histobench"
"""It requires every framework, so its plugins count only those that they import."""


class Library(NamedTuple):
    name: str
    version: str
    modules: set[str]
    requirements: list[str]


def declared_libraries(plugin: InstalledPlugin) -> dict[str, str]:
    """Those that its distribution lists, and those that they require."""
    versions = _with_requirements([plugin.distribution])
    return {name: version for name, version in versions.items() if name != plugin.distribution}


def required_libraries(plugin: InstalledPlugin) -> dict[str, str]:
    """As `declared_libraries`, with those that its code imports."""
    modules = {name.lower() for name in imported_modules(plugin.load()) - sys.stdlib_module_names}
    imported = [
        each.name for each in libraries().values() if each.modules & modules and each.name != plugin.distribution
    ]
    return dict(sorted((declared_libraries(plugin) | _with_requirements(imported)).items()))


@cache
def libraries() -> dict[str, Library]:
    """By normalised name. importlib's own index of modules takes a second to build."""
    found: dict[str, Library] = {}
    for distribution in distributions():
        header = (distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or "").partition("\n\n")[0]
        name, version = (re.search(rf"^{field}: (.*)$", header, re.M) for field in ("Name", "Version"))
        if name and version:
            files = re.findall(r"\n(\w+)(?:/__init__)?\.py,", "\n" + (distribution.read_text("RECORD") or ""))
            modules = {each.lower().replace("-", "_") for each in [name[1], *files]}
            requirements = re.findall(r"^Requires-Dist: (.*)$", header, re.M)
            found.setdefault(canonicalize_name(name[1]), Library(name[1], version[1], modules, requirements))
    return found


def _with_requirements(names: Iterable[str]) -> dict[str, str]:
    versions = {}
    waiting = list(names)
    while waiting:
        library = libraries().get(canonicalize_name(waiting.pop()))
        if library and library.name != OURS and library.name not in versions:
            versions[library.name] = library.version
            waiting += filter(None, map(_needed, library.requirements))
    return versions


@cache
def _needed(line: str) -> str | None:
    """The name in a requirement, unless it is for an extra or another platform."""
    try:
        requirement = Requirement(line)
    except InvalidRequirement:
        return None
    return requirement.name if not requirement.marker or requirement.marker.evaluate({"extra": ""}) else None
