"""Transfer functions for concatenation and joins."""

from itertools import combinations

from mllint.domain.calls import LibraryCall
from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import LearnedState
from mllint.domain.lineage import Lineage, LookAheadMark, RowNumberMark
from mllint.domain.order import ORIGINAL_ORDER
from mllint.domain.relations import SAME, compare_row_sets
from mllint.domain.rows import UNKNOWN_TRANSFORM, RowOperation, RowOperationKind, RowSet
from mllint.domain.values import UNKNOWN, DataReference, DictValue, HandlerResult, SequenceValue, Value
from mllint.semantics.coercion import collect_data, to_column_names
from mllint.semantics.registry import (
    ARRAY_PACKAGES,
    TABLE_PACKAGES,
    register_data_method,
    register_function,
    register_reference_method,
)
from mllint.semantics.tabular.class_ordering import infer_class_ordering
from mllint.semantics.tabular.elementwise import broadcast_statistics, write_in_place
from mllint.semantics.tabular.key_selection import SEMI_JOIN_TYPES, select_joined_rows
from mllint.semantics.tabular.row_evidence import (
    concatenate_aligned_columns,
    has_duplicate_rows,
    is_unknown_data,
    select_primary_operand,
)
from mllint.semantics.tabular.row_selection import drop_rows

_MAX_COMPARED_OPERANDS = 12


def stack_rows(parts: list[AbstractData], call: LibraryCall) -> AbstractData:
    parts = [
        part.replace(container_kind=ContainerKind.ARRAY)
        if part.container_kind is ContainerKind.PREDICTION_STACK
        else part
        for part in parts
    ]
    parts_with_rows = [part for part in parts if part.rows]
    if not parts_with_rows:
        return AbstractData.create_summary(Lineage.combine_lineages([part.lineage for part in parts], None))
    if len(parts_with_rows) == 1:
        return parts_with_rows[0].with_marks(
            *(mark for part in parts if not part.rows for mark in part.lineage.marks)
        )
    primary = select_primary_operand(parts_with_rows)
    rows = RowSet.create_union(part.rows for part in parts_with_rows)
    is_oversampled = rows.has_operation(RowOperationKind.OVERSAMPLED)
    if not is_oversampled and any(
        has_duplicate_rows(left, right)
        for left, right in combinations(parts_with_rows[:_MAX_COMPARED_OPERANDS], 2)
    ):
        rows = rows.with_operations(
            RowOperation(
                RowOperationKind.OVERSAMPLED,
                call.site,
                site=call.site,
                description="rows are concatenated with their own copies",
            )
        )
    columns = ColumnMap.join_alternatives([part.columns for part in parts_with_rows])
    stacked = primary.replace(rows=rows, columns=columns, order=ORIGINAL_ORDER, role=None, mask_operations=())
    if (
        len(parts_with_rows) == 2
        and parts_with_rows[0].name != parts_with_rows[1].name
        and all(part.name.isidentifier() for part in parts_with_rows)
    ):
        stacked = stacked.replace(name=f"{parts_with_rows[0].name} + {parts_with_rows[1].name}")
    if all(part.order.is_sorted_by_time for part in parts_with_rows):
        stacked = stacked.replace(order=primary.order)
    if len({part.role for part in parts_with_rows}) == 1:
        stacked = stacked.replace(role=primary.role)
    return infer_class_ordering(stacked, parts_with_rows, call)


def stack_columns(parts: list[AbstractData], call: LibraryCall) -> AbstractData:
    primary = select_primary_operand(parts)
    return concatenate_aligned_columns(
        [part if part is primary else broadcast_statistics(part, primary, call, False) for part in parts]
    )


def _get_concatenation_operands(value: Value, call: LibraryCall) -> list[AbstractData]:
    if isinstance(value, DictValue):
        return collect_data(value.entries.values(), call)
    if not isinstance(value, SequenceValue) or value.is_open:
        return collect_data([value], call)
    return collect_data(value.items, call)


@register_function(f"{TABLE_PACKAGES} {ARRAY_PACKAGES}", "concat concatenate cat")
@register_function("datasets torch", "concatenate_datasets ConcatDataset")
def _handle_concatenate(call: LibraryCall) -> HandlerResult:
    operands = call.get_argument(0, "objs", "tensors", "items", "dsets", "values")
    axis = call.get_argument(
        1, "axis", "dim", default=1 if call.get_argument(None, "how") == "horizontal" else 0
    )
    if axis not in (0, "index", "rows") and isinstance(operands, SequenceValue):
        parts = collect_data(operands.items, call)
        if not parts:
            return UNKNOWN
        stacked = stack_columns(parts, call)
        return stacked if isinstance(axis, (int, str)) else stacked.widen_data()
    parts = _get_concatenation_operands(operands, call)
    if not parts:
        return UNKNOWN
    stacked = stack_rows(parts, call)
    if (
        isinstance(operands, SequenceValue)
        and operands.items
        and isinstance(operands.items[0], DataReference)
    ):
        return (
            stacked.replace(container_kind=operands.items[0].data.container_kind)
            if operands.is_open
            else stacked
        )
    return stacked


