"""statsmodels: its estimator table and `add_constant`."""

from mllint.domain.calls import LibraryCall
from mllint.domain.values import UNKNOWN, HandlerResult
from mllint.semantics.coercion import to_data
from mllint.semantics.estimators.specifications import EstimatorKind, EstimatorTable, create_estimator_specs
from mllint.semantics.registry import register_estimators, register_function

STATSMODELS: EstimatorTable = {
    **create_estimator_specs(
        EstimatorKind.INFERENCE,
        """
        GEE GLM GLS GLSAR GeneralizedPoisson Logit MNLogit MixedLM NegativeBinomial OLS OrderedModel PHReg
        Poisson Probit QuantReg RLM RecursiveLS RollingOLS RollingWLS WLS ZeroInflatedPoisson
        """,
    ),
    **create_estimator_specs(
        EstimatorKind.FORECASTER,
        """
        AR ARDL ARIMA ARMA AutoReg DynamicFactor ETSModel ExponentialSmoothing Holt MarkovAutoregression
        SARIMAX STLForecast SimpleExpSmoothing ThetaModel UnobservedComponents VAR VARMAX VECM
        """,
    ),
}


@register_function("statsmodels", "add_constant")
def _handle_add_constant(call: LibraryCall) -> HandlerResult:
    data = to_data(call.get_argument(0, "data"), call)
    return data.with_columns(data.columns.to_inexact()) if data else UNKNOWN


register_estimators("statsmodels", STATSMODELS)
