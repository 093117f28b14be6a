"""Selection of columns by name, position or unknown indexer."""

from mllint.domain.calls import LibraryCall
from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import (
    AppliedStateMark,
    ColumnReference,
    LearnedState,
    LearnedStateKind,
)
from mllint.domain.lineage import Lineage
from mllint.domain.name_heuristics import (
    is_record_id_name,
)
from mllint.domain.values import (
    UNKNOWN,
    DataReference,
    HandlerResult,
    SequenceValue,
    SliceValue,
    SymbolicString,
    Value,
    to_equality_key,
)
from mllint.semantics.coercion import to_column_names, to_data
from mllint.semantics.estimators.model_selection import record_model_selection
from mllint.semantics.tabular.elementwise import (
    compute_applied_marks,
)
from mllint.semantics.tabular.row_evidence import is_unknown_data
from mllint.semantics.tabular.row_selection import narrow_missing_mask

FULL_SLICE = SliceValue()


class SymbolicColumnName(SymbolicString, frozen=True):
    """The column name that a loop variable holds in an arbitrary iteration."""


def select_columns(
    data: AbstractData, key: Value, call: LibraryCall, by_position: bool = False
) -> AbstractData:
    selected = _select_columns(data, key, call, by_position)
    return (
        narrow_missing_mask(data, selected, to_equality_key(key))
        if data.mask_operations and selected is not data
        else selected
    )


def _select_columns(data: AbstractData, key: Value, call: LibraryCall, by_position: bool) -> AbstractData:
    columns = data.columns
    if (
        key is None
        or key == FULL_SLICE
        or (columns.single_lineage and by_position and not isinstance(key, DataReference))
    ):
        return data
    if isinstance(key, int) and by_position:
        return data.with_columns(ColumnMap.from_single_column(*columns.get_column_at(key)))
    if isinstance(key, (str, int, SymbolicString)):
        # The entries of an archive are independent arrays, not columns.
        is_entry = data.container_kind is ContainerKind.ARRAY and columns.unnamed_lineage is not None
        lineage = (columns.to_inexact() if is_entry else columns).get_lineage(key)
        record_column_references(data, [key], call)
        name = f'{data.name}["{key}"]' if isinstance(key, str) and data.name else data.name
        return data.replace(columns=ColumnMap.from_single_column(key, lineage), mask_operations=(), name=name)
    if isinstance(key, DataReference) and data.rows and not key.data.rows:
        record_model_selection(key.data, call, "feature selection")
    names = to_column_names(key)
    if isinstance(key, SliceValue):
        bounds = [bound for bound in (key.start, key.stop) if bound is None or isinstance(bound, int)]
        selected = (
            columns.slice_columns(*bounds)
            if len(bounds) == 2 and key.step is None
            else columns.widen_columns()
        )
    elif names is not None and by_position and all(isinstance(name, int) for name in names):
        selected = ColumnMap(dict(columns.get_column_at(name) for name in names if isinstance(name, int)))
    elif names is not None:
        selected = columns.select_columns(names)
        record_column_references(data, names, call)
    elif is_unknown_column_name(key):
        selected = ColumnMap({key: columns.widen_columns().merged_lineage}, is_exact=False)
    else:
        selected = select_unknown_columns(data, key, call)
    return with_selected_columns(data, selected, call)


def record_column_references(data: AbstractData, names: list[Value], call: LibraryCall) -> None:
    annotations = call.execution_context.annotations
    for name in names:
        is_declared = name in annotations.group_columns or name in annotations.post_outcome_columns
        if (
            isinstance(name, str)
            and (is_declared or is_record_id_name(name))
            and (identity := data.columns.get_lineage(name).identity)
        ):
            call.execution_context.event_log.column_references.append(
                ColumnReference(identity, data.rows, call.site)
            )


def with_selected_columns(data: AbstractData, columns: ColumnMap, call: LibraryCall) -> AbstractData:
    return data.with_columns(columns).replace(column_selection_site=call.site.statement)


def select_unknown_columns(data: AbstractData, indexer: Value, call: LibraryCall) -> ColumnMap:
    """Return an unknown subset of the columns of `data`, with the ranking marks of `indexer`."""
    if isinstance(indexer, ColumnNameList) and indexer.items == (indexer.representative_name,):
        listed_names = indexer.source_columns.named_lineages
        added_names = [
            name
            for name, lineage in data.columns.named_lineages.items()
            if lineage.creation_site and name not in listed_names
        ]
        selected = data.columns.drop_columns([*indexer.excluded, *added_names])
        return (
            selected
            if indexer.source_columns.is_exact
            and indexer.source_columns.source_table is selected.source_table
            else selected.to_inexact()
        )
    scores = to_data(indexer, call)
    learned_marks = compute_applied_marks(scores, data, call) if scores and not scores.rows else ()
    marks = frozenset(
        mark for mark in learned_marks if isinstance(mark, AppliedStateMark) and _is_column_ranking(mark)
    )
    return data.columns.widen_columns().with_marks(marks)


class ColumnNameList(SequenceValue):
    """The names of all `source_columns` except those in `excluded`."""

    def __init__(self, source_columns: ColumnMap, excluded: frozenset[Value]) -> None:
        self.source_columns = source_columns
        self.representative_name = SymbolicColumnName(object())
        super().__init__((self.representative_name,), is_open=True)
        self.excluded = excluded


def is_unknown_column_name(key: Value) -> bool:
    """Return whether `key` is an unknown column name, or list of names, not derived from a ranking."""
    if not isinstance(key, DataReference):
        return False
    learned_states = (
        mark if isinstance(mark, LearnedState) else mark.learned_state
        for mark in key.data.lineage.marks
        if isinstance(mark, (LearnedState, AppliedStateMark))
    )
    return is_unknown_data(key.data) or not (
        key.data.rows
        or any(
            learned_state.is_fitted or learned_state.kind is LearnedStateKind.CORRELATION
            for learned_state in learned_states
        )
    )


def _is_column_ranking(mark: AppliedStateMark) -> bool:
    return mark.learned_state.is_fitted or (
        mark.learned_state.kind is LearnedStateKind.CORRELATION and mark.described_column is not None
    )


def get_column_labels(data: AbstractData) -> HandlerResult:
    """Return the abstract value of `data.columns`."""
    names = data.columns.known_names
    if names is not None and data.rows:
        return SequenceValue(tuple(names))
    if not data.rows:
        return data if data.lineage.marks else UNKNOWN
    label_marks = frozenset(
        mark
        for mark in data.iter_marks(AppliedStateMark)
        if mark.learned_state.kind is LearnedStateKind.LABELS
    )
    if label_marks and all(label_marks <= lineage.marks for lineage in data.columns.lineages):
        return AbstractData.create_summary(Lineage(marks=label_marks))
    return ColumnNameList(data.columns, frozenset(data.columns.dropped_names))
