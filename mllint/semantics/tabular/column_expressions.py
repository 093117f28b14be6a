"""Column expressions of Polars and Spark, which are evaluated lazily against a table."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, GroupEvidence
from mllint.domain.name_heuristics import is_entity_name
from mllint.domain.values import UNKNOWN, DataReference, HandlerResult, SymbolicString, Value
from mllint.semantics.coercion import collect_data, get_items, to_data, wrap_data
from mllint.semantics.registry import register_data_method, register_function
from mllint.semantics.tabular.elementwise import broadcast_statistics, combine_elementwise, store_column

type ColumnEvaluator = Callable[[DataReference, LibraryCall], HandlerResult]


class WindowSpecification(LibraryObject):
    """An argument of `over` that determines the rows from which each value is computed."""

    def evaluate_expression(
        self, expression: ColumnExpression, table: DataReference, call: LibraryCall
    ) -> HandlerResult:
        raise NotImplementedError


class ColumnExpression(LibraryObject):
    # Set if the expression is the method call `method_call` on the expression `receiver`.
    receiver: ColumnExpression | None = None
    method_call: LibraryCall | None = None
    is_descending = False  # as a sort key
    name_affixes: tuple[Value, Value] | None = None  # the prefix and suffix of each output column

    def __init__(self, evaluator: ColumnEvaluator, alias: str | None = None) -> None:
        super().__init__()
        self.evaluator = evaluator
        self.alias = alias

    def evaluate_on_table(self, table: DataReference, call: LibraryCall) -> Value:
        return wrap_data(self.evaluator(table, call))

    def get_attribute(self, call: LibraryCall) -> Value:
        return self

    def call_method(self, call: LibraryCall) -> Value:
        alias = call.get_argument(0)
        if call.name == "alias" and isinstance(alias, str):
            return ColumnExpression(self.evaluator, alias)
        if call.name.partition("_")[0] in ("asc", "desc"):
            sort_key = ColumnExpression(self.evaluator)
            sort_key.is_descending = call.name.startswith("desc")
            return sort_key
        if call.name in ("prefix", "suffix"):
            renamed = ColumnExpression(self.evaluator)
            affix = call.get_argument(0, call.name)
            renamed.name_affixes = (affix, "") if call.name == "prefix" else ("", affix)
            return renamed
        if call.name == "over" and isinstance(window := call.get_argument(0, "window"), WindowSpecification):
            return ColumnExpression(partial(window.evaluate_expression, self), self.alias)
        if call.name == "over":
            return ColumnExpression(
                lambda table, evaluation_call: self._evaluate_per_group(table, call, evaluation_call),
                self.alias,
            )
        if call.name in ("then", "otherwise", "when"):
            return combine_expressions([self, *call.args], _combine_operand_values)

        def evaluate_method(table: DataReference, evaluation_call: LibraryCall) -> Value:
            receiver, *args = (
                _evaluate_operand(value, table, evaluation_call) for value in (self, *call.args)
            )
            return evaluation_call.execution_context.invoke_method(
                receiver, call.name, args, call.site, call.kwargs
            )

        expression = ColumnExpression(evaluate_method, self.alias)
        expression.receiver, expression.method_call = self, call
        return expression

    def _evaluate_per_group(
        self, table: DataReference, over_call: LibraryCall, call: LibraryCall
    ) -> HandlerResult:
        with call.execution_context.enter_group_apply():
            result = to_data(self.evaluate_on_table(table, call), call)
        group_column = find_group_column(
            [name for value in over_call.args for name in get_items(value)], call
        )
        return (
            result.replace(group_evidence=GroupEvidence(over_call.site, group_column))
            if result and group_column
            else result or UNKNOWN
        )


def find_group_column(names: Iterable[object], call: LibraryCall) -> str | None:
    declared_columns = call.execution_context.annotations.group_columns
    return next(
        (
            name
            for name in names
            if isinstance(name, str) and (is_entity_name(name) or name in declared_columns)
        ),
        None,
    )


def combine_expressions(
    operands: Sequence[Value], combine_values: Callable[[list[Value], LibraryCall], HandlerResult]
) -> ColumnExpression:
    return ColumnExpression(
        lambda table, evaluation_call: combine_values(
            [_evaluate_operand(value, table, evaluation_call) for value in operands], evaluation_call
        )
    )


def resolve_column(key: Value, table: AbstractData, call: LibraryCall) -> AbstractData | None:
    """Return the column of `table` that `key` denotes: a name, a column expression or data."""
    if isinstance(key, str):
        return table.with_columns(ColumnMap.from_single_column(key, table.columns.get_lineage(key)))
    return to_data(_evaluate_operand(key, DataReference(table), call), call)


def _evaluate_operand(value: Value, table: DataReference, call: LibraryCall) -> Value:
    return value.evaluate_on_table(table, call) if isinstance(value, ColumnExpression) else value


def _combine_operand_values(values: list[Value], call: LibraryCall) -> HandlerResult:
    parts = collect_data(values, call)
    return combine_elementwise(parts, call) if parts else UNKNOWN


@register_function("polars pyspark", "when lit coalesce")
def _handle_when(call: LibraryCall) -> Value:
    return combine_expressions(call.args, _combine_operand_values)


def _evaluate_column_arguments(data: AbstractData, call: LibraryCall) -> list[tuple[Value, AbstractData]]:
    """Return a (name, column) pair for each argument of a `select` or `with_columns` call."""
    arguments = [(None, item) for value in call.args for item in get_items(value)] + list(call.kwargs.items())
    results: list[tuple[Value, AbstractData]] = []
    for keyword, value in arguments:
        column = resolve_column(value, data, call) or data.with_columns(data.columns.widen_columns())
        if keyword is None and isinstance(value, ColumnExpression) and value.name_affixes:
            results += _apply_name_affixes(column, *value.name_affixes)
            continue
        alias = value.alias if isinstance(value, ColumnExpression) else None
        results.append((keyword or alias or column.column_name, column))
    return results


def _apply_name_affixes(data: AbstractData, prefix: Value, suffix: Value) -> list[tuple[Value, AbstractData]]:
    """Return a (name, column) pair for each column of `data`. An unknown name is symbolic."""
    names = data.columns.known_names
    if not (names and isinstance(prefix, str) and isinstance(suffix, str)):
        return [(SymbolicString(object()), data.with_single_column(data.lineage))]
    return [
        (f"{prefix}{name}{suffix}", data.with_columns(data.columns.select_columns([name]))) for name in names
    ]


@register_data_method("with_columns withColumn")
def _handle_with_columns(data: AbstractData, call: LibraryCall) -> HandlerResult:
    name = call.get_argument(0, "colName")
    if call.name == "withColumn":
        call = call.derive_call(
            call.name, (), {name if isinstance(name, str) else "": call.get_argument(1, "col")}
        )
    for column_name, column in _evaluate_column_arguments(data, call):
        if column_name is not None:
            data = store_column(data, column_name, column, call)
        else:
            data = data.with_marks(
                *broadcast_statistics(column, data, call).columns.widen_columns().merged_lineage.marks
            ).merge_row_evidence(column)
    return data


def select_column_expressions(data: AbstractData, call: LibraryCall) -> HandlerResult:
    results = _evaluate_column_arguments(data, call)
    if not results or not any(column.rows for _, column in results):
        return results[0][1] if results else data
    site = call.site.statement
    parts = []
    for name, column in results:
        columns = broadcast_statistics(column, data, call).columns
        parts.append(
            columns
            if name is None
            else ColumnMap({}).with_lineage(
                name, columns.merged_lineage.bind_column_name(name, site, data.columns.get_lineage(name))
            )
        )
        data = data.merge_row_evidence(column)
    return data.with_columns(ColumnMap.concatenate_columns(parts)).replace(column_selection_site=site)
