"""A baseline accepts exactly the findings that it was written with."""

import json
from pathlib import Path

import pytest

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
    run_mllint,
    write_files,
)


@pytest.fixture
def project(tmp_path: Path) -> Path:
    write_files(tmp_path, {"src/train.py": LEAKY, "nb.ipynb": LEAKY_NOTEBOOK})
    done = run_mllint(tmp_path, "--write-baseline", "baseline.json")
    assert (done.returncode, done.stdout) == (0, "")
    return tmp_path


def find_new_findings(project: Path) -> list[str]:
    done = run_mllint(project, "--baseline", "baseline.json")
    assert done.returncode == bool(done.stdout), done.stderr
    return parse_findings(done.stdout)


def test_baseline_has_one_line_per_finding(project: Path) -> None:
    text = (project / "baseline.json").read_text()
    assert json.loads(text)["version"] == 1
    entries = [json.loads(line.rstrip(",")) for line in text.splitlines() if "ML101" in line]
    assert [(entry["path"], entry["code"]) for entry in entries] == [
        ("nb.ipynb", SCALE.strip()),
        ("src/train.py", SCALE.strip()),
    ]


def test_baseline_matches_after_line_comment_spacing_and_cell_changes(project: Path) -> None:
    before = (project / "baseline.json").read_text()
    moved = "# Train\n\n" + LEAKY.replace(
        SCALE, "if X is not None:\n    X=StandardScaler().fit_transform(X)  # hm\n"
    )
    cells = create_notebook_json("import os", IMPORTS, LOAD, SCALE, SPLIT + SCORE)
    write_files(project, {"src/train.py": moved, "nb.ipynb": cells})
    assert find_new_findings(project) == []
    write_files(project, {"src/train.py": "\n" + LEAKY})
    run_mllint(project, "--write-baseline", "baseline.json")
    assert (project / "baseline.json").read_text() == before


def test_duplicate_of_baselined_finding_is_reported(project: Path) -> None:
    write_files(
        project, {"src/other.py": LEAKY, "src/train.py": LEAKY + LEAKY.replace("data.csv", "more.csv")}
    )
    assert find_new_findings(project) == ["src/other.py:7 ML101", "src/train.py:17 ML101"]


def test_baseline_matches_from_another_directory_and_is_counted(project: Path) -> None:
    done = run_mllint(project / "src", "--baseline", "../baseline.json", "--format", "pretty")
    assert (done.returncode, done.stdout) == (
        0,
        "Checked 1 file: no new findings (1 in the baseline).\n"
        "Followed from source to score: 1 split, 1 model, 1 evaluation.\n",
    )


def test_clean_project_writes_empty_baseline(tmp_path: Path) -> None:
    write_files(tmp_path, {"a.py": "x = 1\n"})
    run_mllint(tmp_path, "--write-baseline", "baseline.json")
    assert json.loads((tmp_path / "baseline.json").read_text())["findings"] == []


@pytest.mark.parametrize("text", [None, "", "[]", '{"version": 2}', '{"version": 1, "findings": [3]}'])
def test_missing_or_corrupt_baseline_is_usage_error(tmp_path: Path, text: str | None) -> None:
    write_files(tmp_path, {} if text is None else {"baseline.json": text})
    done = run_mllint(tmp_path, "--baseline", "baseline.json")
    assert done.returncode == 2
    assert done.stderr.startswith("mllint: cannot read the baseline baseline.json")
