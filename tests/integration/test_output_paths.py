"""`--output` and `--write-baseline` never overwrite an input."""

import os
import subprocess

import pytest

from mllint.output import FORMATS
from tests.support.commands import LEAKY, LEAKY_NOTEBOOK, MLLINT, run_mllint, write_files

FILES = {
    "train.py": LEAKY,
    "other/__init__.py": "",
    "other/Analysis.IPYNB": "{",
    "other/copy.json": LEAKY_NOTEBOOK,
    "bin/launch": "#!/usr/bin/env python\n(",
    "bin/no_shebang": LEAKY,
    "bin/invalid": "x = (",
    "pyproject.toml": "",
    "shared.toml": "[tool.mllint]\n",
    "broken.py": "x = (",
    "baseline.json": '{"version": 1, "findings": []}',
}


@pytest.fixture
def project(tmp_path):
    write_files(tmp_path, FILES)
    (tmp_path / "symbolic.txt").symlink_to("broken.py")
    (tmp_path / "hard.txt").hardlink_to(tmp_path / "broken.py")
    return tmp_path


def assert_refused(directory, process):
    assert (process.returncode, process.stdout) == (2, "")
    assert "will not overwrite" in process.stderr
    assert {name: (directory / name).read_text() for name in FILES} == FILES


@pytest.mark.parametrize("option", ["-o", "--write-baseline"])
@pytest.mark.parametrize(
    "path", [*sorted(FILES.keys() - {"baseline.json"}), "symbolic.txt", "hard.txt", "other/../train.py"]
)
def test_source_and_configuration_are_not_overwritten(project, option, path):
    assert_refused(project, run_mllint(project, "train.py", "bin/invalid", option, path))


@pytest.mark.parametrize(
    "arguments",
    [
        ("--baseline", "baseline.json", "-o", "./baseline.json"),
        ("--stdin-filename", "bin/invalid", "-o", "bin/invalid"),
        ("--fix", "-o", "broken.py"),
        ("--diff", "-o", "train.py"),
        ("--version", "-o", "train.py"),
        ("missing.py", "-o", "train.py"),
    ],
)
def test_every_mode_refuses_before_it_runs(project, arguments):
    assert_refused(project, run_mllint(project, *arguments))


def test_redirected_stdin_is_not_overwritten(project):
    with open(project / "bin/invalid") as stdin:
        command = [*MLLINT, "-", "-o", "bin/invalid"]
        assert_refused(
            project, subprocess.run(command, cwd=project, stdin=stdin, capture_output=True, text=True)
        )


@pytest.mark.parametrize(
    "content", ["", "notes", "[]", '{"version": 1}', '{"version": 1, "findings": [], "files": 1}']
)
def test_write_baseline_replaces_only_a_baseline(project, content):
    write_files(project, {"data.json": content})
    assert_refused(project, run_mllint(project, "--write-baseline", "data.json"))
    assert (project / "data.json").read_text() == content


@pytest.mark.parametrize("path", ["baseline.json", "new.json", os.devnull, "-"])
def test_write_baseline_accepts_valid_target(project, path):
    assert run_mllint(project, "train.py", "--write-baseline", path).returncode == 0


@pytest.mark.parametrize(
    "arguments", [*(("--format", name) for name in FORMATS), ("--diff",), ("--statistics",)]
)
def test_earlier_report_is_replaced(tmp_path, arguments):
    write_files(tmp_path, {"train.py": LEAKY, "analysis.ipynb": LEAKY_NOTEBOOK})
    assert [run_mllint(tmp_path, *arguments, "-o", "report").returncode for _ in range(2)] == [1, 1]
