"""Transfer functions for manually computed statistics: reductions and group aggregates."""

from msgspec.structs import astuple

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, ContainerKind, GroupEvidence, TimeEvidence, TimeSeriesEvidence
from mllint.domain.events import (
    AppliedStateMark,
    Evaluation,
    LabelComparisonMark,
    LearnedState,
    LearnedStateKind,
    PredictionEvent,
)
from mllint.domain.lineage import UNKNOWN_DEPENDENCY, Lineage
from mllint.domain.order import ORIGINAL_ORDER, RowOrder
from mllint.domain.rows import NO_ROWS, RowOperation, RowOperationKind, RowSubkind
from mllint.domain.sites import LoopExecution
from mllint.domain.values import UNKNOWN, DataReference, HandlerResult, Namespace, SequenceValue, Value
from mllint.semantics.coercion import get_items, to_column_names, to_data, wrap_data
from mllint.semantics.estimators.model_selection import aggregate_scores, select_extreme
from mllint.semantics.estimators.scoring import record_evaluation
from mllint.semantics.registry import DATA_METHOD_HANDLERS, register_data_method
from mllint.semantics.tabular.column_expressions import find_group_column
from mllint.semantics.tabular.column_selection import select_columns
from mllint.semantics.tabular.elementwise import broadcast_statistics, derive_column
from mllint.semantics.tabular.row_evidence import is_unknown_data
from mllint.semantics.tabular.row_selection import narrow_missing_mask, take_row_subset
from mllint.semantics.tabular.time_series import (
    WindowAggregator,
    identifies_period,
    is_time_column,
    mark_steps_per_period,
)

REDUCTION_METHODS = (
    "mean median mode std var min max sum quantile percentile average nanmean nanmedian nanstd nanvar nanmin"
    " nanmax nansum nanpercentile nanquantile amin amax ptp mad skew kurt kurtosis sem prod norm describe"
    " iqr stdev stddev avg approxQuantile reduce_mean reduce_sum agg aggregate any all count_nonzero"
)
_COUNT_METHODS = "value_counts count nunique n_unique bincount"
_AXIS_SECOND_REDUCTIONS = (
    "quantile",
    "percentile",
    "nanpercentile",
    "nanquantile",
    "agg",
    "aggregate",
    "norm",
)
_GROUPWISE_TRANSFORMS = {
    *(
        "shift",
        "diff",
        "pct_change",
        "ffill",
        "bfill",
        "fillna",
        "interpolate",
        "rolling",
        "expanding",
        "ewm",
    ),
    *("cumsum", "cumprod", "cummax", "cummin", "cumcount", "rank", "ngroup"),
}


def create_learned_state(
    data: AbstractData,
    call: LibraryCall,
    state_kind: LearnedStateKind,
    name: str = "",
    is_grouped: bool = False,
) -> LearnedState:
    context = call.execution_context
    if context.enclosing_fit:
        site, owner, subject = astuple(context.enclosing_fit)
        kind = (
            LearnedStateKind.FEATURES
            if state_kind is not LearnedStateKind.CORRELATION
            else LearnedStateKind.LABELS
        )
        return LearnedState(
            site, context.control_context, kind, data.rows, owner, subject, True, is_grouped=is_grouped
        )
    is_group_statistic = is_grouped or context.is_in_group_apply
    return LearnedState(
        call.site,
        context.control_context,
        state_kind,
        data.rows,
        name or call.name,
        data.name,
        is_grouped=is_group_statistic,
    )


def summarize_columns(data: AbstractData, learned_state: LearnedState) -> AbstractData:
    """Reduce each column of `data` to one value that is marked with `learned_state`.

    Each value keeps the identity of its column and the marks of earlier statistics, fits and evaluations.
    """

    def summarize_lineage(lineage: Lineage) -> Lineage:
        marks = frozenset(
            mark
            for mark in lineage.marks
            if isinstance(mark, (LearnedState, Evaluation))
            or (isinstance(mark, AppliedStateMark) and mark.learned_state.is_fitted)
        )
        return Lineage(marks=marks | {learned_state}, identity=lineage.identity)

    return AbstractData(NO_ROWS, data.columns.map_lineages(summarize_lineage), name=data.name)


