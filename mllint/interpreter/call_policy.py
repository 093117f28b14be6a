"""Decides whether a call to a user-defined function is interpreted or skipped."""

from collections.abc import Iterator
from contextlib import contextmanager

from mllint.domain.calls import LibraryCall
from mllint.domain.rows import RowOperationKind
from mllint.domain.values import (
    UNKNOWN,
    DataReference,
    HeapObject,
    Value,
)
from mllint.interpreter.call_cache import Executor, execute_with_cache
from mllint.interpreter.objects import UserFunction
from mllint.interpreter.reachability import always_raises, can_reach_operation
from mllint.interpreter.state import MAX_STEPS, InterpreterState
from mllint.semantics import dispatch
from mllint.semantics.unknown_calls import has_tracked_data

_MAX_CALL_DEPTH = 40
_MAX_CALLS_PER_FUNCTION = 200  # within one outermost call; bounds exponential call trees
_MAX_SHORT_CALL_STEPS = 50  # up to this mean, calls that could hold a finding have no count limit


def enter_function(
    state: InterpreterState, function: UserFunction, call: LibraryCall, execute: Executor
) -> Value:
    """Return the result of `call`, which `execute` computes unless the call is skipped."""
    node = function.node
    if not state.frame.call_stack:
        state.call_counts.clear()
        state.function_steps.clear()
    elif node in [active_call.function.node for active_call in state.frame.call_stack]:
        return _skip_call(function, call)  # recursion: its body is being interpreted already
    if function.is_error_helper is not False and _only_reports_error(state, function, call):
        state.entered_functions[node] = function
        return None
    if limit := _count_call(state, function):
        # Read first: the reachability check can import a module, whose top-level calls reset the counters.
        has_step_budget = _has_step_budget(state, function)
        if limit in state.exceeded_limits or not _could_hold_finding(state, function, call):
            return _skip_call(function, call)
        if not has_step_budget:
            state.record_exceeded_limit(limit, call.site)
            return _skip_call(function, call)
    start_step = state.step_count
    result = execute_with_cache(state, function, call, execute)
    state.function_steps[node] = state.function_steps.get(node, 0) + state.step_count - start_step
    if (
        result is not None
        and node not in state.data_functions
        and has_tracked_data([result], 1)
        and not _is_untracked(result)
    ):
        state.data_functions.add(node)
    return result


@contextmanager
def apply_import_budget(state: InterpreterState) -> Iterator[None]:
    """Execute an import outside the enclosing loops, and exclude its steps from `MAX_STEPS`."""
    start_step = state.step_count
    with state.enter_frame(loops=()):
        yield
    if state.step_count < MAX_STEPS:
        state.step_count = start_step


def _skip_call(function: UserFunction, call: LibraryCall) -> Value:
    return dispatch.call_library_value(UNKNOWN, call.derive_call(function.name, call.args))


def _only_reports_error(state: InterpreterState, function: UserFunction, call: LibraryCall) -> bool:
    """Return whether `call` amounts to a `raise` statement, whose operand is not interpreted either."""
    if any(isinstance(value, HeapObject) for value in call.argument_values):
        return False
    if function.is_error_helper is None:
        function.is_error_helper = always_raises(function) and not can_reach_operation(
            state, [function], entry_path=function.block.path
        )
    return function.is_error_helper


def _count_call(state: InterpreterState, function: UserFunction) -> str | None:
    """Count one more call of `function`, and return a description of the limit that it exceeds, if any."""
    call_count = state.call_counts[function.node] = state.call_counts.get(function.node, 0) + 1
    if len(state.frame.call_stack) >= _MAX_CALL_DEPTH:
        return f"call depth exceeds the limit of {_MAX_CALL_DEPTH}"
    if call_count > _MAX_CALLS_PER_FUNCTION:
        return f"calls to `{function.name}` exceed the limit of {_MAX_CALLS_PER_FUNCTION} per top-level call"
    if state.step_count > MAX_STEPS and function.node in state.entered_functions:
        return f"the analysis exceeds the limit of {MAX_STEPS:,} steps"
    return None


def _could_hold_finding(state: InterpreterState, function: UserFunction, call: LibraryCall) -> bool:
    """Return whether `function` has returned data or can reach a modelled operation.

    This is false for a hashing or path utility, even if `call` passes it data.
    """
    return function.node in state.data_functions or can_reach_operation(
        state, [function, *call.argument_values], counts_data=False
    )


def _has_step_budget(state: InterpreterState, function: UserFunction) -> bool:
    """Return whether only the call count of `function` is exceeded, and its calls have been short."""
    return (
        state.function_steps.get(function.node, 0) < _MAX_SHORT_CALL_STEPS * state.call_counts[function.node]
        and len(state.frame.call_stack) < _MAX_CALL_DEPTH
        and state.step_count <= MAX_STEPS
    )


def _is_untracked(value: Value) -> bool:
    """Return whether `value` derives from an unmodelled call, such as the digest of a table."""
    return isinstance(value, DataReference) and any(
        operation.kind is RowOperationKind.UNKNOWN_TRANSFORM for operation in value.data.rows.get_operations()
    )
