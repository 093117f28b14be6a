"""`# noqa` comments, in flake8's syntax plus rule names, and `# mllint: noqa` for a whole file."""

import re
from collections.abc import Callable, Iterable, Iterator
lazy from difflib import get_close_matches

from mllint.findings import Finding, Location
from mllint.rule_registry import RULE_PREFIX, RULES, RuleId
from mllint.runner.tasks import Suppression
from mllint.sources.lexing import COMMENT_PATTERN, STRING_PATTERN, normalize_newlines
lazy from mllint.sources.source import Cell

_RULE_NAME = r"[a-z]+(?:[-_][a-z0-9]+)+"
_CODE = rf"(?:{_RULE_NAME}|[a-z]+[0-9]+)"  # a name, or an ID of any linter
# flake8 reads other spacing around the colon as a bare comment. That does not apply to names.
LINE_COMMENT = rf"(?i)# noqa(?:(?::\s?|\s*:\s*(?={_RULE_NAME}))(?P<codes>{_CODE}(?:[,\s]+{_CODE})*))?"
# Here any word counts as a code: a mistyped one must not suppress a whole file.
_FILE_NOQA_PATTERN = r"(?i)#\s*mllint\s*:\s*noqa\b(?:\s*:?\s*(?P<codes>[\w-]+(?:\s*,\s*[\w-]+|\s+ML\d+)*))?"
_IDS_BY_NAME = {rule.name: rule.id for rule in RULES.values()}


def find_suppressions(path: str, cells: Iterable[Cell]) -> list[Suppression]:
    return [
        suppression
        for cell in cells
        if "noqa" in cell.text.lower()
        for suppression in _find_cell_suppressions(path, cell)
    ]


def _find_cell_suppressions(path: str, cell: Cell) -> Iterator[Suppression]:
    continued_lines, string_lines = _find_continued_lines(cell.code)
    # A comment in the string of an inlined magic call applies to its own line of that string.
    text = cell.code if cell.source_map else normalize_newlines(cell.text)
    text_lines = text.split("\n")
    for line_number, line in enumerate(text_lines, 1):
        if "noqa" not in line.lower():
            continue
        lines: tuple[int, int] | None = None
        comment = re.compile(_FILE_NOQA_PATTERN).match(line, len(line) - len(line.lstrip()))
        if comment is None or line_number - 1 in string_lines:
            comment = re.search(LINE_COMMENT, line)
            first = last = line_number
            while first - 1 in continued_lines:
                first -= 1
            while last in continued_lines:
                last += 1
            lines = first, last
        if comment is None:
            continue
        start, end, columns = (line_number, comment.start() + 1), (line_number, comment.end() + 1), None
        if cell.source_map:
            start, end = cell.get_text_position(*start), cell.get_text_position(*end)
            if lines:
                first, first_column = cell.get_text_position(lines[0], 1)
                last, last_column = cell.get_text_position(lines[1], len(text_lines[lines[1] - 1]) + 1)
                is_in_string = last_column <= len(cell.lines[last - 1])
                lines, columns = (first, last), (first_column, last_column) if is_in_string else None
        yield Suppression(Location(path, cell.number, *start, *end), parse_codes(comment), lines, columns)


def parse_codes(comment: re.Match[str]) -> tuple[str, ...]:
    """Return the codes of `comment`, with each rule name replaced by its ID."""
    return tuple(_IDS_BY_NAME.get(code, code) for code in re.findall(r"[\w-]+", comment["codes"] or ""))


def _find_continued_lines(code: str) -> tuple[set[int], set[int]]:
    """Return the lines continued by a string or a backslash, and the subset continued by a string."""
    continued_lines: set[int] = set()
    string_lines: set[int] = set()
    line, counted_offset = 1, 0
    for token in re.finditer(rf"(?s)({STRING_PATTERN})|{COMMENT_PATTERN}|\\\n", code):
        if newline_count := token[0].count("\n"):
            line += code.count("\n", counted_offset, token.start())
            counted_offset = token.start()
            (string_lines if token[1] else continued_lines).update(range(line, line + newline_count))
    return continued_lines | string_lines, string_lines


class SuppressionIndex:
    """Indexes the suppressions of a run by location and records the rules that each one suppressed."""

    def __init__(self, comments: Iterable[Suppression]) -> None:
        self._suppressed_rules: dict[Suppression, set[str]] = {comment: set() for comment in comments}
        self._by_location: dict[str | tuple[str, int, int], list[Suppression]] = {}
        for comment in self._suppressed_rules:
            path, cell = comment.location[:2]
            if comment.line_range is None:
                self._by_location.setdefault(path, []).append(comment)
            else:
                for line in range(comment.line_range[0], comment.line_range[1] + 1):
                    self._by_location.setdefault((path, cell, line), []).append(comment)

    def try_suppress_finding(self, finding: Finding) -> bool:
        path, cell, line = finding.location[:3]
        candidates = self._by_location.get(path, []) + self._by_location.get((path, cell, line), [])
        matching = [comment for comment in candidates if _is_suppressed_by(finding, comment)]
        for comment in matching:
            self._suppressed_rules[comment].add(finding.rule)
        return bool(matching)

    def report_unused_suppressions(
        self, get_executed_rules: Callable[[str], frozenset[str]]
    ) -> Iterator[Finding]:
        """Yield ML003 for each mllint suppression whose rules were executed but that matched no finding."""
        for comment, suppressed in self._suppressed_rules.items():
            rules = get_executed_rules(comment.location.path)
            applicable = (comment, *self._by_location.get(comment.location.path, ()))
            if RuleId.UNUSED_SUPPRESSION not in rules or any(
                RuleId.UNUSED_SUPPRESSION in other.codes for other in applicable
            ):
                continue
            is_file_level = comment.line_range is None
            mllint_codes = [code for code in comment.codes if is_file_level or _is_mllint_code(code)]
            unused_codes = [code for code in mllint_codes if _is_unused_code(code, suppressed, rules)]
            if unused_codes or (is_file_level and not comment.codes and not suppressed):
                subject = (
                    f"the noqa for {', '.join(unused_codes)}" if unused_codes else "the noqa for this file"
                )
                message = f"{subject} suppresses nothing"
                yield Finding(
                    comment.location,
                    RuleId.UNUSED_SUPPRESSION.value,
                    message,
                    "Remove it, or correct the rule ID or name.",
                )


def _is_suppressed_by(finding: Finding, comment: Suppression) -> bool:
    if comment.line_range and comment.columns:
        start, end = zip(comment.line_range, comment.columns, strict=True)
        if not start <= (finding.location.line, finding.location.column) <= end:
            return False
    return finding.rule.startswith(comment.codes or "")


def _is_mllint_code(code: str) -> bool:
    """Return whether `code` has the prefix `ML` or is a misspelled name of one of mllint's rules."""
    return code.upper().startswith(RULE_PREFIX) or bool(
        get_close_matches(code.lower(), _IDS_BY_NAME, 1, 0.85)
    )


def _is_unused_code(code: str, suppressed: set[str], executed_rules: frozenset[str]) -> bool:
    matching_rules = {rule for rule in RULES if rule.startswith(code)}
    return not matching_rules or (not matching_rules & suppressed and bool(matching_rules & executed_rules))
