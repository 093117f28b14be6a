"""The proxy for `libcst` falls back to the public parser, and rejects an unknown node type."""

import pytest

import mllint
from mllint.syntax import native_parser
from tests.support.sample_projects import LEAKY, format_findings


@pytest.fixture(autouse=True)
def reset_self_test(monkeypatch):
    monkeypatch.setattr(native_parser, "is_dedicated_process", True)
    native_parser._passes_self_test.cache_clear()
    yield
    native_parser._passes_self_test.cache_clear()


def test_installed_libcst_passes_the_self_test():
    assert native_parser._passes_self_test()


@pytest.mark.parametrize("constructor", [lambda: None, lambda **_: None], ids=["other fields", "other tree"])
def test_failed_self_test_falls_back_to_the_public_parser(monkeypatch, constructor):
    monkeypatch.setitem(native_parser._constructors, "Call", constructor)
    assert format_findings(mllint.lint_source(LEAKY, "a.py")) == ["a.py:6:5 ML101"]
    assert not native_parser._passes_self_test()


@pytest.mark.parametrize("no_shortcuts", ["", "1"])
def test_unknown_node_type_is_an_error(monkeypatch, no_shortcuts):
    monkeypatch.setenv("MLLINT_NO_SHORTCUTS", no_shortcuts)
    monkeypatch.delitem(native_parser._constructors, "Await")
    monkeypatch.delitem(native_parser.NODE_TYPES, "Await")
    with pytest.raises(native_parser.UnknownNodeError, match="Await"):
        native_parser.parse_module("await task\n")
