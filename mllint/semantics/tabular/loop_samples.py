"""Generalisation from the sample of one loop iteration to the rows of the whole loop."""

from mllint.domain.calls import LibraryCall
from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, ContainerKind, TimeEvidence, TimeSeriesEvidence
from mllint.domain.events import AppliedStateMark
from mllint.domain.lineage import UNKNOWN_DEPENDENCY, Lineage
from mllint.domain.linear_expressions import (
    InductionVariable,
    LinearExpression,
    find_induction_variable,
    substitute_symbol,
)
from mllint.domain.marks import Mark
from mllint.domain.rows import (
    SEQUENCE_LENGTH,
    WINDOWING,
    RowOperation,
    RowOperationKind,
    RowSet,
    RowSubkind,
    RowSubset,
    has_row_count_term,
    is_sliding_slice,
)
from mllint.domain.values import (
    SequenceValue,
)
from mllint.semantics.tabular.row_positions import get_counted_rows, get_row_axis_token

_CONCATENATION_FUNCTIONS = ("concat", "concatenate", "cat", "vstack", "row_stack", "hstack", "append")


def are_sample_copies(first: AbstractData, second: AbstractData, sequence: SequenceValue) -> bool:
    """Return whether `first` and `second` are versions of one sample, and not two of its fields."""
    row_selections = [
        operation for operation in first.rows[0].operations if operation.kind is RowOperationKind.SINGLE_ROW
    ]
    if len(row_selections) != 1 or not _is_loop_variant(row_selections[0], sequence):
        return False  # the list is filled within one sample
    same_fields = first.columns.named_lineages.keys() == second.columns.named_lineages.keys()
    return (
        first.rows.normalized == second.rows.normalized
        and same_fields
        and first.columns.position_range == second.columns.position_range
    )


def generalize_loop_sample(sample: AbstractData, sequence: SequenceValue, call: LibraryCall) -> AbstractData:
    """Generalize `sample` to all the samples that a loop appended to `sequence`."""
    if not sequence.is_open:
        return sample
    if all(origin.is_assumed and len(origin.loops) > len(sequence.loops) for origin in sample.rows.origins):
        generalized = call.execution_context.create_data(
            sequence.name or "a list", call.site, key=sample.rows[0].origin.loops
        )
        return generalized.with_columns(sample.columns.mix_columns())
    is_read_in_loop = all(len(origin.loops) > len(sequence.loops) for origin in sample.rows.origins)
    if (
        is_read_in_loop
        and sample.container_kind is ContainerKind.ARRAY
        and call.name not in _CONCATENATION_FUNCTIONS
    ):
        sample = _remove_per_sample_statistics(sample)
    variant_operations = [
        operation for operation in sample.rows.get_operations() if _is_loop_variant(operation, sequence)
    ]
    window = next(filter(is_sliding_slice, variant_operations), None)
    offset = any(operation.subkind is RowSubkind.OFFSET for operation in variant_operations)
    rows = sample.rows.without_kinds(RowOperationKind.BATCHED)
    segment = (
        _find_iterated_segment(variant_operations[0], rows) if variant_operations and len(rows) > 1 else None
    )

    def generalize_operation(operation: RowOperation) -> list[RowOperation]:
        return (
            [operation]
            if operation not in variant_operations
            else []
            if segment
            else _compute_iterated_range(operation, sample, call)
        )

    subsets = (
        RowSubset(
            subset.origin,
            tuple(kept for operation in subset.operations for kept in generalize_operation(operation)),
        )
        for subset in segment or rows
    )
    variable = _get_induction_variable(variant_operations[0]) if variant_operations else None
    # A better name for them than the loop's variable.
    iterated_data = variable.loop.iterated_data if variable else None
    generalized = sample.replace(
        rows=RowSet(dict.fromkeys(subsets)),
        name=iterated_data.name
        if isinstance(iterated_data, AbstractData) and iterated_data.name
        else sample.name,
    )
    if window:
        generalized = generalized.replace(rows=generalized.rows.rows_without_lookback)
    if window or offset:
        marks = frozenset(m for m in sample.lineage.marks if not _is_per_sample_mark(m))
        lineage = Lineage(
            frozenset() if window else sample.lineage.dependencies,
            marks,
            direct_dependencies=frozenset({UNKNOWN_DEPENDENCY}),
        )
        generalized = generalized.with_columns(
            ColumnMap.create_open(lineage, is_exact=False)
        ).with_row_operations(WINDOWING)
    if (
        window
        and window.subkind is RowSubkind.WINDOW
        and window.site
        and not generalized.time_series_evidence
    ):
        return generalized.replace(
            time_series_evidence=TimeSeriesEvidence(window.site, TimeEvidence.SLIDING_WINDOWS)
        )
    return generalized


