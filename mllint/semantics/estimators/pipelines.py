"""Composite estimators: pipelines, feature unions and column transformers."""

from collections.abc import Mapping

from mllint.domain.calls import LibraryCall
from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import FitEvent
from mllint.domain.sites import Site
from mllint.domain.values import UNKNOWN, DataReference, DictValue, HandlerResult, SequenceValue, Value
from mllint.semantics.coercion import get_items, to_column_names, to_data, wrap_data
from mllint.semantics.estimators.base import Resampler, Transformer, get_features_argument
from mllint.semantics.estimators.models import Model
from mllint.semantics.estimators.specifications import EstimatorKind
from mllint.semantics.tabular.column_selection import select_columns

_MAX_PIPELINE_RUNS = 4
_MAX_NESTING_DEPTH = 2
_ALL_COLUMN_INPUT_KINDS = (
    EstimatorKind.SCALER,
    EstimatorKind.IMPUTER,
    EstimatorKind.PROJECTION,
    EstimatorKind.CATEGORY_ENCODER,
)


class Pipeline(Model):
    """A pipeline, feature union or column transformer, according to `kind`."""

    _run_counts: Mapping[Site, int] = {}  # number of runs at the most recent call site

    @property
    def step_entries(self) -> list[tuple[Value, ...]]:
        """Each step as (name, estimator), or (name, estimator, columns)."""
        keywords = ("steps", "transformers", "transformer_list", "stages")
        steps_argument = (
            self.arguments[0]
            if self.arguments
            else next((self.params[keyword] for keyword in keywords if keyword in self.params), None)
        )
        entries = [
            entry.items if isinstance(entry, SequenceValue) else (None, entry)
            for entry in get_items(steps_argument)
        ]
        return [entry for entry in entries if len(entry) > 1]

    @property
    def final_kind(self) -> EstimatorKind:
        steps = self._flatten_steps()
        last_step = steps[-1] if steps else None
        return (
            last_step.final_kind
            if isinstance(last_step, Model) and not isinstance(last_step, Pipeline)
            else EstimatorKind.UNKNOWN
        )

    def _flatten_steps(self, depth: int = 0) -> list[Value]:
        """Return the steps, with each nested sequential pipeline replaced by its own steps."""
        steps: list[Value] = []
        for _, step, *_ in self.step_entries:
            if (
                isinstance(step, Pipeline)
                and step.kind is EstimatorKind.PIPELINE
                and depth < _MAX_NESTING_DEPTH
            ):
                steps += step._flatten_steps(depth + 1)
            else:
                steps.append(step)
        return steps

    def get_model_input(self, data: AbstractData, call: LibraryCall) -> AbstractData:
        if self.kind is EstimatorKind.COLUMN_TRANSFORMER:
            return data.with_columns(
                ColumnMap.concatenate_columns([part.columns for _, part in self._get_step_inputs(data, call)])
            )
        for _, step, *_ in self.step_entries:
            if isinstance(step, Pipeline) and step.kind is EstimatorKind.COLUMN_TRANSFORMER:
                return step.get_model_input(data, call)
            if (
                not isinstance(step, (Model, Resampler))
                and getattr(step, "kind", None) not in _ALL_COLUMN_INPUT_KINDS
            ):
                return data.with_columns(data.columns.widen_columns())
        return data

    def call_method(self, call: LibraryCall) -> HandlerResult:
        is_transformer = self.kind is not EstimatorKind.PIPELINE or (
            self.step_entries and self._is_last_step_transformer(call)
        )
        if call.name in ("fit_transform", "transform") or (call.name == "fit" and is_transformer):
            method_name = "transform" if call.name == "transform" else "fit_transform"
            result = self._run_steps(
                self.step_entries, get_features_argument(call), call.get_argument(1, "y"), method_name, call
            )
            return self if call.name == "fit" else result
        if call.name == "fit_resample":
            return self._run_resamplers(call)
        return super().call_method(call)

    def train_model(self, features: AbstractData, labels: AbstractData | None, call: LibraryCall) -> FitEvent:
        self._run_steps(
            self.step_entries[:-1], features, DataReference(labels) if labels else None, "fit_transform", call
        )
        fit = super().train_model(features, labels, call)
        fit.has_preprocessing = True
        return fit

    def has_class_weights(self, call: LibraryCall) -> bool:
        return any(
            isinstance(step, Resampler)
            or (isinstance(step, Model) and not isinstance(step, Pipeline) and step.has_class_weights(call))
            for step in self._flatten_steps()
        )

    def get_attribute(self, call: LibraryCall) -> Value:
        if call.name in ("named_steps", "named_transformers_"):
            return DictValue({entry[0]: entry[1] for entry in self.step_entries}, is_open=True)
        return self.params.get(call.name, UNKNOWN)

    def get_item(self, key: Value, call: LibraryCall) -> Value:
        return next((entry[1] for entry in self.step_entries if entry[0] == key), UNKNOWN)

    def _is_last_step_transformer(self, call: LibraryCall) -> bool:
        last_step = self.step_entries[-1][1]
        is_parallel = isinstance(last_step, Pipeline) and last_step.kind is not EstimatorKind.PIPELINE
        return (
            is_parallel
            or isinstance(last_step, Transformer)
            or call.execution_context.is_transformer(last_step)
        )

    def _run_resamplers(self, call: LibraryCall) -> Value:
        parts: Value = SequenceValue(tuple(call.args[:2]))
        for _, step, *_ in self.step_entries:
            if isinstance(step, Resampler):
                parts = wrap_data(step.call_method(call.derive_call(call.name, get_items(parts), {})))
        return parts

    def _run_steps(
        self,
        entries: list[tuple[Value, ...]],
        data: AbstractData,
        labels: Value,
        method_name: str,
        call: LibraryCall,
    ) -> AbstractData:
        # Limit the runs per call site: a pipeline can contain itself or repeat a step many times.
        run_count = self._run_counts.get(call.site, 0)
        self._run_counts = {call.site: run_count + 1}
        if run_count >= _MAX_PIPELINE_RUNS:
            return data.widen_data()
        context = call.execution_context

        def apply_step(step: Value, step_input: AbstractData) -> AbstractData:
            if isinstance(step, (str, Resampler)):
                return step_input
            arguments = (
                [DataReference(step_input), labels]
                if method_name == "fit_transform"
                else [DataReference(step_input)]
            )
            result = to_data(context.invoke_method(step, method_name, arguments, call.site), call)
            return result if result and result.rows else step_input.widen_data()

        with context.enter_fit(call.site, self.display_name, data.name):
            if self.kind is EstimatorKind.PIPELINE:
                for entry in entries:
                    data = apply_step(entry[1], data)
                return data if entries else data.widen_data()
            step_inputs = self._get_step_inputs(data, call)
            parts = [apply_step(step, part).columns for step, part in step_inputs]
            return data.with_columns(ColumnMap.concatenate_columns(parts).to_inexact()).replace(
                container_kind=ContainerKind.ARRAY
            )

    def _get_step_inputs(self, data: AbstractData, call: LibraryCall) -> list[tuple[Value, AbstractData]]:
        """Return (step, input) pairs, where each input has the columns of `data` that the step receives."""
        step_inputs = []
        used_columns: list[Value] | None = []
        for _, step, *rest in self.step_entries:
            names = to_column_names(rest[0]) if rest else None
            used_columns = None if names is None or used_columns is None else used_columns + names
            if step != "drop":
                is_named = names and all(isinstance(name, str) for name in names)
                selected = (
                    select_columns(data, SequenceValue(tuple(names)), call) if names and is_named else data
                )
                step_inputs.append(
                    (
                        step,
                        selected
                        if is_named or not rest
                        else selected.with_columns(selected.columns.widen_columns()),
                    )
                )
        remainder = self.params.get("remainder", "drop")
        if remainder != "drop" or not step_inputs:
            remaining_columns = (
                data.columns.drop_columns(used_columns) if used_columns else data.columns.widen_columns()
            )
            step_inputs.append((remainder, data.with_columns(remaining_columns)))
        return step_inputs
