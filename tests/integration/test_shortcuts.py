"""Skipping a parse changes no finding."""

import sys
from pathlib import Path

import libcst
import pytest

import mllint
from mllint.project import program
from mllint.project.import_resolution import Project
from mllint.project.relevance_filter import can_skip_analysis
from mllint.sources.source import create_source_from_text, read_source
from tests.support.generate_operation_names import OUTPUT_PATH, generate_source
from tests.support.sample_projects import HELPER, LEAKY, format_findings, write_files

FIXTURES = Path(__file__).parents[2] / "fixtures"
PLAIN = "import os\nprint(os.sep.split('/'))\n"


def test_findings_are_equal_with_shortcuts_off(monkeypatch: pytest.MonkeyPatch) -> None:
    with_shortcuts = mllint.lint_paths([FIXTURES], select=["ALL"], cache=False).findings
    assert with_shortcuts
    monkeypatch.setenv("MLLINT_NO_SHORTCUTS", "1")
    assert mllint.lint_paths([FIXTURES], select=["ALL"], cache=False).findings == with_shortcuts


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (PLAIN, True),
        ('"""Fits a train timetable."""  # with no pandas', True),
        ("import plain, circle", True),
        ("try:\n    constraints = 'train.csv'  # import numpy\nexcept OSError: pass", True),
        ("label = f'{model.predict(rows)}'", False),
        ("Xtrain = rows[:9]", False),
        ("try:\n    constraints = 1\nexcept OSError: pass", True),
        ("part = rows.sample(9)", False),
        ('def f(rows):\n    return rows.resample("D") - rows.mean()', False),
        ("scores = split_words(means)", True),
        ("import helper", False),
        ("def f():\n    from package import inner", False),
        ("import broken", False),
        ("model.fit(a, b)", False),
        ("%run other.py", False),
    ],
)
def test_files_without_ml_code_are_skipped(tmp_path: Path, code: str, expected: bool) -> None:
    write_files(tmp_path, {"a.py": code, "plain.py": PLAIN, "circle.py": "import a", "helper.py": HELPER})
    write_files(tmp_path, {"package/__init__.py": "", "package/inner.py": "import helper", "broken.py": "("})
    assert can_skip_analysis(read_source(str(tmp_path / "a.py")), Project()) == expected


def test_import_scan_is_bounded(tmp_path: Path) -> None:
    write_files(tmp_path, {f"m{i}.py": f"import m{i + 1}" for i in range(400)})
    assert [can_skip_analysis(read_source(str(tmp_path / f"m{i}.py")), Project()) for i in (0, 200)] == [
        False,
        True,
    ]


@pytest.mark.parametrize("code", [LEAKY, PLAIN])
def test_unsaved_source_does_not_use_cached_file(tmp_path: Path, code: str) -> None:
    path, project = str(write_files(tmp_path, {"a.py": code}) / "a.py"), Project()
    other = create_source_from_text(PLAIN if code == LEAKY else LEAKY, path)
    responses = [can_skip_analysis(source, project) for source in (other, read_source(path), other)]
    assert responses == [code == LEAKY, code == PLAIN, code == LEAKY]


def test_syntax_errors_in_plain_code_are_reported() -> None:
    assert format_findings(mllint.lint_source(PLAIN + "def f(:\n", "a.py")) == ["a.py:3:7 ML001"]
    assert sys.modules["libcst"] is libcst


@pytest.mark.parametrize(
    "padding",
    [
        "\n\n  \n# note\n",
        "print(1,\n\n  2)\n\nprint(3)\n",
        'text = """\n\nprint(1)\n# no comment\n\n"""\n',
        "sizes = [\n\n  print(1)\n\n]\n",
        "size = \\\n  print(1)\n\n",
        "def show():\n\n    print(1)\n\n    print(2)\n\n\n",
    ],
)
def test_blank_lines_and_prints_do_not_move_a_finding(padding: str, monkeypatch: pytest.MonkeyPatch) -> None:
    code = (
        f"{padding}X = StandardScaler().fit_transform(\n\n    np.load('x.npy')\n)\n"
        f"{padding}train, test = train_test_split(X)\n{padding}"
    )
    [finding] = mllint.lint_source(code).findings
    assert finding.location.line == padding.count("\n") + 1 == finding.location.end_line - 3
    monkeypatch.setenv("MLLINT_NO_SHORTCUTS", "1")
    assert mllint.lint_source(code).findings == (finding,)


def test_only_the_changed_cells_of_an_open_notebook_are_parsed(monkeypatch: pytest.MonkeyPatch) -> None:
    scaling, split = "X = StandardScaler().fit_transform(np.load('x.npy'))", "a, b = train_test_split(X)"
    mllint.lint_cells([scaling, "pass"], "a.ipynb")
    parsed = []
    monkeypatch.setattr(program, "remove_test_code", lambda _, code: parsed.append(code) or code)
    assert format_findings(mllint.lint_cells([scaling, split], "a.ipynb")) == ["a.ipynb:1:1:5 ML101"]
    assert parsed == [split]
    assert format_findings(mllint.lint_cells([scaling, split], "b.ipynb")) == ["b.ipynb:1:1:5 ML101"]
    assert format_findings(mllint.lint_cells(["", scaling, split], "b.ipynb")) == ["b.ipynb:2:1:5 ML101"]


def test_operation_names_match_the_registry() -> None:
    assert OUTPUT_PATH.read_text("utf-8") == generate_source(), (
        "run `python -m tests.support.generate_operation_names`"
    )
