"""Executes assignments, branches, loops and other statements."""

from collections.abc import Callable, Sequence
from functools import partial

from mllint.domain.calls import LibraryCall
from mllint.domain.events import Evaluation, ModelSelection, ScoreComparison
from mllint.domain.linear_expressions import InductionVariable, LinearExpression, create_symbol
from mllint.domain.options import OPTION_TYPES
from mllint.domain.sites import LoopExecution
from mllint.domain.values import (
    UNKNOWN,
    DataReference,
    DictValue,
    HeapObject,
    Namespace,
    SequenceValue,
    SliceValue,
    Value,
    is_constant,
    resolve_lazy_import,
)
from mllint.interpreter.expressions import evaluate_subscript_key, mark_score_comparison
from mllint.interpreter.objects import ControlTransfer, UserInstance
from mllint.interpreter.state import (
    MAX_STEPS,
    STATEMENT_HANDLERS,
    BranchBody,
    InterpreterState,
    register_node_handler,
)
from mllint.interpreter.syntax_queries import (
    find_identifiers,
    find_tracked_extreme,
    find_unset_extreme,
    get_display_name,
    get_loop_increment,
    is_selecting_branch,
    iter_assigned_names,
    only_raises,
)
from mllint.semantics import dispatch
from mllint.semantics.bindings import record_binding, record_split_unpacking
from mllint.semantics.estimators.model_selection import (
    holds_score,
    is_worst_case,
    record_average,
    retract_extremes,
)
from mllint.semantics.estimators.scoring import record_label_comparison
from mllint.semantics.python.containers import call_sequence_method
from mllint.semantics.python.iteration import (
    RangeValue,
    get_known_items,
    get_loop_element,
    unpack_unknown_sequence,
)
from mllint.semantics.python.operators import apply_binary_operator, apply_comparison, get_truth_value
from mllint.syntax import nodes as cst
from mllint.syntax.node_types import OPERATOR_SYMBOLS

register_statement = partial(register_node_handler, STATEMENT_HANDLERS)
_MAX_NESTED_STEPS = 10_000  # for a loop together with its nested loops
_MAX_UNROLLED_STEPS = 3000  # for one loop; its remaining iterations are then executed symbolically


def assign_target(state: InterpreterState, target: cst.BaseExpression, value: Value) -> None:
    if state.frame.control_dependencies and isinstance(value, DataReference):
        _record_best_score_update(state, target, value)
    if type(target) is cst.Name:
        name = target.value
        if isinstance(value, HeapObject):
            record_binding(name, value, state.create_implicit_call())
        state.heap.bind_name(state.frame.scope.nonlocal_scopes.get(name, state.frame.scope), name, value)
    elif type(target) is cst.Tuple or type(target) is cst.List:
        _unpack_targets(state, target.elements, value)
    elif type(target) is cst.Subscript:
        owner, key = state.evaluate_expression(target.value), evaluate_subscript_key(state, target)
        if key == SliceValue() and type(target.value) is cst.Subscript:
            assign_target(state, target.value, value)  # `table[i][:] = row` writes through a view
        if isinstance(key, str) and not isinstance(owner, DataReference):
            record_binding(key, value, state.create_implicit_call())
        dispatch.set_subscript(owner, key, value, state.create_implicit_call())
    elif type(target) is cst.Attribute:
        owner, name = state.evaluate_expression(target.value), target.attr.value
        if isinstance(owner, Namespace):
            record_binding(name, value, state.create_implicit_call())
            state.heap.bind_name(owner, name, value)
        elif isinstance(owner, DictValue):
            dispatch.set_subscript(owner, name, value, state.create_implicit_call())
        else:
            dispatch.set_library_attribute(owner, value, state.create_implicit_call(name))


def _record_best_score_update(
    state: InterpreterState, target: cst.BaseExpression, value: DataReference
) -> None:
    """Record the selection in `if score > best: best = score`: the condition reads `target`."""
    if value.data.rows or not holds_score(value):
        return
    identifiers = find_identifiers(target)
    tested_evaluations = {
        evaluation
        for condition in state.frame.control_dependencies
        if any(mark.identifiers & identifiers for mark in condition.iter_marks(ScoreComparison))
        for evaluation in condition.iter_marks(Evaluation)
    }
    previous = state.frame.scope.names.get(target.value) if type(target) is cst.Name else None
    previous_evaluations = previous.data.iter_marks(Evaluation) if isinstance(previous, DataReference) else ()
    if not tested_evaluations.isdisjoint(
        set(value.data.iter_marks(Evaluation)).difference(previous_evaluations)
    ):
        selection = ModelSelection(
            state.frame.statement, state.control_context, tuple(tested_evaluations), "keeping the best score"
        )
        state.event_log.model_selections.append(selection)


