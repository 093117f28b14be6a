"""scikit-learn's estimator table, with removed names, and the functions that build estimators."""

from mllint.domain.calls import LibraryCall
from mllint.domain.values import SequenceValue, Value
from mllint.libraries.sklearn_compatible import UMAP
from mllint.semantics.coercion import get_items
from mllint.semantics.estimators.base import Estimator
from mllint.semantics.estimators.pipelines import Pipeline
from mllint.semantics.estimators.specifications import (
    EstimatorKind,
    EstimatorSpec,
    EstimatorTable,
    create_estimator_specs,
)
from mllint.semantics.registry import register_estimators, register_function

SKLEARN: EstimatorTable = {
    **create_estimator_specs(
        EstimatorKind.STATELESS,
        """
        AdditiveChi2Sampler Binarizer FeatureHasher FunctionTransformer HashingVectorizer Normalizer
        PatchExtractor SparseCoder
        """,
    ),
    # These require `fit`, but learn only the shape of the data.
    **create_estimator_specs(
        EstimatorKind.STATELESS,
        """
        GaussianRandomProjection PolynomialCountSketch PolynomialFeatures SkewedChi2Sampler
        SparseRandomProjection
        """,
    ),
    "RBFSampler": EstimatorSpec(EstimatorKind.STATELESS, stateful_argument=("gamma", "scale")),
    # Learns only which columns have missing values, which cannot inflate a score.
    **create_estimator_specs(EstimatorKind.STATELESS, "MissingIndicator"),
    **create_estimator_specs(
        EstimatorKind.SCALER,
        """
        KBinsDiscretizer KernelCenterer MaxAbsScaler MinMaxScaler PowerTransformer QuantileTransformer
        RobustScaler Scaler StandardScaler
        """,
    ),
    "CountVectorizer": EstimatorSpec(EstimatorKind.PROJECTION, preset_state_parameter="vocabulary"),
    "SplineTransformer": EstimatorSpec(EstimatorKind.PROJECTION, preset_state_parameter="knots"),
    "TfidfVectorizer": EstimatorSpec(
        EstimatorKind.PROJECTION, stateless_argument=("use_idf", False), preset_state_parameter="vocabulary"
    ),
    "TfidfTransformer": EstimatorSpec(EstimatorKind.SCALER, stateless_argument=("use_idf", False)),
    **create_estimator_specs(EstimatorKind.IMPUTER, "Imputer IterativeImputer KNNImputer"),
    "SimpleImputer": EstimatorSpec(EstimatorKind.IMPUTER, stateless_argument=("strategy", "constant")),
    **create_estimator_specs(
        EstimatorKind.PROJECTION,
        """
        BernoulliRBM ClassicalMDS DictionaryLearning FactorAnalysis FastICA
        FeatureAgglomeration IncrementalPCA Isomap KNeighborsTransformer KernelPCA LatentDirichletAllocation
        LocallyLinearEmbedding MDS MiniBatchDictionaryLearning MiniBatchNMF MiniBatchSparsePCA NMF Nystroem
        PCA ProbabilisticPCA ProjectedGradientNMF RadiusNeighborsTransformer RandomTreesEmbedding
        RandomizedPCA SparsePCA SpectralEmbedding TSNE TruncatedSVD
        """,
    ),
    **create_estimator_specs(EstimatorKind.FEATURE_FILTER, "VarianceThreshold"),
    **create_estimator_specs(
        EstimatorKind.CATEGORY_ENCODER,
        """
        CategoricalEncoder DictVectorizer LabelBinarizer LabelEncoder MultiLabelBinarizer OneHotEncoder
        OrdinalEncoder
        """,
    ),
    **create_estimator_specs(
        EstimatorKind.SUPERVISED_SELECTOR,
        """
        GenericUnivariateSelect RFE RFECV RandomizedLasso RandomizedLogisticRegression SelectFdr SelectFpr
        SelectFromModel SelectFwe SelectKBest SelectPercentile SequentialFeatureSelector
        """,
    ),
    **create_estimator_specs(EstimatorKind.TARGET_ENCODER, "TargetEncoder"),
    # `LDA` is the former name of `LinearDiscriminantAnalysis`, never of the topic model.
    **create_estimator_specs(
        EstimatorKind.SUPERVISED_PROJECTION,
        "CCA LDA LinearDiscriminantAnalysis NeighborhoodComponentsAnalysis PLSCanonical PLSRegression PLSSVD",
    ),
    **create_estimator_specs(
        EstimatorKind.CLASSIFIER,
        """
        AdaBoostClassifier BaggingClassifier BernoulliNB CategoricalNB ClassifierChain ComplementNB
        DecisionTreeClassifier ExtraTreeClassifier ExtraTreesClassifier GaussianNB GaussianProcessClassifier
        GradientBoostingClassifier HistGradientBoostingClassifier KNeighborsClassifier LabelPropagation
        LabelSpreading LinearSVC LogisticRegression LogisticRegressionCV MLPClassifier MultiOutputClassifier
        MultinomialNB NearestCentroid NuSVC OneVsOneClassifier OneVsRestClassifier OutputCodeClassifier
        PassiveAggressiveClassifier Perceptron QDA QuadraticDiscriminantAnalysis RadiusNeighborsClassifier
        RandomForestClassifier RidgeClassifier RidgeClassifierCV SGDClassifier SVC SelfTrainingClassifier
        StackingClassifier VotingClassifier
        """,
    ),
    # `threshold` is a parameter, so unlike the calibrators it tunes nothing.
    **create_estimator_specs(EstimatorKind.CLASSIFIER, "FixedThresholdClassifier"),
    **create_estimator_specs(
        EstimatorKind.REGRESSOR,
        """
        ARDRegression AdaBoostRegressor BaggingRegressor BayesianRidge DecisionTreeRegressor ElasticNet
        ElasticNetCV ExtraTreeRegressor ExtraTreesRegressor GammaRegressor GaussianProcess
        GaussianProcessRegressor GradientBoostingRegressor HistGradientBoostingRegressor HuberRegressor
        IsotonicRegression KNeighborsRegressor KernelRidge Lars LarsCV Lasso LassoCV LassoLars LassoLarsCV
        LassoLarsIC LinearRegression LinearSVR MLPRegressor MultiOutputRegressor MultiTaskElasticNet
        MultiTaskElasticNetCV MultiTaskLasso MultiTaskLassoCV NuSVR OrthogonalMatchingPursuit
        OrthogonalMatchingPursuitCV PassiveAggressiveRegressor PoissonRegressor QuantileRegressor
        RANSACRegressor RadiusNeighborsRegressor RandomForestRegressor RegressorChain Ridge RidgeCV
        SGDRegressor SVR StackingRegressor TheilSenRegressor TransformedTargetRegressor TweedieRegressor
        VotingRegressor
        """,
    ),
    **create_estimator_specs(
        EstimatorKind.CLUSTERER,
        """
        AffinityPropagation AgglomerativeClustering BayesianGaussianMixture Birch BisectingKMeans DBSCAN
        DPGMM EllipticEnvelope EmpiricalCovariance GMM GaussianMixture GraphLasso GraphLassoCV
        GraphicalLasso GraphicalLassoCV HDBSCAN IsolationForest KMeans KernelDensity LSHForest LedoitWolf
        LocalOutlierFactor MeanShift MinCovDet MiniBatchKMeans NearestNeighbors OAS OPTICS OneClassSVM
        SGDOneClassSVM ShrunkCovariance SpectralBiclustering SpectralClustering SpectralCoclustering VBGMM
        Ward
        """,
    ),
    **create_estimator_specs(EstimatorKind.BASELINE, "DummyClassifier DummyRegressor"),
    **create_estimator_specs(
        EstimatorKind.SEARCH, "GridSearchCV HalvingGridSearchCV HalvingRandomSearchCV RandomizedSearchCV"
    ),
    **create_estimator_specs(EstimatorKind.CALIBRATOR, "CalibratedClassifierCV TunedThresholdClassifierCV"),
    **create_estimator_specs(EstimatorKind.PIPELINE, "Pipeline"),
    **create_estimator_specs(EstimatorKind.COLUMN_TRANSFORMER, "ColumnTransformer"),
    **create_estimator_specs(EstimatorKind.FEATURE_UNION, "FeatureUnion"),
    # Behaves as the fitted estimator that it wraps.
    **create_estimator_specs(EstimatorKind.UNKNOWN, "FrozenEstimator"),
}


