"""Draws lines of code with labelled underlines, fitted to the terminal's width."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from mllint.findings import Location
from mllint.output.escape import escape_control_characters

FRAME_STYLE = "dim"
_CONTEXT_COLUMNS = 12  # columns kept before a span when the start of its line is cut off
_MIN_VISIBLE_SPAN_WIDTH = 24  # the start of a line is kept while this much of the span fits too
_MIN_LABEL_WIDTH = 48


class LabeledSpan(NamedTuple):
    """A span to underline. A primary span is a location to change."""

    location: Location
    label: str
    style: str
    is_primary: bool


def render_excerpt(
    spans: Sequence[LabeledSpan], get_line: Callable[[Location], str], margin: int, width: int
) -> Iterator[Text]:
    """Yield the rows for `spans` of one file or cell, with `margin` columns for line numbers."""
    available_width = max(width - margin - 3, _CONTEXT_COLUMNS * 2)
    ordered = sorted(spans, key=lambda span: (span.location.line, not span.is_primary, span.location.column))
    indent = min(_measure_indent(get_line(span.location)) for span in ordered)
    blank_gutter = Text(f"{'':{margin}} │ ", FRAME_STYLE)
    previous = ordered[0].location.line
    for number, group in groupby(ordered, key=lambda span: span.location.line):
        if number > previous + 1:
            yield Text(f"{'':{margin}} ┆", FRAME_STYLE)
        previous = number
        line_spans = list(group)
        code = get_line(line_spans[0].location).rstrip()
        column_ranges = [_compute_display_span(span.location, code, indent) for span in line_spans]
        visible_code, shift = _crop_line(_to_display_text(code[indent:]), column_ranges[0], available_width)
        yield Text.assemble((f"{number:{margin}} │ ", FRAME_STYLE), visible_code)
        for span, (start, end) in zip(line_spans, column_ranges, strict=True):
            start = min(max(start - shift, 0), available_width - 1)
            length = max(min(end - shift, available_width) - start, 1) if code else 0
            for row in _render_underline(span, start, length, available_width):
                yield Text.assemble(blank_gutter, (row, span.style))


def wrap_text(text: str, width: int) -> list[str]:
    return textwrap.wrap(escape_control_characters(text), width, break_on_hyphens=False)


def _measure_indent(code: str) -> int:
    return len(code) - len(code.lstrip())


def _to_display_text(code: str) -> str:
    return escape_control_characters(code.replace("\t", "    "))


def _compute_display_span(location: Location, code: str, indent: int) -> tuple[int, int]:
    """Return the screen columns that `location` covers on its first line, `code`."""
    end = location.end_column - 1 if location.end_line == location.line else len(code)
    return cell_len(_to_display_text(code[indent : location.column - 1])), cell_len(
        _to_display_text(code[indent:end])
    )


def _crop_line(code: str, column_range: tuple[int, int], available_width: int) -> tuple[str, int]:
    """Return `code` cropped to `available_width` around `column_range`, and its shift to the left."""
    start, end = column_range[0], min(column_range[1], column_range[0] + _MIN_VISIBLE_SPAN_WIDTH)
    shift = 0
    if cell_len(code) > available_width and end >= available_width and start > _CONTEXT_COLUMNS:
        dropped = code[: len(set_cell_size(code, min(start - _CONTEXT_COLUMNS, end - available_width + 2)))]
        shift = cell_len(dropped) - 1
        code = "…" + code[len(dropped) :]
    if cell_len(code) > available_width:
        code = set_cell_size(code, available_width - 1) + "…"
    return code, shift


def _render_underline(span: LabeledSpan, start: int, length: int, available_width: int) -> Iterator[str]:
    """Yield the underline of `span`, with the label beside it, or below it if it does not fit."""
    underline = " " * start + ("^" if span.is_primary else "─") * length
    inline_row = f"{underline} {escape_control_characters(span.label)}".rstrip()
    if cell_len(inline_row) <= available_width:
        yield inline_row
        return
    if length:
        yield underline
    indent = max(min(start, available_width - min(len(span.label), _MIN_LABEL_WIDTH)), 0)
    for row in wrap_text(span.label, available_width - indent):
        yield " " * indent + row
