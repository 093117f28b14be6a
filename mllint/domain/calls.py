"""The call object that library models receive, and the base class of library objects."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from mllint.domain.data import AbstractData
from mllint.domain.execution_context import NO_KEYWORDS, ExecutionContext
from mllint.domain.sites import LoopExecution, Site
from mllint.domain.values import (
    UNKNOWN,
    HandlerResult,
    HeapObject,
    LibraryMethod,
    SequenceValue,
    Value,
    is_constant,
)


class LibraryCall(Struct, eq=False):
    execution_context: ExecutionContext
    site: Site
    name: str = ""  # of the function or method
    args: Sequence[Value] = ()
    kwargs: Mapping[str, Value] = NO_KEYWORDS  # the key "**" stands for keywords that could not be read

    def get_argument(self, position: int | None, *keywords: str, default: Value = None) -> Value:
        if position is not None and position < len(self.args):
            return self.args[position]
        for keyword in keywords:
            if keyword in self.kwargs:
                return self.kwargs[keyword]
        return default

    def get_boolean_argument(self, keyword: str, default: bool, position: int | None = None) -> bool | None:
        """Return the truth value of the argument `keyword`, or None if it is not a constant."""
        value = self.get_argument(position, keyword, default=UNKNOWN if "**" in self.kwargs else default)
        return bool(value) if is_constant(value) else None

    def derive_call(
        self, name: str, args: Sequence[Value], kwargs: Mapping[str, Value] | None = None
    ) -> LibraryCall:
        """Return a call to `name` at the same site. `kwargs` defaults to the keywords of this call."""
        return LibraryCall(
            self.execution_context, self.site, name, args, self.kwargs if kwargs is None else kwargs
        )

    @property
    def argument_values(self) -> list[Value]:
        return [*self.args, *self.kwargs.values()]


class LibrarySequence(SequenceValue):
    """A library's subclass of `list`: the items of `sequence`, with further `attributes` or methods."""

    def __init__(self, sequence: SequenceValue, attributes: Mapping[str, Value]) -> None:
        super().__init__(sequence.items, sequence.is_open, sequence.loops)
        self.attributes = attributes


class LibraryObject(HeapObject):
    """Base class of modelled library objects. A subclass overrides the operations that it supports."""

    name = ""  # the variable that it was last read from

    def get_attribute(self, call: LibraryCall) -> HandlerResult:
        return LibraryMethod(self, call.name)

    def call_method(self, call: LibraryCall) -> HandlerResult:
        return UNKNOWN

    def invoke(self, call: LibraryCall) -> HandlerResult:
        return UNKNOWN

    def get_item(self, key: Value, call: LibraryCall) -> HandlerResult:
        return UNKNOWN

    def set_item(self, key: Value, value: Value, call: LibraryCall) -> None:
        return

    def get_loop_element(self, loop: LoopExecution, call: LibraryCall) -> HandlerResult:
        """Return the value that one iteration of `loop` over this object yields."""
        return UNKNOWN

    def mark_as_per_iteration(self, call: LibraryCall) -> None:
        """Record that a loop index selected this object from a list, so it differs in each iteration."""

    def apply_operator(self, symbol: str, left: Value, right: Value) -> Value:
        """Return `left <symbol> right`, where this object is an operand, or None if it is not overloaded."""
        return None

    def to_data(self) -> AbstractData | None:
        return None
