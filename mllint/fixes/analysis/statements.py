"""Indexes the statements of a source with their suite, variable names and text offsets.

Uses `ast` because it provides the position of every node. A cell that fails to parse is opaque.
"""

import ast
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import accumulate

from mllint.findings import Location
from mllint.fixes.analysis.syntax_queries import (
    FIT_METHODS,
    FixNotApplicableError,
    get_base_name,
    get_callee_name,
    get_identifier,
    is_in_place,
    require_condition,
)
from mllint.fixes.fix import split_lines
from mllint.project.module_index import parse_python_ast
from mllint.sources.limits import find_excessive_nesting
from mllint.sources.source import Cell, Source

FUNCTION_NODES = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITION_NODES = (*FUNCTION_NODES, ast.ClassDef)
LOOP_NODES = (ast.For, ast.AsyncFor, ast.While)
IMPORT_NODES = (ast.Import, ast.ImportFrom)

_SCOPE_LEAF_NODES = frozenset((*DEFINITION_NODES, ast.Lambda, ast.Name, ast.Constant))
_RECEIVER_MUTATORS = frozenset(
    (
        *FIT_METHODS,
        *("partial_fit", "fit_predict", "set_params", "set_output", "pop", "insert", "append", "extend"),
        *("remove", "update", "sort", "reverse", "clear", "fill", "resize", "put", "setdefault"),
    )
)
_ARGUMENT_MUTATORS = frozenset(("shuffle", "place", "putmask", "copyto", "fill_diagonal"))
_CELL_MAGIC_PATTERN = re.compile(r"\s*%%(?!(?:time|capture)\b)")


class CellText:
    """The original text of a cell, with line offsets."""

    def __init__(self, cell: Cell) -> None:
        self.number = cell.number
        self.text = cell.text
        self.lines = split_lines(cell.text)
        self.code_lines = cell.code.split("\n")
        self.line_offsets = list(accumulate(map(len, self.lines), initial=0))
        self._column_shifts = cell.column_shifts
        ending = re.search(r"\r\n?|\n", cell.text)
        self.newline = ending[0] if ending else "\n"

    def to_offset(self, line: int, utf8_column: int) -> int:
        column = len(self.code_lines[line - 1].encode()[:utf8_column].decode())
        return self.line_offsets[line - 1] + column + self._column_shifts.get(line, 0)

    def is_plain_python(self, first: int, last: int) -> bool:
        """Return whether lines `first` to `last` (inclusive) are unaffected by IPython magics."""
        lines = zip(self.lines[first - 1 : last], self.code_lines[first - 1 : last], strict=False)
        return not _CELL_MAGIC_PATTERN.match(self.text) and all(
            source_line.rstrip("\r\n") == code_line for source_line, code_line in lines
        )


