"""What the adapters share: decorated task functions, and queries on their signatures."""

from collections.abc import Callable, Mapping, Sequence

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.values import (
    DictValue,
    HandlerResult,
    LibraryMethod,
    SequenceValue,
    Value,
)
from mllint.frameworks.graph import NativeFunction
from mllint.interpreter.interpreter import Interpreter
from mllint.interpreter.objects import UserClass, UserFunction, UserInstance
from mllint.semantics.tabular.file_io import snapshot_value
from mllint.syntax import nodes as cst


class Task(LibraryObject):
    """A function that a framework has decorated. Calling it runs the function on copies of its arguments."""

    function_attributes: tuple[str, ...] = ()  # those that return the undecorated function
    configuration_methods: tuple[str, ...] = ()  # those that return an equivalent task

    def __init__(self, function: UserFunction, options: Mapping[str, Value]) -> None:
        super().__init__()
        self.function = function
        self.options = options

    def invoke(self, call: LibraryCall) -> Value:
        args = [snapshot_value(value, call) for value in call.args]
        kwargs = {name: snapshot_value(value, call) for name, value in call.kwargs.items()}
        return call.execution_context.invoke_callable(self.function, args, call.site, kwargs)

    def get_attribute(self, call: LibraryCall) -> HandlerResult:
        return self.function if call.name in self.function_attributes else LibraryMethod(self, call.name)

    def call_method(self, call: LibraryCall) -> HandlerResult:
        if call.name in self.function_attributes:
            return call.execution_context.invoke_callable(self.function, call.args, call.site, call.kwargs)
        return self if call.name in self.configuration_methods else super().call_method(call)


def decorate_function(
    call: LibraryCall, create_task: Callable[[UserFunction, Mapping[str, Value]], Task]
) -> Value:
    """Evaluate `decorator(function)`, or `decorator(**options)`, which returns a decorator."""
    function = call.get_argument(0)
    if not isinstance(function, UserFunction):
        return NativeFunction(
            lambda inner: decorate_function(inner.derive_call("", inner.args, call.kwargs), create_task)
        )
    # An instance, so that reachability follows the task to its function.
    instance = UserInstance(UserClass(function.name, (), function.closure.module))
    instance.names["__wrapped__"] = function
    instance.library_base = create_task(function, call.kwargs)
    return instance


def get_state(call: LibraryCall) -> Interpreter:
    assert isinstance(call.execution_context, Interpreter)
    return call.execution_context


def list_parameters(function: UserFunction) -> dict[str, cst.Param]:
    params = function.node.params
    return {
        param.name.value: param for param in (*params.posonly_params, *params.params, *params.kwonly_params)
    }


def list_items(value: Value) -> Sequence[Value]:
    """Return the items of the sequence `value`, or else `value` alone. None has no items."""
    return value.items if isinstance(value, SequenceValue) else () if value is None else (value,)


def get_named_entries(value: Value) -> dict[str, Value]:
    """Return the entries of the dictionary `value` whose keys are known strings."""
    entries = value.entries if isinstance(value, DictValue) else {}
    return {key: item for key, item in entries.items() if isinstance(key, str)}
