"""Hoists the definitions that an expression depends on above an earlier statement."""

import ast

import mllint.libraries  # noqa: F401  populates the registry
from mllint.fixes.analysis.statements import IMPORT_NODES, Statement
from mllint.fixes.analysis.syntax_queries import (
    FixNotApplicableError,
    get_callee_name,
    get_identifier,
    get_target_and_value,
    require_condition,
)
from mllint.fixes.analysis.table_inference import find_accessed_columns
from mllint.fixes.edit_builder import EditBuilder
from mllint.semantics.registry import SPLITTERS

_PURE_CALLS = (*SPLITTERS, "len", "int", "round", "array", "to_numpy", "astype", "ravel", "copy")


class ExpressionHoister:
    """Collects in `lines` the statements to insert, in order, before `anchor`."""

    def __init__(self, builder: EditBuilder, anchor: Statement) -> None:
        self.lines: list[str] = []
        self._builder, self._analysis, self._anchor_statement = builder, builder.analysis, anchor
        self._hoisted_statements: list[Statement] = []
        self._excluded_nodes: list[ast.AST] = []

    def exclude_node(self, node: ast.AST) -> None:
        """Ignore the loads in `node` during conflict checks, because the caller hoists or deletes it."""
        self._excluded_nodes += ast.walk(node)

    def hoist_expression(self, node: ast.AST, replacements: dict[ast.AST, str] | None = None) -> str:
        """Hoist the dependencies of `node`, and return text that has its value after `lines` have run."""
        analysis, consumer = (
            self._analysis,
            self._analysis.get_statement(node).get_enclosing_in_suite(self._anchor_statement.suite),
        )
        replaced = {child for replaced_node in replacements or () for child in ast.walk(replaced_node)}
        intervening = [
            self._anchor_statement,
            *analysis.get_statements_between(self._anchor_statement, consumer),
        ]
        for load in ast.walk(node):
            if not isinstance(load, ast.Name) or load in replaced:
                continue
            definition = analysis.find_definition(consumer, load.id)
            if definition is not None and definition in intervening:
                self._hoist_definition(definition, load.id)
            for other in intervening:
                if load.id in analysis.get_modified_names(other) and other not in self._hoisted_statements:
                    self._require_disjoint_columns(load, other)
        return analysis.get_text(node, replacements)

    def _require_disjoint_columns(self, load: ast.Name, writer: Statement) -> None:
        analysis = self._analysis
        read_columns, written_columns = (
            find_accessed_columns(analysis, loads, load.id) for loads in ([load], writer.load_nodes)
        )
        is_disjoint = (
            read_columns
            and written_columns
            and read_columns.isdisjoint(written_columns)
            and load.id not in writer.bound_names
        )
        require_condition(is_disjoint, f"`{load.id}` is modified on line {writer.node.lineno}")

    def _hoist_definition(self, definition: Statement, name: str) -> None:
        if definition in self._hoisted_statements:
            last = next(other for other in reversed(self._hoisted_statements) if name in other.bound_names)
            require_condition(last is definition, f"`{name}` has more than one hoisted definition")
            return
        analysis = self._analysis
        for other in (
            self._anchor_statement,
            *analysis.get_statements_between(self._anchor_statement, definition),
        ):
            if other not in self._hoisted_statements:
                is_read = any(
                    load.id in definition.bound_names and load not in self._excluded_nodes
                    for load in other.load_nodes
                )
                is_needed = is_read or definition.bound_names & (
                    analysis.get_indirect_reads(other) | other.bound_names
                )
                require_condition(not is_needed, f"`{name}` is read or bound on line {other.node.lineno}")
        if not isinstance(definition.node, IMPORT_NODES):
            target, value = get_target_and_value(definition.node)
            if not get_identifier(target) or value is None:
                raise FixNotApplicableError(f"`{name}` is not defined by a single-target assignment")
            calls = (child for child in ast.walk(value) if isinstance(child, ast.Call))
            require_condition(
                all(get_callee_name(call) in _PURE_CALLS for call in calls),
                f"the definition of `{name}` calls a function that may have side effects",
            )
            self.hoist_expression(value)
        self._hoisted_statements.append(definition)
        self.lines += self._builder.extract_statement(definition)
