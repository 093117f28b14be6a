"""Constructors of constant and row-index columns, and recoding functions common to several libraries."""

from collections.abc import Hashable

from mllint.domain.calls import LibraryCall
from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.lineage import Lineage, RowNumberMark
from mllint.domain.rows import OriginKind
from mllint.domain.values import UNKNOWN, HandlerResult, Value
from mllint.semantics.coercion import collect_data
from mllint.semantics.registry import TABLE_PACKAGES, register_function
from mllint.semantics.tabular.elementwise import combine_elementwise, derive_column
from mllint.semantics.tabular.row_positions import get_counted_rows


def create_column(
    length: Value, lineage: Lineage, call: LibraryCall, kind: OriginKind = OriginKind.EXTERNAL
) -> AbstractData:
    """Create a column with `lineage`, on the rows that `length` counts, or else on a new row origin."""
    label = "an integer range" if kind is OriginKind.INTEGER_RANGE else call.name
    rows = get_counted_rows(length) or call.execution_context.create_data(label, call.site, kind=kind).rows
    return AbstractData(rows, ColumnMap.from_single_column(None, lineage))


def create_constant_column(length: Value, constant: Hashable, call: LibraryCall) -> AbstractData:
    return create_column(length, Lineage(constant_value=constant), call)


def create_row_indices(length: Value, call: LibraryCall) -> AbstractData:
    lineage = Lineage(marks=frozenset({RowNumberMark(call.site.statement, call.name)}))
    return create_column(length, lineage, call, OriginKind.INTEGER_RANGE).replace(
        container_kind=ContainerKind.INDEX
    )


@register_function(
    f"{TABLE_PACKAGES} keras torch", "to_numeric Categorical cut to_categorical one_hot pad_sequences"
)
@register_function("sklearn", "label_binarize binarize check_array")
def _handle_recoding(call: LibraryCall) -> HandlerResult:
    parts = collect_data(call.argument_values, call)
    if not parts:
        return UNKNOWN
    data = combine_elementwise(
        [parts[0], *(other for other in parts[1:2] if not other.rows and call.name == "cut")], call
    )
    return derive_column(data, call) if call.name == "cut" and data.columns.single_lineage else data


@register_function("numpy", "allclose array_equal")
@register_function("pandas", "is_numeric_dtype is_float_dtype is_datetime64_any_dtype autocorrelation_plot")
@register_function("statsmodels", "plot_acf plot_pacf adfuller kpss")
def _handle_inspection(call: LibraryCall) -> Value:
    """Return UNKNOWN: these functions return no rows, so no data flow is lost."""
    return UNKNOWN
