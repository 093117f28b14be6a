"""Computes the forward slice from a preprocessing step to a split."""

import ast

from mllint.fixes.analysis.statements import Statement
from mllint.fixes.analysis.syntax_queries import (
    FIT_METHODS,
    FixNotApplicableError,
    collect_names,
    find_calls,
    get_base_name,
    get_chain_base,
    get_fit_arguments,
    is_call,
    require_condition,
    require_instance,
)
from mllint.fixes.edit_builder import EditBuilder
from mllint.fixes.patterns.statistics import STATISTIC_FUNCTIONS, get_aggregated_data


def find_fit_input(builder: EditBuilder) -> ast.expr:
    """Return the data argument of the step or statistic that `builder.finding` reports."""
    for node in filter(None, (builder.node, builder.find_step())):
        if data := get_aggregated_data(builder.analysis, node):
            return data
        if is_call(node, *FIT_METHODS, "scale", "minmax_scale", "robust_scale"):
            return get_fit_arguments(node)[0]
    raise FixNotApplicableError(f"line {builder.statement.node.lineno} has no recognised fit or statistic")


def find_fit_statements(builder: EditBuilder, table: str) -> list[Statement]:
    """Return the definitions of statistics of `table` that the reported statement uses, then that statement.

    If the statement is in a loop over columns, return only the loop.
    """
    statement = builder.statement
    origins = (builder.analysis.find_definition(statement, name) for name in statement.read_names - {table})
    statistics = [
        definition
        for definition in origins
        if definition
        and table in definition.read_names
        and any(find_calls(definition.node, *STATISTIC_FUNCTIONS))
    ]
    require_condition(
        all(definition.suite is statement.suite for definition in statistics),
        f"a statistic of `{table}` is computed in another block",
    )
    loop = statement.parent
    if (
        loop
        and isinstance(loop.node, ast.For)
        and not any(find_calls(loop.node, "train_test_split", "split"))
    ):
        return [loop]
    return [*sorted(statistics, key=lambda definition: definition.index), statement]


class ForwardSlice:
    """The statements between the reported step and `end`, in one suite, that depend on the step."""

    def __init__(self, builder: EditBuilder, end: Statement) -> None:
        self._analysis = analysis = builder.analysis
        self._fit_input = find_fit_input(builder)
        self._seed_statements = find_fit_statements(builder, get_base_name(self._fit_input))
        self.spanned_statements = [
            self._seed_statements[0],
            *analysis.get_statements_between(self._seed_statements[0], end),
        ]
        self.dependents, self.affected_names = analysis.slice_forward(
            self._seed_statements, self.spanned_statements
        )

    def find_chain_to(self, result: ast.expr) -> list[Statement]:
        """Return the statements in `dependents` that contribute to `result`, in source order."""
        needed = collect_names(result)
        chain = []
        for statement in reversed(self.dependents):
            if statement in self._seed_statements or self._analysis.get_modified_names(statement) & needed:
                chain.append(statement)
                needed = (
                    needed - (set() if statement.bodies else statement.bound_names)
                ) | statement.read_names
        return chain[::-1]

    def find_raw_input(self, chain: list[Statement]) -> ast.expr:
        """Return the expression to split: the fit input, or its base table if `chain` modifies that."""
        table = require_instance(
            get_chain_base(self._fit_input), ast.Name, "the fit input is not derived from a variable"
        )
        is_changed = any(table.id in statement.bound_names | statement.mutated_names for statement in chain)
        is_module = self._analysis.get_qualified_name(table) not in ("", table.id)
        return table if is_changed and not is_module else self._fit_input
