"""Row selection by key: inner joins, `reindex` and membership in the keys of other data."""

from mllint.domain.calls import LibraryCall
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.relations import is_row_subset
from mllint.domain.rows import RowOperation, RowOperationKind, RowSubkind
from mllint.semantics.coercion import to_data
from mllint.semantics.tabular.row_selection import get_additional_operations, select_rows

SEMI_JOIN_TYPES = ("semi", "left_semi", "leftsemi")


def get_key_partition_operations(data: AbstractData, keys: AbstractData) -> list[RowOperation]:
    """Return the operations that select the rows of `data` whose key is in `keys`.

    The list is empty unless `keys` is a partition or a range of the keys.
    """
    operations = get_additional_operations(keys.rows, data.rows)
    if len(keys.rows) != 1 or any(
        operation.kind not in (RowOperationKind.PARTITION, RowOperationKind.RANGE) for operation in operations
    ):
        return []
    subkind = None if data.container_kind is ContainerKind.INDEX else RowSubkind.GROUPS
    return [operation.with_selector(operation.selector, subkind) for operation in operations]


def select_joined_rows(data: AbstractData, other: AbstractData, call: LibraryCall) -> AbstractData:
    """Return the rows of `data` that the join `call` with `other` retains."""
    # `join` is an inner join in Polars and Spark, which name the key, and a left join in pandas.
    is_inner_by_default = call.name == "merge" or (
        call.name == "join" and call.get_argument(1, "on", "left_on") is not None
    )
    join_type = call.get_argument(
        1 if call.name == "merge" else 2, "how", default="inner" if is_inner_by_default else "left"
    )
    if not other.rows or (
        isinstance(join_type, str) and join_type not in ("inner", "right", *SEMI_JOIN_TYPES)
    ):
        return data
    operations = get_additional_operations(other.rows, data.rows)
    applied_keys = {(operation.kind, operation.key) for operation in data.rows.get_operations()}
    if any((operation.kind, operation.key) in applied_keys for operation in operations):
        return data  # a lookup in another partition of the same split
    if partition_operations := get_key_partition_operations(data, other):
        return data.with_row_operations(*partition_operations)
    if not is_row_subset(data.rows, other.rows):
        return data.with_row_operations(RowOperation(RowOperationKind.SUBSET, other.rows, site=call.site))
    return data


def select_reindexed_rows(data: AbstractData, call: LibraryCall) -> AbstractData:
    """Return the rows of `data` that the labels of the `reindex` call select."""
    is_column_axis = call.get_argument(None, "axis") in (1, "columns")
    labels = call.get_argument(
        None if is_column_axis else 0, "index", *(() if is_column_axis else ["labels"])
    )
    label_data = to_data(labels, call)
    is_upsampling = "method" in call.kwargs or (
        label_data is not None
        and label_data.lineage.is_time
        and not get_additional_operations(label_data.rows, data.rows)
    )
    return data if labels is None or is_upsampling else select_rows(data, labels, call)
