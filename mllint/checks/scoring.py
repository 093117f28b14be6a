"""ML303, ML304 and ML309: evaluations on the wrong rows."""

from collections.abc import Iterator
from enum import Enum, auto

from mllint.checks.diagnostics import RELATED_LOCATION, Diagnostic, TraceStep, format_name
from mllint.checks.holdouts import EventIndex
from mllint.checks.mini_batches import merge_batches
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import UNKNOWN_MODEL_CLASS, Evaluation, FitEvent, MetricKind, ModelPurpose
from mllint.domain.name_heuristics import PartitionRole
from mllint.domain.relations import (
    DIFFERENT_ORIGIN,
    DISJOINT,
    INTERSECTING_RELATIONS,
    OVERLAPS,
    SAME,
    WITHIN,
    RowRelation,
    compare_row_sets,
    find_diverging_operations,
    has_common_rows,
    is_row_subset,
)
from mllint.domain.rows import RowOperationKind, RowSet, RowSubkind
from mllint.rule_registry import RuleId

_HELD_OUT_ROLES = (PartitionRole.TEST, PartitionRole.VALIDATION)


class _Misalignment(Enum):
    ROWS = auto()
    ORDER = auto()


def check_train_test_overlap(index: EventIndex) -> Iterator[Diagnostic]:
    fits_by_run: dict[object, list[FitEvent]] = {}
    for training_step in index.event_log.fits:
        fits_by_run.setdefault(training_step.training_run, []).append(training_step)
    for evaluation in index.all_evaluations:
        for latest in evaluation.fits if not evaluation.is_in_assert else ():
            if not _is_subject_to_overlap(latest):
                continue
            earlier = [
                fit
                for fit in fits_by_run.get(latest.training_run, ())
                if fit.context.sequence_number <= latest.context.sequence_number
            ]
            fit = next(
                (
                    fit
                    for fit in earlier[::-1]
                    if not fit.context.is_mutually_exclusive(evaluation.context)
                    and _is_trained_on_evaluated_rows(fit, evaluation, index)
                ),
                None,
            )
            evaluation_step = TraceStep(
                evaluation.site,
                "score",
                f"{format_name(evaluation.data_name, 'the data')} is used as a held-out set here",
            )
            if fit:
                holdouts = index.holdouts_by_held_out_rows.find_containing(evaluation.rows)
                yield Diagnostic(
                    RuleId.TRAIN_TEST_OVERLAP,
                    fit.site,
                    f"{format_name(fit.name)} is fitted on {format_name(fit.features)}, which"
                    f" includes rows of {format_name(evaluation.data_name, 'the held-out set')} that"
                    f" it is then evaluated on ({RELATED_LOCATION})",
                    _format_overlap_advice(fit, latest, evaluation),
                    evaluation.site,
                    (
                        *(holdout.trace_step for holdout in holdouts[:1]),
                        TraceStep(fit.site, "fit", "the model is trained on those rows here"),
                        evaluation_step,
                    ),
                )
            elif _is_reused_across_folds(latest, evaluation, index):
                yield Diagnostic(
                    RuleId.TRAIN_TEST_OVERLAP,
                    latest.site,
                    f"{format_name(latest.name)} is created once and keeps its weights across folds,"
                    " so it has already been trained on the rows that it is evaluated on"
                    f" ({RELATED_LOCATION})",
                    "Create a new model inside the loop, once for each fold.",
                    evaluation.site,
                    (
                        TraceStep(
                            latest.site, "fit", "training continues from the previous fold's weights here"
                        ),
                        evaluation_step,
                    ),
                )


def _is_subject_to_overlap(fit: FitEvent) -> bool:
    """Return whether ML303 applies to `fit`. ML502 reports calibration."""
    is_supervised = fit.purpose in (ModelPurpose.SUPERVISED, ModelPurpose.INFERENCE)
    return is_supervised and not fit.is_per_fold and not fit.calibrated_fit


def _format_overlap_advice(fit: FitEvent, latest: FitEvent, evaluation: Evaluation) -> str:
    if fit is not latest and not has_common_rows(latest.features.rows, evaluation.rows):
        return "A later fit continues from these weights: create a new model before it."
    if (
        not evaluation.rows[0].narrowing_operations
        and compare_row_sets(fit.features.rows, evaluation.rows) is SAME
    ):
        return "Both contain the same rows: check that the test set is read from its own source."
    return "Fit on the training set only, and take the training and test sets from the same split."