def _unpack_targets(state: InterpreterState, elements: Sequence[cst.BaseElement], value: Value) -> None:
    names = [get_display_name(element.value) for element in elements]
    star_index = next((i for i, element in enumerate(elements) if type(element) is cst.StarredElement), None)
    values = get_known_items(value.tuple_value if isinstance(value, UserInstance) else value)
    if values is not None and star_index is not None and len(values) >= len(elements) - 1:
        end = len(values) - (len(elements) - star_index - 1)
        values = [*values[:star_index], SequenceValue(tuple(values[star_index:end])), *values[end:]]
    elif values is None or len(values) != len(elements):
        values = (
            unpack_unknown_sequence(value, names, state.create_implicit_call())
            if values is None
            else [UNKNOWN] * len(elements)
        )
    record_split_unpacking(values, names, state.create_implicit_call())
    for element, item in zip(elements, values, strict=True):
        assign_target(state, element.value, item)


@register_statement(cst.Expr)
def _execute_expression(state: InterpreterState, node: cst.Expr) -> None:
    state.evaluate_expression(node.value)


@register_statement(cst.Assign)
def _execute_assignment(state: InterpreterState, node: cst.Assign) -> None:
    value = state.evaluate_expression(node.value)
    for target in node.targets:
        assign_target(state, target.target, value)


@register_statement(cst.AnnAssign)
def _execute_annotated_assignment(state: InterpreterState, node: cst.AnnAssign) -> None:
    if node.value:
        assign_target(state, node.target, state.evaluate_expression(node.value))


@register_statement(cst.AugAssign)
def _execute_augmented_assignment(state: InterpreterState, node: cst.AugAssign) -> None:
    old_value, operand = state.evaluate_expression(node.target), state.evaluate_expression(node.value)
    operator_symbol = OPERATOR_SYMBOLS[type(node.operator)]
    if isinstance(old_value, SequenceValue) and operator_symbol == "+":
        call_sequence_method(old_value, LibraryCall(state, state.frame.statement, "extend", [operand]))
        return
    new_value = apply_binary_operator(operator_symbol, old_value, operand, state.create_implicit_call())
    if operator_symbol == "+" and isinstance(new_value, DataReference) and holds_score(operand):
        # A running total sums over the iterations of the innermost loop.
        record_average(new_value.data, state.create_implicit_call(), state.frame.loops[:-1])
    if (
        type(node.target) is cst.Name
        and isinstance(old_value, DataReference)
        and isinstance(new_value, DataReference)
        and old_value.data.rows
    ):
        state.heap.set_field(old_value, "data", new_value.data)
    else:
        assign_target(state, node.target, new_value)


@register_statement(cst.Del)
def _execute_del(state: InterpreterState, node: cst.Del) -> None:
    targets = [e.value for e in node.target.elements] if isinstance(node.target, cst.Tuple) else [node.target]
    for target in targets:
        if isinstance(target, cst.Subscript):
            dispatch.delete_subscript(
                state.evaluate_expression(target.value),
                evaluate_subscript_key(state, target),
                state.create_implicit_call(),
            )


@register_statement(cst.Return)
def _execute_return(state: InterpreterState, node: cst.Return) -> ControlTransfer | None:
    value = state.evaluate_expression(node.value) if node.value else None
    if not state.frame.call_stack:
        return None
    state.frame.call_stack[-1].return_values.append(value)
    return ControlTransfer.RETURN


@register_statement(cst.Raise, cst.Break, cst.Continue)
def _execute_jump(state: InterpreterState, node: cst.CSTNode) -> ControlTransfer:
    return {cst.Raise: ControlTransfer.RAISE, cst.Break: ControlTransfer.BREAK}.get(
        type(node), ControlTransfer.CONTINUE
    )


@register_statement(cst.Assert)
def _execute_assert(state: InterpreterState, node: cst.Assert) -> None:
    with state.enter_frame(is_in_assert=True):
        state.evaluate_expression(node.test)


