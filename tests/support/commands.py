"""Subprocess helpers and sample programs for tests that run commands in a temporary project."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MLLINT = (sys.executable, "-m", "mllint")

IMPORTS = """\
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
"""
LOAD = """\
df = pd.read_csv("data.csv")
X, y = df[["a", "b"]], df["label"]
"""
SCALE = "X = StandardScaler().fit_transform(X)\n"
SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y)\n"
SCORE = """\
model = LogisticRegression().fit(X_train, y_train)
print(model.score(X_test, y_test))
"""
CLEAN = IMPORTS + LOAD + SPLIT + SCORE
LEAKY = IMPORTS + LOAD + SCALE + SPLIT + SCORE  # ML101 on line 7
HELPER = """\
from sklearn.preprocessing import StandardScaler


def scale(X):
    return StandardScaler().fit_transform(X)
"""
CALLER = (
    IMPORTS + "from prep import scale\n" + LOAD + "X = scale(X)\n" + SPLIT + SCORE
)  # the call is on line 8


def create_notebook_json(*cells: str) -> str:
    """Return notebook JSON with one Markdown cell followed by the code cells `cells`."""
    code = [
        {
            "cell_type": "code",
            "execution_count": None,
            "metadata": {},
            "outputs": [],
            "source": cell.splitlines(keepends=True),
        }
        for cell in cells
    ]
    title = {"cell_type": "markdown", "metadata": {}, "source": ["# Title"]}
    metadata = {"language_info": {"name": "python"}}
    document = {"cells": [title, *code], "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(document, indent=1)


LEAKY_NOTEBOOK = create_notebook_json(IMPORTS, LOAD + SCALE, SPLIT + SCORE)  # ML101 in cell 2, line 3


def write_files(directory: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, encoding="utf-8")


def build_environment(**variables: str) -> dict[str, str]:
    """Return `os.environ` without terminal and import settings, updated with `variables`."""
    excluded_names = ("NO_COLOR", "FORCE_COLOR", "COLUMNS", "PYTHONPATH", "PYTHONSAFEPATH")
    inherited = {name: value for name, value in os.environ.items() if name not in excluded_names}
    return inherited | {"TERM": "xterm"} | variables


def run_command(
    directory: Path, *command: str | Path, stdin: str = "", **variables: str
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        cwd=directory,
        env=build_environment(**variables),
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )


def run_mllint(
    directory: Path, *arguments: str, stdin: str = "", **variables: str
) -> subprocess.CompletedProcess[str]:
    return run_command(directory, *MLLINT, *arguments, stdin=stdin, **variables)


def parse_findings(output: str) -> list[str]:
    """Return each finding in the plain-text `output` as `path:line RULE`."""
    return [
        f"{location} {rule}" for location, rule in re.findall(r"^(.+?):\d+: (ML\d{3}) ", output, re.MULTILINE)
    ]


def commit_all(directory: Path) -> None:
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for arguments in (("init",), ("add", "."), ("commit", "--no-verify", "-m", "Test")):
        result = run_command(directory, "git", *identity, *arguments)
        assert result.returncode == 0, result.stderr
