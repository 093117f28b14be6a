"""Column lineage: the dependencies and marks of a column."""

from collections.abc import Hashable, Iterable, Iterator
from enum import IntEnum, auto
from typing import TYPE_CHECKING

from mllint.domain.rows import RowSet
from mllint.domain.sites import Site
from mllint.domain.structs import FrozenStruct

if TYPE_CHECKING:
    from mllint.domain.marks import Mark

UNBOUNDED_OFFSET = 10**6  # the row offset of a window of unknown or unbounded size
MAX_DEPENDENCIES = 200


class ColumnIdentity(FrozenStruct, frozen=True):
    """The identity of a column.

    `source_table` is the table that it was read from, or a token for the operation that created it.
    """

    source_table: Hashable
    name: Hashable
    is_raw: bool = True

    def is_same_column(self, other: ColumnIdentity) -> bool:
        """Return whether `other` is this column. Raw columns of equal name match, even across files."""
        return self == other or (
            self.name == other.name and self.is_raw and other.is_raw and isinstance(self.name, str)
        )


class ColumnDependency(FrozenStruct, frozen=True):
    """A dependency on `column` from `min_offset` to `max_offset` rows ahead.

    `shift(-1)` is 1..1, and `rolling(3)` is -2..0.
    """

    column: ColumnIdentity
    min_offset: int = 0
    max_offset: int = 0

    def includes_same_row(self, column: ColumnIdentity) -> bool:
        return self.min_offset <= 0 <= self.max_offset and column.is_same_column(self.column)


# Represents inputs that could not be tracked.
UNKNOWN_DEPENDENCY = ColumnDependency(ColumnIdentity(None, None))


class LookAheadMark(FrozenStruct, frozen=True):
    """Marks a value that depends on a later row."""

    site: Site
    function_name: str
    rows: RowSet  # the rows that the value was computed over
    is_time_order_required: bool = False  # a fill only looks ahead when the rows are in time order
    is_forecast_required: bool = False  # a centred window is harmless on a recorded signal
    is_join: bool = False  # an as-of join that matches later rows


class RowNumberMark(FrozenStruct, frozen=True):
    site: Site
    function_name: str


class UncertainMark(FrozenStruct, frozen=True):
    """Wraps a `mark` that only some candidate columns of an unknown selection had."""

    mark: Mark


class FlagMark(IntEnum):
    """The marks that carry no data."""

    NOISE = auto()  # random numbers
    RANKED = auto()  # sorted scores, whose first or last is the best
    ONE_HOT = auto()  # a column that was encoded as indicator columns
    UNKNOWN_DIRECTION = auto()  # a score after arithmetic that may reverse its order


class Lineage(FrozenStruct, frozen=True):
    dependencies: frozenset[ColumnDependency] = frozenset()  # transitive, including this column
    marks: frozenset[Mark] = frozenset()  # learned state, look-aheads, predictions and scores
    identity: ColumnIdentity | None = None  # preserved when the column is recoded
    # The columns that it was directly computed from.
    direct_dependencies: frozenset[ColumnDependency] = frozenset()
    creation_site: Site | None = None
    is_time: bool = False
    constant_value: Hashable = None  # the one value in every row

    @staticmethod
    def combine_lineages(parts: Iterable[Lineage], site: Site | None) -> Lineage:
        """Return the lineage of a column that is computed element-wise from `parts`."""
        dependencies: frozenset[ColumnDependency] = frozenset()
        marks: set[Mark] = set()
        direct_dependencies: set[ColumnDependency] = set()
        for part in parts:
            if len(dependencies) >= MAX_DEPENDENCIES:
                direct_dependencies.add(UNKNOWN_DEPENDENCY)
            else:
                dependencies = dependencies | part.dependencies if dependencies else part.dependencies
                direct_dependencies |= part.operand_dependencies
            marks |= part.marks
        return Lineage(dependencies, frozenset(marks), None, frozenset(direct_dependencies), site)

    @property
    def operand_dependencies(self) -> frozenset[ColumnDependency]:
        return frozenset((ColumnDependency(self.identity),)) if self.identity else self.direct_dependencies

    @property
    def max_look_ahead(self) -> int:
        """The largest row offset among `dependencies`."""
        return max((dependency.max_offset for dependency in self.dependencies), default=0)

    def with_marks(self, marks: frozenset[Mark]) -> Lineage:
        return self if marks <= self.marks else self.replace(marks=self.marks | marks, constant_value=None)

    def iter_marks[M: Mark](self, kind: type[M]) -> Iterator[M]:
        return iter([mark for mark in self.marks if type(mark) is kind] if self.marks else ())

    def shift_row_offsets(self, first: int, last: int, site: Site | None) -> Lineage:
        """Add `first` and `last` to the minimum and maximum row offsets, as a shift or a window does."""

        def shift_dependencies(dependencies: frozenset[ColumnDependency]) -> frozenset[ColumnDependency]:
            return frozenset(
                ColumnDependency(original.column, original.min_offset + first, original.max_offset + last)
                for original in dependencies
            )

        dependencies = shift_dependencies(self.dependencies)
        marks = self.marks
        if (
            last < 0
            and self.max_look_ahead > 0
            and all(dependency.max_offset <= 0 for dependency in dependencies)
        ):
            marks = frozenset(mark for mark in marks if not isinstance(mark, LookAheadMark))
        return Lineage(dependencies, marks, None, shift_dependencies(self.operand_dependencies), site)

    def bind_column_name(self, name: Hashable, site: Site, replacing: Lineage | None) -> Lineage:
        """Return this lineage stored as column `name`.

        If it is computed from `replacing`, it keeps the identity of that column.
        """
        if self.identity and self.identity.name == name:
            return self
        if (
            replacing
            and replacing.identity
            and ColumnDependency(replacing.identity) in self.operand_dependencies
        ):
            is_recoded = all(
                dependency.column == replacing.identity for dependency in self.operand_dependencies
            )
            creation_site = replacing.creation_site if is_recoded else self.creation_site
            return self.replace(
                identity=replacing.identity,
                direct_dependencies=replacing.direct_dependencies,
                creation_site=creation_site,
            )
        identity = ColumnIdentity(site, name, is_raw=False)
        creation_site = site if self.identity or not self.creation_site else self.creation_site
        return self.replace(
            identity=identity,
            dependencies=self.dependencies | {ColumnDependency(identity)},
            direct_dependencies=self.operand_dependencies,
            creation_site=creation_site,
        )

    def has_same_row_dependency(self, column: ColumnIdentity) -> bool:
        return any(dependency.includes_same_row(column) for dependency in self.dependencies)


EMPTY_LINEAGE = Lineage()
