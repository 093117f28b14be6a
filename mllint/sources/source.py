"""A script or notebook as cells of text, with the errors from reading it."""

import os
import re
import tokenize
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple
lazy import json

from mllint.sources import magics
from mllint.sources.files import compute_digest, read_bytes
from mllint.sources.lexing import normalize_newlines, to_line_and_column
from mllint.sources.limits import MAX_CODE_CHARACTERS, MAX_FILE_BYTES
from mllint.sources.source_maps import SourceMap
lazy from mllint.sources import notebooks
lazy from mllint.sources.magic_calls import inline_magic_calls

_NON_CODE_PATTERNS = (
    (r"\Aversion https://git-lfs\.", "this is a Git LFS pointer, not the file itself; run `git lfs pull`"),
    (r"\x00", "this is binary data, or text in UTF-16: it contains a null byte"),
    (r"(?m)^(?:<{7}|>{7}) ", "a merge conflict is not resolved"),
)


class SourceError(NamedTuple):
    """Why a file or a cell was not analysed."""

    cell: int
    line: int
    column: int
    message: str
    is_limit: bool = False


class Cell(NamedTuple):
    number: int  # counted from 1 among a notebook's code cells; 0 in a script
    text: str  # as written, line ends included
    code: str  # plain Python with LF line ends, line for line with `text` unless `source_map` is set
    column_shifts: Mapping[int, int]  # by line number: the columns removed from its start in `code`
    source_map: SourceMap | None = None  # set if the code of `run_cell_magic` and similar calls was inlined

    def get_text_position(self, line: int, column: int) -> tuple[int, int]:
        """Convert a position in `code` to a position in `text`."""
        column += self.column_shifts.get(line, 0)
        return self.source_map.get_original_position(line, column) if self.source_map else (line, column)

    @property
    def lines(self) -> list[str]:
        return normalize_newlines(self.text).split("\n")


class Source:
    def __init__(
        self,
        path: str,
        cells: Sequence[Cell] = (),
        errors: Sequence[SourceError] = (),
        *,
        text: str | bytes = "",
        encoding: str = "utf-8",
    ) -> None:
        self.path = os.path.abspath(path)
        self.cells = cells
        self.errors = errors
        self._text = text
        self.encoding = encoding
        self.digest: str | None = None  # of the bytes, when they came from disk

    @property
    def text(self) -> str:
        """The whole file, line ends as written. A notebook's outputs are not decoded before this."""
        if isinstance(self._text, bytes):
            self._text = self._text.decode(self.encoding, "replace")
        return self._text

    @property
    def is_notebook(self) -> bool:
        return is_notebook_path(self.path)

    def get_cell(self, number: int) -> Cell | None:
        index = max(number - 1, 0)
        return self.cells[index] if index < len(self.cells) and self.cells[index].number == number else None

    def line(self, cell: int, line: int) -> str:
        """The text of a line without its line end; empty when there is no such line."""
        lines = self._lines.get(cell, ())
        return lines[line - 1] if 0 < line <= len(lines) else ""

    def physical_line(self, cell: int, line: int) -> int:
        """The line of the file on which a cell's line is written, which for a notebook is in its JSON."""
        if not (cell and self.text and self.get_cell(cell)):
            return line
        json_lines, cells = self._notebook_index
        return json_lines.find_physical_line(cells[cell - 1].json_path, line)

    @cached_property
    def _lines(self) -> dict[int, list[str]]:
        return {cell.number: cell.lines for cell in self.cells}

    @cached_property
    def _notebook_index(self) -> tuple[notebooks.JsonLocator, list[notebooks.NotebookCell]]:
        return notebooks.JsonLocator(normalize_newlines(self.text)), notebooks.parse_code_cells(self.text)


def is_notebook_path(path: str) -> bool:
    return path.lower().endswith(".ipynb")


def read_source(path: str) -> Source:
    """Read the file at `path`. Failures are reported in `Source.errors` and never raised."""
    try:
        content = read_bytes(path)
    except OSError as error:
        return _create_failed_source(path, f"cannot read the file: {error.strerror}")
    if content is None:
        return _create_failed_source(path, f"the file is larger than {MAX_FILE_BYTES:,} bytes", is_limit=True)
    source = create_source_from_bytes(content, path)
    source.digest = compute_digest(content)
    return source


