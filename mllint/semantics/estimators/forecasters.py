"""Models that take a series or a formula in place of features and labels."""

from mllint.domain.calls import LibraryCall
from mllint.domain.values import (
    HandlerResult,
    Value,
    to_equality_key,
)
from mllint.semantics.coercion import to_data, to_data_or_unknown
from mllint.semantics.estimators.models import Model
from mllint.semantics.estimators.specifications import EstimatorKind


class Forecaster(Model):
    """A statsmodels model or a forecaster.

    statsmodels takes its data in the constructor. A forecaster predicts rows that are not in its input.
    """

    items: tuple[Value, ...] = ()  # Prophet's regressors

    def call_method(self, call: LibraryCall) -> HandlerResult:
        if call.name == "add_regressor":
            call.execution_context.heap.set_field(self, "items", (*self.items, call.get_argument(0, "name")))
            return self
        if call.name in ("fit", "fit_regularized"):
            data_arguments = [
                *self.arguments,
                *(self.params[key] for key in ("endog", "exog") if key in self.params),
            ]
            if self.kind is EstimatorKind.INFERENCE:
                table = self.params.get("data", data_arguments[1] if len(data_arguments) > 1 else None)
                labels = to_data(data_arguments[0], call) if data_arguments else None
                features = to_data_or_unknown(table, call)
                self.record_fit(features if labels else features.widen_data(), labels, call)
            else:
                series = to_data_or_unknown(
                    data_arguments[0]
                    if data_arguments and to_data(data_arguments[0], call)
                    else call.get_argument(0, "y", "df"),
                    call,
                )
                if self.items:
                    inputs = series.with_columns(
                        series.columns.select_columns(map(to_equality_key, self.items))
                    )
                    self.record_fit(inputs, series.with_columns(series.columns.select_columns("y")), call)
                else:
                    self.record_fit(series.widen_data(), None, call)
            return self.copy_estimator()
        if self.kind is EstimatorKind.FORECASTER and call.name in (
            "predict",
            "forecast",
            "get_forecast",
            "get_prediction",
        ):
            return self.record_prediction(call.execution_context.create_data("the forecast", call.site), call)
        return super().call_method(call)
