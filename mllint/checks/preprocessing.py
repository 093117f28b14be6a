"""ML1xx: preprocessing that is fitted on held-out rows."""

from collections.abc import Iterator
from itertools import filterfalse

from mllint.checks.diagnostics import Diagnostic, TraceStep, format_code, format_name
from mllint.checks.holdouts import EventIndex, Holdout
from mllint.domain.data import AbstractData, ContainerKind, MissingValues
from mllint.domain.events import (
    AppliedStateMark,
    DataEscape,
    LearnedState,
    LearnedStateKind,
    PredictionEvent,
    SplitEvent,
)
from mllint.domain.lineage import ColumnIdentity, FlagMark, UncertainMark
from mllint.domain.linear_expressions import get_sign
from mllint.domain.name_heuristics import PartitionRole, is_feature_name
from mllint.domain.relations import (
    CONTAINS,
    DIFFERENT_ORIGIN,
    DISJOINT,
    OVERLAPS,
    SAME,
    WITHIN,
    RowRelation,
    compare_row_sets,
    compute_range_gap,
    find_diverging_operations,
    has_common_rows,
    is_row_subset,
)
from mllint.domain.rows import OriginKind, RowOperationKind, RowSet, has_row_count_term
from mllint.rule_registry import RuleId, get_rank


def check_preprocessing_leakage(index: EventIndex) -> Iterator[Diagnostic]:
    """ML101, ML102, ML104 to ML106, ML108 and ML109: one finding for each fit or statistic."""
    best: dict[object, tuple[tuple[int, int, bool], Diagnostic]] = {}
    checked_by_split: dict[tuple[RowSet, RowSet], set[object]] = {}
    supervised_splits: set[tuple[RowSet, RowSet]] = set()  # whose fits and predictions have been checked
    for holdout in filterfalse(_is_imputation, index.holdouts):
        # A split that is repeated for each model or trial is checked once for each input and step.
        split_rows = holdout.training_rows, holdout.held_out_rows
        checked = checked_by_split.setdefault(split_rows, set())
        input_marks = holdout.split and holdout.split.inputs[0].lineage.marks
        if input_marks in checked:
            continue
        if not holdout.is_valid_partition:
            marks: set[AppliedStateMark] = set()
        elif holdout.split and split_rows in supervised_splits:
            marks = _collect_split_input_marks(holdout.split, has_fits=True) - checked
        else:
            marks = _collect_applied_marks(holdout, index) - checked
            if any(fit.labels for fit in holdout.fits):
                supervised_splits.add(split_rows)
        checked.update(marks, [input_marks])
        # A message names the rows of a reported score in preference to those that a fit only monitors.
        is_only_monitored = bool(holdout.evaluations) and all(
            evaluation.is_implicit for evaluation in holdout.evaluations
        )
        for mark in sorted(
            marks, key=lambda mark: (mark.learned_state.context.sequence_number, mark.site.sequence_number)
        ):
            rule = _select_rule(mark, holdout, index)
            if rule:
                step = mark.learned_state
                site = step.site if step.is_fitted or rule == RuleId.LABELS_BEFORE_SPLIT else mark.site
                key = site.node if step.is_fitted else site.statement.node
                rank = get_rank(rule), step.context.sequence_number, is_only_monitored
                if key not in best or rank < best[key][0]:
                    best[key] = rank, _create_preprocessing_diagnostic(rule, mark, holdout).replace(site=site)
    return (diagnostic for _, diagnostic in best.values())


def _is_imputation(holdout: Holdout) -> bool:
    """Return whether `holdout` separates one table's rows with a missing value, and never scores them."""
    if not holdout.separating_operations or holdout.evaluations:
        return False
    if len(holdout.held_out_rows.origins | holdout.training_rows.origins) > 1:
        return False
    operation = holdout.separating_operations[1]
    if isinstance(operation.key, MissingValues) or (
        operation.is_equality_filter and is_label_column(operation.key, holdout)
    ):
        return True
    # The mask is unknown, but the label is a column that an imputer has given provisional values.
    steps = (mark.learned_state for labels in holdout.labels for mark in labels.iter_marks(AppliedStateMark))
    is_label_imputed = any(
        step.is_fitted and not step.rescaler_class and step.kind is LearnedStateKind.FEATURES
        for step in steps
    )
    return is_label_imputed and operation.kind is RowOperationKind.PARTITION and not operation.is_random