def _is_trained_on_evaluated_rows(fit: FitEvent, evaluation: Evaluation, index: EventIndex) -> bool:
    """Return whether the training set of `fit` includes rows that `evaluation` treats as held out."""
    training_rows, evaluated_rows = merge_batches(fit, evaluation)
    if not training_rows.is_exact or not evaluated_rows.is_exact:
        return False
    if training_rows.has_operation(RowOperationKind.SINGLE_ROW) or evaluated_rows.is_single_sample:
        return False
    relation = compare_row_sets(training_rows, evaluated_rows)
    return (
        relation in INTERSECTING_RELATIONS
        and not _is_lookback_overlap(evaluated_rows, relation)
        and not (relation is OVERLAPS and _is_selection_from_concatenation(evaluated_rows))
        and not _has_unshared_fold(training_rows, evaluated_rows)
        and _is_evaluated_as_held_out(fit, evaluation, evaluated_rows, relation, index)
    )


def _is_lookback_overlap(evaluated_rows: RowSet, relation: RowRelation) -> bool:
    """Return whether `relation` may only mean that the first test windows start in the training period."""
    is_period = evaluated_rows.has_operation(RowOperationKind.WINDOWED) and not any(
        operation.is_random for operation in evaluated_rows.get_operations()
    )
    if is_period and (relation in (OVERLAPS, WITHIN) or not evaluated_rows[0].narrowing_operations):
        return True
    return evaluated_rows.rows_without_lookback != evaluated_rows


def _is_selection_from_concatenation(rows: RowSet) -> bool:
    """Return whether `rows` are a non-random selection of concatenated rows, which may omit either part."""
    return len(rows) > 1 and any(
        operation.is_narrowing and not operation.is_random and operation in rows[1].operations
        for operation in rows[0].operations
    )


def _has_unshared_fold(training_rows: RowSet, evaluated_rows: RowSet) -> bool:
    shared = set(evaluated_rows.get_operations())
    return any(operation.is_fold and operation not in shared for operation in training_rows.get_operations())


def _is_evaluated_as_held_out(
    fit: FitEvent, evaluation: Evaluation, rows: RowSet, relation: RowRelation, index: EventIndex
) -> bool:
    """Return whether a name or a split shows that `evaluation` treats `rows` as held out from `fit`."""
    role = evaluation.predicted_data.role
    is_named_training_set = relation is SAME and fit.features.role is PartitionRole.TRAIN
    if role in _HELD_OUT_ROLES:
        if relation is SAME and fit.features.role is role:
            # A split must confirm the name, which may otherwise be a misnamed training set.
            return bool(index.holdouts_by_held_out_rows.find_containing(rows))
        return bool(rows[0].narrowing_operations) or is_named_training_set
    return not is_named_training_set and any(
        holdout.separating_operations
        or (
            holdout.split
            and (holdout.fits or relation is not SAME)
            and not _is_trained_within_held_out_rows(fit, holdout.held_out_rows, relation)
        )
        for holdout in index.holdouts_by_held_out_rows.find_containing(rows)
    )


def _is_trained_within_held_out_rows(fit: FitEvent, held_out_rows: RowSet, relation: RowRelation) -> bool:
    return relation is WITHIN or (
        relation is SAME and fit.features.rows.normalized != held_out_rows.normalized
    )


def _is_reused_across_folds(fit: FitEvent, evaluation: Evaluation, index: EventIndex) -> bool:
    loops = [loop for loop in fit.context.loops if loop.is_over_folds and loop not in fit.training_run_loops]
    if (
        not loops
        or loops[-1] not in evaluation.context.loops
        or (fit.features.rows[0].origin.is_assumed and fit.model_class == UNKNOWN_MODEL_CLASS)
    ):
        return False
    return any(
        holdout.split and holdout.is_cross_validation and not holdout.split.is_chronological
        for holdout in index.holdouts_by_held_out_rows.find_containing(evaluation.rows)
    )


