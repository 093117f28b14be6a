"""Builds the step entries of a model's provenance, which the diagram and the model summaries share.

A helper's line may leak in one call and not in another, so a finding's location alone does not mark a step.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from mllint.checks.diagnostics import format_name
from mllint.checks.holdouts import Holdout
from mllint.domain.events import Evaluation, FitEvent, LearnedState
from mllint.domain.lineage import LookAheadMark, RowNumberMark
from mllint.domain.relations import has_common_rows, is_row_subset
from mllint.domain.rows import RowSet
from mllint.domain.sites import Site
from mllint.findings import Finding
from mllint.output.html import descriptions
from mllint.output.html.locations import SiteLocator
from mllint.output.html.model_provenance import ModelProvenance
from mllint.output.html.view_model import StepEntry
from mllint.rule_registry import RuleId

# The rules that can be reported at each kind of step.
_PREPROCESSING_RULES = (
    RuleId.FIT_BEFORE_SPLIT,
    RuleId.LABELS_BEFORE_SPLIT,
    RuleId.STATISTIC_BEFORE_SPLIT,
    RuleId.FIT_OUTSIDE_CV,
    RuleId.REFIT_ON_TEST,
    RuleId.ENCODE_BEFORE_SPLIT,
    RuleId.FIT_BEFORE_INNER_SPLIT,
)
_RESAMPLING_RULES = (RuleId.OVERSAMPLE_BEFORE_SPLIT, RuleId.RESAMPLED_TEST)
_SPLIT_RULES = (
    RuleId.SHUFFLED_TIME_SPLIT,
    RuleId.MISSING_GAP,
    RuleId.UNSHUFFLED_SORTED_FOLDS,
    RuleId.GROUP_SPLIT_BY_ROW,
    RuleId.SPLIT_UNPACKED_WRONG,
    RuleId.UNSTRATIFIED_SPLIT,
    RuleId.UNSEEDED_SPLIT,
    RuleId.SPATIAL_SPLIT_BY_ROW,
    RuleId.AUGMENTED_TEST,
)
_FIT_RULES = (RuleId.TRAIN_TEST_OVERLAP, RuleId.SELECTED_ON_TEST, RuleId.EARLY_STOPPING_ON_TEST)
_PREDICTION_RULES = (RuleId.FEATURE_MISMATCH, RuleId.TRANSFORM_MISMATCH)
_EVALUATION_RULES = (
    RuleId.SCORED_ON_TRAIN_ONLY,
    RuleId.MISALIGNED_SCORING,
    RuleId.ACCURACY_ON_IMBALANCED,
    RuleId.NO_BASELINE,
    RuleId.SELECTED_ON_REPORTED_FOLD,
    *_PREDICTION_RULES,
)
# These statements learn nothing, so they are shown as steps only if they have a finding.
_STATELESS_STEP_LABELS: dict[str, tuple[str, str]] = {
    RuleId.RESAMPLED_TEST: ("sampling by class", "changes which rows are evaluated"),
    RuleId.IN_SAMPLE_TARGET_ENCODING: ("a label mean", "includes the label of its own row"),
    RuleId.FUTURE_FEATURE: ("a look-ahead", "brings later rows into the features"),
    RuleId.TARGET_IN_FEATURES: ("the features", "still contain the label"),
    RuleId.TARGET_DERIVED_FEATURE: ("a derived column", "reveals the label"),
    RuleId.ID_FEATURE: ("an ID column", "is among the features"),
}


class PartitionScope(Enum):
    """The rows that a preprocessing step processes, relative to the main split."""

    BOTH = auto()
    TRAINING = auto()
    HELD_OUT = auto()
    UNSCORED = auto()  # other rows, which are predicted on and never scored


class PreprocessingEntry(NamedTuple):
    sequence_number: int
    scope: PartitionScope
    entry: StepEntry


class EvaluationGroup(NamedTuple):
    """All evaluations of one model on one row set."""

    rows: RowSet
    rows_name: str
    evaluations: Sequence[Evaluation]
    findings: tuple[Finding, ...] = ()
    reuse_findings: tuple[Finding, ...] = ()  # the findings on its test set, at any evaluation


def build_preprocessing_entries(
    provenance: ModelProvenance, locator: SiteLocator
) -> list[PreprocessingEntry]:
    entries = [
        *_build_learned_state_entries(provenance, locator),
        *_build_resampling_entries(provenance, locator),
    ]
    marked_findings = {finding for item in entries for finding in item.entry.findings}
    entries += (
        PreprocessingEntry(
            0,
            PartitionScope.BOTH,
            StepEntry(*_STATELESS_STEP_LABELS[finding.rule], finding.location, (finding,)),
        )
        for finding in _find_stateless_step_findings(provenance, locator)
        if finding not in marked_findings
    )
    return sorted(entries, key=lambda item: item.sequence_number)


def _build_learned_state_entries(
    provenance: ModelProvenance, locator: SiteLocator
) -> Iterator[PreprocessingEntry]:
    holdouts = [*provenance.holdouts, *provenance.search_folds]
    for step, application_sites in (provenance.learned_states | provenance.unscored_learned_states).items():
        located_findings = locator.get_findings_at(
            [step.site, *(() if step.is_fitted else application_sites)], *_PREPROCESSING_RULES
        )
        findings = tuple(
            finding for finding in located_findings if _can_violate_rule(finding.rule, step, holdouts)
        )
        action = descriptions.describe_step_action(step, holdouts if findings else provenance.holdouts)
        scope = _classify_partition(step.rows, provenance.main_holdout)
        if step not in provenance.learned_states and scope is not PartitionScope.HELD_OUT:
            scope = PartitionScope.UNSCORED
        entry = StepEntry(
            descriptions.format_step_name(step), action, locator.locate_site(step.site), findings
        )
        yield PreprocessingEntry(step.context.sequence_number, scope, entry)


def _can_violate_rule(rule: str, step: LearnedState, holdouts: Sequence[Holdout]) -> bool:
    if not any(is_row_subset(step.rows, holdout.training_rows) for holdout in holdouts):
        return True
    is_violation = is_row_subset if rule == RuleId.REFIT_ON_TEST else has_common_rows
    return any(is_violation(step.rows, holdout.held_out_rows) for holdout in holdouts)


def _classify_partition(rows: RowSet, holdout: Holdout | None) -> PartitionScope:
    if holdout and is_row_subset(rows, holdout.training_rows):
        return PartitionScope.TRAINING
    return (
        PartitionScope.HELD_OUT
        if holdout and is_row_subset(rows, holdout.held_out_rows)
        else PartitionScope.BOTH
    )


def _build_resampling_entries(
    provenance: ModelProvenance, locator: SiteLocator
) -> Iterator[PreprocessingEntry]:
    for operation in provenance.resamplings:
        scope, timing = PartitionScope.BOTH, " before the split" if provenance.main_holdout else ""
        if operation not in provenance.training_rows.get_operations():
            scope, timing = PartitionScope.HELD_OUT, " for evaluation"
        elif (
            provenance.main_holdout
            and operation not in provenance.main_holdout.held_out_rows.get_operations()
        ):
            scope, timing = PartitionScope.TRAINING, " for training"
        entry = StepEntry(
            descriptions.format_resampling_name(operation),
            descriptions.describe_resampling_action(operation) + timing,
            locator.locate_site(operation.site) if operation.site else None,
            locator.get_findings_at([operation.site], *_RESAMPLING_RULES),
        )
        yield PreprocessingEntry(operation.sequence_number, scope, entry)


def _find_stateless_step_findings(provenance: ModelProvenance, locator: SiteLocator) -> list[Finding]:
    sites: list[Site | None] = [
        operation.site
        for holdout in provenance.holdouts
        for operation in holdout.held_out_rows.get_operations()
    ]
    for data in [provenance.fit.features] if provenance.fit else provenance.holdouts[0].inputs[:1]:
        sites += [data.column_selection_site, *(lineage.creation_site for lineage in data.columns.lineages)]
        sites += (mark.site for mark in data.lineage.marks if isinstance(mark, LookAheadMark | RowNumberMark))
    fit_sites = [fit.site for fit in provenance.fits] or [provenance.holdouts[0].site]
    traced = locator.get_findings_traced_through(
        (site for site in fit_sites if not site.caller), *_STATELESS_STEP_LABELS
    )
    return sorted({*locator.get_findings_at(sites, *_STATELESS_STEP_LABELS), *traced})


def build_split_entry(holdout: Holdout, locator: SiteLocator) -> StepEntry:
    sites = [holdout.site, holdout.split.splitter_site if holdout.split else None]
    findings = locator.get_findings_at(sites, *_SPLIT_RULES)
    return StepEntry(
        descriptions.format_split_name(holdout),
        descriptions.describe_split(holdout),
        locator.locate_site(holdout.site),
        findings,
    )


def build_fit_entry(provenance: ModelProvenance, fit: FitEvent, locator: SiteLocator) -> StepEntry:
    fitted_rows = [
        data.rows for item in provenance.fits for data in (item.features, *item.early_stopping_data)
    ]
    uses_only_training_rows = bool(provenance.holdouts) and all(
        is_row_subset(rows, holdout.training_rows) for rows in fitted_rows for holdout in provenance.holdouts
    )
    keeps_weights = any(item.context.loops for item in provenance.fits) or len(provenance.fits) > 1
    is_exempt = fit.is_per_fold or (
        uses_only_training_rows and not keeps_weights and fit.site.caller is not None
    )
    findings = (
        () if is_exempt else locator.get_findings_at((item.site for item in provenance.fits), *_FIT_RULES)
    )
    return StepEntry(
        format_name(fit.name, "the model"),
        descriptions.describe_model(fit),
        locator.locate_site(fit.site),
        findings,
    )


def build_unscored_entries(provenance: ModelProvenance, locator: SiteLocator) -> list[StepEntry]:
    return [
        StepEntry(
            "not evaluated",
            f"predicts on {format_name(prediction.features, 'some rows')}",
            locator.locate_site(prediction.site),
            locator.get_findings_at([prediction.site], *_PREDICTION_RULES),
        )
        for prediction in provenance.unscored_predictions
    ]


def group_evaluations(
    provenance: ModelProvenance, fit: FitEvent, locator: SiteLocator
) -> list[EvaluationGroup]:
    """Group the evaluations of `fit` by rows: held-out sets, then search folds, then the training set."""
    by_rows: dict[str, list[Evaluation]] = defaultdict(list)
    for evaluation in provenance.evaluations:
        by_rows[descriptions.describe_evaluated_rows(evaluation, fit, provenance.holdouts)].append(evaluation)
    entries = []
    for name, evaluations in by_rows.items():
        sites = [
            site
            for evaluation in evaluations
            for site in (evaluation.site, *(item.site for item in evaluation.predictions))
        ]
        usages = {
            usage for evaluation in evaluations for usage in provenance.test_set_usage.get(evaluation, ())
        }
        reuse = tuple(sorted({finding for usage in usages for finding in usage.findings}))
        locations = set(locator.locate_sites(sites))
        findings = (
            *locator.get_findings_at(sites, *_EVALUATION_RULES),
            *(item for item in reuse if item.location in locations),
        )
        entries.append(EvaluationGroup(evaluations[0].rows, name, evaluations, findings, reuse))
    if provenance.search_provenance and provenance.search_provenance.evaluations:
        entries.insert(
            0,
            EvaluationGroup(
                provenance.search_provenance.evaluations[0].rows,
                "the search's own folds",
                provenance.search_provenance.evaluations,
            ),
        )
    return sorted(entries, key=lambda group: is_row_subset(group.rows, fit.features.rows))


def list_metrics(evaluations: Iterable[Evaluation]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(evaluation.metric.name for evaluation in evaluations))
