"""A fix must not hide a finding of any rule in any file."""

from pathlib import Path
from textwrap import indent

import pytest

from mllint.api import lint_source
from tests.support.commands import LEAKY, parse_findings, run_mllint, write_files
from tests.support.fix_execution import PATH, PROGRAM_HEADER, fix_program

XY = 'X, y = df[["a", "b"]], df["label"]\n'
SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)\n"
SCORE = "LogisticRegression().fit(X_train, y_train).score(X_test, y_test)\n"
IMPORTS = PROGRAM_HEADER.replace("FILE", '"table.csv"')


def get_all_rules(program: str) -> set[str]:
    return {finding.rule for finding in lint_source(program, PATH, select=["ALL"]).findings}


def test_fix_does_not_hide_opt_in_finding() -> None:
    program = f'{PROGRAM_HEADER}df = df.sort_values("date")\n{XY}{SPLIT}{SCORE}'
    assert "ML202" not in get_all_rules(fix_program(program))
    spatial = program.replace('"a", "b"', '"latitude", "longitude"')
    assert {"ML202", "ML308"} <= get_all_rules(spatial)
    assert "ML308" in get_all_rules(fix_program(spatial))


@pytest.mark.parametrize(
    "statement",
    ["from models.train import X", "from models import (\n    train,\n)", 'import_module("models.train")'],
)
def test_importer_in_another_directory_prevents_fix(tmp_path: Path, statement: str) -> None:
    write_files(tmp_path, {"models/train.py": LEAKY, "reports/plot.py": f"{statement}\n"})
    run_mllint(tmp_path, "--fix", "models/train.py")
    assert (tmp_path / "models/train.py").read_text() == LEAKY
    write_files(tmp_path, {"reports/plot.py": "import train\n", "reports/train.py": ""})
    assert run_mllint(tmp_path, "--fix", "models/train.py").returncode == 0


def test_fix_does_not_hide_finding_in_importer(tmp_path: Path) -> None:
    """`shuffle=False` would remove the ML302 finding, although patients remain in both partitions."""
    body = indent(f'df = df.sort_values("date")\n{XY}{SPLIT}{SCORE}', "    ")
    library = f"{IMPORTS}def evaluate(df):\n{body}"
    caller = f'{IMPORTS}from prepare import evaluate\ndf["b"] = df.groupby("patient_id")["b"].cumsum()\n'
    write_files(tmp_path, {"prepare.py": library, "main.py": f"{caller}evaluate(df)\n"})
    before = parse_findings(run_mllint(tmp_path).stdout)
    assert "ML302" in " ".join(before)
    assert parse_findings(run_mllint(tmp_path, "--fix").stdout) == before


def test_function_in_imported_module_is_fixed(tmp_path: Path) -> None:
    body = indent(f"{XY}X = StandardScaler().fit_transform(X)\n{SPLIT}{SCORE}", "    ")
    caller = f"{IMPORTS}from models.prepare import evaluate\nevaluate(df)\n"
    write_files(tmp_path, {"models/prepare.py": f"{IMPORTS}def evaluate(df):\n{body}", "main.py": caller})
    result = run_mllint(tmp_path, "--fix")
    assert result.returncode == 0 and "fixed 1 finding" in result.stderr


def test_fix_does_not_hide_finding_in_writer_of_loaded_data(tmp_path: Path) -> None:
    """The ML302 finding appears only when the reader is linted together with its writer."""
    writer = f'{IMPORTS}df["b"] = df.groupby("patient_id")["b"].cumsum()\ndf.to_csv("clean.csv")\n'
    reader = f'{IMPORTS.replace("table.csv", "clean.csv")}df = df.sort_values("date")\n{XY}{SPLIT}{SCORE}'
    write_files(tmp_path, {"prepare.py": writer, "train.py": reader})
    before = parse_findings(run_mllint(tmp_path).stdout)
    assert "ML302" in " ".join(before)
    assert parse_findings(run_mllint(tmp_path, "--fix").stdout) == before
    write_files(tmp_path, {"prepare.py": f'{IMPORTS}df.to_csv("clean.csv")\n'})
    assert run_mllint(tmp_path, "--fix").returncode == 0
