"""Fixes ML101 before a positional split: fits on the training slice, and transforms all rows."""

import ast
from collections.abc import Sequence

from mllint.domain.name_heuristics import PartitionRole, infer_role
from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.learned_state import require_no_resplit
from mllint.fixes.analysis.statements import Statement
from mllint.fixes.analysis.syntax_queries import (
    FIT_METHODS,
    FixNotApplicableError,
    evaluate_literal,
    get_callee_name,
    get_fit_arguments,
    get_identifier,
    get_receiver,
    get_target_and_value,
    is_call,
    require_condition,
    require_instance,
)
from mllint.fixes.analysis.table_inference import (
    INTEGER_FUNCTIONS,
    TableKind,
    infer_table_kind,
    is_column_selector,
    is_integer_index,
)
from mllint.fixes.edit_builder import EditBuilder
from mllint.fixes.patterns.estimators import require_transformer, suggest_step_name

_PURE_CALLS = ("reshape", "to_numpy", "astype", "array", "asarray", "drop", "copy")


def fit_on_training_slice(builder: EditBuilder) -> str:
    analysis, statement, fit = builder.analysis, builder.statement, require_unlabeled_fit(builder)
    require_condition(is_call(fit, "fit_transform"), "the reported call is not `fit_transform`")
    rows = get_fit_arguments(fit)[0]
    require_condition(
        infer_table_kind(analysis, rows) is not TableKind.UNKNOWN,
        "the container type of the fit input is unknown",
    )
    require_condition(
        _has_only_calls(rows, _PURE_CALLS), "the fit input contains a call that may have side effects"
    )
    result = _get_result_name(analysis, statement, fit)
    split_index = _find_split_index(analysis, statement, result)
    unsliced = (
        use for use in analysis.find_uses(statement, result) if isinstance(analysis.parents[use], ast.Call)
    )
    require_no_resplit(analysis, unsliced)
    lines: list[str] = []
    size = analysis.get_text(
        split_index, _hoist_size_expression(builder, split_index, result, analysis.get_text(rows), lines)
    )
    fit_on_partition(builder, fit, f"{analysis.get_text(rows)}[:{size}]", lines)
    return "Fit on the training slice only"


def require_unlabeled_fit(builder: EditBuilder) -> ast.Call:
    """Return the reported fit call, which must have no labels.

    With labels, `fit_transform` may differ from `fit` followed by `transform`.
    """
    fit = builder.node
    if not is_call(fit, *FIT_METHODS) or len(get_fit_arguments(fit)) != 1:
        raise FixNotApplicableError("the reported node is not a fit call with exactly one argument")
    require_transformer(builder.analysis, get_receiver(fit))
    return fit


def fit_on_partition(builder: EditBuilder, fit: ast.Call, partition: str, setup_lines: Sequence[str]) -> None:
    """Rewrite `fit` to learn from `partition` and transform all rows, after inserting `setup_lines`."""
    analysis, step, rows = builder.analysis, get_receiver(fit), get_fit_arguments(fit)[0]
    lines, name = list(setup_lines), get_identifier(step)
    if get_callee_name(fit) == "fit":
        builder.replace_node(rows, partition)
    else:
        if not name:
            require_condition(
                isinstance(step, ast.Call), "the transformer is neither a variable nor a constructor call"
            )
            name = builder.generate_unique_name(suggest_step_name(analysis, step))
            lines.append(f"{name} = {analysis.get_text(step)}")
        lines.append(f"{name}.fit({partition})")
        builder.replace_node(fit, f"{name}.transform({analysis.get_text(rows)})")
    builder.insert_before(builder.statement, lines)


def _has_only_calls(node: ast.expr, names: tuple[str, ...]) -> bool:
    return all(get_callee_name(part) in names for part in ast.walk(node) if isinstance(part, ast.Call))


def _get_result_name(analysis: DefUseAnalysis, statement: Statement, fit: ast.Call) -> str:
    """Return the variable that holds the result of `fit` in the original row order."""
    target, value = get_target_and_value(statement.node)
    if value is fit and isinstance(target, ast.Subscript) and is_column_selector(analysis, target.slice):
        target = target.value
    is_wrapped = is_call(value, "DataFrame") and value.args[:1] == [fit]
    require_condition(value is fit or is_wrapped, "the fit call is nested in a larger expression")
    return require_instance(target, ast.Name, "the transformed data is not assigned to a variable").id