def _remove_per_sample_statistics(sample: AbstractData) -> AbstractData:
    """Remove the marks of state learned from `sample` alone, where each file is one sample."""
    sample_marks = {
        mark
        for mark in sample.iter_marks(AppliedStateMark)
        if mark.learned_state.rows.normalized == sample.rows.normalized
    }
    return sample.with_columns(
        sample.columns.map_lineages(lambda lineage: lineage.replace(marks=lineage.marks - sample_marks))
    )


def _get_induction_variable(operation: RowOperation) -> InductionVariable | None:
    if is_sliding_slice(operation) and isinstance(operation.selector, tuple):
        return find_induction_variable(operation.selector[0])
    return find_induction_variable(operation.key) if operation.kind is RowOperationKind.SINGLE_ROW else None


def _is_loop_variant(operation: RowOperation, sequence: SequenceValue) -> bool:
    """Return whether `operation` selects different rows for each item of `sequence`."""
    variable = _get_induction_variable(operation)
    return variable is not None and variable.loop not in sequence.loops


def _find_iterated_segment(operation: RowOperation, rows: RowSet) -> RowSet | None:
    """Return the segment of concatenated `rows` that a loop covers, if its range ends at a boundary."""
    variable = _get_induction_variable(operation)
    start, stop = map(get_counted_rows, variable.bounds if variable else (None, None))
    if start and len(start) < len(rows):
        return RowSet(rows[len(start) :])
    return RowSet(rows[: len(stop)]) if stop and len(stop) < len(rows) else None


def _compute_iterated_range(
    operation: RowOperation, sample: AbstractData, call: LibraryCall
) -> list[RowOperation]:
    """Return the range operation for the rows that a loop covers, unless it covers all rows."""
    variable = _get_induction_variable(operation)
    start, stop = variable.bounds if variable else (None, None)
    all_rows = RowSet(
        RowSubset(subset.origin, subset.operations[: subset.operations.index(operation)])
        for subset in sample.rows
        if operation in subset.operations
    ).normalized
    low = (
        substitute_symbol(start, all_rows, SEQUENCE_LENGTH)
        if isinstance(start, LinearExpression) and has_row_count_term(start)
        else None
    )
    if operation.kind is RowOperationKind.SINGLE_ROW and isinstance(start, int) and isinstance(stop, int):
        low = start if start > 1 and operation.subkind is not RowSubkind.OFFSET else None
    high = (
        substitute_symbol(stop, all_rows, SEQUENCE_LENGTH)
        if isinstance(stop, (LinearExpression, int))
        else None
    )
    if isinstance(high, LinearExpression) and SEQUENCE_LENGTH.terms <= high.terms:
        high = None
    if low is None and high is None:
        return []
    return [
        RowOperation(
            RowOperationKind.RANGE,
            get_row_axis_token(all_rows, sample.order, call),
            (low, high),
            site=operation.site,
            order=sample.order,
        )
    ]


def _is_per_sample_mark(mark: Mark) -> bool:
    return isinstance(mark, AppliedStateMark) and mark.learned_state.rows.is_single_sample
