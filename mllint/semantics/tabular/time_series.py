"""Operations that read neighbouring rows: shifts, windows and fills."""

import re

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, ContainerKind, TimeEvidence, TimeSeriesEvidence
from mllint.domain.events import AppliedStateMark, LearnedState
from mllint.domain.lineage import UNBOUNDED_OFFSET, UNKNOWN_DEPENDENCY, Lineage, LookAheadMark
from mllint.domain.linear_expressions import InductionVariable, LinearExpression, add_linear, get_sign
from mllint.domain.marks import PeriodAggregateMark
from mllint.domain.name_heuristics import is_date_name, is_time_name, split_identifier
from mllint.domain.order import RowOrder
from mllint.domain.rows import WINDOWING
from mllint.domain.sites import Site
from mllint.domain.values import UNKNOWN, HandlerResult, SequenceValue, SliceValue, Value
from mllint.semantics.coercion import get_items, to_data
from mllint.semantics.registry import register_data_method, register_function
from mllint.semantics.tabular.column_selection import select_columns
from mllint.semantics.tabular.elementwise import remove_marks
from mllint.semantics.tabular.row_selection import slice_rows

# The pandas frequencies that label a period by its end. `MS`, `QS` and `YS` label it by its start.
_END_LABELLED_RULE_PATTERN = re.compile(r"\d*(?:W|B?[MQYA]E?)(?:-\w+)?")
# Fields of a timestamp whose values recur, so that rows on both sides of a chronological split share them.
CALENDAR_METHODS = (
    "quarter month month_name week weekofyear day day_name dayofweek day_of_week weekday isoweekday dayofyear"
    " day_of_year ordinal_day hour minute second is_month_start is_month_end is_quarter_start"
    " is_quarter_end is_year_start is_year_end"
)
CALENDAR_FIELDS = frozenset((*CALENDAR_METHODS.split(), "time"))


def extract_calendar_field(timestamps: AbstractData, field: str) -> AbstractData:
    return timestamps.with_columns(
        ColumnMap.from_single_column(field, timestamps.lineage.replace(is_time=False))
    )


def identifies_period(key: AbstractData) -> bool:
    """Return whether each value of the grouping column `key` covers one contiguous interval of time."""
    name = str(key.column_name)
    is_recurring = not CALENDAR_FIELDS.isdisjoint(set(split_identifier(name)) - {"time"})
    return key.lineage.is_time or (is_date_name(name) and not is_recurring)


def mark_steps_per_period(result: AbstractData, start: Site) -> None:
    """Record that the steps in `result` that ran after `start` were computed for each period separately."""
    for mark in result.lineage.marks:
        learned_state = mark.learned_state if isinstance(mark, AppliedStateMark) else mark
        if (
            isinstance(learned_state, LearnedState)
            and learned_state.context.sequence_number > start.sequence_number
        ):
            learned_state.is_per_period = True


def is_time_column(column: AbstractData, call: LibraryCall) -> bool:
    name = column.column_name
    declared_columns = call.execution_context.annotations.time_columns
    return column.lineage.is_time or (
        isinstance(name, str) and (is_time_name(name) or name in declared_columns)
    )


def with_time_order(
    data: AbstractData, call: LibraryCall, evidence: TimeEvidence, descending: bool = False
) -> AbstractData:
    has_direction = data.order.has_known_direction or evidence is not TimeEvidence.TIME_INDEX
    order = RowOrder(
        "time",
        call.site,
        sort_key=frozenset(),
        is_sorted_by_time=True,
        has_known_direction=has_direction,
        is_descending=descending,
    )
    return data.replace(order=order, time_series_evidence=TimeSeriesEvidence(call.site, evidence))


def apply_row_offsets(
    data: AbstractData,
    min_offset: int,
    max_offset: int,
    call: LibraryCall,
    evidence: TimeEvidence | None,
    needs_forecast: bool = False,
) -> AbstractData:
    """Return `data` with row `i` computed from rows `i + min_offset` to `i + max_offset`."""
    if not data.rows or data.rows.is_single_sample:
        return data
    if data.order.is_descending and data.order.is_sorted_by_time:
        min_offset, max_offset = -max_offset, -min_offset
    if max_offset < 0:
        data = _remove_period_aggregate_marks(data)  # each row now describes a completed period
    columns = data.columns.shift_row_offsets(min_offset, max_offset, call.site.statement)
    if max_offset > 0:
        columns = columns.with_marks(
            frozenset({LookAheadMark(call.site, call.name, data.rows, is_forecast_required=needs_forecast)})
        )
    # Adjacent rows of a table that is sorted by another key are not adjacent in time.
    is_series = not data.order.is_sorted or data.order.is_sorted_by_time
    series = data.time_series_evidence or (
        TimeSeriesEvidence(call.site, evidence) if evidence and is_series else None
    )
    return data.with_columns(columns).replace(time_series_evidence=series)


def _remove_period_aggregate_marks(data: AbstractData) -> AbstractData:
    if next(data.iter_marks(PeriodAggregateMark), None) is None:
        return data
    return remove_marks(data, lambda mark: isinstance(mark, PeriodAggregateMark))


