"""The `Estimator` base class, and the transfer functions of transformers and resamplers."""

import copy
from collections.abc import Mapping

from msgspec.structs import astuple

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import AppliedStateMark, LearnedState, LearnedStateKind
from mllint.domain.execution_context import EnclosingFit
from mllint.domain.lineage import Lineage
from mllint.domain.order import RowOrder
from mllint.domain.rows import RowOperation, RowOperationKind
from mllint.domain.values import (
    UNKNOWN,
    DataReference,
    ExternalName,
    HandlerResult,
    LibraryMethod,
    Namespace,
    Value,
)
from mllint.semantics.coercion import to_data, to_data_or_unknown, to_reference_sequence
from mllint.semantics.estimators.specifications import EstimatorKind, EstimatorSpec
from mllint.semantics.tabular.elementwise import remove_marks

LEARNED_STATE_KINDS = {
    EstimatorKind.SCALER: LearnedStateKind.FEATURES,
    EstimatorKind.IMPUTER: LearnedStateKind.FEATURES,
    EstimatorKind.PROJECTION: LearnedStateKind.FEATURES,
    EstimatorKind.FEATURE_FILTER: LearnedStateKind.FEATURES,
    EstimatorKind.CATEGORY_ENCODER: LearnedStateKind.CATEGORIES,
    EstimatorKind.SUPERVISED_SELECTOR: LearnedStateKind.LABELS,
    EstimatorKind.TARGET_ENCODER: LearnedStateKind.LABELS,
}
_COLUMN_PRESERVING_KINDS = (
    EstimatorKind.SCALER,
    EstimatorKind.IMPUTER,
    EstimatorKind.TARGET_ENCODER,
    EstimatorKind.CATEGORY_ENCODER,
)
_TRANSFORMER_FIT_METHODS = ("fit", "partial_fit", "adapt", "fit_on_texts", "build_vocab", "train")
_TRANSFORM_METHODS = (
    *("transform", "texts_to_sequences", "texts_to_matrix", "infer_vector", "doc2bow", "get_vector"),
    "standardize",
)
_ESTIMATOR_METHODS = (
    *_TRANSFORMER_FIT_METHODS,
    *_TRANSFORM_METHODS,
    "fit_transform",
    "predict",
    "predict_proba",
    "score",
)
_FEATURE_KEYWORDS = (
    "X",
    "x",
    "raw_documents",
    "data",
    "texts",
    "y",
    "sentences",
    "corpus_iterable",
    "dataset",
)


class Estimator(LibraryObject):
    is_frozen = False  # `fit` does nothing

    def __init__(self, class_name: str, kind: EstimatorKind, call: LibraryCall) -> None:
        super().__init__()
        self.class_name = class_name
        self.kind = kind
        self.params: Mapping[str, Value] = call.kwargs
        self.arguments = tuple(call.args)
        self.loops = call.execution_context.loops
        self.learned_state: LearnedState | None = None

    @property
    def display_name(self) -> str:
        return self.name or self.class_name

    def clone_unfitted(self, call: LibraryCall) -> Estimator:
        """Return an unfitted copy of this estimator, as `sklearn.base.clone` does."""
        clone = self.copy_estimator()
        clone.learned_state, clone.loops = None, call.execution_context.loops
        return clone

    def copy_estimator(self) -> Estimator:
        duplicate = copy.copy(self)
        LibraryObject.__init__(duplicate)
        return duplicate

    def get_model_input(self, data: AbstractData, call: LibraryCall) -> AbstractData:
        """Return `data` restricted to the columns that the final model receives."""
        return data

    def get_learned_attribute(self) -> HandlerResult:
        """Return a summary marked with `learned_state`, or `UNKNOWN` if the estimator is unfitted."""
        return (
            AbstractData.create_summary(Lineage(marks=frozenset({self.learned_state})), self.display_name)
            if self.learned_state
            else UNKNOWN
        )

    def get_attribute(self, call: LibraryCall) -> HandlerResult:
        if call.name in self.params:
            return self.params[call.name]
        if call.name in _ESTIMATOR_METHODS:
            return LibraryMethod(self, call.name)
        return (
            self.get_learned_attribute() if call.name.endswith("_") and call.name != "classes_" else UNKNOWN
        )

    def call_method(self, call: LibraryCall) -> HandlerResult:
        if call.name == "__deepcopy__":
            return self.copy_estimator()
        if call.name == "set_params":
            call.execution_context.heap.set_field(self, "params", {**self.params, **call.kwargs})
        return self if call.name.startswith("set") else UNKNOWN

    def record_learned_state(
        self, data: AbstractData, kind: LearnedStateKind, call: LibraryCall, is_model: bool = False
    ) -> None:
        context = call.execution_context
        site, name, subject = astuple(
            context.enclosing_fit or EnclosingFit(call.site, self.display_name, data.name)
        )
        is_rescaling = self.kind in (
            EstimatorKind.SCALER,
            EstimatorKind.PROJECTION,
            EstimatorKind.SUPERVISED_PROJECTION,
        )
        rescaler_name = self.class_name if is_rescaling else ""
        learned_state = LearnedState(
            site, context.control_context, kind, data.rows, name, subject, True, rescaler_name
        )
        learned_state.is_model, learned_state.input_columns = is_model, data.columns
        context.heap.set_field(self, "learned_state", learned_state)


