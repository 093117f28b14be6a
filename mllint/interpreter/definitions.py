"""Executes function and class definitions."""

from mllint.domain.values import ExternalName, Namespace, Value, resolve_lazy_import
from mllint.interpreter.expressions import evaluate_parameter_defaults
from mllint.interpreter.objects import LexicalScope, UserClass, UserFunction
from mllint.interpreter.state import InterpreterState
from mllint.interpreter.statements import register_statement
from mllint.interpreter.syntax_queries import get_display_name, get_simple_name
from mllint.semantics.registry import DECORATOR_PACKAGES
from mllint.syntax import nodes as cst


@register_statement(cst.FunctionDef)
def _execute_function_def(state: InterpreterState, node: cst.FunctionDef) -> None:
    function = _create_function(state, node)
    if node.decorators:
        function.decorators = frozenset(
            [get_simple_name(decorator.decorator) for decorator in node.decorators]
        )
        if "setter" in function.decorators:
            return
    state.defined_functions.append(function)
    result: Value = function
    for decorator in reversed(node.decorators):
        if _is_modelled_decorator(state, decorator.decorator):
            site = state.create_site(decorator.decorator)
            wrapped = state.invoke_callable(state.evaluate_expression(decorator.decorator), [result], site)
            result = wrapped if isinstance(wrapped, Namespace) else result
            continue
        # Any other library decorator is assumed to return the function unchanged.
        name = get_display_name(
            decorator.decorator.func if isinstance(decorator.decorator, cst.Call) else decorator.decorator
        )
        defining_scope = state.frame.scope.find_defining_scope(name)
        if defining_scope and isinstance(resolve_lazy_import(defining_scope.names[name]), UserFunction):
            wrapped = state.invoke_callable(
                state.evaluate_expression(decorator.decorator),
                [result],
                state.create_site(decorator.decorator),
            )
            result = wrapped if isinstance(wrapped, UserFunction) else result
    state.heap.bind_name(state.frame.scope, function.name, result)


def _create_function(state: InterpreterState, node: cst.FunctionDef) -> UserFunction:
    block = state.frame.block
    function = UserFunction(node, state.frame.scope, block)
    if (defaults := block.literal_defaults.get(node)) is not None:
        function.defaults = defaults
        return function
    evaluate_parameter_defaults(state, function)
    params = (*node.params.posonly_params, *node.params.params, *node.params.kwonly_params)
    if all(_is_literal(param.default) for param in params if param.default):
        block.literal_defaults[node] = function.defaults
    return function


def _is_literal(node: cst.BaseExpression) -> bool:
    if type(node) is cst.Name:
        return node.value in ("None", "True", "False")
    return type(node) in (cst.Integer, cst.Float, cst.SimpleString)


def _get_root_value(state: InterpreterState, node: cst.BaseExpression) -> Value:
    """Return the value of the first name in `node`, such as `registry` in `registry.add("name")`."""
    while isinstance(node, cst.Call | cst.Attribute):
        node = node.func if isinstance(node, cst.Call) else node.value
    name = get_display_name(node)
    scope = state.frame.scope.find_defining_scope(name)
    return scope.names[name] if scope else None


def _is_modelled_decorator(state: InterpreterState, node: cst.BaseExpression) -> bool:
    root = _get_root_value(state, node)
    return type(root) is ExternalName and root.package in DECORATOR_PACKAGES


@register_statement(cst.ClassDef)
def _execute_class_def(state: InterpreterState, node: cst.ClassDef) -> None:
    outer_scope = state.frame.scope
    user_class = UserClass(
        node.name.value, [state.evaluate_expression(base.value) for base in node.bases], outer_scope.module
    )
    class_scope = LexicalScope(outer_scope)
    function_count = len(state.defined_functions)
    with state.enter_frame(scope=class_scope):
        state.execute_statements(node.body.body)
    user_class.names.update(class_scope.names)
    for member in state.defined_functions[function_count:]:
        if member.closure is class_scope:
            member.closure, member.owner_class = outer_scope, user_class
    for line in node.body.body:
        for statement in line.body if isinstance(line, cst.SimpleStatementLine) else ():
            if isinstance(statement, cst.AnnAssign):
                user_class.fields.append(get_display_name(statement.target))
    state.heap.bind_name(outer_scope, user_class.name, user_class)
    for decorator in reversed(node.decorators):
        # The decorator may add the class to a registry. It is assumed to return the class.
        if isinstance(resolve_lazy_import(_get_root_value(state, decorator.decorator)), Namespace):
            site = state.create_site(decorator.decorator)
            state.invoke_callable(state.evaluate_expression(decorator.decorator), [user_class], site)
