"""Darts: `TimeSeries`, its chronological splits, its scaler and its forecasters."""

from mllint.domain.calls import LibraryCall
from mllint.domain.data import AbstractData, ContainerKind, TimeEvidence
from mllint.domain.values import UNKNOWN, ExternalName, HandlerResult, Value, to_equality_key
from mllint.semantics.coercion import to_column_names, to_data, to_reference_sequence
from mllint.semantics.estimators.forecasters import Forecaster
from mllint.semantics.estimators.specifications import EstimatorKind, create_estimator_specs
from mllint.semantics.estimators.splitting import record_split
from mllint.semantics.registry import (
    CONSTRUCTORS,
    register_data_method,
    register_estimators,
    register_function,
)
from mllint.semantics.tabular.row_filters import select_time_range
from mllint.semantics.tabular.time_series import with_time_order


@register_function("darts", "from_dataframe from_series")
def _handle_time_series(call: LibraryCall) -> HandlerResult:
    data = to_data(call.get_argument(0, "df", "pd_series"), call)
    if data is None:
        return UNKNOWN
    if names := to_column_names(call.get_argument(2, "value_cols")):
        data = data.with_columns(data.columns.select_columns(names))
    return with_time_order(data, call, TimeEvidence.TIME_INDEX).replace(container_kind=ContainerKind.ARRAY)


@register_data_method("split_before split_after")
def _handle_split(data: AbstractData, call: LibraryCall) -> Value:
    split_point = to_equality_key(call.get_argument(0, "split_point"))
    _, (partitions,) = record_split(call, call.name, [data], split_point, is_shuffled=False, seed=None)
    return to_reference_sequence(*partitions)


class DartsForecaster(Forecaster):
    def call_method(self, call: LibraryCall) -> HandlerResult:
        if call.name == "fit":
            call = call.derive_call(call.name, [call.get_argument(0, "series")], {})
        return super().call_method(call)


def _construct_model(source: ExternalName, call: LibraryCall) -> Value:
    name = source.simple_name
    is_forecaster = name[:1].isupper() and not name.endswith("Filter")
    if source.qualified_name.startswith("darts.models.") and is_forecaster and not name.startswith("Naive"):
        return DartsForecaster(name, EstimatorKind.FORECASTER, call)
    return None


register_data_method("drop_after drop_before slice_n_points_after slice_n_points_before")(select_time_range)
CONSTRUCTORS["darts"] = _construct_model
register_estimators("darts", create_estimator_specs(EstimatorKind.SCALER, "Scaler"))