@register_data_method(f"{REDUCTION_METHODS} {_COUNT_METHODS}")
def handle_reduction(data: AbstractData, call: LibraryCall) -> HandlerResult:
    axis = call.get_argument(1 if call.name in _AXIS_SECOND_REDUCTIONS else 0, "axis", "dim")
    is_rowwise = _is_rowwise_axis(axis)
    if data.container_kind is ContainerKind.PREDICTION_STACK and axis == 0:
        return data.with_single_column(data.lineage).replace(container_kind=ContainerKind.ARRAY)
    comparison = min(
        data.iter_marks(LabelComparisonMark),
        key=lambda mark: (mark.metric == "overlap", mark.sequence_number),
        default=None,
    )
    if comparison and not is_rowwise and call.name not in ("count", "describe"):
        return record_evaluation(call, comparison.metric, comparison.predicted_data, comparison.true_labels)
    if not data.rows:
        return aggregate_scores(data, call)
    if is_rowwise or data.rows.is_single_sample:
        result = derive_column(data, call)
        return narrow_missing_mask(data, result, call.name) if call.name in ("any", "all") else result
    if is_rowwise is None:
        return UNKNOWN
    if call.name in ("any", "all") or (data.mask_operations and call.name in ("sum", "count_nonzero")):
        return AbstractData.create_summary(Lineage())
    state_kind = LearnedStateKind.COUNTS if call.name in _COUNT_METHODS else LearnedStateKind.STATISTIC
    summary = summarize_columns(data, create_learned_state(data, call, state_kind))
    return summary.with_marks(*data.iter_marks(PredictionEvent)) if data.columns.single_lineage else summary


def _is_rowwise_axis(axis: Value) -> bool | None:
    """Return whether a reduction along `axis` is computed per row, or None if `axis` is unknown."""
    axes = get_items(axis)
    if axis is UNKNOWN or not all(isinstance(dimension, (int, str)) for dimension in axes):
        return None
    return bool(axes) and not any(dimension in (0, "index", "rows") for dimension in axes)


@register_data_method("argmax argmin idxmax idxmin nanargmax nanargmin nlargest nsmallest arg_max arg_min")
def _handle_argmax(data: AbstractData, call: LibraryCall) -> HandlerResult:
    if not data.rows or next(data.iter_marks(Evaluation), None):
        if call.name not in ("nlargest", "nsmallest") or call.get_argument(0, "n") == 1:
            select_extreme(data, call)
        sort_column = call.get_argument(1, "columns")
        return select_columns(data, sort_column, call) if isinstance(sort_column, str) else data
    if call.name in ("nlargest", "nsmallest"):
        return take_row_subset(data, RowOperation(RowOperationKind.SUBSET, call.site, site=call.site))
    if next(data.iter_marks(PredictionEvent), None) or _is_rowwise_axis(call.get_argument(0, "axis", "dim")):
        return data if next(data.iter_marks(PredictionEvent), None) is None else derive_column(data, call)
    return handle_reduction(data, call.derive_call("mode", (), {}))


@register_data_method("unique")
def _handle_unique(data: AbstractData, call: LibraryCall) -> HandlerResult:
    if not data.rows or (not data.columns.single_lineage and data.container_kind is ContainerKind.TABLE):
        return data
    values = call.execution_context.create_data(
        data.name, call.site, key=("unique", data.rows, data.lineage.identity)
    )
    return values.replace(container_kind=ContainerKind.INDEX) if len(call.argument_values) == 0 else UNKNOWN


