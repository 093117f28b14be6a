"""Symbolic columns and their lineage, compared with pandas DataFrames."""

from collections.abc import Iterator
from itertools import product
from random import Random

import numpy as np
import pandas as pd
import pytest

from mllint.domain.columns import ColumnMap
from mllint.domain.lineage import (
    MAX_DEPENDENCIES,
    UNKNOWN_DEPENDENCY,
    ColumnDependency,
    ColumnIdentity,
    Lineage,
    LookAheadMark,
    RowNumberMark,
    UncertainMark,
)
from mllint.domain.rows import NO_ROWS
from mllint.domain.sites import Site

RAW = list("abcde")
NAMES = [*RAW, "p", "q", "r"]
ROWS, PROBED_ROW = 41, 20


def create_site() -> Site:
    return Site(None, object(), None, None)


def get_raw_identity(table: ColumnMap, name: str | int) -> ColumnIdentity:
    return ColumnIdentity(table.source_table, name)


def test_open_table_holds_a_column_until_it_is_dropped_or_left_out() -> None:
    table = ColumnMap.create_open()
    label = get_raw_identity(table, "label")
    assert table.has_column(label)
    assert table.drop_columns(["other"]).has_column(label)
    assert table.select_columns(["a", "label"]).has_column(label)
    assert table.rename_columns({"label": "y"}).has_column(label)
    assert not table.drop_columns(["label"]).has_column(label)
    assert not table.select_columns(["a"]).has_column(label)
    assert not ColumnMap.create_open().has_column(label)


def test_inexact_columns_have_no_provable_column() -> None:
    table = ColumnMap.create_open()
    chosen = table.select_columns(["a", "label"])
    for inexact in (
        chosen.to_inexact(),
        chosen.widen_columns(),
        chosen.mix_columns(),
        table.drop_columns([0]),
    ):
        assert not inexact.has_column(get_raw_identity(table, "label"))
        assert inexact.known_names is None


def test_column_dropped_in_one_arm_is_not_provably_there() -> None:
    table = ColumnMap.create_open()
    arms = [table, table.drop_columns(["label"])]
    assert not ColumnMap.join_alternatives(arms).has_column(get_raw_identity(table, "label"))
    assert not ColumnMap.join_alternatives(arms[::-1]).has_column(get_raw_identity(table, "label"))


def test_join_keeps_the_marks_of_both_arms() -> None:
    table = ColumnMap.create_open().select_columns("ab")
    joined = ColumnMap.join_alternatives(
        [table.with_lineage("a", table.get_lineage("a").with_marks(frozenset({mark}))) for mark in "xy"]
    )
    assert joined.get_lineage("a").marks == {"x", "y"}
    assert not joined.get_lineage("b").marks


def test_concatenation_keeps_columns_with_duplicate_names() -> None:
    left, right = ColumnMap.create_open(), ColumnMap.create_open()
    both = ColumnMap.concatenate_columns([left.select_columns("a"), right.select_columns("a")])
    assert both.has_column(get_raw_identity(left, "a"))
    assert both.has_column(get_raw_identity(right, "a"))


def test_dropping_a_column_removes_its_mark() -> None:
    table = ColumnMap.create_open()
    scaled = table.assign_column("z", table.get_lineage("a").with_marks(frozenset({"scaled"})), create_site())
    assert scaled.merged_lineage.marks == {"scaled"}
    assert not scaled.drop_columns(["z"]).merged_lineage.marks


def test_unknown_choice_keeps_a_look_ahead_only_if_every_column_has_it() -> None:
    ahead, table = (
        LookAheadMark(create_site(), "shift", NO_ROWS),
        ColumnMap.create_open().select_columns("ab"),
    )
    first = table.with_lineage("a", table.get_lineage("a").with_marks(frozenset({ahead, "scaled"})))
    assert first.widen_columns().merged_lineage.marks == {"scaled", UncertainMark("scaled")}
    assert table.with_marks(frozenset({ahead})).widen_columns().merged_lineage.marks == {ahead}


def test_mixing_keeps_a_look_ahead_and_loses_a_row_number() -> None:
    ahead = LookAheadMark(create_site(), "shift", NO_ROWS)
    table = ColumnMap.create_open().with_marks(frozenset({ahead, RowNumberMark(create_site(), "arange")}))
    assert table.mix_columns().merged_lineage.marks == {ahead}


def test_lag_cancels_a_look_ahead_only_when_long_enough() -> None:
    ahead = LookAheadMark(create_site(), "shift", NO_ROWS)
    future = (
        ColumnMap.create_open()
        .get_lineage("a")
        .shift_row_offsets(2, 2, create_site())
        .with_marks(frozenset({ahead}))
    )
    assert future.shift_row_offsets(-1, -1, create_site()).marks == {ahead}
    assert not future.shift_row_offsets(-2, -2, create_site()).marks


def test_column_taken_from_a_shifted_table_keeps_the_shift() -> None:
    assert ColumnMap.create_open().shift_row_offsets(3, 3, create_site()).get_lineage("a").max_look_ahead == 3


def test_recoded_column_stays_itself_and_an_overwritten_one_does_not() -> None:
    table = ColumnMap.create_open()
    from_a, from_b = (Lineage.combine_lineages([table.get_lineage(name)], create_site()) for name in "ab")
    assert table.assign_column("a", from_a, create_site()).has_column(get_raw_identity(table, "a"))
    assert not table.assign_column("a", from_b, create_site()).has_column(get_raw_identity(table, "a"))


