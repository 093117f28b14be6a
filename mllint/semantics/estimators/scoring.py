"""Evaluation of predictions against true labels."""

from functools import lru_cache

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.data import AbstractData
from mllint.domain.events import Evaluation, LabelComparisonMark, MetricKind, MetricSpec, PredictionEvent
from mllint.domain.lineage import Lineage
from mllint.domain.linear_expressions import find_induction_variable
from mllint.domain.name_heuristics import split_identifier
from mllint.domain.relations import CONTAINS, compare_row_sets, is_row_subset
from mllint.domain.rows import RowOperationKind, RowSet, RowSubkind
from mllint.domain.values import UNKNOWN, DataReference, HandlerResult, SequenceValue, Value
from mllint.semantics.coercion import to_data
from mllint.semantics.tabular.role_masks import has_role_mask

_METRIC_KINDS = {
    **dict.fromkeys(
        ("confusion_matrix", "classification_report", "crosstab", "from_predictions"), MetricKind.REPORT
    ),
    **dict.fromkeys(("count", "correlation"), MetricKind.ASSOCIATION),
    "error": MetricKind.RESIDUAL,
    "overlap": MetricKind.OVERLAP,
}
_LOSS_WORDS = frozenset(("error", "loss", "deviance", "entropy", "mse", "rmse", "mae", "mape", "brier"))
_GAIN_WORDS = frozenset(("accuracy", "acc", "auc", "precision", "recall", "jaccard", "kappa"))
_GAIN_METRICS = ("score", "f1_score", "fbeta_score", "r2_score", "matthews_corrcoef")
_METRIC_WORDS = {
    *("score", "error", "loss", "criterion", "accuracy", "acc", "auc", "rmse", "mse", "mae", "mape", "smape"),
    *(
        "rmsle",
        "metric",
        "metrics",
        "entropy",
        "crossentropy",
        "confusion",
        "f1",
        "r2",
        "evaluate",
        "concordance",
    ),
}


@lru_cache(maxsize=1024)
def _classify_metric(name: str) -> MetricSpec:
    """Return the properties of the metric function, scorer or hand-written comparison `name`."""
    name_words = frozenset(split_identifier(name))
    if name.endswith("_curve"):
        return MetricSpec(name, MetricKind.CURVE)
    is_accuracy = "accuracy" in name and "balanced" not in name
    kind = _METRIC_KINDS.get(name, MetricKind.ACCURACY if is_accuracy else MetricKind.OTHER)
    if name.startswith("val_"):  # a key of a Keras history
        kind = MetricKind.HISTORY
    if "neg" in name_words or name.startswith("d2_"):
        return MetricSpec(name, kind, is_higher_better=True)
    if name_words & _LOSS_WORDS:
        return MetricSpec(name, kind, is_higher_better=False)
    is_gain = (name in _GAIN_METRICS or bool(name_words & _GAIN_WORDS)) and not name.endswith("_support")
    return MetricSpec(name, kind, is_gain or None)


def record_evaluation(
    call: LibraryCall,
    metric: str,
    first: AbstractData,
    second: AbstractData | None,
    is_implicit: bool = False,
) -> AbstractData:
    """Record an evaluation by `metric`, and return a score that is marked with the `Evaluation`.

    Either `first` or `second` holds the predictions, and the other holds the true labels.
    """
    predicted, true_labels = (second, first) if second and not _get_predictions(first) else (first, second)
    if second and second.rows and not _get_predictions(predicted):
        predicted, true_labels = _get_residual_predictions(first) or predicted, second
    elif second and first.rows and not _get_predictions(predicted):
        predicted = _get_residual_predictions(second) or predicted
    predictions = _get_predictions(predicted)
    if not predictions:
        return AbstractData.create_summary(Lineage())
    context = call.execution_context
    rows = _get_evaluated_rows(predicted, predictions, true_labels)
    if not rows:
        return AbstractData.create_summary(Lineage())
    evaluation = Evaluation(
        call.site,
        context.control_context,
        _classify_metric(metric),
        rows,
        predictions,
        predicted,
        true_labels,
        context.is_in_assert,
        is_implicit,
    )
    evaluation.is_plot = metric == "from_predictions"
    context.event_log.evaluations.append(evaluation)
    return AbstractData.create_summary(Lineage(marks=frozenset({evaluation})))


def _get_predictions(data: AbstractData) -> tuple[PredictionEvent, ...]:
    return tuple(
        sorted(data.iter_marks(PredictionEvent), key=lambda prediction: prediction.context.sequence_number)
    )


