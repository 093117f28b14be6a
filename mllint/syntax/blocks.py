"""The parsed code of a script or a notebook cell, with the positions of its nodes."""

from functools import cached_property
from typing import Any

from mllint.sources.source import Cell
from mllint.syntax import nodes as cst
from mllint.syntax.positions import PositionResolver, Span


class CodeBlock:
    def __init__(self, path: str, cell: Cell, module: cst.Module) -> None:
        self.path = path
        self.cell = cell.number
        self.code = cell.code
        self.statements = module.body
        self.references: dict[cst.CSTNode, Any] = {}  # by function; a cache for `interpreter.reachability`
        self.read_names: dict[cst.CSTNode, tuple[str, ...] | None] = {}  # for `interpreter.call_cache`
        self.literal_defaults: dict[cst.CSTNode, Any] = {}  # the parameter defaults, if all are literals
        self._source_cell = cell
        self._module = module

    def locate_node(self, node: cst.CSTNode, near: object = None) -> Span:
        """Return the span of `node` in the original text. The statement `near` is searched first."""
        line, column, end_line, end_column = self._positions.get_span(node, near)
        return *self._map_position(line, column), *self._map_position(end_line, end_column)

    def _map_position(self, line: int, column: int) -> tuple[int, int]:
        line, column = self._source_cell.get_text_position(line, column)
        # The code that replaced a magic can be longer than the magic.
        return line, min(column, len(self._lines[line - 1]) + 1) if line <= len(self._lines) else column

    @cached_property
    def _positions(self) -> PositionResolver:
        return PositionResolver(self._module, self.code)

    @cached_property
    def _lines(self) -> list[str]:
        return self._source_cell.lines
