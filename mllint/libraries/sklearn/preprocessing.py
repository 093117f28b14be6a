"""scikit-learn's functions that scale, resample or score features without an estimator."""

from mllint.domain.calls import LibraryCall
from mllint.domain.data import AbstractData
from mllint.domain.events import LearnedState, LearnedStateKind
from mllint.domain.lineage import Lineage
from mllint.domain.values import UNKNOWN, DataReference, HandlerResult, SequenceValue, Value
from mllint.semantics.coercion import get_items, to_data
from mllint.semantics.estimators.base import fit_transform_argument
from mllint.semantics.estimators.specifications import EstimatorKind
from mllint.semantics.registry import register_function
from mllint.semantics.tabular.ordering import sample_rows


@register_function(
    "sklearn", "scale minmax_scale maxabs_scale robust_scale quantile_transform power_transform"
)
@register_function("scipy", "zscore winsorize")
def _handle_scale(call: LibraryCall) -> HandlerResult:
    axis = call.get_argument({"zscore": 1, "winsorize": 4}.get(call.name), "axis")
    if axis is not None and 0 not in get_items(axis):
        return to_data(call.get_argument(0, "X", "a"), call) or UNKNOWN
    return fit_transform_argument(call.name, EstimatorKind.SCALER, call)


@register_function("sklearn", "normalize")
def _handle_normalize(call: LibraryCall) -> HandlerResult:
    return fit_transform_argument(
        call.name,
        EstimatorKind.SCALER if call.get_argument(None, "axis") == 0 else EstimatorKind.STATELESS,
        call,
    )


@register_function("sklearn", "resample shuffle")
def _handle_sklearn_resample(call: LibraryCall) -> Value:
    seed = call.get_argument(None, "random_state")
    replace = call.get_boolean_argument("replace", True) if call.name == "resample" else False
    parts = [to_data(value, call) for value in call.args]
    if not parts or parts[0] is None:
        return UNKNOWN
    first = sample_rows(parts[0], call, replace, call.get_argument(None, "n_samples"), None, seed)
    operations = [operation for operation in first.rows.get_operations() if operation.site is call.site]
    results = [
        DataReference(data.with_row_operations(*operations).replace(order=first.order)) if data else UNKNOWN
        for data in parts
    ]
    return results[0] if len(results) == 1 else SequenceValue(tuple(results))


@register_function(
    "sklearn", "chi2 f_classif f_regression r_regression mutual_info_classif mutual_info_regression"
)
def _handle_feature_scoring(call: LibraryCall) -> HandlerResult:
    data = to_data(call.get_argument(0, "X"), call)
    if data is None or not data.rows:
        return UNKNOWN
    learned_state = LearnedState(
        call.site,
        call.execution_context.control_context,
        LearnedStateKind.LABELS,
        data.rows,
        call.name,
        data.name,
        is_fitted=True,
    )
    return AbstractData.create_summary(Lineage(marks=frozenset({learned_state})))
