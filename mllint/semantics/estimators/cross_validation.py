"""Cross-validation, hyperparameter searches and other meta-estimators."""

from mllint.domain.calls import LibraryCall
from mllint.domain.data import AbstractData
from mllint.domain.events import UNKNOWN_MODEL_CLASS, FitEvent, SearchResultAccess
from mllint.domain.lineage import FlagMark, Lineage
from mllint.domain.sites import LoopExecution
from mllint.domain.values import UNKNOWN, DataReference, HandlerResult, SequenceValue, Value
from mllint.semantics.estimators.base import Estimator
from mllint.semantics.estimators.models import Model
from mllint.semantics.estimators.scoring import record_evaluation
from mllint.semantics.estimators.specifications import EstimatorKind, SplitterSpec
from mllint.semantics.estimators.splitting import FoldIterator, Splitter
from mllint.semantics.registry import SPLITTERS
from mllint.semantics.tabular.row_selection import select_rows

_UNKNOWN_SPLITTER = SplitterSpec(is_shuffled_by_default=False)


def run_cross_validation(
    estimator: Value, features: AbstractData, labels: AbstractData | None, cv: Value, call: LibraryCall
) -> tuple[AbstractData, AbstractData]:
    """Fit and evaluate a clone of `estimator` on one fold of `cv`. Return (predictions, score)."""
    model = create_unfitted_model(estimator, call)
    if isinstance(cv, FoldIterator):
        indices = cv.get_loop_element(LoopExecution(), call)
        assert isinstance(indices, SequenceValue)
        parts = [
            [select_rows(data, index, call) for index in indices.items]
            for data in ([features, labels] if labels and labels.rows else [features])
        ]
    else:
        _, parts = _resolve_splitter(cv, model, labels, call).split_data(
            features, labels, call.get_argument(None, "groups"), call
        )
    train_labels, test_labels = parts[1] if len(parts) > 1 else (None, None)
    fit = model.record_fit(parts[0][0], train_labels, call)
    fit.is_per_fold = True
    predicted = model.record_prediction(parts[0][1], call)
    scoring = call.get_argument(
        None, "scoring", default="accuracy" if model.final_kind is EstimatorKind.CLASSIFIER else None
    )
    metric = scoring if isinstance(scoring, str) else call.name
    return predicted, record_evaluation(call, metric, predicted, test_labels, is_implicit=True)


def create_unfitted_model(estimator: Value, call: LibraryCall) -> Model:
    """Return an unfitted clone of `estimator`, or a model of unknown kind if it is not a `Model`."""
    base = call.execution_context.get_library_base(estimator)
    clone = base.clone_unfitted(call) if isinstance(base, Estimator) else None
    return (
        clone
        if isinstance(clone, Model)
        else Model(UNKNOWN_MODEL_CLASS, EstimatorKind.UNKNOWN, call.derive_call("", (), {}))
    )


def _resolve_splitter(cv: Value, model: Model, labels: AbstractData | None, call: LibraryCall) -> Splitter:
    if isinstance(cv, Splitter):
        return cv
    if cv is not None and not isinstance(cv, int):
        return Splitter("cv", _UNKNOWN_SPLITTER, call.derive_call("", [UNKNOWN], {}), is_implicit=True)
    is_multilabel = labels is not None and (
        FlagMark.ONE_HOT in labels.lineage.marks
        or (labels.columns.unnamed_lineage is None and len(labels.columns.named_lineages) > 1)
    )
    is_unstratified = model.final_kind is EstimatorKind.REGRESSOR or is_multilabel
    name = "KFold" if is_unstratified else "StratifiedKFold"
    return Splitter(name, SPLITTERS[name], call.derive_call("", [cv or 5], {}), is_implicit=True)


class MetaEstimator(Model):
    @property
    def base_estimator(self) -> Value:
        return self.params.get(
            "estimator", self.arguments[0] if self.arguments else self.params.get("base_estimator")
        )

    @property
    def final_kind(self) -> EstimatorKind:
        base_estimator = self.base_estimator
        return base_estimator.final_kind if isinstance(base_estimator, Model) else EstimatorKind.UNKNOWN

    def get_model_input(self, data: AbstractData, call: LibraryCall) -> AbstractData:
        base_estimator = self.base_estimator
        return (
            base_estimator.get_model_input(data, call)
            if isinstance(base_estimator, Estimator)
            else data.widen_data()
        )


class HyperparameterSearch(MetaEstimator):
    def train_model(self, features: AbstractData, labels: AbstractData | None, call: LibraryCall) -> FitEvent:
        cv = self.params.get("cv", UNKNOWN if "**" in self.params else None)
        options = {
            "groups": call.get_argument(None, "groups"),
            "scoring": self.params.get("scoring", "search"),
        }
        run_cross_validation(
            self.base_estimator, features, labels, cv, call.derive_call(call.name, (), options)
        )
        fit = super().train_model(features, labels, call)
        fit.is_search = True
        base_estimator = self.base_estimator
        fit.has_preprocessing = (
            isinstance(base_estimator, Model) and base_estimator.kind is EstimatorKind.PIPELINE
        )
        return fit

    def get_attribute(self, call: LibraryCall) -> HandlerResult:
        if call.name not in ("best_params_", "best_score_", "best_estimator_") or not self.fit:
            return super().get_attribute(call)
        result = SearchResultAccess(
            call.site, call.execution_context.control_context, self.fit, call.name == "best_score_"
        )
        call.execution_context.event_log.search_results.append(result)
        summary = DataReference(AbstractData.create_summary(Lineage(marks=frozenset({result}))))
        if call.name != "best_estimator_":
            return summary
        best_estimator = create_unfitted_model(self.base_estimator, call)
        best_estimator.params = {**best_estimator.params, "**": summary}
        best_estimator.fit, best_estimator.learned_state, best_estimator.fitted_params = (
            self.fit,
            self.learned_state,
            best_estimator.params,
        )
        return best_estimator


class Calibrator(MetaEstimator):
    def train_model(self, features: AbstractData, labels: AbstractData | None, call: LibraryCall) -> FitEvent:
        fit = super().train_model(features, labels, call)
        base_estimator = self.base_estimator
        is_prefit = self.params.get("cv") == "prefit" or (
            isinstance(base_estimator, Model) and base_estimator.is_frozen
        )
        fit.calibrated_fit = base_estimator.fit if isinstance(base_estimator, Model) and is_prefit else None
        return fit
