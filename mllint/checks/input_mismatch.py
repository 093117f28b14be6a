"""ML404 and ML405: features that differ between fitting and prediction."""

from collections.abc import Container, Iterator

from mllint.checks.diagnostics import RELATED_LOCATION, Diagnostic, TraceStep, format_code, format_name
from mllint.checks.holdouts import EventIndex
from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import (
    AppliedStateMark,
    FitEvent,
    LearnedState,
    ModelPurpose,
    PredictionEvent,
)
from mllint.domain.lineage import (
    FlagMark,
)
from mllint.domain.rows import RowOperationKind
from mllint.domain.values import Value
from mllint.rule_registry import RuleId


def check_input_mismatch(index: EventIndex, refit_nodes: Container[object]) -> Iterator[Diagnostic]:
    """ML404 and ML405. Skips inputs transformed at `refit_nodes`, where ML106 takes precedence."""
    seen = set()
    for prediction in index.event_log.predictions:
        fit, prediction_input = prediction.fit, prediction.features
        if (fit, prediction_input.rows, prediction_input.columns) in seen:
            continue
        seen.add((fit, prediction_input.rows, prediction_input.columns))
        if fit is None or not _are_inputs_comparable(fit, prediction_input):
            continue
        if any(
            mark.learned_state.site.node in refit_nodes
            for mark in prediction_input.iter_marks(AppliedStateMark)
        ):
            continue
        is_comparable = (
            fit.labels and not fit.has_preprocessing and not prediction_input.rows.is_single_sample
        )
        diagnostic = None if not is_comparable else _check_column_mismatch(prediction, fit.features, fit.name)
        if diagnostic := diagnostic or _check_scaling_mismatch(prediction, fit.features, fit.name):
            trace_steps = (
                TraceStep(fit.site, "fit", f"{format_name(fit.name)} is trained here"),
                TraceStep(prediction.site, "score", "it predicts on different features here"),
            )
            yield diagnostic.replace(related_site=fit.site, trace=trace_steps)


def _are_inputs_comparable(fit: FitEvent, prediction_input: AbstractData) -> bool:
    """Return whether `fit.features` and `prediction_input` are distinct, fully tracked inputs of a model."""
    if fit.is_per_fold or fit.purpose is ModelPurpose.FORECAST or fit.features is prediction_input:
        return False
    are_rows_exact = fit.features.rows.is_exact and prediction_input.rows.is_exact
    return are_rows_exact and prediction_input.container_kind is not ContainerKind.UNKNOWN


def _has_column(columns: ColumnMap, name: Value, other: ColumnMap) -> bool | None:
    if name in columns.named_lineages or not columns.can_contain(name):
        return name in columns.named_lineages
    return True if columns.source_table is other.source_table and other.dropped_names.get(name) else None


def _check_column_mismatch(
    prediction: PredictionEvent, training_input: AbstractData, model: str
) -> Diagnostic | None:
    fit_columns, prediction_columns = training_input.columns, prediction.features.columns
    names = [
        *fit_columns.named_lineages,
        *prediction_columns.named_lineages,
        *fit_columns.dropped_names,
        *prediction_columns.dropped_names,
    ]
    are_columns_known = all(
        columns.is_exact and not columns.position_range for columns in (fit_columns, prediction_columns)
    )
    if not are_columns_known or not all(isinstance(name, str) for name in names):
        return None
    states = {
        name: (
            _has_column(fit_columns, name, prediction_columns),
            _has_column(prediction_columns, name, fit_columns),
        )
        for name in names
    }
    missing = [name for name, state in states.items() if state == (True, False)]
    extra = [name for name, state in states.items() if state == (False, True)]
    is_comparable = (True, True) in states.values() or (
        fit_columns.unnamed_lineage and prediction_columns.unnamed_lineage
    )
    # Arrays of equal width match by position; only tables are matched by column name.
    are_tables = training_input.container_kind is prediction.features.container_kind is ContainerKind.TABLE
    is_mismatch = len(missing) != len(extra) or (missing and are_tables)
    if not is_comparable or not is_mismatch:
        return None
    difference = f"lacks {format_code(missing[0])}" if missing else f"also has {format_code(extra[0])}"
    message = (
        f"{format_name(prediction.features)} {difference}, unlike {format_name(training_input)},"
        f" which {format_name(model)} was fitted on ({RELATED_LOCATION})"
    )
    return Diagnostic(
        RuleId.FEATURE_MISMATCH,
        prediction.site,
        message,
        "Use the same list of columns, or the same preprocessing function, for training and prediction.",
    )


def _check_scaling_mismatch(
    prediction: PredictionEvent, training_input: AbstractData, model: str
) -> Diagnostic | None:
    prediction_input = prediction.features
    if not _are_scales_comparable(training_input, prediction_input):
        return None
    if step := _find_skipped_step(training_input, prediction_input):
        name = format_name(step.name)
        message = (
            f"{format_name(model)} was fitted on the output of {name} ({RELATED_LOCATION}),"
            f" but {format_name(prediction_input)} was not transformed by it"
        )
        advice = (
            f"Transform {format_name(prediction_input)} with {name} and predict on the output,"
            " or use a `Pipeline`."
        )
    elif step := _find_skipped_step(prediction_input, training_input):
        name = format_name(step.name)
        message = (
            f"{format_name(prediction_input)} was transformed by {name},"
            f" but {format_name(model)} was fitted on data that was not ({RELATED_LOCATION})"
        )
        advice = f"Fit on the output of {name} too, or use a `Pipeline`."
    else:
        return None
    return Diagnostic(RuleId.TRANSFORM_MISMATCH, prediction.site, message, advice)


def _are_scales_comparable(training_input: AbstractData, prediction_input: AbstractData) -> bool:
    """Return whether both inputs are real data whose transformations are all known."""
    # The scale of another model's output is unrelated to the scale of that model's input.
    has_predictions = any(
        next(data.iter_marks(PredictionEvent), None) for data in (training_input, prediction_input)
    )
    lineage = prediction_input.lineage
    is_generated = (
        lineage.constant_value is not None or FlagMark.NOISE in lineage.marks - training_input.lineage.marks
    )
    if has_predictions or is_generated or training_input.rows.has_operation(RowOperationKind.SINGLE_ROW):
        return False
    origins, training_origins = prediction_input.rows.origins, training_input.rows.origins
    return origins == training_origins or not any(origin.is_assumed for origin in origins | training_origins)


def _find_skipped_step(transformed: AbstractData, other: AbstractData) -> LearnedState | None:
    """Return the first rescaling step that was applied to `transformed` and provably not to `other`."""
    other_marks = list(other.iter_marks(AppliedStateMark))
    may_be_scaled_manually = any(
        not mark.learned_state.is_fitted
        and mark.learned_state.name not in ("median", "mode")
        and mark not in transformed.lineage.marks
        for mark in other_marks
    )
    other_classes = {mark.learned_state.rescaler_class for mark in other_marks} | {""}
    steps = [mark.learned_state for mark in transformed.iter_marks(AppliedStateMark)]
    has_different_scaler = not other_classes <= {"", *(step.rescaler_class for step in steps)}
    if may_be_scaled_manually or has_different_scaler:
        return None
    skipped = (step for step in steps if step.rescaler_class not in other_classes)
    return min(skipped, key=lambda step: step.context.sequence_number, default=None)