def _get_residual_predictions(scores: AbstractData) -> AbstractData | None:
    """Return the predictions behind `scores` if these are reconstruction errors, used as anomaly scores."""
    residuals = [
        evaluation
        for evaluation in scores.iter_marks(Evaluation)
        if evaluation.metric.kind is MetricKind.RESIDUAL
    ]
    return residuals[0].predicted_data if len(residuals) == 1 else None


def _get_evaluated_rows(
    predicted: AbstractData, predictions: tuple[PredictionEvent, ...], true_labels: AbstractData | None
) -> RowSet:
    """Return the input rows of `predictions`, narrowed to those of `predicted` or `true_labels`."""
    if has_role_mask(predicted.rows):
        return predicted.rows.without_kinds(RowOperationKind.SINGLE_ROW)
    rows = RowSet.create_union(prediction.features.rows for prediction in predictions)
    if (
        true_labels
        and all(origin.is_assumed and not origin.role for origin in rows.origins)
        and not rows.has_operation(RowOperationKind.PARTITION)
    ):
        return (
            true_labels.rows
            if rows.origins != true_labels.rows.origins or not is_row_subset(rows, true_labels.rows)
            else rows
        )
    if true_labels and rows.is_single_sample and not _is_same_batch(rows, true_labels.rows):
        rows = true_labels.rows
    for candidate in (predicted, true_labels):
        if candidate and compare_row_sets(rows, candidate.rows) is CONTAINS:
            rows = candidate.rows
    # A loop that indexes one row per iteration evaluates all rows.
    return (
        rows.without_kinds(RowOperationKind.SINGLE_ROW)
        if any(find_induction_variable(operation.key) for operation in rows.get_operations())
        else rows
    )


def _is_same_batch(predicted: RowSet, true_labels: RowSet) -> bool:
    """Return whether both row sets are the same mini-batch slice, and not a window and its target."""
    blocks = [
        [operation.selector for operation in rows.get_operations() if operation.subkind is RowSubkind.BLOCK]
        for rows in (predicted, true_labels)
    ]
    return bool(blocks[0]) and blocks[0] == blocks[1]


def record_label_comparison(condition: Value, call: LibraryCall) -> None:
    """Record an evaluation if `condition` compares one prediction with its label (`p[i] == y[i]`)."""
    if (
        isinstance(condition, DataReference)
        and condition.data.rows.is_single_sample
        and condition.data.mask_operations
    ):
        for comparison in sorted(
            condition.data.iter_marks(LabelComparisonMark), key=lambda mark: mark.sequence_number
        ):
            record_evaluation(call, comparison.metric, comparison.predicted_data, comparison.true_labels)


def is_metric_name(name: str) -> bool:
    return not _METRIC_WORDS.isdisjoint(split_identifier(name)) or name in ("f1", "r2")


def evaluate_unknown_metric(name: str, call: LibraryCall) -> HandlerResult:
    """Treat the unmodelled function `name` as a metric. Return None without predictions and labels."""
    parts = [
        data
        for value in call.argument_values[:4]
        if isinstance(value, (DataReference, SequenceValue)) and (data := to_data(value, call))
    ]
    predicted = [data for data in parts if _get_predictions(data)]
    labels = [data for data in parts if data.rows and not _get_predictions(data)]
    return record_evaluation(call, name, predicted[0], labels[0]) if predicted and labels else None


class TrainingHistory(LibraryObject):
    """A Keras `History` and its `history` dictionary. The `val_` keys hold the scores of `validation`."""

    def __init__(self, validation: Evaluation) -> None:
        super().__init__()
        self.validation = validation

    def get_attribute(self, call: LibraryCall) -> HandlerResult:
        return self if call.name == "history" else UNKNOWN

    def get_item(self, key: Value, call: LibraryCall) -> HandlerResult:
        if not isinstance(key, str) or not key.startswith("val_"):
            return UNKNOWN
        validation = self.validation
        return record_evaluation(
            call, key, validation.predicted_data, validation.true_labels, is_implicit=True
        )


class MetricObject(LibraryObject):
    """A loss or a metric object, which is called or updated with predictions and labels."""

    def __init__(self, class_name: str) -> None:
        super().__init__()
        self.class_name = class_name
        self.latest_score: Value = UNKNOWN

    def invoke(self, call: LibraryCall) -> HandlerResult:
        score = evaluate_unknown_metric(self.class_name, call) or UNKNOWN
        call.execution_context.heap.set_field(self, "latest_score", score)
        return score

    def call_method(self, call: LibraryCall) -> HandlerResult:
        if call.name in ("to", "cuda"):
            return self
        return self.invoke(call) if len(call.argument_values) > 1 else self.latest_score
