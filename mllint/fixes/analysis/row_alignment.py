"""Infers which values have the same rows in the same order, and so can be indexed by the same positions."""

import ast
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.statements import DEFINITION_NODES, Statement
from mllint.fixes.analysis.syntax_queries import (
    FixNotApplicableError,
    evaluate_literal,
    get_argument,
    get_assignments,
    get_base_name,
    get_callee_name,
    get_identifier,
    get_keyword,
    get_receiver,
    get_target_and_value,
    is_in_place,
)
from mllint.fixes.analysis.table_inference import (
    TableKind,
    get_dropped_columns,
    infer_table_kind,
    is_column_attribute,
    is_column_selector,
    is_integer_index,
)
from mllint.fixes.patterns.display_statements import find_possibly_mutated_arguments
from mllint.fixes.patterns.estimators import has_array_output
from mllint.fixes.patterns.statistics import is_numpy_call

_INDEX_PRESERVING_METHODS = (
    "copy",
    "astype",
    "fillna",
    "replace",
    "clip",
    "round",
    "abs",
    "select_dtypes",
    "assign",
)
_RANGE_INDEX_READERS = ("read_csv", "read_table", "read_excel")
_CROSS_ROW_STRING_METHODS = ("cat", "extractall")


class RowIdentity(NamedTuple):
    origin: object  # an opaque identity for the source of the rows
    table_kind: TableKind = TableKind.UNKNOWN
    has_range_index: bool = False  # the index is 0..n-1, so a join on it is positional
    slice_end: ast.expr | None = None  # the exclusive end position, if the rows are a prefix of `origin`

    def is_aligned_with(self, other: RowIdentity) -> bool:
        return self.origin == other.origin and self.slice_end is other.slice_end


_RowEnvironment = Mapping[str, RowIdentity]


