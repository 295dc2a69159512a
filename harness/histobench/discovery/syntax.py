"""What a module means and what its parts use, read without running it."""

import ast
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, TypedDict

from histobench.files import digest

EVERYTHING = "*"
PLAIN_DECORATORS = {"dataclass", "cache", "lru_cache", "contextmanager", "jit", "njit"}
"""Any other may register what it decorates."""
Use = tuple[str, str]
"""A module, and a name in it."""


class Outline(TypedDict):
    digest: str
    imports: list[str]
    """The modules that are imported along with it."""
    names: dict[str, list[Use]]
    """What each of its names uses. Those of `from x import *` are under EVERYTHING."""
    effects: list[Use] | None
    """What is used by the statements that may change something elsewhere, if there are any."""


def outline(path: Path, module: str) -> Outline:
    tree = ast.parse(path.read_bytes(), path)
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    found = Outline(digest=digest(_meaning(tree)), imports=[], names={}, effects=None)
    for statement in _statements(tree.body):
        if isinstance(statement, ast.Import | ast.ImportFrom):
            for name, (source, taken) in _imported_names(statement, package):
                found["imports"] += [source, f"{source}.{taken}"]
                found["names"].setdefault(name, []).append((source, taken))
            continue
        uses = list(_uses(statement, module, package))
        for name in _defined_names(statement):
            found["names"].setdefault(name, []).extend(uses)
        if _has_effects(statement):
            found["effects"] = (found["effects"] or []) + uses
    return found


def _statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Those that an import runs, with the imports that only a type checker sees."""
    for statement in body:
        condition = ast.unparse(statement.test) if isinstance(statement, ast.If) else ""
        if isinstance(statement, ast.If) and condition.endswith("TYPE_CHECKING"):
            yield from _statements(statement.body + statement.orelse)
        elif condition != "__name__ == '__main__'":
            yield statement


def _imported_names(statement: ast.Import | ast.ImportFrom, package: str) -> Iterator[tuple[str, Use]]:
    for alias in statement.names:
        if isinstance(statement, ast.ImportFrom):
            source = resolve_name("." * statement.level + (statement.module or ""), package)
            yield alias.asname or alias.name, (source, alias.name)
        else:
            top = alias.name.partition(".")[0]
            for source in [alias.name] if alias.asname else {top, alias.name}:
                yield alias.asname or top, (source, EVERYTHING)


def _uses(statement: ast.stmt, module: str, package: str) -> Iterator[Use]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (use for _, use in _imported_names(node, package))
        elif isinstance(node, ast.Name):
            yield module, EVERYTHING if node.id in ("globals", "eval") else node.id


def _defined_names(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return [statement.name]
    return [node.id for node in ast.walk(statement) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]


def _has_effects(statement: ast.stmt) -> bool:
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            decorators = (each.func if isinstance(each, ast.Call) else each for each in statement.decorator_list)
            return any(ast.unparse(each).rpartition(".")[2] not in PLAIN_DECORATORS for each in decorators)
        case ast.Assign([ast.Name()]) | ast.AnnAssign(ast.Name()):
            return any(isinstance(node, ast.Call) for node in ast.walk(statement))
        case ast.Expr(ast.Constant()) | ast.Pass():
            return False
    return True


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
