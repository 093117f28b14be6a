"""Fixes ML106 for manual preprocessing, by reusing the statistics of the matching training statement."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from mllint.fixes.analysis.column_equivalence import require_same_history
from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.program_slicing import find_fit_input
from mllint.fixes.analysis.statements import Statement
from mllint.fixes.analysis.syntax_queries import (
    FixNotApplicableError,
    collect_names,
    find_calls,
    get_base_name,
    get_identifier,
    get_target_and_value,
    require_condition,
    require_instance,
)
from mllint.fixes.edit_builder import EditBuilder
from mllint.fixes.patterns.matching_statements import find_training_names, is_same_after_renaming
from mllint.fixes.patterns.statistics import STATISTIC_FUNCTIONS, get_aggregated_data, suggest_statistic_name
from mllint.fixes.rewrites.holdout_refit import FIX_TITLE


class _StatisticUse(NamedTuple):
    reference: ast.expr  # in the statement: the call itself, or a variable that holds its result
    computation: ast.expr


def reuse_training_statistics(builder: EditBuilder) -> str:
    analysis, statement = builder.analysis, builder.statement
    held_out = get_base_name(find_fit_input(builder))
    held_out_statistics = list(_find_statistics(analysis, statement, held_out))
    require_condition(held_out_statistics, f"the statement applies no statistic of `{held_out}`")
    candidates = [
        other for other in analysis.statements if other.scope is statement.scope and not other.bodies
    ]
    index = candidates.index(statement) if statement in candidates else 0
    training_names = find_training_names(analysis, statement, held_out, analysis.used_names)
    for _, counterpart in sorted(enumerate(candidates), key=lambda item: abs(item[0] - index)):
        for train in (name for name in training_names if name in counterpart.read_names):
            training_statistics = list(_find_statistics(analysis, counterpart, train))
            if len(training_statistics) == len(held_out_statistics) and is_same_after_renaming(
                _inline_statistics(analysis, counterpart, training_statistics),
                train,
                _inline_statistics(analysis, statement, held_out_statistics),
                held_out,
            ):
                _share_statistics(builder, counterpart, training_statistics, held_out_statistics)
                return FIX_TITLE
    raise FixNotApplicableError(f"no statement preprocesses the training set like `{held_out}`")


def _find_statistics(analysis: DefUseAnalysis, statement: Statement, table: str) -> Iterator[_StatisticUse]:
    """Yield the statistics of `table` that `statement` applies, in source order."""

    def is_statistic(node: ast.AST) -> bool:
        data = get_aggregated_data(analysis, node)
        return (
            data is not None
            and get_base_name(data) == table
            and not any(find_calls(data, "rolling", "expanding", "ewm"))
        )

    parts = list(ast.walk(statement.node))
    if any(isinstance(part, ast.Lambda | ast.comprehension) for part in parts):
        return
    for part in sorted(
        (part for part in parts if isinstance(part, ast.Call | ast.Name)), key=analysis.get_span
    ):
        if is_statistic(part):
            yield _StatisticUse(part, part)
        elif isinstance(part, ast.Name) and isinstance(part.ctx, ast.Load) and part.id != table:
            base = definition = analysis.resolve_name(part)
            while isinstance(base, ast.Subscript | ast.Attribute):
                base = base.value
            if is_statistic(base):
                yield _StatisticUse(part, definition)


def _inline_statistics(
    analysis: DefUseAnalysis, statement: Statement, statistics: list[_StatisticUse]
) -> ast.AST:
    """Return the AST of `statement` with `statistics` inlined, and without a simple assignment target."""
    target, value = get_target_and_value(statement.node)
    replacements: dict[ast.AST, str] = {
        reference: f"({analysis.get_text(computation)})" for reference, computation in statistics
    }
    if value and get_identifier(target):
        return ast.parse(f"({analysis.get_text(value, replacements)})")
    require_condition(
        value or isinstance(statement.node, ast.AugAssign), "the statement is not an assignment"
    )
    return ast.parse(analysis.get_text(statement.node, replacements))


def _share_statistics(
    builder: EditBuilder,
    counterpart: Statement,
    training_statistics: list[_StatisticUse],
    held_out_statistics: list[_StatisticUse],
) -> None:
    analysis, statement = builder.analysis, builder.statement
    first = min(counterpart, statement, key=lambda item: item.start_position)
    names: dict[str, str] = {}
    for training, held_out in zip(training_statistics, held_out_statistics, strict=True):
        require_condition(
            not any(find_calls(held_out.computation, "groupby")),
            "a `groupby` key may be missing from the training set",
        )
        calls = (next(find_calls(item.computation, *STATISTIC_FUNCTIONS)) for item in (training, held_out))
        require_same_history(
            analysis,
            *(
                require_instance(
                    get_aggregated_data(analysis, call), ast.expr, "the statistic has no data argument"
                )
                for call in calls
            ),
        )
        if name := get_identifier(training.reference):
            origin = analysis.find_definition(counterpart, name)
            require_condition(
                origin is analysis.find_definition(statement, name),
                f"`{name}` has a different definition at the held-out statement",
            )
        else:
            require_condition(
                counterpart.suite is statement.suite,
                "the training and held-out statements are in different blocks",
            )
            if first is statement:
                analysis.require_unchanged(
                    collect_names(training.reference),
                    [statement, *analysis.get_statements_between(statement, counterpart)],
                )
            text = analysis.get_text(training.reference)
            call = require_instance(training.reference, ast.Call, "the training statistic is not a call")
            name = names[text] = names.get(text) or builder.generate_unique_name(
                suggest_statistic_name(analysis, call)
            )
            builder.replace_node(training.reference, name)
        builder.replace_node(held_out.reference, name)
    if names:
        builder.insert_before(first, [f"{name} = {text}" for text, name in names.items()])
    replaced = {held_out.reference for held_out in held_out_statistics}
    for origin in {analysis.get_statement(held_out.computation) for held_out in held_out_statistics} - {
        statement
    }:
        if replaced.issuperset(
            use for name in origin.bound_names for use in analysis.find_uses(origin, name)
        ):
            builder.delete_statement(origin)
