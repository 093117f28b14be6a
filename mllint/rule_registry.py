"""The rules: their public IDs and names, their precedence, and their pages."""

from enum import StrEnum
from typing import Literal, NamedTuple
lazy from pathlib import Path

RULE_PREFIX = "ML"
ANALYSIS_PREFIX = "ML0"  # the rules about the analysis itself
PREPROCESSING_PREFIX = "ML1"


class RuleId(StrEnum):
    """A member's name, in lower case and with hyphens, is the public name of its rule."""

    CANNOT_PARSE = "ML001"
    ANALYSIS_LIMIT = "ML002"
    UNUSED_SUPPRESSION = "ML003"
    UNTRACKED_DATA = "ML004"
    FIT_BEFORE_SPLIT = "ML101"
    LABELS_BEFORE_SPLIT = "ML102"
    OVERSAMPLE_BEFORE_SPLIT = "ML103"
    STATISTIC_BEFORE_SPLIT = "ML104"
    FIT_OUTSIDE_CV = "ML105"
    REFIT_ON_TEST = "ML106"
    RESAMPLED_TEST = "ML107"
    ENCODE_BEFORE_SPLIT = "ML108"
    FIT_BEFORE_INNER_SPLIT = "ML109"
    AUGMENTED_TEST = "ML110"
    IN_SAMPLE_TARGET_ENCODING = "ML111"
    FUTURE_FEATURE = "ML201"
    SHUFFLED_TIME_SPLIT = "ML202"
    MISSING_GAP = "ML203"
    UNSHUFFLED_SORTED_FOLDS = "ML301"
    GROUP_SPLIT_BY_ROW = "ML302"
    TRAIN_TEST_OVERLAP = "ML303"
    SCORED_ON_TRAIN_ONLY = "ML304"
    SPLIT_UNPACKED_WRONG = "ML305"
    UNSTRATIFIED_SPLIT = "ML306"
    UNSEEDED_SPLIT = "ML307"
    SPATIAL_SPLIT_BY_ROW = "ML308"
    MISALIGNED_SCORING = "ML309"
    TARGET_IN_FEATURES = "ML401"
    TARGET_DERIVED_FEATURE = "ML402"
    ID_FEATURE = "ML403"
    FEATURE_MISMATCH = "ML404"
    TRANSFORM_MISMATCH = "ML405"
    TEST_SET_REUSED = "ML501"
    SELECTED_ON_TEST = "ML502"
    EARLY_STOPPING_ON_TEST = "ML503"
    SEARCH_SCORE_AS_RESULT = "ML504"
    ACCURACY_ON_IMBALANCED = "ML505"
    NO_BASELINE = "ML506"
    SELECTED_ON_REPORTED_FOLD = "ML507"


class Rule(NamedTuple):
    id: str
    name: str
    level: Literal["error", "warning"]
    is_opt_in: bool
    summary: str


def _create_rule(rule_id: RuleId, level: Literal["error", "warning"], is_opt_in: bool, summary: str) -> Rule:
    return Rule(rule_id.value, rule_id.name.lower().replace("_", "-"), level, is_opt_in, summary)


def _create_error_rule(rule_id: RuleId, summary: str) -> Rule:
    return _create_rule(rule_id, "error", False, summary)


def _create_warning_rule(rule_id: RuleId, summary: str) -> Rule:
    return _create_rule(rule_id, "warning", False, summary)


def _create_opt_in_rule(rule_id: RuleId, summary: str) -> Rule:
    return _create_rule(rule_id, "warning", True, summary)


