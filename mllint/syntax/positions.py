"""Computes node positions, which LibCST does not store, by matching the tree against the text."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import Any

from mllint.sources.lexing import COMMENT_PATTERN, SIMPLE_LINE_PATTERN
from mllint.sources.limits import run_with_large_stack
from mllint.syntax import nodes as cst
from mllint.syntax.node_types import NODE_TYPES

type Span = tuple[int, int, int, int]  # line, column, end line, end column: from 1, the end exclusive

_NEXT_LINE_PATTERN = re.compile(rf"(?s)(?:;?\s*+(?:{COMMENT_PATTERN})?)*+({SIMPLE_LINE_PATTERN})")
_SKIPPABLE_TEXT_PATTERN = re.compile(rf"(?s)([a-z]++)|\s++|{COMMENT_PATTERN}|.")
# The number of `shape` entries in the header of each compound statement.
_HEADER_LENGTHS = {
    node_type: node_type.shape.index("body")
    for node_type in map(NODE_TYPES.__getitem__, ("If", "For", "While", "With"))
}


class PositionResolver:
    """Resolves spans lazily: most lines are deferred until `get_span` requests one of their nodes."""

    def __init__(self, module: cst.Module, code: str) -> None:
        self._code = code
        self._line_starts = list(accumulate([len(line) + 1 for line in code.split("\n")], initial=0))
        self._offset = 0
        self._token_starts: list[int] = []
        self._ranges: dict[object, tuple[int, int]] = {}
        self._deferred_lines: dict[
            object, tuple[Any, int]
        ] = {}  # each line and its offset, by its first statement
        run_with_large_stack(lambda: self._read_node(module))

    def get_span(self, node: cst.CSTNode, near: object = None) -> Span:
        """Return the span of `node`, searching `near` first. Raise `KeyError` if it is not in the module."""
        while node not in self._ranges:
            line, self._offset = (
                self._deferred_lines.pop(near)
                if near in self._deferred_lines
                else self._deferred_lines.popitem()[1]
            )
            header_fields = line.shape[: _HEADER_LENGTHS.get(type(line))]
            run_with_large_stack(partial(self._read_fields, line, header_fields))
        start, end = self._ranges[node]
        return *self._to_line_and_column(start), *self._to_line_and_column(end)

    def _to_line_and_column(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def _read_node(self, node: Any) -> None:
        shape = node.shape
        has_own_parentheses = node.lpar and "lpar" not in shape
        if has_own_parentheses:
            self._read_child(node.lpar)
        if shape[0] == "decorators":
            self._read_child(node.decorators)
            shape = shape[1:]
        first_token_index = len(self._token_starts)
        if (
            type(node) in _HEADER_LENGTHS
            and type(node.body) is cst.IndentedBlock
            and self._try_defer_line(node, node)
        ):
            self._offset -= len(":")
            shape = shape[_HEADER_LENGTHS[type(node)] :]
        self._read_fields(node, shape)
        start = (
            self._token_starts[first_token_index]
            if first_token_index < len(self._token_starts)
            else self._offset
        )
        self._ranges[node] = start, self._offset
        if has_own_parentheses:
            self._read_child(node.rpar)

    def _read_fields(self, node: Any, shape: Sequence[str]) -> None:
        for part in shape:
            if part[0] == "'":
                self._read_token(part[1:-1])
            elif value := getattr(node, part):
                self._read_child(value)

    def _read_child(self, part: Any) -> None:
        if type(part) is str:
            self._read_token(part)
        elif type(part) is not tuple:
            self._read_node(part)
        else:
            for item in part:
                if not (type(item) is cst.SimpleStatementLine and self._try_defer_line(item, item.body[0])):
                    self._read_child(item)

    def _try_defer_line(self, line: cst.CSTNode, statement: cst.CSTNode) -> bool:
        """Defer `line` and return True if the next logical line matches `SIMPLE_LINE_PATTERN`."""
        match = _NEXT_LINE_PATTERN.match(self._code, self._offset)
        if match:
            start = match.start(1)
            self._deferred_lines[statement] = line, start
            self._token_starts.append(start)
            self._offset = start + len(match[1].rstrip(" \t\f;"))
            self._ranges[line] = start, self._offset
        return bool(match)

    def _read_token(self, token: str) -> None:
        """Advance past `token`, skipping the keywords, punctuation and comments before it."""
        code, offset = self._code, self._offset
        while skipped := _SKIPPABLE_TEXT_PATTERN.match(code, offset):
            if code.startswith(token, offset) and len(token) >= len(skipped[1] or ""):
                break
            offset = skipped.end()
        self._token_starts.append(offset)
        self._offset = offset + len(token)
