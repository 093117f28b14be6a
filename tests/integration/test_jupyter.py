"""`%load_ext mllint`, in a real IPython shell."""

import json
import sys
from pathlib import Path

from tests.support.commands import IMPORTS, SCALE, SCORE, SPLIT, run_command, write_files

SHELL = """\
import contextlib, io, json, sys
from IPython.core.interactiveshell import InteractiveShell

shell = InteractiveShell.instance()
outputs = []
for cell in json.load(sys.stdin):
    with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(output):
        shell.run_cell(cell, store_history=True)
    outputs.append(output.getvalue())
print(json.dumps(outputs))
"""
EXTENSION = "%load_ext mllint"
DATA = IMPORTS + "from sklearn.datasets import make_classification\nX, y = make_classification()\n"


def run_session(directory: Path, *cells: str) -> list[str]:
    """Return the output of each cell."""
    done = run_command(
        directory, sys.executable, "-c", SHELL, stdin=json.dumps(cells), IPYTHONDIR=str(directory / "ipython")
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def get_cell_output(outputs: list[str], text: str) -> list[int]:
    return [count for count, output in enumerate(outputs, 1) if text in output]


def test_finding_is_printed_once_after_its_cell(tmp_path: Path) -> None:
    outputs = run_session(tmp_path, EXTENSION, DATA, f"%time {SCALE}", SPLIT + SCORE, "x = 1")
    assert get_cell_output(outputs, "ML101") == [4]
    assert all(part in outputs[3] for part in ("In [3]", SCALE.strip(), "In [4]"))


def test_rerun_of_edited_cell_reports_test_set_reuse(tmp_path: Path) -> None:
    outputs = run_session(tmp_path, EXTENSION, DATA + SPLIT, SCORE, SCORE.replace("()", "(C=0.1)"))
    assert get_cell_output(outputs, "ML501") == [4]


def test_cells_executed_before_loading_are_analyzed(tmp_path: Path) -> None:
    assert get_cell_output(run_session(tmp_path, DATA + SCALE, SPLIT + SCORE, EXTENSION), "ML101") == [3]


def test_failed_cells_are_ignored(tmp_path: Path) -> None:
    outputs = run_session(
        tmp_path, DATA + SPLIT, "1 / 0\n" + SCORE, EXTENSION, "1 / 0\n" + SCORE, "def (", SCORE
    )
    assert get_cell_output(outputs, "ZeroDivisionError") == [2, 4]
    assert get_cell_output(outputs, "ML") == []


def test_unloading_extension_stops_checks(tmp_path: Path) -> None:
    outputs = run_session(
        tmp_path, EXTENSION, "%reload_ext mllint", "%unload_ext mllint", DATA + SCALE + SPLIT
    )
    assert outputs == [""] * 4


def test_internal_error_prints_one_line_and_does_not_raise(tmp_path: Path) -> None:
    write_files(tmp_path, {"pyproject.toml": '[tool.mllint]\nselect = ["ML999"]\n'})
    first, second = run_session(tmp_path, EXTENSION, "print('fine')")
    assert first.startswith("mllint: ")
    assert first.count("\n") == 1
    assert second == "fine\n"
