"""Fixes ML401 by dropping the label column from the features."""

import ast
import json

from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.shapes import require_width_independence
from mllint.fixes.analysis.syntax_queries import (
    evaluate_literal,
    find_calls,
    get_base_name,
    get_identifier,
    get_receiver,
    get_target_and_value,
    is_call,
    is_in_place,
    require_condition,
    require_instance,
)
from mllint.fixes.analysis.table_inference import (
    TableKind,
    find_accessed_columns,
    get_dropped_columns,
    infer_table_kind,
    resolve_column_names,
)
from mllint.fixes.edit_builder import EditBuilder
from mllint.fixes.patterns.split_calls import CROSS_VALIDATION_FUNCTIONS, get_library_callee_name

_COLUMN_PRESERVING_METHODS = ("copy", "to_numpy", "astype")


def drop_label(builder: EditBuilder) -> str:
    analysis, statement = builder.analysis, builder.statement
    target, value = get_target_and_value(statement.node)
    features = require_instance(
        target, ast.Name, "the assignment target of the features is not a variable"
    ).id
    table = _unwrap_table(
        require_instance(value, ast.expr, f"the statement assigns no value to `{features}`")
    )
    label = _get_label_column(builder)
    _require_feature_only_uses(analysis, analysis.find_uses(statement, features), label)
    require_width_independence(analysis, analysis.find_uses(statement, features), keeps_names=True)
    quoted = json.dumps(label, ensure_ascii=False)

    if isinstance(table, ast.Subscript) and isinstance(table.slice, ast.List):
        _remove_list_item(builder, table.slice, label)
    elif (
        isinstance(table, ast.Call)
        and (dropped := get_dropped_columns(analysis, table))
        and evaluate_literal(dropped)
    ):
        if isinstance(dropped, ast.List):
            builder.replace_node(dropped.elts[-1], f"{analysis.get_text(dropped.elts[-1])}, {quoted}")
        else:
            require_condition(
                isinstance(evaluate_literal(dropped), str),
                "the argument of `drop` is neither a list nor a string",
            )
            builder.replace_node(dropped, f"[{analysis.get_text(dropped)}, {quoted}]")
    else:
        is_primary = isinstance(table, ast.Name | ast.Subscript | ast.Call)
        require_condition(
            is_primary and infer_table_kind(analysis, table) is TableKind.PANDAS,
            f"`{features}` may not be a pandas table",
        )
        if table is value and get_identifier(table):  # `drop` returns a copy, which ends the aliasing
            later = statement.suite[statement.index + 1 :]
            mutations = (other for other in later if other.mutated_names & {features, get_identifier(table)})
            require_condition(not any(mutations), f"`{features}` or its alias is mutated later")
        builder.replace_node(table, f"{analysis.get_text(table)}.drop(columns={quoted})")
        _delete_discarded_drop(builder, get_base_name(table), label)
    return f"Drop `{label}` from the features"


def _unwrap_table(value: ast.expr) -> ast.expr:
    """Return `value` without trailing copies and conversions, so that it still has named columns."""
    if isinstance(value, ast.Attribute) and value.attr == "values":
        return _unwrap_table(value.value)
    return _unwrap_table(get_receiver(value)) if is_call(value, *_COLUMN_PRESERVING_METHODS) else value


def _get_label_column(builder: EditBuilder) -> str:
    label = require_instance(builder.evidence.label_column, str, "the label column has no known name")
    columns = {part.value for part in builder.analysis.parents if isinstance(part, ast.Constant)}
    columns |= {part.attr for part in builder.analysis.parents if isinstance(part, ast.Attribute)}
    require_condition(label in columns, f"column `{label}` does not occur in this file")
    return label


def _require_feature_only_uses(analysis: DefUseAnalysis, uses: list[ast.Name], label: str) -> None:
    """Require that `uses` split the features, so all partitions lose `label`, and that none reads it."""
    parents = [analysis.parents[use] for use in uses]
    is_split_call = (
        get_library_callee_name(analysis, call) in ("train_test_split", *CROSS_VALIDATION_FUNCTIONS)
        for call in parents
    )
    require_condition(
        any(is_split_call) or any(is_call(call, "split") for call in parents),
        f"the features are not split, so other data may retain `{label}`",
    )
    for use, parent in zip(uses, parents, strict=True):
        require_condition(
            label not in (find_accessed_columns(analysis, [use], use.id) or ()),
            f"column `{label}` is read from `{use.id}`",
        )
        indexed = analysis.parents[parent] if getattr(parent, "attr", "") in ("iloc", "values") else parent
        require_condition(
            not isinstance(getattr(indexed, "slice", None), ast.Tuple),
            f"columns of `{use.id}` are selected by index",
        )
        if get_library_callee_name(analysis, parent) == "train_test_split":
            require_condition(
                len(getattr(parent, "args", ())) > 1,
                f"column `{label}` may be read from the partitions of `{use.id}`",
            )
    first = analysis.get_statement(uses[0]).start_position
    for other in analysis.statements:
        references = (part for part in ast.walk(other.node) if evaluate_literal(part) == label)
        require_condition(
            other.start_position <= first or other.bodies or not any(references),
            f"later code references column `{label}`",
        )


def _remove_list_item(builder: EditBuilder, items: ast.List, label: str) -> None:
    analysis = builder.analysis
    retained = [analysis.get_text(item) for item in items.elts if evaluate_literal(item) != label]
    require_condition(
        0 < len(retained) < len(items.elts) and "#" not in analysis.get_text(items),
        f"the column list lacks `{label}`, has no other item, or contains a comment",
    )
    builder.replace_node(items, f"[{', '.join(retained)}]")


def _delete_discarded_drop(builder: EditBuilder, table: str, label: str) -> None:
    for other in builder.statement.suite[: builder.statement.index]:
        for call in find_calls(other.node, "drop") if isinstance(other.node, ast.Expr) else ():
            is_discarded = call is get_target_and_value(other.node)[1] and not is_in_place(call)
            dropped_columns = resolve_column_names(
                builder.analysis, get_dropped_columns(builder.analysis, call)
            )
            if is_discarded and get_identifier(get_receiver(call)) == table and dropped_columns == {label}:
                builder.delete_statement(other)
