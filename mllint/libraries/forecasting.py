"""Estimator tables of the forecasting libraries: Prophet, NeuralProphet, pmdarima and sktime."""

from mllint.semantics.estimators.specifications import EstimatorKind, EstimatorTable, create_estimator_specs
from mllint.semantics.registry import register_estimators

PROPHET: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.FORECASTER, "Prophet"),
}

NEURALPROPHET: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.FORECASTER, "NeuralProphet"),
}

PMDARIMA: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.FORECASTER, "ARIMA AutoARIMA"),
}

SKTIME: EstimatorTable = {
    **create_estimator_specs(
        EstimatorKind.STATELESS,
        "DateTimeFeatures FourierFeatures Lag LogTransformer TimeSince WindowSummarizer",
    ),
    **create_estimator_specs(EstimatorKind.SCALER, "BoxCoxTransformer Deseasonalizer Detrender"),
    **create_estimator_specs(
        EstimatorKind.FORECASTER,
        """
        ARIMA AutoARIMA AutoETS ExponentialSmoothing PolynomialTrendForecaster Prophet ThetaForecaster
        TrendForecaster
        """,
    ),
    **create_estimator_specs(EstimatorKind.BASELINE, "NaiveForecaster"),
}

register_estimators("fbprophet prophet", PROPHET)
register_estimators("neuralprophet", NEURALPROPHET)
register_estimators("pmdarima", PMDARIMA)
register_estimators("sktime", SKTIME)
