"""`nbqa mllint` has the same output as `run_mllint`."""

import sys
from pathlib import Path

from tests.support.commands import (
    IMPORTS,
    LEAKY,
    LEAKY_NOTEBOOK,
    LOAD,
    SCALE,
    SCORE,
    SPLIT,
    create_notebook_json,
    parse_findings,
    run_command,
    run_mllint,
    write_files,
)

NBQA = (sys.executable, "-m", "nbqa", "mllint")


def test_output_matches_cli_when_temporary_copy_differs(tmp_path: Path) -> None:
    tight = "def one():\n    pass\ndef two():\n    pass\n"  # nbqa adds blank lines here, and drops magics
    text = create_notebook_json("", "%%bash\nls", IMPORTS, LOAD + tight + f"%time {SCALE}", SPLIT + SCORE)
    write_files(tmp_path, {"my work/a_b.v2.ipynb": text, "nb.ipynb": LEAKY_NOTEBOOK})
    done = run_command(tmp_path, *NBQA, ".")
    assert parse_findings(done.stdout) == ["my work/a_b.v2.ipynb:cell_4:7 ML101", "nb.ipynb:cell_2:3 ML101"]
    assert (done.returncode, done.stdout) == (1, run_mllint(tmp_path).stdout)


def test_options_are_forwarded(tmp_path: Path) -> None:
    write_files(tmp_path, {"nb.ipynb": LEAKY_NOTEBOOK})
    done = run_command(tmp_path, *NBQA, "nb.ipynb", "--ignore", "ML101")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_script_named_like_temporary_copy_is_checked_directly(tmp_path: Path) -> None:
    write_files(tmp_path, {"nb12345678_nbqa_ipynb.py": LEAKY})
    assert parse_findings(run_mllint(tmp_path, "nb12345678_nbqa_ipynb.py").stdout) == [
        "nb12345678_nbqa_ipynb.py:7 ML101"
    ]