def create_source_from_bytes(content: bytes, path: str) -> Source:
    if is_notebook_path(path):
        with suppress(ValueError, RecursionError):
            return _parse_notebook(path, content, "utf-8")
    try:
        lines = (line[0] for line in re.finditer(rb"[^\r\n]*(?:\r\n?|\n)?", content))
        encoding = tokenize.detect_encoding(lambda: next(lines, b""))[0]
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        valid_prefix = normalize_newlines(error.object[: error.start].decode(error.encoding, "replace"))
        cause = f"byte 0x{error.object[error.start]:02x} is not valid {encoding}; save the file as UTF-8"
        return Source(path, (), [SourceError(0, *to_line_and_column(valid_prefix, len(valid_prefix)), cause)])
    except (SyntaxError, LookupError, UnicodeError) as error:
        return _create_failed_source(path, f"cannot decode the file: {error}; save it as UTF-8")
    return create_source_from_text(text, path, encoding)


def create_source_from_text(text: str, path: str, encoding: str = "utf-8") -> Source:
    """Read the text of a script or, if `path` ends in `.ipynb`, the JSON of a notebook."""
    text = text.removeprefix("\ufeff")
    if not is_notebook_path(path):
        return _build_source(path, [(0, text, True)], text, encoding)
    try:
        return _parse_notebook(path, text, encoding)
    except json.JSONDecodeError as error:
        json_error = SourceError(0, error.lineno, error.colno, f"the notebook is not valid JSON: {error.msg}")
        return Source(path, (), [detect_non_code(normalize_newlines(text), 0) or json_error])
    except (ValueError, RecursionError) as error:
        return _create_failed_source(path, f"this is not a notebook: {error}")


def create_source_from_cells(texts: Iterable[str], path: str) -> Source:
    """Create an in-memory notebook with one code cell for each of `texts`."""
    return _build_source(path, [(number, text, True) for number, text in enumerate(texts, 1)], "", "utf-8")


def detect_non_code(text: str, cell: int) -> SourceError | None:
    """Return a specific error if `text` is a Git LFS pointer, binary data or a merge conflict."""
    for pattern, cause in _NON_CODE_PATTERNS:
        if match := re.search(pattern, text):
            return SourceError(cell, *to_line_and_column(text, match.start()), cause)
    return None


def _create_failed_source(path: str, cause: str, *, is_limit: bool = False) -> Source:
    return Source(path, (), [SourceError(0, 1, 1, cause, is_limit)])


def _parse_notebook(path: str, document: str | bytes, encoding: str) -> Source:
    cells = enumerate(notebooks.parse_code_cells(document), 1)
    return _build_source(
        path, [(number, cell.text, cell.is_python) for number, cell in cells], document, encoding
    )


def _build_source(
    path: str, parts: Sequence[tuple[int, str, bool]], text: str | bytes, encoding: str
) -> Source:
    if sum(len(part) for _, part, is_python in parts if is_python) > MAX_CODE_CHARACTERS:
        cause = f"the file contains more than {MAX_CODE_CHARACTERS:,} characters of code"
        return _create_failed_source(path, cause, is_limit=True)
    return Source(path, [_build_cell(*part) for part in parts], text=text, encoding=encoding)


def _build_cell(number: int, text: str, is_python: bool) -> Cell:
    code = normalize_newlines(text)
    column_shifts: dict[int, int] = {}
    if number:
        if not (is_python and magics.is_python_cell(code)):
            return Cell(number, text, "\n" * code.count("\n"), column_shifts)
        code = magics.strip_cell_indent(code, column_shifts)
    if not code.isascii():
        code = re.sub("[\ud800-\udfff]", "\ufffd", code)  # JSON can carry lone surrogates; parsers cannot
    code = magics.replace_magics(code, column_shifts)
    if "magic" in code and (inlined := inline_magic_calls(normalize_newlines(text), code, column_shifts)):
        return Cell(number, text, inlined[0], {}, inlined[1])
    return Cell(number, text, code, column_shifts)
