"""Evaluates expressions other than calls and comprehensions."""

from functools import partial

from mllint.domain.calls import LibraryCall, LibraryObject
from mllint.domain.events import ScoreComparison
from mllint.domain.joins import join_values
from mllint.domain.name_heuristics import infer_role
from mllint.domain.options import OPTION_TYPES
from mllint.domain.sites import Site
from mllint.domain.values import (
    MAX_CONTAINER_ITEMS,
    UNKNOWN,
    ColumnExclusion,
    DataReference,
    DictValue,
    ExternalName,
    LazyImport,
    Namespace,
    SequenceValue,
    SliceValue,
    UnionValue,
    Value,
    to_equality_key,
)
from mllint.interpreter.class_comparisons import is_different_class
from mllint.interpreter.objects import MISSING, UserClass, UserFunction, UserInstance
from mllint.interpreter.state import EXPRESSION_HANDLERS, InterpreterState, register_node_handler
from mllint.interpreter.syntax_queries import find_identifiers, get_display_name
from mllint.semantics import dispatch
from mllint.semantics.estimators.model_selection import holds_score
from mllint.semantics.python.operators import (
    apply_binary_operator,
    apply_comparison,
    apply_unary_operator,
    get_truth_value,
)
from mllint.semantics.python.strings import concatenate_strings
from mllint.semantics.tabular.indexing import MultiAxisKey
from mllint.syntax import nodes as cst
from mllint.syntax.node_types import OPERATOR_SYMBOLS

register_expression = partial(register_node_handler, EXPRESSION_HANDLERS)

_KEYWORD_CONSTANTS = {"None": None, "True": True, "False": False}
_NAMEABLE_TYPES = (DataReference, LibraryObject, SequenceValue, UserInstance)


@register_expression(cst.Name)
def _evaluate_name(state: InterpreterState, node: cst.Name) -> Value:
    name = node.value
    value = state.frame.scope.names.get(name, MISSING)
    if value is MISSING:
        if name in _KEYWORD_CONSTANTS:
            return _KEYWORD_CONSTANTS[name]
        scope = state.frame.scope.find_defining_scope(name)
        value = scope.names[name] if scope else _resolve_unbound_name(state, node)
    if type(value) is LazyImport:
        value = value.resolve_value()
    if type(value) is not ExternalName and isinstance(value, _NAMEABLE_TYPES):
        value.name = name
    return value


def _resolve_unbound_name(state: InterpreterState, node: cst.Name) -> Value:
    name, module = node.value, state.frame.scope.module
    value = dispatch.infer_unbound_name(name, module.star_imports)
    if value is None:
        value = create_placeholder(state, name, module, state.create_site(node))
    module.names[name] = value
    return value


def create_placeholder(state: InterpreterState, name: str, owner: object, site: Site) -> DataReference:
    """Return unknown data for the external input `name`. Names with the same `owner` and role share rows."""
    role = infer_role(name)
    data = state.create_data(name, site)
    if role:
        data = data.replace(rows=state.create_data(name, site, role=role, key=(owner, role)).rows, role=role)
    return DataReference(data)


@register_expression(cst.Attribute)
def _evaluate_attribute(state: InterpreterState, node: cst.Attribute) -> Value:
    owner = state.evaluate_expression(node.value)
    if type(owner) is ExternalName:
        return dispatch.to_external_name(f"{owner.qualified_name}.{node.attr.value}")
    value = state.get_member(owner, node.attr.value, node)
    if isinstance(owner, Namespace) and isinstance(value, _NAMEABLE_TYPES):
        value.name = get_display_name(node)
    return value


@register_expression(cst.Subscript)
def _evaluate_subscript(state: InterpreterState, node: cst.Subscript) -> Value:
    owner, key = state.evaluate_expression(node.value), evaluate_subscript_key(state, node)
    call = state.create_implicit_call()
    if type(owner) is UnionValue:
        return state.map_alternatives(owner.members, lambda member: dispatch.get_subscript(member, key, call))
    if isinstance(owner, UserInstance) and owner.has_member("__getitem__"):
        return state.invoke_method(owner, "__getitem__", [key], state.create_site(node))
    return dispatch.get_subscript(owner, key, call)


def evaluate_subscript_key(state: InterpreterState, node: cst.Subscript) -> Value:
    keys: list[Value] = []
    for element in node.slice:
        index = element.slice
        if type(index) is cst.Slice:
            lower, upper, step, evaluate = index.lower, index.upper, index.step, state.evaluate_expression
            keys.append(
                SliceValue(
                    evaluate(lower) if lower else None,
                    evaluate(upper) if upper else None,
                    evaluate(step) if step else None,
                )
            )
        elif type(index) is cst.Index:
            keys.append(
                SliceValue() if type(index.value) is cst.Ellipsis else state.evaluate_expression(index.value)
            )
    return keys[0] if len(keys) == 1 else MultiAxisKey(tuple(keys))


