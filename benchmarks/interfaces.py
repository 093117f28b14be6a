"""Measures the latency of each interface on SCRIPT without executing it. Requires the `dev` extra."""

import ast
import asyncio
import io
import json
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import click
from IPython.core.interactiveshell import InteractiveShell
from lsprotocol import types
from pygls.lsp.client import LanguageClient
from timing import MLLINT, Command, time_interleaved
from traitlets.config import Config

import mllint

_EDIT_COUNT = 15


def time_commands(script: Path) -> dict[str, float]:
    directory = script.parent
    hook = {"id": "mllint", "name": "mllint", "entry": f"{MLLINT} --no-cache", "language": "system"}
    (directory / ".pre-commit-config.yaml").write_text(
        json.dumps({"repos": [{"repo": "local", "hooks": [hook]}]})
    )
    subprocess.run(["git", "init", "--quiet", directory], check=True)
    pre_commit = ["env", "-C", directory, MLLINT.with_name("pre-commit"), "run", "--files", script]
    commands: dict[str, Command] = {
        "Command": [MLLINT, "--no-cache", script],
        "Command, cached": [MLLINT, script],
        "`--diff`": [MLLINT, "--no-cache", "--diff", script],
        "`--format html`": [MLLINT, "--no-cache", "--format", "html", script],
        "flake8": [MLLINT.with_name("flake8"), "--select", "ML", script],
        "pre-commit": pre_commit,
    }
    return {name: timing.wall_seconds for name, timing in time_interleaved(commands, rounds=3).items()}


def time_calls(lint: Callable[[str], object], code: str) -> float:
    times = []
    for edit in range(_EDIT_COUNT):
        start = time.perf_counter()
        lint(f"{code}\nedit = {edit}\n")
        times.append(time.perf_counter() - start)
    return median(times)


def time_cells(code: str) -> float:
    """Return the median seconds per new cell, with `code` in the shell's history, ten statements per cell."""
    lines = code.split("\n")
    ends = [0, *(statement.end_lineno for statement in ast.parse(code).body[9::10]), len(lines)]
    shell = InteractiveShell(config=Config(HistoryManager={"hist_file": ":memory:"}))
    for start, end in pairwise(ends):
        shell.history_manager.store_inputs(shell.execution_count, "\n".join(lines[start:end]))
        shell.execution_count += 1
    shell.extension_manager.load_extension("mllint")
    kernel_thread = threading.Timer(600, int)  # a kernel is multithreaded, which slows parsing
    kernel_thread.start()
    with redirect_stdout(io.StringIO()):
        seconds = time_calls(lambda cell: shell.run_cell(cell, store_history=True), "")
    kernel_thread.cancel()
    return seconds


async def time_edits(script: Path, code: str) -> float:
    client = LanguageClient("benchmark", "1")
    answers: asyncio.Queue[object] = asyncio.Queue()
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: answers.put_nowait(params))
    await client.start_io(str(MLLINT), "--lsp")
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
    uri = script.as_uri()
    client.text_document_did_open(
        types.DidOpenTextDocumentParams(types.TextDocumentItem(uri, "python", 0, code))
    )
    await answers.get()
    times = []
    for edit in range(1, _EDIT_COUNT + 1):
        change = types.TextDocumentContentChangeWholeDocument(f"{code}\nedit = {edit}\n")
        document = types.VersionedTextDocumentIdentifier(edit, uri)
        start = time.perf_counter()
        client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        await answers.get()
        times.append(time.perf_counter() - start)
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()
    return median(times)


@click.command(help=__doc__)
@click.argument("script", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(script: Path) -> None:
    code = script.read_text("utf-8")
    with TemporaryDirectory() as temporary_directory:
        script_copy = Path(temporary_directory, "script.py")
        script_copy.write_text(code, "utf-8")
        times = time_commands(script_copy)
        times["`lint_source`"] = time_calls(lambda text: mllint.lint_source(text, str(script_copy)), code)
        times["Jupyter, one more cell"] = time_cells(code)
        times["Language server, one edit"] = asyncio.run(time_edits(script_copy, code))
    print(f"| Interface | {len(code.splitlines()):,} lines |\n|---|---|")
    for name, seconds in times.items():
        print(f"| {name} | {1000 * seconds:,.0f} ms |")


if __name__ == "__main__":
    main()
