"""The language server, driven over stdio by pygls's client."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.lsp.client import LanguageClient
from pygls.workspace import TextDocument

from mllint.rule_registry import read_rule_page
from tests.support.commands import (
    CALLER,
    CLEAN,
    HELPER,
    IMPORTS,
    LEAKY,
    LOAD,
    MLLINT,
    SCALE,
    SCORE,
    SPLIT,
    build_environment,
    run_mllint,
    write_files,
)


def get_span(line: int, character: int, end_line: int, end_character: int) -> types.Range:
    return types.Range(types.Position(line, character), types.Position(end_line, end_character))


def get_codes(diagnostics: list[types.Diagnostic]) -> list[tuple[object, int]]:
    return [(diagnostic.code, diagnostic.range.start.line) for diagnostic in diagnostics]


class Editor(LanguageClient):
    def __init__(self, directory: Path) -> None:
        super().__init__("editor", "1")
        self.folder = directory
        self.uri = (directory / "my train.py").as_uri()
        self.published: dict[str, asyncio.Queue[list[types.Diagnostic]]] = defaultdict(asyncio.Queue)
        self.messages: asyncio.Queue[str] = asyncio.Queue()

        @self.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def on_diagnostics(params: types.PublishDiagnosticsParams) -> None:
            self.published[params.uri].put_nowait(list(params.diagnostics))

        @self.feature(types.WINDOW_SHOW_MESSAGE)
        def on_message(params: types.ShowMessageParams) -> None:
            self.messages.put_nowait(params.message)

    def announce(self, text: str) -> None:
        item = types.TextDocumentItem(self.uri, "python", 1, text)
        self.text_document_did_open(types.DidOpenTextDocumentParams(item))

    async def open(self, text: str) -> list[types.Diagnostic]:
        self.announce(text)
        return await self.published[self.uri].get()

    async def edit(self, text: str, where: types.Range | None = None) -> list[types.Diagnostic]:
        change = (
            types.TextDocumentContentChangePartial(where, text)
            if where
            else types.TextDocumentContentChangeWholeDocument(text)
        )
        document = types.VersionedTextDocumentIdentifier(2, self.uri)
        self.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        return await self.published[self.uri].get()

    async def actions(self, uri: str, where: types.Range) -> list[types.CodeAction]:
        params = types.CodeActionParams(types.TextDocumentIdentifier(uri), where, types.CodeActionContext([]))
        return list(await self.text_document_code_action_async(params))

    async def silencing_edit(self, uri: str, where: types.Range) -> types.TextEdit:
        (action,) = [action for action in await self.actions(uri, where) if "Suppress" in action.title]
        return action.edit.changes[uri][0]


@asynccontextmanager
async def editing(directory: Path) -> AsyncIterator[Editor]:
    editor = Editor(directory)
    await editor.start_io(*MLLINT, "--lsp", cwd=directory, env=build_environment())
    try:
        await editor.initialize_async(
            types.InitializeParams(types.ClientCapabilities(), root_uri=directory.as_uri())
        )
        editor.initialized(types.InitializedParams())
        yield editor
    finally:
        await editor.shutdown_async(None)
        editor.exit(None)
        await editor.stop()


Scenario = Callable[[Editor], Awaitable[None]]


@pytest.fixture
def run_scenario(tmp_path: Path) -> Callable[[Scenario], None]:
    async def main(scenario: Scenario) -> None:
        async with editing(tmp_path) as editor, asyncio.timeout(60):
            await scenario(editor)

    return lambda scenario: asyncio.run(main(scenario))


def test_diagnostics_update_after_edits_and_syntax_errors(run_scenario: Callable[[Scenario], None]) -> None:
    async def scenario(editor: Editor) -> None:
        (diagnostic,) = await editor.open(LEAKY)
        assert get_codes([diagnostic]) == [("ML101", 6)]
        assert 7 in [related.location.range.start.line for related in diagnostic.related_information]
        assert [diagnostic.code for diagnostic in await editor.edit(LEAKY + "model.fit(")] == ["ML001"]
        assert await editor.edit(CLEAN) == []
        assert get_codes(await editor.edit(LEAKY)) == [("ML101", 6)]
        document = types.TextDocumentIdentifier(editor.uri)
        editor.text_document_did_close(types.DidCloseTextDocumentParams(document))
        assert await editor.published[editor.uri].get() == []

    run_scenario(scenario)


def test_positions_use_utf16_units_and_lsp_line_terminators(run_scenario: Callable[[Scenario], None]) -> None:
    async def scenario(editor: Editor) -> None:
        (plain,) = await editor.open("# \f\u2028\n" + LEAKY)
        (moved,) = await editor.edit("'😀'; ", get_span(7, 0, 7, 0))
        assert moved.range.start == types.Position(7, plain.range.start.character + 6)

    run_scenario(scenario)


def test_hover_shows_the_rule_page(run_scenario: Callable[[Scenario], None]) -> None:
    async def scenario(editor: Editor) -> None:
        (diagnostic,) = await editor.open(LEAKY)
        document = types.TextDocumentIdentifier(editor.uri)
        hover = await editor.text_document_hover_async(types.HoverParams(document, diagnostic.range.start))
        assert hover.contents.value == read_rule_page("ML101")
        assert (
            await editor.text_document_hover_async(types.HoverParams(document, types.Position(0, 0))) is None
        )

    run_scenario(scenario)


@pytest.mark.parametrize(
    ("statement", "addition"),
    [
        (SCALE, "  # noqa: ML101"),
        (SCALE.replace("\n", "\r\n"), "  # noqa: ML101"),
        (SCALE.replace("\n", "  # scale\n"), "  # noqa: ML101"),
        (SCALE.replace("\n", "  # noqa: E501 is long\n"), ", ML101"),
        (SCALE.replace("\n", "  # noqa: test-set-reused is intended\n"), ", ML101"),
        (SCALE.replace("(X)", "(\n    X\n)"), "  # noqa: ML101"),
        (SCALE.replace("(X)", "(X); \\\n    n = 1"), "  # noqa: ML101"),
        (SCALE.replace("(X)", "(X); s = '''#\n'''"), "  # noqa: ML101"),
    ],
)
def test_noqa_action_suppresses_finding(
    run_scenario: Callable[[Scenario], None], statement: str, addition: str
) -> None:
    async def scenario(editor: Editor) -> None:
        assert get_codes(await editor.open(LEAKY.replace(SCALE, statement))) == [("ML101", 6)]
        edit = await editor.silencing_edit(editor.uri, get_span(6, 0, 6, 0))
        assert edit.new_text == addition
        assert await editor.edit(edit.new_text, edit.range) == []

    run_scenario(scenario)


@pytest.mark.parametrize(
    "text",
    [LEAKY, LEAKY.replace("\n", "\r\n"), LEAKY.replace(SCORE, "").removesuffix("\n") + "  # 😀"],
    ids=["plain", "CRLF", "no last line end"],
)
def test_quick_fix_matches_cli_fix(run_scenario: Callable[[Scenario], None], text: str) -> None:
    async def scenario(editor: Editor) -> None:
        (diagnostic,) = await editor.open(text)
        fix_action, noqa_action = await editor.actions(editor.uri, diagnostic.range)
        assert (
            fix_action.is_preferred and "Split first" in fix_action.title and "Suppress" in noqa_action.title
        )
        buffer = TextDocument(editor.uri, text)
        for edit in reversed(fix_action.edit.changes[editor.uri]):
            buffer.apply_change(types.TextDocumentContentChangePartial(edit.range, edit.new_text))
        assert await editor.edit(buffer.source) == []

        file = editor.folder / "saved.py"
        file.write_bytes(text.encode())
        run_mllint(editor.folder, "--fix", file.name)
        assert buffer.source == file.read_bytes().decode()

    run_scenario(scenario)


def test_unfixable_finding_offers_only_noqa_action(run_scenario: Callable[[Scenario], None]) -> None:
    async def scenario(editor: Editor) -> None:
        (diagnostic,) = await editor.open(LEAKY.replace(SCALE, f"if len(X):\n    {SCALE}"))
        (action,) = await editor.actions(editor.uri, diagnostic.range)
        assert "Suppress" in action.title

    run_scenario(scenario)


def test_imported_finding_is_reported_at_call_site_until_fixed(
    run_scenario: Callable[[Scenario], None],
) -> None:
    async def scenario(editor: Editor) -> None:
        helper = (editor.folder / "prep.py").as_uri()
        write_files(editor.folder, {"prep.py": HELPER})
        (diagnostic,) = await editor.open(CALLER)
        assert get_codes([diagnostic]) == [("ML101", 7)]
        assert diagnostic.related_information[0].location.uri == helper
        write_files(editor.folder, {"prep.py": "def scale(X):\n    return X / 255\n"})
        editor.text_document_did_save(types.DidSaveTextDocumentParams(types.TextDocumentIdentifier(helper)))
        assert await editor.published[editor.uri].get() == []

    run_scenario(scenario)


def test_invalid_configuration_is_reported_and_server_recovers(
    run_scenario: Callable[[Scenario], None],
) -> None:
    async def scenario(editor: Editor) -> None:
        write_files(editor.folder, {"pyproject.toml": '[tool.mllint]\nselect = ["ML999"]\n'})
        editor.announce(LEAKY)
        assert "ML999" in await editor.messages.get()
        write_files(editor.folder, {"pyproject.toml": ""})
        assert get_codes(await editor.edit(LEAKY)) == [("ML101", 6)]

    run_scenario(scenario)


def test_notebook_cells_are_analyzed_as_one_program(run_scenario: Callable[[Scenario], None]) -> None:
    async def scenario(editor: Editor) -> None:
        uri = (editor.folder / "nb.ipynb").as_uri()
        texts = ["# Title", IMPORTS, LOAD + SCALE, SPLIT + SCORE]
        parts = [f"vscode-notebook-cell:/nb.ipynb#{index}" for index in range(len(texts))]
        kinds = [types.NotebookCellKind.Markup] + [types.NotebookCellKind.Code] * 3
        cells = [types.NotebookCell(kind, part) for kind, part in zip(kinds, parts, strict=True)]
        items = [
            types.TextDocumentItem(part, "python", 1, text) for part, text in zip(parts, texts, strict=True)
        ]
        notebook = types.NotebookDocument(uri, "jupyter-notebook", 1, cells)
        editor.notebook_document_did_open(types.DidOpenNotebookDocumentParams(notebook, items))

        (diagnostic,) = await editor.published[parts[2]].get()
        assert get_codes([diagnostic]) == [("ML101", 2)]
        assert parts[3] in [related.location.uri for related in diagnostic.related_information]
        assert (await editor.silencing_edit(parts[2], diagnostic.range)).range.start.line == 2
        changes = (await editor.actions(parts[2], diagnostic.range))[0].edit.changes
        assert [(edit.range, edit.new_text) for edit in changes[parts[2]]] == [(get_span(2, 0, 3, 0), "")]
        assert "scaler.transform(X_test)" in changes[parts[3]][0].new_text

        removal = types.NotebookDocumentCellChangeStructure(
            types.NotebookCellArrayChange(3, 1), did_close=[types.TextDocumentIdentifier(parts[3])]
        )
        change = types.NotebookDocumentChangeEvent(cells=types.NotebookDocumentCellChanges(removal))
        identifier = types.VersionedNotebookDocumentIdentifier(2, uri)
        editor.notebook_document_did_change(types.DidChangeNotebookDocumentParams(identifier, change))
        assert await editor.published[parts[2]].get() == []

    run_scenario(scenario)
