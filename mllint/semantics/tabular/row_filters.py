"""Methods that select a subset of the rows, by a condition or from the start or end."""

import re

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.linear_expressions import add_linear, create_symbol, get_sign
from mllint.domain.rows import RowOperation, RowOperationKind, RowSubkind
from mllint.domain.sites import LoopExecution
from mllint.domain.values import (
    UNKNOWN,
    DataReference,
    HandlerResult,
    Namespace,
    SequenceValue,
    SliceValue,
    Value,
    to_equality_key,
)
from mllint.semantics.coercion import get_items, to_data, to_numeric_value, wrap_data
from mllint.semantics.python.iteration import RangeValue
from mllint.semantics.python.operators import apply_comparison
from mllint.semantics.registry import register_data_method
from mllint.semantics.tabular.column_expressions import ColumnExpression, select_column_expressions
from mllint.semantics.tabular.column_selection import select_columns, with_selected_columns
from mllint.semantics.tabular.indexing import get_data_item
from mllint.semantics.tabular.row_evidence import is_unknown_data
from mllint.semantics.tabular.row_selection import (
    get_mask_operations,
    select_loop_row,
    select_rows,
    slice_rows,
    take_row_subset,
)

_FILTER_KEYWORDS = ("items", "like", "regex", "axis", "condition", "function", "predicate", "**")
_SIMPLE_CONDITION_PATTERN = re.compile(r"""(\w+) *([=!<>]=|[=<>]) *(?:['"]([^'"]*)['"]|(-?\d+(?:\.\d+)?))""")


@register_data_method("query")
def _handle_query(data: AbstractData, call: LibraryCall) -> HandlerResult:
    expression = call.get_argument(0, "expr")
    match = _SIMPLE_CONDITION_PATTERN.fullmatch(expression.strip()) if isinstance(expression, str) else None
    if match is None:
        return take_row_subset(
            data,
            RowOperation(
                RowOperationKind.SUBSET,
                to_equality_key(expression),
                site=call.site,
                loops=call.execution_context.loops,
            ),
        )
    name, operator, string_literal, number_literal = match.groups()
    column = DataReference(select_columns(data, name, call))
    mask = apply_comparison(
        "==" if operator == "=" else operator,
        column,
        string_literal if number_literal is None else float(number_literal),
        call,
    )
    return select_rows(data, mask, call)


@register_data_method("filter")
def handle_filter(data: AbstractData, call: LibraryCall) -> HandlerResult:
    condition = call.get_argument(0, "items", "condition", "function")
    predicates = [item for value in call.args for item in get_items(value)]
    has_column_keywords = not call.args and call.kwargs.keys().isdisjoint(_FILTER_KEYWORDS)
    if has_column_keywords or any(isinstance(item, ColumnExpression) for item in predicates):
        return _apply_predicates(data, predicates, call)
    if call.get_argument(3, "axis") not in (None, 1, "columns"):
        key = tuple(map(to_equality_key, call.argument_values))
        return take_row_subset(data, RowOperation(RowOperationKind.SUBSET, key, site=call.site))
    if isinstance(condition, SequenceValue):
        return select_columns(data, condition, call)
    if condition is None:
        return with_selected_columns(data, data.columns.widen_columns(), call)
    if isinstance(condition, Namespace):
        condition = call.execution_context.invoke_callable(
            condition, [DataReference(select_loop_row(data, LoopExecution()))], call.site
        )
    elif isinstance(condition, LibraryObject):
        return get_data_item(DataReference(data), condition, call)
    mask = to_data(condition, call)
    return (
        take_row_subset(data, *get_mask_operations(mask, call))
        if mask and mask.rows
        else _handle_query(data, call)
    )


def _apply_predicates(data: AbstractData, predicates: list[Value], call: LibraryCall) -> AbstractData:
    """Select the rows that satisfy all `predicates` and all `column=value` keywords of `call`."""
    for predicate in predicates:
        selected = to_data(wrap_data(get_data_item(DataReference(data), predicate, call)), call)
        data = selected or data.widen_data()
    for name, value in call.kwargs.items():
        column = DataReference(select_columns(data, name, call))
        data = select_rows(data, apply_comparison("==", column, value, call), call)
    return data


@register_data_method("select")
def _handle_select(data: AbstractData, call: LibraryCall) -> HandlerResult:
    # `Dataset.select` of Hugging Face takes row indices.
    indices = call.get_argument(0, "indices")
    if isinstance(indices, RangeValue):
        return slice_rows(data, SliceValue(indices.start, indices.stop, indices.step), call)
    index_data = to_data(indices, call)
    if "indices" in call.kwargs or (
        index_data and index_data.rows and index_data.container_kind is ContainerKind.INDEX
    ):
        return select_rows(data, indices, call)
    return select_column_expressions(data, call)


@register_data_method("head limit take")
def _handle_head(data: AbstractData, call: LibraryCall) -> HandlerResult:
    count = call.get_argument(0, "n", "indices", "count", default=5)
    if call.name == "take" and isinstance(count, DataReference) and not is_unknown_data(count.data):
        return select_rows(data, count, call)
    return _take_row_slice(data, SliceValue(None, count), call)


@register_data_method("skip")
def _handle_skip(data: AbstractData, call: LibraryCall) -> HandlerResult:
    return _take_row_slice(data, SliceValue(call.get_argument(0, "count"), None), call)


@register_data_method("tail")
def _handle_tail(data: AbstractData, call: LibraryCall) -> HandlerResult:
    count = to_numeric_value(call.get_argument(0, "n", default=5))
    if count is None:
        return _take_row_slice(data, SliceValue(create_symbol(object()), None), call)
    # `tail(-n)` skips the first `n` rows.
    end = 0 if isinstance(count, int) or get_sign(count) == -1 else data.rows.row_count
    return _take_row_slice(data, SliceValue(add_linear(end, count, -1), None), call)


@register_data_method("slice")
def _handle_slice(data: AbstractData, call: LibraryCall) -> HandlerResult:
    if data.container_kind is not ContainerKind.TABLE or data.columns.single_lineage:
        return data.widen_data()  # possibly `str.slice` or `tf.slice`
    offset, length = call.get_argument(0, "offset"), call.get_argument(1, "length")
    start, row_count = to_numeric_value(offset), to_numeric_value(length)
    if length is None or start == 0:
        return _take_row_slice(data, SliceValue(offset, length), call)
    stop = UNKNOWN if start is None or row_count is None else add_linear(start, row_count)
    return _take_row_slice(data, SliceValue(offset, stop or None), call)


def _take_row_slice(data: AbstractData, key: SliceValue, call: LibraryCall) -> AbstractData:
    if data.order.is_reshuffled:
        data = data.replace(order=data.order.replace(token=object()))
    return slice_rows(data, key, call) if data.rows else data


@register_data_method("between_time at_time")
def select_time_range(data: AbstractData, call: LibraryCall) -> HandlerResult:
    """Select a row subset. Its key includes the method name, because a time point can bound either side."""
    return take_row_subset(
        data,
        RowOperation(
            RowOperationKind.SUBSET,
            (call.name, *map(to_equality_key, call.argument_values)),
            site=call.site,
            subkind=RowSubkind.FILTER,
        ),
    )
