"""Coercion of values to data, numbers and column names."""

from collections.abc import Iterable

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import PredictionEvent
from mllint.domain.lineage import UNKNOWN_DEPENDENCY, Lineage
from mllint.domain.linear_expressions import (
    LinearExpression,
    NumericValue,
    create_symbol,
)
from mllint.domain.name_heuristics import infer_role, is_label_name
from mllint.domain.relations import SAME, compare_row_sets, is_row_subset
from mllint.domain.rows import (
    NO_ROWS,
    OriginKind,
    RowOperation,
    RowOperationKind,
    RowSet,
)
from mllint.domain.values import (
    UNKNOWN,
    DataReference,
    DictValue,
    ExternalName,
    HandlerResult,
    HeapObject,
    Namespace,
    SequenceValue,
    SymbolicString,
    UnionValue,
    Value,
    get_contained_values,
    is_constant,
)
from mllint.semantics.tabular.class_ordering import infer_class_ordering
from mllint.semantics.tabular.loop_samples import are_sample_copies, generalize_loop_sample
from mllint.semantics.tabular.row_evidence import (
    concatenate_aligned_columns,
    has_data_evidence,
    is_unknown_data,
    select_primary_operand,
)

_MAX_COERCION_DEPTH = 4


def wrap_data(value: HandlerResult) -> Value:
    return DataReference(value) if isinstance(value, AbstractData) else value


def to_reference_sequence(*parts: AbstractData) -> SequenceValue:
    return SequenceValue(tuple(DataReference(part) for part in parts))


def to_data(value: Value, call: LibraryCall, depth: int = 0) -> AbstractData | None:
    if isinstance(value, DataReference):
        return value.get_named_data()
    if isinstance(value, LibraryObject):
        return value.to_data()
    if depth > _MAX_COERCION_DEPTH or not isinstance(value, (HeapObject, UnionValue)):
        return None
    if isinstance(value, SequenceValue):
        data = _convert_sequence(value, call, depth)
        return data.replace(name=value.name) if data and value.name else data
    if isinstance(value, DictValue):
        return _convert_dict(value, call, depth)
    if isinstance(value, UnionValue):
        return to_data(value.members[0], call, depth + 1)
    if isinstance(value, Namespace):
        return _convert_dataset_instance(value, call, depth)
    return None


def to_data_or_unknown(value: Value, call: LibraryCall) -> AbstractData:
    """Convert `value` to data, creating a new origin if it has no known rows."""
    if isinstance(value, ExternalName):
        return call.execution_context.create_data(
            value.simple_name, call.site, role=infer_role(value.simple_name), key=value
        )
    data = to_data(value, call)
    if data is None or not data.rows:
        name = value.name if isinstance(value, (SequenceValue, DataReference)) else ""
        key = data.columns if data else value if isinstance(value, SequenceValue) else None
        created = call.execution_context.create_data(
            name or "the data", call.site, role=infer_role(name), key=key
        )
        return created.with_columns(data.columns.widen_columns()) if data else created
    return data


def collect_data(values: Iterable[Value], call: LibraryCall) -> list[AbstractData]:
    return [data for value in values if (data := to_data(value, call))]


def to_numeric_value(value: Value) -> NumericValue | None:
    if isinstance(value, (int, float, LinearExpression)):
        return value
    if isinstance(value, DataReference) and (not value.data.rows or is_unknown_data(value.data)):
        return create_symbol(value.data.columns)
    return None


def to_column_key(value: Value) -> str | int | SymbolicString | None:
    """Return `value` if it is a constant or symbolic column name, and otherwise None."""
    return value if isinstance(value, (str, int, SymbolicString)) else None


def to_column_names(value: Value) -> list[Value] | None:
    """Return the column names in `value`, a name or a list, or None if any is unknown."""
    if isinstance(value, (str, int)):
        return [value]
    if (
        isinstance(value, SequenceValue)
        and not value.is_open
        and all(to_column_key(i) is not None for i in value.items)
    ):
        return list(value.items)
    return None


