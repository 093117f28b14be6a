"""The module index: top-level statements, definitions, imports and referenced names.

It is built with Python's own parser, which is eight times faster than LibCST's.
"""

import ast
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from mllint.sources.lexing import find_identifiers
from mllint.sources.limits import find_excessive_nesting

DEFINITION_TYPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_BODY_FIELDS = ("body", "handlers", "orelse", "finalbody", "cases")


class ImportSpec(NamedTuple):
    module: str
    level: int
    member: str  # of `from module import member`, which may be `*`; empty for `import module`
    alias: str  # the name that is bound


class IndexedStatement:
    """A top-level statement. The statements inside an `if`, `try` or `with` around a definition count too."""

    def __init__(self, node: ast.stmt, lines: Sequence[str]) -> None:
        self.node = node
        decorators = node.decorator_list if isinstance(node, DEFINITION_TYPES) else []
        self.start = (decorators[0] if decorators else node).lineno - 1  # index of the first line
        while decorators and self.start and not lines[self.start].lstrip().startswith("@"):
            self.start -= 1  # the decorator's expression is parenthesised
        self.end = node.end_lineno or node.lineno
        self._lines = lines

    @property
    def code(self) -> str:
        return "\n".join(self._lines[self.start : self.end])

    @cached_property
    def identifiers(self) -> set[str]:
        return find_identifiers(self.code)

    @property
    def is_definition(self) -> bool:
        return isinstance(self.node, DEFINITION_TYPES)

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, ast.Import | ast.ImportFrom)

    @property
    def is_registered(self) -> bool:
        """Whether it is a function with a decorator, which can pass it to a caller such as a CLI library."""
        return isinstance(self.node, ast.FunctionDef | ast.AsyncFunctionDef) and bool(
            self.node.decorator_list
        )

    @property
    def has_own_lines(self) -> bool:
        """Whether no other statement starts or ends on its lines."""
        if self.is_definition:
            return True
        before = self._lines[self.start].encode()[: self.node.col_offset]
        after = self._lines[self.end - 1].encode()[self.node.end_col_offset :]
        return not before.strip() and after.strip()[:1] in (b"", b"#")

    @property
    def bound_names(self) -> list[str]:
        """The names that it defines or assigns, without those that it imports."""
        if isinstance(self.node, DEFINITION_TYPES):
            return [self.node.name]
        targets = self.node.targets if isinstance(self.node, ast.Assign) else [self.node]
        names = (child for target in targets for child in ast.walk(target) if type(child) is ast.Name)
        return [name.id for name in names if type(name.ctx) is ast.Store]


class ModuleIndex:
    def __init__(self, tree: ast.Module, code: str) -> None:
        self.tree = tree
        self._code = code

    @cached_property
    def statements(self) -> list[IndexedStatement]:
        lines = self._code.split("\n")
        return [IndexedStatement(node, lines) for node in _flatten_conditionals(self.tree.body)]

    @cached_property
    def definitions(self) -> dict[str, list[IndexedStatement]]:
        definitions: dict[str, list[IndexedStatement]] = {}
        for statement in self.statements:
            for name in statement.bound_names:
                definitions.setdefault(name, []).append(statement)
        return definitions

    @cached_property
    def imports(self) -> list[ImportSpec]:
        """All imports, including those inside functions."""
        return list(find_imports(self.tree.body))

    @cached_property
    def imports_by_alias(self) -> dict[str, list[ImportSpec]]:
        imports: dict[str, list[ImportSpec]] = {}
        for spec in self.imports:
            imports.setdefault(spec.alias, []).append(spec)
        return imports


def parse_python_ast(code: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(code)


def index_code(code: str) -> ModuleIndex | None:
    """Return None if `code` is invalid or exceeds the nesting limit."""
    if find_excessive_nesting(code) is not None:
        return None
    try:
        return ModuleIndex(parse_python_ast(code), code)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return None


def find_imports(statements: Iterable[ast.AST], *, enter_functions: bool = True) -> Iterator[ImportSpec]:
    pending = list(statements)
    for node in pending:
        if isinstance(node, ast.Import):
            for alias in node.names:
                package = alias.name.partition(".")[0]
                yield ImportSpec(alias.name, 0, "", alias.asname or package)
                if package != alias.name and not alias.asname:
                    yield ImportSpec(package, 0, "", package)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                yield ImportSpec(node.module or "", node.level, alias.name, alias.asname or alias.name)
        elif enter_functions or not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            pending += _list_children(node)


def _list_children(node: ast.AST) -> list[ast.AST]:
    return [child for field in _BODY_FIELDS for child in getattr(node, field, ())]


def _flatten_conditionals(nodes: Iterable[ast.AST]) -> Iterator[ast.stmt]:
    for node in nodes:
        if isinstance(node, ast.ExceptHandler) or (
            isinstance(node, ast.If | ast.Try | ast.With)
            and any(isinstance(child, DEFINITION_TYPES) for child in _list_children(node))
        ):
            yield from _flatten_conditionals(_list_children(node))
        elif isinstance(node, ast.stmt):
            yield node
