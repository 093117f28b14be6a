"""The events that the interpreter records and the checks query."""

from collections.abc import Hashable
from enum import Enum, auto

from msgspec import Struct, field

from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData
from mllint.domain.lineage import ColumnIdentity
from mllint.domain.linear_expressions import NumericValue
from mllint.domain.name_heuristics import PartitionRole
from mllint.domain.rows import RowSet
from mllint.domain.sites import ControlContext, LoopExecution, Site, sequence_counter
from mllint.domain.structs import FrozenStruct
from mllint.domain.values import Value

UNKNOWN_MODEL_CLASS = "the model"  # the class name of a model that is inferred from its use


class LearnedStateKind(Enum):
    """The kind of information that a `LearnedState` derives from its rows."""

    FEATURES = auto()
    LABELS = auto()
    CATEGORIES = auto()
    STATISTIC = auto()
    COUNTS = auto()
    CORRELATION = auto()


class ModelPurpose(Enum):
    SUPERVISED = auto()
    UNSUPERVISED = auto()
    BASELINE = auto()
    INFERENCE = auto()
    FORECAST = auto()


class Event(Struct, eq=False):
    site: Site
    context: ControlContext


class LearnedState(Event):
    """A fit or statistic computed from `rows`. As a mark, it identifies the learned value."""

    kind: LearnedStateKind
    rows: RowSet
    name: str  # of the estimator's variable or class, or of the statistic
    data_name: str  # the variable name of the input data
    is_fitted: bool = False  # by a fit call, as opposed to a manual computation
    rescaler_class: str = ""  # the class of a transformer whose output a model requires
    is_grouped: bool = False
    is_per_period: bool = False  # grouped by date
    is_model: bool = False
    input_columns: ColumnMap | None = None  # the columns that an estimator was fitted on


class AppliedStateMark(FrozenStruct, frozen=True):
    """Marks values that were computed with `learned_state`."""

    learned_state: LearnedState
    site: Site
    described_column: ColumnIdentity | None = None  # the one column that a statistic describes
    is_fill_or_scale: bool = True  # False if the statistic is itself used as a feature


class SplitEvent(Event):
    """A split by a library. Manual splits are inferred later from the use of their partitions."""

    function_name: str  # or the splitter's class
    inputs: tuple[AbstractData, ...]
    key: Hashable
    partitions: tuple[RowSet, ...]  # the training set first
    labels: AbstractData | None = None
    is_cross_validation: bool = False
    is_random: bool = False
    is_seeded: bool = False
    is_stratified: bool = False
    is_grouped: bool = False
    is_unshuffled_k_fold: bool = False
    is_chronological: bool = False
    gap: NumericValue | None = 0
    is_ignoring_groups: bool = False
    is_validation_split: bool = False  # made by the `validation_split` argument of a fit
    test_size: Value = None
    splitter_site: Site | None = None
    results: tuple[Value, ...] = ()  # the values that it returned, in order
    result_names: tuple[str, ...] = ()  # what they were unpacked into


class FitEvent(Event):
    """A model was trained."""

    name: str
    model_class: str
    purpose: ModelPurpose
    features: AbstractData
    labels: AbstractData | None
    training_run: Hashable = None  # shared by the fits that go on from one another's weights
    training_run_loops: tuple[LoopExecution, ...] = ()  # the loops around the start of that run
    # Data that stops training or selects a checkpoint.
    early_stopping_data: tuple[AbstractData, ...] = ()
    validation_data: tuple[AbstractData, ...] = ()
    is_search: bool = False
    is_per_fold: bool = False  # one of the fits inside a cross-validation call
    tuning_search: FitEvent | None = None  # the search that its parameters came from
    is_classifier: bool = False
    calibrated_fit: FitEvent | None = None
    has_class_weights: bool = False
    has_preprocessing: bool = False  # a pipeline, which may take other columns than its model sees
    has_oob_score: bool = False  # out of bag
    has_escaped: bool = False  # the model was passed to code that is not analysed
    configuration: Hashable = None  # class and arguments without seeds; None if they vary within a loop


class PredictionEvent(Event):
    """A model predicted on `features`. As a mark, it identifies the predicted values."""

    fit: FitEvent | None
    features: AbstractData
    model: Value = None
    # The thresholds that it is compared with, and the further arguments of the call.
    options: frozenset[Hashable] = frozenset()


class MetricKind(Enum):
    """The properties of a metric that rules depend on."""

    OTHER = auto()
    ACCURACY = auto()  # plain accuracy, which class imbalance inflates
    CURVE = auto()  # one value for each threshold
    REPORT = auto()  # a table, whose largest entry selects nothing
    RESIDUAL = auto()  # a hand-written difference of predictions and labels
    ASSOCIATION = auto()  # a hand-written count or correlation, which need not compare with labels
    OVERLAP = auto()  # a product or membership test of predictions and labels, as in Dice or recall at k
    HISTORY = auto()  # one value for each epoch of a fit


