"""The plugins that are installed."""

import inspect
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from histobench.api import Augmentation, Dataset, Method, Metric, Study, Tracker
from histobench.api.training import has_fit
from histobench.errors import UserError, suggestion

PLUGIN_KEY = "_plugin_"
"""The key of a config node that names its plugin."""


@dataclass(frozen=True)
class Kind:
    entry_points: str
    hydra_group: str
    base: type


KINDS = {
    "dataset": Kind("histobench.datasets", "dataset", Dataset),
    "method": Kind("histobench.methods", "method", Method),
    "augmentation": Kind("histobench.augmentations", "augment", Augmentation),
    "metric": Kind("histobench.metrics", "metrics", Metric),
    "study": Kind("histobench.studies", "study", Study),
    "tracker": Kind("histobench.trackers", "tracker", Tracker),
}


@dataclass(frozen=True)
class InstalledPlugin:
    kind: str
    name: str
    distribution: str
    version: str
    target: str

    def load(self) -> Any:
        """Import the plugin's class. Whatever is wrong with it is a UserError that names its distribution."""
        title = f"The {self.kind} '{self.name}' of {self.distribution}"
        try:
            cls = EntryPoint(self.name, self.target, "").load()
        except (Exception, SystemExit) as error:
            raise UserError(f"{title} fails to import: {type(error).__name__}: {error}") from error
        if fault := _fault(cls, KINDS[self.kind].base):
            raise UserError(f"{title} {fault}")
        return cls


@cache
def installed() -> tuple[InstalledPlugin, ...]:
    """Every plugin, without importing any."""
    points = entry_points()
    described = cache(lambda distribution: (distribution.name, distribution.version))  # each parses its whole README
    return tuple(
        InstalledPlugin(name, point.name, *described(point.dist), point.value)
        for name, kind in KINDS.items()
        for point in sorted(points.select(group=kind.entry_points), key=lambda point: point.name)
        if point.dist
    )


def find(kind: str, name: str) -> InstalledPlugin:
    of_kind = [plugin for plugin in installed() if plugin.kind == kind]
    matches = [plugin for plugin in of_kind if plugin.name == name]
    if not matches:
        raise UserError(f"There is no {kind} '{name}'. {suggestion(name, {plugin.name for plugin in of_kind})}")
    if len(matches) > 1:
        owners = " and ".join(sorted(plugin.distribution for plugin in matches))
        raise UserError(f"{owners} each offer a {kind} named '{name}'. Uninstall one, or rename its entry point.")
    return matches[0]


def _fault(cls: Any, base: type) -> str | None:
    if not (isinstance(cls, type) and issubclass(cls, base)):
        return f"must be a subclass of histobench.api.{base.__name__}."
    if inspect.isabstract(cls):
        return f"must define {', '.join(sorted(vars(cls)['__abstractmethods__']))}."
    if inspect.get_annotations(cls) and "__dataclass_fields__" not in vars(cls):
        return "has options, so it needs the @dataclass decorator."
    if issubclass(cls, Method) and has_fit(cls) and (cls.save is Method.save or cls.load is Method.load):
        return "has a `fit`, so it must also define `save` and `load`: what is scored is what was saved."
    return None
