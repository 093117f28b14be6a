"""Reading and writing the attributes of tables and arrays."""

from mllint.domain.calls import LibraryCall
from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import LearnedState
from mllint.domain.lineage import UNKNOWN_DEPENDENCY, Lineage
from mllint.domain.linear_expressions import create_symbol
from mllint.domain.values import (
    UNKNOWN,
    DataReference,
    HandlerResult,
    LibraryMethod,
    SequenceValue,
    Value,
)
from mllint.semantics.coercion import to_column_names
from mllint.semantics.tabular.column_selection import get_column_labels
from mllint.semantics.tabular.elementwise import (
    write_in_place,
)
from mllint.semantics.tabular.indexing import LocIndexer, get_data_item, set_data_item, widen_entry
from mllint.semantics.tabular.methods import handle_to_numpy
from mllint.semantics.tabular.time_series import (
    CALENDAR_FIELDS,
    extract_calendar_field,
)
from mllint.semantics.tabular.transposition import transpose_data

_PASSTHROUGH_ATTRIBUTES = {"real", "dt", "str", "cat", "na", "rdd"}
_METADATA_ATTRIBUTES = {
    "dtype",
    "dtypes",
    "ndim",
    "empty",
    "name",
    "plot",
    "style",
    "device",
    "nbytes",
    "schema",
}


def get_data_attribute(reference: DataReference, call: LibraryCall) -> HandlerResult:
    name, data = call.name, reference.get_named_data()
    if name in ("loc", "at", "iloc", "iat", "ix"):
        return LocIndexer(reference, is_positional=name in ("iloc", "iat"))
    if name == "values":
        return handle_to_numpy(data, call)
    if name == "shape":
        shape = SequenceValue(
            (data.rows.row_count if data.rows else UNKNOWN, create_symbol((data.columns, 1))), is_open=True
        )
        shape.is_shape = True
        return shape
    if name in ("size", "height") and data.rows and data.container_kind is not ContainerKind.TABLE:
        return data.rows.row_count
    if name == "index":
        return get_row_index(data)
    if name == "columns":
        return get_column_labels(data)
    if name == "T" and data.container_kind is ContainerKind.PREDICTION_STACK:
        return data.replace(container_kind=ContainerKind.ARRAY)
    if name == "T":
        is_matrix = (
            data.container_kind is not ContainerKind.UNKNOWN
            and not data.columns.single_lineage
            and not data.rows.is_single_sample
        )
        return transpose_data(data.widen_data() if is_matrix else data, call)
    if (
        name in CALENDAR_FIELDS
        and data.columns.single_lineage
        and data.container_kind is not ContainerKind.UNKNOWN
    ):
        return extract_calendar_field(data, name)
    if name in _PASSTHROUGH_ATTRIBUTES or (name == "data" and data.container_kind is ContainerKind.ARRAY):
        return data
    if name in _METADATA_ATTRIBUTES:
        return UNKNOWN
    if name == "write":
        return LibraryMethod(reference, name)
    return data if widen_entry(data).columns.single_lineage else get_data_item(reference, name, call)


def set_data_attribute(reference: DataReference, value: Value, call: LibraryCall) -> None:
    data = reference.data
    if call.name == "columns":
        write_in_place(
            reference, data.with_columns(_relabel_columns(data.columns, to_column_names(value))), call
        )
    elif call.name == "index":
        call.execution_context.invoke_method(reference, "set_index", [value], call.site, {"inplace": True})
    elif data.container_kind is not ContainerKind.ARRAY and call.name != "name":
        # Attribute assignment only updates an existing column, so an unknown name may not be a column.
        if (
            isinstance(value, DataReference)
            and call.name not in data.columns.named_lineages
            and value.data.column_name != call.name
        ):
            value = DataReference(value.data.with_columns(value.data.columns.mix_columns()))
        set_data_item(reference, call.name, value, call)


def _relabel_columns(columns: ColumnMap, names: list[Value] | None) -> ColumnMap:
    old_names = columns.known_names
    if names is not None and old_names is not None and len(old_names) == len(names):
        return ColumnMap(dict(zip(names, columns.named_lineages.values(), strict=True)))
    if names is not None and columns.single_lineage and len(names) == 1:
        return ColumnMap.from_single_column(names[0], columns.single_lineage)
    if names is not None:
        return columns.widen_columns().select_columns(names)
    return columns if not columns.named_lineages and not columns.dropped_names else columns.to_inexact()


def get_row_index(data: AbstractData) -> AbstractData:
    if not data.rows:
        return data
    learned_states = frozenset(data.iter_marks(LearnedState))
    lineage = Lineage(
        marks=learned_states,
        is_time=data.order.is_sorted_by_time,
        direct_dependencies=frozenset({UNKNOWN_DEPENDENCY}),
    )
    return data.with_columns(ColumnMap.from_single_column(None, lineage)).replace(
        container_kind=ContainerKind.INDEX
    )
