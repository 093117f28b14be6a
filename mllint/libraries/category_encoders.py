"""The estimator table of category_encoders."""

from mllint.semantics.estimators.specifications import EstimatorKind, EstimatorTable, create_estimator_specs
from mllint.semantics.registry import register_estimators

CATEGORY_ENCODERS: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.STATELESS, "HashingEncoder"),
    **create_estimator_specs(
        EstimatorKind.CATEGORY_ENCODER,
        """
        BackwardDifferenceEncoder BaseNEncoder BinaryEncoder GrayEncoder HelmertEncoder MultiHotEncoder
        OneHotEncoder OrdinalEncoder PolynomialEncoder RankHotEncoder SumEncoder
        """,
    ),
    **create_estimator_specs(EstimatorKind.SCALER, "CountEncoder"),
    **create_estimator_specs(
        EstimatorKind.TARGET_ENCODER,
        """
        CatBoostEncoder CountTargetEncoder GLMMEncoder JamesSteinEncoder LeaveOneOutEncoder MEstimateEncoder
        NestedCVWrapper PolynomialWrapper QuantileEncoder SummaryEncoder TargetEncoder WOEEncoder
        """,
    ),
}

register_estimators("category_encoders", CATEGORY_ENCODERS)
