"""Inlines the Python code in calls such as `get_ipython().run_cell_magic("time", "", "...")`.

nbconvert exports each magic as such a call. The inlined code has more lines than the original text,
so it comes with a source map.
"""

import ast
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from mllint.sources import magics
from mllint.sources.lexing import COMMENT_PATTERN, STRING_PATTERN
from mllint.sources.limits import find_excessive_nesting
from mllint.sources.source_maps import MappedText, SourceMap, concatenate, find_line_starts, map_to_offset

# For each method of IPython's shell: each parameter, with the text that precedes it in the magic's syntax.
_MAGIC_METHODS = {
    "run_cell_magic": {"magic_name": "%%", "line": " ", "cell": "\n"},
    "run_line_magic": {"magic_name": "%", "line": " "},
    "magic": {"arg_s": "%"},
}
_MAGIC_NAMES = "|".join(sorted(magics.PYTHON_CELL_MAGICS | {"run"}))
_CANDIDATE_CALL = rf"""magic\s*\(\s*(?:\w+\s*=|[uUrR]?['"]+%?(?:{_MAGIC_NAMES})\b)"""
_STRING_TOKEN = rf"(?s){COMMENT_PATTERN}|([rR]?)({STRING_PATTERN})"
_ESCAPE = r"(?s)(\\(?:N\{[^}]*\}|x..|u.{4}|U.{8}|[0-7]{1,3}|.))"


class _Replacement(NamedTuple):
    start: int
    end: int
    code: MappedText


def inline_magic_calls(text: str, code: str, shifts: Mapping[int, int]) -> tuple[str, SourceMap] | None:
    """Return `code` with its magic calls inlined, and a map to `text`; None if no call holds Python.

    `code` and `shifts` are the result of `magics.replace_magics` for `text`.
    """
    if not re.search(_CANDIDATE_CALL, code):
        return None
    original = MappedText(f"{text}\n", range(len(text) + 1)).replace_lines(f"{code}\n", shifts)
    inlined = _inline_calls(original)
    if inlined is original:
        return None
    source_map = SourceMap(inlined.offsets, find_line_starts(inlined.text), find_line_starts(text))
    return inlined.text[:-1], source_map


def _inline_calls(code: MappedText) -> MappedText:
    module = _parse_code(code.text) if re.search(_CANDIDATE_CALL, code.text) else None
    replacements = list(_CallInliner(code).find_replacements(module)) if module else []
    if not replacements:
        return code
    parts, copied = [], 0
    for start, end, replacement in sorted(replacements, key=lambda replacement: replacement[:2]):
        parts += [code.extract(copied, start), replacement]
        copied = end
    return concatenate([*parts, code.extract(copied)])


def _parse_code(code: str, mode: str = "exec") -> ast.AST | None:
    if find_excessive_nesting(code) is not None:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code, mode=mode)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return None


