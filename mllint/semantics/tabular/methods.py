"""Table and array methods that convert data or pass it on."""

from mllint.domain.calls import LibraryCall
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.linear_expressions import create_symbol
from mllint.domain.rows import RowOperationKind
from mllint.domain.values import (
    DataReference,
    HandlerResult,
    Value,
)
from mllint.semantics.registry import register_data_method, register_reference_method
from mllint.semantics.tabular.time_series import (
    CALENDAR_METHODS,
    extract_calendar_field,
)
from mllint.semantics.tabular.transposition import transpose_data


@register_data_method(
    "copy astype round abs float long double int half cpu cuda detach clone contiguous to type item squeeze"
    " unsqueeze reshape view flatten ravel toarray todense tocsr tocsc tocoo to_frame to_series infer_objects"
    " convert_dtypes drop_nans lower upper strip"
    " lstrip rstrip title log log1p log2 log10 exp expm1 sqrt cbrt square sin cos tanh sigmoid softmax"
    " log_softmax floor ceil sign cast lazy collect cache persist unpersist repartition coalesce compute"
    " alias to_timedelta total_seconds"
    " toPandas to_pandas permute swapaxes expand_dims view_as requires_grad_ tz_localize tz_convert"
    " to_period to_timestamp rename_axis with_format set_format prefetch unbatch ffill pad"
    " flip fliplr flipud rot90 rint around asarray ascontiguousarray atleast_2d as_matrix"
    " type_as expand_as upsample to_dict"
    " float32 float64 int32 int64 uint8 relu rechunk normalize batch padded_batch cast_column"
)
def _handle_passthrough_method(data: AbstractData, call: LibraryCall) -> HandlerResult:
    return data


@register_data_method(CALENDAR_METHODS)
def _handle_calendar_field(data: AbstractData, call: LibraryCall) -> HandlerResult:
    return extract_calendar_field(data, call.name) if data.columns.single_lineage else data.widen_data()


@register_data_method("transpose")
def _handle_transpose(data: AbstractData, call: LibraryCall) -> HandlerResult:
    return data if call.argument_values else transpose_data(data, call)


@register_data_method("drop_duplicates dropDuplicates distinct")
def _handle_drop_duplicates(data: AbstractData, call: LibraryCall) -> HandlerResult:
    is_synthetic = any(operation.is_balancing for operation in data.rows.get_operations())
    rows = data.rows if is_synthetic else data.rows.without_kinds(RowOperationKind.OVERSAMPLED)
    return data.replace(rows=rows, group_evidence=None if call.argument_values else data.group_evidence)


@register_data_method("to_numpy numpy tolist to_list")
def handle_to_numpy(data: AbstractData, call: LibraryCall) -> AbstractData:
    if data.container_kind is ContainerKind.INDEX or not data.rows:
        return data
    container_kind = ContainerKind.LIST if call.name in ("tolist", "to_list") else ContainerKind.ARRAY
    selection_site = (
        data.column_selection_site
        if data.is_features or data.container_kind is not ContainerKind.TABLE
        else call.site.statement
    )
    return data.replace(container_kind=container_kind, column_selection_site=selection_site)


@register_data_method("size")
def _handle_size(data: AbstractData, call: LibraryCall) -> Value:
    return (
        data.rows.row_count
        if call.get_argument(0, "dim") == 0 and data.rows
        else create_symbol((data.columns, "size"))
    )


@register_reference_method("pipe")
def _handle_pipe(reference: DataReference, call: LibraryCall) -> Value:
    return call.execution_context.invoke_callable(
        call.get_argument(0, "func"), [reference, *call.args[1:]], call.site, call.kwargs
    )
