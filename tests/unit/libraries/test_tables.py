"""Check the library specifications against scikit-learn, imbalanced-learn and category_encoders."""

import ast
import importlib
import inspect
from collections import Counter
from pathlib import Path
from typing import Any

import category_encoders
import imblearn.metrics
import imblearn.pipeline
import numpy as np
import pandas as pd
import pytest
import sklearn.metrics
from imblearn.utils.testing import all_estimators as all_imblearn_estimators
from scipy import sparse
from sklearn import base, model_selection
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.utils import all_estimators, get_tags

import mllint.libraries
from mllint.libraries.sklearn.metrics import METRIC_PARAMETERS
from mllint.semantics.estimators.specifications import EstimatorKind
from mllint.semantics.python.type_tests import EXTENDED_CLASSES
from mllint.semantics.registry import ESTIMATOR_SPECS, SPLITTERS

# Solvers warn on small random data, which is irrelevant to the specifications.
pytestmark = pytest.mark.filterwarnings("ignore")

for experiment in ("enable_halving_search_cv", "enable_iterative_imputer"):
    importlib.import_module(f"sklearn.experimental.{experiment}")

INSTALLED_ESTIMATORS: dict[str, dict[str, type]] = {
    "sklearn": dict(all_estimators()),
    # ValueDifferenceMetric is a distance metric, not a pipeline step.
    "imblearn": {name: cls for name, cls in all_imblearn_estimators() if name != "ValueDifferenceMetric"},
    # GLMMEncoder cannot be imported without statsmodels.
    "category_encoders": {
        name: getattr(category_encoders, name) for name in category_encoders.__all__ if name != "GLMMEncoder"
    },
}
INSTALLED_SPLITTERS = {
    name: cls
    for name in model_selection.__all__
    if hasattr(cls := getattr(model_selection, name), "split") and not name.startswith("Base")
}
INSTALLED_METRICS = {
    name: function
    for module in (sklearn.metrics, imblearn.metrics)
    for name in module.__all__
    if inspect.isfunction(function := getattr(module, name))
}

UNSUPERVISED_KINDS = {
    EstimatorKind.SCALER,
    EstimatorKind.IMPUTER,
    EstimatorKind.PROJECTION,
    EstimatorKind.FEATURE_FILTER,
}
SUPERVISED_KINDS = {
    EstimatorKind.SUPERVISED_SELECTOR,
    EstimatorKind.TARGET_ENCODER,
    EstimatorKind.SUPERVISED_PROJECTION,
}


def get_estimator_names(package: str, *kinds: EstimatorKind) -> list[str]:
    table = ESTIMATOR_SPECS[package]
    return [name for name in INSTALLED_ESTIMATORS[package] if name in table and table[name].kind in kinds]


def create_estimator(cls: type, **arguments: Any) -> Any:
    """Instantiate `cls` with `arguments`, a fixed seed and size parameters that suit small data."""
    parameters = inspect.signature(cls).parameters
    overrides = {"random_state": 0, "n_components": 2, "k": 2, "n_quantiles": 10, "perplexity": 5}
    supported_overrides = {name: value for name, value in overrides.items() if name in parameters}
    if "estimator" in parameters and parameters["estimator"].default is inspect.Parameter.empty:
        supported_overrides["estimator"] = LogisticRegression()
    return cls(**supported_overrides | arguments)


def are_arrays_close(left: Any, right: Any) -> bool:
    left, right = (
        np.asarray(array.toarray() if sparse.issparse(array) else array, dtype=float)
        for array in (left, right)
    )
    return left.shape == right.shape and np.allclose(left, right, equal_nan=True)


@pytest.mark.parametrize("package", INSTALLED_ESTIMATORS)
def test_every_public_estimator_is_classified(package: str) -> None:
    assert sorted(set(INSTALLED_ESTIMATORS[package]) - set(ESTIMATOR_SPECS[package])) == []


