"""Maps each rule to its rewrites, in priority order. A rewrite returns the title of its fix."""

from collections.abc import Callable, Mapping

from mllint.fixes.analysis.learned_state import require_consistent_state
from mllint.fixes.edit_builder import EditBuilder
from mllint.fixes.rewrites import (
    column_preprocessing,
    holdout_imputation,
    holdout_refit,
    holdout_statistics,
    label_removal,
    manual_oversampling,
    per_split_preprocessing,
    pipeline_wrapping,
    positional_split,
    resampling,
    split_first,
    split_indices,
    splitter_arguments,
    unpacking_order,
)
from mllint.rule_registry import RuleId

type RewritesByRule = Mapping[str, tuple[Callable[[EditBuilder], str], ...]]

_PREPROCESSING_REWRITES = (
    split_first.move_fit_after_split,
    column_preprocessing.preprocess_columns_after_split,
    split_first.move_split_before_fit,
    split_first.move_fit_and_uses_after_split,
    split_first.fit_without_concatenated_rows,
    positional_split.fit_on_training_slice,
    pipeline_wrapping.wrap_in_pipeline,
    per_split_preprocessing.fit_after_each_split,
    per_split_preprocessing.preprocess_columns_after_each_split,
)

_PRIMARY_REWRITES: RewritesByRule = {
    RuleId.FIT_BEFORE_SPLIT: _PREPROCESSING_REWRITES,
    RuleId.LABELS_BEFORE_SPLIT: _PREPROCESSING_REWRITES,
    RuleId.OVERSAMPLE_BEFORE_SPLIT: (
        resampling.resample_after_split,
        manual_oversampling.oversample_after_split,
        pipeline_wrapping.wrap_in_pipeline,
    ),
    RuleId.STATISTIC_BEFORE_SPLIT: _PREPROCESSING_REWRITES,
    RuleId.FIT_OUTSIDE_CV: (
        pipeline_wrapping.wrap_in_pipeline,
        split_first.move_fit_after_split,
        per_split_preprocessing.fit_after_each_split,
        per_split_preprocessing.preprocess_columns_after_each_split,
    ),
    RuleId.REFIT_ON_TEST: (
        holdout_refit.transform_with_training_fit,
        holdout_statistics.reuse_training_statistics,
        holdout_imputation.impute_from_training_rows,
    ),
    RuleId.SHUFFLED_TIME_SPLIT: (splitter_arguments.split_by_time,),
    RuleId.MISSING_GAP: (splitter_arguments.insert_gap,),
    RuleId.UNSHUFFLED_SORTED_FOLDS: (splitter_arguments.fix_fold_order,),
    RuleId.SPLIT_UNPACKED_WRONG: (unpacking_order.reorder_names,),
    RuleId.TARGET_IN_FEATURES: (label_removal.drop_label,),
}

# This rewrite replaces the split with indexing, after which no other fit could move below it.
_FALLBACK_REWRITES: RewritesByRule = {RuleId.FIT_BEFORE_SPLIT: (split_indices.fit_on_training_indices,)}

# Each stage is exhausted on the whole file before the next is tried.
REWRITE_STAGES = (_PRIMARY_REWRITES, _FALLBACK_REWRITES)
REWRITES: RewritesByRule = {
    rule: (*primary, *_FALLBACK_REWRITES.get(rule, ())) for rule, primary in _PRIMARY_REWRITES.items()
}


def apply_rewrite(rewrite: Callable[[EditBuilder], str], builder: EditBuilder) -> str:
    """Record the edits of `rewrite` in `builder`, check the shared preconditions, and return the title."""
    title = rewrite(builder)
    if builder.finding.rule in (
        RuleId.FIT_BEFORE_SPLIT,
        RuleId.LABELS_BEFORE_SPLIT,
        RuleId.STATISTIC_BEFORE_SPLIT,
        RuleId.FIT_OUTSIDE_CV,
        RuleId.REFIT_ON_TEST,
    ):
        require_consistent_state(builder)
    return title
