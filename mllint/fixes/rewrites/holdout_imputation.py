"""Fixes ML106 for imputation with a held-out statistic, by computing it on the training set."""

import ast

from mllint.fixes.analysis.column_equivalence import require_equivalent_columns
from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.statements import Statement
from mllint.fixes.analysis.syntax_queries import (
    FixNotApplicableError,
    evaluate_literal,
    find_calls,
    get_identifier,
    get_receiver,
    is_call,
    is_same_expression,
    require_condition,
    require_instance,
)
from mllint.fixes.analysis.table_inference import find_loop_iterable, resolve_column_names
from mllint.fixes.edit_builder import EditBuilder
from mllint.fixes.patterns.display_statements import is_display_only
from mllint.fixes.patterns.imputation import (
    ColumnAccess,
    Imputation,
    match_column,
    match_imputation,
    match_table_column,
)
from mllint.fixes.patterns.matching_statements import find_training_names, iter_dominating_statements
from mllint.fixes.patterns.statistics import get_aggregated_data

FIX_TITLE = "Impute missing values with statistics of the training set"


def impute_from_training_rows(builder: EditBuilder) -> str:
    analysis = builder.analysis
    imputation = require_instance(
        match_imputation(analysis, builder.statement), Imputation, "the statement is not an imputation"
    )
    value = imputation.value
    if imputation.statistic_name:
        _use_training_group_statistics(builder, imputation.column, imputation.statistic_name, value)
    elif (
        is_call(value, "transform")
        and len(value.args) == 1
        and evaluate_literal(value.args[0]) in ("mean", "median")
    ):
        column = require_instance(
            match_column(analysis, get_receiver(value)),
            ColumnAccess,
            "the receiver of `transform` is not a column",
        )
        call = require_instance(
            analysis.parents[value], ast.Call, "the result of `transform` is not a positional argument"
        )
        is_same_column = column.table == imputation.column.table and is_same_expression(
            column.key, imputation.column.key
        )
        require_condition(
            is_same_column and not call.keywords and match_column(analysis, get_receiver(call)),
            "the imputation has keyword arguments or reads a different column",
        )
        _use_training_group_statistics(builder, column, str(evaluate_literal(value.args[0])), call)
    else:
        _use_training_statistic(builder, value)
    return FIX_TITLE


def _use_training_statistic(builder: EditBuilder, value: ast.expr) -> None:
    analysis = builder.analysis
    call = _resolve_statistic_call(analysis, value)
    require_condition(
        not any(find_calls(call, "groupby")), "a `groupby` key may be missing from the training set"
    )
    origin = analysis.get_statement(call)
    if origin is not builder.statement:
        consumers = (
            analysis.get_statement(use)
            for name in origin.bound_names
            for use in analysis.find_uses(origin, name)
        )
        require_condition(
            all(
                match_imputation(analysis, consumer) or is_display_only(analysis, consumer)
                for consumer in consumers
            ),
            "the statistic has uses other than imputation and display",
        )
    parent = analysis.parents[call]
    if column := match_column(analysis, get_receiver(call)):
        train = _find_training_table(analysis, origin, column)
        builder.replace_nodes(
            {part: train for part in ast.walk(call) if get_identifier(part) == column.table}
        )
    elif isinstance(parent, ast.Subscript) and (
        column := match_table_column(analysis, get_receiver(call), parent.slice)
    ):
        # Select the column before aggregating: the training set may have non-numeric columns.
        data = _render_column(analysis, column._replace(table=_find_training_table(analysis, origin, column)))
        builder.replace_node(parent, analysis.get_text(call, {get_receiver(call): data}))
    else:
        raise FixNotApplicableError("the statistic does not aggregate a single column")


def _resolve_statistic_call(analysis: DefUseAnalysis, value: ast.expr) -> ast.Call:
    """Return the aggregation call behind `value`, such as `rows.mode()[0]` or `means[group]`."""
    while isinstance(value, ast.Subscript) or analysis.resolve_name(value) is not value:
        value = value.value if isinstance(value, ast.Subscript) else analysis.resolve_name(value)
    if not isinstance(value, ast.Call) or not get_aggregated_data(analysis, value):
        raise FixNotApplicableError("the fill value is not a single statistic")
    return value


def _use_training_group_statistics(
    builder: EditBuilder, column: ColumnAccess, method: str, imputation_node: ast.expr
) -> None:
    analysis, held_out = builder.analysis, column.table
    groups = require_instance(column.group_key, ast.expr, "the column has no `groupby` key")
    group_keys = analysis.evaluate_constant(groups)
    is_single_column = isinstance(analysis.evaluate_constant(column.key), str) or find_loop_iterable(
        analysis, column.key
    )
    require_condition(is_single_column and group_keys, "expected a single column and constant `groupby` keys")
    training = column._replace(table=_find_training_table(analysis, builder.statement, column))
    name = builder.generate_unique_name(f"{str(evaluate_literal(column.key) or 'group').lower()}_{method}s")
    builder.insert_before(builder.statement, [f"{name} = {_render_column(analysis, training)}.{method}()"])
    by, key = _render_key(analysis, groups), _render_key(analysis, column.key)
    if isinstance(group_keys, list):
        group_statistic = f"{held_out}[{by}].join({name}, on={by})[{key}]"
    else:
        group_statistic = f"{held_out}[{by}].map({name})"
    # The second `fillna` handles groups that are missing from the training set.
    builder.replace_node(
        imputation_node,
        f"{held_out}[{key}].fillna({group_statistic}).fillna({training.table}[{key}].{method}())",
    )


def _find_training_table(analysis: DefUseAnalysis, statement: Statement, column: ColumnAccess) -> str:
    """Return the name of the training set for the held-out `column`.

    The column must have had the same transformations in both tables at `statement`.
    """
    earlier = (other.bound_names for other in iter_dominating_statements(statement))
    training_names = find_training_names(analysis, statement, column.table, set().union(*earlier))
    require_condition(len(training_names) == 1, "expected exactly one variable that holds the training set")
    column_sets = [resolve_column_names(analysis, key) for key in (column.key, column.group_key) if key]
    require_condition(None not in column_sets[1:], "the `groupby` keys are not column names")
    columns = None if None in column_sets else set().union(*filter(None, column_sets))
    require_equivalent_columns(analysis, statement, (training_names[0], column.table), columns)
    return training_names[0]


def _render_column(analysis: DefUseAnalysis, column: ColumnAccess) -> str:
    grouped = f".groupby({_render_key(analysis, column.group_key)})" if column.group_key else ""
    return f"{column.table}{grouped}[{_render_key(analysis, column.key)}]"


def _render_key(analysis: DefUseAnalysis, key: ast.expr) -> str:
    """Return source text for `key`, which is a synthetic node for an attribute such as `table.age`."""
    return analysis.get_text(key) if key in analysis.parents else ast.unparse(key)
