"""Import resolution, which must not execute the user's code."""

import subprocess
import sys
from pathlib import Path

import pytest

import mllint
from mllint.project.import_resolution import Project
from tests.support.sample_projects import (
    HELPER,
    PROGRAM_FOOTER,
    PROGRAM_HEADER,
    SCALE,
    USES_HELPER,
    create_notebook_json,
    format_findings,
    write_files,
)

LAYOUT = [
    *("outside.py", "root/pyproject.toml", "root/top.py", "root/data/a.csv", "root/plain/tool.py"),
    *(
        "root/src/pkg/__init__.py",
        "root/src/pkg/a.py",
        "root/src/pkg/sub/__init__.py",
        "root/src/pkg/sub/b.py",
    ),
    *("root/run/main.py", "root/run/beside.py", "root/run/both.py", "root/run/both/__init__.py"),
    *("root/run/top/x.py", "root/run/xgboost.py", "root/run/random.py", "root/site-packages/lib.py"),
]


@pytest.mark.parametrize(
    ("importer", "name", "level", "expected"),
    [
        ("run/main.py", "beside", 0, "run/beside.py"),
        ("run/main.py", "both", 0, "run/both/__init__.py"),
        ("run/main.py", "top", 0, "top.py"),
        ("run/main.py", "pkg.sub.b", 0, "src/pkg/sub/b.py"),
        ("run/main.py", "src.pkg", 0, "src/pkg/__init__.py"),
        ("run/main.py", "plain", 0, "plain"),
        ("run/main.py", "plain.tool", 0, "plain/tool.py"),
        ("src/pkg/sub/b.py", "", 1, "src/pkg/sub/__init__.py"),
        ("src/pkg/sub/b.py", "a", 2, "src/pkg/a.py"),
        ("src/pkg/sub/b.py", "pkg.a", 0, "src/pkg/a.py"),
        ("src/pkg/sub/b.py", "a", 99, None),
        *(
            ("run/main.py", name, 0, None)
            for name in ("main", "data", "outside", "xgboost", "random", "pkg.no")
        ),
        ("site-packages/other.py", "lib", 0, None),
    ],
)
def test_find_module(tmp_path: Path, importer: str, name: str, level: int, expected: str | None) -> None:
    root = write_files(tmp_path, dict.fromkeys(LAYOUT, "")) / "root"
    assert Project().find_module(str(root / importer), name, level) == (expected and str(root / expected))


def test_long_lived_process_detects_file_changes(tmp_path: Path) -> None:
    def lint_project() -> list[str]:
        return format_findings(mllint.lint_source(USES_HELPER, tmp_path / "train.py"))

    assert lint_project() == []
    write_files(tmp_path, {"helper.py": HELPER})
    assert lint_project() == ["helper.py:3:12 ML101"]
    write_files(tmp_path, {"helper.py": "\n" + HELPER})
    assert lint_project() == ["helper.py:4:12 ML101"]
    write_files(tmp_path, {"helper/__init__.py": HELPER})
    assert lint_project() == ["__init__.py:3:12 ML101"]


@pytest.mark.parametrize(
    ("line", "place"),
    [("%run -i scale", "scale.py:1:5"), ('%run "./my steps.ipynb"', "my steps.ipynb:1:1:5")],
)
def test_run_magic_analyzes_target_file(tmp_path: Path, line: str, place: str) -> None:
    write_files(tmp_path, {"scale.py": SCALE, "my steps.ipynb": create_notebook_json(SCALE)})
    assert format_findings(
        mllint.lint_cells([PROGRAM_HEADER, line, PROGRAM_FOOTER], tmp_path / "n.ipynb")
    ) == [f"{place} ML101"]


def test_invalid_imported_module_is_reported(tmp_path: Path) -> None:
    write_files(tmp_path, {"helper.py": "def prepare(:\n", "train.py": USES_HELPER})
    assert format_findings(mllint.lint_paths([tmp_path / "train.py"])) == ["helper.py:1:13 ML001"]


def test_no_project_code_runs(tmp_path: Path) -> None:
    marker_code = f"open({str(tmp_path / 'ran')!r}, 'w')\n"
    actual = ("astroid", "libcst", "click", "json", "ast", "typing", "__future__")
    marker_modules = [f"{name}.py" for name in actual] + [
        "code/__init__.py",
        "gi/__init__.py",
        "conftest.py",
        "setup.py",
    ]
    imports = (
        "from code.missing import *\nfrom gi.repository.Gtk import *\nfrom .code import x\nimport click\n"
    )
    write_files(tmp_path, dict.fromkeys(marker_modules, marker_code))
    write_files(
        tmp_path, {"helper.py": HELPER + marker_code, "train.py": imports + USES_HELPER + marker_code}
    )
    completed = subprocess.run([sys.executable, "-m", "mllint"], cwd=tmp_path, capture_output=True, text=True)
    assert completed.stdout.startswith("helper.py:3:12: ML101"), completed.stderr
    assert not (tmp_path / "ran").exists()
