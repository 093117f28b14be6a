"""Keras: networks, layers, callbacks, data generators and bundled datasets."""

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.name_heuristics import PartitionRole, infer_role_from_path
from mllint.domain.rows import RowOperation, RowOperationKind
from mllint.domain.values import (
    UNKNOWN,
    DataReference,
    ExternalName,
    HandlerResult,
    SequenceValue,
    Value,
    to_equality_key,
)
from mllint.semantics.coercion import get_items, to_data, to_data_or_unknown, to_reference_sequence, wrap_data
from mllint.semantics.estimators.base import Transformer
from mllint.semantics.estimators.models import Model
from mllint.semantics.estimators.networks import BatchedDataset, shuffle_each_epoch
from mllint.semantics.estimators.specifications import EstimatorKind, EstimatorTable, create_estimator_specs
from mllint.semantics.estimators.trainers import handle_training_callback
from mllint.semantics.python.strings import to_normalized_path
from mllint.semantics.registry import (
    CONSTRUCTORS,
    ESTIMATOR_SPECS,
    PATH_FUNCTIONS,
    register_estimators,
    register_function,
)
from mllint.semantics.tabular.datasets import create_dataset_pair
from mllint.semantics.tabular.row_selection import take_row_subset

KERAS: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.NETWORK, "Functional Model Sequential"),
    **create_estimator_specs(
        EstimatorKind.NETWORK,
        """
        ConvNeXtBase ConvNeXtLarge ConvNeXtSmall ConvNeXtTiny ConvNeXtXLarge DenseNet121 DenseNet169
        DenseNet201 EfficientNetB0 EfficientNetB1 EfficientNetB2 EfficientNetB3 EfficientNetB4
        EfficientNetB5 EfficientNetB6 EfficientNetB7 EfficientNetV2B0 EfficientNetV2B1 EfficientNetV2B2
        EfficientNetV2B3 EfficientNetV2L EfficientNetV2M EfficientNetV2S InceptionResNetV2 InceptionV3
        MobileNet MobileNetV2 MobileNetV3Large MobileNetV3Small NASNetLarge NASNetMobile ResNet101
        ResNet101V2 ResNet152 ResNet152V2 ResNet50 ResNet50V2 VGG16 VGG19 Xception
        """,
    ),
    **create_estimator_specs(
        EstimatorKind.STATELESS, "CategoryEncoding CenterCrop Hashing Rescaling Resizing UnitNormalization"
    ),
    **create_estimator_specs(EstimatorKind.SCALER, "Discretization Normalization"),
    **create_estimator_specs(EstimatorKind.PROJECTION, "TextVectorization Tokenizer"),
    **create_estimator_specs(EstimatorKind.CATEGORY_ENCODER, "IntegerLookup StringLookup"),
    # The wrappers build a new network for each fit.
    **create_estimator_specs(EstimatorKind.CLASSIFIER, "KerasClassifier SKLearnClassifier"),
    **create_estimator_specs(EstimatorKind.REGRESSOR, "KerasRegressor SKLearnRegressor"),
}


def handle_keras_dataset(source: ExternalName, call: LibraryCall) -> Value:
    """Return the training and test sets of `keras.datasets.<name>.load_data()`."""
    name = source.qualified_name.split(".")[-2]
    parts = (
        call.execution_context.create_data(
            f"{name} {role.value}", call.site, ContainerKind.ARRAY, role, key=(name, role)
        )
        for role in (PartitionRole.TRAIN, PartitionRole.TEST)
    )
    return SequenceValue(tuple(to_reference_sequence(*create_dataset_pair(part)) for part in parts))


def _load_keras_dataset(source: ExternalName, call: LibraryCall) -> Value:
    """Return None for a `load_data` outside `keras.datasets`."""
    return handle_keras_dataset(source, call) if source.qualified_name.startswith("keras.datasets.") else None


class ImageDataGenerator(LibraryObject):
    """Keras's `ImageDataGenerator`."""

    def call_method(self, call: LibraryCall) -> HandlerResult:
        if call.name in ("random_transform", "apply_transform"):
            return to_data(call.get_argument(0, "x"), call) or UNKNOWN
        if call.name == "flow":
            dataset = BatchedDataset(
                to_data_or_unknown(call.get_argument(0, "x"), call), to_data(call.get_argument(1, "y"), call)
            )
        elif call.name == "flow_from_dataframe":
            dataset = BatchedDataset(
                to_data_or_unknown(call.get_argument(0, "dataframe"), call).widen_data(), None
            )
        else:
            return _handle_dataset_from_directory(call) if call.name == "flow_from_directory" else UNKNOWN
        return _apply_subset_and_shuffle(dataset, call)


@register_function("keras", "ImageDataGenerator")
def _handle_image_data_generator(call: LibraryCall) -> Value:
    return ImageDataGenerator()


@register_function(
    "keras", "image_dataset_from_directory text_dataset_from_directory audio_dataset_from_directory"
)
def _handle_dataset_from_directory(call: LibraryCall) -> Value:
    path = to_normalized_path(call.get_argument(0, "directory"))
    data = call.execution_context.create_data(
        path or call.name, call.site, ContainerKind.ARRAY, infer_role_from_path(path or ""), path
    )
    return _apply_subset_and_shuffle(BatchedDataset(data, None), call)


def _apply_subset_and_shuffle(dataset: BatchedDataset, call: LibraryCall) -> Value:
    subset = call.get_argument(None, "subset")
    if subset == "both":
        return SequenceValue(
            tuple(_select_subset(dataset, name, call) for name in ("training", "validation"))
        )
    return _select_subset(dataset, subset, call)


def _select_subset(dataset: BatchedDataset, subset: Value, call: LibraryCall) -> BatchedDataset:
    if subset is not None:
        partition_index = RowOperation(
            RowOperationKind.PARTITION, "subset", to_equality_key(subset), site=call.site
        )
        role = PartitionRole.VALIDATION if subset == "validation" else None
        dataset = dataset.with_feature_rows(
            take_row_subset(dataset.features, partition_index).replace(role=role)
        )
    return shuffle_each_epoch(dataset, call) if call.get_boolean_argument("shuffle", True) else dataset


class KerasNetwork(Model):
    """A Keras model, which applies its adapted preprocessing layers to every input."""

    def __init__(self, class_name: str, call: LibraryCall) -> None:
        super().__init__(class_name, EstimatorKind.NETWORK, call)
        self.items = get_items(call.get_argument(0, "layers"))

    def call_method(self, call: LibraryCall) -> HandlerResult:
        if call.name == "add" and isinstance(call.get_argument(0), Transformer):
            call.execution_context.heap.set_field(self, "items", (*self.items, call.get_argument(0)))
        return super().call_method(call)

    def get_model_input(self, data: AbstractData, call: LibraryCall) -> AbstractData:
        for layer in self.items:
            if isinstance(layer, Transformer) and layer.learned_state:
                data = to_data_or_unknown(
                    wrap_data(layer.invoke(call.derive_call("call", [DataReference(data)], {}))), call
                )
        return data


def _construct_network(source: ExternalName, call: LibraryCall) -> Value:
    spec = ESTIMATOR_SPECS["keras"].get(source.simple_name)
    return KerasNetwork(source.simple_name, call) if spec and spec.kind is EstimatorKind.NETWORK else None


PATH_FUNCTIONS["keras", "load_data"] = _load_keras_dataset

CONSTRUCTORS["keras"] = _construct_network

register_function("keras", "EarlyStopping ReduceLROnPlateau ModelCheckpoint")(handle_training_callback)

register_estimators("keras", KERAS)