class MetricSpec(FrozenStruct, frozen=True):
    name: str
    kind: MetricKind = MetricKind.OTHER
    is_higher_better: bool | None = None


class LabelComparisonMark(Struct, eq=False):
    """Marks an element-wise comparison of predictions with labels, which a sum or mean reduces to a score."""

    predicted_data: AbstractData
    true_labels: AbstractData
    metric: str
    sequence_number: int = field(default_factory=sequence_counter.__next__)


class Evaluation(Event):
    """A metric was computed on predictions. As a mark, it identifies the score."""

    metric: MetricSpec
    rows: RowSet
    predictions: tuple[PredictionEvent, ...]
    predicted_data: AbstractData
    true_labels: AbstractData | None
    is_in_assert: bool = False
    is_implicit: bool = False  # scored by the library during a fit or a cross-validation
    is_training_loss: bool = False
    is_plot: bool = False  # computed by a plotting call
    is_intermediate: bool = False  # an operand of a per-row computation, such as a weight update

    @property
    def is_tentative(self) -> bool:
        """Whether this counts as an evaluation only if a selection uses it."""
        return self.metric.kind in (MetricKind.OVERLAP, MetricKind.HISTORY)

    @property
    def data_name(self) -> str:
        """The variable name of the evaluated data."""
        return self.predictions[-1].features.name

    @property
    def fits(self) -> list[FitEvent]:
        return [prediction.fit for prediction in self.predictions if prediction.fit]


class Direction(Enum):
    MAXIMUM = auto()
    MINIMUM = auto()


class ModelSelection(Event):
    """A choice was made by `evaluations`. As a mark, it identifies their maximum or minimum."""

    evaluations: tuple[Evaluation, ...]
    description: str  # the function's name, or a phrase
    is_repeated: bool = False  # the scoring itself is run again for each candidate
    is_extreme_value: bool = False  # only the value of a `max` or `min`, which may have other uses
    is_retracted: bool = False  # the maximum or minimum is used as a bound or a scale
    is_confirmed: bool = False  # a candidate's score is compared with the maximum or minimum


class ScoreAverage(Event):
    """Scores were averaged or summed."""

    evaluations: tuple[Evaluation, ...]
    outer_loops: tuple[LoopExecution, ...]  # each iteration of these loops has a separate average


class ScoreComparison(FrozenStruct, frozen=True):
    """Marks a condition on a score. `identifiers` are the names that the condition reads."""

    identifiers: frozenset[str]


class SearchResultAccess(Event):
    """`best_params_` or `best_score_` was read. As a mark, it says that a value holds the result."""

    fit: FitEvent
    is_score: bool  # `best_score_`, and not the parameters or the estimator


class RoleBinding(Event):
    """`data` was bound to a variable whose name implies `role`, such as `X_test`."""

    data: AbstractData
    role: PartitionRole


class DataEscape(Event):
    """Data left the analysis: it was saved, returned to an unseen caller, or left in a variable."""

    data: AbstractData
    name: str
    is_module_variable: bool = False


class UnmodeledCall(Event):
    """Tracked data was passed to `callee`, which has no library model. It also marks the result."""

    callee: str
    data_name: str
    rows: RowSet


class AnalysisGap(Event):
    """An input of the analysis, such as a configuration file or a pipeline definition, was not resolved."""

    message: str
    advice: str


class ArtifactAccess(Event):
    """An artifact was saved or loaded."""

    path: str | None  # with a placeholder for each unknown part
    value: Value
    is_linked: bool = False  # a load that received a saved value


class ColumnReference(FrozenStruct, frozen=True):
    """A reference to a column that a rule queries, which is evidence that the table contains it."""

    column: ColumnIdentity
    rows: RowSet
    site: Site


class EventLog(Struct, eq=False):
    splits: list[SplitEvent] = field(default_factory=list)
    fits: list[FitEvent] = field(default_factory=list)
    predictions: list[PredictionEvent] = field(default_factory=list)
    evaluations: list[Evaluation] = field(default_factory=list)
    model_selections: list[ModelSelection] = field(default_factory=list)
    averages: list[ScoreAverage] = field(default_factory=list)
    search_results: list[SearchResultAccess] = field(default_factory=list)
    role_bindings: list[RoleBinding] = field(default_factory=list)
    data_escapes: list[DataEscape] = field(default_factory=list)
    column_references: list[ColumnReference] = field(default_factory=list)
    unmodeled_calls: list[UnmodeledCall] = field(default_factory=list)
    gaps: list[AnalysisGap] = field(default_factory=list)
    artifact_reads: list[ArtifactAccess] = field(default_factory=list)
    artifact_writes: list[ArtifactAccess] = field(default_factory=list)

    def __add__(self, other: EventLog) -> EventLog:
        return EventLog(*(getattr(self, name) + getattr(other, name) for name in self.__struct_fields__))

    def __bool__(self) -> bool:
        """Return whether the log contains an event that can lead to a finding."""
        return bool(self.splits or self.fits or self.evaluations or self.data_escapes or self.gaps)
