"""A verified fix for one file, represented as cell texts, line edits or a diff."""

import difflib
import io
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from mllint.sources.source import Source


class Edit(NamedTuple):
    """Replaces the lines from `line` (inclusive) to `end_line` (exclusive) with `text`. Lines are 1-based."""

    cell: int
    line: int
    end_line: int
    text: str


class Fix(NamedTuple):
    source: Source
    title: str
    cells: Mapping[int, str]  # the new text of each modified cell; a script is cell 0
    fixed_count: int = 1  # the number of findings that the fix resolves

    @property
    def edits(self) -> list[Edit]:
        return [
            Edit(cell, start + 1, end + 1, "".join(new[first:last]))
            for cell, old, new in self._iter_changed_cells()
            for tag, start, end, first, last in difflib.SequenceMatcher(None, old, new).get_opcodes()
            if tag != "equal"
        ]

    def format_diff(self, name: str) -> str:
        """Return a unified diff labelled `name`, with one section per modified notebook cell."""
        pieces = []
        for cell, old, new in self._iter_changed_cells():
            label = f"{name}:cell_{cell}" if cell else name
            if cell:  # cells have no trailing newline, so omit the "No newline" marker
                old, new = ([line.rstrip("\r\n") + "\n" for line in lines] for lines in (old, new))
            for line in difflib.unified_diff(old, new, label, label):
                has_newline = line.endswith(("\n", "\r"))
                pieces.append(line if has_newline else f"{line}\n\\ No newline at end of file\n")
        return "".join(pieces)

    def _iter_changed_cells(self) -> Iterator[tuple[int, list[str], list[str]]]:
        for cell in self.source.cells:
            if cell.number in self.cells:
                yield cell.number, split_lines(cell.text), split_lines(self.cells[cell.number])


def split_lines(text: str) -> list[str]:
    """Split `text` at Python's line terminators only, keeping the terminators."""
    return io.StringIO(text, newline="").readlines()