def test_no_table_lists_a_class_twice() -> None:
    """A later entry would silently replace the earlier one."""
    entry_count = 0
    for file in Path(mllint.libraries.__file__).parent.rglob("*.py"):
        constants = (
            node.value for node in ast.parse(file.read_text()).body if isinstance(node, ast.AnnAssign)
        )
        for table in (node for node in constants if isinstance(node, ast.Dict)):
            names: Counter[str] = Counter()
            for key, value in zip(table.keys, table.values, strict=True):
                names_node = key or value.args[-1]
                names.update(names_node.value.split())
            entry_count += len(names)
            assert [name for name, count in names.items() if count > 1] == [], file.name
    assert entry_count > len(ESTIMATOR_SPECS["sklearn"])


@pytest.mark.parametrize(
    ("kind", "mixin"),
    [(EstimatorKind.CLASSIFIER, base.ClassifierMixin), (EstimatorKind.REGRESSOR, base.RegressorMixin)],
)
@pytest.mark.parametrize("package", ["sklearn", "imblearn"])
def test_predictors_agree_with_their_mixins(package: str, kind: EstimatorKind, mixin: type) -> None:
    expected = {name for name, cls in INSTALLED_ESTIMATORS[package].items() if issubclass(cls, mixin)}
    special = set(
        get_estimator_names(
            package, EstimatorKind.BASELINE, EstimatorKind.CALIBRATOR, EstimatorKind.SUPERVISED_PROJECTION
        )
    )
    assert set(get_estimator_names(package, kind)) == expected - special


def test_clusterers_outlier_detectors_and_mixtures_are_clusterers() -> None:
    mixins = (base.ClusterMixin, base.OutlierMixin, base.DensityMixin)
    expected = {name for name, cls in INSTALLED_ESTIMATORS["sklearn"].items() if issubclass(cls, mixins)}
    # FeatureAgglomeration clusters columns, not rows.
    assert expected - set(get_estimator_names("sklearn", EstimatorKind.CLUSTERER)) == {"FeatureAgglomeration"}


def test_searches_are_the_search_classes() -> None:
    expected = {name for name in INSTALLED_ESTIMATORS["sklearn"] if name.endswith("SearchCV")}
    assert set(get_estimator_names("sklearn", EstimatorKind.SEARCH)) == expected


@pytest.mark.parametrize(
    "name",
    get_estimator_names("sklearn", *UNSUPERVISED_KINDS, *SUPERVISED_KINDS, EstimatorKind.CATEGORY_ENCODER),
)
def test_stateful_transformer_specs_match_tags(name: str) -> None:
    tags = get_tags(create_estimator(INSTALLED_ESTIMATORS["sklearn"][name]))
    untagged = {"CCA", "PLSCanonical", "PLSRegression", "PLSSVD"}
    untagged |= {"SelectFromModel", "SelectKBest", "SelectPercentile", "SequentialFeatureSelector"}
    assert tags.requires_fit
    assert (ESTIMATOR_SPECS["sklearn"][name].kind in SUPERVISED_KINDS) == (
        tags.target_tags.required or name in untagged
    )


def depends_on_fitted_rows(name: str, **arguments: Any) -> bool:
    random = np.random.default_rng(0)
    first_rows, second_rows, probe_rows = (random.poisson(rate, (40, 4)).astype(float) for rate in (1, 9, 4))
    # A constant column, duplicate columns and a shared row exercise the filters and neighbour searches.
    first_rows[:, 0], second_rows[:, 0], probe_rows[1] = 0, second_rows[:, 3], first_rows[1]
    if name.endswith("Imputer"):
        first_rows[0, 1] = second_rows[0, 1] = probe_rows[0, 1] = np.nan
    outputs = [
        create_estimator(INSTALLED_ESTIMATORS["sklearn"][name], **arguments).fit(rows).transform(probe_rows)
        for rows in (first_rows, second_rows)
    ]
    return not are_arrays_close(*outputs)


# These take text, images, kernels or a dictionary, or cannot transform new rows.
NOT_MEASURED = {
    *("ClassicalMDS", "CountVectorizer", "FeatureHasher", "HashingVectorizer", "KernelCenterer", "MDS"),
    *("PatchExtractor", "SparseCoder", "SpectralEmbedding", "TSNE", "TfidfVectorizer"),
}


