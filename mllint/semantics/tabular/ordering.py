"""Sorting, shuffling and sampling rows."""

from collections.abc import Callable

from mllint.domain.calls import LibraryCall
from mllint.domain.data import AbstractData, ContainerKind, TimeEvidence
from mllint.domain.lineage import FlagMark
from mllint.domain.order import ORIGINAL_ORDER, RowOrder
from mllint.domain.rows import RowOperation, RowOperationKind, RowSubkind
from mllint.domain.values import (
    DataReference,
    HandlerResult,
    SequenceValue,
    Value,
    is_constant,
    to_equality_key,
)
from mllint.semantics.coercion import get_items, to_column_names
from mllint.semantics.registry import register_data_method, register_function
from mllint.semantics.tabular.column_expressions import ColumnExpression, resolve_column
from mllint.semantics.tabular.column_selection import select_columns
from mllint.semantics.tabular.elementwise import write_in_place
from mllint.semantics.tabular.row_evidence import is_unknown_data
from mllint.semantics.tabular.row_selection import take_row_subset
from mllint.semantics.tabular.time_series import is_time_column, with_time_order


def sort_rows(
    data: AbstractData, keys: list[AbstractData], call: LibraryCall, descending: bool = False
) -> AbstractData:
    if not data.rows:
        return data
    if any(is_time_column(key, call) for key in keys):
        return with_time_order(data, call, TimeEvidence.SORTED, descending)
    if not keys or (keys[0].columns.single_lineage is None and keys[0].container_kind is ContainerKind.TABLE):
        return data.replace(order=RowOrder(object()))
    lineage, name = keys[0].lineage, keys[0].column_name
    if FlagMark.NOISE in lineage.marks:
        return shuffle_rows(data, call, call.execution_context.draw_random_token(None))
    if name is not None and not isinstance(name, (str, int)):
        return data.replace(order=RowOrder(object()))
    key = frozenset({lineage.identity or keys[0].columns.source_table})
    label = name if isinstance(name, str) else keys[0].name
    return data.replace(
        order=RowOrder(
            (key, descending), call.site, sort_key=key, sort_key_name=label, is_descending=descending
        )
    )


def shuffle_rows(
    data: AbstractData, call: LibraryCall, draw: tuple[object, bool], is_reshuffled: bool = False
) -> AbstractData:
    token, is_seeded = draw
    return data.replace(
        order=RowOrder(
            call.execution_context.intern_token(token, data.order.token),
            call.site,
            True,
            is_seeded,
            is_reshuffled,
        )
    )


@register_data_method("sort_values sort orderBy sort_by")
def _handle_sort_values(data: AbstractData, call: LibraryCall) -> HandlerResult:
    by = call.get_argument(0, "by")
    if not data.rows:
        ranked = (
            select_columns(data, by, call)
            if isinstance(by, str) and not data.columns.single_lineage
            else data
        )
        return ranked.with_marks(FlagMark.RANKED)
    if call.get_argument(None, "axis", "dim") in (1, "columns"):
        return data.with_columns(data.columns.mix_columns())
    return sort_by_arguments(data, call)


def sort_by_arguments(data: AbstractData, call: LibraryCall) -> AbstractData:
    """Sort `data` by the keys of `call`. The direction is that of the time key, or else of the first key."""
    further_keys = [key for key in call.args[1:] if isinstance(key, (str, ColumnExpression))]
    by = call.get_argument(0, "by")
    keys = [*get_items(by), *further_keys] if by is not None else [DataReference(data)]
    columns = {index: column for index, key in enumerate(keys) if (column := resolve_column(key, data, call))}
    key_index = next((index for index, column in columns.items() if is_time_column(column, call)), 0)

    def get_flag(*keywords: str) -> Value:
        flags = get_items(call.get_argument(None, *keywords))
        return flags[min(key_index, len(flags) - 1)] if flags else None

    key = keys[key_index] if keys else None
    is_descending = (
        get_flag("ascending") == 0
        or get_flag("descending", "reverse") == 1
        or (isinstance(key, ColumnExpression) and key.is_descending)
    )
    return sort_rows(data, list(columns.values()), call, is_descending)


