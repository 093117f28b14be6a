"""Artifact reads and writes. Reading a constant path returns the value that was saved to it."""

import copy
import posixpath
from collections.abc import Hashable

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import AppliedStateMark, ArtifactAccess, DataEscape, PredictionEvent
from mllint.domain.lineage import LookAheadMark, RowNumberMark
from mllint.domain.name_heuristics import infer_role_from_path
from mllint.domain.rows import RowOperation, RowOperationKind, RowOrigin, RowSubkind
from mllint.domain.values import (
    UNKNOWN,
    DataReference,
    DictValue,
    HandlerResult,
    Namespace,
    SequenceValue,
    SymbolicString,
    Value,
    get_contained_values,
    to_equality_key,
)
from mllint.semantics.coercion import get_items, to_data
from mllint.semantics.python.strings import PLACEHOLDER_DELIMITER, PathValue, to_normalized_path
from mllint.semantics.registry import register_data_method, register_function

PATH_KEYWORDS = ("filepath_or_buffer", "path", "file", "fname", "filename", "io", "source", "f", "filepath")
_PROVENANCE_OPERATION_KINDS = (
    RowOperationKind.PARTITION,
    RowOperationKind.RANGE,
    RowOperationKind.OVERSAMPLED,
    RowOperationKind.UNDERSAMPLED,
    RowOperationKind.WINDOWED,
)
_ROW_FILTER_KEYWORDS = (
    *("skiprows", "nrows", "skipfooter", "filters", "params", "where", "start", "stop"),  # pandas
    *("n_rows", "skip_rows", "skip_rows_after_header", "skip_lines"),  # Polars
    *("max_rows", "skip_header", "skip_footer"),  # NumPy
)
_ROW_SELECTION_KEYWORDS = (
    *_ROW_FILTER_KEYWORDS,
    "sheet_name",
    "key",
    "split",
    "subset",
    "train",
    "data_files",
)


def save_artifact(path_value: Value, value: Value, call: LibraryCall, suffix: str = "") -> None:
    data = to_data(value, call)
    if data and data.rows:
        call.execution_context.event_log.data_escapes.append(
            DataEscape(call.site, call.execution_context.control_context, data, data.name)
        )
    path = to_normalized_path(path_value)
    if path and _advance_stream(path_value, call):
        context, snapshot = call.execution_context, snapshot_value(value, call)
        path = path if path.endswith(suffix) else path + suffix
        context.record_saved_file(path, snapshot)
        context.event_log.artifact_writes.append(
            ArtifactAccess(call.site, context.control_context, path, snapshot)
        )


def append_artifact(path_value: Value, value: Value, call: LibraryCall) -> None:
    """Add rows to a table. After a second write, the content of the table is unknown."""
    context = call.execution_context
    if to_normalized_path(path_value) in context.saved_files:
        value = context.create_unknown_reference(call.name, call.site)
    save_artifact(path_value, value, call)


def snapshot_value(value: Value, call: LibraryCall, depth: int = 0) -> Value:
    """Return a copy of `value` that is unaffected by later mutation of the original."""
    if isinstance(value, DataReference):
        return DataReference(value.get_named_data().replace(is_features=False))
    if isinstance(value, LibraryObject):
        return copy.copy(value)
    if isinstance(value, SequenceValue) and depth < 2:
        return SequenceValue(
            tuple(snapshot_value(item, call, depth + 1) for item in value.items), value.is_open
        )
    if isinstance(value, DictValue) and depth < 2:
        return DictValue({key: snapshot_value(item, call, depth + 1) for key, item in value.entries.items()})
    return value


def _advance_stream(file: Value, call: LibraryCall) -> bool:
    """Record that `call` reads or writes one object in `file`, and return whether it is the first."""
    if not isinstance(file, PathValue) or file.is_stream_at_start is None:
        return True
    is_first_object = file.is_stream_at_start
    call.execution_context.heap.set_field(file, "is_stream_at_start", False)
    return is_first_object


def _to_option_key(value: Value) -> Value:
    """Return an equality key for the reader option `value`, including its nested sequences."""
    is_nested = any(isinstance(item, SequenceValue) for item in get_items(value))
    return value if is_nested else to_equality_key(value)