class GroupBy(LibraryObject):
    """The result of `groupby`."""

    def __init__(
        self, data: AbstractData, key_columns: list[AbstractData], group_column_name: str | None
    ) -> None:
        super().__init__()
        self.data = data
        self.key_columns = key_columns
        self.group_column_name = group_column_name

    def get_item(self, key: Value, call: LibraryCall) -> Value:
        return GroupBy(select_columns(self.data, key, call), self.key_columns, self.group_column_name)

    def get_attribute(self, call: LibraryCall) -> Value:
        return self.get_item(call.name, call)

    def get_loop_element(self, loop: LoopExecution, call: LibraryCall) -> Value:
        operation = RowOperation(RowOperationKind.SUBSET, loop, site=call.site, loops=(loop,))
        return SequenceValue((UNKNOWN, DataReference(take_row_subset(self.data, operation))))

    def call_method(self, call: LibraryCall) -> HandlerResult:
        data = self.data
        if self.group_column_name and data.rows:
            data = data.replace(group_evidence=GroupEvidence(call.site, self.group_column_name))
        if call.name in _GROUPWISE_TRANSFORMS:
            handler = DATA_METHOD_HANDLERS.get(call.name)
            return (
                handler(data, call)
                if handler
                else data.with_single_column(Lineage(direct_dependencies=frozenset({UNKNOWN_DEPENDENCY})))
            )
        if call.name in ("transform", "apply", "progress_apply"):
            return self._apply_function(data, call)
        if call.name in ("head", "tail", "sample", "filter"):
            return self._select_group_rows(data, call)
        if call.name in f"{REDUCTION_METHODS} {_COUNT_METHODS} size first last len".split():
            return self._aggregate_groups(data, call, call.name)
        return data.widen_data() if call.name == "get_group" else UNKNOWN

    def _apply_function(self, data: AbstractData, call: LibraryCall) -> HandlerResult:
        function = call.get_argument(0, "func")
        context = call.execution_context
        if isinstance(function, str):
            if function in _GROUPWISE_TRANSFORMS:
                return self.call_method(call.derive_call(function, (), {}))
            state_kind = (
                LearnedStateKind.COUNTS
                if function in ("count", "size", "nunique")
                else LearnedStateKind.STATISTIC
            )
            result: AbstractData | None = self._summarize_groups(data, call, state_kind, function)
        else:
            with context.enter_group_apply():
                result = to_data(
                    context.invoke_callable(function, [DataReference(data), *call.args[1:]], call.site), call
                )
            if result and any(map(identifies_period, self.key_columns)):
                mark_steps_per_period(result, call.site)
        if result is None or not data.rows:
            return data.widen_data() if call.name == "transform" else UNKNOWN
        if result.rows:
            return (
                self._mark_as_undersampled(result, call)
                if _is_sampled(result, data)
                else self._add_key_dependencies(result, call)
            )
        if call.name != "transform":
            return self._create_group_table(result, data, call)
        broadcast_columns = broadcast_statistics(result, data, call, is_fill_or_scale=False).columns
        return self._add_key_dependencies(
            data.with_columns(broadcast_columns.map_lineages(lambda lineage: Lineage(marks=lineage.marks))),
            call,
        )

    def _summarize_groups(
        self, data: AbstractData, call: LibraryCall, state_kind: LearnedStateKind, name: str
    ) -> AbstractData:
        learned_state = create_learned_state(data, call, state_kind, name, is_grouped=True)
        learned_state.is_per_period = any(map(identifies_period, self.key_columns))
        return summarize_columns(data, learned_state)

    def _add_key_dependencies(self, result: AbstractData, call: LibraryCall) -> AbstractData:
        """Add the dependencies of `key_columns` to `result` if it contains a per-group statistic."""
        single_lineage = result.columns.single_lineage
        key_dependencies = frozenset().union(*(key.lineage.dependencies for key in self.key_columns))
        if single_lineage is None or next(single_lineage.iter_marks(AppliedStateMark), None) is None:
            return result
        direct_dependencies = single_lineage.direct_dependencies | {UNKNOWN_DEPENDENCY}
        creation_site = call.site.statement
        return result.with_single_column(
            single_lineage.replace(
                dependencies=single_lineage.dependencies | key_dependencies,
                direct_dependencies=direct_dependencies,
                creation_site=creation_site,
            )
        )

    def _select_group_rows(self, data: AbstractData, call: LibraryCall) -> AbstractData:
        if call.name == "sample":
            sampled = to_data(wrap_data(DATA_METHOD_HANDLERS["sample"](data, call)), call)
            return self._mark_as_undersampled(sampled or data, call)
        if call.name != "filter" and call.get_argument(0, "n") == 1:
            data = data.replace(group_evidence=None)
        return take_row_subset(
            data, RowOperation(RowOperationKind.SUBSET, call.site, site=call.site, subkind=RowSubkind.FILTER)
        )

    def _mark_as_undersampled(self, sampled: AbstractData, call: LibraryCall) -> AbstractData:
        """Mark `sampled` as undersampled if it has a fixed row count per group.

        This balances the classes if the grouping column is the label.
        """
        identity = self.key_columns[0].lineage.identity if len(self.key_columns) == 1 else None
        sample_operations = [
            operation
            for operation in sampled.rows.get_operations()
            if operation.subkind is RowSubkind.SAMPLE_COUNT
        ]
        if identity is None or not sample_operations:
            return sampled
        return sampled.with_row_operations(
            RowOperation(
                RowOperationKind.UNDERSAMPLED,
                sample_operations[-1].site,
                identity,
                site=sample_operations[-1].site,
                description="sample",
                subkind=RowSubkind.SAMPLE_COUNT,
            )
        )

    def _aggregate_groups(self, data: AbstractData, call: LibraryCall, name: str) -> AbstractData:
        if not data.rows:
            return data
        state_kind = (
            LearnedStateKind.COUNTS
            if name in f"{_COUNT_METHODS} size len".split()
            else LearnedStateKind.STATISTIC
        )
        if name in ("agg", "aggregate"):
            aggregator = call.get_argument(0, "func")
            name = aggregator if isinstance(aggregator, str) else "aggregate"
        summary = self._summarize_groups(data, call, state_kind, name)
        if call.name in ("agg", "aggregate", "size") and not data.columns.single_lineage:
            summary = summary.with_columns(self._get_aggregated_columns(summary, call))
        return self._create_group_table(summary, data, call)

    def _get_aggregated_columns(self, summary: AbstractData, call: LibraryCall) -> ColumnMap:
        """Return the columns of `summary`, each with the lineage of the column that it aggregates.

        The source columns are read from `agg(name=("column", "mean"))` or `agg({"column": "mean"})`.
        """
        source_columns = {
            name: value.items[0]
            for name, value in call.kwargs.items()
            if isinstance(value, SequenceValue) and value.items
        }
        source_columns |= {name: name for name in getattr(call.get_argument(0, "func"), "entries", ())}
        if not source_columns:
            return summary.columns.widen_columns()
        return ColumnMap(
            {name: summary.columns.get_lineage(column) for name, column in source_columns.items()},
            is_exact=False,
        )

    def _create_group_table(
        self, summary: AbstractData, data: AbstractData, call: LibraryCall
    ) -> AbstractData:
        """Return a table with the columns of `summary` and one row per group of `data`."""
        key = ("groups", data.rows, tuple(key.lineage.identity for key in self.key_columns))
        table = call.execution_context.create_data(
            data.name, call.site, ContainerKind.TABLE, data.rows[0].origin.role, key=key
        )
        is_grouped_by_time = any(is_time_column(key, call) for key in self.key_columns[:1])
        return table.replace(
            columns=summary.columns
            if summary.columns.single_lineage
            else summary.columns.drop_columns(key.column_name for key in self.key_columns),
            order=RowOrder(key, call.site, sort_key=frozenset(), is_sorted_by_time=True)
            if is_grouped_by_time
            else ORIGINAL_ORDER,
            time_series_evidence=TimeSeriesEvidence(call.site, TimeEvidence.GROUPED_BY_DATE)
            if is_grouped_by_time
            else None,
            has_explicit_index=True,
            aggregated_group_evidence=data.group_evidence if len(self.key_columns) == 1 else None,
        )


