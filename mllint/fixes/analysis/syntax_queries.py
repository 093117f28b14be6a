"""Queries on `ast` nodes, and precondition checks for rewrites."""

import ast
from collections.abc import Iterator
from typing import TypeGuard

FIT_METHODS = ("fit", "fit_transform")
RESAMPLE_METHODS = ("fit_resample", "fit_sample")


class FixNotApplicableError(Exception):
    """A precondition of the rewrite cannot be established. The message gives the reason."""


def require_condition(condition: object, reason: str) -> None:
    if not condition:
        raise FixNotApplicableError(reason)


def require_instance[T](value: object, expected_type: type[T], reason: str) -> T:
    if not isinstance(value, expected_type):
        raise FixNotApplicableError(reason)
    return value


def get_callee_name(node: ast.AST | None) -> str:
    """Return the unqualified callee name (`fit` for `model.fit(X)`), or "" if `node` is not a call."""
    if not isinstance(node, ast.Call):
        return ""
    return node.func.attr if isinstance(node.func, ast.Attribute) else get_identifier(node.func)


def is_call(node: ast.AST | None, *names: str) -> TypeGuard[ast.Call]:
    return get_callee_name(node) in names


def get_receiver(call: ast.Call) -> ast.expr:
    return require_instance(call.func, ast.Attribute, "the callee is not a method").value


def get_identifier(node: ast.AST | None) -> str:
    return node.id if isinstance(node, ast.Name) else ""


def get_chain_base(node: ast.AST) -> ast.AST:
    """Return the base of the access chain `node`: `df` in `df["a"].values.reshape(-1, 1)`."""
    while True:
        if isinstance(node, ast.Attribute | ast.Subscript | ast.Starred):
            node = node.value
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            node = node.func
        else:
            return node


def get_base_name(node: ast.AST) -> str:
    return get_identifier(get_chain_base(node))


def collect_names(node: ast.AST) -> set[str]:
    return {child.id for child in ast.walk(node) if isinstance(child, ast.Name)}


def find_calls(node: ast.AST, *names: str) -> Iterator[ast.Call]:
    return (child for child in ast.walk(node) if is_call(child, *names))


def is_same_expression(first: ast.AST | None, second: ast.AST | None) -> bool:
    """Return whether `first` and `second` are syntactically equal, ignoring formatting."""
    if first is None or second is None or type(first) is not type(second):
        return False
    return ast.unparse(first) == ast.unparse(second)


def get_keyword(call: ast.Call, name: str) -> ast.keyword | None:
    return next((keyword for keyword in call.keywords if keyword.arg == name), None)


def get_argument(call: ast.Call, position: int | None, name: str) -> ast.expr | None:
    if position is not None and position < len(call.args):
        return call.args[position]
    keyword = get_keyword(call, name)
    return keyword.value if keyword else None


def require_no_starred_arguments(call: ast.Call) -> None:
    has_starred = any(isinstance(argument, ast.Starred) for argument in call.args)
    require_condition(
        not has_starred and all(argument.arg for argument in call.keywords),
        f"the call on line {call.lineno} uses `*args` or `**kwargs`",
    )


def evaluate_literal(node: ast.AST | None) -> object:
    """Return the value of `node` if it is a literal, else None."""
    try:
        return ast.literal_eval(node) if isinstance(node, ast.expr) else None
    except ValueError, TypeError:
        return None


def is_in_place(node: ast.AST | None) -> TypeGuard[ast.Call]:
    flag = get_argument(node, None, "inplace") if isinstance(node, ast.Call) else None
    return flag is not None and evaluate_literal(flag) is not False


def get_target_and_value(node: ast.stmt) -> tuple[ast.expr | None, ast.expr | None]:
    """Return the target and value of a single-target assignment. An expression statement has no target."""
    if isinstance(node, ast.Assign) and len(node.targets) == 1:
        return node.targets[0], node.value
    if isinstance(node, ast.AnnAssign):
        return node.target, node.value
    return None, node.value if isinstance(node, ast.Expr) else None


def get_assignments(node: ast.stmt) -> list[tuple[str, ast.expr]]:
    """Return the (name, value) pairs of `node` if it has the form `a = x` or `a, b = x, y`."""
    target, value = get_target_and_value(node)
    if value and get_identifier(target):
        return [(get_identifier(target), value)]
    targets, values = getattr(target, "elts", []), getattr(value, "elts", [])
    is_plain = len(targets) == len(values) and all(map(get_identifier, targets))
    return list(zip(map(get_identifier, targets), values, strict=True)) if is_plain else []


def get_fit_arguments(call: ast.Call) -> list[ast.expr]:
    """Return the `X` and optional `y` of `call`. Raise `FixNotApplicableError` for any other argument."""
    require_no_starred_arguments(call)
    arguments = [data for data in (get_argument(call, 0, "X"), get_argument(call, 1, "y")) if data]
    has_no_extras = len(arguments) == len(call.args) + len(call.keywords)
    require_condition(
        has_no_extras and get_argument(call, 0, "X"),
        f"`{get_callee_name(call)}` must receive only `X` and an optional `y`",
    )
    require_condition(
        not any(find_calls(call, "pop")), "an argument calls `pop`, so it cannot be evaluated twice"
    )
    return arguments


def get_unpacked_names(node: ast.stmt) -> list[ast.Name]:
    target = get_target_and_value(node)[0]
    if not isinstance(target, ast.Tuple | ast.List):
        raise FixNotApplicableError(f"the target on line {node.lineno} is not a tuple or list")
    return [
        require_instance(item, ast.Name, f"a target on line {node.lineno} is not a variable")
        for item in target.elts
    ]
