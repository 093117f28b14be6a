"""Elementwise operations. Only this module applies a statistic to rows."""

from collections.abc import Callable
from itertools import filterfalse

from mllint.domain.calls import LibraryCall
from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import AppliedStateMark, LearnedState, LearnedStateKind
from mllint.domain.lineage import UNKNOWN_DEPENDENCY, Lineage, LookAheadMark
from mllint.domain.marks import Mark
from mllint.domain.rows import RowOperationKind
from mllint.domain.values import DataReference, Value
from mllint.semantics.tabular.row_evidence import is_unknown_data, select_primary_operand


def combine_elementwise(
    parts: list[AbstractData], call: LibraryCall, is_fill_or_scale: bool = True
) -> AbstractData:
    """Return the result of an elementwise operation on `parts`. A constant operand only recodes a column."""
    primary = select_primary_operand(parts)
    others = [part for part in parts if part is not primary]
    if not others:
        return primary.with_columns(primary.columns) if primary.mask_operations else primary
    site = call.site.statement
    if not primary.rows:
        lineage = Lineage.combine_lineages([part.lineage for part in parts], site)
        multi_column_part = next((part for part in parts if not part.columns.single_lineage), None)
        return (
            multi_column_part.with_marks(*lineage.marks)
            if multi_column_part
            else primary.with_single_column(lineage)
        )
    if (
        len(others) == 1
        and not primary.columns.single_lineage
        and others[0].columns.named_lineages
        and _has_same_source_table(primary, others[0])
    ):
        return _combine_matching_columns(primary, others[0], call, is_fill_or_scale)
    result = primary
    marks: frozenset[Mark] = frozenset()
    inputs = []
    for other in others:
        marks |= compute_applied_marks(other, primary, call, is_fill_or_scale)
        if other.rows and (other.columns.single_lineage or is_unknown_data(other)):
            inputs.append(_to_input_lineage(other))
        if other.rows == primary.rows:
            result = result.merge_row_evidence(other)
    primary_lineage = primary.columns.single_lineage
    if primary_lineage and (inputs or any(other.rows for other in others)):
        untraced = [] if inputs else [Lineage(direct_dependencies=frozenset({UNKNOWN_DEPENDENCY}))]
        return result.with_single_column(
            Lineage.combine_lineages([primary_lineage, *inputs, *untraced], site).with_marks(marks)
        )
    if primary_lineage:
        return result.with_single_column(primary_lineage.with_marks(marks))
    return result.with_columns(primary.columns.with_marks(marks))


def _has_same_source_table(table: AbstractData, other: AbstractData) -> bool:
    return not other.columns.single_lineage and other.columns.source_table is table.columns.source_table


def _combine_matching_columns(
    table: AbstractData, other: AbstractData, call: LibraryCall, is_fill_or_scale: bool
) -> AbstractData:
    def combine_lineage(lineage: Lineage, operand: Lineage) -> Lineage:
        return lineage.with_marks(
            compute_applied_marks(
                other.with_single_column(operand), table.with_single_column(lineage), call, is_fill_or_scale
            )
        )

    table_columns, other_columns = table.columns, other.columns
    named_lineages = {
        name: combine_lineage(lineage, other_columns.get_lineage(name))
        if other_columns.can_contain(name)
        else lineage
        for name, lineage in table_columns.named_lineages.items()
    }
    unnamed_lineage = (
        combine_lineage(table_columns.unnamed_lineage, other_columns.unnamed_lineage)
        if table_columns.unnamed_lineage and other_columns.unnamed_lineage
        else table_columns.unnamed_lineage
    )
    columns = ColumnMap(
        named_lineages,
        unnamed_lineage,
        table_columns.source_table,
        table_columns.dropped_names,
        table_columns.is_exact,
        table_columns.position_range,
    )
    for name in (
        other_columns.named_lineages.keys() - named_lineages.keys()
        if unnamed_lineage and not other_columns.unnamed_lineage
        else ()
    ):
        columns = columns.with_lineage(
            name, combine_lineage(table_columns.get_lineage(name), other_columns.named_lineages[name])
        )
    return table.with_columns(columns)


def compute_applied_marks(
    source: AbstractData, target: AbstractData, call: LibraryCall, is_fill_or_scale: bool = True
) -> frozenset[Mark]:
    """Return the marks that propagate from `source` to `target`, with statistics marked as applied."""
    single_lineage = source.columns.single_lineage
    described_column = single_lineage.identity if single_lineage else None
    existing_marks = target.lineage.marks
    site = call.site.statement

    def apply_mark(mark: Mark) -> Mark:
        if mark in existing_marks:
            return mark
        if isinstance(mark, LearnedState):
            return AppliedStateMark(mark, site, described_column, is_fill_or_scale)
        if (
            is_fill_or_scale
            and isinstance(mark, AppliedStateMark)
            and not mark.is_fill_or_scale
            and source.lineage.identity is None
        ):
            return mark.replace(site=site, is_fill_or_scale=True)  # a broadcast group statistic
        return mark

    return frozenset(map(apply_mark, source.lineage.marks))


