"""Arithmetic and comparison, on constants, symbolic numbers, lists and data."""

import operator
from collections.abc import Callable, Hashable
from typing import Any

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.data import AbstractData, ContainerKind
from mllint.domain.events import Evaluation, LabelComparisonMark, LearnedStateKind, PredictionEvent
from mllint.domain.lineage import ColumnIdentity, FlagMark, RowNumberMark
from mllint.domain.linear_expressions import (
    LinearExpression,
    NumericValue,
    add_linear,
    create_nonlinear_symbol,
    get_sign,
    multiply_linear,
)
from mllint.domain.options import OPTION_TYPES
from mllint.domain.rows import RowOperation, RowOperationKind, RowSubkind
from mllint.domain.values import (
    MAX_CONTAINER_ITEMS,
    UNKNOWN,
    ColumnExclusion,
    DataReference,
    DictValue,
    ExternalName,
    HandlerResult,
    Namespace,
    SequenceValue,
    SymbolicString,
    Value,
    is_constant,
    to_equality_key,
)
from mllint.semantics.coercion import collect_data, to_column_names, to_data, to_numeric_value, wrap_data
from mllint.semantics.estimators.model_selection import combine_scores, compare_scores, holds_score
from mllint.semantics.python.strings import PathValue, concatenate_strings, format_string, join_path
from mllint.semantics.registry import DATA_METHOD_HANDLERS, register_data_method, register_function
from mllint.semantics.tabular.array_construction import create_constant_column
from mllint.semantics.tabular.column_expressions import ColumnExpression, combine_expressions
from mllint.semantics.tabular.column_selection import ColumnNameList, SymbolicColumnName
from mllint.semantics.tabular.concatenation import stack_rows
from mllint.semantics.tabular.elementwise import (
    combine_elementwise,
    derive_column,
    remove_marks,
    remove_statistic_marks,
)
from mllint.semantics.tabular.row_evidence import is_unknown_data
from mllint.semantics.tabular.row_selection import create_mask_operation, get_mask_operations

_MAX_CONSTANT = 10**15
_CONSTANT_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "is": operator.is_,
    "is not": operator.is_not,
}
_REFLECTED_COMPARISONS = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_METRIC_BY_OPERATOR = {"==": "accuracy", "!=": "error rate", "-": "error", "&": "count", "*": "overlap"}
_METHOD_OPERATORS = {
    "add": "+",
    "sub": "-",
    "subtract": "-",
    "mul": "*",
    "multiply": "*",
    "div": "/",
    "divide": "/",
    "truediv": "/",
    "true_divide": "/",
    "pow": "**",
    "power": "**",
    "dot": "@",
    "matmul": "@",
    "mod": "%",
    "eq": "==",
    "equal": "==",
    "ne": "!=",
    "not_equal": "!=",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
    "logical_and": "&",
    "logical_or": "|",
}


def apply_binary_operator(symbol: str, left: Value, right: Value, call: LibraryCall) -> Value:
    if isinstance(left, (int, float)) and isinstance(right, (int, float)):
        return _fold_numbers(symbol, left, right)
    if isinstance(left, ColumnExpression) or isinstance(right, ColumnExpression):
        return combine_expressions(
            [left, right],
            lambda values, inner_call: apply_binary_operator(symbol, values[0], values[1], inner_call),
        )
    if symbol == "/" and (isinstance(left, PathValue) or isinstance(right, (str, PathValue))):
        return join_path([left, right])
    if isinstance(left, (str, SymbolicString)) or isinstance(right, (str, SymbolicString)):
        text = _apply_string_operator(symbol, left, right)
        if text is not None:
            return text
    operand = left if isinstance(left, LibraryObject) else right
    if isinstance(operand, LibraryObject) and (overloaded := operand.apply_operator(symbol, left, right)):
        return overloaded
    if isinstance(left, SequenceValue) or isinstance(right, SequenceValue):
        sequence = _apply_sequence_operator(symbol, left, right, call)
        if sequence is not None:
            return sequence
    if isinstance(left, DictValue) and isinstance(right, DictValue):
        return DictValue({**left.entries, **right.entries}, left.is_open or right.is_open)
    if isinstance(left, LinearExpression) or isinstance(right, LinearExpression):
        operands = _to_scalar_operand(left, symbol), _to_scalar_operand(right, symbol)
        if operands[0] is not None and operands[1] is not None:
            return _apply_numeric_operator(symbol, operands[0], operands[1])
    parts = [data for value in (left, right) if (data := to_data(value, call))]
    if not parts:
        return UNKNOWN
    parts = _drop_scalar_operand(parts, is_unknown_data)
    are_lists = (isinstance(value, SequenceValue) or _is_list_data(value) for value in (left, right))
    if symbol == "+" and len(parts) == 2 and all(are_lists):
        return DataReference(stack_rows(parts, call).replace(container_kind=ContainerKind.LIST))
    result = _mark_label_comparison(symbol, parts, combine_elementwise(parts, call))
    if holds_score(left) or holds_score(right):
        result = combine_scores(symbol, left, right, result)
    if (symbol not in ("+", "-") or len(parts) > 1) and RowNumberMark in map(type, result.lineage.marks):
        result = remove_marks(result, lambda mark: isinstance(mark, RowNumberMark))
    if symbol in "&|" and len(parts) == 2 and result.rows:
        masks = get_mask_operations(parts[0], call), get_mask_operations(parts[1], call)
        combined_mask = create_mask_operation((symbol, masks), result, call)
        return DataReference(
            result.replace(
                mask_operations=(combined_mask, *masks[0], *masks[1]) if symbol == "&" else (combined_mask,)
            )
        )
    return DataReference(result.with_columns(result.columns.mix_columns()) if symbol == "@" else result)


