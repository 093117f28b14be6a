"""Reads the JSON of a notebook, in formats 3 and 4."""

import re
from typing import Any, NamedTuple, TypedDict
lazy import json

lazy import msgspec

type JsonPath = tuple[str | int, ...]

# The format allows further types, so another is an error only in a cell that can be executed.
_CELL_TYPES = ("code", "markdown", "raw")


class InvalidNotebookError(ValueError):
    """The JSON is valid but does not match the notebook schema."""


class NotebookCell(NamedTuple):
    text: str
    is_python: bool
    json_path: JsonPath  # to the cell's source


class _CellFields(TypedDict, total=False):
    cell_type: Any
    execution_count: Any
    source: Any
    language: Any
    metadata: Any


class _NotebookFields(TypedDict, total=False):
    cells: list[_CellFields]
    worksheets: Any
    metadata: Any


def _decode_without_outputs(document: str | bytes) -> Any:
    """Decode `document`, skipping the cell outputs, which are most of its size."""
    try:
        return msgspec.json.decode(document, type=_NotebookFields)
    except msgspec.DecodeError, UnicodeError:
        if isinstance(document, bytes):
            raise
        return json.loads(document)  # accepts NaN and lone surrogates, as Jupyter does; errors have lines


def parse_code_cells(document: str | bytes) -> list[NotebookCell]:
    """Return the code cells of `document` or raise `ValueError`. Bytes must be strict JSON in UTF-8."""
    notebook = _decode_without_outputs(document)
    cell_lists: list[JsonPath]
    if isinstance(worksheets := _get_nested_value(notebook, "worksheets"), list):
        cell_lists, key = [("worksheets", index, "cells") for index in range(len(worksheets))], "input"
    else:
        cell_lists, key = [("cells",)], "source"
    language = _get_nested_value(notebook, "metadata", "kernelspec", "language") or _get_nested_value(
        notebook, "metadata", "language_info", "name"
    )
    code_cells = []
    for path in cell_lists:
        cells = _get_nested_value(notebook, *path)
        if not isinstance(cells, list):
            raise InvalidNotebookError("it has no list of cells")
        for index, cell in enumerate(cells):
            if not isinstance(_get_nested_value(cell, "cell_type"), str):
                raise InvalidNotebookError(f"entry {index + 1} of its cells has no cell_type")
            if cell["cell_type"] not in _CELL_TYPES and "execution_count" in cell:
                raise InvalidNotebookError(
                    f"entry {index + 1} of its cells has the cell_type {cell['cell_type']!r}"
                )
            if cell["cell_type"] == "code":
                cell_language = (
                    _get_nested_value(cell, "metadata", "vscode", "languageId")
                    or cell.get("language")
                    or language
                )
                code_cells.append(
                    NotebookCell(
                        _join_source_lines(cell.get(key), index),
                        _is_python_language(cell_language),
                        (*path, index, key),
                    )
                )
    return code_cells


def _get_nested_value(value: Any, *path: str | int) -> Any:
    try:
        for key in path:
            value = value[key]
    except LookupError, TypeError:
        return None
    return value


def _join_source_lines(source: Any, index: int) -> str:
    try:
        return source if isinstance(source, str) else "".join(source or ())
    except TypeError:
        raise InvalidNotebookError(f"the source of entry {index + 1} of its cells is not text") from None


def _is_python_language(language: object) -> bool:
    return not isinstance(language, str) or not language or "py" in language.lower()


class JsonLocator:
    """Finds the line of a notebook's file on which a line of a cell is written."""

    def __init__(self, document: str) -> None:
        self._document = document
        self._member_offsets: dict[int, dict[str | int, int]] = {}

    def find_physical_line(self, source_path: JsonPath, line: int) -> int:
        offset = self._skip_separators(0)
        for key in source_path:
            offset = self._get_member_offsets(offset).get(key, offset)
        if self._document[offset] == "[":
            for offset in self._get_member_offsets(offset).values():  # noqa: B020
                line -= self._decode_value(offset)[0].count("\n")
                if line <= 0:
                    break
        return self._document.count("\n", 0, offset) + 1

    def _get_member_offsets(self, start: int) -> dict[str | int, int]:
        """Return the offset of each value in the object or array at `start`, by key or index."""
        if start not in self._member_offsets:
            members = self._member_offsets[start] = {}
            offset = self._skip_separators(start + 1)
            while self._document[offset] not in "]}":
                key = len(members)
                if self._document[start] == "{":
                    key, offset = self._decode_value(offset)
                members[key] = offset
                offset = self._decode_value(offset)[1]
        return self._member_offsets[start]

    def _decode_value(self, offset: int) -> tuple[Any, int]:
        value, end = json.JSONDecoder(parse_int=str).raw_decode(self._document, offset)
        return value, self._skip_separators(end)

    def _skip_separators(self, offset: int) -> int:
        separators = re.compile(r"[\s,:]*").match(self._document, offset)
        return separators.end() if separators else offset
