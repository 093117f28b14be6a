"""Python's built-in functions, and library functions that behave like one of them."""

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import Evaluation, ModelSelection
from mllint.domain.lineage import FlagMark
from mllint.domain.linear_expressions import LinearExpression, create_symbol, find_induction_variable
from mllint.domain.order import RowOrder
from mllint.domain.sites import LoopExecution
from mllint.domain.values import (
    UNKNOWN,
    DataReference,
    DictValue,
    ExternalName,
    HandlerResult,
    Namespace,
    SequenceValue,
    Value,
    is_constant,
    to_equality_key,
)
from mllint.semantics.coercion import collect_data, get_items, get_known_keywords, to_data
from mllint.semantics.estimators.model_selection import select_extreme
from mllint.semantics.python.containers import copy_sequence, create_sequence
from mllint.semantics.python.iteration import RangeValue, ZipValue, get_known_items, get_loop_element
from mllint.semantics.python.strings import concatenate_strings
from mllint.semantics.registry import register_function
from mllint.semantics.tabular.aggregation import handle_reduction
from mllint.semantics.tabular.array_construction import create_row_indices
from mllint.semantics.tabular.elementwise import combine_elementwise
from mllint.semantics.tabular.ordering import sort_sequence
from mllint.semantics.tabular.row_evidence import is_unknown_data
from mllint.semantics.tabular.row_positions import get_counted_rows


@register_function("builtins", "len")
def _handle_len(call: LibraryCall) -> Value:
    value = call.get_argument(0)
    if isinstance(value, (SequenceValue, DictValue)) and not value.is_open:
        return len(value.items if isinstance(value, SequenceValue) else value.entries)
    data = to_data(value, call)
    return data.rows.row_count if data and data.rows else create_symbol(object())


@register_function("builtins", "int float round abs")
@register_function("math", "floor ceil sqrt log exp fabs")
def _handle_numeric_function(call: LibraryCall) -> Value:
    value = call.get_argument(0)
    if isinstance(value, (int, float)):
        is_int_conversion = call.name == "int" and abs(value) < 10**15
        return int(value) if is_int_conversion else value if call.name == "float" else UNKNOWN
    return value if isinstance(value, (LinearExpression, DataReference)) else UNKNOWN


@register_function("builtins", "str")
def _handle_str(call: LibraryCall) -> Value:
    value = call.get_argument(0)
    return value if isinstance(value, DataReference) and value.data.rows else concatenate_strings([value])


@register_function("builtins", "range xrange")
@register_function("tqdm", "trange")
def _handle_range(call: LibraryCall) -> Value:
    start, stop, step = (
        (0, call.get_argument(0), 1)
        if len(call.args) < 2
        else (*call.args[:2], call.get_argument(2, default=1))
    )
    range_value = RangeValue(start, stop, step)
    if start == 0 and step == 1 and get_counted_rows(stop):
        range_value.row_indices = create_row_indices(stop, call)
    return range_value


@register_function("builtins", "enumerate")
def _handle_enumerate(call: LibraryCall) -> Value:
    start = call.get_argument(1, "start", default=0)
    return ZipValue(call.args[:1], start if isinstance(start, int) else 0)


@register_function("builtins", "zip")
def _handle_zip(call: LibraryCall) -> Value:
    sole_argument = call.args[0] if len(call.args) == 1 else None
    element = (
        get_loop_element(sole_argument, LoopExecution(), call)
        if isinstance(sole_argument, (ZipValue, SequenceValue)) and get_known_items(sole_argument) is None
        else None
    )
    if isinstance(element, SequenceValue) and not element.is_open:  # `zip(*pairs)`
        return SequenceValue(tuple(create_sequence([member], True, call) for member in element.items))
    return ZipValue(call.args)


@register_function("builtins", "list tuple set frozenset reversed")
@register_function("collections", "deque")
def _handle_sequence_constructor(call: LibraryCall) -> HandlerResult:
    value = call.get_argument(0)
    if value is None:
        return create_sequence((), False, call)
    if isinstance(value, SequenceValue) and call.name != "reversed":
        return copy_sequence(value, call)
    known_items = get_known_items(value)
    if known_items is not None:
        return create_sequence(known_items[::-1] if call.name == "reversed" else known_items, False, call)
    if isinstance(value, ZipValue):
        return create_sequence([get_loop_element(value, LoopExecution(), call)], True, call)
    data = to_data(value, call) if isinstance(value, (DataReference, RangeValue)) else None
    if data is None:
        return create_sequence(value.entries, True, call) if isinstance(value, DictValue) else value
    if data.container_kind is ContainerKind.TABLE and not data.columns.single_lineage:
        return call.execution_context.invoke_method(value, "keys", (), call.site)
    return (
        data
        if data.container_kind in (ContainerKind.INDEX, ContainerKind.UNKNOWN) or not data.rows
        else data.replace(container_kind=ContainerKind.LIST)
    )


@register_function("builtins", "iter")
@register_function("tqdm", "tqdm tqdm_notebook")
def _handle_iter(call: LibraryCall) -> Value:
    return call.get_argument(0, "iterable", default=UNKNOWN)


@register_function("builtins", "next")
def _handle_next(call: LibraryCall) -> Value:
    return get_loop_element(call.get_argument(0), LoopExecution(), call)


