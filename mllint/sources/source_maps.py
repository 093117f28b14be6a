"""Generated code with the offset in the original text of each of its characters."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple


class MappedText(NamedTuple):
    text: str
    offsets: Sequence[int]  # one for each character of `text`

    def extract(self, start: int, end: int | None = None) -> MappedText:
        return MappedText(self.text[start:end], self.offsets[start:end])

    def split_lines(self) -> Iterator[MappedText]:
        """Yield each line with its newline. `text` must end in one."""
        start = 0
        while end := self.text.find("\n", start) + 1:
            yield self.extract(start, end)
            start = end

    def replace_lines(self, code: str, shifts: Mapping[int, int]) -> MappedText:
        """Map `code`, which has the lines of `text`, each moved left by its entry in `shifts`."""
        offsets: list[int] = []
        for number, (old, new) in enumerate(zip(self.split_lines(), code.split("\n"), strict=False), 1):
            line_end = old.offsets[-1]
            kept = old.offsets[shifts.get(number, 0) :][: len(new)]
            offsets += [*kept, *[line_end] * (len(new) + 1 - len(kept))]
        return MappedText(code, offsets)


def map_to_offset(text: str, offset: int) -> MappedText:
    """Map all of `text`, which has no counterpart in the original, to `offset`."""
    return MappedText(text, [offset] * len(text))


def concatenate(parts: Iterable[MappedText]) -> MappedText:
    texts: list[str] = []
    offsets: list[int] = []
    for part in parts:
        texts.append(part.text)
        offsets += part.offsets
    return MappedText("".join(texts), offsets)


def find_line_starts(text: str) -> list[int]:
    return list(accumulate((len(line) + 1 for line in text.split("\n")[:-1]), initial=0))


class SourceMap(NamedTuple):
    """Converts positions in generated code to positions in the original text."""

    offsets: Sequence[int]
    generated_line_starts: Sequence[int]
    original_line_starts: Sequence[int]

    def get_original_position(self, line: int, column: int) -> tuple[int, int]:
        """Lines and columns count from 1. A position past the end of the code maps to that end."""
        line_start = self.generated_line_starts[min(line, len(self.generated_line_starts)) - 1]
        offset = self.offsets[min(line_start + column, len(self.offsets)) - 1]
        original_line = bisect_right(self.original_line_starts, offset)
        return original_line, offset - self.original_line_starts[original_line - 1] + 1