@register_statement(cst.Global, cst.Nonlocal)
def _execute_scope_declaration(state: InterpreterState, node: cst.Global | cst.Nonlocal) -> None:
    scope = state.frame.scope
    for item in node.names:
        name = item.name.value
        target_scope = (
            scope.parent and scope.parent.find_defining_scope(name)
            if type(node) is cst.Nonlocal
            else scope.module
        )
        scope.nonlocal_scopes[name] = target_scope or scope


@register_statement(cst.If)
def _execute_if(state: InterpreterState, node: cst.If) -> ControlTransfer | None:
    def execute_else() -> ControlTransfer | None:
        if node.orelse is None:
            return None
        return state.execute_statements(
            [node.orelse] if isinstance(node.orelse, cst.If) else node.orelse.body.body
        )

    condition = state.evaluate_expression(node.test)
    if condition is True and state.frame.loops and (extreme := find_unset_extreme(node)):
        # A running best is None only in the first of the iterations that the symbolic one represents.
        assign_target(state, extreme, UNKNOWN)
        condition = state.evaluate_expression(node.test)
    truth_value = get_truth_value(condition)
    if truth_value is not None:
        return state.execute_statements(node.body.body) if truth_value else execute_else()
    outer_dependencies = state.frame.control_dependencies
    if isinstance(condition, DataReference) and not condition.data.rows and holds_score(condition):
        condition = _classify_score_condition(condition, node)
    state.add_control_dependency(condition)
    record_label_comparison(condition, state.create_implicit_call())
    if state.frame.control_dependencies is not outer_dependencies and is_selecting_branch(node):
        evaluations = tuple(state.frame.control_dependencies[-1].iter_marks(Evaluation))
        if len({frozenset(fit.training_run for fit in evaluation.fits) for evaluation in evaluations}) > 1:
            state.event_log.model_selections.append(
                ModelSelection(state.frame.statement, state.control_context, evaluations, "comparing scores")
            )
    outer_path = state.frame.branch_path
    transfer = state.execute_branches([lambda: state.execute_statements(node.body.body), execute_else])
    if state.frame.branch_path is outer_path or not (
        state.frame.call_stack or state.frame.loops
    ):  # otherwise it is a guard clause, and the subsequent statements depend on it
        state.frame.control_dependencies = outer_dependencies
    return transfer


def _classify_score_condition(condition: DataReference, node: cst.If) -> Value:
    """Return the marked `condition` of `node`, or UNKNOWN if it is a guard or tracks the worst score."""
    if only_raises(node):
        retract_extremes([condition])
        return UNKNOWN
    if is_worst_case(condition.data, find_tracked_extreme(node)):
        return UNKNOWN
    return mark_score_comparison(condition, node.test)


@register_statement(cst.Match)
def _execute_match(state: InterpreterState, node: cst.Match) -> ControlTransfer | None:
    subject = state.evaluate_expression(node.subject)
    branches: list[BranchBody] = []
    for case in node.cases:
        pattern = case.pattern
        matches = None
        if isinstance(pattern, cst.MatchValue) and type(subject) not in OPTION_TYPES:
            matches = get_truth_value(
                apply_comparison(
                    "==", subject, state.evaluate_expression(pattern.value), state.create_implicit_call()
                )
            )
        elif isinstance(pattern, cst.MatchAs) and pattern.pattern is None:
            matches = True
        if matches is not False:
            branches.append(partial(state.execute_statements, case.body.body))
        if matches and case.guard is None:
            return state.execute_branches(branches)
    return state.execute_branches([*branches, lambda: None])


@register_statement(cst.For)
def _execute_for(state: InterpreterState, node: cst.For) -> ControlTransfer | None:
    statement = state.frame.statement
    transfers: list[ControlTransfer | None] = []

    def execute_iteration(item: Value) -> ControlTransfer | None:
        state.frame.statement = statement
        assign_target(state, node.target, item)
        transfers.append(state.execute_statements(node.body.body))
        return transfers[-1]

    is_unrolled = state.execute_loop(state.evaluate_expression(node.iter), execute_iteration, node)
    if is_unrolled and transfers and transfers[-1] in (ControlTransfer.RETURN, ControlTransfer.RAISE):
        return transfers[-1]
    return state.execute_statements(node.orelse.body.body) if node.orelse else None


