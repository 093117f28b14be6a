"""Models: fitting, predicting and scoring."""

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import (
    AppliedStateMark,
    FitEvent,
    LearnedStateKind,
    ModelPurpose,
    PredictionEvent,
    RoleBinding,
    SearchResultAccess,
)
from mllint.domain.lineage import UNKNOWN_DEPENDENCY, Lineage
from mllint.domain.marks import Mark
from mllint.domain.name_heuristics import PartitionRole
from mllint.domain.sites import LoopExecution
from mllint.domain.values import (
    UNKNOWN,
    DataReference,
    DictValue,
    HandlerResult,
    Value,
    to_equality_key,
)
from mllint.semantics.coercion import get_items
from mllint.semantics.estimators.base import Estimator, create_transformed_data, get_features_argument
from mllint.semantics.estimators.hyperparameters import get_configuration
from mllint.semantics.estimators.labeled_data import (
    LabeledDataset,
    get_features_and_labels,
    get_validation_sets,
)
from mllint.semantics.estimators.scoring import TrainingHistory, record_evaluation
from mllint.semantics.estimators.specifications import EstimatorKind
from mllint.semantics.estimators.splitting import apply_validation_split
from mllint.semantics.python.strings import to_normalized_path
from mllint.semantics.tabular.file_io import save_artifact

_PURPOSE_BY_KIND = {
    EstimatorKind.CLUSTERER: ModelPurpose.UNSUPERVISED,
    EstimatorKind.BASELINE: ModelPurpose.BASELINE,
    EstimatorKind.INFERENCE: ModelPurpose.INFERENCE,
    EstimatorKind.FORECASTER: ModelPurpose.FORECAST,
}
FIT_METHODS = ("fit", "partial_fit", "fit_generator", "train_on_batch")
PREDICT_METHODS = (
    *("predict", "predict_proba", "predict_log_proba", "decision_function", "predict_classes"),
    *("predict_generator", "predict_on_batch", "score_samples", "forward", "staged_predict"),
)
SCORE_METHODS = ("score", "evaluate", "evaluate_generator", "test_on_batch")
_WEIGHT_RESET_METHODS = (
    "set_weights",
    "load_weights",
    "load_state_dict",
    "apply",
    "reset_parameters",
    "reset_weights",
)
_SELF_RETURNING_METHODS = ("to", "cuda", "cpu", "float", "double", "half", "train", "eval", "compile")
_EARLY_STOPPING_KEYWORDS = (
    "early_stopping_rounds",
    "early_stopping_round",
    "early_stopping",
    "n_iter_no_change",
    "od_wait",
    "use_best_model",
)
_CLASS_WEIGHT_KEYWORDS = (
    "class_weight",
    "scale_pos_weight",
    "is_unbalance",
    "auto_class_weights",
    "class_weights",
)
_FEATURE_IMPORTANCE_ATTRIBUTES = (
    "feature_importances_",
    "coef_",
    "pvalues",
    "params",
    "ranking_",
    "support_",
)


class TrainingCallback(LibraryObject):
    validation_set_name: Value = None  # the monitored set, if it is not the default one

    def __init__(self, is_validation_driven: bool, checkpoint_path: Value = None) -> None:
        super().__init__()
        self.is_validation_driven = is_validation_driven  # depends on the validation score
        self.checkpoint_path = checkpoint_path


