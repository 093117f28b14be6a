"""Lists, tuples, sets and dictionaries."""

from collections.abc import Iterable

from msgspec.structs import astuple

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.columns import ColumnMap
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import Evaluation, LearnedState
from mllint.domain.joins import get_union_members, join_all_values
from mllint.domain.linear_expressions import LinearExpression, find_induction_variable
from mllint.domain.options import OptionMapping, to_option
from mllint.domain.rows import RowOperation, RowOperationKind, RowSubkind
from mllint.domain.sites import LoopExecution
from mllint.domain.values import (
    MAX_CONTAINER_ITEMS,
    UNKNOWN,
    DataReference,
    DictValue,
    HandlerResult,
    OptionString,
    SequenceValue,
    SliceValue,
    Value,
    is_constant,
    to_equality_key,
)
from mllint.semantics.coercion import get_items, get_known_keywords, to_column_names, to_data
from mllint.semantics.estimators.model_selection import record_model_selection
from mllint.semantics.tabular.array_construction import create_constant_column
from mllint.semantics.tabular.column_selection import ColumnNameList
from mllint.semantics.tabular.indexing import get_data_item
from mllint.semantics.tabular.ordering import sort_sequence
from mllint.semantics.tabular.row_evidence import is_unknown_data
from mllint.semantics.tabular.row_selection import select_loop_row

_MAX_OPEN_SEQUENCE_ITEMS = 48


def create_sequence(items: Iterable[Value], is_open: bool, call: LibraryCall) -> SequenceValue:
    members = tuple(items)
    return SequenceValue(
        members[:MAX_CONTAINER_ITEMS],
        is_open or len(members) > MAX_CONTAINER_ITEMS,
        call.execution_context.loops,
    )


def get_sequence_item(sequence: SequenceValue, key: Value, call: LibraryCall) -> HandlerResult:
    items = sequence.items
    if sequence.sort_key_data and key in (0, -1):
        record_model_selection(sequence.sort_key_data, call, "`sorted`")
    if isinstance(sequence, ColumnNameList):
        return (
            sequence.representative_name
            if isinstance(key, (int, LinearExpression))
            else _select_column_names(key, call)
        )
    if (
        isinstance(key, int)
        and -len(items) <= key < len(items)
        and (not sequence.is_open or sequence.is_shape)
    ):
        return items[key]
    if (
        not sequence.is_open
        and isinstance(key, SliceValue)
        and all(b is None or isinstance(b, int) for b in astuple(key))
        and key.step != 0
    ):
        return create_sequence(items[slice(*astuple(key))], False, call)
    selector = key.data if isinstance(key, DataReference) else None
    if isinstance(key, SliceValue) or (selector and selector.rows and _is_multi_row_selector(selector)):
        data = to_data(sequence, call) if sequence.is_open else None
        return (
            get_data_item(DataReference(data), key, call)
            if data and data.rows
            else SequenceValue(items, is_open=True)
        )
    if (
        selector
        and next(selector.iter_marks(LearnedState), None)
        and all(isinstance(item, str) for item in items)
    ):
        return key
    element = join_all_values(items) if not sequence.is_shape else UNKNOWN
    for member in get_union_members(element) if call.execution_context.loops and not is_constant(key) else ():
        if isinstance(library_object := call.execution_context.get_library_base(member), LibraryObject):
            library_object.mark_as_per_iteration(call)
    if (
        isinstance(key, int)
        and isinstance(element, DataReference)
        and element.data.rows
        and not element.data.rows.is_single_sample
    ):
        # One of the pieces.
        return DataReference(
            element.data.with_row_operations(
                RowOperation(RowOperationKind.SUBSET, (sequence, key), site=call.site)
            )
        )
    return element


def _is_multi_row_selector(selector: AbstractData) -> bool:
    return not selector.rows.is_single_sample and (
        bool(selector.mask_operations) or selector.container_kind is ContainerKind.INDEX
    )


def _select_column_names(key: Value, call: LibraryCall) -> Value:
    """Return the column names that `key` selects, with the learned state of that ranking or mask."""
    selector = to_data(key, call)
    return (
        DataReference(selector) if selector and not selector.rows else SequenceValue((UNKNOWN,), is_open=True)
    )


def set_sequence_item(sequence: SequenceValue, key: Value, value: Value, call: LibraryCall) -> None:
    items = list(sequence.items)
    if isinstance(key, int) and not sequence.is_open and -len(items) <= key < len(items):
        items[key] = value
        call.execution_context.heap.set_field(sequence, "items", tuple(items))
    else:
        extend_sequence(sequence, (value,), True, call)


