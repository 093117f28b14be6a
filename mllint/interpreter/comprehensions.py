"""Evaluates list, set and dictionary comprehensions and generator expressions."""

from collections.abc import Callable

from mllint.domain.values import ColumnExclusion, DictValue, SequenceValue, Value
from mllint.interpreter.expressions import register_expression
from mllint.interpreter.objects import ControlTransfer, LexicalScope
from mllint.interpreter.state import InterpreterState
from mllint.interpreter.syntax_queries import get_display_name
from mllint.semantics.python.containers import extend_sequence, set_dict_entry
from mllint.semantics.python.operators import PROBABLY_TRUE, get_truth_value
from mllint.semantics.tabular.column_selection import ColumnNameList
from mllint.syntax import nodes as cst


@register_expression(cst.ListComp, cst.SetComp, cst.GeneratorExp)
def _evaluate_sequence_comprehension(
    state: InterpreterState, node: cst.ListComp | cst.SetComp | cst.GeneratorExp
) -> Value:
    result = SequenceValue((), False, state.frame.loops)
    clause = node.for_in
    iterable = state.evaluate_expression(clause.iter)
    filter_conditions: list[Value] = []

    def add_element(conditions: list[Value]) -> None:
        filter_conditions.extend(conditions)

        def append_item(item: Value) -> None:
            extend_sequence(result, (item,), bool(conditions), state.create_implicit_call())

        if type(node.elt) is not cst.StarredElement:
            append_item(state.evaluate_expression(node.elt))
        elif not state.execute_loop(state.evaluate_expression(node.elt.value), append_item):
            result.is_open = True

    is_unrolled = _run_comprehension_clause(state, clause, iterable, add_element, [])
    result.is_open |= not is_unrolled
    is_identity = (
        get_display_name(node.elt) == get_display_name(clause.target) != "" and not clause.inner_for_in
    )
    if (
        isinstance(iterable, ColumnNameList)
        and is_identity
        and iterable.items == (iterable.representative_name,)
    ):
        excluded = [test.names for test in filter_conditions if isinstance(test, ColumnExclusion)]
        if len(excluded) == len(filter_conditions):
            return ColumnNameList(iterable.source_columns, iterable.excluded.union(*excluded))
    return result


@register_expression(cst.DictComp, cst.StarredDictComp)
def _evaluate_dict_comprehension(state: InterpreterState, node: cst.DictComp | cst.StarredDictComp) -> Value:
    result = DictValue({})

    def add_element(conditions: list[Value]) -> None:
        if isinstance(node, cst.DictComp):
            set_dict_entry(
                result,
                state.evaluate_expression(node.key),
                state.evaluate_expression(node.value),
                state.create_implicit_call(),
            )
        elif isinstance(unpacked := state.evaluate_expression(node.value), DictValue):
            for key, value in unpacked.entries.items():
                set_dict_entry(result, key, value, state.create_implicit_call())
            result.is_open |= unpacked.is_open
        else:
            result.is_open = True
        result.is_open |= bool(conditions)

    is_unrolled = _run_comprehension_clause(
        state, node.for_in, state.evaluate_expression(node.for_in.iter), add_element, []
    )
    result.is_open |= not is_unrolled
    return result


def _run_comprehension_clause(
    state: InterpreterState,
    clause: cst.CompFor,
    iterable: Value,
    add_element: Callable[[list[Value]], None],
    outer_conditions: list[Value],
) -> bool:
    """Execute `clause` over `iterable`, and return whether it was fully unrolled.

    `add_element` is called for each element, with the filter conditions whose truth value is unknown.
    """

    def execute_iteration(item: Value) -> ControlTransfer | None:
        state.assign_target(clause.target, item)
        conditions = list(outer_conditions)
        for condition in clause.ifs:
            value = state.evaluate_expression(condition.test)
            if get_truth_value(value) is False:
                return None
            if get_truth_value(value) is None and value is not PROBABLY_TRUE:
                conditions.append(value)
                state.add_control_dependency(value)
        if inner := clause.inner_for_in:
            _run_comprehension_clause(
                state, inner, state.evaluate_expression(inner.iter), add_element, conditions
            )
        else:
            add_element(conditions)
        return None

    with state.enter_frame(scope=LexicalScope(state.frame.scope)):
        return state.execute_loop(iterable, execute_iteration)
