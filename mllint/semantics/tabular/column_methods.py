"""Methods that add, remove, rename or read columns."""

import re

from mllint.domain.calls import LibraryCall
from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.lineage import Lineage, RowNumberMark
from mllint.domain.marks import PeriodAggregateMark
from mllint.domain.values import (
    UNKNOWN,
    DataReference,
    DictValue,
    HandlerResult,
    Namespace,
    SequenceValue,
    Value,
    to_equality_key,
)
from mllint.semantics.coercion import get_items, to_column_names, to_data
from mllint.semantics.registry import register_data_method, register_reference_method
from mllint.semantics.tabular.column_expressions import ColumnExpression, resolve_column
from mllint.semantics.tabular.column_selection import (
    get_column_labels,
    record_column_references,
    select_columns,
    select_unknown_columns,
    with_selected_columns,
)
from mllint.semantics.tabular.elementwise import (
    combine_elementwise,
    derive_column,
    store_column,
    write_in_place,
)
from mllint.semantics.tabular.indexing import get_data_item, set_data_item
from mllint.semantics.tabular.key_selection import select_reindexed_rows
from mllint.semantics.tabular.row_selection import (
    drop_rows,
)

_IDENTIFIER_PATTERN = re.compile(r"(?<![\w.])[^\W\d]\w*")
_FORMULA_PATTERN = re.compile(r"(?:(\w+) *= *)?([\w +*/().-]+)")


@register_data_method("drop remove_columns drop_columns")
def _handle_drop(data: AbstractData, call: LibraryCall) -> HandlerResult:
    labels = call.get_argument(0, "labels", "column_names")
    if len(call.args) > 1 and isinstance(call.args[1], str):
        labels = SequenceValue(tuple(call.args))
    axis = call.get_argument(1, "axis")
    if not data.rows:
        return data
    arguments = [item for value in call.args for item in get_items(value)]
    if any(isinstance(item, ColumnExpression) for item in arguments):
        columns = [resolve_column(item, data, call) for item in arguments]
        name_lists = [column.columns.known_names if column else None for column in columns]
        labels = SequenceValue(
            tuple(name for names in name_lists for name in names or ()), None in name_lists
        )
    elif "columns" in call.kwargs:
        labels = call.kwargs["columns"]
    elif axis not in (1, "columns") and not (
        _are_all_strings(labels) and axis != 0 and "index" not in call.kwargs
    ):
        return drop_rows(data, call.get_argument(0, "labels", "index"), call)
    names = to_column_names(labels)
    if names is not None:
        record_column_references(data, names, call)
        return with_selected_columns(data, data.columns.drop_columns(names), call)
    known_names = [name for name in get_items(labels) if isinstance(name, str)]
    remaining = data.with_columns(data.columns.drop_columns(known_names))
    return with_selected_columns(
        data, select_unknown_columns(remaining, labels if to_data(labels, call) else None, call), call
    )


def _are_all_strings(labels: Value) -> bool:
    return bool(get_items(labels)) and all(isinstance(label, str) for label in get_items(labels))


@register_data_method("delete")
def _handle_delete(data: AbstractData, call: LibraryCall) -> HandlerResult:
    dropped = call.get_argument(0, "obj")
    if call.get_argument(1, "axis") == 0:
        return drop_rows(data, dropped, call)
    return with_selected_columns(data, select_unknown_columns(data, dropped, call), call)


@register_reference_method("pop")
def _handle_pop(reference: DataReference, call: LibraryCall) -> HandlerResult:
    name = call.get_argument(0, "item")
    if (
        reference.data.container_kind not in (ContainerKind.TABLE, ContainerKind.UNKNOWN)
        or not call.argument_values
    ):
        return UNKNOWN
    column = select_columns(reference.get_named_data(), name, call)
    delete_data_item(reference, name, call)
    return column


def delete_data_item(reference: DataReference, key: Value, call: LibraryCall) -> None:
    columns = reference.data.columns
    names = to_column_names(key)
    write_in_place(
        reference,
        reference.data.with_columns(columns.drop_columns(names) if names else columns.widen_columns()),
        call,
    )