def _is_synthetic(rows: RowSet) -> bool:
    """Return whether `rows` come from a random number generator or a `make_*` function."""
    return all(origin.kind is OriginKind.SYNTHETIC for origin in rows.origins)


def _collect_applied_marks(holdout: Holdout, index: EventIndex) -> set[AppliedStateMark]:
    """Return the marks of the steps that transformed the features of `holdout` or scaled its target."""
    features = [fit.features for fit in holdout.fits]
    fits = set(holdout.fits)
    predictions = index.predictions.find_within(holdout.held_out_rows)
    is_model_loaded = holdout.split and not index.event_log.fits  # the model comes from a file
    features += [
        prediction.features
        for prediction in predictions
        if prediction.fit is None or prediction.fit in fits or is_model_loaded
    ]
    label_marks = {
        mark
        for mark_set in _collect_mark_sets(holdout.labels)
        for mark in mark_set
        if type(mark) is AppliedStateMark
    }
    marks = {
        mark
        for mark_set in _collect_mark_sets(features)
        for mark in mark_set
        # An unknown column selection probably excludes the label and stored predictions.
        if type(mark) is AppliedStateMark
        and (not (mark.learned_state.is_model or mark in label_marks) or UncertainMark(mark) not in mark_set)
    }
    if holdout.split:
        marks |= _collect_split_input_marks(holdout.split, has_fits=bool(fits))
    if not fits and not predictions:
        marks |= _collect_escaped_marks(holdout, index)
    return marks | {mark for mark in label_marks if _scales_target(mark, holdout)}


def _collect_split_input_marks(split: SplitEvent, has_fits: bool) -> set[AppliedStateMark]:
    """Return the preprocessing marks on the first input of `split`.

    If `has_fits` is true, the fits show which columns are used, so only marks on every feature count.
    """
    data = split.inputs[0]
    common_marks = frozenset.intersection(
        *(lineage.marks for lineage in data.columns.lineages or [data.lineage])
    )
    is_features = split.labels is not None and not data.columns.single_lineage
    return {
        mark
        for mark in data.iter_marks(AppliedStateMark)
        if (not has_fits or (is_features and mark in common_marks))
        and not mark.learned_state.is_model
        and (is_features or mark.learned_state.kind is not LearnedStateKind.CATEGORIES)
    }


def _collect_escaped_marks(holdout: Holdout, index: EventIndex) -> set[AppliedStateMark]:
    """Return the preprocessing marks on partitions of `holdout` that are saved, returned or left unused."""
    return {
        mark
        for rows in (holdout.training_rows, holdout.held_out_rows)
        for escape in index.data_escapes.find_within(rows)
        if _can_be_features(escape)
        for mark in escape.data.iter_marks(AppliedStateMark)
        if not mark.learned_state.is_model and mark.learned_state.kind is not LearnedStateKind.CATEGORIES
    }


def _scales_target(mark: AppliedStateMark, holdout: Holdout) -> bool:
    """Return whether `mark` on the labels rescales a target, as opposed to generating a synthetic one."""
    step = mark.learned_state
    if (
        not step.rescaler_class
        or step.is_model
        or any(FlagMark.NOISE in labels.lineage.marks for labels in holdout.labels)
    ):
        return False
    return not any(step.input_columns is fit.features.columns for fit in holdout.fits)


def _collect_mark_sets(values: list[AbstractData]) -> set[frozenset[object]]:
    """Return the distinct mark sets of `values`. Many fits and predictions share the same columns."""
    return {data.lineage.marks for data in values}


