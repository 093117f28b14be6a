"""SciPy: power transforms, filters and correlation tests."""

from mllint.domain.calls import LibraryCall
from mllint.domain.data import AbstractData
from mllint.domain.events import LearnedStateKind, PredictionEvent
from mllint.domain.values import UNKNOWN, HandlerResult, SequenceValue, Value
from mllint.semantics.coercion import collect_data, to_data, wrap_data
from mllint.semantics.estimators.base import fit_transform_argument
from mllint.semantics.estimators.scoring import record_evaluation
from mllint.semantics.estimators.specifications import EstimatorKind
from mllint.semantics.registry import register_data_method, register_function
from mllint.semantics.tabular.aggregation import create_learned_state, summarize_columns
from mllint.semantics.tabular.time_series import apply_row_offsets

# The position of the signal parameter of each filter that reads later samples.
_FILTER_INPUT_POSITIONS = {
    "savgol_filter": 0,
    "gaussian_filter1d": 0,
    "uniform_filter1d": 0,
    "sosfiltfilt": 1,
    "filtfilt": 2,
}


@register_function("scipy", "boxcox yeojohnson")
def _handle_power_transform(call: LibraryCall) -> Value:
    if call.get_argument(1, "lmbda") is not None:
        return call.get_argument(0, "x")
    return SequenceValue((wrap_data(fit_transform_argument(call.name, EstimatorKind.SCALER, call)), UNKNOWN))


@register_function("scipy", " ".join(_FILTER_INPUT_POSITIONS))
def _handle_non_causal_filter(call: LibraryCall) -> HandlerResult:
    data = to_data(call.get_argument(_FILTER_INPUT_POSITIONS[call.name], "x", "input"), call)
    if data is None:
        return UNKNOWN
    # The default axis is the last one, and a nonzero `origin` can make the window trailing.
    is_along_rows = data.columns.single_lineage is not None or call.get_argument(None, "axis") == 0
    if not is_along_rows or call.get_argument(None, "origin", default=0) != 0:
        return data.widen_data()
    return apply_row_offsets(data, -1, 1, call, None, needs_forecast=True)


@register_data_method("corr corrwith corrcoef")
def _handle_correlation(data: AbstractData, call: LibraryCall) -> HandlerResult:
    if not data.rows:
        return data
    other = to_data(call.get_argument(0, "other", "y"), call)
    if other and (
        next(data.iter_marks(PredictionEvent), None) or next(other.iter_marks(PredictionEvent), None)
    ):
        return record_evaluation(call, "correlation", data, other)
    return summarize_columns(other or data, create_learned_state(data, call, LearnedStateKind.CORRELATION))


@register_function("scipy", "pearsonr spearmanr kendalltau pointbiserialr")
def _handle_correlation_test(call: LibraryCall) -> HandlerResult:
    parts = collect_data(call.args[:2], call)
    return (
        _handle_correlation(parts[0], call.derive_call(call.name, call.args[1:]))
        if len(parts) == 2
        else UNKNOWN
    )
