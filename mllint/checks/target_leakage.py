"""ML401 and ML402: the label, or a value that determines it, among the features."""

from collections.abc import Iterator
from functools import partial
from operator import eq

from mllint.checks.diagnostics import Diagnostic, TraceStep, format_code, format_name
from mllint.checks.holdouts import EventIndex
from mllint.checks.supervised_tasks import SupervisedTask, find_feature_columns, iter_supervised_tasks
from mllint.domain.events import (
    AppliedStateMark,
    LearnedStateKind,
)
from mllint.domain.lineage import (
    UNKNOWN_DEPENDENCY,
    ColumnIdentity,
    FlagMark,
    Lineage,
    LookAheadMark,
)
from mllint.domain.rows import OriginKind
from mllint.rule_registry import RuleId


def _format_column(column: ColumnIdentity) -> str:
    return (
        format_code(column.name)
        if isinstance(column.name, str)
        else f"column {column.name}"
        if isinstance(column.name, int)
        else "the column"
    )


def check_target_leakage(index: EventIndex) -> Iterator[Diagnostic]:
    """ML401 and ML402."""
    for task in iter_supervised_tasks(index):
        columns = task.features.columns
        for label in task.label_lineages:
            if label.identity and columns.has_column(label.identity):
                name = _format_column(label.identity)
                message = (
                    f"the label {name} is still among the features {format_name(task.features, '')}".strip()
                )
                trace_steps = (
                    TraceStep(task.feature_selection_site, "prepare", "the features are selected here"),
                    task.trace_step,
                )
                yield Diagnostic(
                    RuleId.TARGET_IN_FEATURES,
                    task.feature_selection_site,
                    message,
                    f"Remove {name} from the features.",
                    None,
                    trace_steps,
                    label_column=label.identity.name if isinstance(label.identity.name, str) else None,
                )
                continue
            yield from _check_features_derived_from_label(task, label)
            yield from _check_label_derived_from_features(task, label)
        for name in sorted(index.annotations.post_outcome_columns):
            if any(find_feature_columns(task, index, partial(eq, name))):
                message = (
                    f"{format_code(name)} is only known after the outcome (it is listed in"
                    " `post-outcome-columns`), but it is a feature"
                )
                yield Diagnostic(
                    RuleId.TARGET_DERIVED_FEATURE,
                    task.feature_selection_site,
                    message,
                    f"Drop {format_code(name)} from the features.",
                    None,
                    (task.trace_step,),
                )
            else:
                yield from _report_post_outcome_derivatives(task, name)


def _report_post_outcome_derivatives(task: SupervisedTask, column_name: str) -> Iterator[Diagnostic]:
    """Report the features that are computed from the same row's value of the column `column_name`."""
    for name, lineage in task.features.columns.named_lineages.items():
        is_derived = any(
            source.column.name == column_name
            and source.column != lineage.identity
            and source.min_offset <= 0 <= source.max_offset
            for source in lineage.dependencies
        )
        if is_derived:
            feature = f"the feature {format_code(name)}" if isinstance(name, str) else "a feature"
            message = (
                f"{feature} is computed from {format_code(column_name)},"
                " which is only known after the outcome (it is listed in `post-outcome-columns`)"
            )
            trace_steps = (
                TraceStep(lineage.creation_site, "prepare", "the feature is computed here"),
                task.trace_step,
            )
            yield Diagnostic(
                RuleId.TARGET_DERIVED_FEATURE,
                task.feature_selection_site,
                message,
                f"Drop {feature}.",
                None,
                trace_steps,
            )


def _check_features_derived_from_label(task: SupervisedTask, label: Lineage) -> Iterator[Diagnostic]:
    label_column = label.identity
    if label_column is None:
        return
    named_lineages = task.features.columns.named_lineages
    # Chained columns share most dependencies, so each distinct dependency is tested once.
    dependencies = frozenset().union(*(lineage.dependencies for lineage in named_lineages.values()))
    label_dependencies = {source for source in dependencies if source.includes_same_row(label_column)}
    derived_features = {
        name: lineage
        for name, lineage in named_lineages.items()
        if lineage.identity != label_column
        and not label_dependencies.isdisjoint(lineage.dependencies)
        and not _is_covered_by_other_rule(lineage, label_column)
    }
    derived_columns = {lineage.identity for lineage in derived_features.values()}
    for name, lineage in derived_features.items():
        if lineage.creation_site and not any(
            source.column in derived_columns and source.column != lineage.identity
            for source in lineage.dependencies
        ):
            feature = f"the feature {format_code(name)}" if isinstance(name, str) else "a feature"
            is_window = any(
                source.min_offset < 0
                for source in lineage.dependencies
                if source.column.is_same_column(label_column)
            )
            advice = (
                "Compute it from earlier labels only, starting with `shift(1)`."
                if is_window
                else "Drop it, or compute it without the label."
            )
            message = (
                f"{feature} is computed from the same row's label {_format_column(label_column)},"
                " so it leaks the label"
            )
            yield Diagnostic(
                RuleId.TARGET_DERIVED_FEATURE,
                lineage.creation_site,
                message,
                advice,
                None,
                (
                    TraceStep(lineage.creation_site, "prepare", "the feature is computed here"),
                    task.trace_step,
                ),
            )


def _is_covered_by_other_rule(feature: Lineage, label: ColumnIdentity) -> bool:
    steps = feature.iter_marks(AppliedStateMark)
    if any(
        mark.learned_state.kind is LearnedStateKind.LABELS
        or (mark.described_column and mark.described_column.is_same_column(label))
        for mark in steps
    ):
        return True
    return any(not mark.is_time_order_required for mark in feature.iter_marks(LookAheadMark))


def _check_label_derived_from_features(task: SupervisedTask, label: Lineage) -> Iterator[Diagnostic]:
    columns = task.features.columns
    if not label.creation_site or not _is_deterministic_formula(label, task):
        return
    raw = frozenset(source for source in label.dependencies if source.column.is_raw)
    is_traced = all(source.column.is_raw for source in label.direct_dependencies)
    for inputs in (label.direct_dependencies, raw) if is_traced else (label.direct_dependencies,):
        if inputs and all(
            dependency.min_offset == dependency.max_offset == 0 and columns.has_column(dependency.column)
            for dependency in inputs
        ):
            names = ", ".join(sorted(_format_column(source.column) for source in inputs))
            subject = f"the label {_format_column(label.identity)}" if label.identity else "the label"
            message = (
                f"{subject} is computed from {names}, which the features still include,"
                " so the model only has to learn that formula"
            )
            trace_steps = (
                TraceStep(label.creation_site, "prepare", "the label is computed here"),
                task.trace_step,
            )
            yield Diagnostic(
                RuleId.TARGET_DERIVED_FEATURE,
                label.creation_site,
                message,
                f"Drop {names} from the features.",
                None,
                trace_steps,
            )
            return


def _is_deterministic_formula(label: Lineage, task: SupervisedTask) -> bool:
    """Return whether `label` is computed from known columns of real data, without noise or later rows."""
    is_generated = (
        FlagMark.NOISE in label.marks or task.features.rows[0].origin.kind is OriginKind.INTEGER_RANGE
    )
    has_look_ahead = next(label.iter_marks(LookAheadMark), None) is not None
    return UNKNOWN_DEPENDENCY not in label.direct_dependencies and not is_generated and not has_look_ahead
