"""The abstract columns of a value: named columns, and one lineage for all unnamed columns."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import filterfalse
from operator import attrgetter

from mllint.domain.lineage import (
    EMPTY_LINEAGE,
    UNKNOWN_DEPENDENCY,
    ColumnDependency,
    ColumnIdentity,
    Lineage,
    LookAheadMark,
    RowNumberMark,
    UncertainMark,
)
from mllint.domain.sites import Site
lazy from mllint.domain.marks import Mark
lazy from mllint.domain.values import Value

MAX_COLUMNS = 5000
type ColumnRange = tuple[int | None, int | None]
_ANY_COLUMN = ColumnIdentity(None, "any column")
_get_identity = attrgetter("identity")
_NO_DROPPED_COLUMNS: Mapping[Value, bool] = {}


class ColumnMap:
    """An immutable map from column names to lineages.

    If `is_exact`, it contains `named_lineages` and every column of `source_table` that is not in
    `dropped_names`.
    """

    __slots__ = (
        "cached_merged_lineage",
        "dropped_names",
        "is_exact",
        "named_lineages",
        "position_range",
        "single_lineage",
        "source_table",
        "unnamed_lineage",
    )

    def __init__(
        self,
        named_lineages: Mapping[Value, Lineage],
        unnamed_lineage: Lineage | None = None,
        source_table: Hashable = None,
        dropped_names: Mapping[Value, bool] = _NO_DROPPED_COLUMNS,
        is_exact: bool = True,
        position_range: ColumnRange | None = None,
    ) -> None:
        self.named_lineages = named_lineages
        # The lineage of every column that is not named; None when there are none.
        self.unnamed_lineage = unnamed_lineage
        self.source_table = source_table
        self.dropped_names = dropped_names  # name: whether it was a column of the table as read
        self.is_exact = is_exact
        # The positions in `source_table` of the unnamed columns, after a slice.
        self.position_range = position_range
        self.single_lineage: Lineage | None = None  # the lineage of the one column, when there is just one
        if unnamed_lineage is None and len(named_lineages) == 1:
            (self.single_lineage,) = named_lineages.values()
        # The cache of `merged_lineage`.
        self.cached_merged_lineage = self.single_lineage if named_lineages else unnamed_lineage

    @staticmethod
    def create_open(lineage: Lineage = EMPTY_LINEAGE, is_exact: bool = True) -> ColumnMap:
        return ColumnMap({}, lineage, object(), is_exact=is_exact)

    @staticmethod
    def from_single_column(name: Value, lineage: Lineage) -> ColumnMap:
        return ColumnMap({name: lineage})

    @staticmethod
    def concatenate_columns(parts: Sequence[ColumnMap]) -> ColumnMap:
        """Concatenate `parts` along the column axis. A duplicate name keeps both lineages."""
        if sum(len(part.named_lineages) for part in parts) > MAX_COLUMNS:
            return ColumnMap.create_open(
                Lineage.combine_lineages([part.widen_columns().merged_lineage for part in parts], None),
                is_exact=False,
            )
        named: dict[Value, Lineage] = {}
        for part in parts:
            for name, lineage in part.named_lineages.items():
                named[name if name is not None and name not in named else (name, len(named))] = lineage
        is_exact = all(part.is_exact for part in parts)
        open_parts = [part for part in parts if part.unnamed_lineage is not None]
        if len(open_parts) == 1:
            (open_part,) = open_parts
            dropped = {name: is_raw for name, is_raw in open_part.dropped_names.items() if name not in named}
            return ColumnMap(
                named,
                open_part.unnamed_lineage,
                open_part.source_table,
                dropped,
                is_exact,
                open_part.position_range,
            )
        if not open_parts:
            return ColumnMap(named, is_exact=is_exact)
        unnamed_lineage = Lineage.combine_lineages(
            [part.unnamed_lineage for part in open_parts if part.unnamed_lineage], None
        )
        dropped = {name: False for part in open_parts for name in part.dropped_names if name not in named}
        return ColumnMap(named, unnamed_lineage, object(), dropped, is_exact)

    @staticmethod
    def join_alternatives(parts: Sequence[ColumnMap]) -> ColumnMap:
        """Join `parts` column by column, for stacked rows or for the arms of a branch."""
        first = parts[0]
        if all(part is first for part in parts):
            return first
        if all(part.single_lineage for part in parts):
            return ColumnMap.from_single_column(
                next(iter(first.named_lineages)), _join_lineages([part.merged_lineage for part in parts])
            )
        named = dict(first.named_lineages)
        differing_names: dict[Value, None] = {}
        for part in parts[1:]:
            other = part.named_lineages
            differing_names |= {name: None for name, own in other.items() if named.get(name) is not own}
            differing_names |= dict.fromkeys(filterfalse(other.__contains__, named))
        for name in differing_names:
            named[name] = _join_lineages([part.get_lineage(name) for part in parts if part.can_contain(name)])
        open_parts = [part.unnamed_lineage for part in parts if part.unnamed_lineage is not None]
        dropped = {
            name: is_raw for part in parts for name, is_raw in part.dropped_names.items() if name not in named
        }
        is_exact = all(
            part.is_exact
            and part.position_range == first.position_range
            and part.dropped_names.keys() == first.dropped_names.keys()
            and (part.named_lineages.keys() == first.named_lineages.keys() or len(open_parts) == len(parts))
            for part in parts
        )
        return ColumnMap(
            named,
            _join_lineages(open_parts) if open_parts else None,
            first.source_table,
            dropped,
            is_exact,
            first.position_range,
        )

    @property
    def lineages(self) -> list[Lineage]:
        return (
            [*self.named_lineages.values(), self.unnamed_lineage]
            if self.unnamed_lineage
            else list(self.named_lineages.values())
        )

    @property
    def merged_lineage(self) -> Lineage:
        """The combined lineage of all columns."""
        if self.cached_merged_lineage is None:
            self.cached_merged_lineage = Lineage.combine_lineages(self.lineages, None)
        return self.cached_merged_lineage

    @property
    def known_names(self) -> list[str] | None:
        """All column names in order, or None if any is unknown."""
        if self.unnamed_lineage is not None or not self.is_exact:
            return None
        names = [name for name in self.named_lineages if isinstance(name, str)]
        return names if len(names) == len(self.named_lineages) else None

    def can_contain(self, name: Value) -> bool:
        return name in self.named_lineages or (
            self.unnamed_lineage is not None and name not in self.dropped_names
        )

    def has_column(self, column: ColumnIdentity) -> bool:
        """Return whether the map provably contains the identity `column`."""
        if column in map(_get_identity, self.named_lineages.values()):
            return self.is_exact
        if not (
            self.is_exact
            and self.unnamed_lineage
            and column.is_raw
            and column.source_table is self.source_table
        ):
            return False
        if column.name in self.named_lineages or column.name in self.dropped_names:
            return False
        if isinstance(column.name, int):
            return all(isinstance(name, int) for name in self.dropped_names) and _is_in_column_range(
                self.position_range, column.name
            )
        by_name = all(isinstance(name, str) for name in self.dropped_names)
        return self.position_range is None and isinstance(column.name, str) and by_name

    def get_lineage(self, name: Value) -> Lineage:
        named_lineage = self.named_lineages.get(name)
        if named_lineage is not None:
            return named_lineage
        base = self.unnamed_lineage or self.widen_columns().merged_lineage
        identity = ColumnIdentity(self.source_table, name, self.is_exact)
        lineage = Lineage(frozenset((ColumnDependency(identity),)), base.marks, identity)
        for dependency in base.dependencies:
            if dependency.column == _ANY_COLUMN:
                return lineage.shift_row_offsets(
                    dependency.min_offset, dependency.max_offset, base.creation_site
                )
        return lineage

    def select_columns(self, names: Iterable[Value]) -> ColumnMap:
        return ColumnMap({name: self.get_lineage(name) for name in names})

    def with_lineage(self, name: Value, lineage: Lineage) -> ColumnMap:
        dropped = self.dropped_names
        if name in dropped:
            dropped = {other: is_raw for other, is_raw in dropped.items() if other != name}
        return ColumnMap(
            {**self.named_lineages, name: lineage},
            self.unnamed_lineage,
            self.source_table,
            dropped,
            self.is_exact,
            self.position_range,
        )

    def assign_column(self, name: Value, lineage: Lineage, site: Site) -> ColumnMap:
        return self.with_lineage(
            name,
            lineage.bind_column_name(name, site, self.get_lineage(name) if self.can_contain(name) else None),
        )

    def mark_as_inserted(self, name: Value, is_first: bool) -> ColumnMap:
        """Record that the newly assigned column `name` was inserted, and not appended."""
        lineage = self.named_lineages.get(name)
        if lineage is None or lineage.identity is None:
            return self.to_inexact()
        identity = lineage.identity.replace(source_table=object())
        named = {
            name: lineage.replace(
                identity=identity, dependencies=lineage.dependencies | {ColumnDependency(identity)}
            )
        }
        is_exact = self.is_exact and (is_first or self.unnamed_lineage is not None)
        return ColumnMap(
            {**named, **self.named_lineages, **named},
            self.unnamed_lineage,
            self.source_table,
            self.dropped_names,
            is_exact,
            self.position_range,
        )

    def drop_columns(self, names: Iterable[Value]) -> ColumnMap:
        named, dropped = dict(self.named_lineages), dict(self.dropped_names)
        for name in names:
            removed = named.pop(name, None)
            dropped[name] = removed is None or (removed.identity is not None and removed.identity.is_raw)
        return ColumnMap(
            named, self.unnamed_lineage, self.source_table, dropped, self.is_exact, self.position_range
        )

    def rename_columns(self, new_names: Mapping[Value, Value]) -> ColumnMap:
        named = {new_names.get(name, name): lineage for name, lineage in self.named_lineages.items()}
        named |= {new: self.get_lineage(old) for old, new in new_names.items() if self.can_contain(old)}
        dropped = {**self.dropped_names, **{old: False for old in new_names if old not in named}}
        return ColumnMap(
            named, self.unnamed_lineage, self.source_table, dropped, self.is_exact, self.position_range
        )

    def map_lineages(self, transform: Callable[[Lineage], Lineage]) -> ColumnMap:
        named = {name: transform(lineage) for name, lineage in self.named_lineages.items()}
        unnamed_lineage = self.unnamed_lineage and transform(self.unnamed_lineage)
        return ColumnMap(
            named, unnamed_lineage, self.source_table, self.dropped_names, self.is_exact, self.position_range
        )

    def with_marks(self, marks: frozenset[Mark]) -> ColumnMap:
        return self.map_lineages(lambda lineage: lineage.with_marks(marks)) if marks else self

    def shift_row_offsets(self, first: int, last: int, site: Site) -> ColumnMap:
        """Add `first` and `last` to every column's row offsets.

        `unnamed_lineage` stores the offsets for the columns that are selected from it later.
        """
        unnamed_lineage = self.unnamed_lineage and (
            self.unnamed_lineage
            if self.unnamed_lineage.dependencies
            else self.unnamed_lineage.replace(dependencies=frozenset({ColumnDependency(_ANY_COLUMN)}))
        )
        columns = ColumnMap(
            self.named_lineages,
            unnamed_lineage,
            self.source_table,
            self.dropped_names,
            self.is_exact and not unnamed_lineage,
            self.position_range,
        )
        return columns.map_lineages(lambda lineage: lineage.shift_row_offsets(first, last, site))

    def to_inexact(self) -> ColumnMap:
        """Return a copy that may lack some of these columns and may contain others."""
        return ColumnMap(
            self.named_lineages,
            self.unnamed_lineage or EMPTY_LINEAGE,
            self.source_table,
            self.dropped_names,
            False,
            self.position_range,
        )

    def widen_columns(self) -> ColumnMap:
        """Return an unknown selection of these columns.

        Marks of every column are kept. Of the other marks, look-aheads and row numbers are dropped, and the
        remainder also get an `UncertainMark`.
        """
        marks = self.merged_lineage.marks
        if marks:
            common = marks.intersection(*[part.marks for part in self.lineages])
            others = [mark for mark in marks - common if not isinstance(mark, (LookAheadMark, RowNumberMark))]
            marks = common.union(
                others, [UncertainMark(mark) for mark in others if not isinstance(mark, UncertainMark)]
            )
        return ColumnMap.create_open(
            Lineage(marks=marks, direct_dependencies=frozenset({UNKNOWN_DEPENDENCY})), is_exact=False
        )

    def mix_columns(self) -> ColumnMap:
        """Return unknown columns that each depend on all of these columns."""
        marks = frozenset(mark for mark in self.merged_lineage.marks if not isinstance(mark, RowNumberMark))
        return ColumnMap.create_open(
            Lineage(marks=marks, direct_dependencies=frozenset({UNKNOWN_DEPENDENCY})), is_exact=False
        )

    def get_column_at(self, position: int) -> tuple[Value, Lineage]:
        names: Sequence[Value] = self.known_names or (self._get_appended_names() if position < 0 else [])
        if -len(names) <= position < len(names):
            return names[position], self.named_lineages[names[position]]
        if self.single_lineage:
            return next(iter(self.named_lineages.items()))
        if (
            self.is_exact
            and self.position_range is None
            and not self.dropped_names
            and not self.named_lineages
        ):
            return position, self.get_lineage(position)
        return position, self.widen_columns().get_lineage(position)

    def slice_columns(self, start: int | None, stop: int | None) -> ColumnMap:
        if not start and stop is None:
            return self
        if (names := self.known_names) is not None:
            return self.select_columns(names[start:stop])
        if (
            self.is_exact
            and self.unnamed_lineage
            and self.position_range is None
            and not self.dropped_names
            and not self.named_lineages
        ):
            return ColumnMap({}, self.unnamed_lineage, self.source_table, position_range=(start, stop))
        appended = self._get_appended_names()
        if start is not None and start < 0:
            return (
                self.select_columns(appended[start:stop]) if -start <= len(appended) else self.widen_columns()
            )
        if (start or 0) <= 1 and (stop is None or stop < 0):
            return self.drop_columns(appended[stop:] if stop else ()).to_inexact()
        return self.widen_columns()

    def _get_appended_names(self) -> list[Value]:
        """Return the names of the columns that the program assigned, which are positioned last."""
        return [
            name
            for name, lineage in self.named_lineages.items()
            if lineage.identity and isinstance(lineage.identity.source_table, Site)
        ]


def _is_in_column_range(column_range: ColumnRange | None, position: int) -> bool:
    start, stop = column_range or (None, None)
    if position < 0:
        return (stop is None or position < stop < 0) and (start is None or start >= 0 or start <= position)
    return 0 <= (start or 0) <= position and (stop is None or position < stop or (stop < 0 and not position))


def _join_lineages(parts: Sequence[Lineage]) -> Lineage:
    first = parts[0]
    if all(part is first for part in parts):
        return first
    combined = Lineage.combine_lineages(parts, None)
    return first.replace(
        dependencies=combined.dependencies,
        marks=combined.marks,
        direct_dependencies=frozenset().union(*(part.direct_dependencies for part in parts)),
        creation_site=next((part.creation_site for part in parts if part.creation_site), None),
        constant_value=first.constant_value
        if all(part.constant_value == first.constant_value for part in parts)
        else None,
    )