def _find_split_index(analysis: DefUseAnalysis, statement: Statement, result: str) -> ast.expr:
    """Return the index at which one slice of `result` ends and another starts, ignoring a lookback."""
    ends: dict[str, ast.expr] = {}
    starts: set[str] = set()
    held_out_starts: list[ast.expr] = []
    for use in analysis.find_uses(statement, result):
        table = (
            analysis.parents[use] if getattr(analysis.parents[use], "attr", "") in ("iloc", "values") else use
        )
        subscript = analysis.parents[table]
        key = subscript.slice if isinstance(subscript, ast.Subscript) else None
        rows = key.elts[0] if isinstance(key, ast.Tuple) and key.elts else key
        if not isinstance(rows, ast.Slice):
            continue
        if rows.lower and evaluate_literal(rows.lower) != 0:
            start = getattr(rows.lower, "left", rows.lower)
            starts |= {ast.unparse(rows.lower), ast.unparse(start)}
            if _is_held_out_slice(analysis, subscript, rows) and is_integer_index(analysis, start):
                held_out_starts.append(start)
        elif rows.upper and (table is not use or rows is not key or is_integer_index(analysis, rows.upper)):
            ends.setdefault(ast.unparse(rows.upper), rows.upper)
    split_indices = [end for text, end in ends.items() if text in starts]
    split_indices = (
        split_indices if ends else held_out_starts
    )  # a loop may build the training windows without a prefix slice
    require_condition(
        len(split_indices) == 1, f"expected one split index for `{result}`, found {len(split_indices)}"
    )
    analysis.require_unchanged(
        [result], analysis.get_statements_between(statement, analysis.get_statement(split_indices[0]))
    )
    return split_indices[0]


def _is_held_out_slice(analysis: DefUseAnalysis, subscript: ast.AST, rows: ast.Slice) -> bool:
    """Return whether `subscript` is the value in `test = result[n - lookback:]`."""
    target, value = get_target_and_value(analysis.get_statement(subscript).node)
    has_lookback = isinstance(rows.lower, ast.BinOp) and isinstance(rows.lower.op, ast.Sub)
    has_held_out_name = infer_role(get_identifier(target)) in (PartitionRole.TEST, PartitionRole.VALIDATION)
    return value is subscript and has_lookback and has_held_out_name and not rows.upper


def _hoist_size_expression(
    builder: EditBuilder, size: ast.expr, result: str, rows: str, lines: list[str]
) -> dict[ast.AST, str]:
    """Return the edits that make `size` computable before the fit. Append its dependencies to `lines`."""
    analysis, step, consumer = builder.analysis, builder.statement, builder.analysis.get_statement(size)
    require_condition(
        _has_only_calls(size, INTEGER_FUNCTIONS),
        "the split index calls a function that may not return an integer",
    )
    intervening = [step, *analysis.get_statements_between(step, consumer)]
    edits: dict[ast.AST, str] = {}
    for part in (part for part in ast.walk(size) if isinstance(part, ast.Name)):
        origin = analysis.find_definition(consumer, part.id)
        if part.id == result:
            parent = analysis.parents[part]
            is_shape = ast.unparse(analysis.parents.get(parent, parent)) == f"{result}.shape[0]"
            require_condition(
                is_shape or is_call(parent, "len"), f"the split index depends on the values of `{result}`"
            )
            edits[part] = rows
        elif origin is None or origin not in intervening[1:]:
            analysis.require_unchanged([part.id], intervening)
        else:
            target, value = get_target_and_value(origin.node)
            require_condition(
                get_identifier(target) and part.id not in origin.read_names,
                f"`{part.id}` is not defined by a single simple assignment",
            )
            preceding = [step, *analysis.get_statements_between(step, origin)]
            is_hoistable = not any(
                part.id in analysis.get_required_names(other) | other.bound_names or other.has_jump
                for other in preceding
            )
            require_condition(
                is_hoistable, f"the definition of `{part.id}` would move across a use, a binding or a jump"
            )
            analysis.require_unchanged([part.id], analysis.get_statements_between(origin, consumer))
            inner = _hoist_size_expression(
                builder,
                require_instance(value, ast.expr, f"the definition of `{part.id}` has no value"),
                result,
                rows,
                lines,
            )
            lines += builder.extract_statement(origin, inner)
    return edits
