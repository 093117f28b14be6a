"""Infers from syntax whether a value is a pandas table or an array, and which columns are accessed."""

import ast
from collections.abc import Iterable
from enum import Enum, auto

from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.syntax_queries import (
    evaluate_literal,
    get_argument,
    get_callee_name,
    get_identifier,
    is_call,
    require_condition,
)

INTEGER_FUNCTIONS = ("len", "int", "round", "ceil", "floor")
_DATAFRAME_FACTORIES = (
    "read_csv",
    "read_excel",
    "read_parquet",
    "read_table",
    "read_sql",
    "DataFrame",
    "get_dummies",
)
_DATAFRAME_METHODS = ("drop", "dropna", "fillna", "select_dtypes", "reset_index", "set_index", "sort_values")
_KIND_PRESERVING_METHODS = (
    *("copy", "astype", "reshape", "join", "merge", "replace", "rename", "assign", "clip", "round"),
    *("drop_duplicates", "query", "sample", "filter"),
)
_ARRAY_FACTORIES = ("to_numpy", "toarray", "array", "asarray", "loadtxt", "genfromtxt")
_COMPREHENSION_NODES = ast.ListComp, ast.GeneratorExp
_NON_COLUMN_ATTRIBUTES = frozenset(
    (
        "T",
        "columns",
        "index",
        "shape",
        "size",
        "values",
        "dtypes",
        "loc",
        "iloc",
        "at",
        "iat",
        "ndim",
        "empty",
    )
)


class TableKind(Enum):
    UNKNOWN = auto()
    PANDAS = auto()
    ARRAY = auto()


def infer_table_kind(analysis: DefUseAnalysis, node: ast.expr) -> TableKind:
    if isinstance(node, ast.Name):
        definition = analysis.resolve_name(node)
        kinds = {
            infer_table_kind(analysis, value)
            for value in ([definition] if definition is not node else analysis.find_branch_values(node))
        }
        kind = kinds.pop() if len(kinds) == 1 else TableKind.UNKNOWN
        parent = analysis.parents[node]
        has_pandas_attribute = isinstance(parent, ast.Attribute) and parent.attr in ("columns", "iloc", "loc")
        return (
            TableKind.PANDAS if has_pandas_attribute and not _has_other_dataframe_library(analysis) else kind
        )
    if is_call(node, *_ARRAY_FACTORIES) or (isinstance(node, ast.Attribute) and node.attr == "values"):
        return TableKind.ARRAY
    is_indexed = isinstance(node, ast.Subscript) and getattr(node.value, "attr", "") in ("iloc", "loc")
    if is_indexed or is_call(node, *_DATAFRAME_FACTORIES, *_DATAFRAME_METHODS):
        return TableKind.UNKNOWN if _has_other_dataframe_library(analysis) else TableKind.PANDAS
    if isinstance(node, ast.Subscript) or (isinstance(node, ast.Attribute) and node.attr == "T"):
        return infer_table_kind(analysis, node.value)
    if is_call(node, "concat", "merge") and analysis.get_qualified_name(node.func).startswith("pandas."):
        return TableKind.PANDAS
    if is_call(node, *_KIND_PRESERVING_METHODS) and isinstance(node.func, ast.Attribute):
        return infer_table_kind(analysis, node.func.value)
    if isinstance(node, ast.Attribute) and is_column_attribute(analysis, node):
        return (
            TableKind.PANDAS
            if infer_table_kind(analysis, node.value) is TableKind.PANDAS
            else TableKind.UNKNOWN
        )
    return TableKind.UNKNOWN


def _has_other_dataframe_library(analysis: DefUseAnalysis) -> bool:
    return any(word in cell.text for cell in analysis.cells.values() for word in ("polars", "pyspark"))


def render_row_indexing(table: str, table_kind: TableKind, positions: str) -> str:
    require_condition(
        table_kind is not TableKind.UNKNOWN, f"cannot index the rows of `{table}`: its type is unknown"
    )
    return f"{table}.iloc[{positions}]" if table_kind is TableKind.PANDAS else f"{table}[{positions}]"


