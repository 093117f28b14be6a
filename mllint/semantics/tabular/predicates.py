"""Methods that test each value, and `dropna`, which selects rows by such a test."""

from mllint.domain.calls import LibraryCall
from mllint.domain.data import AbstractData, MissingValues
from mllint.domain.rows import RowOperation, RowOperationKind
from mllint.domain.values import (
    HandlerResult,
)
from mllint.semantics.coercion import to_column_names, to_data
from mllint.semantics.registry import register_data_method
from mllint.semantics.tabular.column_selection import (
    select_columns,
)
from mllint.semantics.tabular.elementwise import (
    derive_column,
)
from mllint.semantics.tabular.key_selection import get_key_partition_operations
from mllint.semantics.tabular.row_selection import (
    create_mask_operation,
)


@register_data_method(
    "isnull isna notnull notna is_null is_not_null isNull isNotNull isnan isfinite duplicated"
)
def _handle_isna(data: AbstractData, call: LibraryCall) -> AbstractData:
    lineage = data.lineage
    key = MissingValues(lineage.identity or data.columns)
    operation = RowOperation(
        RowOperationKind.VALUE_MATCH, key, (None, "not" not in call.name.lower()), site=call.site
    )
    return data.with_columns(data.columns.mix_columns()).replace(mask_operations=(operation,))


@register_data_method("dropna drop_nulls")
def _handle_dropna(data: AbstractData, call: LibraryCall) -> HandlerResult:
    """Select the rows in which each column of `subset` is present, as a `notna` mask does."""
    names = to_column_names(call.get_argument(0 if call.name == "drop_nulls" else None, "subset")) or []
    requires_all_columns = len(names) == 1 or call.get_argument(None, "how", "thresh") in (None, "any")
    if not requires_all_columns or call.get_argument(None, "axis") in (1, "columns"):
        return data
    for name in names:
        mask = _handle_isna(select_columns(data, name, call), call.derive_call("notna", (), {}))
        data = data.with_row_operations(*mask.mask_operations)
    return data


@register_data_method("isin is_in")
def _handle_isin(data: AbstractData, call: LibraryCall) -> HandlerResult:
    members = to_data(call.get_argument(0, "values"), call)
    mask = derive_column(data, call)
    if members and (operations := get_key_partition_operations(data, members)):
        invertible_operations = (
            [create_mask_operation(mask.columns, mask, call)] if len(operations) > 1 else []
        )  # the operation that `~` inverts
        return mask.replace(mask_operations=(*invertible_operations, *operations))
    return mask.replace(mask_operations=(create_mask_operation(mask.columns, mask, call),))


@register_data_method("between contains startswith endswith is_between isinf")
def _handle_elementwise_predicate(data: AbstractData, call: LibraryCall) -> HandlerResult:
    return derive_column(data, call)