def _is_sampled(result: AbstractData, data: AbstractData) -> bool:
    existing_operations = set(data.rows.get_operations())
    return any(
        operation.subkind is RowSubkind.SAMPLE_COUNT and operation not in existing_operations
        for operation in result.rows.get_operations()
    )


@register_data_method("groupby group_by groupBy")
def handle_groupby(data: AbstractData, call: LibraryCall) -> Value:
    by = SequenceValue(tuple(call.args)) if len(call.args) > 1 else call.get_argument(0, "by")
    if call.get_argument(None, "axis") in (1, "columns"):
        return WindowAggregator(data.with_columns(data.columns.mix_columns()))
    if by is None and data.rows.has_operation(RowOperationKind.OVERSAMPLED):
        # Grouping by row label merges the copies of each row.
        return WindowAggregator(data.replace(rows=data.rows.without_kinds(RowOperationKind.OVERSAMPLED)))
    if isinstance(by, Namespace):
        return GroupBy(data, [], None)
    keys = [
        key.get_named_data()
        if isinstance(key, DataReference) and not is_unknown_data(key.data)
        else select_columns(data, key, call)
        for key in get_items(by)
    ]
    return GroupBy(
        data, keys, find_group_column(to_column_names(by) or [key.column_name for key in keys], call)
    )


@register_data_method("pivot_table")
def _handle_pivot_table(data: AbstractData, call: LibraryCall) -> HandlerResult:
    groups = handle_groupby(data, call.derive_call("groupby", [call.get_argument(1, "index")]))
    assert isinstance(groups, GroupBy)
    values = call.get_argument(0, "values")
    selected = groups if values is None else groups.get_item(SequenceValue(get_items(values)), call)
    assert isinstance(selected, GroupBy)
    table = to_data(wrap_data(selected.call_method(call.derive_call("mean", (), {}))), call)
    has_pivot_columns = call.get_argument(2, "columns") is not None
    return (
        table.with_columns(table.columns.widen_columns()) if table and has_pivot_columns else table or UNKNOWN
    )