RULES: dict[str, Rule] = {
    rule.id: rule
    for rule in (
        _create_error_rule(RuleId.CANNOT_PARSE, "A file or cell could not be read or parsed."),
        _create_warning_rule(
            RuleId.ANALYSIS_LIMIT, "An analysis limit was exceeded, so part of a file was not analysed."
        ),
        _create_opt_in_rule(RuleId.UNUSED_SUPPRESSION, "A noqa comment for an ML rule suppresses nothing."),
        _create_opt_in_rule(
            RuleId.UNTRACKED_DATA, "The analysis lost track of the data between its source and a score."
        ),
        _create_warning_rule(
            RuleId.FIT_BEFORE_SPLIT, "A preprocessing step is fitted on data that includes the held-out set."
        ),
        _create_error_rule(
            RuleId.LABELS_BEFORE_SPLIT, "A preprocessing step uses the labels of the held-out set."
        ),
        _create_error_rule(
            RuleId.OVERSAMPLE_BEFORE_SPLIT, "Data is oversampled or augmented before the split."
        ),
        _create_warning_rule(
            RuleId.STATISTIC_BEFORE_SPLIT,
            "The features use a statistic of data that includes the held-out set.",
        ),
        _create_warning_rule(
            RuleId.FIT_OUTSIDE_CV, "A preprocessing step is fitted once on all cross-validation folds."
        ),
        _create_error_rule(RuleId.REFIT_ON_TEST, "A preprocessing step is fitted on the held-out set alone."),
        _create_warning_rule(
            RuleId.RESAMPLED_TEST, "Resampling changes the class balance of the held-out set."
        ),
        _create_opt_in_rule(
            RuleId.ENCODE_BEFORE_SPLIT, "An encoder learns categories from the held-out set."
        ),
        _create_opt_in_rule(
            RuleId.FIT_BEFORE_INNER_SPLIT,
            "A preprocessing step is fitted on the validation set, but not the test set.",
        ),
        _create_warning_rule(
            RuleId.AUGMENTED_TEST, "The held-out set is evaluated through a random transform."
        ),
        _create_opt_in_rule(
            RuleId.IN_SAMPLE_TARGET_ENCODING,
            "Label means are mapped onto the rows that they were computed from.",
        ),
        _create_error_rule(RuleId.FUTURE_FEATURE, "A feature uses values from later rows."),
        _create_error_rule(RuleId.SHUFFLED_TIME_SPLIT, "Time-ordered rows are split at random."),
        _create_warning_rule(
            RuleId.MISSING_GAP, "The last training labels are computed from the test period."
        ),
        _create_warning_rule(RuleId.UNSHUFFLED_SORTED_FOLDS, "Sorted rows are split without shuffling."),
        _create_warning_rule(
            RuleId.GROUP_SPLIT_BY_ROW, "Rows of one group can be in both the training and held-out sets."
        ),
        _create_error_rule(RuleId.TRAIN_TEST_OVERLAP, "The training set overlaps the held-out set."),
        _create_warning_rule(RuleId.SCORED_ON_TRAIN_ONLY, "A model is evaluated only on its training set."),
        _create_error_rule(
            RuleId.SPLIT_UNPACKED_WRONG, "The results of a split are unpacked in the wrong order."
        ),
        _create_opt_in_rule(RuleId.UNSTRATIFIED_SPLIT, "Imbalanced classes are split without stratifying."),
        _create_opt_in_rule(RuleId.UNSEEDED_SPLIT, "A random split has no seed."),
        _create_opt_in_rule(
            RuleId.SPATIAL_SPLIT_BY_ROW, "Coordinates are features and rows are split at random."
        ),
        _create_error_rule(
            RuleId.MISALIGNED_SCORING, "Predictions and labels come from different rows or orders."
        ),
        _create_error_rule(RuleId.TARGET_IN_FEATURES, "The label column is still among the features."),
        _create_error_rule(
            RuleId.TARGET_DERIVED_FEATURE,
            "A feature is derived from the label, or the label from the features.",
        ),
        _create_warning_rule(RuleId.ID_FEATURE, "A row number or record ID is a feature."),
        _create_error_rule(
            RuleId.FEATURE_MISMATCH, "The feature columns differ between training and prediction."
        ),
        _create_error_rule(
            RuleId.TRANSFORM_MISMATCH,
            "A preprocessing step is applied in training or in prediction, but not both.",
        ),
        _create_warning_rule(RuleId.TEST_SET_REUSED, "Several models are evaluated on the same test set."),
        _create_error_rule(
            RuleId.SELECTED_ON_TEST, "A model or hyperparameter is selected by its test score."
        ),
        _create_error_rule(
            RuleId.EARLY_STOPPING_ON_TEST, "The test set is used for early stopping and then for evaluation."
        ),
        _create_opt_in_rule(
            RuleId.SEARCH_SCORE_AS_RESULT, "A search's best score is the only estimate reported."
        ),
        _create_opt_in_rule(
            RuleId.ACCURACY_ON_IMBALANCED, "Accuracy is the only metric on imbalanced classes."
        ),
        _create_opt_in_rule(RuleId.NO_BASELINE, "A model is evaluated without a trivial baseline."),
        _create_opt_in_rule(
            RuleId.SELECTED_ON_REPORTED_FOLD,
            "Each fold selects its epoch on the rows whose score is reported.",
        ),
    )
}


