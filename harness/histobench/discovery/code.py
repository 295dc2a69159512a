"""A digest of a plugin's code, so that a changed plugin never reuses an old result."""

import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from histobench.discovery.syntax import EVERYTHING, Outline, outline
from histobench.files import cached, content_digest, digest


def code_digest(cls: type) -> str:
    """Covers the modules of the class and its bases, those of their project that they use, and the data beside them.

    Imports inside functions count too. Libraries and histobench's core do not.
    """
    return digest({name: content for project in _projects(cls) for name, content in project.files.items()})


def imported_modules(cls: type) -> set[str]:
    """The top-level modules from outside its project that the class's code uses."""
    return {name for project in _projects(cls) for name in project.outside}


class _Project:
    """The modules under one folder of the import path. `files` gathers a digest of each that is used."""

    def __init__(self, root: Path, package: str) -> None:
        self.files: dict[str, str] = {}
        self.outside: set[str] = set()
        self._root, self._package = root, package
        self._outlines: dict[str, Outline | None] = {}
        self._used: set[tuple[str, str]] = set()
        self._path = cache(self._find)

    def use(self, module: str, name: str) -> None:
        if (module, name) in self._used:
            return
        self._used.add((module, name))
        found = self._outline_of(module)
        if name != EVERYTHING and self._path(f"{module}.{name}"):
            self.use(f"{module}.{name}", EVERYTHING)
        if not found:
            self.outside.add(module.partition(".")[0])
            return
        self._add_digest(module)
        for own in found["names"] if name == EVERYTHING else [name]:
            for use in found["names"].get(own, []):
                self.use(*use)
        for source, _ in found["names"].get(EVERYTHING, []):
            self.use(source, name)

    def _outline_of(self, module: str) -> Outline | None:
        """A module that is only imported counts if importing it can change something elsewhere."""
        if module not in self._outlines:
            path = self._path(module)
            found = cached(path, ["outline", module], lambda: outline(path, module)) if path else None
            self._outlines[module] = found
            if not found:
                return None
            for other in filter(None, [module.rpartition(".")[0], *found["imports"]]):
                self._outline_of(other)
            if found["effects"] is not None:
                self._add_digest(module)
                for use in found["effects"]:
                    self.use(*use)
        return self._outlines[module]

    def _add_digest(self, module: str) -> None:
        found = self._outline_of(module)
        path = self._path(module)
        if found and path and module not in self.files:
            self.files[module] = found["digest"]
            if path.name == "__init__.py":
                self.files |= {f"{module}/{file.name}": content_digest(file) for file in _data_files(path.parent)}
            if parent := module.rpartition(".")[0]:
                self._add_digest(parent)

    def _find(self, module: str) -> Path | None:
        # Beside an editable install lies the rest of its project. Beside a wheel lie other people's libraries.
        if self._root.name in ("site-packages", "dist-packages") and module.partition(".")[0] != self._package:
            return None
        stem = self._root.joinpath(*module.split("."))
        return next(filter(Path.is_file, [stem / "__init__.py", stem.with_name(f"{stem.name}.py")]), None)


def _projects(cls: type) -> list[_Project]:
    projects: dict[tuple[Path, str], _Project] = {}
    for base in cls.__mro__:
        module = base.__module__
        package = module.partition(".")[0]
        if package != "histobench" and package not in sys.stdlib_module_names:
            path = Path(sys.modules[module].__file__ or "")
            if path.name == "__init__.py":
                path = path.parent
            place = path.parents[module.count(".")], package
            is_plain = getattr(sys.modules[module], base.__qualname__, None) is base
            projects.setdefault(place, _Project(*place)).use(module, base.__qualname__ if is_plain else EVERYTHING)
    return list(projects.values())


def _data_files(package: Path) -> Iterator[Path]:
    for path in package.iterdir():
        if path.name.startswith((".", "__")) or path.suffix == ".py" or (path / "__init__.py").exists():
            continue
        yield from _data_files(path) if path.is_dir() else [path]