def has_relevant_provenance(value: Value, split_origins: set[RowOrigin], depth: int = 0) -> bool:
    """Return whether the saved `value` has provenance that can affect findings in a file that loads it."""
    if isinstance(value, (SequenceValue, DictValue)):
        return depth < 2 and any(
            has_relevant_provenance(member, split_origins, depth + 1)
            for member in get_contained_values(value)
        )
    if not isinstance(value, DataReference):
        return isinstance(value, (LibraryObject, Namespace))
    data = value.data
    has_row_operations = not split_origins.isdisjoint(data.rows.origins) or any(
        operation.subkind not in (RowSubkind.FILTER, RowSubkind.BRANCH)
        and operation.kind in _PROVENANCE_OPERATION_KINDS
        for operation in data.rows.get_operations()
    )
    is_marked = any(
        isinstance(mark, (AppliedStateMark, LookAheadMark, RowNumberMark, PredictionEvent))
        for mark in data.lineage.marks
    )
    is_derived = any(lineage.creation_site for lineage in data.columns.lineages)
    return bool(data.rows) and bool(
        has_row_operations
        or is_marked
        or is_derived
        or data.order.token
        or data.time_series_evidence
        or data.group_evidence
    )


def load_artifact(path_value: Value, call: LibraryCall, container_kind: ContainerKind) -> Value:
    context, path = call.execution_context, to_normalized_path(path_value)
    value = _resolve_artifact(path, path_value, call, container_kind)
    context.event_log.artifact_reads.append(
        ArtifactAccess(call.site, context.control_context, path, value, path in context.saved_files)
    )
    return value


def _resolve_artifact(
    path: str | None, path_value: Value, call: LibraryCall, container_kind: ContainerKind
) -> Value:
    context = call.execution_context
    if path is None or not _advance_stream(path_value, call):
        return DataReference(context.create_data(call.name, call.site, container_kind))
    options = {
        name: _to_option_key(value)
        for name, value in call.kwargs.items()
        if name in _ROW_SELECTION_KEYWORDS and value is not None
    }
    if path not in context.saved_files:
        context.run_artifact_writer(path)
    if path in context.saved_files:
        saved = snapshot_value(context.saved_files[path], call)
        filters = tuple(option for option in options.items() if option[0] in _ROW_FILTER_KEYWORDS)
        if filters and isinstance(saved, DataReference):
            operation = RowOperation(RowOperationKind.SUBSET, filters, site=call.site)
            return DataReference(saved.data.with_row_operations(operation))
        return saved
    if PLACEHOLDER_DELIMITER in path:
        is_repeatable = not context.loops
    else:
        is_repeatable = True
        context.record_loaded_path(path)
    role = infer_role_from_path(path) or next(
        (infer_role_from_path(option) for option in options.values() if isinstance(option, str)), None
    )
    key: Hashable = (path, frozenset(options.items()), *map(_to_option_key, call.args[1:]))
    label = posixpath.basename(path)
    label = label if PLACEHOLDER_DELIMITER not in label else call.name
    return DataReference(
        context.create_data(label, call.site, container_kind, role, key=key if is_repeatable else None)
    )


@register_function("pickle cPickle _pickle joblib dill cloudpickle torch keras", "load load_model")
@register_function("h5py", "File")
def handle_read_object(call: LibraryCall) -> HandlerResult:
    loaded = load_artifact(call.get_argument(0, *PATH_KEYWORDS), call, ContainerKind.ARRAY)
    is_new = (
        isinstance(loaded, DataReference)
        and to_normalized_path(call.get_argument(0, *PATH_KEYWORDS)) not in call.execution_context.saved_files
    )
    return (
        loaded.data.replace(container_kind=ContainerKind.UNKNOWN)
        if is_new and isinstance(loaded, DataReference)
        else loaded
    )


@register_data_method(
    "to_csv to_parquet to_pickle to_feather to_excel to_json to_hdf write_csv write_parquet write_ipc"
    " save_to_disk parquet csv"
)
def _handle_write_table(data: AbstractData, call: LibraryCall) -> Value:
    is_appended = call.get_argument(None, "mode") == "a"
    path = call.get_argument(0, "path_or_buf", *PATH_KEYWORDS)
    # Without a path the serialised text is returned. A reader accepts it in place of a path.
    text = SymbolicString(object()) if path is None else None
    save_artifact(text or path, DataReference(data.widen_data() if is_appended else data), call)
    return text


@register_function("pickle cPickle _pickle joblib dill cloudpickle", "dump")
@register_function("torch", "save")
def _handle_write_object(call: LibraryCall) -> Value:
    save_artifact(call.get_argument(1, *PATH_KEYWORDS), call.get_argument(0, "obj", "value"), call)
    return None


@register_function("pickle", "dumps loads")
def _handle_serialization(call: LibraryCall) -> Value:
    value = call.get_argument(0)
    return (
        call.execution_context.create_unknown_reference(call.name, call.site)
        if value is UNKNOWN
        else snapshot_value(value, call)
    )
