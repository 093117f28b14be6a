"""Memoises calls that compute a scalar from scalars, such as those of logging and validation helpers.

Such a call sees no heap object, so it can neither record an event nor write outside its own scope.
"""

from collections.abc import Callable, Hashable
from typing import Any

from mllint.domain.calls import LibraryCall
from mllint.domain.values import UNKNOWN, ExternalName, Value, is_constant
from mllint.interpreter.objects import UserFunction
from mllint.interpreter.state import InterpreterState
from mllint.semantics.dispatch import infer_unbound_name
from mllint.syntax import nodes as cst
from mllint.syntax.node_types import SyntaxNode

type Executor = Callable[[InterpreterState, UserFunction, LibraryCall], Value]

_STATELESS_PACKAGES = frozenset(("logging", "warnings", "math", "sys", "typing"))
_STATELESS_BUILTINS = frozenset(("isinstance", "type", "len", "str", "repr", "int", "float", "bool", "print"))
# Loops depend on the step budget, and the others bind or define something that outlives the call.
_EXCLUDED_NODE_TYPES = (
    *(cst.For, cst.While, cst.CompFor, cst.Global, cst.Nonlocal, cst.Yield),
    *(cst.FunctionDef, cst.ClassDef, cst.Lambda, cst.Import, cst.ImportFrom),
)


def execute_with_cache(
    state: InterpreterState, function: UserFunction, call: LibraryCall, execute: Executor
) -> Value:
    """Return `execute(state, function, call)`, or the result of an earlier call with equal inputs."""
    is_repeated = state.uses_shortcuts and function.node in state.entered_functions
    key = _create_key(function, call) if is_repeated else None
    if key is None:
        return execute(state, function, call)
    if function.cached_calls is None:
        function.cached_calls = {}
    if cached := function.cached_calls.get(key):
        result, step_count = cached
        state.step_count += step_count
        return result
    start_step = state.step_count
    result = execute(state, function, call)
    if result is UNKNOWN or is_constant(result):
        function.cached_calls[key] = result, state.step_count - start_step
    return result


def _create_key(function: UserFunction, call: LibraryCall) -> Hashable:
    """Return all inputs of `call`, or None if one of them is not a scalar."""
    if not all(map(_is_scalar, call.args)):
        return None
    inputs = [*call.args, *call.kwargs.values(), *function.defaults.values()]
    if not all(map(_is_scalar, inputs)) or (names := _get_read_names(function)) is None:
        return None
    for name in names:
        if scope := function.closure.find_defining_scope(name):
            value = scope.names[name]
        else:  # a local variable, unless it is a builtin or a conventional alias such as `np`
            value = infer_unbound_name(name, function.closure.module.star_imports)
        if not _is_scalar(value):
            return None
        inputs.append(value)
    params = function.node.params
    unbound_params = (*(*params.posonly_params, *params.params)[len(call.args) :], *params.kwonly_params)
    if "**" in call.kwargs or not all(
        param.default or param.name.value in call.kwargs for param in unbound_params
    ):
        return None  # a missing argument becomes unknown data
    return tuple(call.kwargs), tuple(inputs), tuple(map(type, inputs))  # the types, since `1 == True`


def _is_scalar(value: Value) -> bool:
    if type(value) is not ExternalName:
        return value is UNKNOWN or is_constant(value)
    if value.package == "builtins":
        return value.simple_name in _STATELESS_BUILTINS or value.simple_name[0].isupper()
    return value.package in _STATELESS_PACKAGES


def _get_read_names(function: UserFunction) -> tuple[str, ...] | None:
    cache = function.block.read_names
    if function.node not in cache:
        cache[function.node] = _find_read_names(function.node)
    return cache[function.node]


def _find_read_names(function: cst.FunctionDef | cst.Lambda) -> tuple[str, ...] | None:
    """Return the variable names in the body of `function`, or None if it has an excluded node type."""
    names: set[str] = set()
    pending: list[Any] = [function.body]
    for node in pending:
        if type(node) is tuple:
            pending += node
        elif isinstance(node, _EXCLUDED_NODE_TYPES):
            return None
        elif type(node) is cst.Name:
            names.add(node.value)
        elif type(node) is cst.Attribute or type(node) is cst.Arg:
            pending.append(node.value)
        elif type(node) is not cst.Raise and isinstance(node, SyntaxNode):
            pending += filter(None, [getattr(node, field) for field in node.fields])
    return tuple(names - {"None", "True", "False"})
