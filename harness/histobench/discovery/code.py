"""A digest of a plugin's code, so that a changed plugin never reuses an old result."""

import ast
import sys
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from histobench.files import cached, content_digest, digest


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
    if module in files or (root.name in ("site-packages", "dist-packages") and module.partition(".")[0] != package):
        return
    stem = root.joinpath(*module.split("."))
    path = next((path for path in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")) if path.is_file()), None)
    if path is None:
        return
    parent, is_package = module.rpartition(".")[0], path.name == "__init__.py"
    files[module], imports = cached(path, ["code", module], lambda: _parsed(path, module if is_package else parent))
    if is_package:
        files |= {f"{module}/{file.name}": content_digest(file) for file in _data_files(stem)}
    for imported in filter(None, [parent, *imports]):
        _collect(imported, root, package, files)


def _data_files(package: Path) -> Iterator[Path]:
    for path in package.iterdir():
        if path.name.startswith((".", "__")) or path.suffix == ".py" or (path / "__init__.py").exists():
            continue
        yield from _data_files(path) if path.is_dir() else [path]


def _parsed(path: Path, package: str) -> tuple[str, list[str]]:
    """A digest of what the module does, and the names that it imports."""
    tree, names = ast.parse(path.read_bytes(), path), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return digest(_meaning(tree)), names


def _meaning(node: Any) -> Any:
    """A syntax tree without docstrings, and without the empty fields and text in which Python's versions differ."""
    match node:
        case ast.Expr(ast.Constant()) | ast.Pass():
            return None
        case ast.Constant(value):
            return ascii(value)
        case ast.JoinedStr(parts):
            return ["JoinedStr", *(part for part in map(_meaning, parts) if part != "''")]
        case ast.AST():
            fields = {name: _meaning(value) for name, value in ast.iter_fields(node)}
            return [type(node).__name__, {name: value for name, value in fields.items() if value}]
        case list():
            return [meaning for each in node if (meaning := _meaning(each)) or each is None]
    return node
