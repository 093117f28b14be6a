"""Transfer functions of iteration and unpacking."""

from collections.abc import Sequence

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import PredictionEvent
from mllint.domain.joins import join_all_values
from mllint.domain.linear_expressions import InductionVariable, add_linear, create_symbol
from mllint.domain.name_heuristics import infer_role
from mllint.domain.rows import BATCHING, RowOperationKind
from mllint.domain.sites import LoopExecution
from mllint.domain.values import (
    UNKNOWN,
    DataReference,
    DictValue,
    Namespace,
    SequenceValue,
    SliceValue,
    SymbolicString,
    UnionValue,
    Value,
)
from mllint.semantics.coercion import to_data, to_numeric_value, wrap_data
from mllint.semantics.tabular.column_selection import SymbolicColumnName
from mllint.semantics.tabular.row_evidence import is_unknown_data
from mllint.semantics.tabular.row_selection import select_loop_row

MAX_UNROLLED_ITEMS = 40
MAX_UNROLLED_RANGE = 12


class RangeValue(LibraryObject):
    def __init__(self, start: Value, stop: Value, step: Value) -> None:
        super().__init__()
        self.start, self.stop, self.step = start, stop, step

    def get_known_items(self) -> Sequence[Value] | None:
        if not (isinstance(self.start, int) and isinstance(self.stop, int) and isinstance(self.step, int)):
            return None
        numbers = range(self.start, self.stop, self.step or 1)[: MAX_UNROLLED_RANGE + 1]
        return numbers if len(numbers) <= MAX_UNROLLED_RANGE else None

    def get_loop_element(self, loop: LoopExecution, call: LibraryCall) -> Value:
        loop.iterated_data = loop.iterated_data or self.row_indices
        # Counters are positive, so a range of negative numbers counts down from zero.
        is_negative = isinstance(self.start, int) and self.start < 0
        index = create_symbol(
            InductionVariable(
                loop,
                to_numeric_value(self.step),
                None,
                (to_numeric_value(self.start), to_numeric_value(self.stop)),
            )
        )
        if is_negative and isinstance(self.stop, int) and self.stop <= 0:
            return add_linear(0, index, -1)
        return add_linear(index, self.start) if is_negative and isinstance(self.start, int) else index

    def get_item(self, key: Value, call: LibraryCall) -> Value:
        is_strided = isinstance(key, SliceValue) and key.start is None and key.stop is None and self.step == 1
        if not (isinstance(key, SliceValue) and is_strided) or (isinstance(key.step, int) and key.step < 0):
            return UNKNOWN
        return self if key.step is None else RangeValue(self.start, self.stop, key.step)

    def to_data(self) -> AbstractData | None:
        return self.row_indices

    row_indices: AbstractData | None = None


class ZipValue(LibraryObject):
    """`zip`, and `enumerate` as a zip with a counter."""

    def __init__(self, iterables: Sequence[Value], enumerate_start: int | None = None) -> None:
        super().__init__()
        self.iterables = iterables
        self.enumerate_start = enumerate_start

    def get_known_items(self) -> Sequence[Value] | None:
        columns = [get_known_items(part) for part in self.iterables]
        if any(column is None for column in columns):
            return None
        if self.enumerate_start is not None:
            columns.insert(0, range(self.enumerate_start, self.enumerate_start + MAX_UNROLLED_ITEMS))
        return [
            SequenceValue(members) for members in zip(*(column or () for column in columns), strict=False)
        ]

    def get_loop_element(self, loop: LoopExecution, call: LibraryCall) -> Value:
        members = tuple(get_loop_element(part, loop, call) for part in self.iterables)
        return SequenceValue(
            members if self.enumerate_start is None else (create_symbol(InductionVariable(loop)), *members)
        )


def get_known_items(value: Value) -> Sequence[Value] | None:
    """Return the items of `value` if all are known and their count permits unrolling."""
    if isinstance(value, SequenceValue):
        return None if value.is_open or len(value.items) > MAX_UNROLLED_ITEMS else value.items
    if isinstance(value, DictValue):
        return None if value.is_open or len(value.entries) > MAX_UNROLLED_ITEMS else list(value.entries)
    return value.get_known_items() if isinstance(value, (RangeValue, ZipValue)) else None


def get_loop_element(value: Value, loop: LoopExecution, call: LibraryCall) -> Value:
    if isinstance(value, LibraryObject):
        return wrap_data(value.get_loop_element(loop, call))
    if isinstance(value, UnionValue):
        return join_all_values(get_loop_element(member, loop, call) for member in value.members)
    if isinstance(value, SequenceValue):
        return _rebind_sample_to_loop(_widen_constant(join_all_values(value.items)), loop)
    if isinstance(value, DictValue):
        return _widen_constant(join_all_values(value.entries))
    data = to_data(value, call)
    if data is None:
        return UNKNOWN
    if isinstance(value, Namespace):
        return DataReference(data.with_row_operations(BATCHING).replace(container_kind=ContainerKind.UNKNOWN))
    if (
        data.container_kind is ContainerKind.TABLE
        and not data.columns.single_lineage
        and not data.rows.has_operation(RowOperationKind.SINGLE_ROW)
    ):
        return SymbolicColumnName(loop)
    return DataReference(select_loop_row(data, loop))


def _rebind_sample_to_loop(element: Value, loop: LoopExecution, depth: int = 0) -> Value:
    """Rebind `element`, a sample that an earlier loop appended, to the iterations of `loop`."""
    if isinstance(element, DataReference) and element.data.rows.is_single_sample:
        return DataReference(select_loop_row(element.data, loop))
    if isinstance(element, SequenceValue) and not element.is_open and not depth:
        return SequenceValue(
            tuple(_rebind_sample_to_loop(item, loop, 1) for item in element.items), loops=element.loops
        )
    return element


def _widen_constant(element: Value) -> Value:
    """Replace a constant `element` by a symbol, because other iterations may yield other values."""
    if isinstance(element, str) or element is UNKNOWN:
        return SymbolicString(object())
    return create_symbol(object()) if isinstance(element, (int, float)) else element


def unpack_unknown_sequence(value: Value, names: Sequence[str], call: LibraryCall) -> Sequence[Value]:
    """Return one value for each of `names` when the items of `value` are unknown."""
    if isinstance(value, SequenceValue) and value.is_shape:
        return [*value.items, *[UNKNOWN] * len(names)][: len(names)]
    if not isinstance(value, DataReference):
        return [get_loop_element(value, LoopExecution(), call) for _ in names]
    data = value.get_named_data()
    is_sample = data.rows.has_operation(RowOperationKind.SINGLE_ROW) or data.rows.has_operation(
        RowOperationKind.BATCHED
    )
    if not data.rows or next(data.iter_marks(PredictionEvent), None):
        return [DataReference(data) for _ in names]
    if is_sample:
        return [DataReference(data.with_columns(data.columns.widen_columns())) for _ in names]
    if is_unknown_data(data) and not data.rows[0].operations:
        return [_create_unpacked_reference(name, data, call) for name in names]
    return [DataReference(data.widen_data()) for _ in names]


def _create_unpacked_reference(name: str, source: AbstractData, call: LibraryCall) -> DataReference:
    """Return the reference for the target `name`. Targets whose names imply one role share rows."""
    role = infer_role(name)
    rows = call.execution_context.create_data(name, call.site, role=role, key=(source.rows, role or name))
    return DataReference(rows.with_columns(call.execution_context.create_data(name, call.site).columns))