@register_data_method("argsort")
def _handle_argsort(data: AbstractData, call: LibraryCall) -> HandlerResult:
    return sort_rows(data, [data], call).replace(container_kind=ContainerKind.INDEX) if data.rows else data


@register_data_method("sort_index")
def _handle_sort_index(data: AbstractData, call: LibraryCall) -> HandlerResult:
    if data.time_series_evidence:
        return with_time_order(
            data,
            call,
            data.time_series_evidence.evidence,
            call.get_boolean_argument("ascending", True) is False,
        )
    return data.replace(order=ORIGINAL_ORDER) if data.order.is_sorted else data


@register_data_method("set_index")
def handle_set_index(data: AbstractData, call: LibraryCall) -> HandlerResult:
    keys = call.get_argument(0, "keys")
    indexed = data.replace(has_explicit_index=True)
    if not data.rows:
        return data
    columns = [resolve_column(key, data, call) for key in get_items(keys)]
    if any(column and is_time_column(column, call) for column in columns) and not data.order.is_shuffled:
        indexed = with_time_order(indexed, call, TimeEvidence.TIME_INDEX, data.order.is_descending)
    names = to_column_names(keys)
    if names is None:
        is_column = isinstance(keys, DataReference) and not is_unknown_data(keys.data)
        return indexed if is_column else indexed.with_columns(data.columns.to_inexact())
    return (
        indexed.with_columns(data.columns.drop_columns(names))
        if call.get_boolean_argument("drop", True)
        else indexed
    )


def sample_rows(
    data: AbstractData, call: LibraryCall, replace: bool | None, size: Value, fraction: Value, seed: Value
) -> AbstractData:
    if not data.rows or replace is None:
        return data.widen_data() if data.rows else data
    has_own_generator = (
        "fraction" in call.kwargs and seed is None
    )  # the NumPy seed affects neither Polars nor Spark
    draw = (object(), False) if has_own_generator else call.execution_context.draw_random_token(seed)
    if replace:
        oversampling = RowOperation(
            RowOperationKind.OVERSAMPLED,
            call.site,
            site=call.site,
            description=f"`{call.name}` draws rows with replacement",
        )
        return shuffle_rows(data.with_row_operations(oversampling), call, draw)
    if fraction == 1 or size == data.rows.row_count or (size is None and fraction is None):
        return shuffle_rows(data, call, draw)
    operation = RowOperation(
        RowOperationKind.PARTITION,
        call.execution_context.intern_token(
            draw[0], to_equality_key(size), to_equality_key(fraction), data.rows, data.order.token
        ),
        0,
        site=call.site,
        is_random=True,
        order=shuffle_rows(data, call, draw).order,
        subkind=RowSubkind.SAMPLE_COUNT if fraction is None else RowSubkind.SAMPLE_FRACTION,
        loops=() if isinstance(seed, int) else call.execution_context.loops,
    )
    return shuffle_rows(take_row_subset(data, operation), call, draw)


@register_data_method("sample")
def _handle_sample(data: AbstractData, call: LibraryCall) -> HandlerResult:
    first_argument = call.get_argument(0, "n")
    is_spark = isinstance(first_argument, bool) or "withReplacement" in call.kwargs
    replace = call.get_argument(
        0 if is_spark else 2, "replace", "with_replacement", "withReplacement", default=False
    )
    fraction = call.get_argument(1, "frac", "fraction")
    if (
        "fraction" in call.kwargs
        and fraction == 1
        and not replace
        and not call.get_boolean_argument("shuffle", False)
    ):
        return data  # Polars preserves the order unless `shuffle=True`
    size = None if is_spark else (1 if first_argument is None and fraction is None else first_argument)
    seed = call.get_argument(None, "random_state", "seed")
    return sample_rows(data, call, bool(replace) if is_constant(replace) else None, size, fraction, seed)


