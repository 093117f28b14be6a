"""Parses the cells of a source with LibCST."""

import re
from collections.abc import Sequence
from functools import cached_property

from mllint.feature_flags import is_fast_path_enabled
from mllint.project.module_index import parse_python_ast
from mllint.project.unit_test_filter import is_test_file, remove_test_code
from mllint.sources.lexing import to_line_and_column
from mllint.sources.limits import MAX_NESTING_DEPTH, find_excessive_nesting, run_with_large_stack
from mllint.sources.source import Cell, Source, SourceError, detect_non_code
from mllint.syntax import nodes as cst
from mllint.syntax.blocks import CodeBlock
from mllint.syntax.native_parser import parse_module


class Program:
    """The parsed blocks of a file, without its test code, and the errors of the cells that failed."""

    def __init__(self, source: Source, previous: Program | None = None) -> None:
        """Reuse the parsed cells of `previous` whose text is unchanged in `source`."""
        path = self.path = source.path
        self.cells = source.cells
        previous_cells = (
            previous._parsed_cells if previous and previous.path == path and is_fast_path_enabled() else {}
        )
        cells = {(cell.number, cell.text): cell for cell in source.cells if cell.code.strip()}
        self._parsed_cells: dict[tuple[int, str], CodeBlock | SourceError] = run_with_large_stack(
            lambda: {
                key: previous_cells.get(key)
                or _parse_cell(path, cell._replace(code=remove_test_code(path, cell.code)))
                for key, cell in cells.items()
            }
        )
        parsed = self._parsed_cells.values()
        self.blocks: Sequence[CodeBlock] = [block for block in parsed if isinstance(block, CodeBlock)]
        self.errors = [
            *source.errors,
            *(source_error for source_error in parsed if isinstance(source_error, SourceError)),
        ]

    @cached_property
    def importable_blocks(self) -> Sequence[CodeBlock]:
        """The blocks with their test code, which a module that imports this one can call."""
        if not (is_test_file(self.path) and self.blocks):
            return self.blocks
        block = run_with_large_stack(lambda: _parse_cell(self.path, self.cells[0]))
        return [block] if isinstance(block, CodeBlock) else self.blocks


def _parse_cell(path: str, cell: Cell) -> CodeBlock | SourceError:
    if (offset := find_excessive_nesting(cell.code)) is not None:
        cause = f"the code nests or chains more than {MAX_NESTING_DEPTH:,} levels deep"
        position = cell.get_text_position(*to_line_and_column(cell.code, offset))
        return SourceError(cell.number, *position, cause, is_limit=True)
    for preprocess in (
        [_normalize_indentation] if "\f" in cell.code else [_preserve_indentation, _normalize_indentation]
    ):
        prepared = preprocess(cell)
        try:
            return CodeBlock(path, prepared, parse_module(f"{prepared.code}\n"))
        except cst.ParserSyntaxError as error:
            parser_error = error
    if source_error := detect_non_code(cell.code, cell.number):
        line, column = cell.get_text_position(source_error.line, source_error.column)
        return source_error._replace(line=line, column=column)
    return _find_syntax_error(cell) or _create_unsupported_syntax_error(cell, parser_error)


def _preserve_indentation(cell: Cell) -> Cell:
    return cell


def _normalize_indentation(cell: Cell) -> Cell:
    """Indent `cell` with spaces only: LibCST rejects some mixtures with tabs and drops form feeds."""
    column_shifts = dict(cell.column_shifts)
    lines = cell.code.split("\n")
    for line_number, line in enumerate(lines, 1):
        body = line.lstrip(" \t\f")
        indent = line[: len(line) - len(body)].rpartition("\f")[2].expandtabs()
        lines[line_number - 1] = normalized_line = "" if body == "\\" else indent + body
        column_shifts[line_number] = column_shifts.get(line_number, 0) + len(line) - len(normalized_line)
    return cell._replace(code="\n".join(lines), column_shifts=column_shifts)


def _find_syntax_error(cell: Cell) -> SourceError | None:
    """Return the error from CPython's parser, whose messages and positions are better than LibCST's."""
    try:
        parse_python_ast(cell.code)
    except SyntaxError as error:
        line, column = cell.get_text_position(error.lineno or 1, max(error.offset or 1, 1))
        cause = re.sub(r" \(detected at line \d+\)| on line \d+", "", error.msg)
        if cause.startswith("Missing parentheses in call to"):
            cause = f"this is Python 2: {cause}"
        return SourceError(cell.number, line, column, f"syntax error: {cause}")
    except ValueError as error:
        return SourceError(cell.number, 1, 1, f"syntax error: {error}")
    except RecursionError, MemoryError:
        return SourceError(cell.number, 1, 1, "the code nests too deeply for Python's parser", is_limit=True)
    return None


def _create_unsupported_syntax_error(cell: Cell, error: cst.ParserSyntaxError) -> SourceError:
    line, _ = cell.get_text_position(min(error.raw_line, cell.code.rstrip().count("\n") + 1), 1)
    reason = error.message.partition("\n")[0].rpartition(": ")[2][:80]
    return SourceError(
        cell.number, line, 1, f"valid Python that the LibCST parser does not accept ({reason})"
    )
