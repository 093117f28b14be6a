"""Feature-engine: its estimator table and its wrapper for scikit-learn transformers."""

from mllint.domain.calls import LibraryCall
from mllint.domain.values import Value
from mllint.semantics.estimators.specifications import (
    EstimatorKind,
    EstimatorSpec,
    EstimatorTable,
    create_estimator_specs,
)
from mllint.semantics.registry import register_estimators, register_function

FEATURE_ENGINE: EstimatorTable = {
    **create_estimator_specs(
        EstimatorKind.STATELESS,
        """
        AddMissingIndicator ArbitraryDiscretiser ArbitraryNumberImputer ArbitraryOutlierCapper
        ArcsinTransformer CombineWithReferenceFeature DatetimeFeatures DatetimeSubtraction DropFeatures
        DropMissingData ExpandingWindowFeatures LagFeatures LogCpTransformer LogTransformer MatchVariables
        MathFeatures MathematicalCombination PowerTransformer ReciprocalTransformer RelativeFeatures
        WindowFeatures
        """,
    ),
    # These learn from the rows, but too little to report: they group rare categories, drop
    # redundant features, filter rows or infer a cyclical feature's period from its maximum.
    **create_estimator_specs(
        EstimatorKind.STATELESS,
        """
        CyclicalFeatures CyclicalTransformer DropCorrelatedFeatures DropDuplicateFeatures OutlierTrimmer
        RareLabelCategoricalEncoder RareLabelEncoder SmartCorrelatedSelection
        """,
    ),
    "CategoricalImputer": EstimatorSpec(
        EstimatorKind.STATELESS, stateful_argument=("imputation_method", "frequent"), argument_position=0
    ),
    **create_estimator_specs(
        EstimatorKind.SCALER,
        """
        BoxCoxTransformer CountFrequencyCategoricalEncoder CountFrequencyEncoder EqualFrequencyDiscretiser
        EqualWidthDiscretiser GeometricWidthDiscretiser MeanNormalizationScaler YeoJohnsonTransformer
        """,
    ),
    **create_estimator_specs(
        EstimatorKind.IMPUTER, "EndTailImputer MeanMedianImputer RandomSampleImputer Winsorizer"
    ),
    **create_estimator_specs(EstimatorKind.FEATURE_FILTER, "DropConstantFeatures DropHighPSIFeatures"),
    **create_estimator_specs(
        EstimatorKind.CATEGORY_ENCODER,
        "MatchCategories OneHotCategoricalEncoder OneHotEncoder StringSimilarityEncoder",
    ),
    # By default it ranks the categories by their mean label. Only `arbitrary` ignores labels.
    "OrdinalEncoder": EstimatorSpec(
        EstimatorKind.TARGET_ENCODER, stateless_argument=("encoding_method", "arbitrary"), argument_position=0
    ),
    **create_estimator_specs(
        EstimatorKind.TARGET_ENCODER,
        """
        DecisionTreeDiscretiser DecisionTreeEncoder MeanCategoricalEncoder MeanEncoder PRatioEncoder
        WoEEncoder WoERatioCategoricalEncoder
        """,
    ),
    **create_estimator_specs(
        EstimatorKind.SUPERVISED_SELECTOR,
        """
        MRMR ProbeFeatureSelection RecursiveFeatureAddition RecursiveFeatureElimination
        SelectByInformationValue SelectByShuffling SelectBySingleFeaturePerformance
        SelectByTargetMeanPerformance
        """,
    ),
    **create_estimator_specs(EstimatorKind.SUPERVISED_PROJECTION, "DecisionTreeFeatures"),
    **create_estimator_specs(EstimatorKind.PIPELINE, "Pipeline"),
    # Behaves as the wrapped transformer.
    **create_estimator_specs(EstimatorKind.UNKNOWN, "SklearnTransformerWrapper"),
}


@register_function("feature_engine", "SklearnTransformerWrapper")
def _handle_transformer_wrapper(call: LibraryCall) -> Value:
    return call.get_argument(0, "transformer")


register_estimators("feature_engine", FEATURE_ENGINE)