PROBABLY_TRUE = SymbolicString("probably")  # a column that the code names is probably there


def apply_comparison(symbol: str, left: Value, right: Value, call: LibraryCall) -> Value:
    names = to_column_names(right) if isinstance(left, SymbolicColumnName) else None
    if names is not None and (symbol == "!=" or (symbol == "not in" and isinstance(right, SequenceValue))):
        return ColumnExclusion(frozenset(names))
    if symbol in ("in", "not in"):
        membership = _evaluate_membership(right, left, call)
        if isinstance(membership, bool):
            return membership is (symbol == "in")
        return UNKNOWN if membership is PROBABLY_TRUE and symbol != "in" else membership
    if is_constant(left) and is_constant(right):
        comparable = symbol not in _REFLECTED_COMPARISONS or (type(left) is type(right) and left is not None)
        numbers = isinstance(left, (int, float)) and isinstance(right, (int, float))
        return _CONSTANT_OPERATORS[symbol](left, right) if comparable or numbers else UNKNOWN
    if (
        symbol in ("==", "!=")
        and (names := to_column_names(left)) is not None
        and isinstance(right, SequenceValue)
    ):
        others = to_column_names(right)
        return (
            UNKNOWN
            if others is None or not all(map(is_constant, names + others))
            else _CONSTANT_OPERATORS[symbol](names, others)
        )
    if symbol in ("is", "is not") or left is None or right is None:
        is_known = (left is None or right is None) and _is_never_none(right if left is None else left)
        return symbol in ("is not", "!=") if is_known else UNKNOWN
    if isinstance(left, ColumnExpression) or isinstance(right, ColumnExpression):
        return combine_expressions(
            [left, right],
            lambda values, inner_call: apply_comparison(symbol, values[0], values[1], inner_call),
        )
    if not isinstance(left, DataReference) and isinstance(right, DataReference):
        symbol, left, right = _REFLECTED_COMPARISONS.get(symbol, symbol), right, left
    parts = [data for value in (left, right) if (data := to_data(value, call))]
    if not parts:
        return UNKNOWN
    parts = _drop_scalar_operand(parts, lambda data: data.container_kind is ContainerKind.UNKNOWN)
    result = remove_statistic_marks(
        combine_elementwise(parts, call, is_fill_or_scale=False), LearnedStateKind.COUNTS
    )
    if not result.rows:
        compare_scores(symbol, parts)
        return DataReference(result)
    if symbol in _REFLECTED_COMPARISONS:
        for prediction in parts[0].iter_marks(PredictionEvent):
            prediction.options |= {to_equality_key(right)}
    result = _mark_label_comparison(
        symbol, parts, derive_column(result, call) if result.columns.single_lineage else result
    )
    return DataReference(
        result.replace(mask_operations=(_create_comparison_filter(symbol, parts[0], right, call),))
    )


def apply_unary_operator(symbol: str, value: Value, call: LibraryCall) -> Value:
    if isinstance(value, ColumnExpression):
        return combine_expressions(
            [value], lambda values, inner_call: apply_unary_operator(symbol, values[0], inner_call)
        )
    if (
        symbol == "-"
        and (number := to_numeric_value(value)) is not None
        and _to_scalar_operand(value, "-") is not None
    ):
        return add_linear(0, number, -1)
    if not isinstance(value, DataReference):
        return value if symbol == "+" else UNKNOWN
    data = value.get_named_data()
    if symbol == "-" and holds_score(value):
        return DataReference(data.with_marks(FlagMark.UNKNOWN_DIRECTION))
    if symbol != "~" or not data.rows:
        return DataReference(data)
    complement = get_mask_operations(data, call)[0].get_complement()
    return DataReference(
        data.replace(
            mask_operations=(complement or create_mask_operation(("~", data.mask_operations), data, call),)
        )
    )


