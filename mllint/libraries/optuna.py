"""Optuna: studies, trials and `OptunaSearchCV`."""

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.data import AbstractData
from mllint.domain.events import FitEvent, ModelPurpose, SearchResultAccess
from mllint.domain.lineage import Lineage
from mllint.domain.linear_expressions import create_symbol
from mllint.domain.values import UNKNOWN, HandlerResult, Value
from mllint.semantics.coercion import to_data
from mllint.semantics.estimators.model_selection import record_model_selection
from mllint.semantics.estimators.specifications import EstimatorKind, EstimatorTable, create_estimator_specs
from mllint.semantics.estimators.tuning import optimize_objective
from mllint.semantics.registry import OPAQUE_METHODS, register_estimators, register_function

OPTUNA: EstimatorTable = {
    **create_estimator_specs(EstimatorKind.SEARCH, "OptunaSearchCV"),
}


class OptunaTrial(LibraryObject):
    def call_method(self, call: LibraryCall) -> Value:
        return create_symbol(object()) if call.name in ("suggest_int", "suggest_float") else UNKNOWN


class OptunaStudy(LibraryObject):
    fit: FitEvent | None = None  # the search, when its objective cross-validates

    def call_method(self, call: LibraryCall) -> Value:
        if call.name == "ask":
            return OptunaTrial()
        if call.name == "tell" and (score := to_data(call.get_argument(1, "values"), call)):
            record_model_selection(score, call, "the tuner's objective", is_repeated=True)
        if call.name == "optimize":
            context = call.execution_context
            split_count = len(context.event_log.splits)
            optimize_objective(call.get_argument(0, "func"), [OptunaTrial()], call)
            for split in context.event_log.splits[split_count:]:
                if split.is_cross_validation:
                    search = FitEvent(
                        call.site,
                        context.control_context,
                        self.name,
                        "Study",
                        ModelPurpose.SUPERVISED,
                        split.inputs[0],
                        None,
                    )
                    context.heap.set_field(self, "fit", search)
        return UNKNOWN

    def get_attribute(self, call: LibraryCall) -> HandlerResult:
        if call.name in ("best_params", "best_trial") and self.fit:
            result = SearchResultAccess(
                call.site, call.execution_context.control_context, self.fit, is_score=False
            )
            return AbstractData.create_summary(Lineage(marks=frozenset({result})))
        return super().get_attribute(call)


@register_function("optuna", "create_study load_study")
def _handle_create_study(call: LibraryCall) -> Value:
    return OptunaStudy()


def _call_study_method(call: LibraryCall) -> Value:
    return OptunaStudy().call_method(call)


register_estimators("optuna optuna_integration", OPTUNA)

OPAQUE_METHODS["optimize"] = _call_study_method
