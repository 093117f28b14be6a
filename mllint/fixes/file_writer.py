"""Encodes a fix in the original file format, and writes it unless the file changed since it was read."""

import errno
import json
import os
import re
from collections.abc import Iterator

from mllint.atomic import write_atomically
from mllint.fixes.fix import Fix
from mllint.sources.files import compute_digest, read_bytes
from mllint.sources.notebooks import JsonLocator, JsonPath, parse_code_cells
from mllint.sources.source import create_source_from_bytes

_JSON_LINE_PATTERN = re.compile(r"(?:[^\\]|\\[^n])*+\\n|.+", re.DOTALL)


class FixNotSavedError(Exception):
    """The file was not modified. The message gives the reason."""


def encode_fixed_file(fix: Fix) -> bytes:
    source = fix.source
    text = _render_fixed_notebook(fix) if source.is_notebook else fix.cells[0]
    try:
        content = text.encode(source.encoding)
        is_lossless = source.digest in (None, compute_digest(source.text.encode(source.encoding)))
    except UnicodeError:
        is_lossless = False
    expected = [fix.cells.get(cell.number, cell.text) for cell in source.cells]
    if (
        not is_lossless
        or [cell.text for cell in create_source_from_bytes(content, source.path).cells] != expected
    ):
        raise FixNotSavedError(f"it cannot be written back exactly in {source.encoding}")
    return content


def save_fix(fix: Fix) -> None:
    path, content = fix.source.path, encode_fixed_file(fix)
    try:
        if not os.access(path, os.W_OK):  # atomic replacement would bypass the file's permissions
            os.stat(path)
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        if compute_digest(read_bytes(path) or b"") != fix.source.digest:
            raise FixNotSavedError("it has changed since it was read")
        write_atomically(path, content)
    except OSError as error:
        raise FixNotSavedError(error.strerror) from None


def _render_fixed_notebook(fix: Fix) -> str:
    document = fix.source.text
    locator, cells = _JsonSpanLocator(document), parse_code_cells(document)
    pieces: list[str] = []
    offset = 0
    for number in sorted(fix.cells):
        start, end = locator.find_span(cells[number - 1].json_path)
        pieces += (
            document[offset:start],
            _encode_cell_source(fix.cells[number], document[start:end], document.isascii()),
        )
        offset = end
    return "".join(pieces) + document[offset:]


class _JsonSpanLocator(JsonLocator):
    def find_span(self, path: JsonPath) -> tuple[int, int]:
        start = self._skip_separators(0)
        for step in path:
            start = self._get_member_offsets(start)[step]
        return start, json.JSONDecoder().raw_decode(self._document, start)[1]


def _encode_cell_source(text: str, old: str, is_ascii: bool) -> str:
    """Encode `text` as JSON in the style of `old`, preserving the escape sequences of unchanged lines."""
    strings = list(re.finditer(r'"((?:[^"\\]|\\.)*+)"', old))
    encoded_lines = {
        json.loads(f'"{line}"'): line for string in strings for line in _JSON_LINE_PATTERN.findall(string[1])
    }

    def encode_lines() -> Iterator[str]:
        for line in re.findall(r"[^\n]*\n|[^\n]+", text):
            yield encoded_lines.get(line) or json.dumps(line, ensure_ascii=is_ascii)[1:-1]

    if not old.startswith("["):
        return f'"{"".join(encode_lines())}"'
    if not text:
        return "[]"
    opening, closing = old[: strings[0].start()], old[strings[-1].end() :]
    separator = old[strings[0].end() : strings[1].start()] if len(strings) > 1 else f",{opening[1:]}"
    return opening + separator.join(f'"{line}"' for line in encode_lines()) + closing