class RowAlignmentAnalysis:
    """Tracks the `RowIdentity` of each variable through `suite`, from its first statement."""

    def __init__(self, analysis: DefUseAnalysis, suite: list[Statement]) -> None:
        self._analysis, self._suite = analysis, suite
        self._entry_environments: list[_RowEnvironment] = [{}]

    def get_rows(self, node: ast.expr) -> RowIdentity:
        """Return the rows of `node` on entry to its enclosing statement in the suite."""
        enclosing = self._analysis.get_statement(node).get_enclosing_in_suite(self._suite)
        while len(self._entry_environments) <= enclosing.index:
            self._entry_environments.append(
                self._interpret_statement(
                    self._suite[len(self._entry_environments) - 1], self._entry_environments[-1]
                )
            )
        return self._evaluate_expression(node, self._entry_environments[enclosing.index])

    def _interpret_statement(self, statement: Statement, environment: _RowEnvironment) -> _RowEnvironment:
        if statement.bodies and not isinstance(statement.node, DEFINITION_NODES):
            return self._interpret_block(statement, environment)
        after = dict(environment)
        target, value = get_target_and_value(statement.node)
        preserved_name = (
            get_base_name(target or statement.node)
            if self._is_column_write(target, value, environment)
            else ""
        )
        if is_in_place(value) and isinstance(value.func, ast.Attribute):
            changed = self._evaluate_expression(value, environment)
            preserved_name = (
                get_base_name(value)
                if changed == self._evaluate_expression(get_receiver(value), environment)
                else ""
            )
        mutated = (
            self._analysis.get_modified_names(statement) - statement.bound_names | statement.mutated_names
        )
        for name in (mutated | find_possibly_mutated_arguments(statement)) - {preserved_name}:
            # Variables with the same origin may alias the mutated object.
            origin = self._look_up_name(name, environment).origin
            possible_aliases = [other for other, rows in environment.items() if rows.origin == origin]
            after |= {other: RowIdentity((statement, other)) for other in (name, *possible_aliases)}
        after |= {name: RowIdentity((statement, name)) for name in statement.bound_names}
        return after | {
            name: self._evaluate_expression(assigned, environment)
            for name, assigned in get_assignments(statement.node)
        }

    def _interpret_block(self, block: Statement, environment: _RowEnvironment) -> _RowEnvironment:
        """Invalidate every entry of `environment` that `block` may change, iterating to a fixed point."""
        inner = [statement for body in block.bodies for statement in body]
        header_names = block.header_bound_names | block.bound_names.difference(
            *(statement.bound_names for statement in inner)
        )
        state = {**environment, **{name: RowIdentity((block, name)) for name in header_names}}
        while True:
            start = dict(state)
            for statement in inner:
                for name, rows in self._interpret_statement(statement, state).items():
                    if rows != self._look_up_name(name, state):
                        state[name] = RowIdentity((block, name))
            if state == start:
                return state

    def _is_column_write(
        self, target: ast.expr | None, value: ast.expr | None, environment: _RowEnvironment
    ) -> bool:
        if isinstance(target, ast.Attribute):
            is_column = target.attr == "columns" or is_column_attribute(self._analysis, target)
            return is_column and bool(get_identifier(target.value))
        if not isinstance(target, ast.Subscript) or value is None:
            return False
        table = target.value
        if isinstance(table, ast.Attribute) and table.attr in ("loc", "iloc"):
            table = table.value
        if not get_identifier(table):
            return False
        if ast.unparse(target.slice) == ":":
            return self._evaluate_expression(value, environment).is_aligned_with(
                self._evaluate_expression(table, environment)
            )
        return self._is_row_preserving(target)

    def _is_row_preserving(self, subscript: ast.Subscript) -> bool:
        """Return whether `subscript` keeps all rows. `table.loc[key]` selects rows for any single key."""
        is_indexer = getattr(subscript.value, "attr", "") in ("loc", "iloc")
        return is_column_selector(self._analysis, subscript.slice) and (
            isinstance(subscript.slice, ast.Tuple) or not is_indexer
        )

    @staticmethod
    def _look_up_name(name: str, environment: _RowEnvironment) -> RowIdentity:
        return environment.get(name, RowIdentity(name))

    def _evaluate_expression(self, node: ast.expr, environment: _RowEnvironment) -> RowIdentity:
        rows = None
        if isinstance(node, ast.Name):
            rows = self._look_up_name(node.id, environment)
        elif isinstance(node, ast.Attribute):
            rows = self._evaluate_attribute(node, self._evaluate_expression(node.value, environment))
        elif isinstance(node, ast.Subscript):
            rows = self._evaluate_subscript(node, self._evaluate_expression(node.value, environment))
        elif isinstance(node, ast.Call):
            with suppress(FixNotApplicableError):
                rows = self._evaluate_function_call(node, environment) or self._evaluate_method_call(
                    node, environment
                )
        rows = rows or RowIdentity(node)
        return (
            rows._replace(table_kind=infer_table_kind(self._analysis, node))
            if rows.table_kind is TableKind.UNKNOWN
            else rows
        )

    def _evaluate_attribute(self, node: ast.Attribute, table: RowIdentity) -> RowIdentity | None:
        if table.table_kind is not TableKind.PANDAS:
            return None
        if node.attr == "values":
            return _to_array(table)
        return table if node.attr in ("loc", "iloc") or is_column_attribute(self._analysis, node) else None

    def _evaluate_subscript(self, node: ast.Subscript, table: RowIdentity) -> RowIdentity | None:
        if self._is_row_preserving(node):
            return (
                table if isinstance(node.slice, ast.Tuple) or table.table_kind is TableKind.PANDAS else None
            )
        key = node.slice.elts[0] if isinstance(node.slice, ast.Tuple) and node.slice.elts else node.slice
        if not isinstance(key, ast.Slice) or key.step or (key.lower and evaluate_literal(key.lower) != 0):
            return None
        is_positional = (
            getattr(node.value, "attr", "") != "loc"
            and key.upper
            and is_integer_index(self._analysis, key.upper)
        )
        return table._replace(slice_end=key.upper) if is_positional and not table.slice_end else None

    def _evaluate_function_call(self, call: ast.Call, environment: _RowEnvironment) -> RowIdentity | None:
        analysis, name = self._analysis, get_callee_name(call)
        is_pandas = analysis.get_qualified_name(call.func).partition(".")[0] == "pandas"
        if is_pandas and name in _RANGE_INDEX_READERS:
            return RowIdentity(call, TableKind.PANDAS, has_range_index=not get_keyword(call, "index_col"))
        if not call.args:
            return None
        first = call.args[0]
        if is_pandas and name == "concat":
            if evaluate_literal(get_argument(call, None, "axis")) in (1, "columns"):
                return _join_aligned_tables(
                    [self._evaluate_expression(table, environment) for table in getattr(first, "elts", [])]
                )
            return RowIdentity(
                call, TableKind.PANDAS, evaluate_literal(get_argument(call, None, "ignore_index")) is True
            )
        if is_pandas and name == "merge" and len(call.args) == 2 and _is_index_merge(call):
            return _join_aligned_tables(
                [self._evaluate_expression(table, environment) for table in call.args]
            )
        if is_pandas and name == "get_dummies":
            return (
                table
                if (table := self._evaluate_expression(first, environment)).table_kind is TableKind.PANDAS
                else None
            )
        if is_pandas and name == "DataFrame" and len(call.args) == 1:
            table, index = self._evaluate_expression(first, environment), get_argument(call, None, "index")
            if table.table_kind is TableKind.ARRAY:
                return table._replace(table_kind=TableKind.PANDAS, has_range_index=index is None)
            return table if table.table_kind is TableKind.PANDAS and index is None else None
        if name in ("array", "asarray") and is_numpy_call(analysis, call):
            return _to_array(self._evaluate_expression(first, environment))
        if name in ("transform", "fit_transform") and has_array_output(analysis, get_receiver(call)):
            return _to_array(self._evaluate_expression(first, environment))
        return None

    def _evaluate_method_call(self, call: ast.Call, environment: _RowEnvironment) -> RowIdentity | None:
        name, receiver = get_callee_name(call), get_receiver(call)
        table = self._evaluate_expression(receiver, environment)
        if name in ("to_numpy", "toarray"):
            return _to_array(table)
        if table.table_kind is not TableKind.PANDAS:
            return table if name in ("copy", "astype") else None
        if getattr(receiver, "attr", "") == "str":
            return None if name in _CROSS_ROW_STRING_METHODS else table
        if name in _INDEX_PRESERVING_METHODS or get_dropped_columns(self._analysis, call):
            return table
        if (
            name == "rename"
            and not call.args
            and not get_keyword(call, "index")
            and get_keyword(call, "columns")
        ):
            return table
        if name in ("reset_index", "set_index"):
            return table._replace(
                has_range_index=name == "reset_index" and not (call.args or get_keyword(call, "level"))
            )
        if name == "append":
            return RowIdentity(
                call, TableKind.PANDAS, evaluate_literal(get_argument(call, None, "ignore_index")) is True
            )
        is_on_index = _is_index_merge(call) if name == "merge" else name == "join" and not call.keywords
        if is_on_index and len(call.args) == 1:
            return _join_aligned_tables([table, self._evaluate_expression(call.args[0], environment)])
        return None


def _to_array(rows: RowIdentity) -> RowIdentity:
    return rows._replace(table_kind=TableKind.ARRAY, has_range_index=False)


def _is_index_merge(call: ast.Call) -> bool:
    options = {
        keyword.arg: evaluate_literal(keyword.value) for keyword in call.keywords if keyword.arg != "suffixes"
    }
    return options == {"left_index": True, "right_index": True}


def _join_aligned_tables(tables: list[RowIdentity]) -> RowIdentity | None:
    """Return the rows of an index join of `tables`, or None unless they share an aligned range index.

    A join on any other index may drop, duplicate or reorder rows.
    """
    is_aligned = all(table.has_range_index and table.is_aligned_with(tables[0]) for table in tables)
    return tables[0] if tables and is_aligned else None
