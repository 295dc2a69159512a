"""A new plugin's package."""

import re
from importlib.resources import files
from pathlib import Path
from string import Template

from histobench import discovery
from histobench.errors import UserError
from histobench.files import atomic
from histobench.literals import KEYWORDS

NAME = r"[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*"


def write_package(kind: str, name: str) -> Path:
    is_set_of_metrics = kind == "metric" and name in ("default", "paper", "robustness")
    if not re.fullmatch(NAME, name) or name.lower() in KEYWORDS or is_set_of_metrics:
        raise UserError(f"'{name}' cannot name a plugin. Use letters, digits and underscores, as in my_{kind}.")
    for plugin in discovery.installed():
        if (plugin.kind, plugin.name) == (kind, name):
            raise UserError(f"{plugin.distribution} already offers a {kind} named '{name}'. Choose another name.")
    if (folder := Path(name)).exists():
        raise UserError(f"./{name} already exists. Choose another name, or another folder to work in.")
    words = re.split("[_-]", name)
    module = "_".join(["histobench", kind, *words]).lower()
    fields = {
        "kind": kind,
        "name": name,
        "module": module,
        "distribution": module.replace("_", "-"),
        "cls": "".join(word[0].upper() + word[1:] for word in [*words, kind]),
        "group": discovery.KINDS[kind].entry_points,
    }
    sources = {"pyproject.toml": "pyproject", f"src/{module}/__init__.py": kind, f"tests/test_{module}.py": "test"}
    with atomic(folder) as draft:
        for path, template in sources.items():
            text = files("histobench.cli").joinpath("templates", f"{template}.txt").read_text("utf-8")
            (draft / path).parent.mkdir(parents=True, exist_ok=True)
            (draft / path).write_text(Template(text).substitute(fields), "utf-8")
    return folder