@register_reference_method("insert")
def _handle_insert(reference: DataReference, call: LibraryCall) -> HandlerResult:
    if reference.data.container_kind is not ContainerKind.TABLE:
        return reference.get_named_data().widen_data()
    name = call.get_argument(1, "column")
    set_data_item(reference, name, call.get_argument(2, "value"), call)
    write_in_place(
        reference,
        reference.data.with_columns(
            reference.data.columns.mark_as_inserted(to_equality_key(name), call.get_argument(0, "loc") == 0)
        ),
        call,
    )
    return None


@register_data_method("assign")
def _handle_assign(data: AbstractData, call: LibraryCall) -> Value:
    result = DataReference(data)
    for name, value in call.kwargs.items():
        if isinstance(value, Namespace):
            value = call.execution_context.invoke_callable(value, [result], call.site)
        elif isinstance(value, ColumnExpression):
            value = value.evaluate_on_table(result, call)
        if name != "**":
            set_data_item(result, name, value, call)
    return result


@register_data_method("rename rename_column rename_columns withColumnRenamed")
def _handle_rename(data: AbstractData, call: LibraryCall) -> HandlerResult:
    mapping = call.get_argument(0, "columns", "mapper")
    if len(call.args) == 2 and all(isinstance(name, str) for name in call.args):
        mapping = DictValue({call.args[0]: call.args[1]})
    if data.columns.single_lineage and isinstance(mapping, str):
        return data.with_columns(ColumnMap.from_single_column(mapping, data.columns.single_lineage))
    if isinstance(mapping, DictValue) and all(
        isinstance(new_name, str) for new_name in mapping.entries.values()
    ):
        return data.with_columns(data.columns.rename_columns(mapping.entries))
    return data if mapping is None else data.with_columns(data.columns.widen_columns())


@register_data_method(
    "select_dtypes _get_numeric_data add_prefix add_suffix reindex align explode to_dummies"
)
def _handle_inexact_column_change(data: AbstractData, call: LibraryCall) -> HandlerResult:
    if call.get_argument(None, "method") == "ffill":
        data = data.with_marks(*(mark.look_ahead for mark in data.iter_marks(PeriodAggregateMark)))
    if call.name == "reindex":
        data = select_reindexed_rows(data, call)
    inexact_data = data.with_columns(data.columns.to_inexact())
    return (
        SequenceValue((DataReference(inexact_data), call.get_argument(0, "other")))
        if call.name == "align"
        else inexact_data
    )


@register_data_method("reset_index with_row_index with_row_count")
def _handle_reset_index(data: AbstractData, call: LibraryCall) -> HandlerResult:
    if not data.rows or call.get_boolean_argument("drop", False) is not False:
        return data
    table = data.replace(container_kind=ContainerKind.TABLE)
    # An explicitly set index is restored as its original column, not as a row number.
    if (
        data.has_explicit_index
        or data.container_kind is not ContainerKind.TABLE
        or data.columns.single_lineage
        or data.time_series_evidence
    ):
        restored = table.columns if table.columns.unnamed_lineage else table.columns.to_inexact()
        return table.with_columns(restored).replace(has_explicit_index=False)
    name = call.get_argument(0, "name", default="index") if call.name != "reset_index" else "index"
    row_number_lineage = Lineage(marks=frozenset({RowNumberMark(call.site.statement, call.name)}))
    return table.with_columns(
        table.columns.assign_column(to_equality_key(name), row_number_lineage, call.site.statement)
    )


@register_data_method("eval")
def _handle_eval(data: AbstractData, call: LibraryCall) -> HandlerResult:
    expression = call.get_argument(0, "expr")
    formula = _FORMULA_PATTERN.fullmatch(expression.strip()) if isinstance(expression, str) else None
    if formula is None or not data.rows:
        return data.widen_data() if call.args else data
    inputs = [select_columns(data, name, call) for name in _IDENTIFIER_PATTERN.findall(formula[2])]
    column = derive_column(combine_elementwise(inputs or [data.widen_data()], call), call)
    return store_column(data, formula[1], column, call) if formula[1] else column


@register_data_method("get get_column")
def _handle_get(data: AbstractData, call: LibraryCall) -> HandlerResult:
    return get_data_item(DataReference(data), call.get_argument(0, "key", default=UNKNOWN), call)


@register_data_method("keys")
def _handle_keys(data: AbstractData, call: LibraryCall) -> HandlerResult:
    return get_column_labels(data)