def _convert_sequence(sequence: SequenceValue, call: LibraryCall, depth: int) -> AbstractData | None:
    """Convert a `sequence` of columns, samples, batches or scores to data."""
    parts = [data for item in sequence.items if (data := to_data(item, call, depth + 1))]
    if not parts:
        return _convert_literal_row(sequence, call)
    parts_with_rows = [part for part in parts if part.rows]
    if not parts_with_rows:
        return AbstractData.create_summary(Lineage.combine_lineages([part.lineage for part in parts], None))
    if _are_predictions_of_same_rows(parts_with_rows, sequence):
        return concatenate_aligned_columns(parts_with_rows).replace(
            container_kind=ContainerKind.PREDICTION_STACK
        )
    if not sequence.is_open:
        first = select_primary_operand(parts_with_rows)
        if all(
            compare_row_sets(first.rows, part.rows) is SAME or is_unknown_data(part)
            for part in parts_with_rows
        ):
            return (
                concatenate_aligned_columns(parts).replace(container_kind=ContainerKind.ARRAY)
                if len(parts) > 1
                else first
            )
    samples = [generalize_loop_sample(part, sequence, call) for part in parts_with_rows]
    first = select_primary_operand(samples)
    rows = RowSet.create_union(
        sample.rows for sample in samples if not is_unknown_data(sample) or sample is first
    )
    if (
        sequence.is_open
        and len(parts_with_rows) > 1
        and parts_with_rows[0].rows.has_operation(RowOperationKind.SINGLE_ROW)
        and are_sample_copies(parts_with_rows[0], parts_with_rows[1], sequence)
    ):
        site = parts_with_rows[1].lineage.creation_site or call.site
        rows = rows.with_operations(
            RowOperation(
                RowOperationKind.OVERSAMPLED,
                site,
                site=site,
                description="augmented copies of each row are added",
            )
        )
    columns = ColumnMap.join_alternatives([sample.columns for sample in samples])
    container_kind = (
        ContainerKind.INDEX if first.container_kind is ContainerKind.INDEX else ContainerKind.ARRAY
    )
    combined = first.replace(rows=rows, columns=columns, container_kind=container_kind, mask_operations=())
    are_labels = (
        sequence.is_open
        and all(part.lineage.constant_value is not None for part in parts_with_rows)
        and len(parts_with_rows) == len(sequence.items)
    )
    has_loop_per_part = len({part.rows[0].origin.loops for part in parts_with_rows}) == len(parts_with_rows)
    return (
        infer_class_ordering(combined, parts_with_rows, call)
        if are_labels and has_loop_per_part and not first.order.is_shuffled
        else combined
    )


def _are_predictions_of_same_rows(parts: list[AbstractData], sequence: SequenceValue) -> bool:
    rows = parts[0].rows
    has_multiple_predictions = (
        (sequence.is_open or len(parts) > 1)
        and not rows.is_single_sample
        and not rows.has_operation(RowOperationKind.BATCHED)
    )
    return has_multiple_predictions and all(
        part.rows == rows and next(part.iter_marks(PredictionEvent), None) for part in parts
    )


def _convert_literal_row(sequence: SequenceValue, call: LibraryCall) -> AbstractData | None:
    """Convert a `sequence` of numeric literals to data, if they are too large to be scaled values."""
    row = sequence.items[0] if sequence.items and isinstance(sequence.items[0], SequenceValue) else sequence
    numbers = [item for item in row.items if isinstance(item, (int, float))]
    if sequence.is_open or len(numbers) != len(row.items) or not any(abs(number) > 10 for number in numbers):
        return None
    return call.execution_context.create_data(
        "literal values", call.site, ContainerKind.ARRAY, key=row, kind=OriginKind.LITERAL
    )


