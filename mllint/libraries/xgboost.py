"""XGBoost's estimator table. Its native interface is in `semantics.estimators.boosting`."""

from mllint.semantics.estimators.specifications import EstimatorKind, EstimatorTable, create_estimator_specs
from mllint.semantics.registry import register_estimators

XGBOOST: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.CLASSIFIER, "XGBClassifier XGBRFClassifier"),
    **create_estimator_specs(EstimatorKind.REGRESSOR, "XGBModel XGBRFRegressor XGBRanker XGBRegressor"),
}

register_estimators("xgboost", XGBOOST)
