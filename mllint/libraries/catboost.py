"""CatBoost's estimator table. Its native interface is in `semantics.estimators.boosting`."""

from mllint.semantics.estimators.specifications import EstimatorKind, EstimatorTable, create_estimator_specs
from mllint.semantics.registry import register_estimators

CATBOOST: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.CLASSIFIER, "CatBoostClassifier"),
    **create_estimator_specs(EstimatorKind.REGRESSOR, "CatBoost CatBoostRanker CatBoostRegressor"),
}

register_estimators("catboost", CATBOOST)