def get_features_argument(call: LibraryCall) -> AbstractData:
    return to_data_or_unknown(call.get_argument(0, *_FEATURE_KEYWORDS), call)


def create_transformed_data(
    data: AbstractData, columns: ColumnMap, learned_state: LearnedState | None, call: LibraryCall
) -> AbstractData:
    result = data.with_columns(columns).replace(
        container_kind=data.container_kind
        if columns.source_table is data.columns.source_table
        else ContainerKind.ARRAY
    )
    result = (
        result if result.column_selection_site else result.replace(column_selection_site=call.site.statement)
    )
    return (
        result.with_marks(AppliedStateMark(learned_state, call.site.statement)) if learned_state else result
    )


class Transformer(Estimator):
    def call_method(self, call: LibraryCall) -> HandlerResult:
        if call.name in (*_TRANSFORMER_FIT_METHODS, "fit_transform"):
            data = get_features_argument(call)
            kind = None if self.is_frozen else LEARNED_STATE_KINDS.get(self.kind)
            if kind and not data.rows.has_operation(RowOperationKind.SINGLE_ROW):
                uses_labels = self.is_supervised_with_labels and to_data(call.get_argument(1, "y"), call)
                self.record_learned_state(data, LearnedStateKind.LABELS if uses_labels else kind, call)
            return self._transform_data(data, call) if call.name == "fit_transform" else self
        if call.name in _TRANSFORM_METHODS:
            return self.invoke(call)
        if call.name == "inverse_transform":
            return self._inverse_transform(call)
        if call.name == "get_support" or (
            call.name.startswith("get_feature_names") and self._is_feature_selector
        ):
            return self.get_learned_attribute()
        if (
            call.name in ("predict", "predict_proba", "score")
            and self.kind is EstimatorKind.SUPERVISED_SELECTOR
        ):
            return UNKNOWN
        return super().call_method(call)

    def invoke(self, call: LibraryCall) -> HandlerResult:
        data = to_data(call.get_argument(0, *_FEATURE_KEYWORDS), call)
        return (
            self._transform_data(data, call)
            if data
            else self._transform_data(get_features_argument(call), call)
        )

    def get_attribute(self, call: LibraryCall) -> HandlerResult:
        return self if call.name in ("wv", "dv", "docvecs") else super().get_attribute(call)

    def get_item(self, key: Value, call: LibraryCall) -> HandlerResult:
        """Model indexing of a Gensim model: `key` is a word to look up or a corpus to transform."""
        data = to_data(key, call)
        return self._transform_data(data, call) if data and data.rows else self.get_learned_attribute()

    @property
    def _is_feature_selector(self) -> bool:
        return self.kind in (EstimatorKind.SUPERVISED_SELECTOR, EstimatorKind.FEATURE_FILTER)

    def _transform_data(self, data: AbstractData, call: LibraryCall) -> AbstractData:
        if self.class_name == "FunctionTransformer":
            return self._apply_function(data, call)
        if self.kind in LEARNED_STATE_KINDS and self.learned_state is None:
            return data.widen_data().replace(container_kind=ContainerKind.ARRAY)
        columns = data.columns
        if self._is_feature_selector:
            columns = columns.widen_columns()
        elif self.kind not in _COLUMN_PRESERVING_KINDS and self.class_name not in (
            "PolynomialFeatures",
            "Normalizer",
        ):
            columns = (
                columns.mix_columns() if self.kind is EstimatorKind.PROJECTION else columns.widen_columns()
            )
        result = create_transformed_data(data, columns, self.learned_state, call)
        return (
            result.replace(container_kind=ContainerKind.ARRAY)
            if self.kind in (EstimatorKind.SCALER, EstimatorKind.IMPUTER) and not self.has_table_output
            else result
        )

    has_table_output = False
    is_supervised_with_labels = False

    def _apply_function(self, data: AbstractData, call: LibraryCall) -> AbstractData:
        function = self.params.get("func", self.arguments[0] if self.arguments else None)
        if not isinstance(function, (Namespace, ExternalName)):
            return data
        context = call.execution_context
        with context.enter_fit(call.site, self.display_name, data.name):
            result = to_data(context.invoke_callable(function, [DataReference(data)], call.site), call)
        return result if result and result.rows else data.widen_data()

    def _inverse_transform(self, call: LibraryCall) -> HandlerResult:
        data = to_data(call.get_argument(0, "X", "y"), call)
        if data is None:
            return UNKNOWN
        return remove_marks(
            data, lambda mark: isinstance(mark, AppliedStateMark) and mark.learned_state is self.learned_state
        )


