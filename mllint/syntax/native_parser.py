"""Runs LibCST's native parser so that it constructs the structs in `node_types`."""

import sys
import threading
from collections.abc import Callable
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from types import FunctionType
from typing import Any, NoReturn

lazy import libcst

from mllint.feature_flags import is_fast_path_enabled
from mllint.syntax import nodes as cst
from mllint.syntax.node_types import NODE_TYPES, TOKEN_TEXTS

is_dedicated_process = False  # set by an interface in whose process no other code can use LibCST


_SELF_TEST_CODE = "if a:\n    f(b, c='d')  # e\n"


class UnknownNodeError(Exception):
    """LibCST produced a node type that `node_types` does not define."""

    def __init__(self, type_name: str) -> None:
        super().__init__(f"the LibCST node type `{type_name}` is not supported by this version of mllint")


class _NodeConstructors(dict[str, object]):
    def __missing__(self, type_name: str) -> Callable[..., NoReturn]:
        """The parser panics if a lookup fails, but propagates an exception from a constructor."""

        def reject_node(**_: object) -> NoReturn:
            raise UnknownNodeError(type_name)

        return reject_node


_constructors = _NodeConstructors(vars(cst), __class__=object)


class _LibcstProxy:
    """Replaces the `libcst` module. The parser looks up non-interned names, which is slow on a module."""

    __getattribute__ = _constructors.__getitem__  # type: ignore[misc]


_libcst_proxy: Any = _LibcstProxy()
# The parser calls its caller's `__import__` for every node, and ignores the result. This one does nothing.
_call_without_imports = FunctionType(
    (lambda function, argument: function(argument)).__code__, {"__builtins__": {"__import__": "".format}}
)


def parse_module(code: str) -> cst.Module:
    """Raises `cst.ParserSyntaxError` or `UnknownNodeError`."""
    # The proxy replaces `sys.modules["libcst"]`, so no other thread may use LibCST meanwhile.
    is_exclusive = is_dedicated_process or all(map(_is_main_or_mllint_thread, threading.enumerate()))
    if is_fast_path_enabled() and is_exclusive and _passes_self_test():
        return _parse_with_proxy(code)
    return _parse_by_public_api(code)


@cache
def _passes_self_test() -> bool:
    """Whether the installed LibCST builds its nodes in the way that the proxy relies on."""
    try:
        module: Any = _parse_with_proxy(_SELF_TEST_CODE)
        call = module.body[0].body.body[0].body[0].value
        return type(call) is cst.Call and [argument.value.value for argument in call.args] == ["b", "'d'"]  # type: ignore[attr-defined]
    except KeyboardInterrupt:
        raise
    except BaseException:  # a Rust panic is not an `Exception`
        return False


@cache
def _load_native_parser() -> Any:
    """Load `libcst.native` without importing `libcst`, which takes longer than a short run."""
    package = find_spec("libcst")
    spec = package and PathFinder.find_spec("libcst.native", package.submodule_search_locations)
    if not (spec and spec.loader):
        raise ModuleNotFoundError("LibCST's native parser is not installed", name="libcst.native")
    native = module_from_spec(spec)
    spec.loader.exec_module(native)
    return native


def _parse_with_proxy(code: str) -> cst.Module:
    native = _load_native_parser()
    original_module = sys.modules.get("libcst")
    sys.modules["libcst"] = _libcst_proxy
    try:
        module: cst.Module = _call_without_imports(native.parse_module, code)
    finally:
        del sys.modules["libcst"]
        if original_module:
            sys.modules["libcst"] = original_module
    return module


def _is_main_or_mllint_thread(thread: threading.Thread) -> bool:
    """Return whether `thread` cannot use LibCST concurrently.

    If only these threads exist, the main thread is the caller and is blocked on the parse.
    """
    return thread is threading.main_thread() or thread.name.startswith("mllint")


def _parse_by_public_api(code: str) -> cst.Module:
    try:
        module: cst.Module = _convert_libcst_node(libcst.parse_module(code))
    except (libcst.ParserSyntaxError, libcst.CSTValidationError, SyntaxError) as error:
        message, line = getattr(error, "message", str(error)), getattr(error, "raw_line", 1)
        raise cst.ParserSyntaxError(message, lines=(), raw_line=line, raw_column=0) from None
    return module


def _convert_libcst_node(value: Any) -> Any:
    name = type(value).__name__
    if node_type := NODE_TYPES.get(name):
        return node_type(
            **{field: _convert_libcst_node(getattr(value, field, None)) for field in node_type.fields}
        )
    if name in ("tuple", "list"):
        return tuple(map(_convert_libcst_node, value))
    if isinstance(value, libcst.CSTNode) and name not in TOKEN_TEXTS:
        raise UnknownNodeError(name)
    return value if name == "str" else TOKEN_TEXTS.get(name)
