"""Forward data flow: the expressions of a file whose value may depend on value expressions."""

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence

from mllint.fixes.analysis.def_use import DefUseAnalysis
from mllint.fixes.analysis.statements import FUNCTION_NODES, Statement
from mllint.fixes.analysis.syntax_queries import (
    collect_names,
    get_base_name,
    get_callee_name,
    get_identifier,
    get_target_and_value,
    is_call,
    require_condition,
)
from mllint.fixes.patterns.split_calls import is_two_way_split

CONTAINER_METHODS = ("append", "extend", "insert", "add", "update", "setdefault")


class Propagation:
    """Follows `seeds` through operators, calls, variables, attributes, containers and local functions.

    `edges` pairs each dependent expression with the node that consumes it. A consumer for which `is_sink` is
    true has an edge, but does not depend on the seeds. A method in `mutators` makes its receiver dependent.
    """

    def __init__(
        self,
        analysis: DefUseAnalysis,
        seeds: Iterable[ast.AST],
        is_sink: Callable[[ast.AST], bool] = lambda _: False,
        mutators: Sequence[str] = CONTAINER_METHODS,
    ) -> None:
        self.nodes: set[ast.AST] = set()
        self.edges: list[tuple[ast.AST, ast.AST]] = []
        self._analysis, self._is_sink, self._mutators = analysis, is_sink, mutators
        self._functions = [other for other in analysis.statements if isinstance(other.node, FUNCTION_NODES)]
        pending = list(seeds)
        for node in pending:
            if node not in self.nodes:
                self.nodes.add(node)
                pending += self._find_successors(node)

    def _find_successors(self, node: ast.AST) -> Iterator[ast.AST]:
        analysis = self._analysis
        statement, parent = analysis.get_statement(node), analysis.parents[node]
        if isinstance(parent, ast.keyword):
            parent = analysis.parents[parent]
        value = getattr(statement.node, "value", None)
        if isinstance(parent, ast.Tuple) and parent is value and not isinstance(statement.node, ast.Expr):
            yield from self._follow_result(statement, node, [item is node for item in parent.elts])
            return
        if isinstance(parent, ast.Call) and node is not parent.func:
            parameter_loads = self._find_parameter_loads(parent, node)
            yield from parameter_loads or ()
            if parameter_loads is not None and get_identifier(parent.func):
                return
            if parent is value and node in parent.args and is_two_way_split(analysis, parent):
                self.edges.append((node, parent))
                mask = [argument is node for argument in parent.args for _ in range(2)]
                yield from self._follow_result(statement, parent, mask)
                return
            if is_call(parent, *self._mutators) and isinstance(parent.func, ast.Attribute):
                yield from self._follow_target(statement, parent.func.value)
        if node is value and not isinstance(parent, ast.Expr):
            yield from self._follow_result(statement, node, [])
            return
        self.edges.append((node, parent))
        if isinstance(parent, ast.For | ast.comprehension) and node is parent.iter:
            names = collect_names(parent.target)
            yield from (child for child in ast.walk(statement.node) if _is_load(child, names))
        elif isinstance(parent, ast.NamedExpr):
            yield from find_later_loads(analysis, statement, {parent.target.id})
        if isinstance(parent, ast.expr) and not self._is_sink(parent):
            yield parent

    def _follow_result(self, statement: Statement, value: ast.AST, mask: list[bool]) -> Iterator[ast.AST]:
        """Follow the `value` that `statement` assigns or returns. `mask` marks a tuple's dependent items."""
        analysis, node = self._analysis, statement.node
        if isinstance(node, ast.Return) and statement.scope:
            require_condition(
                not analysis.is_imported,
                f"`{getattr(statement.scope.node, 'name', '')}` may return a changed value to another module",
            )
            name = getattr(statement.scope.node, "name", "")
            for call in (child for child in analysis.parents if is_call(child, name)):
                caller = analysis.get_statement(call)
                if mask and isinstance(caller.node, ast.Assign) and caller.node.value is call:
                    yield from self._follow_result(caller, call, mask)
                else:
                    yield call
        targets = [node.target] if isinstance(node, ast.AugAssign | ast.AnnAssign) else []
        for target in getattr(node, "targets", targets):
            items = getattr(target, "elts", [])
            is_unpacked = mask and len(items) == len(mask)
            selected = [item for index, item in enumerate(items) if is_unpacked and mask[index]]
            for item in selected or [target]:
                self.edges.append((value, item))
                yield from self._follow_target(statement, item)

    def _follow_target(self, statement: Statement, target: ast.expr) -> Iterator[ast.AST]:
        analysis = self._analysis
        for item in getattr(target, "elts", ()):
            yield from self._follow_target(statement, item)
        if isinstance(target, ast.Subscript | ast.Starred):
            yield from self._follow_target(statement, target.value)
        elif isinstance(target, ast.Attribute):
            attributes = (child for child in analysis.parents if isinstance(child, ast.Attribute))
            yield from (
                attribute
                for attribute in attributes
                if attribute.attr == target.attr and type(attribute.ctx) is ast.Load
            )
        elif name := get_base_name(target):
            yield from analysis.find_uses(statement, name)

    def _find_parameter_loads(self, call: ast.Call, argument: ast.AST) -> list[ast.AST] | None:
        """Return the loads of the parameter that gets `argument`, or None if `call` has no local callee."""
        loads: list[ast.AST] | None = None
        for function in self._functions:
            node, owner = function.node, function.parent and function.parent.node
            assert isinstance(node, FUNCTION_NODES)
            is_method = isinstance(owner, ast.ClassDef)
            if get_callee_name(call) != (
                getattr(owner, "name", "") if node.name == "__init__" else node.name
            ):
                continue
            parameters = [parameter.arg for parameter in (*node.args.posonlyargs, *node.args.args)][
                is_method:
            ]
            bound = dict(zip(call.args, parameters, strict=False))
            bound |= {
                keyword.value: keyword.arg
                for keyword in call.keywords
                if keyword.arg in parameters and keyword.arg
            }
            is_bound = isinstance(argument, ast.expr) and not isinstance(argument, ast.Starred)
            names = {name for value, name in bound.items() if is_bound and value is argument}
            loads = [
                *(loads or ()),
                *(p for p in ast.walk(node) if _is_load(p, names or function.local_names)),
            ]
        return loads


def _is_load(node: ast.AST, names: set[str]) -> bool:
    return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id in names


def find_later_loads(analysis: DefUseAnalysis, statement: Statement, names: set[str]) -> list[ast.Name]:
    """Return the loads that may read `names` after `statement`, or after a later assignment in its scope."""
    later = (
        other
        for other in analysis.statements
        if other.scope is statement.scope and other.start_position > statement.start_position
    )
    origins = [
        statement,
        *(other for other in later if other.bound_names & names and get_target_and_value(other.node)[0]),
    ]
    return [
        load
        for definition in origins
        for name in sorted(names)
        for load in analysis.find_uses(definition, name)
    ]
