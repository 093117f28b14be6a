"""Recognises statistics that are computed directly with pandas or NumPy."""

import ast

from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.syntax_queries import (
    evaluate_literal,
    get_argument,
    get_callee_name,
    get_receiver,
    is_call,
)

STATISTIC_FUNCTIONS = (
    *("mean", "median", "mode", "std", "var", "min", "max", "quantile", "percentile", "ptp", "amin", "amax"),
    *("nanmean", "nanmedian", "nanstd", "nanmin", "nanmax"),
)


def is_numpy_call(analysis: DefUseAnalysis, call: ast.Call) -> bool:
    return analysis.get_qualified_name(call.func).partition(".")[0] in ("numpy", "np")


def get_aggregated_data(analysis: DefUseAnalysis, node: ast.AST) -> ast.expr | None:
    """Return the data operand if `node` is a call that aggregates over rows, else None."""
    if not is_call(node, *STATISTIC_FUNCTIONS) or not isinstance(node.func, ast.Attribute):
        return None
    is_function = is_numpy_call(analysis, node)
    axis_position = is_function + (get_callee_name(node) in ("quantile", "percentile"))
    axis = get_argument(node, axis_position, "axis")
    if axis is not None and evaluate_literal(axis) not in (0, "index"):
        return None
    return get_argument(node, 0, "a") if is_function else get_receiver(node)


def suggest_statistic_name(analysis: DefUseAnalysis, call: ast.Call) -> str:
    """Return a variable name for the result of `call`: `age_median` for `df["age"].median()`."""
    data = get_aggregated_data(analysis, call)
    column = evaluate_literal(data.slice) if isinstance(data, ast.Subscript) else getattr(data, "attr", None)
    subject = column.lower() if isinstance(column, str) and column != "values" else "train"
    return f"{subject}_{get_callee_name(call)}"
