"""Row selection by slice, boolean mask, index array or single index."""

from collections.abc import Hashable

from mllint.domain.calls import LibraryCall
from mllint.domain.data import AbstractData, ContainerKind, MissingValues
from mllint.domain.lineage import FlagMark
from mllint.domain.linear_expressions import (
    InductionVariable,
    LinearExpression,
    NumericValue,
    add_linear,
    create_symbol,
    find_induction_variable,
    get_sign,
    substitute_symbol,
)
from mllint.domain.order import ORIGINAL_ORDER, RowOrder
from mllint.domain.rows import SEQUENCE_LENGTH, RowOperation, RowOperationKind, RowSet, RowSubkind
from mllint.domain.sites import LoopExecution
from mllint.domain.values import DataReference, SequenceValue, SliceValue, Value, to_equality_key
from mllint.semantics.coercion import to_data, to_numeric_value
from mllint.semantics.tabular.role_masks import apply_role_mask
from mllint.semantics.tabular.row_evidence import is_unknown_data
from mllint.semantics.tabular.row_positions import get_counted_rows, get_row_axis_token


def select_rows(data: AbstractData, key: Value, call: LibraryCall) -> AbstractData:
    if not data.rows:
        return data
    if (
        isinstance(key, SequenceValue)
        and not key.is_open
        and len(key.items) == 1
        and isinstance(key.items[0], DataReference)
    ):
        key = key.items[0]  # `np.where` returns a 1-tuple of index arrays
    if isinstance(key, SliceValue):
        return slice_rows(data, key, call)
    if isinstance(key, str) and key[:4].isdigit():
        return slice_rows(data, SliceValue(key, key), call)
    if isinstance(key, (int, LinearExpression)):
        return select_single_row(data, key)
    indexer = None if isinstance(key, SequenceValue) and not key.is_open else to_data(key, call)
    if indexer and (masked := apply_role_mask(data, indexer, call)):
        return masked
    if indexer is None or is_unknown_data(indexer) or not indexer.rows:
        data = data.replace(
            order=data.order.after_unknown_permutation
        )  # `key` may contain indices in any order
    if indexer is None or not indexer.rows:
        return take_row_subset(
            data,
            RowOperation(
                RowOperationKind.SUBSET,
                to_equality_key(key),
                site=call.site,
                loops=call.execution_context.loops,
            ),
        )
    if (
        indexer.container_kind is ContainerKind.INDEX
        and indexer.rows.has_operation(RowOperationKind.OVERSAMPLED)
        and indexer.rows.normalized == data.rows.normalized
    ):
        return data.replace(rows=indexer.rows, mask_operations=())
    if indexer.mask_operations or (
        indexer.container_kind is not ContainerKind.INDEX
        and not get_additional_operations(indexer.rows, data.rows)
    ):
        return take_row_subset(data, *get_mask_operations(indexer, call))
    if indexer.rows[0].origin.role and indexer.rows.origins != data.rows.origins and is_unknown_data(indexer):
        return take_row_subset(data, *get_mask_operations(indexer, call))
    if _is_lookup(data, indexer):
        return data.replace(
            rows=indexer.rows, columns=data.columns.widen_columns(), order=indexer.order, mask_operations=()
        )
    existing_operations = set(data.rows.get_operations())
    if indexer.rows.origins < data.rows.origins:
        rows = indexer.rows
    elif role_rows := _select_operands_by_role(data.rows, indexer.rows):
        rows = role_rows
    else:
        operation_sequences = dict.fromkeys(
            tuple(operation for operation in subset.operations if operation not in existing_operations)
            for subset in indexer.rows
        )
        rows = RowSet.create_union(
            data.rows.with_operations(*operations) for operations in operation_sequences
        )
    order = indexer.order if indexer.order.token is not None else data.order
    role = data.role if rows == data.rows else None
    return data.replace(rows=rows, order=order, role=role, mask_operations=())


def _select_operands_by_role(rows: RowSet, index_rows: RowSet) -> RowSet:
    """Return the operands of the concatenation `rows` with the role of the whole file `index_rows`.

    The indices of one view of a training set also select the training rows of the other views.
    """
    role = index_rows[0].origin.role
    is_whole_file = len(index_rows) == 1 and not index_rows[0].narrowing_operations
    if role is None or not is_whole_file or len(rows) == 1 or index_rows[0].origin in rows.origins:
        return RowSet(())
    return RowSet(subset for subset in rows if subset.origin.role is role)


def _is_lookup(table: AbstractData, key: AbstractData) -> bool:
    """Return whether `key` is a cell of other data, so that `table[key]` belongs to the row of that cell."""
    is_cell = (
        key.container_kind is not ContainerKind.INDEX
        and not is_unknown_data(key)
        and key.rows.has_operation(RowOperationKind.SINGLE_ROW)
    )
    is_unfiltered = all(
        operation.kind is RowOperationKind.SINGLE_ROW
        for operation in get_additional_operations(key.rows, table.rows)
    )
    return is_cell and is_unfiltered and key.rows.origins.isdisjoint(table.rows.origins)


