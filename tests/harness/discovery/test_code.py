"""What counts as a plugin's code."""

import pytest

import in_process
from histobench import discovery
from histobench.discovery.syntax import outline
from scenes import edit, install

PACKAGE = {
    "kit/__init__": "from kit.one import One\nfrom kit.two import Two",
    "kit/one": "from toys import Darkness\nfrom kit.tools import used\nclass One(Darkness):\n def fit(self): used(1)",
    "kit/two": "from toys import Darkness\nclass Two(Darkness):\n    rate = 1",
    "kit/tools": "def used(x):\n    from kit.late import LATE\n    return LATE * 1",
    "kit/late": "LATE = 1",
}


@pytest.mark.parametrize(("module", "counts"), [("one", True), ("tools", True), ("late", True), ("two", False)])
def test_an_edit_counts_only_in_a_module_that_the_method_runs(tmp_path, module, counts):
    def digest():
        with in_process.installed([str(tmp_path)]):
            return discovery.code_digest(discovery.find("method", "one").load())

    (tmp_path / "kit").mkdir()
    install(tmp_path, "kit", "[histobench.methods]\none = kit:One", **PACKAGE)
    before = digest()
    edit(tmp_path / f"kit/{module}.py", "1", "22")
    assert (digest() != before) == counts


def test_code_is_compared_alike_on_every_python_version(tmp_path):
    """The digest was taken under 3.11, 3.12 and 3.13, whose syntax trees of this differ."""
    source = "class A(B):\n def f(self, *, x, y=None):\n  return f'{x!r:>{y}}a' f'{y:.3f}', {**x, 0: b''}, u'µ', False"
    (tmp_path / "a.py").write_text(source, "utf-8")
    assert outline(tmp_path / "a.py", "a")["digest"] == "172412765345b130"
