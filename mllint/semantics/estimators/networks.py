"""Transfer functions shared by deep-learning libraries: datasets, networks and backpropagation."""

from mllint.domain.calls import LibraryCall
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import Evaluation, PredictionEvent
from mllint.domain.order import ORIGINAL_ORDER
from mllint.domain.rows import BATCHING, RowSet
from mllint.domain.sites import LoopExecution
from mllint.domain.values import UNKNOWN, HandlerResult, Value
from mllint.semantics.coercion import get_items, to_data, to_data_or_unknown, to_reference_sequence, wrap_data
from mllint.semantics.estimators.labeled_data import LabeledDataset
from mllint.semantics.estimators.models import Model
from mllint.semantics.estimators.specifications import EstimatorKind
from mllint.semantics.registry import DATA_METHOD_HANDLERS, register_data_method, register_function
from mllint.semantics.tabular.ordering import shuffle_rows
from mllint.semantics.tabular.role_masks import has_role_mask
from mllint.semantics.tabular.row_evidence import concatenate_aligned_columns

_ROW_METHODS = ("shuffle", "take", "skip", "concatenate")


class BatchedDataset(LabeledDataset):
    """A dataset or data loader that yields batches of features and labels."""

    stored_order = ORIGINAL_ORDER  # order of the label attributes, which per-epoch shuffling does not change
    parent_dataset: BatchedDataset | None = None  # the dataset that a `Subset` indexes

    def get_loop_element(self, loop: LoopExecution, call: LibraryCall) -> HandlerResult:
        features, labels = self.get_epoch_data()
        if labels is None:
            return features.with_row_operations(BATCHING).replace(container_kind=ContainerKind.UNKNOWN)
        return to_reference_sequence(
            features.with_row_operations(BATCHING), labels.with_row_operations(BATCHING)
        )

    def get_attribute(self, call: LibraryCall) -> HandlerResult:
        if call.name in ("classes", "labels", "targets"):
            labels = self.labels or self.features.widen_data().replace(rows=self.features.rows)
            return labels.replace(order=self.stored_order)
        if call.name == "data":
            return self.features
        return self.parent_dataset or self if call.name == "dataset" else UNKNOWN

    def call_method(self, call: LibraryCall) -> HandlerResult:
        if call.name in ("next", "__next__"):
            return self.get_loop_element(LoopExecution(), call)
        if call.name not in _ROW_METHODS:
            return (
                self
                if call.name in ("__iter__", "batch", "prefetch", "cache", "repeat", "map", "padded_batch")
                else UNKNOWN
            )
        features = to_data(wrap_data(DATA_METHOD_HANDLERS[call.name](self.features, call)), call)
        return self.with_feature_rows(features) if features else UNKNOWN

    def create_subset(self, features: AbstractData) -> BatchedDataset:
        result = self.with_feature_rows(features)
        result.parent_dataset = self
        return result

    def with_feature_rows(self, features: AbstractData) -> BatchedDataset:
        existing_operations = set(self.features.rows.get_operations())
        operations = [
            operation for operation in features.rows.get_operations() if operation not in existing_operations
        ]
        return BatchedDataset(
            features,
            self.labels and self.labels.with_row_operations(*operations).replace(order=features.order),
        )


def to_batched_dataset(value: Value, call: LibraryCall) -> BatchedDataset:
    if isinstance(value, LabeledDataset):
        return BatchedDataset(value.features, value.labels)
    return BatchedDataset(to_data_or_unknown(value, call), None)


@register_function("torch", "TensorDataset")
@register_function("tensorflow", "from_tensor_slices")
def _handle_tensor_dataset(call: LibraryCall) -> Value:
    tensors = call.args if call.name == "TensorDataset" else get_items(call.get_argument(0, "tensors"))
    if not tensors:
        return UNKNOWN
    parts = [to_data_or_unknown(value, call) for value in tensors]
    return (
        BatchedDataset(concatenate_aligned_columns(parts[:-1]), parts[-1])
        if len(parts) > 1
        else BatchedDataset(parts[0], None)
    )


def shuffle_each_epoch(dataset: BatchedDataset, call: LibraryCall) -> BatchedDataset:
    result = dataset.with_feature_rows(
        shuffle_rows(dataset.features, call, (object(), True), is_reshuffled=True)
    )
    result.stored_order = dataset.features.order
    return result


@register_data_method("backward")
def handle_backward(loss: AbstractData, call: LibraryCall) -> Value:
    """Record a fit of each model whose predictions contribute to `loss`, as in a custom training loop."""
    pairs: list[tuple[PredictionEvent, AbstractData | None]] = [
        (prediction, None) for prediction in loss.iter_marks(PredictionEvent)
    ]
    masked_rows: dict[PredictionEvent, RowSet] = {}
    for evaluation in loss.iter_marks(Evaluation):
        evaluation.is_training_loss = True
        if has_role_mask(evaluation.rows):
            masked_rows |= dict.fromkeys(evaluation.predictions, evaluation.rows)
        pairs += [(prediction, evaluation.true_labels) for prediction in evaluation.predictions]
    for prediction, true_labels in sorted(pairs, key=lambda pair: pair[0].context.sequence_number):
        if isinstance(prediction.model, Model):
            features = prediction.features
            if prediction in masked_rows:
                features = features.replace(rows=masked_rows[prediction])
            if (
                features.container_kind is not ContainerKind.ARRAY
                and true_labels
                and not isinstance(true_labels.column_name, int)
            ):
                # The input is a batch object or a mapping, and `forward` selects the fields that it reads.
                features = features.with_columns(features.columns.to_inexact())
            prediction.model.record_fit(features, true_labels, call)
    return None


def create_network(class_name: str, call: LibraryCall) -> Model:
    return Model(class_name, EstimatorKind.NETWORK, call.derive_call(class_name, (), {}))
