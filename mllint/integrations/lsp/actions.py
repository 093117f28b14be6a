"""The code actions offered on a finding."""

import re
from collections.abc import Iterator

from lsprotocol import types

from mllint.findings import Location
from mllint.integrations.lsp.documents import CheckedDocument, PublishedFinding
from mllint.rule_registry import ANALYSIS_PREFIX
from mllint.runner.suppressions import LINE_COMMENT
from mllint.sources.lexing import COMMENT_PATTERN, STRING_PATTERN, normalize_newlines, to_line_and_column
lazy from mllint.fixes import fix_finding

_LINE_END_TOKEN_PATTERN = re.compile(rf"{STRING_PATTERN}|\\\n|(?P<end>{COMMENT_PATTERN}|\n|\Z)", re.DOTALL)


def generate_code_actions(
    document: CheckedDocument, published: PublishedFinding
) -> Iterator[types.CodeAction]:
    location, rule = published.finding.location, published.finding.rule
    if rule.startswith(ANALYSIS_PREFIX) or not document.has_location(location):
        return
    cell = document.result.source(location.path).get_cell(location.cell)
    if cell is None:
        return
    yield from _generate_fix_actions(document, published)
    line, column, inserted_text = _compute_noqa_insertion(normalize_newlines(cell.text), location.line, rule)
    edit_range = document.to_range(Location(location.path, location.cell, line, column, line, column))
    yield types.CodeAction(
        title=f"Suppress {rule} on this line",
        kind=types.CodeActionKind.QuickFix,
        diagnostics=[published.diagnostic],
        edit=types.WorkspaceEdit(changes={published.uri: [types.TextEdit(edit_range, inserted_text)]}),
    )


def _generate_fix_actions(
    document: CheckedDocument, published: PublishedFinding
) -> Iterator[types.CodeAction]:
    path = published.finding.location.path
    fix = fix_finding(published.finding, document.result.source(path))
    if fix is None:
        return
    changes: dict[str, list[types.TextEdit]] = {}
    for edit in fix.edits:
        # The last line of a text may have no line end, and then no line follows it.
        lines = fix.source.cells[max(edit.cell - 1, 0)].lines
        end = (edit.end_line, 1) if edit.end_line <= len(lines) else (len(lines), len(lines[-1]) + 1)
        edit_range = document.to_range(Location(path, edit.cell, *min((edit.line, 1), end), *end))
        changes.setdefault(document.uris[edit.cell], []).append(types.TextEdit(edit_range, edit.text))
    yield types.CodeAction(
        title=f"{published.finding.rule}: {fix.title.replace('`', '')}",
        kind=types.CodeActionKind.QuickFix,
        diagnostics=[published.diagnostic],
        is_preferred=True,
        edit=types.WorkspaceEdit(changes=changes),
    )


def _compute_noqa_insertion(text: str, line: int, rule: str) -> tuple[int, int, str]:
    """Return the line, column and text that suppress `rule` on `line` of `text`.

    If `line` ends inside a string or with a backslash, the comment goes on the last continuation line.
    """
    start = len(text) - len(text.split("\n", line - 1)[-1])
    end = next(
        token
        for token in _LINE_END_TOKEN_PATTERN.finditer(text)
        if token.lastgroup and token.start() >= start
    )
    comment = end[0].removesuffix("\n")
    if (codes := re.search(LINE_COMMENT, comment)) and codes["codes"]:
        return *to_line_and_column(text, end.start() + codes.end()), f", {rule}"
    return *to_line_and_column(text, end.start() + len(comment)), f"  # noqa: {rule}"