def extend_sequence(
    sequence: SequenceValue, new_items: tuple[Value, ...], is_open: bool, call: LibraryCall
) -> None:
    context = call.execution_context
    # A name that is appended under a condition on a statistic depends on that statistic.
    selector = next(
        (data for data in context.control_dependencies if next(data.iter_marks(LearnedState), None)), None
    )
    if selector and not any(
        isinstance(item, (DataReference, SequenceValue)) and to_data(item, call) for item in new_items
    ):
        new_items = (DataReference(selector),)
    if len(context.loops) == len(sequence.loops) + 1:
        new_items = tuple(
            DataReference(create_constant_column(None, item, call))
            if type(item) is int
            else _bind_to_loop_row(item, context.loops[-1])
            for item in new_items
        )
    if (
        len(context.loops) > len(sequence.loops)
        and (depth := context.loops[-1].branch_depth) is not None
        and len(context.branch_path) > depth
    ):
        # Only the iterations that take this arm append their rows.
        partition = RowOperation(
            RowOperationKind.PARTITION, *context.branch_path[-1], site=call.site, subkind=RowSubkind.BRANCH
        )
        new_items = tuple(
            DataReference(item.data.with_row_operations(partition))
            if isinstance(item, DataReference) and item.data.rows.is_single_sample
            else item
            for item in new_items
        )
    is_open = is_open or sequence.is_open or len(context.loops) > len(sequence.loops)
    items = sequence.items + new_items
    if len(items) > (
        MAX_CONTAINER_ITEMS if not is_open else max(len(sequence.items), _MAX_OPEN_SEQUENCE_ITEMS)
    ):
        items, is_open = sequence.items, True
    context.heap.set_field(sequence, "items", items)
    if is_open != sequence.is_open:
        context.heap.set_field(sequence, "is_open", True)


def _bind_to_loop_row(item: Value, loop: LoopExecution) -> Value:
    """Associate `item`, appended in a `loop` over rows, with the row of the current iteration."""
    iterated_data = loop.iterated_data
    if (
        isinstance(iterated_data, AbstractData)
        and iterated_data.container_kind is ContainerKind.INDEX
        and isinstance(item, LinearExpression)
        and find_induction_variable(item)
    ):
        return DataReference(select_loop_row(iterated_data, loop))
    if (
        not isinstance(iterated_data, AbstractData)
        or not iterated_data.rows
        or is_unknown_data(iterated_data)
        or not isinstance(item, DataReference)
    ):
        return item
    origins = item.data.rows.origins
    if (
        not origins
        or origins == iterated_data.rows.origins
        or not all(origin.is_assumed for origin in origins)
    ):
        return item
    return DataReference(
        select_loop_row(iterated_data, loop).widen_data().with_columns(ColumnMap.create_open(is_exact=False))
    )


def call_sequence_method(sequence: SequenceValue, call: LibraryCall) -> HandlerResult:
    name, first, heap = call.name, call.get_argument(0), call.execution_context.heap
    if name in ("append", "add", "insert", "appendleft"):
        extend_sequence(sequence, tuple(call.args[-1:]), False, call)
    elif name in ("extend", "update"):
        extend_sequence(
            sequence, get_items(first), not isinstance(first, SequenceValue) or first.is_open, call
        )
    elif name in ("remove", "discard") and isinstance(sequence, ColumnNameList):
        heap.set_field(sequence, "excluded", sequence.excluded | {to_equality_key(first)})
    elif name in ("remove", "discard"):
        heap.set_field(
            sequence, "items", tuple(item for item in sequence.items if not _is_same_item(item, first))
        )
        heap.set_field(sequence, "is_open", sequence.is_open or not is_constant(first))
    elif name == "sort":
        heap.set_field(sequence, "sort_key_data", to_data(sequence, call))
        sort_sequence(sequence, None, call)
    elif name in ("pop", "clear", "reverse"):
        popped = (
            get_sequence_item(sequence, call.get_argument(0, default=-1), call) if name == "pop" else None
        )
        heap.set_field(sequence, "is_open", True)
        return popped
    elif name in ("copy", "tolist", "to_list", "__deepcopy__", "unique", "astype"):
        return copy_sequence(sequence, call)
    elif name in ("drop", "difference"):
        return remove_sequence_items(sequence, first, call)
    elif name == "index" and (best := to_data(first, call)) and next(best.iter_marks(Evaluation), None):
        record_model_selection(best, call, "`index`")
    elif name not in ("index", "count") and (data := to_data(sequence, call)):
        return call.execution_context.invoke_method(
            DataReference(data), name, call.args, call.site, call.kwargs
        )
    return UNKNOWN


