"""Checks that the same transformations were applied to a column in two tables."""

import ast

from mllint.domain.name_heuristics import infer_role, is_row_selector_name
from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.statements import LOOP_NODES, Statement
from mllint.fixes.analysis.syntax_queries import (
    RESAMPLE_METHODS,
    collect_names,
    get_argument,
    get_assignments,
    get_base_name,
    get_callee_name,
    get_identifier,
    get_receiver,
    get_target_and_value,
    is_call,
    is_in_place,
    require_condition,
)
from mllint.fixes.analysis.table_inference import (
    find_accessed_columns,
    get_dropped_columns,
    resolve_column_names,
)
from mllint.fixes.patterns.display_statements import find_possibly_mutated_arguments
from mllint.fixes.patterns.imputation import match_column, match_imputation
from mllint.fixes.patterns.split_calls import is_two_way_split

_VALUE_PRESERVING_METHODS = ("copy", "sample", "dropna", "drop_duplicates", "reset_index", "sort_values")


def require_equivalent_columns(
    analysis: DefUseAnalysis, statement: Statement, tables: tuple[str, str], columns: set[str] | None
) -> None:
    """Raise `FixNotApplicableError` unless `columns` have the same history in both `tables` at `statement`.

    `columns` is None if the column names are unknown.
    """
    scope_statements = [other for other in analysis.statements if other.scope is statement.scope]
    ends = [scope_statements.index(statement)]
    for loop in statement.ancestors:  # later iterations observe the effects of the entire loop body
        if isinstance(loop.node, LOOP_NODES) and loop.scope is statement.scope:
            ends.append(
                1 + max(index for index, other in enumerate(scope_statements) if loop in other.ancestors)
            )
    for end in ends:
        first_history, other = (
            _ColumnHistory(analysis, statement, table, columns).collect_transformations(
                scope_statements[:end]
            )
            for table in tables
        )
        require_condition(
            first_history == other, f"`{tables[0]}` and `{tables[1]}` have different preprocessing"
        )


def require_same_history(analysis: DefUseAnalysis, training: ast.expr, held_out: ast.expr) -> None:
    """Raise `FixNotApplicableError` unless `training` and `held_out` had the same transformations."""
    histories = []
    for data in (training, held_out):
        statement, table = analysis.get_statement(data), get_base_name(data)
        scope_statements = [other for other in analysis.statements if other.scope is statement.scope]
        earlier = scope_statements[: scope_statements.index(statement)]
        columns = find_accessed_columns(
            analysis, (child for child in ast.walk(data) if isinstance(child, ast.Name)), table
        )
        steps = _ColumnHistory(analysis, statement, table, columns).collect_transformations(earlier)[:-1]
        histories.append((steps, _find_operand_versions(analysis, data, {table}, earlier)))
    require_condition(
        histories[0] == histories[1],
        "the training set and the held-out set may have different transformations",
    )


def _find_operand_versions(
    analysis: DefUseAnalysis, node: ast.AST, tables: set[str], earlier: list[Statement]
) -> list[object]:
    """Return the last statement in `earlier` that changes each key or operand in `node`, except `tables`."""
    keys = (
        getattr(child, "slice", child)
        for child in ast.walk(node)
        if isinstance(child, ast.Subscript | ast.BinOp)
    )
    names = sorted(set().union(*map(collect_names, keys)) - tables)
    simple = [other for other in reversed(earlier) if not other.bodies]
    return [
        next((other for other in simple if name in analysis.get_modified_names(other)), None)
        for name in names
    ]


