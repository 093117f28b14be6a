"""PyCaret: the hold-out split that `setup` makes for classification and regression."""

from mllint.domain.calls import LibraryCall
from mllint.domain.values import UNKNOWN, Value, to_equality_key
from mllint.semantics.coercion import to_column_names, to_data
from mllint.semantics.estimators.splitting import record_split
from mllint.semantics.registry import register_function


@register_function("pycaret", "setup")
def _handle_setup(call: LibraryCall) -> Value:
    data = to_data(call.get_argument(0, "data"), call)
    target = call.get_argument(None, "target")
    # Clustering has no `target`, and `test_data` replaces the split.
    if not data or not data.rows or not isinstance(target, str) or call.get_argument(None, "test_data"):
        return UNKNOWN
    ignored_names = to_column_names(call.get_argument(None, "ignore_features")) or []
    features = data.columns.drop_columns([target, *ignored_names])
    if "ignore_features" in call.kwargs and not ignored_names:
        features = features.widen_columns()
    split, _ = record_split(
        call,
        call.name,
        [data.with_columns(features), data.with_columns(data.columns.select_columns([target]))],
        to_equality_key(call.get_argument(None, "train_size")),
        call.get_boolean_argument("data_split_shuffle", True),
        call.get_argument(None, "session_id"),
    )
    # It is the default for classification.
    split.is_stratified = call.get_boolean_argument("data_split_stratify", True) is not False
    return UNKNOWN
