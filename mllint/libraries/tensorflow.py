"""TensorFlow's `GradientTape`."""

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.values import UNKNOWN, Value
from mllint.semantics.coercion import to_data
from mllint.semantics.estimators.networks import handle_backward
from mllint.semantics.registry import register_function


class GradientTape(LibraryObject):
    def call_method(self, call: LibraryCall) -> Value:
        loss = to_data(call.get_argument(0, "target"), call)
        if call.name == "gradient" and loss:
            handle_backward(loss, call)
        return UNKNOWN


@register_function("tensorflow", "GradientTape")
def _handle_gradient_tape(call: LibraryCall) -> Value:
    return GradientTape()
