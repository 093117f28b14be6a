"""Checks that preprocessed data reaches no evaluation other than the split being rewritten."""

import ast
import builtins
from collections.abc import Collection

from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.statements import DEFINITION_NODES, Statement
from mllint.fixes.analysis.syntax_queries import (
    get_base_name,
    get_callee_name,
    get_identifier,
    get_receiver,
    require_condition,
)
from mllint.fixes.patterns.display_statements import is_metadata_access
from mllint.fixes.patterns.estimators import is_transformer

_NON_SPLITTING_PACKAGES = (
    *("numpy", "pandas", "scipy", "math", "statistics", "collections", "joblib", "pickle"),
    *("matplotlib", "seaborn", "plotly", "missingno", "IPython"),
)
_POSSIBLY_SPLITTING_METHODS = ("split", "fit", "partial_fit", "fit_generator", "train", "cv")


def require_no_other_evaluation(
    analysis: DefUseAnalysis, step: Statement, split_statements: Collection[Statement]
) -> None:
    """Raise `FixNotApplicableError` if the output of `step` may be split outside `split_statements`.

    Another split would hold out rows on which `step` is still fitted.
    """
    unsplit_names = _propagate_unsplit_names(
        analysis, step.suite[step.index + 1 :], analysis.get_modified_names(step), split_statements
    )
    for use in (use for name in unsplit_names for use in analysis.find_uses(step.suite[-1], name)):
        consumer = analysis.get_statement(use)
        is_inside = any(ancestor.suite is step.suite for ancestor in (consumer, *consumer.ancestors))
        require_condition(
            is_inside or consumer.scope is not step.scope,
            f"`{use.id}` is read outside the block of the preprocessing step",
        )


def _propagate_unsplit_names(
    analysis: DefUseAnalysis,
    suite: list[Statement],
    unsplit_names: set[str],
    split_statements: Collection[Statement],
) -> set[str]:
    """Return the names that depend on the unsplit data after `suite`, given `unsplit_names` before it."""
    for statement in suite:
        if statement in split_statements or isinstance(statement.node, DEFINITION_NODES):
            unsplit_names = unsplit_names - statement.bound_names
            continue
        header_loads = [load for load in statement.load_nodes if analysis.get_statement(load) is statement]
        indirect_reads = analysis.get_indirect_reads(statement) if header_loads else set()
        require_condition(
            unsplit_names.isdisjoint(indirect_reads),
            f"a function called on line {statement.node.lineno} reads the preprocessed data",
        )
        if loads := [
            load
            for load in header_loads
            if load.id in unsplit_names and not is_metadata_access(analysis, load)
        ]:
            _require_non_splitting_uses(analysis, statement, loads)
            unsplit_names = unsplit_names | analysis.get_modified_names(statement)
        elif not statement.bodies:
            unsplit_names = unsplit_names - statement.bound_names
        before: set[str] | None = None
        while statement.bodies and unsplit_names != before:  # iterate to a fixed point for loops
            before = unsplit_names
            unsplit_names = unsplit_names.union(
                *(
                    _propagate_unsplit_names(analysis, body, before, split_statements)
                    for body in statement.bodies
                )
            )
    return unsplit_names


def _require_non_splitting_uses(
    analysis: DefUseAnalysis, statement: Statement, loads: list[ast.Name]
) -> None:
    require_condition(
        not isinstance(statement.node, ast.Return),
        f"line {statement.node.lineno} returns the preprocessed data",
    )
    for load in loads:
        inner: ast.AST = load
        while (call := analysis.parents.get(inner)) is not None:
            if isinstance(call, ast.Call) and inner is not call.func:
                require_condition(
                    _is_non_splitting_call(analysis, call),
                    f"`{get_callee_name(call)}` may split the preprocessed data",
                )
            inner = call


def _is_non_splitting_call(analysis: DefUseAnalysis, call: ast.Call) -> bool:
    if get_identifier(call.func) in ("display", *dir(builtins)):
        return True
    if analysis.get_qualified_name(call.func).partition(".")[0] in _NON_SPLITTING_PACKAGES:
        return get_callee_name(call) != "split"
    is_method = not get_identifier(call.func) and not analysis.is_import(get_base_name(call))
    return is_method and (
        get_callee_name(call) not in _POSSIBLY_SPLITTING_METHODS
        or is_transformer(analysis, get_receiver(call))
    )
