"""The abstract value of a table, array, column or statistic."""

from collections.abc import Hashable, Iterator
from enum import Enum, StrEnum, auto
from typing import TYPE_CHECKING

from mllint.domain.columns import ColumnMap
from mllint.domain.lineage import Lineage
from mllint.domain.name_heuristics import PartitionRole
from mllint.domain.order import ORIGINAL_ORDER, RowOrder
from mllint.domain.rows import NO_ROWS, UNKNOWN_TRANSFORM, RowOperation, RowSet
from mllint.domain.sites import Site
from mllint.domain.structs import FrozenStruct

if TYPE_CHECKING:
    from mllint.domain.marks import Mark
    from mllint.domain.values import Value


class ContainerKind(Enum):
    UNKNOWN = auto()  # it may not be data at all
    TABLE = auto()  # brackets select columns
    ARRAY = auto()  # brackets select rows
    LIST = auto()  # like an array, but `+` appends
    PREDICTION_STACK = auto()  # several predictions for the same rows, along a new first axis
    INDEX = auto()  # the labels or positions of rows


class TimeEvidence(StrEnum):
    """The operation that shows rows to be a time series. Each value completes "the rows are ..."."""

    ROLLING_WINDOWS = "aggregated over rolling windows"  # the weakest: a recorded signal is smoothed too
    SLIDING_WINDOWS = "sliced into sliding windows"
    RESAMPLED = "resampled by time"
    MARKET_DATA = "downloaded market data"
    GROUPED_BY_DATE = "grouped by date"
    TIME_INDEX = "indexed by time"
    SORTED = "sorted by time"
    SHIFTED = "shifted"
    DIFFERENCED = "differenced"


class TimeSeriesEvidence(FrozenStruct, frozen=True):
    """Evidence that the rows are a time series. A shuffle preserves it."""

    site: Site
    evidence: TimeEvidence


class MissingValues(FrozenStruct, frozen=True):
    """The key of a row operation that selects rows by whether `subject` is missing."""

    subject: Hashable


class GroupEvidence(FrozenStruct, frozen=True):
    """Evidence that one entity has several rows."""

    site: Site
    column_name: str


class AbstractData(FrozenStruct, frozen=True):
    rows: RowSet
    columns: ColumnMap
    container_kind: ContainerKind = ContainerKind.ARRAY
    order: RowOrder = ORIGINAL_ORDER
    name: str = ""  # the variable name in the analysed program
    role: PartitionRole | None = None  # from the first variable name that implied a role
    time_series_evidence: TimeSeriesEvidence | None = None
    group_evidence: GroupEvidence | None = None
    mask_operations: tuple[RowOperation, ...] = ()  # the row operations that indexing by this mask applies
    column_selection_site: Site | None = None  # the statement that chose these columns
    is_features: bool = False  # named or used as features, so `column_selection_site` is final
    has_explicit_index: bool = False  # the code chose its index
    # Set if this is a per-entity aggregate of a table with several rows for each entity.
    aggregated_group_evidence: GroupEvidence | None = None

    @staticmethod
    def create_summary(lineage: Lineage, name: str = "") -> AbstractData:
        """Return a value without rows, such as a statistic, a score or a learned parameter."""
        return AbstractData(NO_ROWS, ColumnMap.from_single_column(None, lineage), name=name)

    @property
    def lineage(self) -> Lineage:
        return self.columns.cached_merged_lineage or self.columns.merged_lineage

    @property
    def column_name(self) -> Value:
        return next(iter(self.columns.named_lineages)) if self.columns.single_lineage else None

    def iter_marks[M: Mark](self, kind: type[M]) -> Iterator[M]:
        return (self.columns.cached_merged_lineage or self.columns.merged_lineage).iter_marks(kind)

    def has_same_cells(self, other: AbstractData) -> bool:
        return self.columns is other.columns and self.rows == other.rows

    def with_columns(self, columns: ColumnMap) -> AbstractData:
        return self.replace(columns=columns, mask_operations=())

    def with_single_column(self, lineage: Lineage) -> AbstractData:
        return self.with_columns(ColumnMap.from_single_column(self.column_name, lineage))

    def with_marks(self, *marks: Mark) -> AbstractData:
        return self.with_columns(self.columns.with_marks(frozenset(marks)))

    def with_row_operations(self, *operations: RowOperation) -> AbstractData:
        return self.replace(rows=self.rows.with_operations(*operations), mask_operations=())

    def widen_data(self) -> AbstractData:
        """Return the approximation of this value after an unmodelled operation."""
        columns = self.columns.mix_columns() if self.columns.single_lineage else self.columns.widen_columns()
        return self.replace(
            rows=self.rows.with_operations(UNKNOWN_TRANSFORM),
            columns=columns,
            container_kind=ContainerKind.UNKNOWN,
            mask_operations=(),
        )

    def merge_row_evidence(self, other: AbstractData) -> AbstractData:
        """Return this value with the time-series and group evidence of `other`, which has the same rows."""
        if (self.time_series_evidence or not other.time_series_evidence) and (
            self.group_evidence or not other.group_evidence
        ):
            return self
        return self.replace(
            time_series_evidence=self.time_series_evidence or other.time_series_evidence,
            group_evidence=self.group_evidence or other.group_evidence,
        )
