"""Subscript operations on data: resolves a key to rows and columns."""

import re

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import (
    PredictionEvent,
)
from mllint.domain.lineage import FlagMark
from mllint.domain.linear_expressions import LinearExpression
from mllint.domain.name_heuristics import (
    infer_role,
    is_feature_name,
    is_label_name,
    is_row_selector_name,
)
from mllint.domain.rows import UNKNOWN_TRANSFORM, RowOperationKind, RowSet
from mllint.domain.values import (
    UNKNOWN,
    DataReference,
    HandlerResult,
    SequenceValue,
    SliceValue,
    SymbolicString,
    Value,
    to_equality_key,
)
from mllint.semantics.coercion import to_data
from mllint.semantics.estimators.model_selection import record_model_selection
from mllint.semantics.tabular.cell_assignment import write_cells
from mllint.semantics.tabular.column_expressions import ColumnExpression
from mllint.semantics.tabular.column_selection import FULL_SLICE, select_columns
from mllint.semantics.tabular.row_evidence import is_unknown_data
from mllint.semantics.tabular.row_selection import select_rows, select_single_row

_MAX_CHANNEL_INDEX = 32
_PERIOD_PATTERN = re.compile(r"[12]\d{3}(-\d\d)?")


class MultiAxisKey(SequenceValue):
    """A subscript key with one index per axis, as in `data[rows, columns]`."""


class LocIndexer(LibraryObject):
    """The `.loc` or `.iloc` indexer of `reference`."""

    def __init__(self, reference: DataReference, is_positional: bool) -> None:
        super().__init__()
        self.reference = reference
        self.is_positional = is_positional

    def get_item(self, key: Value, call: LibraryCall) -> HandlerResult:
        rows, columns = _split_subscript_key(key)
        data = (
            widen_entry(self.reference.get_named_data())
            if isinstance(key, MultiAxisKey)
            else self.reference.get_named_data()
        )
        if not data.rows and not isinstance(key, MultiAxisKey):
            return _index_summary(data, key, call)
        if isinstance(rows, str) and (role := infer_role(rows)):
            role_subsets = [subset for subset in data.rows if subset.origin.role is role]
            if role_subsets:
                return data.replace(rows=RowSet(role_subsets), role=None)
        if isinstance(rows, DataReference) and not rows.data.rows and not data.rows:
            return _index_summary(data, rows, call)
        return select_columns(select_rows(data, rows, call), columns, call, self.is_positional)

    def set_item(self, key: Value, value: Value, call: LibraryCall) -> None:
        rows, columns = _split_subscript_key(key)
        write_cells(self.reference, rows, columns, value, call, self.is_positional)


def widen_entry(data: AbstractData) -> AbstractData:
    """Widen `data`, a field of an unknown object, to unknown columns: its use shows that it is a table."""
    if data.container_kind is not ContainerKind.UNKNOWN or not data.columns.single_lineage or not data.rows:
        return data
    # The field identifies the table, so that two selections of one name give the same column.
    return data.with_columns(
        ColumnMap({}, data.columns.mix_columns().unnamed_lineage, source_table=data.columns, is_exact=False)
    )


def get_data_item(reference: DataReference, key: Value, call: LibraryCall) -> HandlerResult:
    data = reference.get_named_data()
    if isinstance(key, (str, SymbolicString, SequenceValue)):
        data = widen_entry(data)
    if isinstance(key, ColumnExpression):
        key = key.evaluate_on_table(reference, call)
    if (
        isinstance(key, str)
        and data.rows
        and data.container_kind is not ContainerKind.TABLE
        and (role := infer_role(key))
    ):
        # `data` is an archive, dictionary or object that contains the subsets of a split.
        origin = data.rows[0].origin
        container_kind = ContainerKind.UNKNOWN if origin.is_assumed else ContainerKind.ARRAY
        # Each entry of an outer dictionary has its own split, unless the entries are features and labels.
        entry = reference.data.column_name
        if isinstance(entry, str) and (is_feature_name(entry) or is_label_name(entry)):
            entry = None
        split_part = call.execution_context.create_data(
            key, call.site, container_kind, role, key=(origin, role, entry)
        )
        split_part.rows[0].origin.is_hugging_face = origin.is_hugging_face
        return split_part.with_columns(
            call.execution_context.create_data(key, call.site, key=(origin, key)).columns
        )
    if not data.rows and not isinstance(key, MultiAxisKey):
        return _index_summary(data, key, call)
    if data.container_kind is ContainerKind.PREDICTION_STACK and isinstance(key, (int, LinearExpression)):
        return data.replace(container_kind=ContainerKind.ARRAY)
    if isinstance(key, MultiAxisKey):
        rows, columns = _split_subscript_key(key)
        if data.rows.has_operation(RowOperationKind.SINGLE_ROW) or (
            isinstance(columns, SliceValue) and isinstance(columns.start, LinearExpression)
        ):
            return _index_within_sample(data, rows, call)
        if len(key.items) > 2 and isinstance(columns, SliceValue) and columns != FULL_SLICE:
            # In an array of sequences or images, axis 1 indexes time steps or pixels, not columns.
            return _index_within_sample(select_rows(data, rows, call), FULL_SLICE, call)
        selected = select_columns(select_rows(data, rows, call), columns, call, by_position=True)
        if any(isinstance(axis_key, DataReference) or axis_key is UNKNOWN for axis_key in key.items[2:]):
            return selected.widen_data()  # the sample axis is not axis 0
        if rows == FULL_SLICE and any(map(_may_slice_samples, key.items[2:])):
            selected = selected.with_row_operations(UNKNOWN_TRANSFORM)
        return (
            selected
            if all(axis_key == FULL_SLICE for axis_key in key.items[2:])
            else _index_within_sample(selected, FULL_SLICE, call)
        )
    if not _is_column_selector(data, key):
        return select_rows(data, key, call)
    by_position = data.container_kind is not ContainerKind.TABLE or data.rows.has_operation(
        RowOperationKind.SINGLE_ROW
    )
    result = DataReference(select_columns(data, key, call, by_position))
    if result.data.columns.single_lineage:
        result.view_source = reference, result.data.column_name
    return result