class Statement:
    def __init__(
        self, node: ast.stmt, cell: CellText, suite: list[Statement], parent: Statement | None
    ) -> None:
        self.node = node
        self.cell = cell
        self.suite = suite  # the top-level statements of all notebook cells form one suite
        self.index = len(suite)
        self.parent = parent
        self.bodies: list[list[Statement]] = []

    @property
    def ancestors(self) -> Iterator[Statement]:
        if self.parent:
            yield self.parent
            yield from self.parent.ancestors

    def get_enclosing_in_suite(self, suite: list[Statement]) -> Statement:
        """Return the statement in `suite` that is or contains this statement."""
        enclosing = next((ancestor for ancestor in (self, *self.ancestors) if ancestor.suite is suite), None)
        if enclosing is None:
            raise FixNotApplicableError(f"line {self.node.lineno} is outside the expected block")
        return enclosing

    @property
    def scope(self) -> Statement | None:
        return next(
            (ancestor for ancestor in self.ancestors if isinstance(ancestor.node, DEFINITION_NODES)), None
        )

    @property
    def start_position(self) -> tuple[int, int, int]:
        return self.cell.number, self.node.lineno, self.node.col_offset

    @cached_property
    def load_nodes(self) -> list[ast.Name]:
        return list(find_free_loads(self.node))

    @cached_property
    def read_names(self) -> set[str]:
        return {load.id for load in self.load_nodes}

    @cached_property
    def bound_names(self) -> set[str]:
        return set(find_bound_names(self.node))

    @cached_property
    def header_bound_names(self) -> set[str]:
        """The names bound by the statement excluding its bodies, such as a loop variable."""
        parts: list[ast.AST] = [self.node]
        for descendant in parts:
            parts += (child for child in ast.iter_child_nodes(descendant) if not isinstance(child, ast.stmt))
        return {
            descendant.id
            for descendant in parts
            if isinstance(descendant, ast.Name) and isinstance(descendant.ctx, ast.Store)
        }

    @cached_property
    def local_names(self) -> set[str]:
        """The parameters and local variables of a function definition; empty for other statements."""
        return find_local_names(self.node) if isinstance(self.node, FUNCTION_NODES) else set()

    @cached_property
    def calls(self) -> list[ast.Call]:
        return [child for child in ast.walk(self.node) if isinstance(child, ast.Call)]

    @cached_property
    def deferred_load_nodes(self) -> list[ast.Name]:
        """The loads of free variables in the functions and classes that the statement defines."""
        definitions = (
            child for child in ast.walk(self.node) if isinstance(child, (*DEFINITION_NODES, ast.Lambda))
        )
        return [load for child in definitions for load in find_free_loads(child)]

    @cached_property
    def mutated_names(self) -> set[str]:
        """The names whose objects the statement may mutate in place."""
        return {
            get_base_name(changed)
            for node in _walk_scope(self.node)
            for changed in _find_mutation_targets(node)
        } - {""}

    @cached_property
    def has_jump(self) -> bool:
        """Whether a `break` or `continue` in the statement may skip the rest of its suite."""
        is_loop = isinstance(self.node, LOOP_NODES)
        return not is_loop and any(isinstance(node, ast.Break | ast.Continue) for node in ast.walk(self.node))


class SyntaxIndex:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.top_level_statements: list[Statement] = []
        self.statements: list[Statement] = []
        self.cells = {cell.number: CellText(cell) for cell in source.cells}
        self.unparsed_cells: list[CellText] = []
        self.parents: dict[ast.AST, ast.AST] = {}
        self._statement_by_node: dict[ast.AST, Statement] = {}
        for cell in source.cells:
            module = try_parse_code(cell.code)
            if module is None:
                self.unparsed_cells.append(self.cells[cell.number])
            else:
                self._index_statements(module.body, self.cells[cell.number], self.top_level_statements, None)

    def _index_statements(
        self, body: list[ast.stmt], cell: CellText, suite: list[Statement], parent: Statement | None
    ) -> None:
        for node in body:
            statement = Statement(node, cell, suite, parent)
            suite.append(statement)
            self.statements.append(statement)
            pending: list[ast.AST] = [node]
            for descendant in pending:
                self._statement_by_node[descendant] = statement
                if type(descendant) is ast.Name or type(descendant) is ast.Constant:
                    continue
                for _, field in ast.iter_fields(descendant):
                    children = field if isinstance(field, list) else [field]
                    if children and isinstance(children[0], ast.stmt):
                        statement.bodies.append([])
                        self._index_statements(children, cell, statement.bodies[-1], statement)
                        continue
                    nodes = [child for child in children if isinstance(child, ast.AST)]
                    self.parents.update(dict.fromkeys(nodes, descendant))
                    pending += nodes

    def get_statement(self, node: ast.AST) -> Statement:
        return self._statement_by_node[node]

    def find_node_at(self, location: Location) -> ast.AST:
        """Return the innermost node that ends at the end of `location` and contains its start.

        In a long method chain, `location` starts at the method name rather than at the node.
        """
        cell = self.cells.get(location.cell)
        if cell is None or location.end_line > len(cell.lines):
            raise FixNotApplicableError(f"cell {location.cell} has no line {location.end_line}")
        start = cell.line_offsets[location.line - 1] + location.column - 1
        end = cell.line_offsets[location.end_line - 1] + location.end_column - 1
        candidates = [
            node
            for node in self._nodes_by_end_line.get((location.cell, location.end_line), ())
            if self.get_span(node)[0] <= start and self.get_span(node)[1] == end
        ]
        require_condition(candidates, f"no node at line {location.line}, column {location.column}")
        return max(reversed(candidates), key=lambda node: self.get_span(node)[0])

    @cached_property
    def _nodes_by_end_line(self) -> dict[tuple[int, int], list[ast.AST]]:
        nodes: dict[tuple[int, int], list[ast.AST]] = {}
        for node, statement in self._statement_by_node.items():
            if isinstance(node, ast.expr | ast.stmt):
                nodes.setdefault((statement.cell.number, node.end_lineno or 0), []).append(node)
        return nodes

    @cached_property
    def used_names(self) -> set[str]:
        """All names that the file may read or bind, including every word of an unparsed cell."""
        names = {word for cell in self.unparsed_cells for word in re.findall(r"\w+", cell.text)}
        names.update(child.arg for child in self.parents if isinstance(child, ast.arg))
        return names.union(*(statement.read_names | statement.bound_names for statement in self.statements))

    def get_span(self, node: ast.AST) -> tuple[int, int]:
        cell, fields = self.get_statement(node).cell, vars(node)
        return cell.to_offset(fields["lineno"], fields["col_offset"]), cell.to_offset(
            fields["end_lineno"], fields["end_col_offset"]
        )

    def get_text(self, node: ast.AST, replacements: Mapping[ast.AST, str] | None = None) -> str:
        """Return the source text of `node`, substituting `replacements` for the descendants that it maps."""
        cell_text = self.get_statement(node).cell.text
        start, end = self.get_span(node)
        pieces: list[str] = []
        replaced = [child for child in ast.walk(node) if child in replacements] if replacements else []
        for child in sorted(replaced, key=lambda child: self.get_span(child)[0]):
            first, last = self.get_span(child)
            if replacements and first >= start:
                pieces += cell_text[start:first], replacements[child]
                start = last
        return "".join(pieces) + cell_text[start:end]