def _can_be_features(escape: DataEscape) -> bool:
    data = escape.data
    if next(data.iter_marks(PredictionEvent), None):
        return False
    is_named = is_feature_name(escape.name) or (is_feature_name(data.name) and not escape.is_module_variable)
    return is_named or (
        not data.columns.single_lineage
        and (data.container_kind is ContainerKind.TABLE or not escape.is_module_variable)
    )


def _select_rule(mark: AppliedStateMark, holdout: Holdout, index: EventIndex) -> RuleId | None:
    """Return the most specific ML1xx rule that `mark` violates for `holdout`, if any."""
    step = mark.learned_state
    for held_out_rows in holdout.held_out_rows_per_input:
        if (relation := compare_row_sets(step.rows, held_out_rows)) is not DIFFERENT_ORIGIN:
            break
    if relation is DISJOINT and len(step.rows) == 1:
        return None  # fast path for the common, correct case
    uses_labels = _is_label_dependent(mark, holdout)
    if not uses_labels and (step.kind is LearnedStateKind.CORRELATION or _is_label_summary(mark, holdout)):
        return None
    if _is_fitted_on_held_out_rows_only(step, holdout, relation):
        if not uses_labels:
            return RuleId.REFIT_ON_TEST if _is_refit(mark, holdout, index) else None
        is_leak = step.is_model or not index.fits.find_within(holdout.held_out_rows)
        return RuleId.LABELS_BEFORE_SPLIT if is_leak else None
    if not _includes_held_out_rows(step, holdout, relation) or _is_computed_per_partition(step, holdout):
        return None
    if _may_follow_unmodeled_split(step, holdout, index):
        return None
    if uses_labels:
        return RuleId.LABELS_BEFORE_SPLIT
    if step.kind is LearnedStateKind.CATEGORIES:
        return RuleId.ENCODE_BEFORE_SPLIT
    if _is_inside_evaluated_split(step, holdout, index):
        return RuleId.FIT_BEFORE_INNER_SPLIT
    if holdout.is_cross_validation:
        return RuleId.FIT_OUTSIDE_CV
    return RuleId.FIT_BEFORE_SPLIT if step.is_fitted else RuleId.STATISTIC_BEFORE_SPLIT


def _is_fitted_on_held_out_rows_only(step: LearnedState, holdout: Holdout, relation: RowRelation) -> bool:
    return relation in (SAME, WITHIN) or is_row_subset(step.rows.rows_without_lookback, holdout.held_out_rows)


def _includes_held_out_rows(step: LearnedState, holdout: Holdout, relation: RowRelation) -> bool:
    """Return whether `step.rows`, which have `relation` to the held-out set, provably include some of it."""
    if relation not in (CONTAINS, OVERLAPS) or step.rows.is_single_sample:
        return False
    return relation is CONTAINS or not (
        any(operation.is_fold for operation in step.rows.get_operations())
        or _is_concatenation_boundary_unknown(step, holdout)
        or _is_lookback_overlap_only(step, holdout)
    )


def _may_follow_unmodeled_split(step: LearnedState, holdout: Holdout, index: EventIndex) -> bool:
    """Return whether the unmodelled call that made `holdout` may have run before `step` was learned.

    Only names identify such a split, so its position is that of the binding, which can be later.
    """
    bindings = [
        operation.sequence_number
        for operation in holdout.held_out_rows.get_operations()
        if operation.kind is RowOperationKind.PARTITION and isinstance(operation.selector, PartitionRole)
    ]
    if not bindings or step.rows.is_exact:
        return False
    return not any(
        step.site.sequence_number < call.site.sequence_number <= bindings[0]
        and has_common_rows(call.rows, step.rows)
        for call in index.event_log.unmodeled_calls
    )


def _is_computed_per_partition(step: LearnedState, holdout: Holdout) -> bool:
    """Return whether `step` is computed per group or period, each within one partition of `holdout`."""
    return (step.is_grouped and holdout.is_grouped) or (step.is_per_period and not holdout.is_random)


