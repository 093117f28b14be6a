"""Fixes ML106 by transforming the held-out set with the transformer fitted on the training set."""

import ast

from mllint.fixes.analysis.column_equivalence import require_same_history
from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.statements import Statement
from mllint.fixes.analysis.syntax_queries import (
    FIT_METHODS,
    FixNotApplicableError,
    find_calls,
    get_base_name,
    get_callee_name,
    get_identifier,
    get_receiver,
    get_target_and_value,
    is_call,
    is_same_expression,
    require_condition,
    require_instance,
)
from mllint.fixes.analysis.table_inference import find_accessed_columns
from mllint.fixes.edit_builder import EditBuilder
from mllint.fixes.patterns.estimators import find_constructor_call, require_transformer, suggest_step_name
from mllint.fixes.patterns.matching_statements import (
    find_training_names,
    is_same_after_renaming,
    iter_dominating_statements,
)

FIX_TITLE = "Reuse the preprocessing fitted on the training set"


def transform_with_training_fit(builder: EditBuilder) -> str:
    analysis, refit = builder.analysis, builder.node
    if not is_call(refit, *FIT_METHODS) or not refit.args:
        raise FixNotApplicableError("the reported node is not a fit call")
    step = get_receiver(refit)
    require_transformer(analysis, step)
    fit = _find_training_fit(analysis, refit)
    require_same_history(analysis, fit.args[0], refit.args[0])
    fit_statement = analysis.get_statement(fit)
    fitted_name = _ensure_step_variable(builder, fit)
    intervening = (
        analysis.get_statements_between(fit_statement, builder.statement)
        if fit_statement is not builder.statement
        else []
    )
    intervening = [
        other for outer in intervening for other in _flatten_preceding_statements(outer, builder.statement)
    ]
    target, value = get_target_and_value(builder.statement.node)

    if get_callee_name(refit) == "fit" and value is refit:
        analysis.require_unchanged([fitted_name], intervening)
        refit_name = get_identifier(target) or get_identifier(step)
        if refit_name == fitted_name:
            builder.delete_statement(builder.statement)
        else:
            builder.replace_node(builder.statement.node, f"{refit_name} = {fitted_name}")
            require_condition(
                not _is_refitted(analysis, builder.statement, refit_name),
                "the held-out transformer is refitted later",
            )
        return FIX_TITLE
    replacement = (
        fitted_name
        if get_callee_name(refit) == "fit"
        else f"{fitted_name}.transform({analysis.get_text(refit.args[0])})"
    )
    if get_identifier(step) not in ("", fitted_name):
        _remove_unused_step(builder, get_identifier(step))
    if any(fitted_name in analysis.get_modified_names(other) for other in intervening):
        # The transformer is reused for several columns, so `transform` must precede the next fit.
        _require_hoistable(analysis, builder.statement, fit_statement, fitted_name)
        builder.insert_after(
            fit_statement, builder.extract_statement(builder.statement, {refit: replacement})
        )
    else:
        builder.replace_node(refit, replacement)
    return FIX_TITLE


def _find_training_fit(analysis: DefUseAnalysis, refit: ast.Call) -> ast.Call:
    """Return the latest fit on the training set that matches `refit`.

    It must read the same columns, and use the same transformer or one with an identical constructor call.
    """
    statement = analysis.get_statement(refit)
    held_out = get_base_name(refit.args[0])
    constructor = find_constructor_call(analysis, get_receiver(refit))
    for earlier in iter_dominating_statements(statement):
        for fit in find_calls(earlier.node, *FIT_METHODS):
            if fit is refit or not fit.args or not isinstance(fit.func, ast.Attribute):
                continue
            for train in find_training_names(analysis, statement, held_out, {get_base_name(fit.args[0])}):
                if is_same_after_renaming(fit.args[0], train, refit.args[0], held_out):
                    is_same_step = bool(get_identifier(get_receiver(fit))) and is_same_expression(
                        get_receiver(fit), get_receiver(refit)
                    )
                    if is_same_step or is_same_expression(
                        find_constructor_call(analysis, get_receiver(fit)), constructor
                    ):
                        require_condition(
                            earlier is not statement or analysis.get_span(fit) < analysis.get_span(refit),
                            "the held-out fit precedes the training fit in the same statement",
                        )
                        return fit
    raise FixNotApplicableError("no matching fit on the training set precedes the held-out fit")


def _flatten_preceding_statements(outer: Statement, statement: Statement) -> list[Statement]:
    """Return the statements of `outer` that may run before `statement`, which `outer` may contain."""
    if outer not in statement.ancestors:
        return [outer]
    inner = (other for body in outer.bodies for other in body if other is not statement)
    return [part for other in inner for part in _flatten_preceding_statements(other, statement)]


def _ensure_step_variable(builder: EditBuilder, fit: ast.Call) -> str:
    """Return the variable that holds the transformer of `fit`, and create one if it is anonymous."""
    analysis, step = builder.analysis, get_receiver(fit)
    statement = analysis.get_statement(fit)
    target, value = get_target_and_value(statement.node)
    if name := get_identifier(step) or (
        get_identifier(target) if value is fit and get_callee_name(fit) == "fit" else ""
    ):
        return name
    require_condition(
        step is find_constructor_call(analysis, step),
        "the transformer is neither a variable nor a constructor call",
    )
    name = builder.generate_unique_name(suggest_step_name(analysis, step))
    builder.insert_before(statement, [f"{name} = {analysis.get_text(step)}"])
    builder.replace_node(step, name)
    return name


def _remove_unused_step(builder: EditBuilder, name: str) -> None:
    """Require that the now unfitted transformer `name` has no later use, and delete it if it is unused."""
    analysis = builder.analysis
    require_condition(
        not analysis.find_uses(builder.statement, name), f"the held-out transformer `{name}` has later uses"
    )
    definition = require_instance(
        analysis.find_definition(builder.statement, name),
        Statement,
        f"the held-out transformer `{name}` has no unique definition",
    )
    if (
        len(analysis.find_uses(definition, name)) == 1
        and len(definition.suite) > 1
        and definition.bound_names == {name}
    ):
        builder.delete_statement(definition)


def _is_refitted(analysis: DefUseAnalysis, statement: Statement, name: str) -> bool:
    return any(
        name in analysis.get_statement(use).mutated_names for use in analysis.find_uses(statement, name)
    )


def _require_hoistable(analysis: DefUseAnalysis, statement: Statement, anchor: Statement, step: str) -> None:
    require_condition(
        statement.suite is anchor.suite, f"`{step}` is refitted, and the two fits are in different blocks"
    )
    for other in analysis.get_statements_between(anchor, statement):
        require_condition(not other.has_jump, "a jump statement may skip the held-out fit")
        shared = (
            analysis.get_modified_names(statement) & (analysis.get_required_names(other) | other.bound_names)
            | analysis.get_modified_names(other) & statement.read_names
        )
        for name in shared - {step}:
            columns, other_columns = (
                find_accessed_columns(analysis, item.load_nodes, name) for item in (statement, other)
            )
            is_rebound = name in other.bound_names | statement.bound_names
            require_condition(
                columns and other_columns and columns.isdisjoint(other_columns) and not is_rebound,
                f"`{name}` has a conflicting access between the two fits",
            )
    later = (analysis.get_statement(use) for use in analysis.find_uses(statement, step))
    first = next(later, None)
    require_condition(
        first is None or step in first.mutated_names, f"later code reads the last fitted state of `{step}`"
    )