def _get_shift_periods(periods: Value) -> int | None:
    """Return `periods` as a lag in rows, or None. An unknown value of known sign counts as one row."""
    if isinstance(periods, int):
        return periods
    if isinstance(periods, LinearExpression) and all(
        isinstance(key, InductionVariable) for key, _ in periods.terms
    ):
        return get_sign(periods)
    return -1 if isinstance(periods, LinearExpression) and get_sign(add_linear(periods, 0)) == -1 else None


@register_data_method("shift diff pct_change roll lag lead")
def _handle_shift(data: AbstractData, call: LibraryCall) -> HandlerResult:
    if call.get_argument({"shift": 2, "diff": 1, "roll": 1}.get(call.name), "axis", "dims") not in (
        None,
        0,
        "index",
    ):
        return data.with_columns(data.columns.mix_columns())
    if (
        call.name == "diff"
        and data.container_kind is not ContainerKind.TABLE
        and not data.columns.single_lineage
        and call.get_argument(1, "axis") != 0
    ):
        return data.with_columns(data.columns.mix_columns())
    periods = call.get_argument(0, "periods", "n", "shift", "shifts", "offset", default=1)
    lags = [item for item in get_items(periods) if isinstance(item, int)]
    if call.name == "shift" and isinstance(periods, SequenceValue) and lags:
        lagged = apply_row_offsets(data, -max(lags), -min(lags), call, TimeEvidence.SHIFTED)
        return lagged.with_columns(lagged.columns.mix_columns().widen_columns())
    lag_periods = _get_shift_periods(periods)
    evidence = (
        TimeEvidence.SHIFTED if call.name in ("shift", "roll", "lag", "lead") else TimeEvidence.DIFFERENCED
    )
    if lag_periods is None:
        shifted = apply_row_offsets(data, -1, -1, call, evidence)
        return shifted.with_columns(
            shifted.columns.map_lineages(
                lambda lineage: Lineage(
                    marks=lineage.marks, direct_dependencies=frozenset({UNKNOWN_DEPENDENCY})
                )
            )
        )
    lead_periods = lag_periods if call.name == "lead" else -lag_periods
    min_offset, max_offset = (
        (lead_periods, lead_periods)
        if evidence is TimeEvidence.SHIFTED
        else (min(lead_periods, 0), max(lead_periods, 0))
    )
    result = apply_row_offsets(data, min_offset, max_offset, call, evidence)
    return result.replace(time_series_evidence=data.time_series_evidence) if call.name == "roll" else result


@register_function("scipy", "shift")
def _handle_ndimage_shift(call: LibraryCall) -> HandlerResult:
    """Model `ndimage.shift`, whose `shift` has one offset for each axis."""
    data, offsets = to_data(call.get_argument(0, "input"), call), get_items(call.get_argument(1, "shift"))
    if data is None:
        return UNKNOWN
    if not offsets or not isinstance(offsets[0], int) or offsets[0] == 0:
        return data.with_columns(data.columns.mix_columns())
    return _handle_shift(data, call.derive_call("shift", offsets[:1], {}))


class ForwardWindowIndexer(LibraryObject):
    def __init__(self, size: Value) -> None:
        super().__init__()
        self.size = size


class WindowAggregator(LibraryObject):
    """The result of `rolling`, `expanding`, `ewm` or `resample`. Every method is an aggregation."""

    def __init__(self, data: AbstractData) -> None:
        super().__init__()
        self.data = data

    def call_method(self, call: LibraryCall) -> HandlerResult:
        method = call.get_argument(0, "func") if call.name in ("agg", "aggregate", "apply") else call.name
        if method in ("bfill", "backfill", "interpolate"):
            return _handle_backward_fill(_remove_period_aggregate_marks(self.data), call)
        # These read no row after the start of the period.
        if method in ("first", "ffill", "pad", "asfreq"):
            return _remove_period_aggregate_marks(self.data)
        return self.data

    def get_item(self, key: Value, call: LibraryCall) -> Value:
        return WindowAggregator(select_columns(self.data, key, call))

    def get_attribute(self, call: LibraryCall) -> Value:
        return self.get_item(call.name, call)


@register_data_method("rolling expanding ewm")
def _handle_rolling(data: AbstractData, call: LibraryCall) -> Value:
    if call.get_argument(None, "axis") in (1, "columns"):
        return WindowAggregator(data.with_columns(data.columns.mix_columns()))
    size = call.get_argument(0, "window", "window_size") if call.name == "rolling" else None
    is_centered = call.get_boolean_argument("center", False, position=2)
    evidence = TimeEvidence.ROLLING_WINDOWS
    if isinstance(size, ForwardWindowIndexer):
        return WindowAggregator(
            apply_row_offsets(data, 0, size.size - 1 if isinstance(size.size, int) else 1, call, evidence)
        )
    width = size if isinstance(size, int) else UNBOUNDED_OFFSET
    if is_centered:
        lead_periods = (width - 1) // 2 if isinstance(size, int) else 1
        return WindowAggregator(
            apply_row_offsets(
                data, lead_periods - width + 1, lead_periods, call, evidence, needs_forecast=True
            )
        )
    lag = 1 if call.get_argument(None, "closed") in ("left", "neither") else 0
    return WindowAggregator(apply_row_offsets(data, 1 - width - lag, -lag, call, evidence))


