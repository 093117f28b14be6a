"""Comparison of symbolic row sets."""

from collections.abc import Hashable
from enum import IntEnum, auto
from typing import cast

from mllint.domain.linear_expressions import LinearExpression, NumericValue, add_linear, get_sign
from mllint.domain.rows import (
    SEQUENCE_LENGTH,
    RowOperation,
    RowOperationKind,
    RowOrigin,
    RowSet,
    RowSubkind,
    RowSubset,
)


class RowRelation(IntEnum):
    SAME = auto()
    CONTAINS = auto()
    WITHIN = auto()
    OVERLAPS = auto()
    DISJOINT = auto()  # separated by mutually exclusive row operations
    DIFFERENT_ORIGIN = auto()  # from different origins
    UNKNOWN = auto()


SAME, CONTAINS, WITHIN, OVERLAPS, DISJOINT, DIFFERENT_ORIGIN, UNKNOWN = RowRelation
INTERSECTING_RELATIONS = (SAME, CONTAINS, WITHIN, OVERLAPS)
type SubsetPath = tuple[RowOrigin, tuple[RowOperation, ...]]
type RangeBounds = tuple[Hashable, Hashable]


def compare_row_sets(first: RowSet, second: RowSet) -> RowRelation:
    if not first or not second:
        return UNKNOWN
    if first is second:
        return SAME
    if len(first) == 1 and len(second) == 1:
        return _compare_subset_paths(first.subset_paths[0], second.subset_paths[0])
    relation_matrix = [[_compare_subset_paths(a, b) for b in second.subset_paths] for a in first.subset_paths]
    within = all(SAME in row or WITHIN in row for row in relation_matrix)
    contains = all(SAME in column or CONTAINS in column for column in zip(*relation_matrix, strict=True))
    if within or contains:
        return SAME if within and contains else WITHIN if within else CONTAINS
    relations = {relation for row in relation_matrix for relation in row}
    if not relations.isdisjoint(INTERSECTING_RELATIONS):
        return OVERLAPS
    return UNKNOWN if UNKNOWN in relations else DISJOINT if DISJOINT in relations else DIFFERENT_ORIGIN


def is_row_subset(candidate: RowSet, superset: RowSet) -> bool:
    if len(candidate) == 1 and len(superset) == 1:
        (origin, operations), (other_origin, other_operations) = (
            candidate.subset_paths[0],
            superset.subset_paths[0],
        )
        if origin is not other_origin or len(other_operations) > len(operations):
            return False
        if operations[: len(other_operations)] == other_operations:
            return True
        if other_operations[-1].kind is RowOperationKind.PARTITION and other_operations[-1] not in operations:
            return False
    return compare_row_sets(candidate, superset) in (SAME, WITHIN)


def has_common_rows(first: RowSet, second: RowSet) -> bool:
    return compare_row_sets(first, second) in INTERSECTING_RELATIONS


def find_diverging_operations(
    first: RowSubset, second: RowSubset
) -> tuple[tuple[RowOperation, ...], tuple[RowOperation, ...]]:
    """Return the narrowing operations of `first` and `second` after their common prefix."""
    return _strip_common_prefix(first.narrowing_operations, second.narrowing_operations)


def _strip_common_prefix(
    left: tuple[RowOperation, ...], right: tuple[RowOperation, ...]
) -> tuple[tuple[RowOperation, ...], tuple[RowOperation, ...]]:
    prefix_length, max_length = 0, min(len(left), len(right))
    while prefix_length < max_length and left[prefix_length] == right[prefix_length]:
        prefix_length += 1
    return left[prefix_length:], right[prefix_length:]


def find_separating_operations(
    left: tuple[RowOperation, ...], right: tuple[RowOperation, ...]
) -> tuple[RowOperation, RowOperation] | None:
    return next(((a, b) for a in left for b in right if _are_mutually_exclusive(a, b)), None)


def compute_range_gap(earlier: RowOperation, later: RowOperation) -> NumericValue | None:
    """Return the row count between the slices `earlier` and `later` of one sequence, or None."""
    if (
        earlier.kind is not RowOperationKind.RANGE
        or later.kind is not RowOperationKind.RANGE
        or earlier.key != later.key
    ):
        return None
    end, start = _get_bounds(earlier)[1], _get_bounds(later)[0]
    if end is not None and end == start:
        return 0
    if isinstance(end, (LinearExpression, int, float)) and isinstance(start, (LinearExpression, int, float)):
        return add_linear(start, end, -1)
    return None


