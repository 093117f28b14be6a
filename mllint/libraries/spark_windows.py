"""PySpark's `Window`: the order and the frame of a window function."""

import copy

from mllint.domain.calls import LibraryCall
from mllint.domain.data import TimeEvidence
from mllint.domain.lineage import UNBOUNDED_OFFSET
from mllint.domain.values import UNKNOWN, DataReference, ExternalName, HandlerResult, Value
from mllint.semantics.coercion import to_data
from mllint.semantics.registry import register_function
from mllint.semantics.tabular.aggregation import REDUCTION_METHODS
from mllint.semantics.tabular.column_expressions import ColumnExpression, WindowSpecification
from mllint.semantics.tabular.ordering import sort_by_arguments
from mllint.semantics.tabular.time_series import apply_row_offsets

_AGGREGATE_FUNCTIONS = frozenset((*REDUCTION_METHODS.split(), "count"))
_NAMED_OFFSETS = {
    "unboundedPreceding": -UNBOUNDED_OFFSET,
    "currentRow": 0,
    "unboundedFollowing": UNBOUNDED_OFFSET,
}


class SparkWindow(WindowSpecification):
    order_call: LibraryCall | None = None
    frame: tuple[int | None, int | None] | None = None  # row offsets; None is an unknown offset

    def call_method(self, call: LibraryCall) -> Value:
        window = copy.copy(self)
        if call.name == "orderBy":
            window.order_call = call
        elif call.name in ("rowsBetween", "rangeBetween"):
            window.frame = (
                _to_row_offset(call.get_argument(0, "start")),
                _to_row_offset(call.get_argument(1, "end")),
            )
        return window

    def evaluate_expression(
        self, expression: ColumnExpression, table: DataReference, call: LibraryCall
    ) -> HandlerResult:
        data = table.get_named_data()
        ordered = DataReference(sort_by_arguments(data, self.order_call)) if self.order_call else table
        # An ordered window ends at the current row by default.
        start, end = self.frame or (-UNBOUNDED_OFFSET, 0 if self.order_call else UNBOUNDED_OFFSET)
        method_call = expression.method_call
        is_whole_partition = (start, end) == (-UNBOUNDED_OFFSET, UNBOUNDED_OFFSET)
        if (
            is_whole_partition
            or expression.receiver is None
            or method_call is None
            or method_call.name not in _AGGREGATE_FUNCTIONS
        ):
            with call.execution_context.enter_group_apply():
                result = to_data(expression.evaluate_on_table(ordered, call), call)
        elif end is None:
            return UNKNOWN
        else:
            column = to_data(expression.receiver.evaluate_on_table(ordered, call), call)
            start = -UNBOUNDED_OFFSET if start is None else start
            result = column and apply_row_offsets(
                column, start, end, method_call, TimeEvidence.ROLLING_WINDOWS
            )
        return result.replace(order=data.order) if result else UNKNOWN


def _to_row_offset(bound: Value) -> int | None:
    if isinstance(bound, ExternalName):
        return _NAMED_OFFSETS.get(bound.simple_name)
    return max(-UNBOUNDED_OFFSET, min(bound, UNBOUNDED_OFFSET)) if isinstance(bound, int) else None


@register_function("pyspark", "Window partitionBy orderBy rowsBetween rangeBetween")
def _handle_window(call: LibraryCall) -> Value:
    return SparkWindow().call_method(call)
