"""Queries that depend only on the syntax tree."""

from collections.abc import Iterator

from mllint.domain.events import Direction
from mllint.syntax import nodes as cst

_COMPOUND_STATEMENT_TYPES = (cst.If, cst.For, cst.While, cst.With, cst.Try, cst.Else)
_ORDERING_OPERATORS = (cst.GreaterThan, cst.GreaterThanEqual, cst.LessThan, cst.LessThanEqual)


def get_display_name(node: cst.CSTNode) -> str:
    """Return the source name of the variable or attribute `node`, or "" for any other node."""
    if type(node) is cst.Name:
        return node.value
    if type(node) is cst.Attribute:
        owner = node.value
        return f"{owner.value}.{node.attr.value}" if type(owner) is cst.Name else node.attr.value
    return ""


def get_simple_name(node: cst.CSTNode) -> str:
    return get_display_name(node.func if type(node) is cst.Call else node).rpartition(".")[2]


def iter_simple_statements(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    """Yield the simple statements in `node`, without entering nested definitions."""
    pending = [node]
    while pending:
        node = pending.pop()
        if (
            type(node) is cst.IndentedBlock
            or type(node) is cst.SimpleStatementLine
            or type(node) is cst.SimpleStatementSuite
        ):
            pending += node.body
        elif type(node) in _COMPOUND_STATEMENT_TYPES:
            pending += filter(None, (getattr(node, part, None) for part in ("body", "orelse")))
        else:
            yield node


def iter_assigned_names(node: cst.CSTNode) -> Iterator[str]:
    """Yield the variable names that are assigned in `node`."""
    return (target.value for target in _find_targets(node) if type(target) is cst.Name)


def _find_targets(node: cst.CSTNode) -> Iterator[cst.BaseExpression]:
    """Yield the assignment targets in the block or compound statement `node`, with tuples flattened."""
    targets: list[cst.BaseExpression] = []
    for statement in iter_simple_statements(node):
        if type(statement) is cst.AugAssign:
            targets.append(statement.target)
        elif type(statement) is cst.Assign:
            targets += [target.target for target in statement.targets]
    while targets:
        target = targets.pop()
        if type(target) is cst.Tuple:
            targets += [element.value for element in target.elements]
        else:
            yield target


def is_selecting_branch(node: cst.If) -> bool:
    """Return whether `node` assigns or returns, and is not an equality test against a numeric literal."""
    if isinstance(node.test, cst.Comparison):
        last = node.test.comparisons[-1]
        if type(last.operator) in (cst.Equal, cst.NotEqual) and type(last.comparator) in (
            cst.Integer,
            cst.Float,
        ):
            return False
    return any(type(statement) in (cst.Assign, cst.Return) for statement in iter_simple_statements(node))


def only_raises(node: cst.If) -> bool:
    """Return whether `node` is a guard clause: it has no `else`, and its body ends in `raise`."""
    last = node.body.body[-1] if node.body.body else None
    statement = last.body[-1] if type(last) is cst.SimpleStatementLine else last
    return node.orelse is None and type(statement) is cst.Raise


def find_identifiers(node: cst.CSTNode) -> frozenset[str]:
    """Return the variable and attribute names that the expression `node` reads."""
    identifiers, pending = set(), [node]
    while pending:
        match node := pending.pop():
            case cst.Name():
                identifiers.add(node.value)
            case cst.Attribute():
                identifiers.add(node.attr.value)
            case cst.Subscript():
                pending.append(node.value)
            case cst.Call():
                pending += [node.func, *(argument.value for argument in node.args)]
            case cst.BinaryOperation() | cst.BooleanOperation():
                pending += [node.left, node.right]
            case cst.UnaryOperation():
                pending.append(node.expression)
            case cst.Comparison():
                pending += [node.left, *(target.comparator for target in node.comparisons)]
    return frozenset(identifiers)


def find_tracked_extreme(node: cst.If) -> Direction | None:
    """Return MAXIMUM for `if new > old: old = ...`, MINIMUM for the reverse, and otherwise None."""
    test = node.test
    if type(test) is not cst.Comparison or len(test.comparisons) > 1:
        return None
    operand_identifiers = find_identifiers(test.left), find_identifiers(test.comparisons[0].comparator)
    operator = type(test.comparisons[0].operator)
    if operator not in _ORDERING_OPERATORS:
        return None
    greater, lesser = (
        operand_identifiers
        if operator in (cst.GreaterThan, cst.GreaterThanEqual)
        else operand_identifiers[::-1]
    )
    assigned = {name for target in _find_targets(node.body) for name in find_identifiers(target)}
    if assigned.isdisjoint(greater) == assigned.isdisjoint(lesser):
        return None
    return Direction.MAXIMUM if assigned.isdisjoint(greater) else Direction.MINIMUM


def find_unset_extreme(node: cst.If) -> cst.BaseExpression | None:
    """Return `best` if `node` tests `best is None`, and then orders a value against `best`."""
    test = node.test
    while type(test) is cst.BooleanOperation:
        test = test.left
    if (
        type(test) is not cst.Comparison
        or type(test.comparisons[0].operator) not in (cst.Is, cst.Equal)
        or get_display_name(test.comparisons[0].comparator) != "None"
        or type(test.left) not in (cst.Name, cst.Attribute)
    ):
        return None
    name = get_simple_name(test.left)
    pending: list[cst.CSTNode | None] = [node]
    while pending:
        match branch := pending.pop():
            case cst.If():
                pending += [branch.test, branch.orelse]
            case cst.Else():
                pending += branch.body.body
            case cst.BooleanOperation():
                pending += [branch.left, branch.right]
            case cst.Comparison() if type(branch.comparisons[0].operator) in _ORDERING_OPERATORS:
                if name in find_identifiers(branch):
                    return test.left
    return None


def get_loop_increment(loop: cst.CSTNode, name: str) -> int | None:
    """Return the integer literal that the top level of `loop` adds to `name` in each iteration, if any."""
    lines = loop.body.body if isinstance(loop, (cst.For, cst.While)) else ()
    for line in lines:
        for statement in line.body if type(line) is cst.SimpleStatementLine else ():
            target: cst.CSTNode | None = None
            step = None
            if type(statement) is cst.AugAssign:
                target, step = statement.target, statement.value
            elif type(statement) is cst.Assign and type(statement.value) is cst.BinaryOperation:
                assigns_name = get_display_name(statement.targets[0].target) == name
                target, step = statement.value.left if assigns_name else None, statement.value.right
            if (
                target
                and get_display_name(target) == name
                and type(step) is cst.Integer
                and step.value.isdecimal()
            ):
                return int(step.value[:9])
    return None