def take_row_subset(data: AbstractData, *operations: RowOperation) -> AbstractData:
    """Return the subset of `data` that `operations` select. Its role is reset, so it can be renamed."""
    has_constant_sort_key = any(
        operation.kind is RowOperationKind.VALUE_MATCH and operation.key in (data.order.sort_key or ())
        for operation in operations
    )
    name = data.name if not data.name or data.name.endswith("]") else f"{data.name}[...]"
    order = ORIGINAL_ORDER if has_constant_sort_key else data.order
    return data.replace(
        rows=data.rows.with_operations(*operations), order=order, name=name, mask_operations=(), role=None
    )


def drop_rows(data: AbstractData, labels: Value, call: LibraryCall) -> AbstractData:
    dropped = to_data(labels, call)
    if dropped is None or not dropped.rows:
        return (
            data
            if not isinstance(labels, DataReference)
            else data.widen_data().replace(container_kind=data.container_kind)
        )
    if is_unknown_data(dropped):
        return data.widen_data().replace(container_kind=data.container_kind)
    operations = get_additional_operations(dropped.rows, data.rows)
    complement = operations[0].get_complement() if len(operations) == 1 else None
    # The complement of a random sample is not a filter, because it depends on that sample.
    subkind = (
        RowSubkind.FILTER
        if operations and not any(operation.is_random for operation in operations)
        else RowSubkind.NONE
    )
    return take_row_subset(
        data,
        complement or RowOperation(RowOperationKind.SUBSET, dropped.rows, site=call.site, subkind=subkind),
    )


def get_additional_operations(subset_rows: RowSet, superset_rows: RowSet) -> list[RowOperation]:
    existing_operations = set(superset_rows.get_operations())
    return list(
        dict.fromkeys(
            operation
            for operation in subset_rows.get_operations()
            if operation.is_narrowing and operation not in existing_operations
        )
    )


def get_mask_operations(mask: AbstractData, call: LibraryCall) -> tuple[RowOperation, ...]:
    return mask.mask_operations or (create_mask_operation(mask.columns, mask, call),)


def narrow_missing_mask(source: AbstractData, result: AbstractData, selector: Hashable) -> AbstractData:
    """Keep the mask of `source.isna()` on `result`, which `selector` selects or reduces from its columns."""
    operation = source.mask_operations[0] if len(source.mask_operations) == 1 else None
    if operation is None or not isinstance(operation.key, MissingValues):
        return result
    return result.replace(
        mask_operations=(
            RowOperation(
                operation.kind,
                MissingValues((operation.key, selector)),
                operation.selector,
                site=operation.site,
            ),
        )
    )


def create_mask_operation(key: Hashable, mask: AbstractData, call: LibraryCall) -> RowOperation:
    return RowOperation(
        RowOperationKind.PARTITION,
        key,
        0,
        site=call.site,
        is_random=FlagMark.NOISE in mask.lineage.marks,
        subkind=RowSubkind.NONE if mask.container_kind is ContainerKind.UNKNOWN else RowSubkind.FILTER,
        loops=call.execution_context.loops,
    )


def select_single_row(data: AbstractData, position: NumericValue | Hashable) -> AbstractData:
    if not data.rows:
        return data
    is_offset = isinstance(position, LinearExpression) and (len(position.terms) > 1 or position.constant != 0)
    return data.with_row_operations(
        RowOperation(
            RowOperationKind.SINGLE_ROW, position, subkind=RowSubkind.OFFSET if is_offset else RowSubkind.NONE
        )
    )


def select_loop_row(data: AbstractData, loop: LoopExecution) -> AbstractData:
    loop.iterated_data = loop.iterated_data or data
    return select_single_row(data, create_symbol(InductionVariable(loop)))


def slice_rows(data: AbstractData, key: SliceValue, call: LibraryCall) -> AbstractData:
    if key.step is not None and key.step != 1:
        if key.step == -1 and key.start is None and key.stop is None:
            return data.replace(order=_reverse_order(data.order, call))
        return take_row_subset(
            data,
            RowOperation(
                RowOperationKind.SUBSET,
                (to_equality_key(key.start), to_equality_key(key.step)),
                site=call.site,
            ),
        )
    if key.start in (None, 0) and key.stop is None:
        return data
    if isinstance(key.start, str) or isinstance(key.stop, str):
        bounds = (
            to_equality_key(key.start),
            _get_period_end_date(key.stop) if isinstance(key.stop, str) else to_equality_key(key.stop),
        )
        return take_row_subset(
            data,
            RowOperation(
                RowOperationKind.RANGE,
                "index",
                bounds,
                site=call.site,
                order=data.order,
                subkind=RowSubkind.VALUE_RANGE,
            ),
        )
    parts = _slice_at_concatenation_boundary(data, key) or _slice_tail_with_lookback(data, key, call)
    if parts is not None:
        return data.replace(
            rows=parts,
            order=data.order if data.order.is_sorted_by_time else ORIGINAL_ORDER,
            role=None,
            mask_operations=(),
        )
    start, stop = _normalize_slice_bound(key.start, data), _normalize_slice_bound(key.stop, data)
    induction_variable = find_induction_variable(start) or find_induction_variable(stop)
    operation = RowOperation(
        RowOperationKind.RANGE,
        get_row_axis_token(data.rows, data.order, call),
        (None if start == 0 else start, None if stop == SEQUENCE_LENGTH else stop),
        site=call.site,
        is_random=data.order.is_shuffled,
        is_fold=induction_variable is not None,
        order=data.order,
        subkind=_classify_sliding_slice(start, stop),
        loops=call.execution_context.loops
        if induction_variable or (data.order.is_shuffled and not data.order.is_seeded)
        else (),
    )
    return take_row_subset(data, operation)