def copy_sequence(sequence: SequenceValue, call: LibraryCall) -> SequenceValue:
    return (
        ColumnNameList(sequence.source_columns, sequence.excluded)
        if isinstance(sequence, ColumnNameList)
        else create_sequence(sequence.items, sequence.is_open, call)
    )


def remove_sequence_items(sequence: SequenceValue, removed: Value, call: LibraryCall) -> Value:
    names = to_column_names(removed)
    if names is None:
        return SequenceValue((UNKNOWN,), is_open=True)
    if isinstance(sequence, ColumnNameList):
        return ColumnNameList(sequence.source_columns, sequence.excluded | set(names))
    return create_sequence((item for item in sequence.items if item not in names), sequence.is_open, call)


def _is_same_item(item: Value, other: Value) -> bool:
    return item is other or (is_constant(item) and item == other)


def _narrow_to_entry(value: Value, key: Value, is_nested: bool = False) -> Value:
    """Return the entry `key` of a dictionary in which `value` stands for the entries of all unknown keys."""
    if (
        isinstance(value, DictValue)
        and not is_nested
        and any(isinstance(item, DataReference) for item in value.entries.values())
    ):
        entries = {name: _narrow_to_entry(item, key, True) for name, item in value.entries.items()}
        return DictValue(entries, is_open=True)
    if not isinstance(value, DataReference) or not value.data.rows or value.inferred_model:
        return value
    # The result is not an alias of the entry, so in-place column changes are not tracked.
    data = value.data.with_row_operations(RowOperation(RowOperationKind.SUBSET, ("entry", key)))
    return DataReference(data.with_columns(data.columns.to_inexact()))


def get_dict_entry(dictionary: DictValue, key: Value, default: Value = UNKNOWN) -> Value:
    if type(dictionary) is OptionMapping:
        default = to_option(default)
    elif type(key) is OptionString and not isinstance(dictionary.entries.get(key), (str, DictValue)):
        return join_all_values(dictionary.entries.values())  # the option selects a model or a function
    equality_key = to_equality_key(key)
    if equality_key in dictionary.entries:
        return dictionary.entries[equality_key]
    if is_constant(key):
        others = [value for name, value in dictionary.entries.items() if not is_constant(name)]
        if others:
            return _narrow_to_entry(join_all_values(others), key)
        return UNKNOWN if dictionary.is_open else default
    return join_all_values(dictionary.entries.values())


def set_dict_entry(dictionary: DictValue, key: Value, value: Value, call: LibraryCall) -> None:
    heap = call.execution_context.heap
    if len(dictionary.entries) < MAX_CONTAINER_ITEMS:
        heap.set_field(dictionary, "entries", {**dictionary.entries, to_equality_key(key): value})
    if not is_constant(key) or len(dictionary.entries) >= MAX_CONTAINER_ITEMS:
        heap.set_field(dictionary, "is_open", True)


def call_dict_method(dictionary: DictValue, call: LibraryCall) -> Value:
    name, first, known_entries = call.name, call.get_argument(0), dictionary.entries
    if name in ("keys", "values"):
        return create_sequence(
            known_entries if name == "keys" else known_entries.values(), dictionary.is_open, call
        )
    if name == "items":
        return create_sequence(
            (SequenceValue(pair) for pair in known_entries.items()), dictionary.is_open, call
        )
    if name in ("get", "pop", "setdefault"):
        value = get_dict_entry(dictionary, first, call.get_argument(1))
        if name == "setdefault":
            value = call.get_argument(1) if value is UNKNOWN else value
            set_dict_entry(dictionary, first, value, call)
        return value
    if name == "update":
        added = first.entries if isinstance(first, DictValue) else {}
        call.execution_context.heap.set_field(
            dictionary, "entries", {**known_entries, **added, **get_known_keywords(call)}
        )
        call.execution_context.heap.set_field(
            dictionary, "is_open", dictionary.is_open or (bool(call.args) and not added)
        )
    if name in ("copy", "__deepcopy__", "item"):
        return DictValue(known_entries, dictionary.is_open)
    if name in (
        "map",
        "filter",
        "remove_columns",
        "rename_column",
        "with_format",
        "shuffle",
    ):  # a DatasetDict
        context = call.execution_context
        return DictValue(
            {
                key: context.invoke_method(part, name, call.args, call.site, call.kwargs)
                for key, part in known_entries.items()
            }
        )
    return UNKNOWN
