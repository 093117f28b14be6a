"""The code that a file's section links to. Creating a link adds its lines to the listing."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from mllint.findings import Location
from mllint.sources.source import Source

_CONTEXT_LINES = 2
_MAX_SPAN_LINES = 8  # lines of one statement
_MAX_LINE_LENGTH = 300  # characters; a literal can be a megabyte


class ListingLine(NamedTuple):
    anchor: str
    number: int
    text: str
    is_linked: bool
    follows_gap: bool


class ListingExcerpt(NamedTuple):
    heading: str
    lines: list[ListingLine]


class CodeListing:
    def __init__(self, path: str, prefix: str, get_source: Callable[[str], Source]) -> None:
        self._path = path
        self._anchor_prefix = prefix
        self._get_source = get_source
        self._file_indices = {path: 0}
        self._linked_lines: dict[tuple[str, int], set[int]] = defaultdict(set)

    def create_link(self, location: Location) -> str:
        path, cell, line = location[:3]
        self._file_indices.setdefault(path, len(self._file_indices))
        self._linked_lines[path, cell].update(
            range(line, max(min(location.end_line, line + _MAX_SPAN_LINES), line) + 1)
        )
        return f"#{self._format_anchor(path, cell, line)}"

    def format_label(self, location: Location) -> str:
        if location.path != self._path:
            numbers = (location.cell, location.line) if location.cell else (location.line,)
            return ":".join(map(str, (os.path.basename(location.path), *numbers)))
        return f"cell {location.cell}, line {location.line}" if location.cell else f"line {location.line}"

    def get_text(self, location: Location) -> str:
        return self._get_line_text(*location[:3]).strip()

    def iter_excerpts(self) -> Iterator[ListingExcerpt]:
        """Yield an excerpt for each file and cell that `create_link` has been called for."""
        for path, cell in sorted(
            self._linked_lines, key=lambda block: (self._file_indices[block[0]], block[1])
        ):
            linked_lines = self._linked_lines[path, cell]
            visible_lines = {
                line + offset
                for line in linked_lines
                for offset in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)
            }
            lines: list[ListingLine] = []
            for number in sorted(visible_lines):
                text = self._get_line_text(path, cell, number)
                if text or number in linked_lines:
                    is_after_gap = bool(lines) and number - 1 not in visible_lines
                    anchor = self._format_anchor(path, cell, number)
                    lines.append(ListingLine(anchor, number, text, number in linked_lines, is_after_gap))
            heading = ("" if path == self._path and cell else path, f"cell {cell}" if cell else "")
            yield ListingExcerpt(", ".join(filter(None, heading)), lines)

    def _format_anchor(self, path: str, cell: int, line: int) -> str:
        return f"{self._anchor_prefix}-code-{self._file_indices[path]}-{cell}-{line}"

    def _get_line_text(self, path: str, cell: int, line: int) -> str:
        text = self._get_source(path).line(cell, line).rstrip().expandtabs(4)
        return text if len(text) <= _MAX_LINE_LENGTH else text[:_MAX_LINE_LENGTH] + "…"
