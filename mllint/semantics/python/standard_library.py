"""The functions of `collections`, `copy`, `functools` and similar modules that data passes through."""

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.sites import LoopExecution
from mllint.domain.values import (
    UNKNOWN,
    DataReference,
    HandlerResult,
    Namespace,
    SequenceValue,
    SymbolicString,
    Value,
    is_constant,
)
from mllint.semantics.coercion import to_data
from mllint.semantics.python.iteration import get_known_items, get_loop_element
from mllint.semantics.registry import register_function
from mllint.semantics.tabular.aggregation import handle_reduction
from mllint.semantics.unknown_calls import handle_unknown_call


@register_function("copy", "copy deepcopy")
def _handle_copy(call: LibraryCall) -> HandlerResult:
    value = call.get_argument(0)
    if isinstance(value, DataReference):
        return value.get_named_data()
    return (
        call.execution_context.invoke_method(value, "__deepcopy__", (), call.site)
        if not is_constant(value)
        else value
    )


@register_function("io", "StringIO BytesIO")
def _handle_buffer(call: LibraryCall) -> HandlerResult:
    """A buffer of a serialised table stands for that text, which readers look up."""
    content = call.get_argument(0)
    return content if isinstance(content, SymbolicString) else handle_unknown_call(call.name, call)


@register_function("itertools", "product")
def _handle_product(call: LibraryCall) -> Value:
    return SequenceValue(
        (SequenceValue(tuple(get_loop_element(part, LoopExecution(), call) for part in call.args)),),
        is_open=True,
    )


@register_function("collections", "Counter")
def _handle_counter(call: LibraryCall) -> HandlerResult:
    data = to_data(call.get_argument(0), call)
    return handle_reduction(data, call.derive_call("value_counts", (), {})) if data else UNKNOWN


@register_function("functools", "reduce")
def _handle_functools_reduce(call: LibraryCall) -> Value:
    items = list(
        get_known_items(call.get_argument(1))
        or [get_loop_element(call.get_argument(1), LoopExecution(), call)]
    )
    result = call.args[2] if len(call.args) > 2 else items.pop(0)
    for item in items:
        result = call.execution_context.invoke_callable(call.get_argument(0), [result, item], call.site)
    return result


class PartialFunction(LibraryObject):
    def __init__(self, call: LibraryCall) -> None:
        super().__init__()
        self.args, self.kwargs = call.args, call.kwargs

    def invoke(self, call: LibraryCall) -> Value:
        arguments = [*self.args[1:], *call.args]
        return call.execution_context.invoke_callable(
            self.args[0], arguments, call.site, {**self.kwargs, **call.kwargs}
        )


@register_function("functools", "partial")
@register_function("joblib", "delayed")
def _handle_partial(call: LibraryCall) -> Value:
    return PartialFunction(call) if call.args else UNKNOWN


@register_function("types argparse", "SimpleNamespace Namespace")
def _handle_namespace(call: LibraryCall) -> Value:
    namespace = Namespace()
    namespace.names.update(call.kwargs)
    return namespace
