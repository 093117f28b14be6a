"""LightGBM's estimator table. Its native interface is in `semantics.estimators.boosting`."""

from mllint.semantics.estimators.specifications import EstimatorKind, EstimatorTable, create_estimator_specs
from mllint.semantics.registry import register_estimators

LIGHTGBM: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.CLASSIFIER, "LGBMClassifier"),
    **create_estimator_specs(EstimatorKind.REGRESSOR, "LGBMModel LGBMRanker LGBMRegressor"),
}

register_estimators("lightgbm", LIGHTGBM)
