"""The trainer and callback models that Lightning, Transformers and Keras share."""

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.name_heuristics import PartitionRole, infer_role
from mllint.domain.values import (
    UNKNOWN,
    DataReference,
    HandlerResult,
    Namespace,
    SequenceValue,
    Value,
    is_constant,
)
from mllint.semantics.coercion import get_items
from mllint.semantics.estimators.labeled_data import get_features_and_labels
from mllint.semantics.estimators.models import Model, TrainingCallback
from mllint.semantics.estimators.networks import create_network


def is_validation_metric(monitor: Value) -> bool:
    return isinstance(monitor, str) and infer_role(monitor) in (PartitionRole.VALIDATION, PartitionRole.TEST)


def handle_training_callback(call: LibraryCall) -> Value:
    is_checkpoint = call.name == "ModelCheckpoint"
    monitor = call.get_argument(1 if is_checkpoint else 0, "monitor", default="val_loss")
    saves_best_only = call.get_boolean_argument("save_best_only", False, position=3)
    is_validation_driven = is_validation_metric(monitor) and (not is_checkpoint or saves_best_only is True)
    return TrainingCallback(is_validation_driven, call.get_argument(0, "filepath") if is_checkpoint else None)


class Trainer(LibraryObject):
    """A Transformers trainer (model and data in the constructor) or a Lightning trainer (in `fit`)."""

    def __init__(self, call: LibraryCall) -> None:
        super().__init__()
        self.options = {"args": call.get_argument(1), **call.kwargs}
        self.model = _to_network(call.get_argument(0, "model"), call)

    def get_attribute(self, call: LibraryCall) -> Value:
        return self.model if call.name == "model" else UNKNOWN

    def call_method(self, call: LibraryCall) -> HandlerResult:
        if call.name == "train":
            self._fit_model(self.options.get("train_dataset"), self.options.get("eval_dataset"), call)
        elif call.name == "fit":
            call.execution_context.heap.set_field(
                self, "model", _to_network(call.get_argument(0, "model"), call)
            )
            data_source = call.get_argument(
                1, "train_dataloaders", "datamodule", default=call.get_argument(0, "model")
            )
            validation = call.get_argument(
                2, "val_dataloaders", default=data_source if _is_data_module(data_source, "val") else None
            )
            self._fit_model(
                _get_stage_loader(data_source, "train", call),
                _get_stage_loader(validation, "val", call),
                call,
            )
        elif call.name in ("evaluate", "predict", "test", "validate"):
            data_source = call.get_argument(None, "eval_dataset", "test_dataset", "dataloaders", "datamodule")
            # Lightning takes (model, dataloaders, ckpt_path), and Transformers takes the dataset first.
            positional = [value for value in call.args[:2] if not is_constant(value)]
            data_source = data_source or (positional[-1] if positional else self.options.get("eval_dataset"))
            stage = {"validate": "val"}.get(call.name, call.name)
            features, labels = get_features_and_labels(
                _get_stage_loader(data_source, stage, call), None, call
            )
            return (
                self.model.record_prediction(features, call)
                if call.name == "predict"
                else self.model.evaluate_model(features, labels, call)
            )
        return UNKNOWN

    def _fit_model(self, training: Value, validation: Value, call: LibraryCall) -> None:
        callbacks = SequenceValue((*get_items(self.options.get("callbacks")), self.options.get("args")))
        options = {"validation_data": validation, "callbacks": callbacks}
        features, labels = get_features_and_labels(training, None, call)
        self.model.train_model(
            features.with_columns(features.columns.to_inexact()),
            labels,
            call.derive_call(call.name, (), options),
        )


def _is_data_module(value: Value, stage: str) -> bool:
    return isinstance(value, Namespace) and value.has_member(f"{stage}_dataloader")


def _get_stage_loader(value: Value, stage: str, call: LibraryCall) -> Value:
    """Return the data loader for `stage` if `value` is a data module, and otherwise `value`."""
    if isinstance(value, DataReference) and value is call.get_argument(None, "datamodule"):
        return call.execution_context.invoke_method(value, "get", [stage], call.site)
    if not isinstance(value, Namespace) or not _is_data_module(value, stage):
        return value
    if value.has_member("setup") and stage == "train":
        call.execution_context.invoke_method(value, "setup", [None], call.site)
    return call.execution_context.invoke_method(value, f"{stage}_dataloader", (), call.site)


def _to_network(value: Value, call: LibraryCall) -> Model:
    base = call.execution_context.get_library_base(value)
    return base if isinstance(base, Model) else create_network("model", call)


def handle_trainer(call: LibraryCall) -> Value:
    return Trainer(call)