@register_function("sklearn keras", "clone clone_model")
def _handle_clone(call: LibraryCall) -> Value:
    original = call.get_argument(0, "estimator", "model")
    return original.clone_unfitted(call) if isinstance(original, Estimator) else original


@register_function("sklearn imblearn", "make_pipeline make_union make_column_transformer")
def _handle_make_pipeline(call: LibraryCall) -> Value:
    kind = {"make_pipeline": EstimatorKind.PIPELINE, "make_union": EstimatorKind.FEATURE_UNION}.get(
        call.name, EstimatorKind.COLUMN_TRANSFORMER
    )
    entries = []
    for step in call.args:
        members = get_items(step) if kind is EstimatorKind.COLUMN_TRANSFORMER else (step,)
        name = members[0].class_name.lower() if members and isinstance(members[0], Estimator) else None
        entries.append(SequenceValue((name, *members)))
    return Pipeline(call.name, kind, call.derive_call(call.name, [SequenceValue(tuple(entries))]))


@register_function("sklearn", "FrozenEstimator")
def _handle_frozen_estimator(call: LibraryCall) -> Value:
    base_estimator = call.get_argument(0, "estimator")
    if not isinstance(base_estimator, Estimator):
        return base_estimator
    frozen = base_estimator.copy_estimator()
    frozen.is_frozen = True
    return frozen


# cuML and Dask-ML reimplement scikit-learn's classes under the same names.
register_estimators("sklearn dask_ml", SKLEARN)
register_estimators("cuml", SKLEARN | UMAP)