class Model(Estimator):
    package = ""  # of its class, if that has an entry in the estimator tables

    def __init__(self, class_name: str, kind: EstimatorKind, call: LibraryCall) -> None:
        super().__init__(class_name, kind, call)
        self.fit: FitEvent | None = None
        self.fitted_params: object = None

    @property
    def final_kind(self) -> EstimatorKind:
        """The kind of the final estimator inside any pipeline or meta-estimator."""
        return self.kind

    def clone_unfitted(self, call: LibraryCall) -> Estimator:
        clone = super().clone_unfitted(call)
        clone.__dict__["fit"] = None
        return clone

    def call_method(self, call: LibraryCall) -> HandlerResult:
        name = call.name
        if name in FIT_METHODS or name in ("fit_predict", "fit_transform"):
            if self.is_frozen and name in FIT_METHODS:
                return self
            features, labels = get_features_and_labels(
                call.get_argument(0, "X", "x", "generator"), call.get_argument(1, "y"), call
            )
            fit = self.train_model(features, labels, call)
            if name in FIT_METHODS:
                return self if self.kind is not EstimatorKind.NETWORK else _create_history(fit, call)
            return self.call_method(
                call.derive_call(name.removeprefix("fit_"), [DataReference(features)], {})
            )
        if name in PREDICT_METHODS or name.startswith("predict_"):
            return self.invoke(call)
        if name in SCORE_METHODS:
            features, labels = get_features_and_labels(
                call.get_argument(0, "X", "x"), call.get_argument(1, "y"), call
            )
            return self.evaluate_model(features, labels, call)
        dataset = call.get_argument(0, "data")
        if name in ("eval", "eval_metrics") and isinstance(dataset, LabeledDataset):  # boosters
            return self.evaluate_model(*dataset.get_epoch_data(), call)
        if name == "transform":
            data = get_features_argument(call)
            return (
                create_transformed_data(data, data.columns.mix_columns(), self.learned_state, call)
                if self.learned_state
                else data.widen_data()
            )
        saved_model = (
            call.execution_context.saved_files.get(to_normalized_path(call.get_argument(0)) or "")
            if name == "load_weights"
            else None
        )
        is_saved_unfitted = isinstance(saved_model, Model) and saved_model.fit is None
        if (
            name in _WEIGHT_RESET_METHODS
            and self.kind is EstimatorKind.NETWORK
            and (is_saved_unfitted or (call.execution_context.loops and saved_model is None))
        ):
            call.execution_context.heap.set_field(self, "loops", call.execution_context.loops)
            call.execution_context.heap.set_field(self, "fit", None)
        if name in ("load_weights", "load_state_dict", "load_model") and not isinstance(saved_model, Model):
            self.mark_as_pretrained(call.execution_context.loops, call)
        if name in ("save", "save_model", "save_weights"):
            self.mark_as_escaped()
            save_artifact(call.get_argument(0, "filepath"), self, call)
        if name in ("get_feature_importance", "feature_importance", "get_score", "get_fscore"):
            return self.get_learned_attribute()
        return self if name in (*_SELF_RETURNING_METHODS, "get_booster") else super().call_method(call)

    def invoke(self, call: LibraryCall) -> HandlerResult:
        features_value = call.get_argument(0, "X", "x", "data", "input", "inputs", "input_ids", "generator")
        predicted = self.record_prediction(get_features_and_labels(features_value, None, call)[0], call)
        options = [
            value
            for value in call.argument_values
            if value is not features_value and not isinstance(value, DataReference)
        ]
        call.execution_context.event_log.predictions[-1].options = frozenset(map(to_equality_key, options))
        return predicted

    def get_attribute(self, call: LibraryCall) -> HandlerResult:
        if call.name == "labels_" and self.fit:
            return self.record_prediction(self.fit.features, call)
        if call.name == "oob_score_" and self.fit:
            self.fit.has_oob_score = True
        if call.name in (*_FEATURE_IMPORTANCE_ATTRIBUTES, *PREDICT_METHODS, *SCORE_METHODS, *self.params):
            return super().get_attribute(call)
        return (
            self
            if call.name in ("module", "booster_", "model", "model_", "estimator_", "regressor_")
            else UNKNOWN
        )

    def mark_as_pretrained(self, loops: tuple[LoopExecution, ...], call: LibraryCall) -> None:
        """Record that loaded weights were fitted on an external training set, if no fit is recorded."""
        context = call.execution_context
        if not context.event_log.fits:
            rows = context.create_data(
                "the training rows", call.site, role=PartitionRole.TRAIN, key="trained elsewhere"
            ).widen_data()
            fit = FitEvent(
                call.site,
                context.control_context,
                self.display_name,
                self.class_name,
                ModelPurpose.SUPERVISED,
                rows,
                None,
            )
            fit.training_run, fit.training_run_loops = object(), loops
            context.heap.set_field(self, "fit", fit)

    def mark_as_per_iteration(self, call: LibraryCall) -> None:
        call.execution_context.heap.set_field(self, "loops", call.execution_context.loops)

    def mark_as_escaped(self) -> None:
        if self.fit:
            self.fit.has_escaped = True

    def train_model(self, features: AbstractData, labels: AbstractData | None, call: LibraryCall) -> FitEvent:
        validation_sets = get_validation_sets(call)
        if not validation_sets and call.get_argument(None, "validation_split") not in (None, 0):
            (features, labels), held_out = apply_validation_split(features, labels, call)
            call.execution_context.event_log.role_bindings.append(
                RoleBinding(
                    call.site, call.execution_context.control_context, held_out[0], PartitionRole.VALIDATION
                )
            )
            validation_sets = [held_out]
        fit = self.record_fit(features, labels, call)
        fit.validation_data = tuple(data for data, _ in validation_sets)
        fit.early_stopping_data = self._select_early_stopping_data(fit, call) if validation_sets else ()
        for data, true_labels in validation_sets:
            record_evaluation(
                call, "validation", self.record_prediction(data, call), true_labels, is_implicit=True
            )
        for callback in get_items(call.get_argument(None, "callbacks")):
            if isinstance(callback, TrainingCallback) and callback.checkpoint_path is not None:
                save_artifact(callback.checkpoint_path, self, call)
        return fit

    def record_fit(self, features: AbstractData, labels: AbstractData | None, call: LibraryCall) -> FitEvent:
        context = call.execution_context
        purpose = _PURPOSE_BY_KIND.get(self.final_kind, ModelPurpose.SUPERVISED)
        if (labels is None and self.final_kind is EstimatorKind.UNKNOWN) or _is_autoencoder(features, labels):
            purpose = ModelPurpose.UNSUPERVISED
        model_input = self.get_model_input(features, call)
        fit = FitEvent(
            call.site,
            context.control_context,
            self.display_name,
            self.class_name,
            purpose,
            model_input,
            labels,
        )
        fit.training_run, fit.training_run_loops = self._resolve_training_run(model_input, call)
        fit.configuration = get_configuration(self)
        fit.has_class_weights = self.has_class_weights(call)
        fit.is_classifier = self.final_kind is EstimatorKind.CLASSIFIER
        argument_data = (
            value.data
            for value in (*self.arguments, *self.params.values())
            if isinstance(value, DataReference)
        )
        fit.tuning_search = next(
            (result.fit for data in argument_data for result in data.iter_marks(SearchResultAccess)), None
        )
        fit.has_oob_score = self.params.get("oob_score") is True
        context.event_log.fits.append(fit)
        context.heap.set_field(self, "fit", fit)
        context.heap.set_field(self, "fitted_params", self.params)
        state_kind = (
            LearnedStateKind.FEATURES if purpose is ModelPurpose.UNSUPERVISED else LearnedStateKind.LABELS
        )
        self.record_learned_state(features, state_kind, call, is_model=True)
        return fit

    def has_class_weights(self, call: LibraryCall) -> bool:
        options = {**self.params, **call.kwargs}
        return any(
            options.get(keyword) not in (None, False, 1) or options.get(keyword) is True
            for keyword in _CLASS_WEIGHT_KEYWORDS
        )

    def _resolve_training_run(
        self, features: AbstractData, call: LibraryCall
    ) -> tuple[object, tuple[LoopExecution, ...]]:
        """Return the identity of the training run on `features`, and its enclosing loops.

        Incremental training, and a refit with the same data and parameters, continue the previous run.
        """
        is_incremental = (
            self.kind is EstimatorKind.NETWORK
            or call.name in ("partial_fit", "train_on_batch")
            or self.params.get("warm_start") is True
            or (self.kind is EstimatorKind.UNKNOWN and not {"epochs", "batch_size"}.isdisjoint(call.kwargs))
        )
        if is_incremental:
            return self.fit.training_run if self.fit else object(), self.loops
        previous_fit = None if any(loop.is_over_folds for loop in call.execution_context.loops) else self.fit
        if (
            previous_fit
            and previous_fit.features.has_same_cells(features)
            and self.fitted_params is self.params
        ):
            return previous_fit.training_run, previous_fit.training_run_loops
        return object(), call.execution_context.loops

    def _select_early_stopping_data(self, fit: FitEvent, call: LibraryCall) -> tuple[AbstractData, ...]:
        """Return the validation sets of `fit` that select its final iteration."""
        booster_params = call.get_argument(0, "params")
        options = {**self.params, **call.kwargs}
        options |= (
            {str(key): value for key, value in booster_params.entries.items()}
            if isinstance(booster_params, DictValue)
            else {}
        )
        if self.package == "catboost" and "**" not in options:
            options.setdefault("use_best_model", True)
        if "X_val" in options and self.package == "sklearn":
            options.setdefault("early_stopping", "auto")
        callbacks = [
            callback
            for callback in get_items(options.get("callbacks"))
            if isinstance(callback, TrainingCallback) and callback.is_validation_driven
        ]
        if not callbacks and all(options.get(name) in (None, False, 0) for name in _EARLY_STOPPING_KEYWORDS):
            return ()
        if self.package == "lightgbm":
            return tuple(data for data in fit.validation_data if data.rows != fit.features.rows)
        set_name = next((item.validation_set_name for item in callbacks if item.validation_set_name), None)
        if set_name is None:
            return fit.validation_data[-1:]
        # XGBoost names the sets in `evals`, and numbers those in `eval_set`.
        entries = get_items(call.get_argument(None, "valid_sets"))
        names = [get_items(entry)[1:] for entry in entries]
        return tuple(
            data
            for index, data in enumerate(fit.validation_data)
            if set_name == f"validation_{index}" or (set_name,) in names[index : index + 1]
        )

    def record_prediction(self, features: AbstractData, call: LibraryCall) -> AbstractData:
        prediction = PredictionEvent(
            call.site,
            call.execution_context.control_context,
            self.fit,
            self.get_model_input(features, call),
            self,
        )
        call.execution_context.event_log.predictions.append(prediction)
        marks: set[Mark] = {prediction, *features.iter_marks(AppliedStateMark)}
        if self.learned_state:
            marks.add(AppliedStateMark(self.learned_state, call.site.statement))
        lineage = Lineage(marks=frozenset(marks), direct_dependencies=frozenset({UNKNOWN_DEPENDENCY}))
        return features.with_columns(ColumnMap.from_single_column(None, lineage)).replace(
            container_kind=ContainerKind.ARRAY
        )

    def evaluate_model(
        self, features: AbstractData, labels: AbstractData | None, call: LibraryCall
    ) -> AbstractData:
        kind = self.final_kind if self.kind is EstimatorKind.PIPELINE else self.kind
        metric = "accuracy" if kind is EstimatorKind.CLASSIFIER and call.name == "score" else call.name
        return record_evaluation(call, metric, self.record_prediction(features, call), labels)


def _create_history(fit: FitEvent, call: LibraryCall) -> Value:
    """Return the history of `fit` if it monitors a test set, and otherwise UNKNOWN."""
    evaluations = call.execution_context.event_log.evaluations
    # Early stopping on the test set is already a selection, which ML503 reports.
    if not evaluations or evaluations[-1].site is not fit.site or fit.early_stopping_data:
        return UNKNOWN
    is_test_set = evaluations[-1].predicted_data.role is PartitionRole.TEST
    return TrainingHistory(evaluations[-1]) if is_test_set else UNKNOWN


def _is_autoencoder(features: AbstractData, labels: AbstractData | None) -> bool:
    return labels is not None and labels.columns is features.columns and labels.rows == features.rows