def get_truth_value(value: Value) -> bool | None:
    if type(value) in OPTION_TYPES:
        return True if value and isinstance(value, str) else None
    if is_constant(value):
        return bool(value)
    if isinstance(value, SequenceValue) and not value.is_open:
        return bool(value.items)
    return True if isinstance(value, LibraryObject) else None


@register_function("numpy torch", "isin in1d")
def _handle_isin_function(call: LibraryCall) -> HandlerResult:
    """Return the membership mask. A test of labels against predictions counts hits, as in recall at k."""
    parts = collect_data(call.args[:2], call)
    if not (data := to_data(call.get_argument(0, "element", "elements"), call)):
        return UNKNOWN
    mask = wrap_data(DATA_METHOD_HANDLERS["isin"](data, call.derive_call("isin", call.args[1:])))
    return _mark_label_comparison("*", parts, mask.data) if isinstance(mask, DataReference) else mask


@register_data_method(" ".join(_METHOD_OPERATORS))
def _handle_operator_method(data: AbstractData, call: LibraryCall) -> Value:
    symbol = _METHOD_OPERATORS[call.name]
    apply_operator = (
        apply_comparison if symbol in ("==", "!=", *_REFLECTED_COMPARISONS) else apply_binary_operator
    )
    return apply_operator(symbol, DataReference(data), call.get_argument(0, "other"), call)


def _drop_scalar_operand(
    parts: list[AbstractData], may_be_scalar: Callable[[AbstractData], bool]
) -> list[AbstractData]:
    """Return only the score in `parts` if the other operand is opaque, such as a stored best score."""
    if len(parts) != 2 or bool(parts[0].rows) == bool(parts[1].rows):
        return parts
    other, score = parts if parts[0].rows else parts[::-1]
    is_opaque = not other.lineage.marks and not other.role and may_be_scalar(other)
    return [score] if is_opaque and next(score.iter_marks(Evaluation), None) else parts


def _fold_numbers(symbol: str, left: float, right: float) -> Value:
    if max(abs(left), abs(right)) > _MAX_CONSTANT or (symbol in ("/", "//", "%") and not right):
        return UNKNOWN
    if symbol == "**":
        return left**right if 0 < left <= 1000 and abs(right) <= 64 else UNKNOWN
    return _CONSTANT_OPERATORS[symbol](left, right) if symbol in _CONSTANT_OPERATORS else UNKNOWN


def _to_scalar_operand(value: Value, symbol: str) -> NumericValue | None:
    """Return `value` as a number, or None for scores, statistics and data divided by a length."""
    if isinstance(value, DataReference) and not (
        is_unknown_data(value.data) and symbol in ("+", "-", "*", "//")
    ):
        return None
    return to_numeric_value(value)


def _apply_numeric_operator(symbol: str, left: NumericValue, right: NumericValue) -> NumericValue:
    if symbol in ("+", "-"):
        return add_linear(left, right, 1 if symbol == "+" else -1)
    if symbol == "*":
        return multiply_linear(left, right)
    if symbol in ("/", "//") and not isinstance(right, LinearExpression) and get_sign(right):
        return multiply_linear(left, 1 / right)
    return create_nonlinear_symbol(symbol, left, right)


def _apply_string_operator(symbol: str, left: Value, right: Value) -> Value:
    if symbol == "%" and isinstance(left, str):
        return format_string(
            left, right.items if isinstance(right, SequenceValue) else (right,), is_percent_style=True
        )
    if any(isinstance(value, DataReference) and _has_multiple_rows(value.data) for value in (left, right)):
        return None
    if symbol == "+":
        return concatenate_strings([left, right])
    return SymbolicString((symbol, to_equality_key(left), to_equality_key(right)))


def _is_list_data(value: Value) -> bool:
    return isinstance(value, DataReference) and value.data.container_kind is ContainerKind.LIST


def _has_multiple_rows(data: AbstractData) -> bool:
    return (
        bool(data.rows)
        and data.container_kind is not ContainerKind.UNKNOWN
        and not data.rows.is_single_sample
    )


