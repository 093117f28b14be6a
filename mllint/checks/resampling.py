"""ML103 and ML107: oversampling and undersampling that affect held-out rows."""

from collections.abc import Iterator

from mllint.checks.diagnostics import RELATED_LOCATION, Diagnostic, TraceStep, format_code
from mllint.checks.holdouts import EventIndex, Holdout
from mllint.checks.preprocessing import is_label_column
from mllint.domain.lineage import ColumnIdentity
from mllint.domain.linear_expressions import LinearExpression
from mllint.domain.rows import OriginKind, RowOperation, RowOperationKind, RowSet, RowSubkind
from mllint.rule_registry import RuleId


def check_oversample_before_split(index: EventIndex) -> Iterator[Diagnostic]:
    for holdout in index.holdouts:
        training_operations = set(holdout.training_rows.get_operations())
        for operation in _find_row_copies(holdout.held_out_rows):
            if operation.site and operation in training_operations and not holdout.is_grouped:
                action = (
                    f"{format_code(operation.description)} adds rows"
                    if operation.is_balancing
                    else operation.description
                )
                advice = "Split first, then oversample or augment the training set only."
                if holdout.is_cross_validation:
                    advice = (
                        "Oversample or augment only the training set of each fold,"
                        " as imbalanced-learn's `Pipeline` does."
                    )
                yield Diagnostic(
                    RuleId.OVERSAMPLE_BEFORE_SPLIT,
                    operation.site,
                    f"{action} before the split on {RELATED_LOCATION}, so"
                    f" {holdout.held_out_description} have duplicates or near-duplicates in the training set",
                    advice,
                    holdout.site,
                    (TraceStep(operation.site, "prepare", "rows are added here"), *holdout.build_trace()),
                    step=operation.site,
                )


def _find_row_copies(rows: RowSet) -> Iterator[RowOperation]:
    """Yield the operations of `rows` that copy samples. Sampling literals only generates a column."""
    for subset in rows:
        is_literal = subset.origin.kind in (OriginKind.INTEGER_RANGE, OriginKind.LITERAL)
        for operation in subset.operations:
            if operation.kind is RowOperationKind.OVERSAMPLED and (operation.is_balancing or not is_literal):
                yield operation


def check_resampled_test_set(index: EventIndex) -> Iterator[Diagnostic]:
    evaluated_rows: dict[RowSet, list[RowSet]] = {}  # by held-out rows, which repeated splits share
    for holdout in index.holdouts:
        if _is_inner_holdout(holdout, index):
            continue
        if holdout.held_out_rows not in evaluated_rows:
            row_sets = [holdout.held_out_rows, *(evaluation.rows for evaluation in holdout.evaluations)]
            evaluated_rows[holdout.held_out_rows] = list(dict.fromkeys(row_sets))
        training_operations = set(holdout.training_rows.get_operations())
        for rows in evaluated_rows[holdout.held_out_rows]:
            for operation in _iter_rebalancing_operations(rows, holdout):
                is_before_split = operation in training_operations
                if is_before_split:
                    is_distorting = operation.kind is not RowOperationKind.OVERSAMPLED  # otherwise ML103
                else:
                    is_resampling = operation.is_balancing or rows != holdout.held_out_rows
                    is_distorting = is_resampling and bool(holdout.evaluations)
                if not operation.site or not is_distorting:
                    continue
                subject = (
                    format_code(operation.description) if operation.is_balancing else "sampling by class"
                )
                relative_position = "before" if is_before_split else "to held-out rows after"
                yield Diagnostic(
                    RuleId.RESAMPLED_TEST,
                    operation.site,
                    f"{subject} is applied {relative_position} the split on"
                    f" {RELATED_LOCATION},"
                    f" so {holdout.held_out_description} no longer have their natural class balance",
                    "Split first, resample only the training set,"
                    " and evaluate on the unchanged held-out set.",
                    holdout.site,
                    (
                        TraceStep(operation.site, "prepare", "the classes are rebalanced here"),
                        *holdout.build_trace(),
                    ),
                )


def _is_inner_holdout(holdout: Holdout, index: EventIndex) -> bool:
    """Return whether `holdout` divides the training set of another holdout, which is evaluated."""
    return any(
        outer.evaluations and outer is not holdout
        for outer in index.holdouts_by_training_rows.find_containing(holdout.held_out_rows)
    )


def _iter_rebalancing_operations(rows: RowSet, holdout: Holdout) -> Iterator[RowOperation]:
    for subset in rows:
        is_one_class = False
        for operation in subset.operations:
            if (
                operation.is_balancing
                or (
                    operation.kind is RowOperationKind.UNDERSAMPLED
                    and is_label_column(operation.selector, holdout)
                )
                or (is_one_class and len(rows) > 1 and _is_single_class_sampling(operation, rows))
            ):
                yield operation
            if operation.is_narrowing:
                is_one_class = operation.kind is RowOperationKind.VALUE_MATCH and _is_class_column(
                    operation.key, holdout
                )


def _is_class_column(column: object, holdout: Holdout) -> bool:
    """Return whether `column` is the label.

    A label that is selected by position is assumed to be the only column that the features drop by name.
    """
    by_position = any(isinstance(labels.column_name, int) for labels in holdout.labels)
    dropped = [list(fit.features.columns.dropped_names) for fit in holdout.fits]
    return is_label_column(column, holdout) or (
        by_position and isinstance(column, ColumnIdentity) and [column.name] in dropped
    )


def _is_single_class_sampling(operation: RowOperation, rows: RowSet) -> bool:
    """Return whether `operation` changes the class balance of `rows`.

    Sampling a fraction of every class keeps it; sampling a count, or a fraction of one class, does not.
    """
    if all(operation in subset.operations for subset in rows):
        return False
    if operation.subkind is RowSubkind.SAMPLE_FRACTION:
        return not all(
            any(other.subkind is RowSubkind.SAMPLE_FRACTION for other in subset.operations) for subset in rows
        )
    return (
        operation.subkind is RowSubkind.SAMPLE_COUNT
        or operation.kind is RowOperationKind.OVERSAMPLED
        or (
            operation.kind is RowOperationKind.RANGE
            and operation.subkind is RowSubkind.NONE
            and not _is_proportional(operation)
        )
    )


def _is_proportional(operation: RowOperation) -> bool:
    """Return whether the slice `operation` may keep the class proportions.

    A computed row count may; a constant, or the size of another class, does not.
    """
    count = operation.selector[1] if isinstance(operation.selector, tuple) else None
    return isinstance(count, LinearExpression) and not all(
        isinstance(key, RowSet) and weight >= 1 for key, weight in count.terms
    )