class Precedence(NamedTuple):
    """The rules whose findings supersede a finding of another rule."""

    at_same_location: tuple[RuleId, ...] = ()
    for_same_test_set: tuple[RuleId, ...] = ()


_HELD_OUT_FITS = (RuleId.LABELS_BEFORE_SPLIT, RuleId.REFIT_ON_TEST)
_OUTER_SPLIT_FITS = (*_HELD_OUT_FITS, RuleId.FIT_BEFORE_SPLIT, RuleId.STATISTIC_BEFORE_SPLIT)

# Most specific first. Within one program, a step gets only the first of these rules that applies to it.
# The values decide between the findings of several programs that share a file.
RULE_PRECEDENCE: dict[str, Precedence] = {
    RuleId.LABELS_BEFORE_SPLIT: Precedence(),
    RuleId.REFIT_ON_TEST: Precedence((RuleId.LABELS_BEFORE_SPLIT,)),
    RuleId.FIT_BEFORE_SPLIT: Precedence(_HELD_OUT_FITS),
    RuleId.STATISTIC_BEFORE_SPLIT: Precedence(_HELD_OUT_FITS),
    RuleId.FIT_OUTSIDE_CV: Precedence(_OUTER_SPLIT_FITS),
    RuleId.FIT_BEFORE_INNER_SPLIT: Precedence((*_OUTER_SPLIT_FITS, RuleId.FIT_OUTSIDE_CV)),
    RuleId.ENCODE_BEFORE_SPLIT: Precedence(),
    RuleId.TEST_SET_REUSED: Precedence(
        (RuleId.SELECTED_ON_TEST,), for_same_test_set=(RuleId.SELECTED_ON_TEST, RuleId.EARLY_STOPPING_ON_TEST)
    ),
}


# A later stage that evaluates the model on a test set clears these, or turns them into ML109.
RULES_CLEARED_BY_EVALUATION = frozenset(
    (
        RuleId.SCORED_ON_TRAIN_ONLY,
        RuleId.TEST_SET_REUSED,
        RuleId.SELECTED_ON_TEST,
        RuleId.EARLY_STOPPING_ON_TEST,
    )
)
RULES_DEMOTED_BY_EVALUATION = frozenset(
    (RuleId.FIT_BEFORE_SPLIT, RuleId.STATISTIC_BEFORE_SPLIT, RuleId.FIT_OUTSIDE_CV)
)


def get_precedence(rule_id: str) -> Precedence:
    return RULE_PRECEDENCE.get(rule_id, Precedence())


def get_rank(rule_id: RuleId) -> int:
    """Return the index of `rule_id` in `RULE_PRECEDENCE`."""
    return list(RULE_PRECEDENCE).index(rule_id)


def read_rule_page(rule_id: str) -> str:
    """Return a rule's Markdown page. An unknown ID raises `KeyError`."""
    package = Path(__file__).resolve().parent
    # A wheel carries the pages inside the package; a checkout or editable install has them beside it.
    page_directory = package / "pages" if (package / "pages").is_dir() else package.parent / "rules"
    return (page_directory / f"{RULES[rule_id].id}.md").read_text(encoding="utf-8")
