"""Assignment to the cells in given rows and columns."""

from mllint.domain.calls import LibraryCall
from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import (
    Evaluation,
    LearnedState,
    LearnedStateKind,
)
from mllint.domain.lineage import EMPTY_LINEAGE, UNKNOWN_DEPENDENCY, Lineage
from mllint.domain.marks import Mark
from mllint.domain.rows import UNKNOWN_TRANSFORM, RowOperationKind
from mllint.domain.values import (
    DataReference,
    SequenceValue,
    SliceValue,
    SymbolicString,
    Value,
    is_constant,
)
from mllint.semantics.coercion import to_column_names, to_data
from mllint.semantics.tabular.column_selection import FULL_SLICE, is_unknown_column_name, select_columns
from mllint.semantics.tabular.elementwise import (
    broadcast_statistics,
    combine_elementwise,
    remove_statistic_marks,
    store_column,
    write_in_place,
)


def write_cells(
    reference: DataReference, rows: Value, columns: Value, value: Value, call: LibraryCall, by_position: bool
) -> None:
    data = reference.get_named_data()
    if (
        not data.rows
        and data.container_kind is ContainerKind.TABLE
        and rows != FULL_SLICE
        and not data.lineage.marks
        and not _is_score(value)
    ):
        data = call.execution_context.create_data(
            data.name, call.site, ContainerKind.TABLE
        )  # an empty table that is populated row by row
    assigned = to_data(value, call) if not isinstance(value, SequenceValue) or value.is_open else None
    if by_position and columns == SliceValue(-1):
        columns = -1
    if is_unknown_column_name(columns):
        names: list[Value] | None = [columns]
    else:
        names = [columns] if isinstance(columns, SymbolicString) else to_column_names(columns)
    if by_position and names:
        names = [data.columns.get_column_at(name)[0] if isinstance(name, int) else name for name in names]
    if names is None or (data.columns.single_lineage and by_position):
        write_in_place(reference, _overwrite_cells(data, rows, assigned, call), call)
        return
    for name in names:
        column = assigned or AbstractData.create_summary(_to_constant_lineage(value))
        if assigned and len(names) > 1:
            column = (
                select_columns(assigned, name, call)
                if name in assigned.columns.named_lineages
                else _restore_column_identity(data, name, assigned)
            )
        if rows != FULL_SLICE:
            previous_column = data.with_columns(
                ColumnMap.from_single_column(name, data.columns.get_lineage(name))
            )
            column = _overwrite_cells(previous_column, rows, assigned and column, call)
            if _is_conditionally_created_column(data, name, rows, assigned):
                lineage = column.lineage.replace(
                    identity=None, direct_dependencies=frozenset({UNKNOWN_DEPENDENCY})
                )
                column = column.with_single_column(lineage)
        elif not assigned and data.rows:
            column = data.with_single_column(column.lineage).replace(
                columns=ColumnMap.from_single_column(None, column.lineage)
            )
        data = store_column(data, name, column, call)
    write_in_place(reference, data, call)


def _is_conditionally_created_column(
    table: AbstractData, name: Value, rows: Value, assigned: AbstractData | None
) -> bool:
    """Return whether `table.loc[rows, name] = constant` creates the column `name`.

    It is assumed to if nothing shows that the column already exists.
    """
    if (
        assigned
        or not isinstance(name, str)
        or name in table.columns.named_lineages
        or not isinstance(rows, DataReference)
    ):
        return False
    dependencies = rows.data.lineage.dependencies
    return bool(dependencies) and all(dependency.column.name != name for dependency in dependencies)


def _is_score(value: Value) -> bool:
    members = value.items if isinstance(value, SequenceValue) else (value,)
    return any(
        isinstance(member, DataReference) and next(member.data.iter_marks(Evaluation), None)
        for member in members
    )


def _restore_column_identity(table: AbstractData, name: Value, block: AbstractData) -> AbstractData:
    """Return column `name` of `table` with the marks of `block`, the unnamed columns that replace it."""
    return block.with_columns(
        ColumnMap.from_single_column(name, table.columns.get_lineage(name).with_marks(block.lineage.marks))
    )


def _to_constant_lineage(value: Value) -> Lineage:
    return (
        Lineage(constant_value=value)
        if is_constant(value)
        else Lineage(direct_dependencies=frozenset({UNKNOWN_DEPENDENCY}))
    )


def _overwrite_cells(
    data: AbstractData, rows: Value, assigned: AbstractData | None, call: LibraryCall
) -> AbstractData:
    """Return `data` with the cells in `rows` replaced by `assigned`.

    The dependencies of the row condition propagate, but its statistics do not.
    """
    if (
        assigned
        and assigned.rows
        and data.lineage.constant_value is not None
        and not data.columns.unnamed_lineage
    ):
        return _fill_preallocated_array(data, assigned, call)
    if (
        assigned
        and not assigned.rows
        and data.lineage.constant_value is not None
        and next(assigned.iter_marks(Evaluation), None)
    ):
        return assigned  # a preallocated array of scores has no rows
    condition = to_data(rows, call) if isinstance(rows, DataReference) and rows.data.mask_operations else None
    result = data
    if condition and data.columns.single_lineage:
        result = combine_elementwise(
            [data, remove_statistic_marks(condition, LearnedStateKind.COUNTS, LearnedStateKind.STATISTIC)],
            call,
        )
    if assigned is None:
        return result if result.lineage.constant_value is None else result.with_single_column(EMPTY_LINEAGE)
    if not data.rows:
        return result.with_marks(*assigned.lineage.marks)
    if (
        data.columns.single_lineage
        and assigned.columns.single_lineage
        and assigned.rows.origins == data.rows.origins
    ):
        return combine_elementwise([result, assigned.replace(rows=data.rows)], call)
    return result.with_marks(*_get_propagated_marks(broadcast_statistics(assigned, data, call)))


def _get_propagated_marks(assigned: AbstractData) -> frozenset[Mark]:
    return (
        assigned.columns.widen_columns().merged_lineage.marks
        if next(assigned.iter_marks(LearnedState), None) is None
        else frozenset()
    )


def _fill_preallocated_array(
    preallocated: AbstractData, assigned: AbstractData, call: LibraryCall
) -> AbstractData:
    """Return `preallocated` after a loop has filled it with the samples, batches or folds in `assigned`."""
    accumulated = to_data(SequenceValue((DataReference(assigned),), is_open=True), call) or assigned
    if (
        any(
            operation.kind is RowOperationKind.PARTITION and operation.is_fold
            for operation in accumulated.rows.get_operations()
        )
        or not accumulated.rows
    ):
        return preallocated.with_columns(accumulated.columns)
    return accumulated.replace(
        rows=accumulated.rows.with_operations(UNKNOWN_TRANSFORM), name=preallocated.name
    )
