"""Hugging Face Transformers: its trainer, training arguments and callbacks."""

from mllint.domain.calls import LibraryCall
from mllint.domain.values import Value
from mllint.semantics.estimators.models import TrainingCallback
from mllint.semantics.estimators.trainers import handle_trainer, handle_training_callback
from mllint.semantics.registry import register_function


@register_function("transformers", "TrainingArguments Seq2SeqTrainingArguments")
def _handle_training_arguments(call: LibraryCall) -> Value:
    return TrainingCallback(
        is_validation_driven=call.get_boolean_argument("load_best_model_at_end", False) is True
    )


register_function("transformers", "EarlyStoppingCallback")(handle_training_callback)
register_function("transformers", "Trainer Seq2SeqTrainer")(handle_trainer)
