"""ML111: label means by category that are applied to the rows that they were computed from."""

from collections.abc import Iterator

from mllint.checks.diagnostics import RELATED_LOCATION, Diagnostic, TraceStep, format_name
from mllint.checks.holdouts import EventIndex
from mllint.domain.events import AppliedStateMark, FitEvent
from mllint.domain.relations import SAME, compare_row_sets
from mllint.rule_registry import RuleId


def check_in_sample_target_encoding(index: EventIndex) -> Iterator[Diagnostic]:
    for fit in index.event_log.fits:
        for mark in fit.features.iter_marks(AppliedStateMark):
            if _is_in_sample_label_mean(mark, fit):
                yield Diagnostic(
                    RuleId.IN_SAMPLE_TARGET_ENCODING,
                    mark.site,
                    f"the label means by category are applied to the rows that they were computed from,"
                    f" so each row's feature includes its own label when {format_name(fit.name)} is"
                    f" fitted ({RELATED_LOCATION})",
                    "Encode the training set with cross-fitting, as `TargetEncoder.fit_transform` does.",
                    fit.site,
                    (
                        TraceStep(mark.learned_state.site, "prepare", "the label means are computed here"),
                        TraceStep(mark.site, "apply", "they are applied to the same rows here"),
                        TraceStep(fit.site, "fit", f"{format_name(fit.name)} is trained here"),
                    ),
                )


def _is_in_sample_label_mean(mark: AppliedStateMark, fit: FitEvent) -> bool:
    state = mark.learned_state
    label = fit.labels.lineage.identity if fit.labels else None
    if not (state.is_grouped and state.name == "mean" and label and mark.described_column):
        return False
    # A mean per period is usually lagged, and a mean over other rows is cross-fitted or reported by ML102.
    return (
        not state.is_per_period
        and label.is_same_column(mark.described_column)
        and state.rows.is_exact
        and compare_row_sets(state.rows, fit.features.rows) is SAME
    )