@register_function("numpy random", "shuffle")
def _handle_shuffle_in_place(call: LibraryCall) -> Value:
    target = call.get_argument(0, "x")
    draw = call.execution_context.draw_random_token(None if call.name == "shuffle" else 0)
    if isinstance(target, DataReference):
        write_in_place(target, shuffle_rows(target.data, call, draw), call)
    elif isinstance(target, SequenceValue):
        _reorder_sequence(target, lambda data: shuffle_rows(data, call, draw), call)
    return None


def sort_sequence(sequence: SequenceValue, key: AbstractData | None, call: LibraryCall) -> None:
    _reorder_sequence(sequence, lambda data: sort_rows(data, [key] if key and key.rows else [], call), call)


def _reorder_sequence(
    sequence: SequenceValue, reorder_rows: Callable[[AbstractData], AbstractData], call: LibraryCall
) -> None:
    """Apply `reorder_rows` to the samples in `sequence`, or to each field of its tuples."""

    def reorder_item(item: Value, depth: int) -> Value:
        if isinstance(item, SequenceValue) and not depth:
            return SequenceValue(
                tuple(reorder_item(member, 1) for member in item.items), item.is_open, item.loops
            )
        return (
            DataReference(reorder_rows(item.data))
            if isinstance(item, DataReference) and item.data.rows
            else item
        )

    call.execution_context.heap.set_field(
        sequence, "items", tuple(reorder_item(item, 0) for item in sequence.items)
    )
    call.execution_context.heap.set_field(sequence, "is_open", True)


@register_data_method("shuffle")
def _handle_shuffle_method(data: AbstractData, call: LibraryCall) -> HandlerResult:
    """Shuffle `data`. tf.data, which is identified by its buffer size, reshuffles on each iteration."""
    has_buffer = bool(call.args) or "buffer_size" in call.kwargs
    # The first parameter of a Hugging Face dataset's `shuffle` is the seed.
    is_hugging_face = any(origin.is_hugging_face for origin in data.rows.origins)
    is_stream = has_buffer and data.container_kind is not ContainerKind.TABLE and not is_hugging_face
    seed = call.get_argument(1 if is_stream else 0, "seed")
    is_reshuffled = (
        is_stream and call.get_boolean_argument("reshuffle_each_iteration", True, position=2) is True
    )
    return shuffle_rows(data, call, call.execution_context.draw_random_token(seed), is_reshuffled)


@register_data_method("repeat tile repeat_interleave")
def _handle_repeat(data: AbstractData, call: LibraryCall) -> HandlerResult:
    if not data.rows or not _repeats_first_axis(data, call) or data.rows.is_single_sample:
        return data
    return data.with_row_operations(
        RowOperation(
            RowOperationKind.OVERSAMPLED, call.site, site=call.site, description=f"`{call.name}` copies rows"
        )
    )


def _repeats_first_axis(data: AbstractData, call: LibraryCall) -> bool:
    if call.name != "tile":
        axis = call.get_argument(1, "axis", "dim")
        return axis == 0 or (
            axis is None and data.container_kind in (ContainerKind.INDEX, ContainerKind.TABLE)
        )
    counts = get_items(call.get_argument(0, "reps"))
    if len(counts) == 2:
        return counts[0] != 1 and (counts[1] == 1 or data.container_kind is ContainerKind.TABLE)
    # A single count repeats the last axis, which is the first axis only for a vector.
    is_vector = data.container_kind is ContainerKind.INDEX or (
        data.container_kind is ContainerKind.TABLE and data.columns.single_lineage is not None
    )
    return len(counts) == 1 and is_vector


@register_function(
    "numpy random torch tensorflow keras lightning pytorch_lightning transformers",
    "seed manual_seed set_seed set_random_seed seed_everything",
)
def _handle_seed(call: LibraryCall) -> Value:
    call.execution_context.set_global_seed(to_equality_key(call.get_argument(0, "seed")))
    return None
