"""The plugin, through flake8 itself."""

import sys
from pathlib import Path

import pytest

from tests.support.commands import (
    CALLER,
    HELPER,
    LEAKY,
    LEAKY_NOTEBOOK,
    SCALE,
    parse_findings,
    run_command,
    run_mllint,
    write_files,
)


def run_flake8(directory: Path, *arguments: str, stdin: str = "") -> str:
    done = run_command(
        directory, sys.executable, "-m", "flake8", "--isolated", "--select=ML", *arguments, stdin=stdin
    )
    assert done.stderr == ""
    return done.stdout


def test_output_matches_cli(tmp_path: Path) -> None:
    write_files(tmp_path, {"train.py": LEAKY})
    assert parse_findings(run_flake8(tmp_path, "train.py")) == ["train.py:7 ML101"]
    assert run_flake8(tmp_path, "train.py") == run_mllint(tmp_path).stdout


def test_finding_in_imported_module_is_reported_at_call_site(tmp_path: Path) -> None:
    write_files(tmp_path, {"train.py": CALLER, "prep.py": HELPER})
    output = run_flake8(tmp_path, "--jobs=2")
    assert parse_findings(output) == ["./train.py:8 ML101"]
    assert "prep.py:5:" in output


def test_stdin_is_not_reopened(tmp_path: Path) -> None:
    write_files(tmp_path, {"train.py": ""})
    assert parse_findings(run_flake8(tmp_path, "--stdin-display-name=train.py", "-", stdin=LEAKY)) == [
        "train.py:7 ML101"
    ]


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        ('ignore = ["ML101"]', []),
        ('exclude = ["train.py"]', []),
        ('extend-select = ["ML307"]', ["train.py:7 ML101", "train.py:8 ML307"]),
        ('select = ["ML999"]', ["train.py:1 ML000"]),
    ],
)
def test_project_configuration_is_applied(tmp_path: Path, setting: str, expected: list[str]) -> None:
    write_files(tmp_path, {"train.py": LEAKY, "pyproject.toml": f"[tool.mllint]\n{setting}\n"})
    assert parse_findings(run_flake8(tmp_path, "train.py")) == expected


def test_full_rule_id_enables_opt_in_rule(tmp_path: Path) -> None:
    write_files(tmp_path, {"train.py": LEAKY})
    assert "train.py:8 ML307" in parse_findings(run_flake8(tmp_path, "--extend-select=ML307", "train.py"))


def test_noqa_suppresses_finding(tmp_path: Path) -> None:
    write_files(tmp_path, {"train.py": LEAKY.replace(SCALE, f"{SCALE.strip()}  # noqa: ML101\n")})
    assert run_flake8(tmp_path, "train.py") == ""


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        ("fit-before-split", []),
        ("E501, fit-before-split", []),
        ("E501, test-set-reused", ["train.py:7 ML101"]),
        ("test-set-reused", ["train.py:6 ML101"]),
    ],
)
def test_noqa_with_rule_name_suppresses_only_that_rule(tmp_path, codes, expected):
    write_files(tmp_path, {"train.py": LEAKY.replace(SCALE, f"{SCALE.strip()}  # noqa: {codes}\n")})
    output = run_flake8(tmp_path, "train.py")
    assert parse_findings(output) == expected
    assert ("On line 7: " in output) == (codes == "test-set-reused")


@pytest.mark.parametrize(
    ("code", "expected"), [("x = 1\n", []), ("", []), ('{"a": 1}\n', []), (LEAKY, ["nb.ipynb:7 ML101"])]
)
def test_python_piped_under_notebook_name_is_analyzed(tmp_path, code, expected):
    write_files(tmp_path, {"nb.ipynb": LEAKY_NOTEBOOK})
    assert (
        parse_findings(run_flake8(tmp_path, "--stdin-display-name", "nb.ipynb", "-", stdin=code)) == expected
    )


def test_notebook_patterns_apply_to_piped_python(tmp_path):
    write_files(tmp_path, {"pyproject.toml": '[tool.mllint.per-file-ignores]\n"*.ipynb" = ["ML101"]'})
    assert run_flake8(tmp_path, "--stdin-display-name", "nb.ipynb", "-", stdin=LEAKY) == ""


def test_notebook_json_is_still_read_as_a_notebook(tmp_path):
    write_files(tmp_path, {"nb.ipynb": LEAKY_NOTEBOOK})
    assert parse_findings(run_flake8(tmp_path, "nb.ipynb")) == ["nb.ipynb:3 ML101"]