@pytest.mark.parametrize(
    "name",
    sorted(set(get_estimator_names("sklearn", EstimatorKind.STATELESS, *UNSUPERVISED_KINDS)) - NOT_MEASURED),
)
def test_only_stateful_transformers_depend_on_fitted_rows(name: str) -> None:
    assert depends_on_fitted_rows(name) == (
        ESTIMATOR_SPECS["sklearn"][name].kind is not EstimatorKind.STATELESS
    )


@pytest.mark.parametrize(
    "name", sorted(set(get_estimator_names("sklearn", EstimatorKind.STATELESS)) & NOT_MEASURED)
)
def test_unmeasured_stateless_steps_need_no_fit(name: str) -> None:
    cls = INSTALLED_ESTIMATORS["sklearn"][name]
    assert not get_tags(cls(np.eye(2)) if name == "SparseCoder" else cls()).requires_fit


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, spec in ESTIMATOR_SPECS["sklearn"].items()
        if (spec.stateless_argument or spec.stateful_argument) and not spec.preset_state_parameter
    ],
)
def test_argument_toggles_statefulness(name: str) -> None:
    spec = ESTIMATOR_SPECS["sklearn"][name]
    parameter, value = spec.stateless_argument or spec.stateful_argument
    assert depends_on_fitted_rows(name, **{parameter: value}) == bool(spec.stateful_argument)


@pytest.mark.parametrize("use_idf", [False, True])
@pytest.mark.parametrize("vocabulary", [None, ["good", "bad"]])
def test_tfidf_vectorizer_is_stateless_only_with_vocabulary_and_no_idf(vocabulary, use_idf) -> None:
    vectorizer = INSTALLED_ESTIMATORS["sklearn"]["TfidfVectorizer"](vocabulary=vocabulary, use_idf=use_idf)
    outputs = [
        vectorizer.fit(documents).transform(["good bad"]).toarray().tolist()
        for documents in (["good", "bad"], ["good", "good fine", "bad"])
    ]
    assert (outputs[0] == outputs[1]) == (vocabulary is not None and not use_idf)


@pytest.mark.parametrize("name", get_estimator_names("category_encoders", *EstimatorKind))
def test_target_encoder_specs_match_supervised_mixin(name: str) -> None:
    uses_labels = issubclass(
        INSTALLED_ESTIMATORS["category_encoders"][name], category_encoders.utils.SupervisedTransformerMixin
    )
    # SummaryEncoder wraps several QuantileEncoders and does not inherit the mixin.
    assert (ESTIMATOR_SPECS["category_encoders"][name].kind is EstimatorKind.TARGET_ENCODER) == (
        uses_labels or name == "SummaryEncoder"
    )


@pytest.mark.parametrize(
    "name", get_estimator_names("category_encoders", EstimatorKind.CATEGORY_ENCODER, EstimatorKind.SCALER)
)
def test_category_encoder_specs_match_frequency_dependence(name: str) -> None:
    even, skewed = pd.DataFrame({"c": list("abcabc")}), pd.DataFrame({"c": list("abcccc")})
    outputs = [
        INSTALLED_ESTIMATORS["category_encoders"][name]().fit(rows).transform(even) for rows in (even, skewed)
    ]
    assert are_arrays_close(*outputs) == (
        ESTIMATOR_SPECS["category_encoders"][name].kind is EstimatorKind.CATEGORY_ENCODER
    )


def test_samplers_are_the_classes_that_resample() -> None:
    expected = {
        name for name, cls in INSTALLED_ESTIMATORS["imblearn"].items() if hasattr(cls, "fit_resample")
    }
    actual = set(get_estimator_names("imblearn", EstimatorKind.OVERSAMPLER, EstimatorKind.UNDERSAMPLER))
    assert actual == expected - {"FunctionSampler", "Pipeline"}