def test_raw_columns_of_two_files_match_by_name_only() -> None:
    assert ColumnIdentity("train", "age").is_same_column(ColumnIdentity("test", "age"))
    assert not ColumnIdentity("train", 0).is_same_column(ColumnIdentity("test", 0))
    assert not ColumnIdentity("train", "age").is_same_column(ColumnIdentity("test", "age", is_raw=False))


def test_truncated_lineage_has_unknown_dependency() -> None:
    table = ColumnMap.create_open()
    parts = [table.get_lineage(number) for number in range(2 * MAX_DEPENDENCIES)]
    total = Lineage.combine_lineages(
        [*parts, table.get_lineage("last").with_marks(frozenset({"scaled"}))], create_site()
    )
    assert len(total.dependencies) <= MAX_DEPENDENCIES
    assert UNKNOWN_DEPENDENCY in total.direct_dependencies
    assert total.marks == {"scaled"}


@pytest.mark.parametrize("width", [8, 13])
def test_position_claimed_to_be_in_a_slice_is_in_it(width: int) -> None:
    table, numbers, claims = ColumnMap.create_open(), range(width), 0
    bounds = [None, 0, 1, 3, -1, -3]
    for start, stop, position in product(bounds, bounds, range(-4, 4)):
        if table.slice_columns(start, stop).has_column(get_raw_identity(table, position)):
            claims += 1
            assert numbers[position] in numbers[start:stop], f"{position} in [{start}:{stop}]"
    assert claims > 30


def apply_random_operation(
    columns: ColumnMap, frame: pd.DataFrame, random: Random
) -> tuple[ColumnMap, pd.DataFrame, str]:
    """Apply one random operation to `columns` and `frame`, and return both with its description."""
    present = list(frame.columns)
    first, second = random.choice(present), random.choice(present)
    new, unused = (
        random.choice(NAMES),
        random.choice([name for name in [*NAMES, "s"] if name not in present] or [first]),
    )
    match random.choice(["drop", "select", "rename", "sum", "sum", "shift", "window"]):
        case "drop" if len(present) > 2:
            return columns.drop_columns([first]), frame.drop(columns=first), f"drop {first}"
        case "select":
            kept = random.sample(present, max(len(present) - 1, 1))
            return columns.select_columns(kept), frame[kept], f"select {kept}"
        case "rename" if unused not in RAW:  # renaming onto a name that the file may have is ambiguous
            return (
                columns.rename_columns({first: unused}),
                frame.rename(columns={first: unused}),
                f"{first} to {unused}",
            )
        case "shift":
            by = random.choice([-2, -1, 1, 2])
            lineage, values = (
                columns.get_lineage(first).shift_row_offsets(-by, -by, create_site()),
                frame[first].shift(by),
            )
            description = f"{first}.shift({by})"
        case "window":
            lineage, values = (
                columns.get_lineage(first).shift_row_offsets(-2, 0, create_site()),
                frame[first].rolling(3).sum(),
            )
            description = f"{first}.rolling(3)"
        case _:
            lineage = Lineage.combine_lineages(
                [columns.get_lineage(first), columns.get_lineage(second)], create_site()
            )
            values, description = frame[first] + frame[second], f"{first} + {second}"
    return (
        columns.assign_column(new, lineage, create_site()),
        frame.assign(**{new: values}),
        f"{new} = {description}",
    )


def generate_histories() -> Iterator[tuple[str, ColumnMap, ColumnMap, pd.DataFrame, list[str]]]:
    """The table is zero but for one cell of the probed column, so whatever is not zero later has read it."""
    for seed in range(150):
        random = Random(seed)
        probed, table = random.choice(RAW), ColumnMap.create_open()
        frame = pd.DataFrame(0.0, index=range(ROWS), columns=RAW)
        frame.loc[PROBED_ROW, probed] = 1
        columns, descriptions = table, []
        for _ in range(7):
            columns, frame, description = apply_random_operation(columns, frame, random)
            descriptions.append(description)
        yield probed, table, columns, frame, descriptions


def test_names_agree_with_pandas() -> None:
    closed = 0
    for _, _, columns, frame, descriptions in generate_histories():
        assert all(columns.can_contain(name) for name in frame.columns), descriptions
        assert not any(columns.can_contain(name) for name in RAW if name not in frame.columns), descriptions
        if columns.known_names is not None:
            closed += 1
            assert columns.known_names == list(frame.columns), descriptions
            assert columns.slice_columns(1, -1).known_names == list(frame.iloc[:, 1:-1].columns), descriptions
            assert columns.get_column_at(-1)[0] == frame.columns[-1], descriptions
    assert closed > 30


def test_lineage_gives_exactly_the_rows_that_pandas_reads() -> None:
    shifted_count = 0
    for probed, table, columns, frame, descriptions in generate_histories():
        for name in frame.columns:
            actual_offsets = {PROBED_ROW - int(row) for row in np.flatnonzero(frame[name] > 0)}
            lineage = columns.get_lineage(name)
            sources: list[ColumnDependency] = [
                read for read in lineage.dependencies if read.column == get_raw_identity(table, probed)
            ]
            inferred_offsets = {
                ahead for read in sources for ahead in range(read.min_offset, read.max_offset + 1)
            }
            assert inferred_offsets == actual_offsets, (name, probed, descriptions)
            assert lineage.has_same_row_dependency(get_raw_identity(table, probed)) == (
                0 in actual_offsets
            ), (
                name,
                probed,
                descriptions,
            )
            assert lineage.max_look_ahead >= max(actual_offsets, default=lineage.max_look_ahead), (
                name,
                probed,
                descriptions,
            )
            shifted_count += bool(actual_offsets - {0})
    assert shifted_count > 20
