"""Recognises statements that only print or plot a value, and so affect no other computation."""

import ast
import builtins

from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.statements import Statement
from mllint.fixes.analysis.syntax_queries import (
    get_base_name,
    get_callee_name,
    get_identifier,
    get_target_and_value,
)

_DISPLAY_FUNCTIONS = (
    "print",
    "display",
    "len",
    "sum",
    "Counter",
    "format",
    "sorted",
    "unique",
    "bincount",
    "Series",
)
_DISPLAY_METHODS = ("value_counts", "head", "describe", "info", "items", "mean", "plot", "debug", "hist")
_PLOTTING_PACKAGES = ("matplotlib", "seaborn", "plt", "sns")


def is_display_only(analysis: DefUseAnalysis, statement: Statement, depth: int = 3) -> bool:
    """Return whether `statement` only prints or plots, or defines values that are used only for that."""
    target, value = get_target_and_value(statement.node)
    if value is None or statement.mutated_names or not depth:
        return False
    for call in (child for child in ast.walk(value) if isinstance(child, ast.Call)):
        package = analysis.get_qualified_name(call.func).partition(".")[0] or get_base_name(call)
        if (
            package not in _PLOTTING_PACKAGES
            and get_callee_name(call) not in _DISPLAY_FUNCTIONS + _DISPLAY_METHODS
        ):
            return False
    uses = (use for name in statement.bound_names for use in analysis.find_uses(statement, name))
    return target is None or all(
        is_display_only(analysis, analysis.get_statement(use), depth - 1) for use in uses
    )


def is_metadata_access(analysis: DefUseAnalysis, use: ast.Name) -> bool:
    """Return whether `use` reads only the shape, index or column names of a table."""
    parent = analysis.parents[use]
    if isinstance(parent, ast.Attribute):
        return isinstance(parent.ctx, ast.Load) and parent.attr in ("columns", "shape", "index")
    return isinstance(parent, ast.Call) and get_identifier(parent.func) == "len"


def find_possibly_mutated_arguments(statement: Statement) -> set[str]:
    """Return the variables that `statement` passes to a call whose result is discarded, and may mutate."""
    target, value = get_target_and_value(statement.node)
    if (
        target
        or not isinstance(value, ast.Call)
        or get_identifier(value.func) in ("", "display", *dir(builtins))
    ):
        return set()
    return set(map(get_identifier, value.args)) - {""}