@pytest.mark.parametrize(
    "name", get_estimator_names("imblearn", EstimatorKind.OVERSAMPLER, EstimatorKind.UNDERSAMPLER)
)
def test_sampler_specs_match_row_count_and_order(name: str) -> None:
    X, y = make_classification(300, 4, weights=[0.8], flip_y=0.05, random_state=0)
    special = {"SMOTENC": {"categorical_features": [0]}, "KMeansSMOTE": {"cluster_balance_threshold": 0.05}}
    _, labels = create_estimator(
        INSTALLED_ESTIMATORS["imblearn"][name], **special.get(name, {})
    ).fit_resample(X, y)
    spec = ESTIMATOR_SPECS["imblearn"][name]
    assert (labels.sum() > y.sum()) == (spec.kind is EstimatorKind.OVERSAMPLER)
    assert len(labels) != len(y)
    assert (len(set(labels[-40:])) == 1) == spec.is_output_class_sorted


def test_every_public_splitter_is_classified() -> None:
    assert sorted(set(INSTALLED_SPLITTERS) - set(SPLITTERS)) == []


@pytest.mark.parametrize("name", INSTALLED_SPLITTERS)
def test_splitter_defaults(name: str) -> None:
    parameters = inspect.signature(INSTALLED_SPLITTERS[name]).parameters
    spec = SPLITTERS[name]
    assert spec.has_shuffle_parameter == ("shuffle" in parameters)
    assert spec.default_split_count == (parameters["n_splits"].default if "n_splits" in parameters else None)


@pytest.mark.parametrize("name", INSTALLED_SPLITTERS)
def test_splitter_behaviour(name: str) -> None:
    rows = np.arange(60)
    labels, groups = rows // 30, rows % 10
    required = {"LeavePOut": [2], "LeavePGroupsOut": [2], "PredefinedSplit": [rows % 3]}

    def get_seeded_folds(
        labels: np.ndarray = labels, groups: np.ndarray = groups
    ) -> list[tuple[list[int], ...]]:
        np.random.seed(0)
        return get_unseeded_folds(labels, groups)

    def get_unseeded_folds(labels: np.ndarray, groups: np.ndarray) -> list[tuple[list[int], ...]]:
        splitter = INSTALLED_SPLITTERS[name](*required.get(name, []))
        return [tuple(side.tolist() for side in fold) for fold in splitter.split(rows, labels, groups)]

    spec = SPLITTERS[name]
    assert spec.is_shuffled_by_default == (get_seeded_folds() != get_unseeded_folds(labels, groups))
    assert spec.is_grouped == (get_seeded_folds() != get_seeded_folds(groups=rows // 6))
    assert spec.is_stratified == (
        get_seeded_folds(groups=rows // 3) != get_seeded_folds(rows % 4 // 3, rows // 3)
    )
    assert spec.is_chronological == all(max(train) < min(test) for train, test in get_seeded_folds())
    if spec.is_k_fold:
        runs = [np.array(test)[labels[test] == label] for _, test in get_seeded_folds() for label in (0, 1)]
        assert all((np.diff(run) == 1).all() for run in runs)


def test_train_test_split_shuffles_by_default() -> None:
    assert inspect.signature(model_selection.train_test_split).parameters["shuffle"].default is True


def test_metrics_are_the_functions_that_take_true_labels() -> None:
    first_two = {
        name: tuple(inspect.signature(function).parameters)[:2]
        for name, function in INSTALLED_METRICS.items()
    }
    supervised = {
        name: pair for name, pair in first_two.items() if pair and pair[0] in ("y_true", "labels_true", "y1")
    }
    assert {name: pair for name, pair in METRIC_PARAMETERS.items() if name in INSTALLED_METRICS} == supervised
    assert set(METRIC_PARAMETERS) - set(INSTALLED_METRICS) == {
        "jaccard_similarity_score"
    }  # removed from scikit-learn


def test_extended_classes_are_the_listed_classes_with_a_subclass() -> None:
    classes = [cls for _, cls in (*all_estimators(), *all_imblearn_estimators())]
    classes += [imblearn.pipeline.Pipeline, *INSTALLED_SPLITTERS.values()]
    extended = {cls.__name__ for cls in classes for other in classes if cls in other.__mro__[1:]}
    assert extended == EXTENDED_CLASSES
