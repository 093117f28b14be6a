"""The per-file timeout, and the progress bar that names a slow file."""

import io
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import mllint
import mllint.analysis.driver
from mllint.output.progress import ProgressBar
from tests.support.sample_projects import LEAKY, format_findings, write_files

JOB_COUNTS = [1, pytest.param(2, marks=pytest.mark.skipif(sys.platform != "linux", reason="requires fork"))]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A project in which the analysis of `slow.py` never returns."""
    write_files(tmp_path, {"slow.py": LEAKY, "train.py": LEAKY})
    analyze_program = mllint.analysis.driver.analyze_program

    def analyze_or_loop(program, *arguments):
        while program.path.endswith("slow.py"):
            with suppress(Exception):
                time.sleep(0.01)
        return analyze_program(program, *arguments)

    monkeypatch.setattr("mllint.runner.file_check.analyze_program", analyze_or_loop)
    monkeypatch.setattr("mllint.sources.limits.FILE_TIMEOUT_SECONDS", 1.5)
    return tmp_path


@pytest.mark.parametrize("jobs", JOB_COUNTS)
def test_timeout_reports_ml002_and_is_not_cached(project, monkeypatch, jobs):
    result = mllint.lint_paths(project, jobs=jobs)
    assert format_findings(result) == ["slow.py:1:1 ML002", "train.py:6:5 ML101"]
    assert "timeout after 1.5 seconds" in result.findings[0].message
    monkeypatch.setattr("mllint.runner.file_check.analyze_program", mllint.analysis.driver.analyze_program)
    assert format_findings(mllint.lint_paths(project)) == ["slow.py:6:5 ML101", "train.py:6:5 ML101"]


def test_timeout_applies_to_unsaved_source_in_a_thread(project):
    with ThreadPoolExecutor(1) as executor:
        result = executor.submit(mllint.lint_source, LEAKY, project / "slow.py").result()
    assert format_findings(result) == ["slow.py:1:1 ML002"]


@pytest.mark.parametrize("jobs", JOB_COUNTS)
def test_progress_bar_names_the_slow_file(project, monkeypatch, jobs):
    monkeypatch.chdir(project)
    monkeypatch.setattr("mllint.output.progress._SLOW_FILE_SECONDS", 0.5)
    monkeypatch.setattr("sys.stderr", stderr := io.StringIO())
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    progress_bar = ProgressBar()
    mllint.lint_paths(project, jobs=jobs, cache=False, progress=progress_bar)
    progress_bar.close()
    assert " s in slow.py" in stderr.getvalue()
    assert "of 2 files" in stderr.getvalue()