@register_statement(cst.While)
def _execute_while(state: InterpreterState, node: cst.While) -> None:
    def execute_iteration(item: Value) -> ControlTransfer | None:
        return (
            None
            if get_truth_value(state.evaluate_expression(node.test)) is False
            else state.execute_statements(node.body.body)
        )

    state.execute_loop(UNKNOWN, execute_iteration, node)


def execute_loop(
    state: InterpreterState,
    iterable: Value,
    body: Callable[[Value], ControlTransfer | None],
    node: cst.CSTNode | None,
) -> bool:
    """Unroll `body` over the known items of `iterable`, and return whether it was fully unrolled.

    Unknown items, and those beyond the step budget, are represented by one symbolic iteration.
    """
    outer, start_step, fit_count = state.frame, state.step_count, len(state.event_log.fits)
    step_limit = outer.unroll_step_limit or min(start_step + _MAX_NESTED_STEPS, MAX_STEPS)
    items = get_known_items(iterable) if start_step < step_limit else None
    with state.enter_frame(unroll_step_limit=step_limit):
        try:
            for index, item in enumerate(items or ()):
                # One symbolic iteration suffices for a range loop that fits a model in each iteration.
                is_sweep = (
                    index > 1 and isinstance(iterable, RangeValue) and len(state.event_log.fits) > fit_count
                )
                elapsed_steps = state.step_count - start_step
                estimated_steps = elapsed_steps * len(items or ()) // index if index > 1 else elapsed_steps
                if is_sweep or estimated_steps > _MAX_UNROLLED_STEPS or state.step_count > step_limit:
                    iterable = (
                        iterable if is_sweep else SequenceValue(tuple((items or ())[index:]), is_open=True)
                    )
                    break
                state.step_count += 1
                if body(item) in (ControlTransfer.BREAK, ControlTransfer.RETURN, ControlTransfer.RAISE):
                    return True
                state.frame.branch_path, state.frame.control_dependencies = (
                    outer.branch_path,
                    outer.control_dependencies,
                )
            else:
                if items is not None:
                    return True
            loop = LoopExecution()
            loop.branch_depth = len(outer.branch_path)
            item = get_loop_element(iterable, loop, state.create_implicit_call())
            if not loop.is_single_iteration:
                state.frame.loops = (*outer.loops, loop)
                if node:
                    _widen_loop_variables(state, node, loop)
            body(item)
            return False
        finally:
            outer.statement = (
                state.frame.statement
            )  # the last executed statement remains current after the loop


def _widen_loop_variables(state: InterpreterState, node: cst.CSTNode, loop: LoopExecution) -> None:
    scope = state.frame.scope
    for name in set(iter_assigned_names(node)):
        value = resolve_lazy_import(scope.names.get(name, UNKNOWN))
        if isinstance(value, (int, float, LinearExpression)) and type(value) is not bool:
            state.heap.bind_name(
                scope, name, create_symbol(InductionVariable(loop, get_loop_increment(node, name), name))
            )
        elif is_constant(value):
            state.heap.bind_name(scope, name, UNKNOWN)


@register_statement(cst.With)
def _execute_with(state: InterpreterState, node: cst.With) -> ControlTransfer | None:
    for item in node.items:
        value = state.evaluate_expression(item.item)
        if item.asname:
            assign_target(state, item.asname.name, value)
    return state.execute_statements(node.body.body)


@register_statement(cst.Try, cst.TryStar)
def _execute_try(state: InterpreterState, node: cst.Try | cst.TryStar) -> ControlTransfer | None:
    """Execute `node`, assuming that its body succeeds. Handlers run as branches that are rolled back."""

    def execute_body() -> ControlTransfer | None:
        return state.execute_statements(node.body.body) or (
            state.execute_statements(node.orelse.body.body) if node.orelse else None
        )

    def execute_handler(body: cst.BaseSuite) -> ControlTransfer:
        return_values = state.frame.call_stack[-1].return_values if state.frame.call_stack else []
        return_count = len(return_values)
        state.execute_statements(body.body)
        del return_values[return_count:]
        return ControlTransfer.RAISE

    outer_path = state.frame.branch_path
    transfer = state.execute_branches(
        [execute_body, *(partial(execute_handler, handler.body) for handler in node.handlers)]
    )
    state.frame.branch_path = outer_path
    transfer = None if transfer is ControlTransfer.RAISE else transfer
    return (state.execute_statements(node.finalbody.body.body) if node.finalbody else None) or transfer
