"""The request handlers: diagnostics after each edit, rule pages on hover, and code actions."""

import asyncio
import io
from collections.abc import Mapping
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.workspace import TextDocument

from mllint.api import UsageError
from mllint.integrations.lsp.actions import generate_code_actions
from mllint.integrations.lsp.documents import CheckedDocument, PublishedFinding
from mllint.output.text import format_internal_error
from mllint.rule_registry import read_rule_page
from mllint.syntax import native_parser
from mllint.version import get_version

_DEBOUNCE_SECONDS = 0.005  # edits that were queued during a check are combined into one further check
_NOTEBOOK_SYNC_OPTIONS = types.NotebookDocumentSyncOptions(
    [types.NotebookDocumentFilterWithCells(cells=[types.NotebookCellLanguage("python")])], save=True
)


class LintServer(LanguageServer):
    def __init__(self, selection_options: Mapping[str, Any]) -> None:
        super().__init__("mllint", get_version(), notebook_document_sync=_NOTEBOOK_SYNC_OPTIONS)
        self._selection_options = selection_options
        self._checked_documents: dict[str, CheckedDocument | None] = {}  # each open script and notebook
        self._pending_checks: dict[str, asyncio.TimerHandle] = {}
        self._reported_errors: set[str] = set()

    def schedule_check(self, uri: str) -> None:
        self._checked_documents.setdefault(uri, None)
        self._cancel_check(uri)
        self._pending_checks[uri] = asyncio.get_running_loop().call_later(
            _DEBOUNCE_SECONDS, self._check_document, uri
        )

    def schedule_all_checks(self) -> None:
        for uri in self._checked_documents:
            self.schedule_check(uri)

    def close_document(self, uri: str) -> None:
        self._cancel_check(uri)
        self._publish_diagnostics(self._checked_documents.pop(uri, None), None)

    def get_checked_document(self, uri: str) -> CheckedDocument | None:
        """Return the current findings of the script `uri`, or of the notebook with the cell `uri`."""
        if notebook := self.workspace.get_notebook_document(cell_uri=uri):
            uri = notebook.uri
        if uri in self._pending_checks:
            self._check_document(uri)
        return self._checked_documents.get(uri)

    def _cancel_check(self, uri: str) -> None:
        if timer := self._pending_checks.pop(uri, None):
            timer.cancel()

    def _check_document(self, uri: str) -> None:
        self._cancel_check(uri)
        document = None
        try:
            document = CheckedDocument(self.workspace, uri, self._selection_options)
        except UsageError as error:
            self._report_error_once(str(error))
        except Exception as error:
            self._report_error_once(f"internal error, so {uri} was not checked: {error!r}")
        else:
            for internal_error in document.result.errors:
                self._report_error_once(format_internal_error(internal_error))
        self._publish_diagnostics(self._checked_documents[uri], document)
        self._checked_documents[uri] = document

    def _publish_diagnostics(self, old: CheckedDocument | None, new: CheckedDocument | None) -> None:
        uris = [
            *(new.uris.values() if new else ()),
            *(published.uri for published in _get_published_findings(old)),
        ]
        diagnostics: dict[str, list[types.Diagnostic]] = {uri: [] for uri in uris}
        for published in _get_published_findings(new):
            diagnostics[published.uri].append(published.diagnostic)
        for uri, document_diagnostics in diagnostics.items():
            self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, document_diagnostics))

    def _report_error_once(self, message: str) -> None:
        if message not in self._reported_errors:
            self._reported_errors.add(message)
            self.window_show_message(types.ShowMessageParams(types.MessageType.Error, f"mllint: {message}"))


def run_server(selection_options: Mapping[str, Any]) -> None:
    # pygls also ends lines at form feeds and U+2028, and would then apply edits to the wrong line.
    TextDocument.lines = property(_split_document_lines)  # type: ignore[assignment,method-assign]
    server = LintServer(selection_options)
    server.feature(types.TEXT_DOCUMENT_DID_OPEN)(_handle_script_change)
    server.feature(types.TEXT_DOCUMENT_DID_CHANGE)(_handle_script_change)
    server.feature(types.TEXT_DOCUMENT_DID_SAVE)(_handle_save)
    server.feature(types.TEXT_DOCUMENT_DID_CLOSE)(_handle_script_close)
    server.feature(types.NOTEBOOK_DOCUMENT_DID_OPEN)(_handle_notebook_change)
    server.feature(types.NOTEBOOK_DOCUMENT_DID_CHANGE)(_handle_notebook_change)
    server.feature(types.NOTEBOOK_DOCUMENT_DID_SAVE)(_handle_save)
    server.feature(types.NOTEBOOK_DOCUMENT_DID_CLOSE)(_handle_notebook_close)
    server.feature(types.TEXT_DOCUMENT_HOVER)(_handle_hover)
    quick_fixes = types.CodeActionOptions(code_action_kinds=[types.CodeActionKind.QuickFix])
    server.feature(types.TEXT_DOCUMENT_CODE_ACTION, quick_fixes)(_handle_code_action)
    native_parser.is_dedicated_process = True
    server.start_io()


def _split_document_lines(document: TextDocument) -> list[str]:
    return io.StringIO(document.source, newline="").readlines()


def _get_published_findings(document: CheckedDocument | None) -> list[PublishedFinding]:
    return document.published_findings if document else []


# pygls passes the server to a handler whose first parameter is named `ls`.


def _handle_script_change(
    ls: LintServer, params: types.DidOpenTextDocumentParams | types.DidChangeTextDocumentParams
) -> None:
    ls.schedule_check(params.text_document.uri)


def _handle_script_close(ls: LintServer, params: types.DidCloseTextDocumentParams) -> None:
    ls.close_document(params.text_document.uri)


def _handle_notebook_change(
    ls: LintServer, params: types.DidOpenNotebookDocumentParams | types.DidChangeNotebookDocumentParams
) -> None:
    ls.schedule_check(params.notebook_document.uri)


def _handle_notebook_close(ls: LintServer, params: types.DidCloseNotebookDocumentParams) -> None:
    ls.close_document(params.notebook_document.uri)


def _handle_save(ls: LintServer, _: object) -> None:
    ls.schedule_all_checks()  # imports are read from disk, so any open file may depend on the saved one


def _handle_hover(ls: LintServer, params: types.HoverParams) -> types.Hover | None:
    uri = params.text_document.uri
    document = ls.get_checked_document(uri)
    hovered_findings = (
        document.find_findings_in_range(uri, types.Range(params.position, params.position))
        if document
        else []
    )
    if not hovered_findings:
        return None
    pages = "\n---\n\n".join(
        map(read_rule_page, dict.fromkeys(published.finding.rule for published in hovered_findings))
    )
    return types.Hover(
        types.MarkupContent(types.MarkupKind.Markdown, pages), hovered_findings[0].diagnostic.range
    )


def _handle_code_action(ls: LintServer, params: types.CodeActionParams) -> list[types.CodeAction]:
    uri, selection = params.text_document.uri, params.range
    document = ls.get_checked_document(uri)
    if document is None:
        return []
    # A selection anywhere on a finding's line matches it.
    lines = types.Range(
        types.Position(selection.start.line, 0), types.Position(selection.end.line, 2**31 - 1)
    )
    return [
        action
        for published in document.find_findings_in_range(uri, lines)
        for action in generate_code_actions(document, published)
    ]
