"""A heap with checkpoints and rollback, so that each arm of a branch starts from the same state."""

from collections.abc import Callable, Mapping
from typing import Any, TypeIs

from mllint.domain.data import AbstractData
from mllint.domain.events import Event
from mllint.domain.sites import LoopExecution, sequence_counter
from mllint.domain.values import HeapObject, Namespace, Value

ABSENT = sentinel("ABSENT")

# The state that a field of a heap object can contain, but a variable cannot.
type FieldState = (
    AbstractData
    | Event
    | Mapping[str, Value]
    | Mapping[Value, Value]
    | frozenset[Value]
    | tuple[LoopExecution, ...]
)
type FieldValue = Value | FieldState


# An object, its store, a key in that, and the value.
type HeapChange = tuple[HeapObject, dict[str, Any], str, FieldValue | ABSENT]
type HeapChanges = dict[tuple[int, str], HeapChange]


def is_value(value: FieldValue) -> TypeIs[Value]:
    return not isinstance(value, (AbstractData, Event, dict, frozenset, tuple)) or is_value_tuple(value)


def is_value_tuple(value: FieldValue) -> TypeIs[tuple[Value, ...]]:
    return isinstance(value, tuple) and not (value and isinstance(value[0], LoopExecution))


class Heap:
    def __init__(self) -> None:
        # Objects created later need no rollback, because the other arms cannot reference them.
        self._checkpoint_sequence_number = -1
        self._undo_log: HeapChanges = {}
        self._checkpoint_stack: list[tuple[int, HeapChanges]] = []
        self.bind_listeners: dict[Namespace, Callable[[str], None]] = {}  # called before a name is bound

    def set_field(self, owner: HeapObject, field: str, value: FieldValue) -> None:
        self.write_entry(owner, owner.__dict__, field, value)

    def bind_name(self, owner: Namespace, name: str, value: Value) -> None:
        if owner in self.bind_listeners:
            self.bind_listeners[owner](name)
        if owner.sequence_number < self._checkpoint_sequence_number:
            self.write_entry(owner, owner.names, name, value)
        else:
            owner.names[name] = value

    def bind_names(self, owner: Namespace, values: Mapping[str, Value]) -> None:
        if owner.sequence_number < self._checkpoint_sequence_number or owner in self.bind_listeners:
            for name, value in values.items():
                self.bind_name(owner, name, value)
        else:
            owner.names.update(values)

    def write_entry(self, owner: HeapObject, store: dict[str, Any], key: str, value: FieldValue) -> None:
        if (
            owner.sequence_number < self._checkpoint_sequence_number
            and (id(store), key) not in self._undo_log
        ):
            self._undo_log[id(store), key] = owner, store, key, store.get(key, ABSENT)
        store[key] = value

    def push_checkpoint(self) -> None:
        self._checkpoint_stack.append((self._checkpoint_sequence_number, self._undo_log))
        self._checkpoint_sequence_number, self._undo_log = next(sequence_counter), {}

    def rollback_checkpoint(self) -> HeapChanges:
        """Restore the state at the latest `push_checkpoint`, and return the changes made since then."""
        changes = {}
        for location, (owner, store, key, old) in self._undo_log.items():
            changes[location] = owner, store, key, store[key]
            if old is ABSENT:
                del store[key]
            else:
                store[key] = old
        self._checkpoint_sequence_number, self._undo_log = self._checkpoint_stack.pop()
        return changes