class _CallInliner:
    def __init__(self, code: MappedText) -> None:
        self._code = code
        self._lines = code.text.split("\n")
        self._line_starts = find_line_starts(code.text)

    def find_replacements(self, module: ast.AST) -> Iterator[_Replacement]:
        inlined_values: set[ast.AST] = set()
        for node in ast.walk(module):  # yields a parent before its children
            for field in ("body", "orelse", "finalbody"):
                if isinstance(suite := getattr(node, field, None), list):
                    yield from self._inline_statements(suite, inlined_values)
            if node not in inlined_values and (expression := self._extract_expression(node)):
                yield _Replacement(*self._get_span(node), expression)

    def _inline_statements(
        self, suite: Sequence[ast.stmt], inlined_values: set[ast.AST]
    ) -> Iterator[_Replacement]:
        """Where a statement's value is a call, insert its code before the statement and leave `None`."""
        bodies: dict[ast.stmt, tuple[ast.AST, MappedText]] = {}
        for statement in suite:
            value = getattr(statement, "value", None)
            if value is None or (not isinstance(statement, ast.Expr) and self._extract_expression(value)):
                continue
            if body := self._extract_code(value):
                bodies[statement] = value, body
        if not bodies:
            return
        prefix = self._get_line_prefix(suite[0])
        # A suite on the line of its header moves below the header.
        indent = prefix if not prefix.strip() else self._get_nested_indent(suite[0])
        previous_end = None
        for statement in suite:
            start, end = self._get_span(statement)
            offset = self._code.offsets[start]
            if self._get_line_prefix(statement).strip():
                yield _Replacement(previous_end or start, start, map_to_offset(f"\n{indent}", offset))
            previous_end = end
            if statement in bodies:
                call, body = bodies[statement]
                inlined_values.add(call)
                parts = []
                for line in body.split_lines():
                    parts += [map_to_offset(indent, line.offsets[0]), line]
                inserted = concatenate([*parts, map_to_offset(indent, offset)]).extract(len(indent))
                yield _Replacement(start, start, inserted)
                call_start, call_end = self._get_span(call)
                yield _Replacement(
                    call_start, call_end, map_to_offset("None", self._code.offsets[call_start])
                )

    def _get_nested_indent(self, statement: ast.stmt) -> str:
        """Return an indentation deeper than that of the header on the line of `statement`."""
        line = self._lines[statement.lineno - 1]
        return line[: len(line) - len(line.lstrip())] + " "

    def _extract_expression(self, node: ast.AST) -> MappedText | None:
        """Return the code of a magic call in parentheses, if that code is one expression."""
        code = self._extract_code(node)
        if code is None:
            return None
        if code.text.startswith("pass;"):  # what `replace_magics` puts in place of `%time`
            code = code.extract(len("pass;"))
        if _parse_code(code.text.strip(), "eval") is None:
            return None
        return concatenate([map_to_offset("(", code.offsets[0]), code, map_to_offset(")", code.offsets[-1])])

    def _extract_code(self, node: ast.AST) -> MappedText | None:
        """Return the Python code that `node` runs, if it is a magic call with constant arguments."""
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)):
            return None
        separators = _MAGIC_METHODS.get(node.func.attr)
        if not separators or (node.func.attr == "magic" and "ipython" not in self._code.text.lower()):
            return None
        arguments = dict(zip(separators, node.args, strict=False))
        arguments |= {keyword.arg: keyword.value for keyword in node.keywords if keyword.arg}
        parts = []
        for parameter, separator in separators.items():
            argument = arguments.get(parameter)
            if not (isinstance(argument, ast.Constant) and isinstance(argument.value, str)):
                return None
            value, end_offset = self._decode_string(argument)
            if separator == "\n":
                value = _dedent_cell(value, end_offset)
            if not (separator == "%" and value.text.startswith("%")):
                parts.append(map_to_offset(separator, self._code.offsets[self._get_span(argument)[0]]))
            parts.append(value)
        magic = concatenate([*parts, map_to_offset("\n", end_offset)])
        if not magics.is_python_cell(magic.text):
            return None
        shifts: dict[int, int] = {}
        code = magics.replace_magics(magic.text, shifts)
        return _inline_calls(magic.replace_lines(code, shifts)) if code.strip() else None

    def _decode_string(self, literal: ast.Constant) -> tuple[MappedText, int]:
        """Return the value of `literal`, and the original offset of its closing quote."""
        source = self._code.extract(*self._get_span(literal))
        parts, end = [], 0
        for token in re.finditer(_STRING_TOKEN, source.text):
            if not token[2]:
                continue
            quote_length = 3 if token[2].startswith(("'''", '"""')) else 1
            start, end = token.start(2) + quote_length, token.end() - quote_length
            content = source.text[start:end]
            for index, piece in enumerate([content] if token[1] else re.split(_ESCAPE, content)):
                if index % 2:
                    parts.append(map_to_offset(_decode_escape(piece), source.offsets[start]))
                else:
                    parts.append(source.extract(start, start + len(piece)))
                start += len(piece)
        return concatenate(parts), source.offsets[end]

    def _get_span(self, node: ast.AST) -> tuple[int, int]:
        fields = vars(node)
        return (
            self._get_offset(fields["lineno"], fields["col_offset"]),
            self._get_offset(fields["end_lineno"], fields["end_col_offset"]),
        )

    def _get_offset(self, line: int, utf8_column: int) -> int:
        return self._line_starts[line - 1] + len(self._lines[line - 1].encode()[:utf8_column].decode())

    def _get_line_prefix(self, statement: ast.stmt) -> str:
        return self._code.text[self._line_starts[statement.lineno - 1] : self._get_span(statement)[0]]


def _dedent_cell(cell: MappedText, end_offset: int) -> MappedText:
    cell = concatenate([cell, map_to_offset("\n", end_offset)])
    shifts: dict[int, int] = {}
    return cell.replace_lines(magics.strip_cell_indent(cell.text, shifts), shifts)


def _decode_escape(escape: str) -> str:
    if escape == "\\\n":
        return ""
    if not re.match(r"""\\[\\'"abfnrtv0-7xuUN]""", escape):
        return escape
    character = escape.encode().decode("unicode_escape")
    return "\n" if character == "\r" else "\ufffd" if "\ud800" <= character <= "\udfff" else character
