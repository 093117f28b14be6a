"""Adapts a parameter search whose estimator becomes the last step of a pipeline."""

import ast
import re
from collections.abc import Sequence

from mllint.fixes.analysis.syntax_queries import (
    FixNotApplicableError,
    evaluate_literal,
    get_argument,
    get_identifier,
    get_target_and_value,
    is_call,
    require_condition,
    require_instance,
)
from mllint.fixes.edit_builder import EditBuilder

MODEL_STEP_NAME = "model"
_PARAMETER_PREFIX = f"{MODEL_STEP_NAME}__"
_UNAFFECTED_ATTRIBUTES = ("best_score_", "best_index_", "n_splits_", "classes_", "refit_time_", "scorer_")
_MODEL_DEPENDENT_ATTRIBUTES = ("best_params_", "best_estimator_", "cv_results_")


def prefix_parameters(builder: EditBuilder, search: ast.Call) -> None:
    analysis = builder.analysis
    argument = get_argument(search, 1, "param_grid") or get_argument(search, 1, "param_distributions")
    grid = analysis.resolve_name(
        require_instance(argument, ast.expr, "the search has neither `param_grid` nor `param_distributions`")
    )
    if grid is not argument:
        uses = analysis.find_uses(analysis.get_statement(grid), get_identifier(argument))
        require_condition(uses == [argument], "the parameter grid has uses other than the search")
    for mapping in grid.elts if isinstance(grid, ast.List) else [grid]:
        if isinstance(mapping, ast.Dict):
            for key in mapping.keys:
                _prefix_string_literal(builder, key)
        elif is_call(mapping, "dict") and not mapping.args and all(item.arg for item in mapping.keywords):
            for item in mapping.keywords:
                builder.prepend_text(item, _PARAMETER_PREFIX)
        else:
            raise FixNotApplicableError("the parameter grid is not a dictionary literal")


def _prefix_string_literal(builder: EditBuilder, key: ast.expr | None, after: str = "") -> None:
    name = require_instance(evaluate_literal(key), str, "a parameter name is not a string literal")
    assert key is not None
    literal_text = builder.analysis.get_text(key)
    require_condition(
        literal_text[1:-1] == name,
        f"the literal of parameter `{name}` has a prefix, an escape or extra quotes",
    )
    builder.replace_node(key, f"{literal_text[0]}{after}{_PARAMETER_PREFIX}{literal_text[1 + len(after) :]}")


def rewrite_search_uses(
    builder: EditBuilder,
    search: ast.Call,
    fit: ast.Call,
    *,
    rename_parameters: bool,
    prediction_methods: Sequence[str],
) -> list[ast.Call]:
    """Validate every use of `search`, and return its calls of `prediction_methods`.

    With `rename_parameters`, the parameter names in result lookups get the step prefix.
    """
    analysis = builder.analysis
    uses: list[ast.AST] = []
    for call in (search, fit):
        statement = analysis.get_statement(call)
        target, value = get_target_and_value(statement.node)
        if target and value is call:
            uses += analysis.find_uses(
                statement, require_instance(target, ast.Name, "the search is not assigned to a variable").id
            )
        elif value is not call:
            uses.append(call)
    predictions = []
    for use in dict.fromkeys(uses):
        member = require_instance(
            analysis.parents[use], ast.Attribute, "the search is used other than by attribute access"
        )
        parent = analysis.parents[member]
        if member.attr == "best_estimator_" and getattr(parent, "attr", "") in prediction_methods:
            member, parent = (
                require_instance(
                    parent, ast.Attribute, "the parent of `best_estimator_` is not an attribute access"
                ),
                analysis.parents[parent],
            )
        if member.attr in prediction_methods:
            predictions.append(
                require_instance(parent, ast.Call, f"`{member.attr}` is referenced without being called")
            )
        elif member.attr in _MODEL_DEPENDENT_ATTRIBUTES:
            _rewrite_result_attribute(builder, member, rename_parameters)
        else:
            require_condition(
                parent is fit or member.attr in _UNAFFECTED_ATTRIBUTES,
                f"attribute `{member.attr}` of the search is not supported",
            )
    return predictions


def _rewrite_result_attribute(builder: EditBuilder, member: ast.Attribute, rename_parameters: bool) -> None:
    analysis = builder.analysis
    parent = analysis.parents[member]
    if member.attr != "best_estimator_" and not rename_parameters:
        return
    if isinstance(parent, ast.Subscript) and member.attr != "best_estimator_":
        key = require_instance(
            evaluate_literal(parent.slice), str, f"the key of `{member.attr}` is not a string literal"
        )
        if member.attr == "best_params_":
            _prefix_string_literal(builder, parent.slice)
        elif key.startswith("param_"):
            _prefix_string_literal(builder, parent.slice, after="param_")
        else:
            require_condition(
                key != "params" or _is_displayed(builder, parent),
                "key `params` of `cv_results_` has uses other than display",
            )
    else:
        require_condition(_is_displayed(builder, member), f"`{member.attr}` has uses other than display")


def _is_displayed(builder: EditBuilder, node: ast.AST) -> bool:
    parent = builder.analysis.parents[node]
    if isinstance(parent, ast.Tuple):
        return _is_displayed(builder, parent)
    if isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Mod):
        return _formats_whole_values(builder, parent.left)
    if is_call(parent, "format") and isinstance(parent.func, ast.Attribute):
        return _formats_whole_values(builder, parent.func.value)
    return isinstance(parent, ast.Expr | ast.FormattedValue) or is_call(parent, "print", "display")


def _formats_whole_values(builder: EditBuilder, template: ast.expr) -> bool:
    """Return whether `template` is a known string without fields such as `%(C)s`, `{0[C]}` or `{0.C}`."""
    text = builder.analysis.evaluate_constant(template)
    return isinstance(text, str) and not re.search(r"%\(|\{\w*[\[.]", text)