@register_expression(cst.SimpleString)
def _evaluate_string(state: InterpreterState, node: cst.SimpleString) -> Value:
    text = node.value
    if text[0] in "'\"" and text[1] != text[0] and "\\" not in text:
        return text[1:-1]
    quoted = text.lstrip("rRbBuU")
    quote_length = 3 if quoted.startswith(("'''", '"""')) else 1
    raw = quoted[quote_length:-quote_length]
    # Only escaped backslashes are decoded, for paths. Other strings are only compared for equality.
    return raw if "r" in text[: -len(quoted)].lower() else raw.replace("\\\\", "\\")


@register_expression(cst.Integer)
def _evaluate_integer(state: InterpreterState, node: cst.Integer) -> Value:
    text = node.value
    return int(text, 0) if len(text) < 20 and text[:2] != "00" else UNKNOWN


@register_expression(cst.Float)
def _evaluate_float(state: InterpreterState, node: cst.Float) -> Value:
    number = float(node.value)
    return number if number < 1e15 else UNKNOWN


@register_expression(cst.ConcatenatedString)
def _evaluate_concatenated_string(state: InterpreterState, node: cst.ConcatenatedString) -> Value:
    return concatenate_strings([state.evaluate_expression(node.left), state.evaluate_expression(node.right)])


@register_expression(cst.FormattedString)
def _evaluate_formatted_string(state: InterpreterState, node: cst.FormattedString) -> Value:
    parts: list[Value] = []
    for part in node.parts:
        if type(part) is cst.FormattedStringText:
            parts.append(part.value)
        elif type(part) is cst.FormattedStringExpression:
            value = state.evaluate_expression(part.expression)
            parts += [value, UNKNOWN] if part.format_spec else [value]
    return concatenate_strings(parts)


@register_expression(cst.List, cst.Tuple, cst.Set)
def _evaluate_sequence(state: InterpreterState, node: cst.List | cst.Tuple | cst.Set) -> Value:
    items: list[Value] = []
    is_open = len(node.elements) > MAX_CONTAINER_ITEMS
    for element in node.elements[:MAX_CONTAINER_ITEMS]:
        value = state.evaluate_expression(element.value)
        if type(element) is not cst.StarredElement:
            items.append(value)
        elif isinstance(value, SequenceValue):
            items += value.items
            is_open |= value.is_open
        else:
            items.append(value)
            is_open = True
    return SequenceValue(
        tuple(items[:MAX_CONTAINER_ITEMS]), is_open or len(items) > MAX_CONTAINER_ITEMS, state.frame.loops
    )


@register_expression(cst.Dict)
def _evaluate_dict(state: InterpreterState, node: cst.Dict) -> Value:
    entries: dict[Value, Value] = {}
    is_open = len(node.elements) > MAX_CONTAINER_ITEMS
    for element in node.elements[:MAX_CONTAINER_ITEMS]:
        if type(element) is cst.DictElement:
            key = to_equality_key(state.evaluate_expression(element.key))
            entries[key] = state.evaluate_expression(element.value)
        elif isinstance(unpacked := state.evaluate_expression(element.value), DictValue):
            entries.update(unpacked.entries)
            is_open |= unpacked.is_open
        else:
            is_open = True
    return DictValue(entries, is_open)


@register_expression(cst.BinaryOperation)
def _evaluate_binary_operation(state: InterpreterState, node: cst.BinaryOperation) -> Value:
    left, right = state.evaluate_expression(node.left), state.evaluate_expression(node.right)
    return apply_binary_operator(
        OPERATOR_SYMBOLS[type(node.operator)], left, right, LibraryCall(state, state.create_site(node))
    )


@register_expression(cst.UnaryOperation)
def _evaluate_unary_operation(state: InterpreterState, node: cst.UnaryOperation) -> Value:
    value = state.evaluate_expression(node.expression)
    if type(node.operator) is not cst.Not:
        return apply_unary_operator(
            OPERATOR_SYMBOLS[type(node.operator)], value, state.create_implicit_call()
        )
    truth_value = get_truth_value(value)
    return (
        not truth_value
        if truth_value is not None
        else UNKNOWN
        if isinstance(value, ColumnExclusion)
        else value
    )