def try_parse_code(code: str) -> ast.Module | None:
    if find_excessive_nesting(code) is not None:
        return None
    try:
        return parse_python_ast(code)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return None


def _walk_scope(node: ast.AST) -> Iterator[ast.AST]:
    """Yield `node` and its descendants, without entering functions, classes or lambdas."""
    pending = [node]
    for descendant in pending:
        yield descendant
        if type(descendant) not in _SCOPE_LEAF_NODES:
            for (
                field
            ) in descendant._fields:  # `ast.iter_child_nodes` is too slow for the fixer's hottest loop
                child = getattr(descendant, field, None)
                if isinstance(child, list):
                    pending += (item for item in child if isinstance(item, ast.AST))
                elif field != "ctx" and isinstance(child, ast.AST):
                    pending.append(child)


def find_bound_names(node: ast.AST) -> Iterator[str]:
    for child in _walk_scope(node):
        if isinstance(child, ast.Name) and not isinstance(child.ctx, ast.Load):
            yield child.id
        elif isinstance(child, ast.alias):
            yield child.asname or child.name.partition(".")[0]
        elif (
            isinstance(child, (*DEFINITION_NODES, ast.ExceptHandler, ast.MatchAs, ast.MatchStar))
            and child.name
        ):
            yield child.name


def find_local_names(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> set[str]:
    body = function.body if isinstance(function.body, list) else [function.body]
    parameters = {child.arg for child in ast.walk(function.args) if isinstance(child, ast.arg)}
    return parameters.union(*map(find_bound_names, body))


def find_free_loads(node: ast.AST) -> Iterator[ast.Name]:
    """Yield the loads in `node` that resolve in its enclosing scope."""
    for descendant in _walk_scope(node):
        if isinstance(descendant, ast.Name) and not isinstance(descendant.ctx, ast.Store):
            yield descendant
        elif isinstance(descendant, ast.AugAssign) and isinstance(descendant.target, ast.Name):
            yield descendant.target
        elif isinstance(descendant, (*DEFINITION_NODES, ast.Lambda)):
            local_names = set() if isinstance(descendant, ast.ClassDef) else find_local_names(descendant)
            for child in ast.iter_child_nodes(descendant):
                is_outside = isinstance(child, ast.arguments)
                yield from (
                    load for load in find_free_loads(child) if is_outside or load.id not in local_names
                )


def _find_mutation_targets(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.Subscript | ast.Attribute) and not isinstance(node.ctx, ast.Load):
        return [node]
    if isinstance(node, ast.AugAssign):
        return [node.target]
    if isinstance(node, ast.Call) and not get_identifier(node.func):
        if get_callee_name(node) in _ARGUMENT_MUTATORS:
            return node.args[:1]
        if get_callee_name(node) in _RECEIVER_MUTATORS or is_in_place(node):
            return [node.func]
    return []