def _compare_subset_paths(first: SubsetPath, second: SubsetPath) -> RowRelation:
    (origin, left), (other_origin, right) = first, second
    if left and right:
        left, right = ((), ()) if left == right else _strip_common_prefix(left, right)
    if not left or not right:
        return (
            DIFFERENT_ORIGIN
            if origin is not other_origin
            else CONTAINS
            if right
            else WITHIN
            if left
            else SAME
        )
    for left_operation in left:
        # One split partitions features and labels identically, even if their origins differ.
        if left_operation.kind is RowOperationKind.PARTITION or (
            origin is other_origin
            and (
                left_operation.kind is not RowOperationKind.RANGE
                or left_operation.subkind is RowSubkind.VALUE_RANGE
            )
        ):
            for right_operation in right:
                if left_operation.kind is right_operation.kind and _are_mutually_exclusive(
                    left_operation, right_operation
                ):
                    return DISJOINT
    if origin is not other_origin:
        return DIFFERENT_ORIGIN
    if (
        left[0].kind is RowOperationKind.RANGE
        and right[0].kind is RowOperationKind.RANGE
        and left[0].key == right[0].key
    ):
        return _compare_sliced_paths(left, right)
    only_left, only_right = set(left) - set(right), set(right) - set(left)
    if not only_left or not only_right:
        return CONTAINS if only_right else WITHIN if only_left else SAME
    if _is_independent(only_left, only_right) or _is_independent(only_right, only_left):
        return OVERLAPS
    return UNKNOWN


def _is_independent(sampled: set[RowOperation], others: set[RowOperation]) -> bool:
    """Return whether `sampled` is random and independent of `others`, so that their rows overlap."""
    return all(operation.is_random for operation in sampled) and all(
        operation.is_random
        or operation.kind in (RowOperationKind.VALUE_MATCH, RowOperationKind.RANGE)
        or operation.subkind in (RowSubkind.FILTER, RowSubkind.BRANCH, RowSubkind.LIBRARY_SPLIT)
        for operation in others
    )


def _compare_sliced_paths(left: tuple[RowOperation, ...], right: tuple[RowOperation, ...]) -> RowRelation:
    relation = _compare_ranges(_get_bounds(left[0]), _get_bounds(right[0]))
    is_left_only_slice, is_right_only_slice = len(left) == 1, len(right) == 1
    if relation is DISJOINT or (is_left_only_slice and is_right_only_slice):
        return relation
    if (relation is CONTAINS and is_left_only_slice) or (relation is WITHIN and is_right_only_slice):
        return relation
    return UNKNOWN


def _are_mutually_exclusive(first: RowOperation, second: RowOperation) -> bool:
    if first.kind is not second.kind or first.key != second.key or first.selector == second.selector:
        return False
    if first.kind is RowOperationKind.PARTITION:
        return True
    if first.kind is RowOperationKind.VALUE_MATCH:
        (value, equal), (other, other_equal) = _get_bounds(first), _get_bounds(second)
        return (
            equal != other_equal
            if value == other
            else bool(equal and other_equal) and _are_constants(value, other)
        )
    return (
        first.kind is RowOperationKind.RANGE
        and _compare_ranges(_get_bounds(first), _get_bounds(second)) is DISJOINT
    )


def _are_constants(*values: Hashable) -> bool:
    return all(isinstance(value, (str, int, float)) for value in values)


def _get_bounds(operation: RowOperation) -> RangeBounds:
    return cast(RangeBounds, operation.selector)


def _compare_ranges(first: RangeBounds, second: RangeBounds) -> RowRelation:
    (low, high), (other_low, other_high) = first, second
    if _is_end_before_start(high, other_low) or _is_end_before_start(other_high, low):
        return DISJOINT
    if _is_enclosing_range(first, second):
        return CONTAINS
    if _is_enclosing_range(second, first):
        return WITHIN
    if _is_end_after_start(high, other_low) and _is_end_after_start(other_high, low):
        return OVERLAPS
    return UNKNOWN


def _compare_bounds(first: Hashable, second: Hashable, slack: int = 0) -> int | None:
    """Return the sign of `first - second - slack`, or None if it is unknown."""
    if isinstance(first, (LinearExpression, int, float)) and isinstance(
        second, (LinearExpression, int, float)
    ):
        return get_sign(add_linear(add_linear(first, second, -1), -slack))
    if isinstance(first, str) and isinstance(second, str) and first[:4].isdigit() and second[:4].isdigit():
        day, other_day = (text[:10] + "-01-01"[max(len(text) - 4, 0) :] for text in (first, second))
        return (day > other_day) - (day < other_day)  # ISO dates sort as text
    return 0 if first == second else None


def _is_end_before_start(high: Hashable, low: Hashable) -> bool:
    """Return whether the end `high` precedes the start `low`. One shared boundary row is ignored."""
    if high is None or low is None:
        return False
    return _compare_bounds(high, low) in (-1, 0) or _compare_bounds(high, low, slack=1) == 0


def _is_end_after_start(high: Hashable, low: Hashable) -> bool:
    return high is None or low is None or high == SEQUENCE_LENGTH or _compare_bounds(high, low) == 1


def _is_enclosing_range(outer: RangeBounds, inner: RangeBounds) -> bool:
    (low, high), (inner_low, inner_high) = outer, inner
    encloses_start = low is None or (inner_low is not None and _compare_bounds(low, inner_low) in (-1, 0))
    return encloses_start and (
        high is None or (inner_high is not None and _compare_bounds(high, inner_high) in (0, 1))
    )
