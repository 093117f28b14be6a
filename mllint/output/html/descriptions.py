"""Descriptions of row sets, splits and preprocessing steps for the report."""

from collections.abc import Iterable, Sequence

from mllint.checks.diagnostics import format_code, format_name
from mllint.checks.holdouts import Holdout
from mllint.domain.events import Evaluation, FitEvent, LearnedState, LearnedStateKind, ModelPurpose
from mllint.domain.relations import UNKNOWN, compare_row_sets, has_common_rows, is_row_subset
from mllint.domain.rows import RowOperation, RowOperationKind, RowOrigin, RowSet, RowSubkind

_ACTION_BY_STATE_KIND = {
    LearnedStateKind.LABELS: "learns from the labels of",
    LearnedStateKind.CATEGORIES: "learns the categories of",
    LearnedStateKind.COUNTS: "counts",
}
_PURPOSE_LABELS = {ModelPurpose.BASELINE: "baseline", ModelPurpose.UNSUPERVISED: "unsupervised"}


def format_name_list(names: Iterable[object], max_count: int) -> str:
    distinct = list(dict.fromkeys(names))
    listed = ", ".join(map(format_code, distinct[:max_count]))
    return listed if len(distinct) <= max_count else f"{listed} and {len(distinct) - max_count} more"


def format_origins(origins: Iterable[RowOrigin]) -> str:
    return format_name_list((origin.label for origin in origins), 4)


def describe_rows(rows: RowSet, holdouts: Sequence[Holdout]) -> str:
    """Describe how `rows` relate to the training and held-out sets of `holdouts`."""
    containing = [holdout for holdout in holdouts if is_row_subset(rows, holdout.training_rows)]
    for holdout in holdouts:
        if holdout not in containing and has_common_rows(rows, holdout.held_out_rows):
            if is_row_subset(rows, holdout.held_out_rows):
                return holdout.held_out_description
            held_out = "every fold" if holdout.is_cross_validation else "held-out rows"
            extent = "all rows" if is_row_subset(holdout.training_rows, rows) else "some rows"
            return f"{'the training rows' if containing else extent}, {held_out} included"
    if containing:
        return (
            "each fold's training rows"
            if any(item.is_cross_validation for item in containing)
            else "the training rows"
        )
    if not holdouts:
        return "some rows" if any(subset.narrowing_operations for subset in rows) else "all rows"
    is_unknown = any(compare_row_sets(rows, holdout.held_out_rows) is UNKNOWN for holdout in holdouts)
    return "rows on an unknown side of the split" if is_unknown else "other rows"


def describe_evaluated_rows(evaluation: Evaluation, fit: FitEvent, holdouts: Sequence[Holdout]) -> str:
    if is_row_subset(evaluation.rows, fit.features.rows) and not any(
        is_row_subset(evaluation.rows, holdout.held_out_rows) for holdout in holdouts
    ):
        return "its own training rows"
    innermost = (
        holdout for holdout in reversed(holdouts) if is_row_subset(evaluation.rows, holdout.held_out_rows)
    )
    holdout = next(innermost, None)
    features = next(
        item.features
        for item in evaluation.predictions
        if item.fit and item.fit.training_run is fit.training_run
    )
    if holdout is None:
        return describe_rows(evaluation.rows, holdouts) if holdouts else format_name(features, "other rows")
    if (
        holdout.is_cross_validation
        or evaluation.rows.normalized == holdout.held_out_rows.normalized
        or not features.name
    ):
        return holdout.held_out_description
    return f"the held-out rows {format_name(features)}"


def format_split_name(holdout: Holdout) -> str:
    if holdout.split:
        return format_code(holdout.split.function_name)
    return "separate sources" if holdout.has_separate_origins else "manual split"


def describe_split(holdout: Holdout) -> str:
    if holdout.has_separate_origins:
        return "split before this code runs"
    split = holdout.split
    traits = [
        "cross-validation" if holdout.is_cross_validation else "hold-out",
        _describe_row_selection(holdout),
    ]
    if split and split.is_stratified:
        traits.append("stratified")
    if holdout.is_grouped:
        traits.append("by group")
    if split and split.is_random and not split.is_seeded:
        traits.append("no seed")
    if split and isinstance(split.test_size, float) and 0 < split.test_size < 1:
        traits.append(f"{split.test_size:.0%} held out")
    return ", ".join(filter(None, traits))


def _describe_row_selection(holdout: Holdout) -> str:
    if holdout.is_random or holdout.order.is_shuffled:
        return "random"
    if holdout.split:
        is_in_order = holdout.split.is_chronological or holdout.split.is_unshuffled_k_fold
    else:
        operation = holdout.separating_operations[1] if holdout.separating_operations else None
        if (
            not operation
            or operation.kind is not RowOperationKind.RANGE
            or operation.subkind is RowSubkind.VALUE_RANGE
        ):
            return "by a condition"
        is_in_order = True
    return "" if not is_in_order else "in time order" if holdout.order.is_sorted_by_time else "in row order"


def format_step_name(step: LearnedState) -> str:
    if step.is_fitted:
        return format_name(step.name)
    subject = f" of {format_name(step.data_name)}" if step.data_name else ""
    return f"{'per-group ' if step.is_grouped else ''}{format_code(step.name)}{subject}"


def describe_step_action(step: LearnedState, holdouts: Sequence[Holdout]) -> str:
    verb = _ACTION_BY_STATE_KIND.get(step.kind, "learns from" if step.is_fitted else "is computed from")
    return f"{verb} {describe_rows(step.rows, holdouts)}"


def format_resampling_name(operation: RowOperation) -> str:
    return (
        format_code(operation.description)
        if operation.is_balancing
        else operation.description or "resampling"
    )


def describe_resampling_action(operation: RowOperation) -> str:
    return "adds rows" if operation.kind is RowOperationKind.OVERSAMPLED else "drops rows"


def describe_model(fit: FitEvent) -> str:
    traits = (
        "" if fit.model_class == fit.name else format_name(fit.model_class, ""),
        "in each fold" if fit.is_per_fold else "",
        _PURPOSE_LABELS.get(fit.purpose, ""),
    )
    return ", ".join(filter(None, traits))
