"""Joins of the abstract values from several control-flow paths."""

from collections.abc import Iterable
from functools import reduce

from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import FitEvent, LearnedState
from mllint.domain.heap import FieldValue, is_value_tuple
from mllint.domain.linear_expressions import LinearExpression, create_symbol
from mllint.domain.options import UnsetOption, to_option
from mllint.domain.order import ORIGINAL_ORDER
from mllint.domain.relations import CONTAINS, DISJOINT, SAME, WITHIN, compare_row_sets
from mllint.domain.rows import UNKNOWN_TRANSFORM, RowOperation, RowOperationKind, RowSet, RowSubkind
from mllint.domain.values import (
    MAX_CONTAINER_ITEMS,
    UNKNOWN,
    DataReference,
    DictValue,
    OptionFloat,
    OptionInteger,
    SequenceValue,
    SymbolicString,
    UnionValue,
    Value,
    is_constant,
)

MAX_UNION_MEMBERS = 8
_NUMERIC_TYPES = (int, float, OptionInteger, OptionFloat, LinearExpression)
_MAX_JOIN_DEPTH = 4  # containers may hold themselves


def join_all_values(values: Iterable[Value]) -> Value:
    distinct = list({id(value): value for value in values}.values())
    return reduce(join_values, distinct) if distinct else UNKNOWN


def join_values(first: Value, second: Value, depth: int = 0) -> Value:
    if first is second:
        return first
    is_first_scalar, is_second_scalar = _is_scalar(first), _is_scalar(second)
    if is_first_scalar and is_second_scalar:
        if first == second:
            return first
        numeric = type(first) in _NUMERIC_TYPES and type(second) in _NUMERIC_TYPES
        return create_symbol(object()) if numeric else UNKNOWN
    if is_first_scalar or is_second_scalar:
        scalar, value = (first, second) if is_first_scalar else (second, first)
        if type(value) is UnsetOption and isinstance(scalar, str) and scalar:
            return to_option(scalar)
        if (first is None or second is None) and isinstance(value, DataReference):
            value.may_be_none = True
        return value
    if isinstance(first, DataReference) and isinstance(second, DataReference):
        return first if first.data is second.data else DataReference(join_data(first.data, second.data))
    if isinstance(first, SequenceValue) and isinstance(second, SequenceValue):
        return _join_sequence_values(first, second, depth)
    if isinstance(first, DictValue) and isinstance(second, DictValue):
        entries = _join_dict_entries(dict(first.entries), dict(second.entries), depth)
        return DictValue(entries, first.is_open or second.is_open or len(entries) > len(first.entries))
    for candidate, other in ((first, second), (second, first)):
        if _is_uninformative(candidate):
            return other
    members = {id(member): member for value in (first, second) for member in get_union_members(value)}
    return UnionValue(tuple(members.values())[:MAX_UNION_MEMBERS])


def join_field(key: str, first: FieldValue, second: FieldValue) -> FieldValue:
    """Join two states of one field of a heap object."""
    if isinstance(first, AbstractData) and isinstance(second, AbstractData):
        return join_data(first, second)
    if isinstance(first, dict) and isinstance(second, dict):
        return _join_dict_entries(first, second, 0)
    if key == "items" and is_value_tuple(first) and is_value_tuple(second):
        return _join_elementwise(first, second, 0)
    if key == "is_open":
        return bool(first or second)
    return (
        second
        if first is None or (isinstance(first, (FitEvent, LearnedState)) and second is not None)
        else first
    )


def get_union_members(value: Value) -> tuple[Value, ...]:
    return value.members if isinstance(value, UnionValue) else (value,)


def join_data(first: AbstractData, second: AbstractData) -> AbstractData:
    """Join `first` and `second`, keeping the column lineages of both and the more processed row set."""
    if first is second:
        return first
    if not first.rows or (
        first.container_kind is ContainerKind.UNKNOWN
        and second.container_kind is not ContainerKind.UNKNOWN
        and second.rows
    ):
        first, second = second, first
    if not second.rows:
        return first.with_columns(first.columns.with_marks(second.lineage.marks))
    relation = compare_row_sets(first.rows, second.rows)
    if relation is CONTAINS or (
        relation is SAME and _count_row_operations(second.rows) > _count_row_operations(first.rows)
    ):
        first, second = second, first
    rows, role = first.rows, first.role
    if relation is DISJOINT:
        rows, role = _approximate_common_rows(first.rows, second.rows), None
    elif relation not in (SAME, CONTAINS, WITHIN):
        rows = rows.with_operations(UNKNOWN_TRANSFORM)
    order = first.order if first.order.token == second.order.token else ORIGINAL_ORDER
    columns = ColumnMap.join_alternatives([first.columns, second.columns])
    return first.replace(
        rows=rows, columns=columns, order=order, role=role, mask_operations=()
    ).merge_row_evidence(second)


def _approximate_common_rows(first: RowSet, second: RowSet) -> RowSet:
    """Return an unknown subset of the rows from which both `first` and `second` were derived."""
    shared = set(second.get_operations())
    subsets = (
        subset.replace(operations=tuple(operation for operation in subset.operations if operation in shared))
        for subset in first
    )
    common = RowSet(dict.fromkeys(subsets))
    covers_all_rows = all(
        operation.subkind is RowSubkind.BRANCH for operation in set(first.get_operations()) - shared
    )
    return (
        common
        if covers_all_rows
        else common.with_operations(RowOperation(RowOperationKind.SUBSET, (first, second)))
    )


def _count_row_operations(rows: RowSet) -> int:
    return sum(operation is not UNKNOWN_TRANSFORM for operation in rows.get_operations())


def _is_scalar(value: Value) -> bool:
    return value is UNKNOWN or is_constant(value) or isinstance(value, (LinearExpression, SymbolicString))


def _is_uninformative(value: Value) -> bool:
    if isinstance(value, DataReference):
        return value.data.container_kind is ContainerKind.UNKNOWN
    return isinstance(value, SequenceValue) and not value.items


def _join_sequence_values(first: SequenceValue, second: SequenceValue, depth: int) -> SequenceValue:
    is_open = first.is_open or second.is_open or len(first.items) != len(second.items)
    return SequenceValue(_join_elementwise(first.items, second.items, depth), is_open, first.loops)


def _join_elementwise(first: tuple[Value, ...], second: tuple[Value, ...], depth: int) -> tuple[Value, ...]:
    if depth > _MAX_JOIN_DEPTH:
        return first
    paired = tuple(join_values(a, b, depth + 1) for a, b in zip(first, second, strict=False))
    return (paired + first[len(paired) :] + second[len(paired) :])[:MAX_CONTAINER_ITEMS]


def _join_dict_entries(
    first: dict[Value, Value], second: dict[Value, Value], depth: int
) -> dict[Value, Value]:
    if depth > _MAX_JOIN_DEPTH:
        return first
    return first | {
        key: join_values(first.get(key, value), value, depth + 1) for key, value in second.items()
    }
