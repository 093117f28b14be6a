"""bayes_opt: the `BayesianOptimization` tuner."""

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.values import UNKNOWN, Value
from mllint.semantics.estimators.tuning import optimize_objective
from mllint.semantics.registry import register_function


class BayesianOptimizer(LibraryObject):
    """A `BayesianOptimization` instance, which optimises `objective`."""

    def __init__(self, objective: Value) -> None:
        super().__init__()
        self.objective = objective

    def call_method(self, call: LibraryCall) -> Value:
        return optimize_objective(self.objective, [], call) if call.name == "maximize" else UNKNOWN


@register_function("bayes_opt", "BayesianOptimization")
def _handle_bayesian_optimization(call: LibraryCall) -> Value:
    return BayesianOptimizer(call.get_argument(0, "f"))
