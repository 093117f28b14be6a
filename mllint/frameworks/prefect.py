"""Prefect. A flow is ordinary Python, so a task runs when it is called, submitted or mapped."""

from collections.abc import Sequence

from mllint.domain.calls import LibraryCall, LibraryObject, LibrarySequence
from mllint.domain.values import UNKNOWN, DictValue, ExternalName, HandlerResult, SequenceValue, Value
from mllint.frameworks.graph import NativeFunction
from mllint.frameworks.tasks import Task, decorate_function, list_items
from mllint.semantics.dispatch import call_external

_SCHEDULING_KEYWORDS = ("wait_for", "return_state")
_MAX_ARGUMENT_DEPTH = 3


class Future(LibraryObject):
    """A future or a state, whose `result()` is `value`."""

    def __init__(self, value: Value) -> None:
        super().__init__()
        self.value = value

    def call_method(self, call: LibraryCall) -> Value:
        return self.value if call.name == "result" else UNKNOWN


class Unmapped(Future):
    """An argument of `map` that each call receives whole."""


class PrefectTask(Task):
    function_attributes = ("fn",)
    configuration_methods = ("with_options",)

    def invoke(self, call: LibraryCall) -> Value:
        result = self._run_function(call)
        return Future(result) if call.kwargs.get("return_state") is True else result

    def call_method(self, call: LibraryCall) -> HandlerResult:
        if call.name in ("submit", "delay"):
            return Future(self._run_function(call))
        return self._map_arguments(call) if call.name == "map" else super().call_method(call)

    def _run_function(self, call: LibraryCall) -> Value:
        args = [_resolve_futures(value) for value in call.args]
        kwargs = {
            name: _resolve_futures(value)
            for name, value in call.kwargs.items()
            if name not in _SCHEDULING_KEYWORDS
        }
        return call.execution_context.invoke_callable(self.function, args, call.site, kwargs)

    def _map_arguments(self, call: LibraryCall) -> Value:
        """Submit the task once for each item of the iterable arguments, which are zipped."""
        arguments: dict[int | str, Value] = dict([*enumerate(call.args), *call.kwargs.items()])
        iterables = {
            key: _resolve_futures(value)
            for key, value in arguments.items()
            if key not in _SCHEDULING_KEYWORDS and _is_mapped(value)
        }

        def submit_items(item_call: LibraryCall) -> Value:
            items: Sequence[Value] = list_items(item_call.args[0])
            bound = arguments | dict(zip(iterables, items, strict=False))
            args = [value for key, value in bound.items() if isinstance(key, int)]
            kwargs = {key: value for key, value in bound.items() if isinstance(key, str)}
            return Future(self._run_function(call.derive_call("", args, kwargs)))

        zip_call = call.derive_call("zip", list(iterables.values()), {})
        rows = call_external(ExternalName.from_qualified_name("builtins.zip"), zip_call)
        futures = call.execution_context.map_items(NativeFunction(submit_items), rows, call.site)
        assert isinstance(futures, SequenceValue)
        return LibrarySequence(futures, {"result": NativeFunction(lambda _: _resolve_futures(futures))})


def _is_mapped(value: Value) -> bool:
    return not isinstance(value, Unmapped) and not isinstance(
        _resolve_futures(value), str | int | float | None
    )


def _resolve_futures(value: Value, depth: int = 0) -> Value:
    """Return `value` with each future replaced by its result. A container without futures is not copied."""
    if isinstance(value, Future):
        return _resolve_futures(value.value, depth + 1)
    if isinstance(value, SequenceValue) and depth < _MAX_ARGUMENT_DEPTH:
        items = tuple(_resolve_futures(item, depth + 1) for item in value.items)
        return value if items == value.items else SequenceValue(items, value.is_open, value.loops)
    if isinstance(value, DictValue) and depth < _MAX_ARGUMENT_DEPTH:
        entries = {key: _resolve_futures(item, depth + 1) for key, item in value.entries.items()}
        return value if entries == value.entries else DictValue(entries, value.is_open)
    return value


def handle_call(source: ExternalName, call: LibraryCall) -> Value:
    if source.simple_name in ("task", "flow", "materialize"):
        return decorate_function(call, PrefectTask)
    if source.simple_name == "unmapped":
        return Unmapped(call.get_argument(0))
    return call.get_argument(0) if source.simple_name == "allow_failure" else None
