"""What is known about the rows of a value, and which operand determines the rows of a result."""

from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import AppliedStateMark
from mllint.domain.relations import CONTAINS, OVERLAPS, SAME, WITHIN, compare_row_sets
from mllint.domain.rows import (
    OriginKind,
    RowOperationKind,
    RowSet,
    RowSubkind,
)


def is_unknown_data(data: AbstractData) -> bool:
    """Return whether `data` has no known kind, marks or origin, so that it may be a scalar."""
    return (
        data.container_kind is ContainerKind.UNKNOWN
        and not data.lineage.marks
        and not _has_known_origin(data.rows)
    )


def _has_known_origin(rows: RowSet) -> bool:
    return (
        not rows[0].origin.is_assumed
        if len(rows) == 1
        else any(not subset.origin.is_assumed for subset in rows)
    )


def concatenate_aligned_columns(parts: list[AbstractData]) -> AbstractData:
    """Concatenate the columns of `parts`, which have the same rows."""
    first = select_primary_operand(parts)
    joined = first.with_columns(ColumnMap.concatenate_columns([part.columns for part in parts]))
    for part in parts:
        joined = joined.merge_row_evidence(part)
        # Separately loaded tables have the same rows here, so state learned from one applies to both.
        learned_from = (mark.learned_state.rows.origins for mark in part.iter_marks(AppliedStateMark))
        if part.rows.origins.isdisjoint(joined.rows.origins) and part.rows.origins in learned_from:
            joined = joined.replace(rows=RowSet.create_union([joined.rows, part.rows]))
    return joined


def select_primary_operand(parts: list[AbstractData]) -> AbstractData:
    """Return the operand in `parts` with the strongest evidence about the result's rows."""
    return parts[0] if len(parts) == 1 else max(parts, key=_rank_row_evidence)


def has_duplicate_rows(first: AbstractData, second: AbstractData) -> bool:
    """Return whether concatenating `first` and `second` duplicates rows."""
    if not (first.rows.is_exact and second.rows.is_exact):
        return False
    if any(subset.origin.kind is OriginKind.LITERAL for subset in first.rows):
        return False
    lineages = first.columns.single_lineage, second.columns.single_lineage
    if lineages[0] and lineages[1] and not lineages[0].dependencies & lineages[1].dependencies:
        return False
    if any(
        operation.kind is RowOperationKind.SINGLE_ROW
        or (
            operation.kind is RowOperationKind.RANGE
            and (operation.subkind is not RowSubkind.VALUE_RANGE or first.time_series_evidence)
        )
        for operation in set(first.rows.get_operations()) ^ set(second.rows.get_operations())
    ):
        return False
    return compare_row_sets(first.rows, second.rows) in (SAME, CONTAINS, WITHIN, OVERLAPS)


def _rank_row_evidence(data: AbstractData) -> tuple[bool, ...]:
    return (
        bool(data.rows),
        _has_known_origin(data.rows),
        data.container_kind is not ContainerKind.UNKNOWN and data.lineage.constant_value is None,
    )


def has_data_evidence(data: AbstractData) -> bool:
    return not is_unknown_data(data) or data.role is not None or data.rows[0].origin.role is not None
