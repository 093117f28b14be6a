"""Reaching definitions and uses of variables. The analysis is conservative: a possible use is a use."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property

from mllint.fixes.analysis.statements import (
    DEFINITION_NODES,
    FUNCTION_NODES,
    IMPORT_NODES,
    LOOP_NODES,
    Statement,
    SyntaxIndex,
    find_bound_names,
    find_free_loads,
)
from mllint.fixes.analysis.syntax_queries import (
    FixNotApplicableError,
    evaluate_literal,
    get_argument,
    get_assignments,
    get_base_name,
    get_identifier,
    get_target_and_value,
    is_call,
    require_condition,
)
from mllint.fixes.related_files import RelatedFiles
from mllint.sources.source import Source

_DYNAMIC_LOOKUP_BUILTINS = frozenset(("eval", "exec", "globals", "locals"))
_SHUFFLE_SPLITTERS = ("ShuffleSplit", "StratifiedShuffleSplit", "GroupShuffleSplit")
_BRANCH_NODES = (ast.If, ast.Try)
_NAME_READING_MAGIC_PATTERN = re.compile(r"\s*(?:[\w, ]+=\s*)?(?:%(?!pip|conda|cd|matplotlib)|!.*[{$])")


class DefUseAnalysis(SyntaxIndex):
    def __init__(self, source: Source, related: RelatedFiles | None = None) -> None:
        super().__init__(source)
        self._related = related or RelatedFiles(source.path)

    def find_uses(self, statement: Statement, name: str) -> list[ast.Name]:
        """Return the loads that may read the value of `name` after `statement`."""
        require_condition(
            name not in self._untrackable_names,
            f"`{name}` is global, nonlocal, or used in a magic or an unparsed cell",
        )
        require_condition(not self._has_dynamic_lookup, "the file uses `eval`, `exec`, `globals` or `locals`")
        require_condition(
            statement.scope or not self.is_imported, f"`{name}` may be read by an importing module"
        )
        require_condition(
            not (statement.scope and isinstance(statement.scope.node, ast.ClassDef)),
            f"`{name}` is bound in a class body",
        )
        uses = list(self._find_closure_uses(statement, name))
        while True:
            following = statement.suite[statement.index + 1 :]
            parent = statement.parent
            is_guarded = any(
                isinstance(ancestor.node, ast.Try | ast.TryStar) for ancestor in statement.ancestors
            )
            is_killed = self._collect_uses(following, name, uses) and not is_guarded
            if is_killed or parent is None or isinstance(parent.node, DEFINITION_NODES):
                return list(dict.fromkeys(uses))
            if isinstance(parent.node, ast.While):
                uses += (load for load in find_free_loads(parent.node.test) if load.id == name)
            if isinstance(
                parent.node, (*LOOP_NODES, ast.Try, ast.TryStar)
            ) and not self.is_single_iteration_loop(parent):
                for body in parent.bodies:
                    if body is not statement.suite or isinstance(parent.node, LOOP_NODES):
                        self._collect_uses(body, name, uses)
            statement = parent

    def _collect_uses(self, statements: Iterable[Statement], name: str, uses: list[ast.Name]) -> bool:
        """Append the loads of `name` in `statements` to `uses`. Return whether it is definitely rebound."""
        may_skip = False
        for statement in statements:
            node = statement.node
            loads = [load for load in statement.load_nodes if load.id == name]
            if not statement.bodies or isinstance(node, DEFINITION_NODES):
                uses += loads
                is_rebound = name in _get_definite_bindings(statement)
            elif isinstance(node, ast.For) and not node.orelse and name in find_bound_names(node.target):
                uses += (load for load in loads if self.get_statement(load) is statement)
                is_rebound = self.is_single_iteration_loop(statement)
            elif loads or name in statement.bound_names:
                uses += (load for load in loads if self.get_statement(load) is statement)
                rebound_by_branch = [self._collect_uses(body, name, uses) for body in statement.bodies]
                is_exhaustive = isinstance(node, ast.With) or (isinstance(node, ast.If) and node.orelse)
                is_rebound = bool(is_exhaustive or self.is_single_iteration_loop(statement)) and all(
                    rebound_by_branch
                )
            else:
                is_rebound = False
            if is_rebound:
                return not may_skip
            may_skip = may_skip or statement.has_jump
        return False

    def _find_closure_uses(self, statement: Statement, name: str) -> Iterator[ast.Name]:
        """Yield the loads of `name` in functions defined before `statement`, which may run at any time."""
        for other in self.statements:
            if (
                other.start_position < statement.start_position
                and name in other.read_names
                and other.scope is statement.scope
            ):
                yield from (load for load in other.deferred_load_nodes if load.id == name)

    def find_definition(self, statement: Statement, name: str) -> Statement | None:
        """Return the unique definition of `name` that reaches `statement`, or None."""
        for enclosing in (statement, *statement.ancestors):
            if enclosing is not statement:
                if isinstance(enclosing.node, FUNCTION_NODES):
                    return self._find_unique_global_binding(name, enclosing)
                may_repeat = isinstance(enclosing.node, LOOP_NODES) and name in enclosing.bound_names
                if name in enclosing.header_bound_names or (
                    may_repeat and not self.is_single_iteration_loop(enclosing)
                ):
                    return None
            for earlier in reversed(enclosing.suite[: enclosing.index]):
                if name in earlier.bound_names:
                    if self.is_single_iteration_loop(earlier):
                        inside = (inner for inner in reversed(earlier.bodies[0]) if name in inner.bound_names)
                        earlier = next(inside, earlier)
                    return earlier if name in _get_definite_bindings(earlier) else None
        return None

    def is_single_iteration_loop(self, statement: Statement) -> bool:
        """Return whether `statement` loops over a splitter with `n_splits=1`, without jumps or `else`."""
        loop = statement.node
        if (
            not isinstance(loop, ast.For)
            or loop.orelse
            or any(inner.has_jump for inner in statement.bodies[0])
        ):
            return False
        call = loop.iter.args[0] if is_call(loop.iter, "enumerate") and loop.iter.args else loop.iter
        if not is_call(call, "split") or not isinstance(call.func, ast.Attribute):
            return False
        splitter = self.resolve_name(call.func.value)
        return (
            is_call(splitter, *_SHUFFLE_SPLITTERS)
            and self.evaluate_constant(get_argument(splitter, 0, "n_splits")) == 1
        )

    def _find_unique_global_binding(self, name: str, function: Statement) -> Statement | None:
        """Return the unique module-level definition of `name` that is visible in `function`, or None."""
        if any(name in ancestor.local_names for ancestor in (function, *function.ancestors)):
            return None
        bindings = [other for other in self.top_level_statements if name in other.bound_names]
        is_unique = len({ast.dump(binding.node) for binding in bindings}) == 1
        is_definite = (
            is_unique
            and name in _get_definite_bindings(bindings[0])
            and name not in self._global_or_nonlocal_names
        )
        return bindings[0] if is_definite else None

    def resolve_name(self, node: ast.expr) -> ast.expr:
        """Return the expression assigned to `node` if it is a name with a unique definition, else `node`."""
        definition = (
            self.find_definition(self.get_statement(node), node.id) if isinstance(node, ast.Name) else None
        )
        return dict(get_assignments(definition.node)).get(get_identifier(node), node) if definition else node

    def find_branch_values(self, name: ast.Name) -> list[ast.expr]:
        """Return the values that a preceding `if` or `try` assigns to `name`; empty unless all paths do."""
        consumer = self.get_statement(name)
        block = next(
            (other for other in reversed(consumer.suite[: consumer.index]) if name.id in other.bound_names),
            None,
        )
        is_repeated = isinstance(consumer.node, LOOP_NODES) and name.id in consumer.bound_names
        if (
            block is None
            or is_repeated
            or not block.bodies
            or not _is_bound_on_all_paths([block.node], name.id)
        ):
            return []
        bindings = [
            other for other in self.statements if block in other.ancestors and name.id in other.bound_names
        ]
        values = [
            dict(get_assignments(other.node)).get(name.id)
            for other in bindings
            if not isinstance(other.node, _BRANCH_NODES)
        ]
        return [value for value in values if value] if all(values) else []

    def evaluate_constant(self, node: ast.expr | None) -> object:
        """Return the value of `node` if it is a literal or an unmutated name bound to one, else None."""
        if node is None or get_identifier(node) in self._mutated_names:
            return None
        return evaluate_literal(self.resolve_name(node))

    def get_qualified_name(self, node: ast.expr) -> str:
        """Return the qualified name of `node` (`numpy.mean` for `np.mean`). An unbound name is unchanged."""
        if isinstance(node, ast.Attribute):
            return f"{self.get_qualified_name(node.value)}.{node.attr}"
        name = get_identifier(node)
        candidates = self._qualified_names.get(name, {name})
        return min(candidates) if len(candidates) == 1 else ""

    def is_import(self, name: str) -> bool:
        return any(self._qualified_names.get(name, ()))

    @cached_property
    def _qualified_names(self) -> dict[str, set[str]]:
        qualified_names: dict[str, set[str]] = {}
        for statement in self.statements:
            for name in _get_definite_bindings(statement):
                qualified_names.setdefault(name, set()).add(get_imported_name(statement.node, name))
        return qualified_names

    def get_required_names(self, statement: Statement) -> set[str]:
        """Return the names that `statement` reads, directly or through functions defined in this file."""
        return statement.read_names | self.get_indirect_reads(statement)

    def get_indirect_reads(self, statement: Statement) -> set[str]:
        reads: set[str] = set()
        pending = list(statement.read_names)
        for name in pending:
            pending += (new := self._reads_by_callable.get(name, set()) - reads)
            reads |= new
        return reads

    def slice_backward(self, statement: Statement, reads: Iterable[str] | None = None) -> Iterator[Statement]:
        """Yield the statements before `statement` that may affect `reads` (default: all), in reverse."""
        names = set(statement.read_names if reads is None else reads)
        for enclosing in (statement, *statement.ancestors):
            for earlier in reversed(enclosing.suite[: enclosing.index]):
                if self.get_modified_names(earlier) & names:
                    names |= earlier.read_names
                    yield earlier

    def slice_forward(
        self, starts: Collection[Statement], span: Iterable[Statement]
    ) -> tuple[list[Statement], set[str]]:
        """Return the statements of `span` in or dependent on `starts`, and the names affected at its end."""
        dependents: list[Statement] = []
        affected: set[str] = set()
        for statement in span:
            if statement in starts or self.get_required_names(statement) & affected:
                dependents.append(statement)
                affected |= self.get_modified_names(statement)
            elif not statement.bodies:
                affected -= statement.bound_names
        return dependents, affected

    def get_modified_names(self, statement: Statement) -> set[str]:
        """Return the names that `statement` may bind or mutate, also through functions in this file."""
        changed = statement.bound_names | statement.mutated_names
        if isinstance(statement.node, DEFINITION_NODES):
            return changed
        for call in statement.calls if self._mutations_by_callable else ():
            if mutated := self._mutations_by_callable.get(get_base_name(call.func)):
                arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
                changed = changed | mutated | {get_base_name(value) for value in arguments}
        return changed - {""}

    def require_unchanged(self, names: Iterable[str], statements: Iterable[Statement]) -> None:
        required = set(names)
        for statement in statements:
            if changed := required & self.get_modified_names(statement):
                raise FixNotApplicableError(f"`{min(changed)}` is modified on line {statement.node.lineno}")

    def get_statements_between(self, first: Statement, last: Statement) -> Sequence[Statement]:
        """Return the statements that may run between `first` and `last`.

        `last` must be in the suite of `first`, or nested in a statement of that suite.
        """
        enclosing = last.get_enclosing_in_suite(first.suite)
        if enclosing.index <= first.index or last.scope is not first.scope:
            raise FixNotApplicableError(
                f"line {last.node.lineno} does not follow line {first.node.lineno} in the same scope"
            )
        return first.suite[first.index + 1 : enclosing.index + (enclosing is not last)]

    @cached_property
    def _mutated_names(self) -> set[str]:
        return set().union(*(statement.mutated_names for statement in self.statements))

    @cached_property
    def _reads_by_callable(self) -> dict[str, set[str]]:
        reads: dict[str, set[str]] = {}
        for statement in self.statements:
            if isinstance(statement.node, DEFINITION_NODES) or isinstance(
                get_target_and_value(statement.node)[1], ast.Lambda
            ):
                for name in statement.bound_names:
                    reads.setdefault(name, set()).update(statement.read_names)
        return reads

    @cached_property
    def _mutations_by_callable(self) -> dict[str, set[str]]:
        """The free variables that each function or class mutates; those without mutations are omitted."""
        mutations: dict[str, set[str]] = {}
        for statement in self.statements:
            for ancestor in statement.ancestors:
                if isinstance(ancestor.node, DEFINITION_NODES) and statement.mutated_names:
                    mutations.setdefault(ancestor.node.name, {""}).update(
                        statement.mutated_names & ancestor.read_names
                    )
        return mutations

    @cached_property
    def _untrackable_names(self) -> set[str]:
        texts = [cell.text for cell in self.unparsed_cells]
        for cell in self.cells.values():
            for source_line, code_line in zip(cell.lines, cell.code_lines, strict=False):
                if _NAME_READING_MAGIC_PATTERN.match(source_line):
                    texts += set(re.findall(r"\w+", source_line)) - set(re.findall(r"\w+", code_line))
        return set(re.findall(r"\w+", " ".join(texts))) | self._global_or_nonlocal_names

    @cached_property
    def _global_or_nonlocal_names(self) -> set[str]:
        nodes = (other.node for other in self.statements)
        return {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}

    @cached_property
    def _has_dynamic_lookup(self) -> bool:
        return any(statement.read_names & _DYNAMIC_LOOKUP_BUILTINS for statement in self.top_level_statements)

    @property
    def is_imported(self) -> bool:
        return bool(self._related.importers)


def get_imported_name(node: ast.stmt, name: str) -> str:
    """Return the qualified name that the import `node` binds to `name`, or an empty string."""
    for alias in node.names if isinstance(node, IMPORT_NODES) else ():
        if isinstance(node, ast.ImportFrom) and (alias.asname or alias.name) == name:
            return f"{'.' * node.level}{node.module or ''}.{alias.name}"
        if name == (alias.asname or alias.name.partition(".")[0]):
            return alias.name if alias.asname else name
    return ""


def _is_bound_on_all_paths(body: Sequence[ast.stmt], name: str) -> bool:
    """Return whether every path through `body` assigns `name`, returns, raises or exits."""
    for node in body:
        if isinstance(node, _BRANCH_NODES):
            others = (
                [node.orelse] if isinstance(node, ast.If) else [handler.body for handler in node.handlers]
            )
            if all(_is_bound_on_all_paths(branch, name) for branch in (node.body, *others)):
                return True
        elif (
            isinstance(node, ast.Raise | ast.Return)
            or name in dict(get_assignments(node))
            or ast.unparse(node).startswith("sys.exit(")
        ):
            return True
    return False


def _get_definite_bindings(statement: Statement) -> set[str]:
    node = statement.node
    if isinstance(node, (*IMPORT_NODES, *DEFINITION_NODES, ast.Delete)):
        return statement.bound_names
    if not isinstance(node, ast.Assign | ast.AnnAssign) or node.value is None:
        return set()
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    return {get_identifier(item) for target in targets for item in getattr(target, "elts", [target])} - {""}