def _apply_sequence_operator(symbol: str, left: Value, right: Value, call: LibraryCall) -> Value:
    if isinstance(left, SequenceValue) and isinstance(right, SequenceValue):
        is_open = left.is_open or right.is_open
        if symbol in "+|":
            items = left.items + right.items
            return SequenceValue(
                items[:MAX_CONTAINER_ITEMS],
                is_open or len(items) > MAX_CONTAINER_ITEMS,
                call.execution_context.loops,
            )
        removed = [item for item in right.items if is_constant(item)]
        if symbol == "-":
            return SequenceValue(
                tuple(item for item in left.items if not is_constant(item) or item not in removed), is_open
            )
        return SequenceValue(left.items, True)
    sequence, other = (left, right) if isinstance(left, SequenceValue) else (right, left)
    assert isinstance(sequence, SequenceValue)
    if symbol == "*" and len(sequence.items) == 1 and isinstance(sequence.items[0], (int, str)):
        if not isinstance(other, DataReference) or is_unknown_data(other.data):
            return DataReference(
                create_constant_column(other, sequence.items[0], call).replace(
                    container_kind=ContainerKind.LIST
                )
            )
    elif symbol == "*" and not isinstance(other, DataReference):
        is_short = isinstance(other, int) and other * len(sequence.items) <= MAX_CONTAINER_ITEMS
        return SequenceValue(
            sequence.items * (other if is_short and isinstance(other, int) else 1),
            sequence.is_open or not is_short,
            call.execution_context.loops,
        )
    if (
        symbol == "+"
        and isinstance(other, DataReference)
        and (is_unknown_data(other.data) or not other.data.rows)
    ):
        return SequenceValue((*sequence.items, other), True, call.execution_context.loops)
    return None


def _mark_label_comparison(symbol: str, parts: list[AbstractData], result: AbstractData) -> AbstractData:
    """Add a `LabelComparisonMark` to `result` if `parts` are predictions and labels."""
    if symbol not in _METRIC_BY_OPERATOR or len(parts) != 2:
        return result
    has_predictions = [next(part.iter_marks(PredictionEvent), None) is not None for part in parts]
    predicted, labels = parts if has_predictions[0] else parts[::-1]
    if has_predictions[0] == has_predictions[1] or not labels.rows:
        return result
    if symbol == "*" and next(result.iter_marks(LabelComparisonMark), None):
        return result  # a weighted comparison
    if (
        is_unknown_data(labels)
        and not labels.role
        and not labels.rows[0].origin.role
        and not labels.rows[0].operations
    ):
        return result
    return result.with_marks(LabelComparisonMark(predicted, labels, _METRIC_BY_OPERATOR[symbol]))


def _create_comparison_filter(
    symbol: str, column: AbstractData, bound: Value, call: LibraryCall
) -> RowOperation:
    """Return the row operation of the mask `column <symbol> bound`."""
    lineage = column.lineage
    key: Hashable = lineage.identity or ColumnIdentity(
        column.columns.source_table or lineage.dependencies, None
    )
    limit: Hashable = bound if isinstance(bound, str) else to_numeric_value(bound)
    if limit is None:
        limit = bound.data.columns if isinstance(bound, DataReference) else to_equality_key(bound)
    if symbol in ("==", "!="):
        kind, selector = RowOperationKind.VALUE_MATCH, (limit, symbol == "==")
        loops = () if is_constant(limit) else call.execution_context.loops
        return RowOperation(kind, key, selector, site=call.site, loops=loops, is_fold=bool(loops))
    is_random = FlagMark.NOISE in lineage.marks
    return RowOperation(
        RowOperationKind.RANGE,
        column.columns if is_random else key,
        (None, limit) if symbol in ("<", "<=") else (limit, None),
        site=call.site,
        is_random=is_random,
        is_fold=bool(call.execution_context.loops) and not is_constant(limit),
        subkind=RowSubkind.VALUE_RANGE,
        loops=call.execution_context.loops if is_random or not is_constant(limit) else (),
    )


def _evaluate_membership(container: Value, member: Value, call: LibraryCall) -> Value:
    if isinstance(container, str) and isinstance(member, str):
        return member in container
    if is_constant(member) and isinstance(container, (SequenceValue, DictValue)):
        members = container.items if isinstance(container, SequenceValue) else tuple(container.entries)
        if any(is_constant(item) and item == member for item in members):
            return True
        if not container.is_open and all(map(is_constant, members)):
            return False
    if isinstance(container, ColumnNameList) and isinstance(member, str):
        return False if member in container.excluded else PROBABLY_TRUE
    container_data = to_data(container, call) if isinstance(container, DataReference) else None
    return (
        DataReference(container_data)
        if container_data and not container_data.rows and not isinstance(member, DataReference)
        else UNKNOWN
    )


def _is_never_none(value: Value) -> bool:
    if isinstance(value, DataReference):
        return not is_unknown_data(value.data)
    return isinstance(
        value, (LibraryObject, SequenceValue, DictValue, Namespace, LinearExpression, ExternalName)
    )