@register_expression(cst.Comparison)
def _evaluate_comparison(state: InterpreterState, node: cst.Comparison) -> Value:
    left = state.evaluate_expression(node.left)
    result: Value = True
    for target in node.comparisons:
        right = state.evaluate_expression(target.comparator)
        symbol = OPERATOR_SYMBOLS[type(target.operator)]
        if (
            type(right) is UserClass
            and symbol in ("is", "is not", "==", "!=")
            and len(node.comparisons) == 1
            and is_different_class(node.left, right, state.frame.scope)
        ):
            return symbol in ("is not", "!=")
        outcome = apply_comparison(symbol, left, right, state.create_implicit_call())
        if (
            (type(left) in OPTION_TYPES or type(right) in OPTION_TYPES)
            and type(outcome) is bool
            and _selects_branch(node.left, target.comparator, left, right)
        ):
            outcome = UNKNOWN
        left, result = right, outcome if result is True else join_values(result, outcome)
    return mark_score_comparison(result, node)


def _selects_branch(left: cst.BaseExpression, right: cst.BaseExpression, *values: Value) -> bool:
    """Return whether a comparison with an option selects a branch. `column != args.target` does not."""
    if None in values:
        return False  # an option with a default is set
    is_variable_test = type(left) is cst.Name and isinstance(right, (cst.Name, cst.Attribute, cst.Subscript))
    return not (
        is_variable_test
        and isinstance(values[0], str)
        and type(values[1]) in OPTION_TYPES
        and not get_display_name(left).isupper()
    )


def mark_score_comparison(condition: Value, node: cst.BaseExpression) -> Value:
    """Return `condition`, marked with the identifiers of its expression `node` if it tests a score."""
    if isinstance(condition, DataReference) and not condition.data.rows and holds_score(condition):
        return DataReference(condition.data.with_marks(ScoreComparison(find_identifiers(node))))
    return condition


@register_expression(cst.BooleanOperation)
def _evaluate_boolean_operation(state: InterpreterState, node: cst.BooleanOperation) -> Value:
    left = state.evaluate_expression(node.left)
    is_or = type(node.operator) is cst.Or
    truth_value = get_truth_value(left)
    if truth_value is is_or:
        return left
    right = state.evaluate_expression(node.right)
    if isinstance(left, ColumnExclusion) or isinstance(right, ColumnExclusion):
        if isinstance(left, ColumnExclusion) and isinstance(right, ColumnExclusion) and not is_or:
            return ColumnExclusion(left.names | right.names)
        return UNKNOWN
    return right if truth_value is not None or (right is is_or) else join_values(left, right)


@register_expression(cst.IfExp)
def _evaluate_conditional(state: InterpreterState, node: cst.IfExp) -> Value:
    truth_value = get_truth_value(state.evaluate_expression(node.test))
    if truth_value is not None:
        return state.evaluate_expression(node.body if truth_value else node.orelse)
    return state.map_alternatives([node.body, node.orelse], state.evaluate_expression)


@register_expression(cst.NamedExpr)
def _evaluate_named_expression(state: InterpreterState, node: cst.NamedExpr) -> Value:
    value = state.evaluate_expression(node.value)
    state.assign_target(node.target, value)
    return value


@register_expression(cst.Await)
def _evaluate_await(state: InterpreterState, node: cst.Await) -> Value:
    return state.evaluate_expression(node.expression)


@register_expression(cst.Yield)
def _evaluate_yield(state: InterpreterState, node: cst.Yield) -> Value:
    operand = node.value.item if isinstance(node.value, cst.From) else node.value
    value = state.evaluate_expression(operand) if operand else None
    if state.frame.call_stack:
        is_delegating = isinstance(node.value, cst.From) and isinstance(value, SequenceValue)
        state.frame.call_stack[-1].yielded_values += (
            value.items if is_delegating and isinstance(value, SequenceValue) else [value]
        )
    return UNKNOWN


@register_expression(cst.Lambda)
def _evaluate_lambda(state: InterpreterState, node: cst.Lambda) -> Value:
    return evaluate_parameter_defaults(state, UserFunction(node, state.frame.scope, state.frame.block))


def evaluate_parameter_defaults(state: InterpreterState, function: UserFunction) -> UserFunction:
    params = function.node.params
    for param in (*params.posonly_params, *params.params, *params.kwonly_params):
        if param.default:
            function.defaults[param.name.value] = _evaluate_default(state, param.default)
    return function


def _evaluate_default(state: InterpreterState, node: cst.BaseExpression) -> Value:
    """Return the value of `node`. A deferred import stays deferred until the parameter is read."""
    if type(node) is cst.Name:
        scope = state.frame.scope.find_defining_scope(node.value)
        if scope and type(value := scope.names[node.value]) is LazyImport:
            return value
    return state.evaluate_expression(node)
