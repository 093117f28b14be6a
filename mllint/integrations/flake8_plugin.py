"""The flake8 plugin, under the prefix `ML`."""

import ast
import re
from argparse import Namespace
from collections.abc import Iterator
from typing import ClassVar

from mllint.api import UsageError, lint_cells, lint_source
from mllint.integrations.finding_locations import anchor_finding
from mllint.output.escape import escape_control_characters
from mllint.output.text import format_internal_error
from mllint.rule_registry import RULES
from mllint.runner.suppressions import LINE_COMMENT, parse_codes
from mllint.sources.source import is_notebook_path

_ERROR_CODE = "ML000"


class Plugin:
    _selected_rule_ids: ClassVar[list[str]] = []

    # flake8 passes these by name, and runs a plugin once per file only if it asks for `tree`.
    def __init__(self, tree: ast.AST, lines: list[str], filename: str) -> None:
        self._lines = lines
        # Editors pipe a notebook's cells, joined as Python, under the notebook's name.
        self._is_joined_cells = is_notebook_path(filename) and not _is_notebook_json(tree)
        self._path = filename

    @classmethod
    def parse_options(cls, options: Namespace) -> None:
        """Enable the opt-in rules whose full ID is in flake8's `options`. The prefix `ML` enables none."""
        selected = [*(options.select or ()), *(options.extend_select or ())]
        cls._selected_rule_ids = [code for code in selected if code in RULES]

    def run(self) -> Iterator[tuple[int, int, str, type[Plugin]]]:
        try:
            violations = list(self._generate_violations())
        except UsageError as error:
            violations = [(1, 0, f"{_ERROR_CODE} {escape_control_characters(str(error))}")]
        except Exception as error:  # an exception would abort flake8's whole run
            violations = [(1, 0, f"{_ERROR_CODE} internal error in mllint: {error!r}")]
        for line, column, text in violations:
            yield line, column, text, Plugin

    def _generate_violations(self) -> Iterator[tuple[int, int, str]]:
        code = "".join(self._lines)
        if self._is_joined_cells:
            result = lint_cells([code], self._path, extend_select=self._selected_rule_ids, force_exclude=True)
        else:
            result = lint_source(code, self._path, extend_select=self._selected_rule_ids, force_exclude=True)
        for error in result.errors:
            yield 1, 0, f"{_ERROR_CODE} {format_internal_error(error)}"
        for finding in result.findings:
            location, text = anchor_finding(finding, result.files[0])
            if line := self._find_unsuppressed_line(location.line, finding.rule):
                yield line, 0, f"{finding.rule} On line {location.line}: {text}"
            else:
                yield location.line, location.column - 1, f"{finding.rule} {text}"

    def _find_unsuppressed_line(self, line: int, rule: str) -> int | None:
        """Return the nearest line without a `noqa`, if the one on `line` names only other rules.

        flake8 reads a `noqa` that starts with a rule name as bare, and would drop any report on `line`.
        """
        comment = re.search(LINE_COMMENT, self._lines[line - 1]) if line <= len(self._lines) else None
        if not (comment and comment["codes"]) or rule.startswith(parse_codes(comment)):
            return None
        if re.match(r"[A-Za-z]+[0-9]", comment["codes"]):
            return None
        candidates = (number for number, text in enumerate(self._lines, 1) if "noqa" not in text.lower())
        return min(candidates, key=lambda number: abs(number - line), default=None)


def _is_notebook_json(tree: ast.AST) -> bool:
    """Return whether `tree` is a notebook's JSON, which flake8 parses as a Python dictionary."""
    match tree:
        case ast.Module(body=[ast.Expr(value=ast.Dict(keys=keys))]):
            return any(isinstance(key, ast.Constant) and key.value == "nbformat" for key in keys)
    return False
