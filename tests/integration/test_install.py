"""mllint works when it is installed outside the checkout: from a wheel, a git URL, or by pre-commit.

These tests need a package index, for mllint's dependencies.
"""

import os
import shutil
import sys
from pathlib import Path

import pytest

from mllint.rule_registry import read_rule_page
from tests.support.commands import (
    CLEAN,
    LEAKY,
    LEAKY_NOTEBOOK,
    ROOT,
    commit_all,
    parse_findings,
    run_command,
    write_files,
)


@pytest.fixture(scope="module")
def repository(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The working tree as a git repository, so that uncommitted work is what is tested."""
    directory = tmp_path_factory.mktemp("repository")
    for name in ("mllint", "rules"):
        shutil.copytree(ROOT / name, directory / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, directory)
    commit_all(directory)
    return directory


def run_python_module(directory: Path, *arguments: str | Path) -> None:
    done = run_command(directory, sys.executable, "-m", *arguments)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_package_lints_and_explains(repository: Path, tmp_path: Path, origin: str) -> None:
    requirement = f"git+{repository.as_uri()}"
    if origin == "wheel":
        run_python_module(tmp_path, "build", "--no-isolation", "--outdir", "dist", repository)
        requirement = str(next(tmp_path.glob("dist/*.whl")))
    run_python_module(tmp_path, "venv", "--without-pip", "env")
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    run_python_module(tmp_path, "pip", "--python", tmp_path / "env", "install", "--no-compile", requirement)
    write_files(tmp_path, {"train.py": LEAKY})

    assert parse_findings(run_command(tmp_path, scripts / "mllint").stdout) == ["train.py:7 ML101"]
    assert run_command(tmp_path, scripts / "mllint", "--explain", "ML101").stdout == read_rule_page("ML101")
    assert "No module named" in run_command(tmp_path, scripts / "python", "-c", "import numpy").stderr
    without_extra = run_command(tmp_path, scripts / "mllint", "--lsp")
    assert without_extra.returncode == 2
    assert ".[lsp]" in without_extra.stderr


def test_pre_commit_checks_scripts_and_notebooks_and_honours_exclude(
    repository: Path, tmp_path: Path
) -> None:
    files = {"train.py": LEAKY, "nb.ipynb": LEAKY_NOTEBOOK, "clean.py": CLEAN, "old/train.py": LEAKY}
    write_files(tmp_path, files | {"notes.txt": "(", "pyproject.toml": '[tool.mllint]\nexclude = ["old"]\n'})
    commit_all(tmp_path)
    command = (sys.executable, "-m", "pre_commit", "try-repo", repository, "mllint", "--all-files")
    done = run_command(tmp_path, *command, PRE_COMMIT_HOME=str(tmp_path / "store"))
    assert parse_findings(done.stdout) == ["nb.ipynb:cell_2:3 ML101", "train.py:7 ML101"], done.stdout
    assert done.returncode == 1