@register_data_method(
    "rolling_mean rolling_sum rolling_std rolling_var rolling_min rolling_max rolling_median ewm_mean"
    " rolling_mean_by rolling_sum_by rolling_std_by rolling_var_by rolling_min_by rolling_max_by"
    " rolling_median_by"
)
def _handle_rolling_aggregate(data: AbstractData, call: LibraryCall) -> HandlerResult:
    window = _handle_rolling(
        data, call.derive_call("rolling", () if call.name.endswith("_by") else call.args[:1])
    )
    return window.data if isinstance(window, WindowAggregator) else UNKNOWN


@register_data_method("cumsum cumprod cummax cummin cum_sum")
def _handle_cumulative(data: AbstractData, call: LibraryCall) -> HandlerResult:
    if call.get_argument(0, "axis", "dim") in (1, "columns"):
        return data.with_columns(data.columns.mix_columns())
    if call.get_boolean_argument("reverse", False):
        return apply_row_offsets(data, 0, UNBOUNDED_OFFSET, call, None)
    return apply_row_offsets(data, -UNBOUNDED_OFFSET, 0, call, None)


@register_data_method("gradient convolve")
def _handle_centered_filter(data: AbstractData, call: LibraryCall) -> HandlerResult:
    if call.name == "convolve" and call.get_argument(1, "mode") != "same":
        return data.widen_data()
    if call.get_argument(None, "axis", "dim") not in (None, 0) and not data.columns.single_lineage:
        return data.with_columns(data.columns.mix_columns())
    return apply_row_offsets(data, -1, 1, call, None, needs_forecast=True)


@register_data_method("bfill backfill backward_fill interpolate")
def _handle_backward_fill(data: AbstractData, call: LibraryCall) -> HandlerResult:
    is_forward_fill = call.name == "interpolate" and call.get_argument(0, "method") in (
        "pad",
        "ffill",
        "zero",
    )
    is_descending = data.order.is_descending and call.name != "interpolate"
    if is_forward_fill or is_descending or call.get_argument(None, "axis") in (1, "columns") or not data.rows:
        return data
    if data.lineage.direct_dependencies and all(
        dependency.max_offset < 0 for dependency in data.lineage.direct_dependencies
    ):
        return data  # only the leading rows of a lagged column are missing
    method_name = call.name if call.name == "interpolate" else "bfill"
    return data.with_marks(LookAheadMark(call.site, method_name, data.rows, is_time_order_required=True))


@register_data_method("resample group_by_dynamic asfreq")
def _handle_time_resample(data: AbstractData, call: LibraryCall) -> HandlerResult:
    series = with_time_order(data, call, TimeEvidence.RESAMPLED).replace(has_explicit_index=True)
    if call.name == "asfreq":
        is_backward_fill = call.get_argument(1, "method") in ("bfill", "backfill")
        return _handle_backward_fill(series, call) if is_backward_fill else series
    rule = call.get_argument(0, "rule")
    is_labelled_by_end = (
        not isinstance(rule, str)
        or _END_LABELLED_RULE_PATTERN.fullmatch(rule) is not None
        or "label" in call.kwargs
    )
    return WindowAggregator(
        series
        if is_labelled_by_end
        else series.with_marks(PeriodAggregateMark(LookAheadMark(call.site, call.name, data.rows)))
    )


@register_function("pandas numpy datetime", "Timestamp datetime64 datetime date")
def _handle_timestamp(call: LibraryCall) -> Value:
    if call.args and all(isinstance(part, int) for part in call.args):
        return "-".join(f"{part:02}" for part in call.args[:3])
    return call.get_argument(0, default=UNKNOWN)


@register_function(
    "numpy keras",
    "sliding_window_view as_strided TimeseriesGenerator timeseries_dataset_from_array",
)
def _handle_sliding_windows(call: LibraryCall) -> HandlerResult:
    data = to_data(call.get_argument(0, "x", "data"), call)
    if data is None or not data.rows:
        return UNKNOWN
    if call.name == "sliding_window_view":
        axis = call.get_argument(2, "axis")
        if axis is not None and 0 not in get_items(axis) and not (axis == -1 and data.columns.single_lineage):
            return data.with_columns(data.columns.mix_columns())  # the windows are within each row
    elif call.name != "as_strided":
        position = 5 if call.name == "TimeseriesGenerator" else 8
        bounds = call.get_argument(position, "start_index"), call.get_argument(position + 1, "end_index")
        data = slice_rows(data, SliceValue(*bounds), call)
    series = data.time_series_evidence or TimeSeriesEvidence(call.site, TimeEvidence.SLIDING_WINDOWS)
    return (
        data.with_columns(data.columns.mix_columns())
        .with_row_operations(WINDOWING)
        .replace(time_series_evidence=series, container_kind=ContainerKind.ARRAY)
    )
