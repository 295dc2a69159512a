"""KEY=VALUE means the same to every command."""

import dataclasses
from pathlib import Path

import pytest

from histobench.api import UserError
from histobench.literals import quoted
from histobench.settings import read_arguments, read_options

Plugin = dataclasses.make_dataclass("Plugin", [("value", object, None), ("root", Path | None, None)])
VALUES = {
    "3": 3,
    "1e-5": 0.00001,
    "010x": "010x",
    "no": "no",
    "false": False,
    "null": None,
    "'7'": "7",
    "'a, b'": "a, b",
    r"a\,b": "a,b",
    "[5,'x y']": [5, "x y"],
    "{a:[1],b:'c'}": {"a": [1], "b": "c"},
}


@pytest.mark.parametrize(("text", "value"), VALUES.items())
def test_a_value_is_the_same_alone_in_a_sweep_and_as_an_option(text, value):
    assert read_arguments([f"method.value={text}"], multirun=False).fixed == {"method.value": value}
    assert read_arguments([f"method.value={text},0"], multirun=True).swept == {"method.value": [value, 0]}
    assert read_options(Plugin, [f"method.value={text}"]) == {"value": value}


@pytest.mark.parametrize("path", ["a b,c (1)", "gewebe/ü", "it's", "a\\", "a\\'b", "a\\b"])
def test_a_path_needs_no_quotes(path):
    for text in path, quoted(path):
        assert read_options(Plugin, [f"method.root={text}"]) == {"root": path}


@pytest.mark.parametrize(
    ("argument", "message"),
    [("value=1,2", "a list in brackets"), ("value=[1", "cannot be read"), ("value", "KEY=VALUE")],
)
def test_an_option_that_cannot_be_read_gives_one_message(argument, message):
    with pytest.raises(UserError, match=message):
        read_options(Plugin, [argument])
