"""Recognises statements that fill the missing values of one column with a statistic."""

import ast
from typing import NamedTuple

from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.statements import FUNCTION_NODES, Statement
from mllint.fixes.analysis.syntax_queries import (
    find_calls,
    get_argument,
    get_identifier,
    get_receiver,
    get_target_and_value,
    is_call,
    is_in_place,
    is_same_expression,
)
from mllint.fixes.analysis.table_inference import is_column_attribute, is_column_selector
from mllint.fixes.patterns.statistics import STATISTIC_FUNCTIONS


class ColumnAccess(NamedTuple):
    """`table[key]`, which may be grouped by other columns of the table."""

    table: str
    key: ast.expr
    group_key: ast.expr | None = None


class Imputation(NamedTuple):
    column: ColumnAccess
    value: ast.expr  # the fill value or, for a grouped column, the call that imputes each group
    statistic_name: str = ""  # the statistic that the per-group call computes


def match_column(analysis: DefUseAnalysis, node: ast.expr | None) -> ColumnAccess | None:
    if is_call(node, "groupby") and len(node.args) == 1:  # `table[key].groupby(table[groups])`
        column, by = match_column(analysis, get_receiver(node)), match_column(analysis, node.args[0])
        is_plain = all(keyword.arg == "group_keys" for keyword in node.keywords)
        if is_plain and column and by and column.table == by.table and not (column.group_key or by.group_key):
            return column._replace(group_key=by.key)
        return None
    if isinstance(node, ast.Attribute) and is_column_attribute(analysis, node):
        return match_table_column(analysis, node.value, ast.Constant(node.attr))
    return match_table_column(analysis, node.value, node.slice) if isinstance(node, ast.Subscript) else None


def match_table_column(analysis: DefUseAnalysis, table: ast.expr, key: ast.expr) -> ColumnAccess | None:
    """Match the column `key` of `table`, which is a variable or a `groupby` call on one."""
    group_key = None
    if is_call(table, "groupby") and len(table.args) == 1:
        if any(keyword.arg != "group_keys" for keyword in table.keywords):
            return None
        group_key = table.args[0]
        table = get_receiver(table)
    is_named = isinstance(key, ast.Name | ast.Constant | ast.List) and is_column_selector(analysis, key)
    return ColumnAccess(get_identifier(table), key, group_key) if get_identifier(table) and is_named else None


def match_imputation(analysis: DefUseAnalysis, statement: Statement) -> Imputation | None:
    target, value = get_target_and_value(statement.node)
    if value is None:
        return None
    if is_call(value, "transform", "apply") and len(value.args) == 1 and not value.keywords:
        column, method = (
            match_column(analysis, get_receiver(value)),
            _get_imputation_statistic(analysis, value.args[0]),
        )
        is_stored = column and column.group_key and _is_same_column(column, match_column(analysis, target))
        return Imputation(column, value, method) if column and is_stored and method else None
    if is_call(value, "fillna"):
        fill_value, inner = get_argument(value, 0, "value"), get_receiver(value)
        while is_call(inner, "fillna"):
            inner = get_receiver(inner)
        column = match_column(analysis, inner)
        is_stored = is_in_place(value) or _is_same_column(column, match_column(analysis, target))
    else:
        fill_value, column, is_stored = value, _match_missing_value_target(analysis, target), True
    return (
        Imputation(column, fill_value)
        if column and fill_value and is_stored and _has_statistic(analysis, fill_value)
        else None
    )


def _is_same_column(first: ColumnAccess | None, second: ColumnAccess | None) -> bool:
    return (
        first is not None
        and second is not None
        and first.table == second.table
        and is_same_expression(first.key, second.key)
    )


def _match_missing_value_target(analysis: DefUseAnalysis, target: ast.expr | None) -> ColumnAccess | None:
    """Match `target` against `table.loc[table[key].isna() & ..., key]`, and return the column."""
    if not isinstance(target, ast.Subscript) or not isinstance(target.value, ast.Attribute):
        return None
    indexers = getattr(target.slice, "elts", [])
    if target.value.attr != "loc" or len(indexers) != 2:
        return None
    column, conditions = match_table_column(analysis, target.value.value, indexers[1]), [indexers[0]]
    for condition in conditions:
        if isinstance(condition, ast.BinOp) and isinstance(condition.op, ast.BitAnd):
            conditions += condition.left, condition.right
        elif is_call(condition, "isna", "isnull") and _is_same_column(
            column, match_column(analysis, get_receiver(condition))
        ):
            return column
    return None


def _has_statistic(analysis: DefUseAnalysis, value: ast.expr) -> bool:
    parts = [
        value,
        *(analysis.resolve_name(child) for child in ast.walk(value) if isinstance(child, ast.Name)),
    ]
    return any(any(find_calls(child, *STATISTIC_FUNCTIONS, "transform")) for child in parts)


def _get_imputation_statistic(analysis: DefUseAnalysis, function: ast.expr) -> str:
    """Return `mean` or `median` if `function` has the form `lambda x: x.fillna(x.mean())`, else "".

    An equivalent `def` also matches.
    """
    definition = (
        analysis.find_definition(analysis.get_statement(function), get_identifier(function))
        if get_identifier(function)
        else None
    )
    callee = (
        definition.node
        if definition and isinstance(definition.node, FUNCTION_NODES)
        else analysis.resolve_name(function)
    )
    if not isinstance(callee, ast.Lambda | ast.FunctionDef) or len(callee.args.args) != 1:
        return ""
    rows = callee.args.args[0].arg
    body_text = ast.unparse(callee.body if isinstance(callee, ast.Lambda) else callee.body[0]).removeprefix(
        "return "
    )
    return next((name for name in ("mean", "median") if body_text == f"{rows}.fillna({rows}.{name}())"), "")
