"""Collects the text edits of a rewrite and applies them to the original source."""

import ast
import builtins
import keyword as keywords
import re
from collections.abc import Iterable, Mapping
from itertools import count
from typing import NamedTuple

from mllint.findings import Diagnosis
from mllint.fixes.analysis.def_use import DefUseAnalysis, get_imported_name
from mllint.fixes.analysis.statements import IMPORT_NODES, CellText, Statement
from mllint.fixes.analysis.syntax_queries import FixNotApplicableError, get_keyword, require_condition


class _Splice(NamedTuple):
    cell: int
    start: int
    end: int
    text: str


class EditBuilder:
    def __init__(
        self, analysis: DefUseAnalysis, diagnosis: Diagnosis, batch: EditBuilder | None = None
    ) -> None:
        """`batch` is a builder that this one may be merged with; its generated names are reserved."""
        self.analysis = analysis
        self.finding, self.evidence = diagnosis
        self.node = analysis.find_node_at(self.finding.location)
        self.statement = analysis.get_statement(self.node)
        self._splices: list[_Splice] = []
        self._imports: dict[str, str] = {}
        self._generated_names: set[str] = set(batch._generated_names if batch else ())
        self.edited_statements: list[Statement] = []

    def find_step(self) -> ast.AST | None:
        """Return the node of `evidence.step`, or None if it is not in this file."""
        step = self.evidence.step
        return self.analysis.find_node_at(step) if step and step.path == self.finding.location.path else None

    def replace_node(self, node: ast.AST, text: str) -> None:
        self._add_splice(node, *self.analysis.get_span(node), text)

    def replace_nodes(self, replacements: Mapping[ast.AST, str]) -> None:
        inner = {child for node in replacements for child in ast.walk(node) if child is not node}
        for node, text in replacements.items():
            if node not in inner:
                self.replace_node(node, text)

    def prepend_text(self, node: ast.AST, text: str) -> None:
        start = self.analysis.get_span(node)[0]
        self._add_splice(node, start, start, text)

    def set_arguments(self, call: ast.Call, **values: str | None) -> None:
        """Add or replace the keyword arguments `values` in `call`. A value of None removes the argument."""
        arguments = sorted([*call.args, *call.keywords], key=self.analysis.get_span)
        added = ", ".join(
            f"{name}={new_value}"
            for name, new_value in values.items()
            if new_value and not get_keyword(call, name)
        )
        for previous, argument in zip([None, *arguments], arguments, strict=False):
            if not isinstance(argument, ast.keyword) or argument.arg not in values:
                continue
            if new_value := values[argument.arg]:
                self.replace_node(argument.value, new_value)
            elif previous is None:
                raise FixNotApplicableError(f"cannot remove the first argument `{argument.arg}`")
            else:
                start, end = self._find_argument_end(previous), self.analysis.get_span(argument)[1]
                require_condition(
                    "#" not in self._get_cell(call).text[start:end],
                    f"removing `{argument.arg}` would delete a comment",
                )
                self._add_splice(call, start, end, "")
        if added:
            end = self._find_argument_end(arguments[-1]) if arguments else self.analysis.get_span(call)[1] - 1
            self._add_splice(call, end, end, f", {added}" if arguments else added)

    def _find_argument_end(self, item: ast.AST) -> int:
        """Return the end offset of the argument `item`, including enclosing parentheses."""
        end, call_end = (
            self.analysis.get_span(item)[1],
            self.analysis.get_span(self.analysis.parents[item])[1],
        )
        closing = re.compile(r"(?:\s*\))*").match(self._get_cell(item).text, end, call_end - 1)
        return closing.end() if closing else end

    def insert_before(self, statement: Statement, lines: Iterable[str]) -> None:
        """Insert `lines` before `statement` and its leading comments."""
        start = self._get_full_line_span(statement)[0]
        text = "".join(self._indent_lines(statement, lines, "{}" + statement.cell.newline))
        self._add_splice(statement.node, start, start, text)

    def insert_after(self, statement: Statement, lines: Iterable[str]) -> None:
        cell, last = statement.cell, statement.node.end_lineno or 0
        self._get_full_line_span(statement)
        end = cell.line_offsets[last - 1] + len(cell.lines[last - 1].rstrip("\r\n"))
        self._add_splice(
            statement.node, end, end, "".join(self._indent_lines(statement, lines, cell.newline + "{}"))
        )

    def delete_statement(self, statement: Statement) -> None:
        """Delete `statement`, preserving its leading and trailing comments."""
        cell = statement.cell
        self._get_full_line_span(statement)
        start, end = self.analysis.get_span(statement.node)
        trailing_text = cell.text[end : cell.line_offsets[statement.node.end_lineno or 0]]
        if "#" in trailing_text:
            self._add_splice(statement.node, start, end + trailing_text.index("#"), "")
        else:
            self._add_splice(
                statement.node, cell.line_offsets[statement.node.lineno - 1], end + len(trailing_text), ""
            )

    def replace_statement(self, statement: Statement, lines: Iterable[str]) -> None:
        """Replace `statement` with `lines`, preserving its leading and trailing comments."""
        self._get_full_line_span(statement)
        self.replace_node(
            statement.node, statement.cell.newline.join(self._indent_lines(statement, lines, "{}")).lstrip()
        )

    def extract_statement(
        self, statement: Statement, replacements: Mapping[ast.AST, str] | None = None
    ) -> list[str]:
        """Remove `statement` and its comments, and return them as lines with `replacements` applied."""
        start, end = self._get_full_line_span(statement)
        self._add_splice(statement.node, start, end, "")
        text = statement.cell.text
        first, last = self.analysis.get_span(statement.node)
        leading_comments = [line.strip() for line in re.split(r"\r\n?|\n", text[start:first]) if line.strip()]
        return [
            *leading_comments,
            self.analysis.get_text(statement.node, replacements) + text[last:end].rstrip("\r\n"),
        ]

    def remove_and_extract_comments(self, statement: Statement) -> list[str]:
        """Remove `statement`, and return its leading and trailing comments as lines."""
        lines = (line.lstrip("; \t") for line in self.extract_statement(statement, {statement.node: ""}))
        return [line for line in lines if line]

    def generate_unique_name(self, preferred_name: str) -> str:
        stem = re.sub(r"\W+", "_", preferred_name).strip("_")
        stem = stem if stem.isidentifier() and stem.isascii() else "learned"
        names = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
        used = self.analysis.used_names.union(self._generated_names, dir(builtins), keywords.kwlist)
        name = next(name for name in names if name not in used)
        self._generated_names.add(name)
        return name

    def ensure_import(self, module: str, name: str, consumer: Statement) -> str:
        """Return the name bound to `module.name` at `consumer`, adding an import if necessary."""
        qualified_name = f"{module}.{name}"
        alias = f"{module.partition('.')[0]}_{name}"
        for local_name in (name, alias):
            definition = self.analysis.find_definition(consumer, local_name)
            if definition and get_imported_name(definition.node, local_name) == qualified_name:
                return local_name
        if qualified_name not in self._imports:
            bindings = (
                other for other in self.analysis.statements if name in other.bound_names and not other.bodies
            )
            is_available = all(get_imported_name(other.node, name) == qualified_name for other in bindings)
            imported_name = self._imports[qualified_name] = (
                name if is_available else self.generate_unique_name(alias)
            )
            self._add_import(
                f"from {module} import {name}" + ("" if is_available else f" as {imported_name}"), consumer
            )
        return self._imports[qualified_name]

    def ensure_numpy_function(self, name: str, consumer: Statement) -> str:
        for module in ("np", "numpy"):
            definition = self.analysis.find_definition(consumer, module)
            if definition and get_imported_name(definition.node, module) == "numpy":
                return f"{module}.{name}"
        return self.ensure_import("numpy", name, consumer)

    def _add_import(self, line: str, consumer: Statement) -> None:
        outermost = [consumer, *consumer.ancestors][-1]
        earlier = self.analysis.top_level_statements[: outermost.index]
        imports = [
            other for other in earlier if isinstance(other.node, IMPORT_NODES) and _is_standalone(other)
        ]
        package = line.split()[1].partition(".")[0]
        related = [other for other in imports if package in ast.unparse(other.node)]
        if imports:
            self.insert_after((related or imports)[-1], [line])
        else:
            self.insert_before(outermost, [line])

    def merge_edits(self, other: EditBuilder) -> None:
        self._splices += other._splices
        self.edited_statements += other.edited_statements

    def render_cells(self) -> dict[int, str]:
        """Return the edited text of each modified cell, keyed by cell number."""
        changed = {}
        for number in dict.fromkeys(splice.cell for splice in self._splices):
            old = self.analysis.cells[number].text
            pieces: list[str] = []
            offset = 0
            cell_splices = (splice for splice in self._splices if splice.cell == number)
            for _, start, end, text in sorted(cell_splices, key=lambda splice: (splice.start, splice.end)):
                require_condition(start >= offset, f"edits overlap at offset {start} of cell {number}")
                pieces += old[offset:start], text
                offset = end
            new = "".join(pieces) + old[offset:]
            changed[number] = new if old.endswith(("\n", "\r")) else new.rstrip("\r\n")
        return changed

    def _get_cell(self, node: ast.AST) -> CellText:
        return self.analysis.get_statement(node).cell

    def _add_splice(self, node: ast.AST, start: int, end: int, text: str) -> None:
        self.edited_statements.append(self.analysis.get_statement(node))
        self._splices.append(_Splice(self._get_cell(node).number, start, end, text))

    def _get_full_line_span(self, statement: Statement) -> tuple[int, int]:
        """Return the start and end offsets of the lines of `statement`, including leading comments."""
        require_condition(
            _is_standalone(statement),
            f"the statement on line {statement.node.lineno} shares its line or is inside a magic",
        )
        cell, first = statement.cell, _get_first_line(statement)
        previous = statement.suite[statement.index - 1] if statement.index else None
        # Line 1 may be a shebang, and line 2 a coding cookie.
        min_line = previous.node.end_lineno or 0 if previous and previous.cell is cell else 0
        min_line = min_line if cell.number else max(min_line, 2)
        while first - 1 > min_line and re.match(
            r"\s*#(?!\s*(?:%%|In\[|COMMAND|MAGIC))", cell.lines[first - 2]
        ):
            first -= 1
        return cell.line_offsets[first - 1], cell.line_offsets[statement.node.end_lineno or 0]

    def _indent_lines(self, statement: Statement, lines: Iterable[str], template: str) -> list[str]:
        line = statement.cell.lines[_get_first_line(statement) - 1]
        indent = line[: len(line) - len(line.lstrip(" \t"))]
        return [template.format(indent + text) for text in lines]


def _get_first_line(statement: Statement) -> int:
    return min(node.lineno for node in [statement.node, *getattr(statement.node, "decorator_list", ())])


def _is_standalone(statement: Statement) -> bool:
    cell, node = statement.cell, statement.node
    last = node.end_lineno or 0
    if not cell.is_plain_python(node.lineno, last):
        return False
    before = cell.text[cell.line_offsets[node.lineno - 1] : cell.to_offset(node.lineno, node.col_offset)]
    after = cell.text[cell.to_offset(last, node.end_col_offset or 0) : cell.line_offsets[last]]
    return not before.strip() and re.fullmatch(r"\s*;?\s*(#.*\s*)?", after) is not None
