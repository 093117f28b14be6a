"""Checks an open script or notebook, and converts its findings to LSP diagnostics."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from lsprotocol import types
from pygls.uris import to_fs_path
from pygls.workspace import Workspace

from mllint.api import Result, lint_cells, lint_source
from mllint.findings import Finding, Location
from mllint.integrations.finding_locations import anchor_finding
from mllint.output.context import OutputContext
from mllint.output.text import add_cell_prefix
from mllint.rule_registry import RULES

_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


class PublishedFinding(NamedTuple):
    """A finding with the diagnostic that was published for it."""

    uri: str
    finding: Finding
    diagnostic: types.Diagnostic


class CheckedDocument:
    """The findings of a script or notebook, for the editor's text at the time of construction."""

    def __init__(self, workspace: Workspace, uri: str, selection_options: Mapping[str, Any]) -> None:
        self._position_codec = workspace.position_codec
        notebook = workspace.get_notebook_document(notebook_uri=uri)
        self.uris = {0: uri} if notebook is None else _get_code_cell_uris(notebook)  # by cell number
        documents = [workspace.get_text_document(part_uri) for part_uri in self.uris.values()]
        self.result: Result
        if notebook is None:
            path = _resolve_document_path(workspace, uri, "untitled.py")
            self.result = lint_source(documents[0].source, path, force_exclude=True, **selection_options)
        else:
            cells = [cell.source if cell.language_id == "python" else "" for cell in documents]
            path = _resolve_document_path(workspace, uri, "untitled.ipynb")
            self.result = lint_cells(cells, path, force_exclude=True, **selection_options)
        self._output_context = OutputContext(self.result)
        self.published_findings = [self._to_published_finding(finding) for finding in self.result.findings]

    def find_findings_in_range(self, uri: str, selection: types.Range) -> list[PublishedFinding]:
        return [
            published
            for published in self.published_findings
            if published.uri == uri
            and published.diagnostic.range.start <= selection.end
            and selection.start <= published.diagnostic.range.end
        ]

    def has_location(self, location: Location) -> bool:
        return location.path == self.result.files[0]

    def to_range(self, location: Location) -> types.Range:
        end = location._replace(line=location.end_line, column=location.end_column)
        return types.Range(self._to_position(location), self._to_position(end))

    def _to_position(self, location: Location) -> types.Position:
        line_prefix = self._output_context.get_line_text(location)[: location.column - 1]
        return types.Position(location.line - 1, self._position_codec.client_num_units(line_prefix))

    def _to_published_finding(self, finding: Finding) -> PublishedFinding:
        location, message = anchor_finding(finding, self.result.files[0])
        related = [self._create_related_information(note.location, note.label) for note in finding.trace]
        if location != finding.location:
            related.insert(0, self._create_related_information(finding.location, finding.message))
        diagnostic = types.Diagnostic(
            range=self.to_range(location),
            message=message,
            severity=_SEVERITIES[RULES[finding.rule].level],
            code=finding.rule,
            source="mllint",
            related_information=related or None,
        )
        return PublishedFinding(self._get_uri(location), finding, diagnostic)

    def _get_uri(self, location: Location) -> str:
        # A problem with a whole notebook has no cell, and goes to the first.
        return self.uris.get(location.cell) or self.uris[1]

    def _create_related_information(
        self, location: Location, label: str
    ) -> types.DiagnosticRelatedInformation:
        if self.has_location(location):
            uri = self._get_uri(location)
        else:
            uri = Path(location.path).absolute().as_uri()
            if location.cell:  # the cells of a notebook that is not open have no URI
                line = types.Position(self._output_context.get_physical_line(location) - 1, 0)
                target = types.Location(uri, types.Range(line, line))
                return types.DiagnosticRelatedInformation(target, add_cell_prefix(location, label))
        return types.DiagnosticRelatedInformation(types.Location(uri, self.to_range(location)), label)


def _get_code_cell_uris(notebook: types.NotebookDocument) -> dict[int, str]:
    code = [cell.document for cell in notebook.cells if cell.kind == types.NotebookCellKind.Code]
    return dict(enumerate(code, 1))


def _resolve_document_path(workspace: Workspace, uri: str, name_if_unsaved: str) -> str:
    return to_fs_path(uri) or os.path.join(workspace.root_path or os.curdir, name_if_unsaved)
