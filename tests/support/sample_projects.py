"""Sample projects for the tests of source reading, configuration and the runner."""

import json
from pathlib import Path

import mllint

PROGRAM_HEADER = """\
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
X, y = pd.read_csv("x.csv"), pd.read_csv("y.csv")
"""
SCALE = "X = StandardScaler().fit_transform(X)\n"
PROGRAM_FOOTER = """\
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
LogisticRegression().fit(X_train, y_train).score(X_test, y_test)
"""
LEAKY = PROGRAM_HEADER + SCALE + PROGRAM_FOOTER  # ML101 at 6:5
CLEAN = PROGRAM_HEADER + PROGRAM_FOOTER
HELPER = """\
from sklearn.preprocessing import StandardScaler
def prepare(X):
    return StandardScaler().fit_transform(X)
"""
USES_HELPER = (
    PROGRAM_HEADER + "from helper import prepare\nX = prepare(X)\n" + PROGRAM_FOOTER
)  # ML101 at helper.py:3:12
OVERSAMPLING_WRITER = """\
import pandas as pd
df = pd.read_csv("raw.csv")
df = pd.concat([df, df[df.label == 1].sample(100, replace=True)])
df.to_csv("data/ready.csv")
"""
ARTIFACT_READER = (
    PROGRAM_HEADER
    + 'df = pd.read_csv("data/ready.csv")\nX, y = df.drop(columns="label"), df["label"]\n'
    + PROGRAM_FOOTER
)


def write_files(directory: Path, files: dict[str, str | bytes]) -> Path:
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return directory


def create_notebook_json(*cells: str, **metadata: object) -> str:
    code = [{"cell_type": "code", "source": cell.splitlines(keepends=True), "outputs": []} for cell in cells]
    heading = {"cell_type": "markdown", "source": "# Title"}
    return json.dumps({"cells": [heading, *code], "metadata": metadata, "nbformat": 4}, indent=1)


def format_findings(result: mllint.Result) -> list[str]:
    """Return each finding in `result` as `name:line:column rule`, with `cell:` before a notebook line."""
    return [
        f"{Path(location.path).name}:{f'{location.cell}:' * bool(location.cell)}"
        f"{location.line}:{location.column} {rule}"
        for location, rule, *_ in result.findings
    ]
