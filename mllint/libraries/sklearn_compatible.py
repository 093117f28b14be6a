"""Estimator tables of small libraries that have scikit-learn's interface and need no handler."""

from mllint.semantics.estimators.specifications import (
    EstimatorKind,
    EstimatorSpec,
    EstimatorTable,
    create_estimator_specs,
)
from mllint.semantics.registry import register_estimators

BORUTA: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.SUPERVISED_SELECTOR, "BorutaPy"),
}

SKREBATE: EstimatorTable = {
    **create_estimator_specs(
        EstimatorKind.SUPERVISED_SELECTOR, "MultiSURF MultiSURFstar ReliefF SURF SURFstar TuRF"
    ),
}

FANCYIMPUTE: EstimatorTable = {
    **create_estimator_specs(
        EstimatorKind.IMPUTER,
        """
        IterativeImputer IterativeSVD KNN MICE MatrixFactorization NuclearNormMinimization SimpleFill
        SoftImpute
        """,
    ),
    **create_estimator_specs(EstimatorKind.SCALER, "BiScaler"),
}

MISSINGPY: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.IMPUTER, "KNNImputer MissForest"),
}

UMAP: EstimatorTable = {
    "ParametricUMAP": EstimatorSpec(EstimatorKind.PROJECTION, is_supervised_with_labels=True),
    "UMAP": EstimatorSpec(EstimatorKind.PROJECTION, is_supervised_with_labels=True),
}

PRINCE: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.PROJECTION, "CA FAMD MCA MFA PCA"),
}

MNE: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.STATELESS, "PSDEstimator Vectorizer"),
    **create_estimator_specs(EstimatorKind.SCALER, "Scaler"),
    **create_estimator_specs(EstimatorKind.PROJECTION, "UnsupervisedSpatialFilter"),
    **create_estimator_specs(EstimatorKind.SUPERVISED_PROJECTION, "CSP SPoC Xdawn XdawnTransformer"),
}

PYRIEMANN: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.STATELESS, "Covariances"),
    **create_estimator_specs(EstimatorKind.PROJECTION, "TangentSpace"),
    **create_estimator_specs(
        EstimatorKind.SUPERVISED_PROJECTION, "CSP ERPCovariances Xdawn XdawnCovariances"
    ),
    **create_estimator_specs(EstimatorKind.CLASSIFIER, "FgMDM MDM"),
}

NGBOOST: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.CLASSIFIER, "NGBClassifier"),
    **create_estimator_specs(EstimatorKind.REGRESSOR, "NGBRegressor"),
}

INTERPRET: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.CLASSIFIER, "ExplainableBoostingClassifier"),
    **create_estimator_specs(EstimatorKind.REGRESSOR, "ExplainableBoostingRegressor"),
}

MLXTEND: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.STATELESS, "ColumnSelector CopyTransformer DenseTransformer"),
    **create_estimator_specs(EstimatorKind.SCALER, "MeanCenterer"),
    **create_estimator_specs(EstimatorKind.PROJECTION, "PrincipalComponentAnalysis RBFKernelPCA"),
    **create_estimator_specs(
        EstimatorKind.SUPERVISED_SELECTOR, "ExhaustiveFeatureSelector SequentialFeatureSelector"
    ),
    **create_estimator_specs(EstimatorKind.SUPERVISED_PROJECTION, "LinearDiscriminantAnalysis"),
    **create_estimator_specs(
        EstimatorKind.CLASSIFIER,
        """
        Adaline EnsembleVoteClassifier LogisticRegression MultiLayerPerceptron OneRClassifier Perceptron
        SoftmaxRegression StackingCVClassifier StackingClassifier
        """,
    ),
    **create_estimator_specs(
        EstimatorKind.REGRESSOR, "LinearRegression StackingCVRegressor StackingRegressor"
    ),
}

SKOPT: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.SEARCH, "BayesSearchCV"),
}

TPOT: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.CLASSIFIER, "TPOTClassifier"),
    **create_estimator_specs(EstimatorKind.REGRESSOR, "TPOTRegressor"),
}

AUTOSKLEARN: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.CLASSIFIER, "AutoSklearnClassifier"),
    **create_estimator_specs(EstimatorKind.REGRESSOR, "AutoSklearnRegressor"),
}

HDBSCAN: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.CLUSTERER, "HDBSCAN"),
}

KMODES: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.CLUSTERER, "KModes KPrototypes"),
}

HMMLEARN: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.CLUSTERER, "CategoricalHMM GMMHMM GaussianHMM MultinomialHMM"),
}

PYOD: EstimatorTable = {
    **create_estimator_specs(
        EstimatorKind.CLUSTERER, "ABOD AutoEncoder CBLOF COPOD ECOD HBOS IForest KNN LOF MCD OCSVM PCA"
    ),
}

LIFELINES: EstimatorTable = {
    **create_estimator_specs(
        EstimatorKind.REGRESSOR, "CoxPHFitter LogLogisticAFTFitter LogNormalAFTFitter WeibullAFTFitter"
    ),
}

SCIKERAS: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.CLASSIFIER, "KerasClassifier"),
    **create_estimator_specs(EstimatorKind.REGRESSOR, "KerasRegressor"),
}

SKORCH: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.CLASSIFIER, "NeuralNetBinaryClassifier NeuralNetClassifier"),
    **create_estimator_specs(EstimatorKind.REGRESSOR, "NeuralNetRegressor"),
}

PYTORCH_TABNET: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.CLASSIFIER, "TabNetClassifier"),
    **create_estimator_specs(EstimatorKind.REGRESSOR, "TabNetRegressor"),
}

register_estimators("boruta", BORUTA)
register_estimators("fancyimpute", FANCYIMPUTE)
register_estimators("missingpy", MISSINGPY)
register_estimators("mne", MNE)
register_estimators("prince", PRINCE)
register_estimators("pyriemann", PYRIEMANN)
register_estimators("skrebate", SKREBATE)
register_estimators("umap", UMAP)

register_estimators("autosklearn", AUTOSKLEARN)
register_estimators("hdbscan", HDBSCAN)
register_estimators("hmmlearn", HMMLEARN)
register_estimators("interpret", INTERPRET)
register_estimators("kmodes", KMODES)
register_estimators("lifelines", LIFELINES)
register_estimators("mlxtend", MLXTEND)
register_estimators("ngboost", NGBOOST)
register_estimators("pyod", PYOD)
register_estimators("skopt", SKOPT)
register_estimators("tpot", TPOT)

register_estimators("pytorch_tabnet", PYTORCH_TABNET)
register_estimators("scikeras", SCIKERAS)
register_estimators("skorch", SKORCH)
