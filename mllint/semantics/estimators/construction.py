"""Construction of the `LibraryObject` that models a library class."""

from mllint.domain.calls import LibraryCall
from mllint.domain.data import AbstractData
from mllint.domain.name_heuristics import split_identifier
from mllint.domain.values import ExternalName, SequenceValue, Value
from mllint.semantics.coercion import to_data, wrap_data
from mllint.semantics.estimators.base import (
    LEARNED_STATE_KINDS,
    Resampler,
    Transformer,
    resolve_estimator_kind,
)
from mllint.semantics.estimators.cross_validation import Calibrator, HyperparameterSearch
from mllint.semantics.estimators.forecasters import Forecaster
from mllint.semantics.estimators.models import Model
from mllint.semantics.estimators.networks import create_network
from mllint.semantics.estimators.pipelines import Pipeline
from mllint.semantics.estimators.scoring import MetricObject
from mllint.semantics.estimators.specifications import EstimatorKind, EstimatorSpec
from mllint.semantics.estimators.splitting import Splitter
from mllint.semantics.registry import CONSTRUCTORS, ESTIMATOR_SPECS, SPLITTERS

_MODEL_CLASSES: dict[EstimatorKind, type[Model]] = {
    EstimatorKind.FORECASTER: Forecaster,
    EstimatorKind.INFERENCE: Forecaster,
    EstimatorKind.SEARCH: HyperparameterSearch,
    EstimatorKind.CALIBRATOR: Calibrator,
    EstimatorKind.PIPELINE: Pipeline,
    EstimatorKind.FEATURE_UNION: Pipeline,
    EstimatorKind.COLUMN_TRANSFORMER: Pipeline,
}
_FORMULA_API_CLASSES = {"ols": "OLS", "logit": "Logit", "glm": "GLM", "probit": "Probit", "wls": "WLS"}
_NETWORK_PREFIXES = ("torch.nn.", "torchvision.models.", "timm.", "lightning.", "pytorch_lightning.")
_COLUMN_PARAMETER_WORDS = frozenset(
    ("feature", "features", "column", "columns", "col", "cols", "predictors", "formula", "target", "label")
)
_METRIC_PREFIXES = ("keras.losses.", "keras.metrics.", "torchmetrics.")


class ColumnSelectingModel(Model):
    """A model of an unknown class whose constructor arguments may name the columns that it reads."""

    def get_model_input(self, data: AbstractData, call: LibraryCall) -> AbstractData:
        return data.with_columns(data.columns.widen_columns())


def _may_select_columns(call: LibraryCall) -> bool:
    has_name_list = any(
        isinstance(value, SequenceValue) and any(isinstance(item, str) for item in value.items)
        for value in call.argument_values
    )
    return has_name_list or any(
        not isinstance(value, (int, float)) and not _COLUMN_PARAMETER_WORDS.isdisjoint(split_identifier(name))
        for name, value in call.kwargs.items()
    )


def construct_library_object(source: ExternalName, call: LibraryCall) -> Value:
    """Return the result of calling `source`, or None if it is not an estimator, splitter or metric."""
    package, name = source.package, source.simple_name
    if package == "statsmodels":
        name = _FORMULA_API_CLASSES.get(name, name)
    spec = ESTIMATOR_SPECS.get(package, {}).get(name)
    if package in CONSTRUCTORS and (instance := CONSTRUCTORS[package](source, call)):
        return instance
    if spec:
        return create_estimator(name, spec, package, call)
    if name in SPLITTERS and package in ("sklearn", "iterstrat"):
        return Splitter(name, SPLITTERS[name], call)
    if name[:1].isupper() and (name.endswith("Loss") or source.qualified_name.startswith(_METRIC_PREFIXES)):
        return MetricObject(name)
    if _is_network_constructor(source):
        return create_network(name, call)
    if name.endswith(("Classifier", "Regressor")):
        return (ColumnSelectingModel if _may_select_columns(call) else Model)(
            name, EstimatorKind.CLASSIFIER if name.endswith("Classifier") else EstimatorKind.REGRESSOR, call
        )
    if name == "auto_arima":
        forecaster = Forecaster(name, EstimatorKind.FORECASTER, call)
        return wrap_data(forecaster.call_method(call.derive_call("fit", call.args)))
    return None


def create_estimator(name: str, spec: EstimatorSpec, package: str, call: LibraryCall) -> Value:
    kind = resolve_estimator_kind(spec, call)
    if kind in (EstimatorKind.OVERSAMPLER, EstimatorKind.UNDERSAMPLER):
        resampler = Resampler(name, kind, call)
        resampler.is_output_class_sorted = spec.is_output_class_sorted
        return resampler
    if kind in LEARNED_STATE_KINDS or kind is EstimatorKind.STATELESS:
        transformer = Transformer(name, kind, call)
        transformer.is_supervised_with_labels = spec.is_supervised_with_labels
        transformer.has_table_output = package in ("feature_engine", "category_encoders")
        base_estimator = call.get_argument(0, "estimator")
        if (
            isinstance(base_estimator, Model)
            and base_estimator.learned_state
            and call.get_boolean_argument("prefit", False)
        ):
            transformer.learned_state = base_estimator.learned_state
        corpus = call.get_argument(0, "sentences", "documents", "corpus") if package == "gensim" else None
        if to_data(corpus, call):
            transformer.call_method(call.derive_call("fit", [corpus], {}))
        return transformer
    model = _MODEL_CLASSES.get(kind, Model)(name, kind, call)
    model.package = package
    return model


def _is_network_constructor(source: ExternalName) -> bool:
    name = source.qualified_name
    if source.package == "transformers":
        return source.simple_name == "from_pretrained" and ("Model" in name or "For" in name)
    if (
        not name.startswith(_NETWORK_PREFIXES)
        or ".functional." in name
        or ".init." in name
        or ".utils." in name
    ):
        return False
    if source.package in ("lightning", "pytorch_lightning"):
        return source.simple_name == "LightningModule"
    return source.simple_name[:1].isupper() or not name.startswith("torch.nn.")
