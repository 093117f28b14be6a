"""PyTorch Lightning: its trainer and callbacks."""

from mllint.domain.calls import LibraryCall
from mllint.domain.values import Value
from mllint.semantics.estimators.models import TrainingCallback
from mllint.semantics.estimators.trainers import (
    handle_trainer,
    handle_training_callback,
    is_validation_metric,
)
from mllint.semantics.registry import register_function

_LIGHTNING_PACKAGES = "lightning pytorch_lightning"


@register_function(_LIGHTNING_PACKAGES, "ModelCheckpoint")
def _handle_model_checkpoint(call: LibraryCall) -> Value:
    """Without `monitor` it keeps the last epoch, and with `save_top_k` of 0 or -1 it keeps none or all."""
    selects_best_epoch = call.get_argument(5, "save_top_k", default=1) not in (0, -1)
    return TrainingCallback(selects_best_epoch and is_validation_metric(call.get_argument(2, "monitor")))


register_function(_LIGHTNING_PACKAGES, "EarlyStopping ReduceLROnPlateau")(handle_training_callback)
register_function(_LIGHTNING_PACKAGES, "Trainer Seq2SeqTrainer")(handle_trainer)
