"""Polars' column expression functions, most of which PySpark has under the same names."""

from mllint.domain.calls import LibraryCall
from mllint.domain.values import DataReference, SequenceValue, Value
from mllint.semantics.coercion import get_items
from mllint.semantics.registry import register_function
from mllint.semantics.tabular.column_expressions import ColumnExpression


@register_function("polars pyspark", "col column all")
@register_function("pandas", "col")
def _handle_col(call: LibraryCall) -> Value:
    name = call.get_argument(0)

    def evaluate_expression(table: DataReference, evaluation_call: LibraryCall) -> Value:
        if name is None or name == "*":
            return table
        key = SequenceValue(tuple(call.args)) if len(call.args) > 1 else name
        return evaluation_call.execution_context.invoke_method(table, "get", [key], evaluation_call.site)

    return ColumnExpression(evaluate_expression)


@register_function("polars pyspark", "lag lead mean avg median stddev std min max sum count log sqrt abs")
@register_function("pyspark", "asc desc")
def _handle_column_function(call: LibraryCall) -> Value:
    operand = call.get_argument(0, "col")
    column = (
        operand if isinstance(operand, ColumnExpression) else _handle_col(call.derive_call("col", [operand]))
    )
    assert isinstance(column, ColumnExpression)
    return column.call_method(call.derive_call(call.name, call.args[1:]))


@register_function("polars", "exclude")
def _handle_exclude(call: LibraryCall) -> Value:
    names = SequenceValue(tuple(name for value in call.args for name in get_items(value)))
    return ColumnExpression(
        lambda table, evaluation_call: evaluation_call.execution_context.invoke_method(
            table, "drop", [], evaluation_call.site, {"columns": names}
        )
    )