def _is_refit(mark: AppliedStateMark, holdout: Holdout, index: EventIndex) -> bool:
    """Return whether `mark`, which is learned from held-out rows alone, violates ML106."""
    step, held_out_rows = mark.learned_state, holdout.held_out_rows
    if step.rows.is_single_sample:
        return False
    if step.is_per_period and not holdout.is_random:
        return False  # a cross-section of one date, which is available at prediction time
    if not step.is_fitted and not _is_preprocessing_statistic(mark, holdout):
        return False
    if holdout.has_separate_origins and index.find_role(held_out_rows, *holdout.partitions[1:]) is None:
        # Only a prediction relates these rows to the training set, so more evidence is required.
        return not held_out_rows[0].origin.is_assumed and _has_training_counterpart(step, holdout)
    return bool(holdout.fits) or all(
        fit.features.rows == held_out_rows for fit in index.fits.find_within(held_out_rows)
    )


def _is_preprocessing_statistic(mark: AppliedStateMark, holdout: Holdout) -> bool:
    """Return whether the statistic `mark` imputes or scales a whole set of real samples."""
    rows = mark.learned_state.rows
    if not mark.is_fill_or_scale:
        return False
    if rows.has_operation(RowOperationKind.BATCHED):
        return False  # a mini-batch may be a single sample
    if not holdout.evaluations and _is_synthetic(rows):
        return False  # part of generating the input; there is no score or real prediction to distort
    is_per_group_feature = any(
        operation.loops and operation.kind not in (RowOperationKind.PARTITION, RowOperationKind.RANGE)
        for operation in rows.get_operations()
    )
    return not is_per_group_feature


def _has_training_counterpart(step: LearnedState, holdout: Holdout) -> bool:
    """Return whether another step of the kind of `step` transformed the training set of `holdout`."""
    return any(
        mark.learned_state is not step and mark.learned_state.kind is step.kind
        for fit in holdout.fits
        for mark in fit.features.iter_marks(AppliedStateMark)
    )


def _is_concatenation_boundary_unknown(step: LearnedState, holdout: Holdout) -> bool:
    """Return whether the manual split `holdout` may be at the boundary between concatenated tables."""
    return (
        not holdout.split
        and not holdout.is_random
        and (len(holdout.held_out_rows) > 1 or step.rows.origins != holdout.held_out_rows.origins)
    )


def _is_lookback_overlap_only(step: LearnedState, holdout: Holdout) -> bool:
    """Return whether `step.rows` overlaps the held-out set only in the lookback of its first window.

    An example is `rows[n - 60:]`, which starts 60 rows early so that the first window is full.
    """
    if (
        len(step.rows) != 1
        or len(holdout.held_out_rows) != 1
        or not holdout.held_out_rows.has_operation(RowOperationKind.WINDOWED)
    ):
        return False
    fitted_operations, held_out_operations = find_diverging_operations(step.rows[0], holdout.held_out_rows[0])
    gap = (
        compute_range_gap(fitted_operations[0], held_out_operations[0])
        if fitted_operations and held_out_operations
        else None
    )
    return gap is not None and get_sign(gap) == -1 and not has_row_count_term(gap)


def _is_label_dependent(mark: AppliedStateMark, holdout: Holdout) -> bool:
    step = mark.learned_state
    if step.kind is LearnedStateKind.LABELS:
        return True
    filters = set(holdout.held_out_rows.get_operations())
    classes = [
        operation.key
        for operation in step.rows.get_operations()
        if operation.is_equality_filter and operation not in filters
    ]
    if not step.is_fitted and any(is_label_column(column, holdout) for column in classes):
        return True  # a statistic of one class
    by_category = step.is_grouped or step.kind is LearnedStateKind.CORRELATION or bool(classes)
    return (
        by_category
        and step.kind is not LearnedStateKind.COUNTS
        and is_label_column(mark.described_column, holdout)
    )


def _is_label_summary(mark: AppliedStateMark, holdout: Holdout) -> bool:
    """Return whether `mark` is one number for all labels, such as the class rate given to a sampler."""
    step = mark.learned_state
    if step.is_fitted or mark.is_fill_or_scale:
        return False
    return step.kind is LearnedStateKind.STATISTIC and is_label_column(mark.described_column, holdout)


