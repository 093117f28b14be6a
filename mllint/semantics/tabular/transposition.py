"""Transposition of a table or array, which swaps the axis that operations run along."""

from mllint.domain.calls import LibraryCall
from mllint.domain.data import AbstractData
from mllint.domain.events import AppliedStateMark
from mllint.domain.lineage import LookAheadMark
from mllint.domain.marks import Mark, TranspositionMark
from mllint.domain.sites import sequence_counter
from mllint.semantics.coercion import collect_records
from mllint.semantics.tabular.elementwise import remove_marks
from mllint.semantics.tabular.row_evidence import is_unknown_data


def transpose_data(data: AbstractData, call: LibraryCall) -> AbstractData:
    """Return `data.T`. Operations between two transpositions are treated as per-sample."""
    if records := collect_records(data, call):
        return records
    if data.columns.single_lineage or not data.rows or is_unknown_data(data):
        return data
    marks = (mark for mark in data.iter_marks(TranspositionMark) if mark.rows == data.rows.normalized)
    first_transposition = min(marks, key=lambda mark: mark.sequence_number, default=None)
    if first_transposition is None:
        return data.with_marks(
            TranspositionMark(next(sequence_counter), data.rows.normalized, data.time_series_evidence)
        )

    def is_within_sample(mark: Mark) -> bool:
        if isinstance(mark, AppliedStateMark):
            return mark.learned_state.context.sequence_number > first_transposition.sequence_number
        if isinstance(mark, LookAheadMark):
            return mark.site.sequence_number > first_transposition.sequence_number
        return isinstance(mark, TranspositionMark)

    return remove_marks(data, is_within_sample).replace(time_series_evidence=first_transposition.time_series)
