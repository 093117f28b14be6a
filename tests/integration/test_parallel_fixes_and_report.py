"""Fixes and the HTML report are made in worker processes, with the same result as in one."""

import os
import signal
import sys
from pathlib import Path
from typing import Any

import pytest

from mllint import cli
from mllint.fixes import execution
from mllint.output.html import file_analysis
from mllint.runner import workers
from tests.support.commands import LEAKY, write_files

needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="workers must inherit a patched function")
FILES = {
    "a.py": LEAKY,
    "bad.py": LEAKY,
    "c.py": f"# longer, so that it is started first\n{LEAKY}",
    "d.py": "",
}


@pytest.fixture(autouse=True)
def _project(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    write_files(tmp_path, FILES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONSAFEPATH", "1")  # the command sets it


def get_exit_status(*arguments: str) -> object:
    with pytest.raises(SystemExit) as ended:
        cli.main([".", "--no-cache", *arguments])
    return ended.value.code


@pytest.mark.parametrize("can_fork", [pytest.param(True, marks=needs_fork), False])
@pytest.mark.parametrize("option", ["--diff", "--format=html"])
def test_output_is_independent_of_worker_count(
    monkeypatch: pytest.MonkeyPatch, capfd: pytest.CaptureFixture[str], option: str, can_fork: bool
) -> None:
    assert get_exit_status(option, "--jobs=1") == 1
    alone = capfd.readouterr()
    assert alone.out.count("X_test = ") >= 3
    monkeypatch.setattr(workers, "_CAN_FORK", can_fork)
    assert get_exit_status(option, "--jobs=2") == 1
    assert capfd.readouterr() == alone


@pytest.mark.parametrize("option", ["--fix", "--diff", "--format=html"])
def test_one_job_starts_no_process(monkeypatch: pytest.MonkeyPatch, option: str) -> None:
    write_files(Path.cwd(), {f"more_{number}.py": LEAKY for number in range(8)})
    monkeypatch.delattr(workers, "_Worker")
    assert get_exit_status(option, "--jobs=1") == (0 if option == "--fix" else 1)


def crash_on_bad_file(monkeypatch: pytest.MonkeyPatch, module: object, name: str, position: int) -> None:
    working, parent = getattr(module, name), os.getpid()

    def crash_or_delegate(*arguments: Any) -> object:
        if arguments[position].path.endswith("bad.py") and os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)
        return working(*arguments)

    monkeypatch.setattr(module, name, crash_or_delegate)
    monkeypatch.delenv("MLLINT_RAISE")


@needs_fork
def test_worker_crash_during_fix_skips_only_that_file(
    monkeypatch: pytest.MonkeyPatch, capfd: pytest.CaptureFixture[str]
) -> None:
    crash_on_bad_file(monkeypatch, execution, "fix_source", 0)
    assert get_exit_status("--fix", "--jobs=2") == 2
    assert [name for name, text in FILES.items() if Path(name).read_text() != text] == ["a.py", "c.py"]
    reported = capfd.readouterr().err
    assert "bad.py" in reported
    assert "by signal 9" in reported


@needs_fork
def test_worker_crash_during_report_skips_only_diagram_and_fixes(
    monkeypatch: pytest.MonkeyPatch, capfd: pytest.CaptureFixture[str]
) -> None:
    crash_on_bad_file(monkeypatch, file_analysis, "fix_finding", 1)
    assert get_exit_status("--format=html", "--jobs=2") == 2
    page, reported = capfd.readouterr()
    assert "by signal 9" in page
    assert "by signal 9" in reported
    assert [page.count(f'id="finding-{number}"') for number in (1, 2, 3)] == [1, 1, 1]
    assert page.count('class="diff"') == 2