class Resampler(Estimator):
    is_output_class_sorted = False

    def call_method(self, call: LibraryCall) -> HandlerResult:
        if call.name not in ("fit_resample", "fit_sample", "sample"):
            return self if call.name == "fit" else super().call_method(call)
        return to_reference_sequence(
            *self.resample_data(
                [get_features_argument(call), to_data_or_unknown(call.get_argument(1, "y"), call)], call
            )
        )

    def resample_data(self, parts: list[AbstractData], call: LibraryCall) -> list[AbstractData]:
        kind = (
            RowOperationKind.OVERSAMPLED
            if self.kind is EstimatorKind.OVERSAMPLER
            else RowOperationKind.UNDERSAMPLED
        )
        operation = RowOperation(
            kind, call.site, site=call.site, description=self.display_name, is_balancing=True
        )
        order = RowOrder(call.site)
        if self.is_output_class_sorted:
            order = RowOrder(
                call.site, call.site, sort_key=frozenset(), by_class=True, is_sorted_by_label=True
            )
        return [part.with_row_operations(operation).replace(order=order) for part in parts]


def resolve_estimator_kind(spec: EstimatorSpec, call: LibraryCall) -> EstimatorKind:
    def has_argument(name: str, value: object) -> bool:
        return call.get_argument(spec.argument_position, name) == value

    conditions = [has_argument(*spec.stateless_argument)] if spec.stateless_argument else []
    if spec.preset_state_parameter:
        preset_state = call.get_argument(None, spec.preset_state_parameter)
        # A string names a strategy for learning the state.
        conditions.append(preset_state is not None and not isinstance(preset_state, str))
    if conditions and all(conditions):
        return EstimatorKind.STATELESS
    if spec.stateful_argument and has_argument(*spec.stateful_argument):
        return EstimatorKind.PROJECTION
    return spec.kind


def fit_transform_argument(name: str, kind: EstimatorKind, call: LibraryCall) -> HandlerResult:
    """Model the function `name`, which fits a transformer of `kind` to its argument and applies it."""
    data = to_data(call.get_argument(0, "X", "a", "x"), call)
    if data is None or not data.rows or data.rows.is_single_sample:
        return data or UNKNOWN
    transformer = Transformer(name, kind, call.derive_call(name, (), {}))
    transformer.has_table_output = True
    return transformer.call_method(call.derive_call("fit_transform", [DataReference(data)], {}))
