"""Fixes ML305 by reordering the assignment targets to match the order of a split's results."""

import ast

from mllint.domain.name_heuristics import PartitionRole, infer_role, is_feature_name, is_label_name
from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.propagation import Propagation
from mllint.fixes.analysis.shapes import (
    ARRAY_CONVERSIONS,
    PREDICTION_METHODS,
    is_display_expression,
    is_metric,
)
from mllint.fixes.analysis.syntax_queries import (
    FIT_METHODS,
    RESAMPLE_METHODS,
    evaluate_literal,
    get_argument,
    is_call,
    require_condition,
)
from mllint.fixes.edit_builder import EditBuilder
from mllint.fixes.patterns.split_calls import TwoWaySplit

_CONVERSIONS = (*ARRAY_CONVERSIONS, "astype", "copy", "ravel", "reshape", "drop", "fillna")


def reorder_names(builder: EditBuilder) -> str:
    split = TwoWaySplit(builder.analysis, builder.node)
    names = [target.id for target in split.targets]
    require_condition(all(map(infer_role, names)), f"a name in {names} implies no partition role")
    inputs = [builder.analysis.get_text(data) for data in split.inputs]
    training_names = _order_by_inputs(
        inputs, [name for name in names if infer_role(name) is PartitionRole.TRAIN]
    )
    held_out = _order_by_inputs(
        inputs, [name for name in names if infer_role(name) is not PartitionRole.TRAIN]
    )
    ordered = [name for pair in zip(training_names, held_out, strict=True) for name in pair]
    for old, new in zip(names, ordered, strict=True):
        if old != new:
            _require_use_as_named(builder.analysis, split, old)
    if infer_role(names[0]) is not PartitionRole.TRAIN:
        # `test, train = train_test_split(rows, test_size=0.8)` trains on the intended fraction already.
        for option, is_intended in (("test_size", float.__lt__), ("train_size", float.__gt__)):
            size = get_argument(split.call, None, option)
            fraction = builder.analysis.evaluate_constant(size)
            is_conventional = size is None or (isinstance(fraction, float) and is_intended(fraction, 0.5))
            require_condition(is_conventional, f"`{option}` may compensate for the order of the names")
    builder.replace_nodes(dict(zip(split.targets, ordered, strict=True)))
    return f"Unpack as `{', '.join(ordered)}`"


def _require_use_as_named(analysis: DefUseAnalysis, split: TwoWaySplit, name: str) -> None:
    """Require that each use of `name` treats it as the partition that the name describes."""

    def is_sink(node: ast.AST) -> bool:
        return (
            is_display_expression(node) or is_metric(node) or is_call(node, "fit", "len", *PREDICTION_METHODS)
        )

    is_training, is_label = infer_role(name) is PartitionRole.TRAIN, _score_label_likelihood(name) > 0
    for node, consumer in Propagation(analysis, analysis.find_uses(split.statement, name), is_sink).edges:
        if isinstance(consumer, ast.Name):
            role, kind = infer_role(consumer.id), _score_label_likelihood(consumer.id)
            is_consistent = role in (None, infer_role(name)) or (
                is_training and role is PartitionRole.VALIDATION
            )
            is_consistent = is_consistent and (len(split.inputs) == 1 or not kind or (kind > 0) == is_label)
        elif isinstance(consumer, ast.Call) and node is consumer.func:
            is_consistent = is_call(consumer, *_CONVERSIONS, "head", "mean", "value_counts", "describe")
        elif is_call(
            consumer, *FIT_METHODS, *RESAMPLE_METHODS, *PREDICTION_METHODS, "transform", "score", "evaluate"
        ):
            expected = get_argument(consumer, 1, "y") if is_label else get_argument(consumer, 0, "X")
            is_consistent = (node is expected or len(split.inputs) == 1) and (
                is_training or not is_call(consumer, *FIT_METHODS, *RESAMPLE_METHODS)
            )
        elif is_metric(consumer):
            is_consistent = is_label or len(split.inputs) == 1
        else:
            is_read = isinstance(getattr(consumer, "ctx", None), ast.Load)
            is_selection = isinstance(consumer, ast.Attribute | ast.Subscript) and is_read
            key = evaluate_literal(getattr(consumer, "slice", None))
            if is_label and (
                isinstance(key, str | list) or (key == 1 and getattr(node, "attr", "") == "shape")
            ):
                is_selection = False  # labels have no columns
            is_converted = is_call(consumer, *_CONVERSIONS, "len") or isinstance(consumer, ast.Expr)
            is_consistent = is_selection or is_converted or is_display_expression(consumer)
        require_condition(is_consistent, f"later code may compensate for the position of `{name}`")


def _order_by_inputs(inputs: list[str], names: list[str]) -> list[str]:
    """Return `names` with feature and label names matched to `inputs`. Other names keep their order."""
    require_condition(
        len(names) == len(inputs), f"expected one name in {names} for each of {len(inputs)} inputs"
    )
    if len(names) == 2:
        is_labels_first = _score_label_likelihood(inputs[0]) > _score_label_likelihood(inputs[1])
        return sorted(names, key=_score_label_likelihood, reverse=is_labels_first)
    initials = [name[0].lower() for name in names]
    require_condition(
        len(names) == 1 or initials == [text[0].lower() for text in inputs],
        f"the names {names} cannot be matched to the inputs {inputs}",
    )
    return names


def _score_label_likelihood(text: str) -> int:
    return -1 if ".drop(" in text else is_label_name(text) - is_feature_name(text)
