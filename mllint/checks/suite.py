"""Runs the checks on an event log."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from mllint.checks import (
    augmentation,
    fold_selection,
    holdout_selection,
    id_features,
    input_mismatch,
    preprocessing,
    resampling,
    score_reporting,
    scoring,
    split_strategy,
    target_encoding,
    target_leakage,
    temporal,
)
from mllint.checks.diagnostics import Diagnostic
from mllint.checks.holdouts import EventIndex
from mllint.domain.events import EventLog
from mllint.domain.rows import RowSet
from mllint.rule_registry import RuleId

_RULES_BY_CHECK: dict[Callable[[EventIndex], Iterator[Diagnostic]], tuple[RuleId, ...]] = {
    resampling.check_oversample_before_split: (RuleId.OVERSAMPLE_BEFORE_SPLIT,),
    resampling.check_resampled_test_set: (RuleId.RESAMPLED_TEST,),
    temporal.check_future_feature: (RuleId.FUTURE_FEATURE,),
    temporal.check_shuffled_time_split: (RuleId.SHUFFLED_TIME_SPLIT,),
    temporal.check_missing_gap: (RuleId.MISSING_GAP,),
    split_strategy.check_unshuffled_sorted_folds: (RuleId.UNSHUFFLED_SORTED_FOLDS,),
    split_strategy.check_group_split_by_row: (RuleId.GROUP_SPLIT_BY_ROW,),
    scoring.check_train_test_overlap: (RuleId.TRAIN_TEST_OVERLAP,),
    scoring.check_training_only_evaluation: (RuleId.SCORED_ON_TRAIN_ONLY,),
    split_strategy.check_unstratified_split: (RuleId.UNSTRATIFIED_SPLIT,),
    split_strategy.check_unseeded_split: (RuleId.UNSEEDED_SPLIT,),
    split_strategy.check_spatial_split_by_row: (RuleId.SPATIAL_SPLIT_BY_ROW,),
    scoring.check_misaligned_evaluation: (RuleId.MISALIGNED_SCORING,),
    target_leakage.check_target_leakage: (RuleId.TARGET_IN_FEATURES, RuleId.TARGET_DERIVED_FEATURE),
    id_features.check_id_feature: (RuleId.ID_FEATURE,),
    holdout_selection.check_test_set_usage: (
        RuleId.TEST_SET_REUSED,
        RuleId.SELECTED_ON_TEST,
        RuleId.EARLY_STOPPING_ON_TEST,
    ),
    score_reporting.check_search_score_as_result: (RuleId.SEARCH_SCORE_AS_RESULT,),
    score_reporting.check_accuracy_on_imbalanced_data: (RuleId.ACCURACY_ON_IMBALANCED,),
    score_reporting.check_missing_baseline: (RuleId.NO_BASELINE,),
    fold_selection.check_selection_on_reported_fold: (RuleId.SELECTED_ON_REPORTED_FOLD,),
    augmentation.check_augmented_test_set: (RuleId.AUGMENTED_TEST,),
    target_encoding.check_in_sample_target_encoding: (RuleId.IN_SAMPLE_TARGET_ENCODING,),
}


def run_checks(index: EventIndex, rules: frozenset[str]) -> list[Diagnostic]:
    """Return the diagnostics of `rules` for the events in `index`, at most one for each rule and node."""
    event_log = index.event_log
    unpacking_errors = {
        split.key: diagnostic
        for split in event_log.splits
        if (diagnostic := split_strategy.check_split_unpacking(split))
    }
    if unpacking_errors:
        index = EventIndex(_exclude_split_events(event_log, set(unpacking_errors)), index.annotations)
    diagnostics = [*unpacking_errors.values(), *preprocessing.check_preprocessing_leakage(index)]
    refit_nodes = {
        diagnostic.site.node for diagnostic in diagnostics if diagnostic.rule == RuleId.REFIT_ON_TEST
    }
    diagnostics += input_mismatch.check_input_mismatch(index, refit_nodes)
    for check, rule_ids in _RULES_BY_CHECK.items():
        if not rules.isdisjoint(rule_ids):
            diagnostics += check(index)
    unique = {
        (diagnostic.rule, diagnostic.site.node): diagnostic
        for diagnostic in reversed(diagnostics)
        if diagnostic.rule in rules
    }
    return list(reversed(unique.values()))


def _exclude_split_events(event_log: EventLog, splits: set[object]) -> EventLog:
    """Return `event_log` without events on the results of `splits`, since ML305 explains their findings."""

    def is_unaffected(rows: RowSet) -> bool:
        return not any(operation.key in splits for operation in rows.get_operations())

    return replace(
        event_log,
        fits=[fit for fit in event_log.fits if is_unaffected(fit.features.rows)],
        predictions=[
            prediction for prediction in event_log.predictions if is_unaffected(prediction.features.rows)
        ],
        evaluations=[evaluation for evaluation in event_log.evaluations if is_unaffected(evaluation.rows)],
        role_bindings=[binding for binding in event_log.role_bindings if is_unaffected(binding.data.rows)],
        data_escapes=[escape for escape in event_log.data_escapes if is_unaffected(escape.data.rows)],
    )