@register_function(f"{ARRAY_PACKAGES} scipy", "vstack row_stack")
def _handle_vstack(call: LibraryCall) -> HandlerResult:
    parts = _get_concatenation_operands(call.get_argument(0, "tup", "blocks"), call)
    return stack_rows(parts, call) if parts else UNKNOWN


@register_function(f"{ARRAY_PACKAGES} scipy", "hstack column_stack dstack")
def _handle_hstack(call: LibraryCall) -> HandlerResult:
    parts = _get_concatenation_operands(call.get_argument(0, "tup", "blocks"), call)
    if not parts:
        return UNKNOWN
    parts_with_rows = [part for part in parts if part.rows and not is_unknown_data(part)]
    are_vectors = all(part.columns.single_lineage for part in parts)
    if (
        call.name == "hstack"
        and are_vectors
        and any(compare_row_sets(parts_with_rows[0].rows, part.rows) is not SAME for part in parts_with_rows)
    ):
        return stack_rows(parts, call)
    return stack_columns(parts, call).replace(container_kind=ContainerKind.ARRAY)


@register_reference_method("append extend")
def _handle_append(reference: DataReference, call: LibraryCall) -> HandlerResult:
    """Return the concatenation, as pandas and NumPy do; also update `reference` in place if it is a list."""
    data, other = reference.get_named_data(), call.get_argument(0, "other", "values")
    parts = [data, *_get_concatenation_operands(other, call)]
    if call.get_argument(1, "axis") in (1, -1) or data.rows.is_single_sample:
        return stack_columns(parts, call)
    stacked = stack_rows(parts, call)
    if data.container_kind is ContainerKind.LIST:
        write_in_place(reference, stacked.with_row_operations(UNKNOWN_TRANSFORM), call)
    return stacked


@register_data_method("union unionAll unionByName vstack concatenate")
def _handle_union(data: AbstractData, call: LibraryCall) -> HandlerResult:
    return stack_rows([data, *collect_data(call.args[:1], call)], call)


@register_data_method("merge join hstack merge_asof join_asof")
def _handle_merge(data: AbstractData, call: LibraryCall) -> HandlerResult:
    others = _get_concatenation_operands(call.get_argument(0, "right", "other"), call)
    if not others or not data.rows:
        return data if not others else data.with_marks(*others[0].lineage.marks)
    if call.get_argument(2, "how") in ("anti", "left_anti", "leftanti"):
        return drop_rows(data, DataReference(others[0]), call)
    if call.get_argument(2, "how") in SEMI_JOIN_TYPES:
        return select_joined_rows(data, others[0], call)
    keys = to_column_names(call.get_argument(None, "on")) or []
    if next(data.iter_marks(LearnedState), None) and not next(others[0].iter_marks(LearnedState), None):
        data, others = others[0], [data]
    added_columns = []
    for other in others:
        columns = broadcast_statistics(other, data, call, is_fill_or_scale=False).columns.drop_columns(keys)
        if keys or other.rows != data.rows:  # a key join can read any row of `other`
            columns = columns.map_lineages(_to_lookup_lineage)
        if call.get_argument(None, "direction", "strategy") in ("forward", "nearest"):
            columns = columns.with_marks(
                frozenset({LookAheadMark(call.site, call.name, data.rows, is_join=True)})
            )
        added_columns.append(
            ColumnMap(
                columns.named_lineages,
                columns.unnamed_lineage,
                columns.source_table,
                is_exact=columns.is_exact,
            )
        )
    joined = data.with_columns(ColumnMap.concatenate_columns([data.columns, *added_columns]))
    for suffix, operand_columns in zip(
        to_column_names(call.get_argument(None, "suffixes")) or (),
        (data.columns, *added_columns),
        strict=False,
    ):
        for name in (
            (data.columns.named_lineages.keys() & added_columns[0].named_lineages.keys()) if suffix else ()
        ):
            joined = joined.with_columns(
                joined.columns.with_lineage(f"{name}{suffix}", operand_columns.get_lineage(name))
            )
    if others[0].rows == data.rows:
        joined = joined.merge_row_evidence(others[0])
    elif joined.rows:
        joined = select_joined_rows(joined, others[0], call)
    return joined.replace(group_evidence=joined.group_evidence or others[0].aggregated_group_evidence)


def _to_lookup_lineage(lineage: Lineage) -> Lineage:
    """Return `lineage` for a joined column, without row-number marks: there they encode the join keys."""
    marks = lineage.marks.difference(lineage.iter_marks(RowNumberMark))
    return Lineage(marks=marks, is_time=lineage.is_time)
