"""The closed union of the marks that a lineage can carry, and the marks of single library operations."""

from msgspec import Struct

from mllint.domain.columns import ColumnMap
from mllint.domain.data import TimeSeriesEvidence
from mllint.domain.events import (
    AppliedStateMark,
    Evaluation,
    LabelComparisonMark,
    LearnedState,
    ModelSelection,
    PredictionEvent,
    ScoreComparison,
    SearchResultAccess,
    UnmodeledCall,
)
from mllint.domain.lineage import FlagMark, LookAheadMark, RowNumberMark, UncertainMark
from mllint.domain.rows import RowSet
from mllint.domain.sites import Site
from mllint.domain.structs import FrozenStruct


class TranspositionMark(FrozenStruct, frozen=True):
    """Marks data that was transposed once, and records its state before the transposition."""

    sequence_number: int
    rows: RowSet
    time_series: TimeSeriesEvidence | None


class PeriodAggregateMark(FrozenStruct, frozen=True):
    """Marks an aggregate labelled by its period start. Forward-filling it causes `look_ahead`."""

    look_ahead: LookAheadMark


class AssembledVectorMark(FrozenStruct, frozen=True):
    """Marks a vector column with the columns that were assembled into it."""

    columns: ColumnMap
    site: Site


class AugmentationMark(Struct, eq=False):
    """Marks a random image transform, and the datasets that apply it."""

    site: Site
    class_name: str
    is_replaced: bool = False  # the `transform` attribute of such a dataset is assigned


type Mark = (
    LearnedState
    | AppliedStateMark
    | PredictionEvent
    | LabelComparisonMark
    | Evaluation
    | ModelSelection
    | ScoreComparison
    | SearchResultAccess
    | UnmodeledCall
    | LookAheadMark
    | RowNumberMark
    | UncertainMark
    | FlagMark
    | TranspositionMark
    | PeriodAggregateMark
    | AssembledVectorMark
    | AugmentationMark
)