def is_integer_index(analysis: DefUseAnalysis, size: ast.expr) -> bool:
    """Return whether the slice bound `size` is an integer rather than a DataFrame label."""
    definition = analysis.resolve_name(size)
    is_integer = is_call(definition, *INTEGER_FUNCTIONS) or isinstance(evaluate_literal(definition), int)
    return is_integer or (isinstance(definition, ast.BinOp) and is_integer_index(analysis, definition.left))


def resolve_column_names(analysis: DefUseAnalysis, key: ast.expr | None) -> set[str] | None:
    """Return the columns in `key` if it is a string, a list of strings or a loop variable over one."""
    value = analysis.evaluate_constant(find_loop_iterable(analysis, key) or key) if key else None
    items = value if isinstance(value, list) else [value]
    return set(map(str, items)) if all(isinstance(item, str) for item in items) else None


def is_column_selector(analysis: DefUseAnalysis, key: ast.expr) -> bool:
    """Return whether `table[key]` selects only columns, and so keeps every row."""
    if isinstance(key, ast.Tuple):
        return bool(key.elts) and ast.unparse(key.elts[0]) == ":"
    if resolve_column_names(analysis, key) is not None:
        return True
    definition = analysis.resolve_name(find_loop_iterable(analysis, key) or key)
    while is_call(definition, "list", "tolist", "to_list") or isinstance(definition, _COMPREHENSION_NODES):
        if isinstance(definition, _COMPREHENSION_NODES):
            if _is_string_expression(definition.elt):
                return True
            if get_identifier(definition.elt) != get_identifier(definition.generators[0].target):
                return False
            definition = definition.generators[0].iter
        else:
            definition = (
                definition.func.value if isinstance(definition.func, ast.Attribute) else definition.args[0]
            )
    return isinstance(definition, ast.Attribute) and definition.attr == "columns"


def _is_string_expression(node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return _is_string_expression(node.left) or _is_string_expression(node.right)
    return isinstance(node, ast.JoinedStr) or isinstance(evaluate_literal(node), str)


def find_loop_iterable(analysis: DefUseAnalysis, key: ast.expr) -> ast.expr | None:
    for ancestor in analysis.get_statement(key).ancestors if get_identifier(key) else ():
        if isinstance(ancestor.node, ast.For) and get_identifier(ancestor.node.target) == get_identifier(key):
            return ancestor.node.iter
    return None


def is_column_attribute(analysis: DefUseAnalysis, node: ast.Attribute) -> bool:
    parent = analysis.parents[node]
    return node.attr not in _NON_COLUMN_ATTRIBUTES and not (
        isinstance(parent, ast.Call) and parent.func is node
    )


def find_accessed_columns(analysis: DefUseAnalysis, loads: Iterable[ast.Name], table: str) -> set[str] | None:
    """Return the columns of `table` that `loads` read or write, or None if any is not a known name."""
    accessed: set[str] = set()
    for load in loads:
        if load.id != table:
            continue
        parent = analysis.parents[load]
        if isinstance(parent, ast.Attribute) and is_column_attribute(analysis, parent):
            accessed.add(parent.attr)
        elif isinstance(parent, ast.Subscript) and (names := resolve_column_names(analysis, parent.slice)):
            accessed |= names
        else:
            return None
    return accessed


def get_dropped_columns(analysis: DefUseAnalysis, call: ast.Call) -> ast.expr | None:
    """Return the argument that specifies the columns if `call` is a column `drop`, else None."""
    if get_callee_name(call) != "drop":
        return None
    if evaluate_literal(get_argument(call, 1, "axis")) in (1, "columns"):
        return get_argument(call, 0, "labels")
    return (
        get_argument(call, None, "columns")
        if not call.args and not get_argument(call, None, "index")
        else None
    )
