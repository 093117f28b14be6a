"""KerasTuner: hyperparameter searches over Keras networks."""

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.data import AbstractData
from mllint.domain.lineage import Lineage
from mllint.domain.values import UNKNOWN, SequenceValue, Value
from mllint.semantics.estimators.model_selection import record_model_selection
from mllint.semantics.estimators.networks import create_network
from mllint.semantics.registry import register_function


class KerasTuner(LibraryObject):
    """A KerasTuner search, which ranks its trials by validation score."""

    best_model: Value = UNKNOWN

    def call_method(self, call: LibraryCall) -> Value:
        if call.name == "search":
            evaluations = call.execution_context.event_log.evaluations
            evaluation_count = len(evaluations)
            network = create_network(self.name or "the tuner", call)
            network.call_method(call.derive_call("fit", call.args))
            call.execution_context.heap.set_field(self, "best_model", network)
            record_model_selection(
                AbstractData.create_summary(Lineage(marks=frozenset(evaluations[evaluation_count:]))),
                call,
                "the tuner's objective",
                True,
            )
        return SequenceValue((self.best_model,), is_open=True) if call.name == "get_best_models" else UNKNOWN


@register_function("keras_tuner kerastuner", "RandomSearch GridSearch Hyperband BayesianOptimization")
def _handle_keras_tuner(call: LibraryCall) -> Value:
    return KerasTuner()