def broadcast_statistics(
    result: AbstractData, target: AbstractData, call: LibraryCall, is_fill_or_scale: bool = True
) -> AbstractData:
    """Return `result` with its statistics applied to the rows of `target`, as in a column assignment."""
    if next(result.iter_marks(LearnedState), None) is None or not target.rows:
        return result

    def apply_statistics(lineage: Lineage) -> Lineage:
        return lineage.replace(
            marks=compute_applied_marks(result.with_single_column(lineage), target, call, is_fill_or_scale)
        )

    return result.with_columns(result.columns.map_lineages(apply_statistics))


def derive_column(data: AbstractData, call: LibraryCall) -> AbstractData:
    """Return a single column that is computed per row from all columns of `data`."""
    lineage = Lineage.combine_lineages([data.lineage], call.site.statement)
    if data.columns.unnamed_lineage is not None:
        lineage = lineage.replace(direct_dependencies=lineage.direct_dependencies | {UNKNOWN_DEPENDENCY})
    return data.with_single_column(lineage)


def _to_input_lineage(operand: AbstractData) -> Lineage:
    lineage = operand.lineage.replace(marks=frozenset())
    return (
        lineage
        if lineage.operand_dependencies
        else lineage.replace(direct_dependencies=frozenset({UNKNOWN_DEPENDENCY}))
    )


def remove_marks(data: AbstractData, is_dropped: Callable[[Mark], bool]) -> AbstractData:
    if not any(map(is_dropped, data.lineage.marks)):
        return data

    def filter_marks(lineage: Lineage) -> Lineage:
        return lineage.replace(marks=frozenset(filterfalse(is_dropped, lineage.marks)))

    return data.replace(columns=data.columns.map_lineages(filter_marks))


def remove_statistic_marks(data: AbstractData, *kinds: LearnedStateKind) -> AbstractData:
    """Remove the applied statistics of `kinds` from the condition `data`.

    A statistic in a condition selects rows or pools categories, but does not flow into any value.
    """
    return remove_marks(
        data,
        lambda mark: (
            isinstance(mark, AppliedStateMark)
            and not mark.learned_state.is_fitted
            and mark.learned_state.kind in kinds
        ),
    )


def write_in_place(reference: DataReference, data: AbstractData, call: LibraryCall) -> None:
    """Set the value of `reference` to `data`, and update the parent table if it is a column view."""
    heap = call.execution_context.heap
    previous_data = reference.data
    heap.set_field(reference, "data", data)
    if reference.view_source and data.columns.single_lineage and data.rows == previous_data.rows:
        table, name = reference.view_source
        if table.data.rows == data.rows and table.data.columns.can_contain(name):
            heap.set_field(table, "data", store_column(table.data, name, data, call))


def store_column(table: AbstractData, name: Value, column: AbstractData, call: LibraryCall) -> AbstractData:
    """Return `table` with `column` stored under `name`. An empty table adopts the rows of `column`."""
    if not table.rows and column.rows and not table.columns.named_lineages:
        table = column.replace(columns=table.columns, container_kind=ContainerKind.TABLE, name=table.name)
    lineage = broadcast_statistics(column, table, call, is_fill_or_scale=not column.rows).lineage
    is_offset = (
        column.container_kind in (ContainerKind.LIST, ContainerKind.ARRAY)
        and column.rows.has_operation(RowOperationKind.RANGE)
        and column.rows.normalized != table.rows.normalized
    )
    if is_offset:  # positional assignment moves each value to a different row
        lineage = Lineage(marks=lineage.marks, direct_dependencies=frozenset({UNKNOWN_DEPENDENCY}))
    elif not column.rows:
        lineage = Lineage(marks=lineage.marks, constant_value=lineage.constant_value)
    if not isinstance(name, (str, int)) and column.column_name == name:
        # `name` is a loop variable, so any column may be the one that is overwritten.
        fill_marks = (mark for mark in lineage.iter_marks(LookAheadMark) if mark.is_time_order_required)
        propagated_marks: frozenset[Mark] = frozenset([*lineage.iter_marks(AppliedStateMark), *fill_marks])
        existing_columns = table.columns if table.columns.lineages else ColumnMap.create_open(is_exact=False)
        return table.with_columns(existing_columns.with_marks(propagated_marks)).merge_row_evidence(column)
    columns: ColumnMap = table.columns.assign_column(name, lineage, call.site.statement)
    return table.with_columns(columns).merge_row_evidence(column)