def check_training_only_evaluation(index: EventIndex) -> Iterator[Diagnostic]:
    held_out_evaluations: dict[object, list[Evaluation]] = {}
    training_evaluations: dict[object, Evaluation] = {}
    for evaluation in index.all_evaluations:
        for fit in evaluation.fits:
            if compare_row_sets(fit.features.rows, evaluation.rows) is SAME and not _find_misalignment(
                evaluation
            ):
                if _is_reported_score(evaluation):
                    training_evaluations.setdefault(fit.training_run, evaluation)
            elif not _is_subgroup_evaluation(evaluation, fit, index):
                for key in (
                    fit.training_run,
                    *((fit.model_class, origin) for origin in fit.features.rows.origins),
                ):
                    held_out_evaluations.setdefault(key, []).append(evaluation)
    for run, evaluation in training_evaluations.items():
        (fit,) = evaluation.fits
        rows = fit.features.rows
        is_validated = run in held_out_evaluations or any(
            (fit.model_class, origin) in held_out_evaluations for origin in rows.origins
        )
        if (
            is_validated
            or not _requires_held_out_evaluation(fit)
            or not _has_provably_same_rows(fit, evaluation)
            or _is_training_progress(fit, evaluation)
            or _is_trained_on_evaluated_rows(fit, evaluation, index)  # ML303 takes precedence
            or _may_have_untracked_evaluation(fit, index)
        ):
            continue
        yield Diagnostic(
            RuleId.SCORED_ON_TRAIN_ONLY,
            evaluation.site,
            f"{format_name(fit.name)} is evaluated only on {format_name(evaluation.data_name)},"
            f" the rows that it was fitted on ({RELATED_LOCATION})",
            "Evaluate it on a test set, or cross-validate it.",
            fit.site,
            (
                TraceStep(fit.site, "fit", f"{format_name(fit.name)} is trained here"),
                TraceStep(evaluation.site, "score", "it is evaluated on the same rows here"),
            ),
        )


def _is_reported_score(evaluation: Evaluation) -> bool:
    """Return whether `evaluation` is an explicit, final metric of a single prediction."""
    if evaluation.is_in_assert or evaluation.is_implicit or evaluation.is_intermediate:
        return False
    return len(evaluation.predictions) == 1 and evaluation.metric.kind is not MetricKind.RESIDUAL


def _requires_held_out_evaluation(fit: FitEvent) -> bool:
    """Return whether `fit` is supervised and has no out-of-bag or cross-validated score of its own."""
    return fit.purpose is ModelPurpose.SUPERVISED and not fit.has_oob_score and not fit.is_search


def _has_provably_same_rows(fit: FitEvent, evaluation: Evaluation) -> bool:
    are_rows_exact = fit.features.rows.is_exact and evaluation.rows.is_exact
    return are_rows_exact or evaluation.predictions[0].features.has_same_cells(fit.features)


def _is_training_progress(fit: FitEvent, evaluation: Evaluation) -> bool:
    """Return whether `evaluation` monitors the epochs or mini-batches of `fit`."""
    is_in_training_loop = len(evaluation.context.loops) > len(fit.training_run_loops)
    return is_in_training_loop or fit.features.rows.has_operation(RowOperationKind.BATCHED)


def _may_have_untracked_evaluation(fit: FitEvent, index: EventIndex) -> bool:
    """Return whether the model of `fit` may be evaluated on other rows in a way that is not recorded."""
    rows = fit.features.rows
    is_unknown_model_cross_validated = any(
        other.is_per_fold and other.model_class == UNKNOWN_MODEL_CLASS
        for other in index.fits.find_matching(rows)
    )
    predicts_other_rows = any(
        prediction.fit is fit and not has_common_rows(prediction.features.rows, rows)
        for prediction in index.predictions.find_matching(rows)
    )
    may_have_other_rows = rows[0].origin.is_assumed or bool(rows[0].narrowing_operations)
    return (
        is_unknown_model_cross_validated or predicts_other_rows or (fit.has_escaped and may_have_other_rows)
    )


def _is_subgroup_evaluation(evaluation: Evaluation, fit: FitEvent, index: EventIndex) -> bool:
    """Return whether `evaluation` is on a subgroup of the training set of `fit` that is not held out."""
    predicted_on = evaluation.predictions[0].features.rows
    return (
        compare_row_sets(fit.features.rows, predicted_on) is SAME
        and is_row_subset(evaluation.rows, predicted_on)
        and not index.holdouts_by_held_out_rows.find_containing(evaluation.rows)
    )


