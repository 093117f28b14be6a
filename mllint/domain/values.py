"""The abstract values of the interpreter. Constants represent themselves."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import lru_cache

from mllint.domain.data import AbstractData
from mllint.domain.linear_expressions import LinearExpression
from mllint.domain.sites import LoopExecution, sequence_counter
from mllint.domain.structs import FrozenStruct

type Constant = str | int | float | bool | None
type TupleKey = tuple[Value, ...]  # a tuple that was used as a dictionary key or a column name
type Value = (
    Constant
    | UnknownValue
    | LinearExpression
    | SymbolicString
    | ExternalName
    | LibraryMethod
    | SliceValue
    | UnionValue
    | ColumnExclusion
    | TupleKey
    | LazyImport
    | HeapObject
)
# A library model may return bare `AbstractData`, which `wrap_data` converts to a `Value`.
type HandlerResult = Value | AbstractData

MAX_CONTAINER_ITEMS = 300


class OptionString(str):
    """The default of a string option. See `mllint.domain.options`."""

    __slots__ = ()


class OptionInteger(int):
    __slots__ = ()


class OptionFloat(float):
    __slots__ = ()


_CONSTANT_TYPES = frozenset((type(None), str, int, float, bool, OptionString, OptionInteger, OptionFloat))


class UnknownValue:
    """A value that is not known, and is not data."""

    __slots__ = ()


UNKNOWN = UnknownValue()


class SymbolicString(FrozenStruct, frozen=True):
    """An unknown string. Equal keys denote equal strings, so it can be a column name."""

    key: Hashable


class ExternalName(FrozenStruct, frozen=True):
    """A name from a library, or from any module that is not the user's."""

    qualified_name: str
    package: str
    simple_name: str

    @staticmethod
    @lru_cache(maxsize=4096)
    def from_qualified_name(name: str) -> ExternalName:
        return ExternalName(name, name.partition(".")[0], name.rpartition(".")[2])


class LibraryMethod(FrozenStruct, frozen=True):
    """A method of a library value, not yet called."""

    receiver: Value
    name: str


class SliceValue(FrozenStruct, frozen=True):
    start: Value = None
    stop: Value = None
    step: Value = None


class UnionValue(FrozenStruct, frozen=True):
    """One of several objects, depending on a branch or a loop iteration."""

    members: tuple[Value, ...]


class ColumnExclusion(FrozenStruct, frozen=True):
    """The result of testing that a loop's column name is not in `names`."""

    names: frozenset[Value]


class HeapObject:
    """A mutable object. Its fields are written through `Heap.set_field`, so a branch can be rolled back."""

    def __init__(self) -> None:
        self.sequence_number = next(sequence_counter)


class DataReference(HeapObject):
    """A mutable reference to data. Aliases share it, and in-place writes replace its `data`."""

    name = ""  # the variable that it was last read from
    view_source: tuple[DataReference, Value] | None = None  # the reference and column that it views
    inferred_model: Value = None  # the model that an unknown value was inferred to be
    may_be_none = False  # on some path, a variable that holds it is None instead

    def __init__(self, data: AbstractData) -> None:
        self.sequence_number = next(sequence_counter)
        self.data = data

    def get_named_data(self) -> AbstractData:
        """Return `data`, named after the variable that this reference was last read from."""
        data = self.data
        return data.replace(name=self.name) if self.name and data.name != self.name else data


class SequenceValue(HeapObject):
    """A list, tuple, set or iterator. When `is_open`, `items` are only examples of what it holds."""

    name = ""
    sort_key_data: AbstractData | None = None  # what it was sorted by
    is_shape = False  # open, but the indices of its first items are known

    def __init__(
        self, items: tuple[Value, ...], is_open: bool = False, loops: tuple[LoopExecution, ...] = ()
    ) -> None:
        self.sequence_number = next(sequence_counter)
        self.items = items
        self.is_open = is_open
        self.loops = loops  # the loops that enclose its creation


class DictValue(HeapObject):
    """A dictionary. When `is_open`, it may have other keys too."""

    def __init__(self, entries: Mapping[Value, Value], is_open: bool = False) -> None:
        self.sequence_number = next(sequence_counter)
        self.entries = entries
        self.is_open = is_open


class Namespace(HeapObject):
    """A user-defined object that binds names: a scope, a module, a class or an instance."""

    def __init__(self) -> None:
        self.sequence_number = next(sequence_counter)
        self.names: dict[str, Value] = {}

    def has_member(self, name: str) -> bool:
        return name in self.names

    def is_instance_of(self, class_value: Value) -> bool | None:
        """Return the result of `isinstance(self, class_value)`, or None if it is unknown."""
        return None


class LazyImport:
    """A placeholder in a module's names for an import that runs when the name is first read."""

    def __init__(self, load: Callable[[], Value]) -> None:
        self._loader: Callable[[], Value] | None = load
        self._value: Value = UNKNOWN  # the result for a circular import

    def resolve_value(self) -> Value:
        if load := self._loader:
            self._loader = None
            self._value = load()
        return self._value


def resolve_lazy_import(value: Value) -> Value:
    return value.resolve_value() if type(value) is LazyImport else value


def get_contained_values(value: Value) -> Iterable[Value]:
    """Return the values in `value` if it is a sequence, a dictionary or a namespace."""
    if isinstance(value, SequenceValue):
        return value.items
    if isinstance(value, DictValue):
        return value.entries.values()
    return value.names.values() if isinstance(value, Namespace) else ()


def is_constant(value: Hashable) -> bool:
    return type(value) in _CONSTANT_TYPES


def to_equality_key(value: Value) -> Value:
    """Return a key for `value` that is equal for values that are known to be equal."""
    if isinstance(value, SequenceValue) and not value.is_open:
        return tuple(to_equality_key(item) for item in value.items if not isinstance(item, SequenceValue))
    return SymbolicString(object()) if value is UNKNOWN else value