def _get_period_end_date(period: str) -> str:
    """Return the last date of `period`: a label slice includes the entire final year or month."""
    return period + "-12-31"[len(period) - 4 :] if len(period) in (4, 7) and period[:4].isdigit() else period


def _reverse_order(order: RowOrder, call: LibraryCall) -> RowOrder:
    """Return `order` reversed. If its direction is unknown, the result is assumed to be ascending."""
    descending = not order.is_descending and order.has_known_direction
    return order.replace(
        token=call.execution_context.intern_token("reversed", order.token), is_descending=descending
    )


def _normalize_slice_bound(bound: Value, data: AbstractData) -> NumericValue | None:
    """Return the slice `bound` as an offset from the first row of `data`."""
    if bound is None:
        return None
    offset = to_numeric_value(bound)
    if offset is None:
        return create_symbol(
            bound.data.columns if isinstance(bound, DataReference) else to_equality_key(bound)
        )
    offset = substitute_symbol(offset, data.rows.normalized, SEQUENCE_LENGTH)
    return add_linear(SEQUENCE_LENGTH, offset) if get_sign(offset) == -1 else offset


def _classify_sliding_slice(start: NumericValue | None, stop: NumericValue | None) -> RowSubkind:
    induction_variable = find_induction_variable(start)
    if (
        induction_variable is None
        or not isinstance(start, LinearExpression)
        or stop is None
        or find_induction_variable(stop) is None
    ):
        return RowSubkind.NONE
    if not isinstance(induction_variable.step, int):
        return RowSubkind.BLOCK
    stride = induction_variable.step * dict(start.terms)[induction_variable]
    width = add_linear(stop, start, -1)
    overlaps = stride == 1 if isinstance(width, LinearExpression) else width > stride
    return RowSubkind.WINDOW if overlaps else RowSubkind.BLOCK


def _slice_at_concatenation_boundary(data: AbstractData, key: SliceValue) -> RowSet | None:
    """Return the rows of the operands that `key` recovers from the concatenation `data`, or None."""
    rows = data.rows
    if len(rows) < 2 or data.order.is_shuffled or (key.start not in (None, 0) and key.stop is not None):
        return None
    bound = to_numeric_value(key.stop if key.start in (None, 0) else key.start)
    if bound is None:
        return None
    from_end = get_sign(bound) == -1
    counted_rows = get_counted_rows(add_linear(0, bound, -1) if from_end else bound)
    roles = [subset.origin.role for subset in rows]
    if counted_rows is not None and len(counted_rows) < len(rows):
        boundary = len(rows) - len(counted_rows) if from_end else len(counted_rows)
    elif len(rows) == 2 and None not in roles and roles[0] != roles[1] and not _is_fraction(bound):
        boundary = 1
    else:
        return None
    return RowSet(rows[:boundary] if key.start in (None, 0) else rows[boundary:])


def _slice_tail_with_lookback(data: AbstractData, key: SliceValue, call: LibraryCall) -> RowSet | None:
    """Return the rows of a slice of the form `data[len(data) - len(test) - window:]`, or None."""
    start = _normalize_slice_bound(key.start, data) if key.stop is None and len(data.rows) == 2 else None
    if start is None or data.order.is_shuffled:
        return None
    first, last = RowSet(data.rows[:1]), RowSet(data.rows[1:])
    lookback_offset = add_linear(
        add_linear(
            substitute_symbol(start, first.normalized, add_linear(SEQUENCE_LENGTH, last.row_count, -1)),
            SEQUENCE_LENGTH,
            -1,
        ),
        last.row_count,
    )
    if get_sign(lookback_offset) not in (0, -1) or (
        isinstance(lookback_offset, LinearExpression)
        and any(isinstance(term, RowSet) for term, _ in lookback_offset.terms)
    ):
        return None
    tail = RowOperation(
        RowOperationKind.RANGE,
        get_row_axis_token(first, data.order, call),
        (add_linear(SEQUENCE_LENGTH, lookback_offset), None),
        site=call.site,
    )
    return RowSet.create_union([first.with_operations(tail), last]) if lookback_offset else last


def _is_fraction(bound: NumericValue) -> bool:
    return isinstance(bound, LinearExpression) and any(
        abs(coefficient) != 1 for _, coefficient in bound.terms
    )