class _ColumnHistory:
    """Traces `columns` of `table` backward from `statement` to their data source."""

    def __init__(
        self, analysis: DefUseAnalysis, statement: Statement, table: str, columns: set[str] | None
    ) -> None:
        self._analysis, self._columns = analysis, columns
        self._tracked_names = {table}
        self._earlier: list[Statement] = []
        self._enclosing_statements = [statement, *statement.ancestors]

    def collect_transformations(self, earlier: list[Statement]) -> list[object]:
        """Return the transformations in `earlier`, in a form that is independent of the table's name."""
        steps: list[object] = []
        self._earlier = earlier
        for statement in reversed(earlier):
            if statement.bodies:
                steps += self._trace_block_header(statement)
            elif (
                self._analysis.get_modified_names(statement) | find_possibly_mutated_arguments(statement)
            ) & self._tracked_names:
                steps += self._trace_modification(statement)
            elif self._has_aliasing_use(statement):
                steps.append(statement)
        return [*steps, self._tracked_names]

    def _trace_block_header(self, statement: Statement) -> list[object]:
        header_names = [
            child for child in ast.walk(statement.node) if self._is_name_in_statement(child, statement)
        ]
        bound = {
            child.id
            for child in header_names
            if isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store)
        }
        if bound.isdisjoint(self._tracked_names):
            return [statement] if self._has_aliasing_use(statement) else []
        sources = (
            self._find_source_tables(statement.node.iter) if isinstance(statement.node, ast.For) else None
        )
        if sources is None:
            return [statement]
        self._tracked_names = self._tracked_names - bound | sources
        return []

    def _is_name_in_statement(self, child: ast.AST, statement: Statement) -> bool:
        return isinstance(child, ast.Name) and self._analysis.get_statement(child) is statement

    def _trace_modification(self, statement: Statement) -> list[object]:
        analysis, tracked = self._analysis, set(self._tracked_names)
        target, value = get_target_and_value(statement.node)
        assigned_values = [assigned for name, assigned in get_assignments(statement.node) if name in tracked]
        is_unpacked = isinstance(target, ast.Tuple)
        value = assigned_values[0] if len(assigned_values) == 1 else value
        written = match_column(analysis, target)
        if match_imputation(analysis, statement) or (written and self._is_untracked_column_key(written.key)):
            return []
        is_table = bool(statement.bound_names) or (target is None and is_in_place(value))
        sources = self._find_source_tables(value) if is_table else None
        if any(
            statement.suite is enclosing.suite for enclosing in self._enclosing_statements
        ):  # `statement` is executed unconditionally
            self._tracked_names -= statement.bound_names
        if sources is not None:
            self._tracked_names |= sources
            return []
        if (
            is_unpacked
            and not assigned_values
            and tracked.isdisjoint(statement.read_names)
            and not self._tracked_names
        ):
            return [statement]  # one call returns both tables
        self._tracked_names |= {
            name for name in statement.read_names if name in tracked or (is_table and infer_role(name))
        }
        if is_table and value:
            self._tracked_names |= set(map(get_identifier, getattr(value, "args", ()))) - {""}
        for name in self._tracked_names & statement.read_names:
            accessed = find_accessed_columns(analysis, statement.load_nodes, name)
            self._columns = None if accessed is None or self._columns is None else self._columns | accessed
        text = ast.dump(value if assigned_values and value else statement.node).replace(
            "attr='fit_transform'", "attr='transform'"
        )
        for name in tracked | self._tracked_names:
            text = text.replace(f"id={name!r}", "table")
        earlier = self._earlier[: self._earlier.index(statement)]
        return [
            (
                id(statement.suite),
                text,
                _find_operand_versions(analysis, statement.node, tracked | self._tracked_names, earlier),
            )
        ]

    def _is_untracked_column_key(self, key: ast.expr | None) -> bool:
        names = resolve_column_names(self._analysis, key)
        return names is not None and self._columns is not None and names.isdisjoint(self._columns)

    def _find_source_tables(self, value: ast.expr | None) -> set[str] | None:
        """Return the tables whose values `value` propagates unchanged, or None if it may modify any."""
        analysis = self._analysis
        if get_identifier(value):
            return {get_identifier(value)}
        if isinstance(value, ast.Subscript):
            is_row_selection = isinstance(value.slice, ast.Slice | ast.Compare | ast.BinOp | ast.UnaryOp)
            table = value.value
            table = (
                table.value if isinstance(table, ast.Attribute) and table.attr in ("loc", "iloc") else table
            )
            return (
                self._find_source_tables(table)
                if is_row_selection or is_row_selector_name(get_identifier(value.slice))
                else None
            )
        if not isinstance(value, ast.Call):
            return None
        if get_callee_name(value).startswith("read_") or (is_call(value, "DataFrame") and not value.args):
            return None if get_argument(value, None, "data") else set()
        if is_two_way_split(analysis, value) or is_call(value, "enumerate"):
            inputs = value.args
        elif is_call(value, *RESAMPLE_METHODS):
            inputs = value.args[:1]
        elif is_call(value, "concat") and value.args:
            inputs = getattr(value.args[0], "elts", value.args)
        elif is_call(value, *_VALUE_PRESERVING_METHODS) or get_dropped_columns(analysis, value):
            inputs = [get_receiver(value)]
        else:
            return None
        source_sets = [
            sources for table in inputs if (sources := self._find_source_tables(table)) is not None
        ]
        return set().union(*source_sets) if len(source_sets) == len(inputs) else None

    def _has_aliasing_use(self, statement: Statement) -> bool:
        loads = (
            load
            for load in statement.load_nodes
            if load.id in self._tracked_names and self._is_name_in_statement(load, statement)
        )
        holders = ast.Assign | ast.List | ast.Tuple | ast.Dict
        return any(isinstance(self._analysis.parents[load], holders) for load in loads)