def check_misaligned_evaluation(index: EventIndex) -> Iterator[Diagnostic]:
    for evaluation in index.all_evaluations:
        if evaluation.true_labels and (misalignment := _find_misalignment(evaluation)):
            prediction = evaluation.predictions[-1]
            source = format_name(prediction.features, "other rows")
            advice = "Compare the predictions with the labels of the same rows."
            difference = "belong to different rows"
            if misalignment is _Misalignment.ORDER:
                difference = "are in a different order"
                advice = (
                    "Predict with `shuffle=False`, or take the labels from the same pass as the predictions."
                )
            yield Diagnostic(
                RuleId.MISALIGNED_SCORING,
                evaluation.site,
                f"the predictions are for {source} ({RELATED_LOCATION}),"
                f" but the labels {format_name(evaluation.true_labels, 'passed here')} {difference}",
                advice,
                prediction.site,
                (
                    TraceStep(prediction.site, "fit", f"the predictions for {source} are made here"),
                    TraceStep(evaluation.site, "score", "they are compared with the labels here"),
                ),
            )


def _find_misalignment(evaluation: Evaluation) -> _Misalignment | None:
    labels, predicted = evaluation.true_labels, evaluation.predicted_data
    if labels is None or not _is_alignment_checkable(evaluation, labels):
        return None
    relation = compare_row_sets(predicted.rows, labels.rows)
    if relation is DISJOINT and _are_sibling_partitions(predicted, labels):
        return _Misalignment.ROWS
    if relation is DIFFERENT_ORIGIN and _are_training_and_test_sources(predicted, labels):
        return None if predicted.time_series_evidence else _Misalignment.ROWS
    has_same_rows = (
        relation is SAME
        or () != predicted.rows[0].narrowing_operations == labels.rows[0].narrowing_operations
    )
    return _Misalignment.ORDER if has_same_rows and _has_different_order(evaluation, labels) else None


def _is_alignment_checkable(evaluation: Evaluation, labels: AbstractData) -> bool:
    """Return whether `evaluation` compares one whole prediction with `labels`, and both have known rows."""
    rows = evaluation.predicted_data.rows
    if not labels.rows.is_exact or not rows.is_exact or len(evaluation.predictions) != 1:
        return False
    if rows.normalized != evaluation.predictions[0].features.rows.normalized:
        return False
    if rows.is_single_sample or labels.rows.is_single_sample:
        return False
    return bool(labels.role) or evaluation.metric.kind not in (MetricKind.RESIDUAL, MetricKind.ASSOCIATION)


def _are_training_and_test_sources(predicted: AbstractData, labels: AbstractData) -> bool:
    """Return whether, by both source and name, one argument is training data and the other test data."""
    roles = predicted.rows[0].origin.role, labels.rows[0].origin.role
    return (
        PartitionRole.TRAIN in roles
        and PartitionRole.TEST in roles
        and (predicted.role, labels.role) == roles
    )


def _has_different_order(evaluation: Evaluation, labels: AbstractData) -> bool:
    """Return whether a loader reshuffles `labels` or the predictions, or only the features were sorted."""
    predicted = evaluation.predicted_data
    order = predicted.order
    are_only_features_sorted = (
        order.is_sorted
        and order == evaluation.predictions[0].features.order
        and labels.order.is_shuffled
        and predicted.container_kind is ContainerKind.ARRAY
    )
    is_reshuffled = order.is_reshuffled or labels.order.is_reshuffled
    return (is_reshuffled or are_only_features_sorted) and order.token != labels.order.token


def _are_sibling_partitions(predicted: AbstractData, true_labels: AbstractData) -> bool:
    """Return whether `predicted` and `true_labels` are different partitions of the same split.

    A forecast from the last training rows is correctly evaluated against the rows that follow them.
    """
    left, right = find_diverging_operations(predicted.rows[0], true_labels.rows[0])
    if any(operation.subkind is RowSubkind.LIBRARY_SPLIT for operation in left) and any(
        operation.subkind is RowSubkind.LIBRARY_SPLIT for operation in right
    ):
        return len(left) == len(right) or not predicted.time_series_evidence
    return (
        bool(predicted.role and true_labels.role)
        and predicted.role is not true_labels.role
        and len(left) == len(right) == 1
    )
