"""A digest of a plugin's code, so that a changed plugin never reuses an old result."""

import ast
import hashlib
import sys
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

from histobench.files import content_digest, digest


def code_digest(cls: type) -> str:
    """Covers the modules of the class and its bases, what they import of their own project, and the data beside them.

    Imports inside functions count too. Libraries and histobench's core do not: the record lists their versions.
    """
    files: dict[str, str] = {}
    for module in {base.__module__ for base in cls.__mro__}:
        package = module.partition(".")[0]
        if package != "histobench" and package not in sys.stdlib_module_names:
            path = Path(sys.modules[module].__file__ or "")
            _collect(module, path.parents[module.count(".") + (path.name == "__init__.py")], package, files)
    return digest(files)


def _collect(module: str, root: Path, package: str, files: dict[str, str]) -> None:
    # Beside an editable install lies the rest of its project. Beside a wheel lie other people's libraries.
    foreign = root.name in ("site-packages", "dist-packages") and module.partition(".")[0] != package
    stem = root.joinpath(*module.split("."))
    path = next((path for path in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")) if path.is_file()), None)
    if foreign or path is None or module in files:
        return
    source = path.read_bytes()
    files[module] = hashlib.sha256(source).hexdigest()
    parent = module.rpartition(".")[0]
    if path.name == "__init__.py":
        files |= {f"{module}/{file.name}": content_digest(file) for file in _data_files(stem)}
    for imported in filter(None, [parent, *_imports(source, module if path.name == "__init__.py" else parent)]):
        _collect(imported, root, package, files)


def _data_files(package: Path) -> Iterator[Path]:
    for path in package.iterdir():
        if path.name.startswith((".", "__")) or path.suffix == ".py" or (path / "__init__.py").exists():
            continue
        yield from _data_files(path) if path.is_dir() else [path]


@cache
def _imports(source: bytes, package: str) -> list[str]:
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return names
