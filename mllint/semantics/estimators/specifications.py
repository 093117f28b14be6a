"""The types that library tables use to specify estimators and splitters."""

from enum import Enum, auto

from mllint.domain.structs import FrozenStruct


class EstimatorKind(Enum):
    STATELESS = auto()  # a transformer whose output ignores the values of other rows
    SCALER = auto()  # learns from features; each column keeps its position and changes its scale
    IMPUTER = auto()  # learns from features; each column keeps its position and its scale
    PROJECTION = auto()  # learns from features and creates columns: PCA, vectorisers, embeddings
    FEATURE_FILTER = auto()  # learns from features which columns to keep
    CATEGORY_ENCODER = auto()  # learns only the set of categories
    SUPERVISED_SELECTOR = auto()  # learns from labels which columns to keep
    TARGET_ENCODER = auto()  # learns from labels; each column keeps its position: target and WoE encoders
    SUPERVISED_PROJECTION = auto()  # learns from labels and creates columns; some also predict
    OVERSAMPLER = auto()
    UNDERSAMPLER = auto()
    CLASSIFIER = auto()
    REGRESSOR = auto()
    CLUSTERER = auto()  # any model fitted without labels that predicts: clusters, mixtures, outliers
    BASELINE = auto()
    NETWORK = auto()  # retains its weights between fits
    FORECASTER = auto()  # takes its series in the constructor or in `fit`, and predicts later rows
    INFERENCE = auto()  # statsmodels regressions: (labels, features) go to the constructor
    SEARCH = auto()  # cross-validates the estimator that it wraps
    CALIBRATOR = auto()  # tunes the probabilities or threshold of the model that it wraps
    PIPELINE = auto()  # applies its steps sequentially
    COLUMN_TRANSFORMER = auto()  # passes a subset of the columns to each step
    FEATURE_UNION = auto()  # passes all columns to each step
    UNKNOWN = auto()  # has no entry in the estimator tables


class EstimatorSpec(FrozenStruct, frozen=True):
    kind: EstimatorKind
    # (parameter, value) that makes the transformer stateless.
    stateless_argument: tuple[str, object] | None = None
    # (parameter, value) that makes an otherwise stateless transformer learn from features.
    stateful_argument: tuple[str, object] | None = None
    # Whether a resampler's output is grouped by class, or ends with rows of a single class.
    is_output_class_sorted: bool = False
    # The parameter that supplies the state that the transformer would otherwise learn.
    # With `stateless_argument`, the transformer is stateless only if both apply.
    preset_state_parameter: str | None = None
    # The position of the parameter in `stateless_argument` or `stateful_argument`, unless it is keyword-only.
    argument_position: int | None = None
    is_supervised_with_labels: bool = False  # `fit` learns from `y` if it is passed


class SplitterSpec(FrozenStruct, frozen=True):
    is_shuffled_by_default: bool
    has_shuffle_parameter: bool = False
    default_split_count: int | None = 5  # None where there is no `n_splits`
    is_k_fold: bool = False  # without shuffling, each fold is a contiguous range of rows (per class)
    is_stratified: bool = False
    is_grouped: bool = False
    is_chronological: bool = False


type EstimatorTable = dict[str, EstimatorSpec]


def create_estimator_specs(
    kind: EstimatorKind, names: str, *, is_output_class_sorted: bool = False
) -> EstimatorTable:
    """Return a table that maps each whitespace-separated class name in `names` to a spec of `kind`."""
    return dict.fromkeys(names.split(), EstimatorSpec(kind, is_output_class_sorted=is_output_class_sorted))
