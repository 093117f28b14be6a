"""Detection of rows that are sorted by class because they were concatenated class by class."""

from mllint.domain.calls import LibraryCall
from mllint.domain.data import AbstractData
from mllint.domain.lineage import ColumnDependency, ColumnIdentity, Lineage
from mllint.domain.order import RowOrder
from mllint.domain.rows import RowOperationKind


def infer_class_ordering(stacked: AbstractData, parts: list[AbstractData], call: LibraryCall) -> AbstractData:
    """Return `stacked`, marked as sorted by a column if each of `parts` has one value of that column."""
    if all(part.columns.single_lineage for part in parts) and _are_distinct(
        [part.lineage.constant_value for part in parts]
    ):
        identity = ColumnIdentity(call.site, None, is_raw=False)
        stacked = stacked.with_single_column(
            Lineage(frozenset({ColumnDependency(identity)}), identity=identity)
        )
        return stacked.replace(
            order=RowOrder(call.site, call.site, sort_key=frozenset({identity}), by_class=True)
        )
    for name, lineage in stacked.columns.named_lineages.items():
        if lineage.identity and _are_distinct(
            [part.columns.get_lineage(name).constant_value for part in parts]
        ):
            return stacked.replace(order=_create_column_order(lineage.identity, call))
    first_selectors = [
        {operation.key: operation.selector for operation in reversed(part.rows.get_operations())}
        for part in parts
    ]
    for operation in dict.fromkeys(parts[0].rows.get_operations()):
        if (
            operation.kind is RowOperationKind.VALUE_MATCH
            and isinstance(operation.key, ColumnIdentity)
            and _are_distinct([selectors.get(operation.key) for selectors in first_selectors])
        ):
            return stacked.replace(order=_create_column_order(operation.key, call))
    return stacked


def _create_column_order(column: ColumnIdentity, call: LibraryCall) -> RowOrder:
    return RowOrder(
        call.site,
        call.site,
        sort_key=frozenset({column}),
        sort_key_name=str(column.name or ""),
        by_class=not column.name,
    )


def _are_distinct(values: list[object]) -> bool:
    return None not in values and len(set(values)) > 1
