"""The command line, run in a subprocess."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from mllint import api, cli
from mllint.rule_registry import RULES, read_rule_page
from tests.support.commands import (
    CLEAN,
    LEAKY,
    LEAKY_NOTEBOOK,
    MLLINT,
    ROOT,
    build_environment,
    parse_findings,
    run_command,
    run_mllint,
    write_files,
)

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX terminals and signals")


def test_clean_project_prints_nothing(tmp_path: Path) -> None:
    write_files(tmp_path, {"train.py": CLEAN})
    done = run_mllint(tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_piped_output_is_one_sorted_line_per_finding(tmp_path: Path) -> None:
    write_files(tmp_path, {"src/train.py": LEAKY, "nb.ipynb": LEAKY_NOTEBOOK})
    done = run_mllint(tmp_path)
    assert parse_findings(done.stdout) == ["nb.ipynb:cell_2:3 ML101", "src/train.py:7 ML101"]
    assert (done.returncode, done.stdout.count("\n"), done.stderr) == (1, 2, "")


def test_demo_findings_match_readme() -> None:
    done = run_mllint(ROOT, "fixtures/demo", "--no-cache")
    assert parse_findings(done.stdout) == [
        "fixtures/demo/features.py:6 ML201",
        "fixtures/demo/train.py:13 ML101",
        "fixtures/demo/train.py:20 ML501",
    ]


@pytest.mark.parametrize(
    ("options", "rules"),
    [
        (["--select", "ML2"], []),
        (["--select", "ML2,fit-before-split"], ["ML101"]),
        (["--select", "ML2", "--select", "ML1"], ["ML101"]),
        (["--ignore", "ML101"], []),
        (["--extend-select", "ML307"], ["ML101", "ML307"]),
        (["--jobs", "2", "--no-cache"], ["ML101"]),
    ],
)
def test_options_may_follow_paths(tmp_path: Path, options: list[str], rules: list[str]) -> None:
    write_files(tmp_path, {"check": LEAKY})
    done = run_mllint(tmp_path, "check", *options)
    assert [line.split()[1] for line in parse_findings(done.stdout)] == rules
    assert done.returncode == bool(rules)


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["missing.py"], "missing.py"),
        (["--select", "ML999"], "ML999"),
        (["--explain", "fit-before-splitt"], "fit-before-split'"),
        (["--explain", ""], "--explain"),
        (["--format", "xml"], "sarif"),
        (["--jobs", "0"], "--jobs"),
        (["--statistics", "--format", "json"], "--statistics"),
        (["-", "train.py"], "stdin"),
        (["--output", "missing/report.txt"], "missing/report.txt"),
        (["--no-such-option"], "--no-such-option"),
    ],
)
def test_usage_errors_exit_with_2(tmp_path: Path, arguments: list[str], hint: str) -> None:
    write_files(tmp_path, {"train.py": LEAKY})
    done = run_mllint(tmp_path, *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert hint in done.stderr
    assert "Traceback" not in done.stderr


def test_parse_error_is_reported_under_any_selection(tmp_path: Path) -> None:
    write_files(tmp_path, {"broken.ipynb": '{"cells": ['})
    done = run_mllint(tmp_path, "--select", "ML101")
    assert (done.returncode, parse_findings(done.stdout)) == (1, ["broken.ipynb:1 ML001"])


def test_empty_directory_prints_notice(tmp_path: Path) -> None:
    done = run_mllint(tmp_path)
    assert (done.returncode, done.stdout) == (0, "")
    assert "no Python files" in done.stderr


def test_exit_zero_still_reports(tmp_path: Path) -> None:
    write_files(tmp_path, {"train.py": LEAKY})
    done = run_mllint(tmp_path, "--exit-zero")
    assert (done.returncode, parse_findings(done.stdout)) == (0, ["train.py:7 ML101"])


def test_statistics_counts_findings_by_rule(tmp_path: Path) -> None:
    write_files(tmp_path, {"a.py": LEAKY, "b.py": LEAKY, "c.ipynb": "{"})
    done = run_mllint(tmp_path, "--statistics")
    assert (done.returncode, done.stdout) == (1, "2  ML101  fit-before-split\n1  ML001  cannot-parse\n")


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("src/train.py", LEAKY, "src/train.py:7 ML101"),
        ("nb.ipynb", LEAKY_NOTEBOOK, "nb.ipynb:cell_2:3 ML101"),
    ],
    ids=["script", "notebook"],
)
def test_stdin_replaces_content_of_stdin_filename(
    tmp_path: Path, name: str, text: str, expected: str
) -> None:
    write_files(tmp_path, {name: ""})
    assert parse_findings(run_mllint(tmp_path, "-", "--stdin-filename", name, stdin=text).stdout) == [
        expected
    ]


def test_stdin_without_filename_uses_default_path(tmp_path: Path) -> None:
    assert parse_findings(run_mllint(tmp_path, "-", stdin=LEAKY).stdout) == ["stdin:7 ML101"]


@posix_only
def test_output_file_keeps_its_link_and_mode(tmp_path: Path) -> None:
    write_files(tmp_path, {"train.py": LEAKY, "real.json": "old"})
    (tmp_path / "real.json").chmod(0o640)
    (tmp_path / "link.json").symlink_to("real.json")
    done = run_mllint(tmp_path, "--format", "json", "--output", "link.json")
    assert (done.returncode, done.stdout) == (1, "")
    assert json.loads((tmp_path / "real.json").read_text())["findings"][0]["rule"] == "ML101"
    assert (tmp_path / "real.json").stat().st_mode & 0o777 == 0o640
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link.json", "real.json", "train.py"]


@posix_only
def test_output_does_not_replace_named_pipe(tmp_path: Path) -> None:
    write_files(tmp_path, {"broken.ipynb": "{"})
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        run_mllint(tmp_path, "--output", "pipe")
        assert parse_findings(reader.read()) == ["broken.ipynb:1 ML001"]


def test_explain_list_and_version(tmp_path: Path) -> None:
    assert run_mllint(tmp_path, "--explain", "fit-before-split").stdout == read_rule_page("ML101")
    assert [line.split()[0] for line in run_mllint(tmp_path, "--list-rules").stdout.splitlines()] == list(
        RULES
    )
    assert run_mllint(tmp_path, "--version").stdout.startswith("mllint 0.")


def test_usage_docs_list_every_option() -> None:
    manual = (ROOT / "docs" / "usage.md").read_text(encoding="utf-8")
    options = [name for parameter in cli.main.params for name in parameter.opts if name.startswith("--")]
    assert [option for option in options if f"`{option}" not in manual] == []


@pytest.mark.parametrize(
    "names", ["click json libcst rich random pickle code/__init__", "__future__ typing re"]
)
def test_user_modules_are_never_imported(tmp_path: Path, names: str) -> None:
    write_files(tmp_path, {f"{name}.py": "open('imported', 'a').write(__name__)\n" for name in names.split()})
    write_files(tmp_path, {"a.py": LEAKY, "b.py": LEAKY})
    done = run_mllint(tmp_path, "--jobs", "2", "--format", "json")
    assert not (tmp_path / "imported").exists(), (tmp_path / "imported").read_text()
    assert len(json.loads(done.stdout)["findings"]) == 2


def test_default_run_imports_no_optional_dependencies(tmp_path: Path) -> None:
    write_files(tmp_path, {"train.py": LEAKY})
    done = run_command(tmp_path, sys.executable, "-X", "importtime", "-m", "mllint")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "mllint.cli" in imported
    assert not imported & {"rich", "pygls", "jinja2", "IPython", "mllint.baseline"}


def test_unencodable_output_does_not_raise(tmp_path: Path) -> None:
    write_files(tmp_path, {"训练.ipynb": "{"})
    for format_name in ("text", "pretty"):
        done = run_mllint(tmp_path, "--format", format_name, PYTHONIOENCODING="ascii")
        assert (done.returncode, done.stderr) == (1, "")
        assert "\\u8bad\\u7ec3.ipynb" in done.stdout
        assert "\\u2502" not in done.stdout


def test_internal_errors_exit_with_2_and_keep_other_findings(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    result = api.lint_source("{", tmp_path / "broken.ipynb")
    result.errors = (api.InternalError("odd.py", "KeyError: 3", "Traceback\n  in engine"),)
    monkeypatch.setattr(cli, "lint_paths", lambda *_, **__: result)
    done = CliRunner().invoke(cli.main, ["--exit-zero"], env={"PYTHONSAFEPATH": None})
    assert done.exit_code == 2
    assert "ML001" in done.stdout
    assert all(part in done.stderr for part in ("odd.py", "KeyError: 3", "in engine", "report"))


def test_exception_outside_file_check_exits_with_2(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(cli, "lint_paths", lambda *_, **__: 1 / 0)
    done = CliRunner().invoke(cli.main, [], env={"PYTHONSAFEPATH": None})
    assert done.exit_code == 2
    assert all(part in done.stderr for part in ("ZeroDivisionError", "report"))


@posix_only
@pytest.mark.parametrize("format_name", ["text", "pretty"])
@pytest.mark.parametrize(("options", "status"), [([], 1), (["--exit-zero"], 0)])
def test_broken_pipe_prints_no_traceback(
    tmp_path: Path, format_name: str, options: list[str], status: int
) -> None:
    write_files(tmp_path, {"broken.ipynb": "{"})
    reader, writer = os.pipe()
    os.close(reader)
    command = [*MLLINT, "--format", format_name, *options]
    done = subprocess.run(
        command, cwd=tmp_path, env=build_environment(), stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (status, b"")


def _start_on_terminal(
    directory: Path, *arguments: str, **variables: str
) -> tuple[subprocess.Popen[bytes], int]:
    screen, terminal = os.openpty()
    process = subprocess.Popen(
        [*MLLINT, *arguments],
        cwd=directory,
        env=build_environment(**variables),
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        start_new_session=True,
    )
    os.close(terminal)
    return process, screen


def _read_screen(screen: int, until: bytes | None = None) -> str:
    seen = b""
    try:
        while not (until and until in seen) and (chunk := os.read(screen, 4096)):
            seen += chunk
    except OSError:  # Linux's way to say that the other side has closed
        pass
    return seen.decode()


@posix_only
@pytest.mark.parametrize(("variables", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_terminal_defaults_to_pretty_format(
    tmp_path: Path, variables: dict[str, str], coloured: bool
) -> None:
    write_files(tmp_path, {"train.py": LEAKY})
    process, screen = _start_on_terminal(tmp_path, **variables)
    shown = _read_screen(screen)
    os.close(screen)
    assert process.wait() == 1
    assert all(part in shown for part in ("fit_transform(X)", "train_test_split(X, y)", "Checked 1 file"))
    assert ("33m" in shown) == coloured


@posix_only
def test_long_run_shows_progress_and_sigint_prints_no_traceback(tmp_path: Path) -> None:
    write_files(tmp_path, {f"train_{number}.py": LEAKY * 40 + f"n = {number}\n" for number in range(1500)})
    process, screen = _start_on_terminal(tmp_path, "--jobs", "2", "--no-cache")
    assert "of 1,500 files" in _read_screen(screen, until=b" files")
    os.killpg(process.pid, signal.SIGINT)
    rest = _read_screen(screen)
    os.close(screen)
    assert process.wait(timeout=20) == 130
    assert "Traceback" not in rest
    assert "ML101" not in rest
    with pytest.raises(ProcessLookupError):
        for _ in range(50):
            os.killpg(process.pid, 0)
            time.sleep(0.1)
