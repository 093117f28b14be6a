"""Alias analysis: checks that a table mutated in place is reachable through only one variable."""

import ast
import builtins

from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.statements import FUNCTION_NODES, Statement
from mllint.fixes.analysis.syntax_queries import (
    FixNotApplicableError,
    get_assignments,
    get_callee_name,
    get_identifier,
    get_keyword,
    get_target_and_value,
    is_call,
    require_condition,
)
from mllint.fixes.analysis.table_inference import TableKind, infer_table_kind, resolve_column_names

_ALLOCATING_CALLS = (
    *(
        "copy",
        "deepcopy",
        "drop",
        "dropna",
        "drop_duplicates",
        "fillna",
        "replace",
        "rename",
        "assign",
        "astype",
    ),
    *("reset_index", "set_index", "sort_values", "sort_index", "sample", "query", "merge", "join", "concat"),
    *(
        "select_dtypes",
        "get_dummies",
        "DataFrame",
        "array",
        "loadtxt",
        "genfromtxt",
        "toarray",
        "clip",
        "round",
    ),
    *("transform", "fit_transform", "fit_resample", "train_test_split", "normal", "random", "column_stack"),
)
_NON_RETAINING_PACKAGES = ("numpy", "pandas", "sklearn", "scipy", "matplotlib", "seaborn")
_NON_RETAINING_BUILTINS = {"display", *dir(builtins)} - {"dict", "setattr", "zip", "map", "iter", "enumerate"}
_VIEWS = ("asarray", "reshape", "ravel", "view", "values", "to_numpy", "T", "pipe", "groupby", "squeeze")


def require_no_alias(analysis: DefUseAnalysis, name: str, statement: Statement, depth: int = 3) -> None:
    """Raise `FixNotApplicableError` if the object bound to `name` may be aliased at `statement`."""
    definition = analysis.find_definition(statement, name)
    if definition is None:
        load = next(load for load in statement.load_nodes if load.id == name)
        definitions = [analysis.get_statement(value) for value in analysis.find_branch_values(load)]
    else:
        definitions = [definition]
    require_condition(definitions, f"`{name}` is a parameter or has no single definition")
    for definition in definitions:
        value = dict(get_assignments(definition.node)).get(name) or get_target_and_value(definition.node)[1]
        if (
            value is None
            or definition.scope is not statement.scope
            or not _is_allocated(analysis, value, depth)
        ):
            raise FixNotApplicableError(f"`{name}` may be an alias")
        for use in analysis.find_uses(definition, name):
            is_earlier = analysis.get_statement(use).start_position < statement.start_position
            require_condition(
                not (is_earlier and _may_retain(analysis, use)), f"`{name}` is aliased on line {use.lineno}"
            )


def _is_allocated(analysis: DefUseAnalysis, value: ast.expr, depth: int) -> bool:
    """Return whether `value` is a new object that shares no data with another variable."""
    if isinstance(value, ast.Subscript):
        if isinstance(
            analysis.evaluate_constant(value.slice), str | int
        ):  # a container's item, or a column's view
            return False
        is_indexed = (
            getattr(value.value, "attr", "") in ("loc", "iloc")
            or infer_table_kind(analysis, value) is TableKind.PANDAS
        )
        is_selection = isinstance(analysis.evaluate_constant(value.slice), list) and resolve_column_names(
            analysis, value.slice
        )
        return bool(is_indexed or is_selection or isinstance(value.slice, ast.Compare))
    table = value.func if isinstance(value, ast.Call) else value
    if isinstance(table, ast.Attribute) and table.attr in ("values", "to_numpy"):
        return _is_allocated(analysis, table.value, depth)
    if not isinstance(value, ast.Call):
        return isinstance(value, ast.BinOp)
    function = (
        analysis.find_definition(analysis.get_statement(value), get_identifier(value.func))
        if get_identifier(value.func)
        else None
    )
    if function and isinstance(function.node, FUNCTION_NODES):
        returned = [child.value for child in ast.walk(function.node) if isinstance(child, ast.Return)]
        for result in returned:
            if result is None or not depth or function.node.decorator_list:
                return False
            if get_identifier(result):
                require_no_alias(analysis, get_identifier(result), analysis.get_statement(result), depth - 1)
            elif not _is_allocated(analysis, result, depth - 1):
                return False
        return bool(returned)
    is_loaded = get_callee_name(value).startswith("read_") or analysis.get_qualified_name(
        value.func
    ).startswith("sklearn.datasets.")
    return is_loaded or (is_call(value, *_ALLOCATING_CALLS) and not get_keyword(value, "copy"))


def _may_retain(analysis: DefUseAnalysis, use: ast.Name) -> bool:
    """Return whether the expression around `use` may keep a reference to its object, or a view of it."""
    parent = analysis.parents[use]
    if isinstance(parent, ast.Attribute | ast.Subscript):
        is_array = isinstance(parent, ast.Subscript) and resolve_column_names(analysis, parent.slice) is None
        names = analysis.get_statement(use).bound_names
        is_method = any(
            get_identifier(call.func) in names for other in analysis.statements for call in other.calls
        )
        is_view = (is_array and infer_table_kind(analysis, use) is not TableKind.PANDAS) or getattr(
            parent, "attr", ""
        ) in _VIEWS
        is_view = is_view or (is_method and isinstance(parent, ast.Attribute))
        is_assigned = any(
            value in (parent, analysis.parents[parent]) for _, value in _get_assignments(analysis, use)
        )
        return is_view and is_assigned and not is_call(analysis.parents[parent], *_ALLOCATING_CALLS)
    if isinstance(parent, ast.keyword | ast.List | ast.Tuple):
        parent = analysis.parents[parent]
    if isinstance(parent, ast.Call):
        is_library = analysis.get_qualified_name(parent.func).partition(".")[0] in _NON_RETAINING_PACKAGES
        is_known = (
            is_library or get_identifier(parent.func) in _NON_RETAINING_BUILTINS or is_call(parent, "fit")
        )
        return is_call(parent, *_VIEWS, "Bunch") or not (is_known or is_call(parent, *_ALLOCATING_CALLS))
    return not isinstance(parent, ast.BinOp | ast.Compare | ast.FormattedValue | ast.Expr | ast.AugAssign)


def _get_assignments(analysis: DefUseAnalysis, node: ast.AST) -> list[tuple[str, ast.expr]]:
    return get_assignments(analysis.get_statement(node).node)
