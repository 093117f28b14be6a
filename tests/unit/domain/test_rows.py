"""Symbolic row sets and linear expressions, compared with concrete rows and numbers."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import product
from random import Random
from typing import NamedTuple

import pytest

from mllint.domain.linear_expressions import (
    InductionVariable,
    LinearExpression,
    NumericValue,
    add_linear,
    create_nonlinear_symbol,
    create_symbol,
    find_induction_variable,
    get_sign,
    multiply_linear,
    substitute_symbol,
)
from mllint.domain.relations import (
    CONTAINS,
    DIFFERENT_ORIGIN,
    DISJOINT,
    OVERLAPS,
    SAME,
    UNKNOWN,
    WITHIN,
    RowRelation,
    compare_row_sets,
    compute_range_gap,
    has_common_rows,
    is_row_subset,
)
from mllint.domain.rows import (
    BATCHING,
    MAX_ROW_OPERATIONS,
    MAX_ROW_SUBSETS,
    NO_ROWS,
    UNKNOWN_TRANSFORM,
    RowOperation,
    RowOperationKind,
    RowOrigin,
    RowSet,
    RowSubkind,
)
from mllint.domain.sites import LoopExecution

N, GAP = create_symbol("n"), create_symbol("gap")
TABLE = RowSet.from_origin(RowOrigin("table"))
MIRRORED = {CONTAINS: WITHIN, WITHIN: CONTAINS}


def create_partition(split: object, part: int) -> RowOperation:
    return RowOperation(RowOperationKind.PARTITION, split, part, is_random=True)


def create_slice(low: object, high: object) -> RowOperation:
    return RowOperation(RowOperationKind.RANGE, "position", (low, high))


def create_value_range(column: str, low: object, high: object) -> RowOperation:
    return RowOperation(RowOperationKind.RANGE, column, (low, high), subkind=RowSubkind.VALUE_RANGE)


def create_class_filter(value: object, equal: bool = True) -> RowOperation:
    return RowOperation(RowOperationKind.VALUE_MATCH, "kind", (value, equal))


def create_subset(key: object) -> RowOperation:
    return RowOperation(RowOperationKind.SUBSET, key)


EXAMPLES = {
    "a side and the whole": ([create_partition("s", 0)], [], WITHIN),
    "two sides": ([create_partition("s", 0)], [create_partition("s", 1)], DISJOINT),
    "the same split made twice": ([create_partition("s", 1)], [create_partition("s", 1)], SAME),
    "sides of two random splits": ([create_partition("s", 0)], [create_partition("t", 1)], OVERLAPS),
    "an inner side and the outer test side": (
        [create_partition("s", 0), create_partition("t", 1)],
        [create_partition("s", 1)],
        DISJOINT,
    ),
    "sides after different filters": (
        [create_subset("f"), create_partition("s", 0)],
        [create_subset("g"), create_partition("s", 1)],
        DISJOINT,
    ),
    "two filters": ([create_subset("f")], [create_subset("g")], UNKNOWN),
    "filters in either order": (
        [create_subset("f"), create_subset("g")],
        [create_subset("g"), create_subset("f")],
        SAME,
    ),
    "batches": ([BATCHING], [], SAME),
    "slices at one bound": ([create_slice(None, N)], [create_slice(N, None)], DISJOINT),
    "slices with a gap": ([create_slice(None, N)], [create_slice(add_linear(N, GAP), None)], DISJOINT),
    "slices that share their boundary row": (
        [create_slice(None, add_linear(N, 1))],
        [create_slice(N, None)],
        DISJOINT,
    ),
    "slices that share two rows": ([create_slice(None, add_linear(N, 2))], [create_slice(N, None)], OVERLAPS),
    "slices at unrelated bounds": ([create_slice(None, N)], [create_slice(GAP, None)], UNKNOWN),
    "a slice inside another": ([create_slice(10, 20)], [create_slice(None, 50)], WITHIN),
    "dates": (
        [create_value_range("day", None, "2020-06")],
        [create_value_range("day", "2021", None)],
        DISJOINT,
    ),
    "dates that overlap": (
        [create_value_range("day", None, "2021-03-01")],
        [create_value_range("day", "2021", None)],
        OVERLAPS,
    ),
    "ranges of two columns": (
        [create_value_range("age", None, 5)],
        [create_value_range("size", 5, None)],
        UNKNOWN,
    ),
    "two classes": ([create_class_filter(0)], [create_class_filter(1)], DISJOINT),
    "a class and the others": ([create_class_filter(0)], [create_class_filter(0, False)], DISJOINT),
    "classes that may be one": ([create_class_filter(N)], [create_class_filter(GAP)], UNKNOWN),
}


@pytest.mark.parametrize(("first", "second", "expected"), EXAMPLES.values(), ids=EXAMPLES)
def test_relation(first: list[RowOperation], second: list[RowOperation], expected: RowRelation) -> None:
    assert compare_row_sets(TABLE.with_operations(*first), TABLE.with_operations(*second)) is expected
    assert compare_row_sets(TABLE.with_operations(*second), TABLE.with_operations(*first)) is MIRRORED.get(
        expected, expected
    )


def test_different_origins_are_disjoint_only_after_a_shared_split() -> None:
    labels = RowSet.from_origin(RowOrigin("table"))
    assert compare_row_sets(TABLE, labels) is DIFFERENT_ORIGIN
    assert (
        compare_row_sets(
            TABLE.with_operations(create_partition("s", 0)), labels.with_operations(create_partition("s", 1))
        )
        is DISJOINT
    )


def test_nothing_is_known_of_a_value_without_rows() -> None:
    assert compare_row_sets(NO_ROWS, TABLE) is compare_row_sets(NO_ROWS, NO_ROWS) is UNKNOWN
    assert not has_common_rows(NO_ROWS, TABLE)
    assert not is_row_subset(NO_ROWS, TABLE)


def test_union_holds_its_parts_once() -> None:
    train, test = (
        TABLE.with_operations(create_partition("s", 0)),
        TABLE.with_operations(create_partition("s", 1)),
    )
    both = RowSet.create_union([train, test, train])
    assert len(both) == 2
    assert compare_row_sets(both, test) is CONTAINS
    assert compare_row_sets(both, RowSet.create_union([test, train])) is SAME
    assert (
        compare_row_sets(both, RowSet.create_union([test, RowSet.from_origin(RowOrigin("other"))]))
        is OVERLAPS
    )


def test_union_over_the_limit_is_truncated_and_inexact() -> None:
    parts = [RowSet.from_origin(RowOrigin(str(number))) for number in range(MAX_ROW_SUBSETS + 1)]
    assert RowSet.create_union(parts[:-1]).is_exact
    assert not RowSet.create_union(parts).is_exact
    assert len(RowSet.create_union(parts)) == MAX_ROW_SUBSETS


def test_split_is_remembered_after_too_many_filters() -> None:
    rows = TABLE
    for number in range(3 * MAX_ROW_OPERATIONS):
        rows = rows.with_operations(create_subset(number))
    assert len(list(rows.get_operations())) <= MAX_ROW_OPERATIONS + 1
    assert not rows.is_exact
    assert (
        compare_row_sets(
            rows.with_operations(create_partition("s", 0)), rows.with_operations(create_partition("s", 1))
        )
        is DISJOINT
    )


def test_row_count_ignores_non_narrowing_operations() -> None:
    assert TABLE.with_operations(BATCHING, UNKNOWN_TRANSFORM).row_count == TABLE.row_count
    assert TABLE.with_operations(create_subset("f")).row_count != TABLE.row_count


@pytest.mark.parametrize(
    "operation",
    [
        create_partition("s", 0),
        create_class_filter(2),
        create_slice(None, N),
        create_value_range("age", 3, None),
    ],
)
def test_complement_takes_the_other_rows(operation: RowOperation) -> None:
    other = operation.get_complement()
    assert other is not None
    assert compare_row_sets(TABLE.with_operations(operation), TABLE.with_operations(other)) is DISJOINT
    assert other.get_complement() == operation


@pytest.mark.parametrize("operation", [create_slice(1, 5), create_subset("f")])
def test_bounded_range_and_subset_have_no_complement(operation: RowOperation) -> None:
    assert operation.get_complement() is None


def test_gap_between_slices() -> None:
    assert compute_range_gap(create_slice(None, N), create_slice(N, None)) == 0
    assert compute_range_gap(create_slice(None, add_linear(N, -4)), create_slice(N, None)) == 4
    assert compute_range_gap(create_slice(None, N), create_slice(add_linear(N, GAP), None)) == GAP
    assert compute_range_gap(create_slice(None, N), create_value_range("day", N, None)) is None
    assert compute_range_gap(create_partition("s", 0), create_partition("s", 1)) is None


SIZE = 400
VALUES = {"n": 150, "gap": 30}
# Never one apart, which counts as equal.
BOUNDS = [
    40,
    100,
    250,
    N,
    add_linear(N, GAP),
    add_linear(N, 20),
    add_linear(N, -20),
]
SET_PREDICATES: dict[RowRelation, Callable[[set[int], set[int]], bool]] = {
    SAME: set.__eq__,
    CONTAINS: set.__ge__,
    WITHIN: set.__le__,
    DISJOINT: set.isdisjoint,
    DIFFERENT_ORIGIN: set.isdisjoint,
}


def evaluate_expression(expression: NumericValue, values: dict[str, int]) -> float:
    if isinstance(expression, LinearExpression):
        return expression.constant + sum(weight * values[str(key)] for key, weight in expression.terms)
    return expression


class RowSetPair(NamedTuple):
    """A symbolic row set with the concrete row numbers that it represents."""

    rows: RowSet
    numbers: list[int]
    description: str

    def filter_rows(self, operation: RowOperation, predicate: Callable[[int], bool]) -> RowSetPair:
        return self.select_rows(operation, [number for number in self.numbers if predicate(number)])

    def select_rows(self, operation: RowOperation, numbers: list[int]) -> RowSetPair:
        part = operation.selector
        if operation.kind is RowOperationKind.RANGE and isinstance(part, tuple):
            part = tuple(bound and evaluate_expression(bound, VALUES) for bound in part)
        return RowSetPair(
            self.rows.with_operations(operation),
            numbers,
            f"{self.description} > {operation.kind.name} {operation.key} {part}",
        )


def generate_bounds(random: Random) -> tuple[NumericValue | None, NumericValue | None, slice]:
    low, high = sorted(random.sample(BOUNDS, 2), key=lambda bound: evaluate_expression(bound, VALUES))
    start, stop = (int(evaluate_expression(bound, VALUES)) for bound in (low, high))
    return random.choice(
        [(low, high, slice(start, stop)), (None, low, slice(0, start)), (low, None, slice(start, SIZE))]
    )


def select_partition(pair: RowSetPair, random: Random) -> RowSetPair:
    split, part = random.choice([3, 5, 7]), random.randrange(2)
    return pair.filter_rows(create_partition(split, part), lambda number: (number % split == 0) == part)


def select_class(pair: RowSetPair, random: Random) -> RowSetPair:
    value, equal = random.randrange(4), random.random() < 0.5
    return pair.filter_rows(create_class_filter(value, equal), lambda number: (number % 4 == value) == equal)


def select_value_range(pair: RowSetPair, random: Random) -> RowSetPair:
    low, high, kept = generate_bounds(random)
    return pair.filter_rows(
        create_value_range("age", low, high), lambda number: kept.start <= number * 37 % SIZE < kept.stop
    )


def select_subset(pair: RowSetPair, random: Random) -> RowSetPair:
    key = random.choice([11, 13])
    return pair.filter_rows(create_subset(key), lambda number: number % key > 2)


def select_slice(pair: RowSetPair, random: Random) -> RowSetPair:
    low, high, kept = generate_bounds(random)
    return pair.select_rows(create_slice(low, high), pair.numbers[kept])


def apply_batching(pair: RowSetPair, random: Random) -> RowSetPair:
    return pair.select_rows(BATCHING, pair.numbers)


def generate_row_sets(random: Random) -> list[RowSetPair]:
    """Slices are taken from whole tables only: test_executed_pipelines.py has slices of parts."""
    tables = [
        RowSetPair(RowSet.from_origin(RowOrigin(name)), list(range(start, start + SIZE)), name)
        for name, start in [("first", 0), ("second", 1000)]
    ]
    pairs = [*tables, *(select_slice(tables[0], random) for _ in range(3))]
    for _ in range(16):
        if random.random() < 0.2:
            a, b = random.sample(pairs, 2)
            pairs.append(
                RowSetPair(
                    RowSet.create_union([a.rows, b.rows]),
                    a.numbers + b.numbers,
                    f"({a.description} + {b.description})",
                )
            )
        else:
            operation = random.choice(
                [
                    select_partition,
                    select_partition,
                    select_class,
                    select_value_range,
                    select_subset,
                    apply_batching,
                ]
            )
            pairs.append(operation(random.choice(pairs), random))
    return pairs


def generate_comparisons() -> Iterator[tuple[RowSetPair, RowSetPair]]:
    for seed in range(60):
        yield from product(generate_row_sets(Random(seed)), repeat=2)


def test_claimed_relations_hold_of_concrete_rows() -> None:
    claims: Counter[RowRelation] = Counter()
    for first, second in generate_comparisons():
        relation = compare_row_sets(first.rows, second.rows)
        if relation in SET_PREDICATES and first is not second:
            claims[relation] += 1
            holds = SET_PREDICATES[relation](set(first.numbers), set(second.numbers))
            assert holds, f"{first.description}\n{relation.name}\n{second.description}"
    assert min(claims[relation] for relation in SET_PREDICATES) > 100


def test_compare_row_sets_is_symmetric() -> None:
    for first, second in generate_comparisons():
        relation = compare_row_sets(first.rows, second.rows)
        mirrored = compare_row_sets(second.rows, first.rows)
        assert mirrored is MIRRORED.get(relation, relation), f"{first.description}\n{second.description}"


def test_rows_are_the_same_as_themselves_and_contain_their_parts() -> None:
    for seed in range(40):
        for pair in generate_row_sets(Random(seed)):
            assert compare_row_sets(pair.rows, pair.rows) is SAME, pair.description
            assert is_row_subset(pair.rows.with_operations(create_partition("fresh", 1)), pair.rows), (
                pair.description
            )


def generate_expression(random: Random) -> NumericValue:
    expression: NumericValue = random.randint(-5, 5)
    for name in random.sample("abc", random.randrange(3)):
        expression = add_linear(expression, create_symbol(name), random.choice([-2, -1, 0.5, 1, 3]))
    return expression


def generate_operands() -> Iterator[tuple[NumericValue, NumericValue, dict[str, int]]]:
    random = Random(0)
    for _ in range(1000):
        yield (
            generate_expression(random),
            generate_expression(random),
            {name: random.randint(1, 9) for name in "abc"},
        )


def test_linear_forms_follow_arithmetic() -> None:
    for left, right, values in generate_operands():
        a, b = evaluate_expression(left, values), evaluate_expression(right, values)
        assert evaluate_expression(add_linear(left, right, -2), values) == a - 2 * b
        assert (
            evaluate_expression(multiply_linear(left, 3), values)
            == evaluate_expression(multiply_linear(3, left), values)
            == 3 * a
        )
        assert evaluate_expression(substitute_symbol(left, "a", right), values) == evaluate_expression(
            left, {**values, "a": b}
        )
        assert add_linear(add_linear(left, right), right, -1) == left


def test_claimed_sign_holds_for_any_positive_sizes() -> None:
    claimed = set()
    for expression, _, values in generate_operands():
        value = evaluate_expression(expression, values)
        assert get_sign(expression) in (None, (value > 0) - (value < 0))
        claimed.add(get_sign(expression))
    assert claimed == {-1, 0, 1, None}


def test_fractions_of_a_size_cancel_exactly() -> None:
    assert (
        add_linear(add_linear(multiply_linear(N, 0.7), multiply_linear(N, 0.1)), multiply_linear(N, 0.8), -1)
        == 0
    )


def test_nonlinear_symbol_is_equal_only_for_equal_operations() -> None:
    assert create_nonlinear_symbol("//", N, 2) == create_nonlinear_symbol("//", N, 2)
    others = [
        create_nonlinear_symbol("%", N, 2),
        create_nonlinear_symbol("//", N, 3),
        create_nonlinear_symbol("//", 2, N),
        create_nonlinear_symbol("//", GAP, 2),
    ]
    assert create_nonlinear_symbol("//", N, 2) not in others


def test_nonlinear_symbol_distinguishes_operands_with_one_hash() -> None:
    assert hash(-1) == hash(-2)
    assert create_nonlinear_symbol("//", add_linear(N, -1), 2) != create_nonlinear_symbol(
        "//", add_linear(N, -2), 2
    )


def test_nonlinear_symbol_of_a_loop_counter_moves_with_that_loop() -> None:
    loop = LoopExecution()
    variable = find_induction_variable(multiply_linear(create_symbol(InductionVariable(loop)), N))
    assert variable is not None
    assert variable.loop is loop
    assert find_induction_variable(multiply_linear(GAP, N)) is None