def set_data_item(reference: DataReference, key: Value, value: Value, call: LibraryCall) -> None:
    if isinstance(key, MultiAxisKey):
        write_cells(reference, *_split_subscript_key(key), value, call, by_position=True)
    elif _is_column_selector(reference.data, key) or (
        not reference.data.rows and isinstance(key, (str, SymbolicString))
    ):
        write_cells(reference, FULL_SLICE, key, value, call, by_position=False)
    else:
        write_cells(reference, key, FULL_SLICE, value, call, by_position=True)


def _is_column_selector(data: AbstractData, key: Value) -> bool:
    if isinstance(key, (str, SymbolicString)):
        return not (
            data.order.is_sorted_by_time
            and data.has_explicit_index
            and isinstance(key, str)
            and _PERIOD_PATTERN.fullmatch(key)
        )
    if data.rows.has_operation(RowOperationKind.SINGLE_ROW):
        return isinstance(key, (int, SliceValue))
    if isinstance(key, DataReference):
        if not is_unknown_data(key.data):
            return not key.data.rows and data.container_kind is ContainerKind.TABLE
        return (
            data.container_kind in (ContainerKind.TABLE, ContainerKind.UNKNOWN)
            and not key.data.mask_operations
            and not is_row_selector_name(key.name)
        )
    if data.container_kind is ContainerKind.UNKNOWN:
        return isinstance(key, SequenceValue) and not any(
            isinstance(item, (int, DataReference)) for item in key.items
        )
    is_table = data.container_kind is ContainerKind.TABLE and not (
        data.columns.single_lineage and isinstance(key, (int, LinearExpression))
    )
    return is_table and not isinstance(key, SliceValue)


def _may_slice_samples(key: Value) -> bool:
    """Return whether `key`, on a trailing axis, is a slice with a bound too large for a channel index."""
    return isinstance(key, SliceValue) and any(
        isinstance(bound, LinearExpression) or (isinstance(bound, int) and abs(bound) > _MAX_CHANNEL_INDEX)
        for bound in (key.start, key.stop)
    )


def _split_subscript_key(key: Value) -> tuple[Value, Value]:
    return (
        (key.items[0], key.items[1])
        if isinstance(key, MultiAxisKey) and len(key.items) > 1
        else (key, FULL_SLICE)
    )


def _index_within_sample(data: AbstractData, rows: Value, call: LibraryCall) -> AbstractData:
    """Return the result of indexing within a sample of `data`: a trailing axis or an image patch."""
    selected_rows = (
        data
        if data.rows.has_operation(RowOperationKind.SINGLE_ROW) or rows == FULL_SLICE
        else select_single_row(data, to_equality_key(rows))
    )
    return selected_rows.with_columns(data.columns.mix_columns())


def _index_summary(data: AbstractData, key: Value, call: LibraryCall) -> AbstractData:
    if key in (0, -1) and FlagMark.RANKED in data.lineage.marks:
        record_model_selection(data, call, "selecting the top-ranked entry")
    if isinstance(key, str) and not data.columns.single_lineage:
        return select_columns(data, key, call)
    indexer = to_data(key, call)
    if indexer and not indexer.mask_operations and next(indexer.iter_marks(PredictionEvent), None):
        return indexer  # predicted class indices are mapped to class names
    if indexer is None or indexer.rows:
        return data
    return (
        indexer.with_marks(*data.lineage.marks)
        if indexer.columns.single_lineage
        else data.with_marks(*indexer.lineage.marks)
    )