def _convert_dict(dictionary: DictValue, call: LibraryCall, depth: int) -> AbstractData | None:
    data_by_key = {key: to_data(value, call, depth + 1) for key, value in dictionary.entries.items()}
    parts = [data for data in data_by_key.values() if data]
    if not parts:
        return None
    first = select_primary_operand(parts)
    columns = ColumnMap({}, is_exact=not dictionary.is_open)
    for key, data in data_by_key.items():
        lineage = data.lineage if data else Lineage(direct_dependencies=frozenset({UNKNOWN_DEPENDENCY}))
        columns = columns.assign_column(key, lineage, call.site.statement)
        first = first.merge_row_evidence(data or first)
    return first.with_columns(columns).replace(
        container_kind=ContainerKind.TABLE if first.rows != NO_ROWS else ContainerKind.ARRAY
    )


def collect_records(table: AbstractData, call: LibraryCall) -> AbstractData | None:
    """Transpose `table` if a loop added one sample to it for each key; otherwise return None."""
    keys = table.columns.named_lineages
    if (
        table.container_kind is not ContainerKind.TABLE
        or not table.rows.is_single_sample
        or any(map(is_constant, keys))
    ):
        return None
    record = table.with_columns(table.columns.mix_columns())
    records = to_data(
        SequenceValue((DataReference(record),), is_open=True, loops=call.execution_context.loops), call
    )
    return records and records.replace(container_kind=ContainerKind.TABLE, has_explicit_index=True)


def _convert_dataset_instance(instance: Namespace, call: LibraryCall, depth: int) -> AbstractData | None:
    """Convert an `instance` of a user-defined dataset class, which is indexable or iterable, to data."""
    if not (instance.has_member("__getitem__") or instance.has_member("__iter__")):
        return None
    feature_values = [value for name, value in instance.names.items() if not is_label_name(name)]
    parts = [data for value in feature_values if (data := to_data(value, call, depth + 2))]
    parts_with_rows = [part for part in parts if part.rows and has_data_evidence(part)]
    if not parts_with_rows:
        return None
    if _count_roles(parts_with_rows) > 1:
        parts_with_rows = _find_served_partitions(instance, parts_with_rows, call)
        if not parts_with_rows or _count_roles(parts_with_rows) > 1:
            return None
    first = select_primary_operand(parts_with_rows)
    columns = ColumnMap.concatenate_columns([part.columns for part in parts_with_rows])
    # The labels are a separate attribute, so all marks on the other attributes apply to features.
    has_separate_labels = len(feature_values) < len(instance.names)
    return first.with_columns(
        columns.mix_columns().widen_columns() if has_separate_labels else columns.widen_columns()
    )


def _count_roles(parts: list[AbstractData]) -> int:
    return len({part.role or part.rows[0].origin.role for part in parts} - {None})


def _find_served_partitions(
    dataset: Namespace, partitions: list[AbstractData], call: LibraryCall
) -> list[AbstractData]:
    """Return those of `partitions` that `dataset.__getitem__` provably reads its features from."""
    if not dataset.has_member("__getitem__"):
        return []
    item = call.execution_context.invoke_method(dataset, "__getitem__", [create_symbol(object())], call.site)
    features = (
        next(iter(get_contained_values(item)), None) if isinstance(item, (SequenceValue, DictValue)) else item
    )
    if not isinstance(features, DataReference) or not features.data.rows.is_exact:
        return []
    return [part for part in partitions if is_row_subset(features.data.rows, part.rows)]


def get_known_keywords(call: LibraryCall) -> dict[Value, Value]:
    return {name: value for name, value in call.kwargs.items() if name != "**"}


def get_items(value: Value) -> tuple[Value, ...]:
    """Return the known items of `value` if it is a sequence, and otherwise `value` as the only item."""
    if isinstance(value, SequenceValue):
        return value.items
    return () if value is None or value is UNKNOWN else (value,)