@register_function("builtins", "dict")
@register_function("collections", "OrderedDict defaultdict")
def _handle_dict(call: LibraryCall) -> Value:
    argument = call.get_argument(0)
    if isinstance(argument, DataReference):
        return argument
    pairs = get_known_items(argument) if isinstance(argument, (SequenceValue, ZipValue)) else None
    entries: dict[Value, Value] = dict(argument.entries) if isinstance(argument, DictValue) else {}
    for pair in pairs or (
        [get_loop_element(argument, LoopExecution(), call)]
        if isinstance(argument, (SequenceValue, ZipValue))
        else []
    ):
        if isinstance(pair, SequenceValue) and len(pair.items) == 2:
            entries[to_equality_key(pair.items[0])] = pair.items[1]
    is_open = argument.is_open if isinstance(argument, DictValue) else argument is not None and pairs is None
    return DictValue({**entries, **get_known_keywords(call)}, is_open)


@register_function("builtins", "map")
def _handle_map(call: LibraryCall) -> Value:
    return call.execution_context.map_items(call.get_argument(0), call.get_argument(1), call.site)


@register_function("builtins", "max min sorted")
def _handle_min_max_sorted(call: LibraryCall) -> HandlerResult:
    candidates = call.args[0] if len(call.args) == 1 else SequenceValue(tuple(call.args))
    key = call.get_argument(None, "key")
    key_values = (
        call.execution_context.map_items(key, candidates, call.site)
        if isinstance(key, Namespace)
        else candidates
    )
    if isinstance(candidates, DictValue) and key is not None and not isinstance(key, Namespace):
        key_values = SequenceValue(tuple(candidates.entries.values()), candidates.is_open)
    scores = to_data(key_values, call)
    is_clamp = len(call.args) > 1 and any(is_constant(value) for value in call.args)
    if scores and call.name != "sorted" and not is_clamp and next(scores.iter_marks(Evaluation), None):
        # Among tuples or keys, the result is the candidate itself, and not only its score.
        is_candidate = key is not None or any(
            isinstance(item, SequenceValue) for item in get_items(candidates)
        )
        scores = select_extreme(scores, call, has_key=key is not None)
        for selection in scores.iter_marks(ModelSelection) if is_candidate else ():
            selection.is_confirmed = True
    if call.name == "sorted":
        return _create_sorted_copy(candidates, scores, call)
    if key is not None:
        return get_loop_element(candidates, LoopExecution(), call)
    if call.name == "min" and len(call.args) == 2:
        # The stop of the last batch is clamped to the row count, as a slice does anyway.
        for stop, limit in (call.args, call.args[::-1]):
            if (
                isinstance(stop, LinearExpression)
                and find_induction_variable(stop)
                and get_counted_rows(limit)
            ):
                return stop
    if len(call.args) > 1:
        parts = [data for data in collect_data(call.args, call) if not is_unknown_data(data)]
        selections = scores.iter_marks(ModelSelection) if scores else ()
        return combine_elementwise(parts, call).with_marks(*selections) if parts else create_symbol(object())
    return (
        handle_reduction(scores, call.derive_call(call.name, (), {}))
        if scores and scores.rows
        else scores or UNKNOWN
    )


def _create_sorted_copy(value: Value, key_values: AbstractData | None, call: LibraryCall) -> HandlerResult:
    if isinstance(value, DataReference):
        data = value.get_named_data()
        return data.replace(order=RowOrder(object())) if data.rows else data.with_marks(FlagMark.RANKED)
    if (
        isinstance(value, SequenceValue)
        and not value.is_open
        and all(isinstance(item, str) for item in value.items)
    ):
        return create_sequence(sorted(map(str, value.items)), False, call)
    result = create_sequence([get_loop_element(value, LoopExecution(), call)], True, call)
    sort_sequence(result, key_values if call.kwargs.get("key") else None, call)
    result.sort_key_data = key_values
    return result


@register_function("builtins", "sum")
@register_function("statistics", "mean median mode stdev pstdev fmean")
def _handle_builtin_reduction(call: LibraryCall) -> HandlerResult:
    terms = call.get_argument(0)
    first = (
        terms.items[0] if call.name == "sum" and isinstance(terms, SequenceValue) and terms.items else None
    )
    if isinstance(first, LibraryObject) and (total := first.apply_operator("+", call.get_argument(1), terms)):
        return total  # the overload adds each item of a sequence operand
    data = to_data(call.get_argument(0), call)
    return handle_reduction(data, call.derive_call(call.name, (), {})) if data else create_symbol(object())


@register_function("builtins", "getattr")
def _handle_getattr(call: LibraryCall) -> Value:
    name = call.get_argument(1)
    owner = call.get_argument(0)
    if isinstance(owner, Namespace) and isinstance(name, str):
        return call.execution_context.get_member_by_name(owner, name) if owner.has_member(name) else UNKNOWN
    if isinstance(owner, ExternalName) and isinstance(name, str) and len(call.args) == 2:
        return call.execution_context.get_member_by_name(owner, name)
    return UNKNOWN


@register_function("builtins", "hasattr")
def _handle_hasattr(call: LibraryCall) -> Value:
    owner, name = call.get_argument(0), call.get_argument(1)
    is_readable = (
        isinstance(owner, Namespace)
        and isinstance(name, str)
        and call.execution_context.get_library_base(owner) is owner
    )
    return (
        owner.has_member(name)
        if is_readable and isinstance(owner, Namespace) and isinstance(name, str)
        else UNKNOWN
    )


@register_function("builtins", "setattr")
def _handle_setattr(call: LibraryCall) -> Value:
    owner, name = call.get_argument(0), call.get_argument(1)
    if isinstance(owner, Namespace) and isinstance(name, str):
        call.execution_context.heap.bind_name(owner, name, call.get_argument(2))
    return None
