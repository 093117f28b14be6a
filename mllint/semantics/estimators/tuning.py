"""Hyperparameter tuners that call an objective function repeatedly and select the best result."""

from mllint.domain.calls import LibraryCall
from mllint.domain.sites import LoopExecution
from mllint.domain.values import UNKNOWN, DictValue, Value
from mllint.semantics.coercion import to_data
from mllint.semantics.estimators.model_selection import record_model_selection
from mllint.semantics.registry import register_function


def optimize_objective(objective: Value, arguments: list[Value], call: LibraryCall) -> Value:
    context = call.execution_context
    with context.enter_symbolic_loop(LoopExecution()):
        result = context.invoke_callable(objective, arguments, call.site)
    score = to_data(result.entries.get("loss") if isinstance(result, DictValue) else result, call)
    if score:
        record_model_selection(score, call, "the tuner's objective", is_repeated=True)
    return UNKNOWN


@register_function("hyperopt", "fmin")
@register_function("skopt", "gp_minimize forest_minimize gbrt_minimize dummy_minimize")
def _handle_minimize(call: LibraryCall) -> Value:
    return optimize_objective(call.get_argument(0, "fn", "func"), [UNKNOWN], call)
