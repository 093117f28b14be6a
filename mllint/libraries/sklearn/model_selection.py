"""The cross-validation functions of scikit-learn, and its splitters with those of iterstrat."""

from mllint.domain.calls import LibraryCall
from mllint.domain.columns import ColumnMap
from mllint.domain.data import ContainerKind
from mllint.domain.lineage import UNKNOWN_DEPENDENCY, Lineage
from mllint.domain.values import UNKNOWN, HandlerResult
from mllint.semantics.coercion import to_data, to_data_or_unknown
from mllint.semantics.estimators.cross_validation import run_cross_validation
from mllint.semantics.estimators.specifications import SplitterSpec
from mllint.semantics.registry import register_function, register_splitters

SPLITTER_SPECS: dict[str, SplitterSpec] = {
    # scikit-learn
    "KFold": SplitterSpec(False, has_shuffle_parameter=True, is_k_fold=True),
    "StratifiedKFold": SplitterSpec(False, has_shuffle_parameter=True, is_k_fold=True, is_stratified=True),
    # Group k-fold splitters assign whole groups to folds, so a fold is not a contiguous range.
    "GroupKFold": SplitterSpec(False, has_shuffle_parameter=True, is_grouped=True),
    "StratifiedGroupKFold": SplitterSpec(
        False, has_shuffle_parameter=True, is_stratified=True, is_grouped=True
    ),
    "RepeatedKFold": SplitterSpec(True),
    "RepeatedStratifiedKFold": SplitterSpec(True, is_stratified=True),
    "ShuffleSplit": SplitterSpec(True, default_split_count=10),
    "StratifiedShuffleSplit": SplitterSpec(True, default_split_count=10, is_stratified=True),
    "GroupShuffleSplit": SplitterSpec(True, is_grouped=True),
    "TimeSeriesSplit": SplitterSpec(False, is_chronological=True),
    "LeaveOneOut": SplitterSpec(False, default_split_count=None),
    "LeavePOut": SplitterSpec(False, default_split_count=None),
    "LeaveOneGroupOut": SplitterSpec(False, default_split_count=None, is_grouped=True),
    "LeavePGroupsOut": SplitterSpec(False, default_split_count=None, is_grouped=True),
    "PredefinedSplit": SplitterSpec(False, default_split_count=None),
    # iterative-stratification
    "MultilabelStratifiedKFold": SplitterSpec(
        False, has_shuffle_parameter=True, default_split_count=3, is_stratified=True
    ),
    "RepeatedMultilabelStratifiedKFold": SplitterSpec(True, is_stratified=True),
    "MultilabelStratifiedShuffleSplit": SplitterSpec(True, default_split_count=10, is_stratified=True),
}


@register_function("sklearn", "cross_val_score cross_validate cross_val_predict")
@register_function("sklearn", "learning_curve validation_curve permutation_test_score")
def _handle_cross_validation(call: LibraryCall) -> HandlerResult:
    features, labels = (
        to_data_or_unknown(call.get_argument(1, "X"), call),
        to_data(call.get_argument(2, "y"), call),
    )
    cv = call.get_argument(None, "cv", default=UNKNOWN if "**" in call.kwargs else None)
    _, score = run_cross_validation(call.get_argument(0, "estimator"), features, labels, cv, call)
    if not call.name.startswith("cross_"):
        return UNKNOWN  # a tuple that also holds training or permuted scores
    if call.name != "cross_val_predict":
        return score
    # Each prediction is out-of-fold: its model was not trained on that row.
    lineage = Lineage(direct_dependencies=frozenset({UNKNOWN_DEPENDENCY}))
    return features.with_columns(ColumnMap.from_single_column(None, lineage)).replace(
        container_kind=ContainerKind.ARRAY
    )


register_splitters(SPLITTER_SPECS)
