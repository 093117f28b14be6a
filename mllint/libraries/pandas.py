"""pandas' functions, also registered for the libraries that mirror them (Polars, cuDF, Dask)."""

from mllint.domain.calls import LibraryCall
from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, ContainerKind, TimeEvidence
from mllint.domain.events import LearnedStateKind
from mllint.domain.lineage import EMPTY_LINEAGE, FlagMark, Lineage
from mllint.domain.rows import BATCHING, NO_ROWS
from mllint.domain.values import UNKNOWN, DataReference, DictValue, HandlerResult, SequenceValue, Value
from mllint.semantics.coercion import collect_records, get_items, to_column_names, to_data, wrap_data
from mllint.semantics.registry import TABLE_PACKAGES, register_function
from mllint.semantics.tabular.aggregation import create_learned_state, summarize_columns
from mllint.semantics.tabular.elementwise import combine_elementwise
from mllint.semantics.tabular.file_io import PATH_KEYWORDS, load_artifact
from mllint.semantics.tabular.ordering import handle_set_index
from mllint.semantics.tabular.row_evidence import is_unknown_data
from mllint.semantics.tabular.time_series import ForwardWindowIndexer, with_time_order


@register_function(
    TABLE_PACKAGES, "DataFrame Series GeoDataFrame from_dict from_records from_pandas from_numpy"
)
@register_function("datasets pyspark", "from_pandas from_dict createDataFrame")
def _handle_dataframe(call: LibraryCall) -> HandlerResult:
    value = call.get_argument(0, "data")
    data = to_data(value, call)
    if (
        data
        and isinstance(value, DictValue)
        and (call.name == "Series" or call.get_argument(1, "orient") == "index")
    ):
        data = collect_records(data, call) or data
    index = to_data(call.get_argument(None, "index"), call)
    if data is None:
        if call.name == "Series" and index and index.rows and isinstance(value, (int, float, str)):
            return index.with_single_column(Lineage(constant_value=value)).replace(
                container_kind=ContainerKind.TABLE
            )
        if value is None or (isinstance(value, SequenceValue) and not value.items and not value.is_open):
            empty = AbstractData(NO_ROWS, ColumnMap({}), ContainerKind.TABLE)
            return (
                index.with_columns(empty.columns).replace(container_kind=ContainerKind.TABLE)
                if index and index.rows
                else empty
            )
        data = call.execution_context.create_data(call.name, call.site)
    names = to_column_names(call.get_argument(None, "columns", "schema"))
    columns = data.columns
    if names and not set(names) <= columns.named_lineages.keys():
        columns = _apply_column_names(columns, names, call)
    elif names:
        columns = columns.select_columns(names)
    table = data.with_columns(columns).replace(
        container_kind=ContainerKind.TABLE, has_explicit_index=data.has_explicit_index or index is not None
    )
    return table.merge_row_evidence(index) if index else table


def _apply_column_names(columns: ColumnMap, names: list[Value], call: LibraryCall) -> ColumnMap:
    if columns.unnamed_lineage is None and len(columns.named_lineages) == len(names):
        pairs = zip(names, columns.named_lineages.values(), strict=True)
        return ColumnMap(
            {name: lineage.bind_column_name(name, call.site.statement, None) for name, lineage in pairs}
        )
    return columns.widen_columns().select_columns(names)


@register_function(TABLE_PACKAGES, "get_dummies")
def _handle_get_dummies(call: LibraryCall) -> HandlerResult:
    data = to_data(call.get_argument(0, "data"), call)
    if data is None:
        return UNKNOWN
    if data.columns.single_lineage:
        return data.with_marks(FlagMark.ONE_HOT)
    encoded = to_column_names(call.get_argument(None, "columns")) or []
    remaining_columns = data.columns.drop_columns(encoded)
    marks = frozenset().union(*(data.columns.get_lineage(name).marks for name in encoded))
    unnamed_lineage = (remaining_columns.unnamed_lineage or Lineage()).with_marks(marks)
    return data.with_columns(
        ColumnMap(
            remaining_columns.named_lineages,
            unnamed_lineage,
            remaining_columns.source_table if remaining_columns.unnamed_lineage else object(),
            remaining_columns.dropped_names,
            remaining_columns.is_exact,
            remaining_columns.position_range,
        )
    )