def is_label_column(column: object, holdout: Holdout) -> bool:
    return isinstance(column, ColumnIdentity) and any(
        labels.lineage.has_same_row_dependency(column)
        or (isinstance(column.name, str) and column.name == labels.column_name)
        or column in (labels.lineage.identity, ColumnIdentity(labels.columns.source_table, None))
        for labels in holdout.labels
    )


def _is_inside_evaluated_split(step: LearnedState, inner: Holdout, index: EventIndex) -> bool:
    """Return whether an outer holdout is evaluated on rows that neither `step` nor `inner` includes."""
    return any(
        (inner.is_cross_validation and not outer.is_cross_validation)
        or compare_row_sets(inner.held_out_rows, outer.held_out_rows.rows_without_lookback)
        in (DISJOINT, DIFFERENT_ORIGIN)
        for outer in index.find_evaluated_holdouts(step.rows)
        if not _is_test_inside_validation(inner, outer, index)
    )


def _is_test_inside_validation(inner: Holdout, outer: Holdout, index: EventIndex) -> bool:
    """Return whether the names make the score on `inner`, and not the one on `outer`, the final result."""
    return (
        not inner.is_cross_validation
        and index.find_role(outer.held_out_rows, *outer.partitions[1:]) is PartitionRole.VALIDATION
        and index.find_role(inner.held_out_rows, *inner.partitions[1:]) is PartitionRole.TEST
    )


def _create_preprocessing_diagnostic(rule: RuleId, mark: AppliedStateMark, holdout: Holdout) -> Diagnostic:
    step, held_out = mark.learned_state, holdout.held_out_description
    data = format_name(step.data_name)
    uses_labels, location = rule == RuleId.LABELS_BEFORE_SPLIT, holdout.split_location_text
    if step.is_fitted:
        subject = format_name(step.name)
        label = f"{subject} is fitted on {data} here"
        action = f"{subject} is fitted on {'the labels of ' if uses_labels else ''}{data}"
    else:
        subject = f"the {'per-group ' if step.is_grouped else ''}{format_code(step.name)}"
        label = f"{subject} of {data} is computed here"
        if uses_labels:
            action = f"the features depend on the labels through {subject} of {data}"
        else:
            action = f"the features use {subject} of {data}"
    if rule == RuleId.REFIT_ON_TEST:
        message = (
            f"{action}, which contains only held-out rows {location},"
            " so they are preprocessed differently from the training set"
        )
    else:
        message = f"{action}, which includes {held_out} {location}"
    if rule == RuleId.FIT_BEFORE_INNER_SPLIT:
        message += "; only the score of the inner split is affected"
    trace_steps = [
        TraceStep(step.site, "prepare", label),
        TraceStep(None if step.is_fitted else mark.site, "apply", "it is applied here"),
    ]
    return Diagnostic(
        rule,
        step.site,
        message,
        _format_preprocessing_advice(rule, step, subject, holdout),
        holdout.site,
        (*trace_steps, *holdout.build_trace()),
        step=step.site,
    )


def _format_preprocessing_advice(rule: RuleId, step: LearnedState, subject: str, holdout: Holdout) -> str:
    if rule == RuleId.REFIT_ON_TEST:
        if step.is_fitted:
            return f"Fit {subject} once, on the training set, and only `transform` the held-out set."
        return f"Compute {subject} on the training set, and reuse that value for the held-out set."
    if holdout.is_cross_validation:
        if step.is_fitted and not step.is_model:
            return (
                f"Put {subject} in a `Pipeline` with the model, or fit it on the training set of each fold."
            )
        return "Compute it on the training set of each fold, for example as a step of a `Pipeline`."
    if step.is_model:
        return f"Split first and fit {subject} on the training set only."
    if step.name.islower() and step.rescaler_class == step.name:  # a function such as `scale`
        return f"Split first, and replace {subject} with a scaler that is fitted on the training set only."
    if step.is_fitted:
        return f"Split first, fit {subject} on the training set only, then apply it to both sets."
    return f"Split first, compute {subject} on the training set only, then apply it to both sets."
