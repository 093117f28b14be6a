"""The estimator table of imbalanced-learn."""

from mllint.semantics.estimators.specifications import EstimatorKind, EstimatorTable, create_estimator_specs
from mllint.semantics.registry import register_estimators

IMBLEARN: EstimatorTable = {
    # Synthetic rows are appended to the input, so the output ends with rows of a single class.
    **create_estimator_specs(
        EstimatorKind.OVERSAMPLER,
        """
        ADASYN BorderlineSMOTE KMeansSMOTE RandomOverSampler SMOTE SMOTEENN SMOTEN SMOTENC SMOTETomek
        SVMSMOTE
        """,
        is_output_class_sorted=True,
    ),
    **create_estimator_specs(
        EstimatorKind.UNDERSAMPLER,
        """
        AllKNN ClusterCentroids CondensedNearestNeighbour EditedNearestNeighbours InstanceHardnessThreshold
        NearMiss OneSidedSelection RandomUnderSampler RepeatedEditedNearestNeighbours
        """,
        is_output_class_sorted=True,
    ),
    **create_estimator_specs(EstimatorKind.UNDERSAMPLER, "NeighbourhoodCleaningRule TomekLinks"),
    **create_estimator_specs(
        EstimatorKind.CLASSIFIER,
        "BalancedBaggingClassifier BalancedRandomForestClassifier EasyEnsembleClassifier RUSBoostClassifier",
    ),
    **create_estimator_specs(EstimatorKind.PIPELINE, "Pipeline"),
    # The user's function decides whether rows are added or removed.
    **create_estimator_specs(EstimatorKind.UNKNOWN, "FunctionSampler"),
}

register_estimators("imblearn", IMBLEARN)