@register_function(TABLE_PACKAGES, "factorize")
def _handle_factorize(call: LibraryCall) -> Value:
    return SequenceValue(
        (call.get_argument(0, "values"), DataReference(AbstractData.create_summary(EMPTY_LINEAGE)))
    )


@register_function(
    TABLE_PACKAGES,
    "read_csv read_table read_excel read_json read_parquet read_feather"
    " read_pickle read_hdf read_fwf read_stata"
    " read_sas read_spss read_orc read_ndjson read_ipc read_file"
    " scan_csv scan_parquet",
)
@register_function("pyspark", "csv parquet json load table sql orc")
@register_function("datasets", "load_from_disk")
def handle_read_table(call: LibraryCall) -> HandlerResult:
    loaded = load_artifact(call.get_argument(0, *PATH_KEYWORDS), call, ContainerKind.TABLE)
    data = to_data(loaded, call)
    if data is None or not isinstance(loaded, DataReference):
        return loaded
    data = data.replace(container_kind=ContainerKind.TABLE)
    if call.get_argument(None, "chunksize") is not None:
        return SequenceValue((DataReference(data.with_row_operations(BATCHING)),), is_open=True)
    if "header" in call.kwargs and call.kwargs["header"] is None and data.columns.named_lineages:
        data = data.with_columns(data.columns.widen_columns())
    columns_argument = call.get_argument(None, "usecols", "names")
    names = to_column_names(columns_argument)
    if names and all(isinstance(name, str) for name in names):
        data = data.with_columns(data.columns.select_columns(names))
    elif columns_argument is not None:
        data = data.with_columns(data.columns.widen_columns())
    return _apply_date_and_index_options(data, call)


def _apply_date_and_index_options(data: AbstractData, call: LibraryCall) -> HandlerResult:
    dates, index = call.get_argument(None, "parse_dates"), call.get_argument(None, "index_col")
    for name in get_items(dates):
        if isinstance(name, str):
            data = data.with_columns(
                data.columns.with_lineage(name, data.columns.get_lineage(name).replace(is_time=True))
            )
    if index is None or index is False:
        return data
    if to_column_names(index) and all(isinstance(name, str) for name in get_items(index)):
        data = (
            to_data(wrap_data(handle_set_index(data, call.derive_call("set_index", [index], {}))), call)
            or data
        )
    if dates is True or (isinstance(index, int) and (index in get_items(dates) or (index == 0 and dates))):
        return with_time_order(data, call, TimeEvidence.TIME_INDEX).replace(has_explicit_index=True)
    return data.replace(has_explicit_index=True)


@register_function(TABLE_PACKAGES, "qcut")
def _handle_qcut(call: LibraryCall) -> HandlerResult:
    data = to_data(call.get_argument(0, "x"), call)
    if data is None or not data.rows:
        return UNKNOWN
    binned = combine_elementwise(
        [data, summarize_columns(data, create_learned_state(data, call, LearnedStateKind.STATISTIC))], call
    )
    edges = DataReference(
        summarize_columns(data, create_learned_state(data, call, LearnedStateKind.STATISTIC))
    )
    return (
        SequenceValue((DataReference(binned), edges))
        if call.get_boolean_argument("retbins", False)
        else binned
    )


@register_function("pandas", "FixedForwardWindowIndexer")
def _handle_forward_window_indexer(call: LibraryCall) -> Value:
    return ForwardWindowIndexer(call.get_argument(None, "window_size"))


@register_function(TABLE_PACKAGES, "to_datetime DatetimeIndex PeriodIndex")
def _handle_to_datetime(call: LibraryCall) -> HandlerResult:
    value = call.get_argument(0, "arg", "data")
    data = to_data(value, call)
    if data is None:
        return value
    return (
        data.with_single_column(data.lineage.replace(is_time=True))
        if data.rows and not is_unknown_data(data)
        else data
    )


@register_function("pandas", "date_range period_range bdate_range")
def _handle_date_range(call: LibraryCall) -> HandlerResult:
    dates = call.execution_context.create_data("dates", call.site)
    return dates.with_columns(ColumnMap.from_single_column(None, Lineage(is_time=True))).replace(
        container_kind=ContainerKind.ARRAY
    )
