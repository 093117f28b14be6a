"""Large or deeply nested input is analysed or reported as ML002, and never crashes the process."""

import json
import sys
from pathlib import Path

import pytest

import mllint
from mllint.sources.limits import MAX_CODE_CHARACTERS, MAX_NESTING_DEPTH
from tests.support.sample_projects import (
    LEAKY,
    PROGRAM_FOOTER,
    PROGRAM_HEADER,
    SCALE,
    create_notebook_json,
    format_findings,
    write_files,
)

DEEP = {
    "sum": lambda n: "z = " + "a + " * n + "a",
    "and": lambda n: "z = " + "a and " * n + "a",
    "sums of sums": lambda n: "z = " + "(" * (n // 300) + "a" + ("+a" * 300 + ")") * (n // 300),
    "signs": lambda n: "z = " + "-" * n + "a",
    "lists": lambda n: "z = " + "[" * n + "]" * n,
    "dicts": lambda n: "z = " + "{1: " * n + "1" + "}" * n,
    "methods": lambda n: "z = a" + ".f()" * (n // 2),
    "conditionals": lambda n: "z = " + "a if b else " * n + "c",
    "lambdas": lambda n: "z = " + "lambda a, b: " * n + "c",
    "f-string": lambda n: 'z = f"{' + "a+" * n + 'a}"',
    "elif": lambda n: "if a: pass\n" + "elif a: pass\n" * n,
}


@pytest.mark.parametrize("kind", DEEP)
def test_deep_code_is_analysed(kind: str) -> None:
    assert "n.ipynb:2:6:5 ML101" in format_findings(mllint.lint_cells([DEEP[kind](600), LEAKY], "n.ipynb"))


@pytest.mark.parametrize("kind", ["dicts", "sum"])
def test_maximum_nesting_depth_does_not_overflow_the_stack(kind: str) -> None:
    code = PROGRAM_HEADER + SCALE + DEEP[kind](MAX_NESTING_DEPTH - 10) + "\n" + PROGRAM_FOOTER
    assert "a.py:6:5 ML101" in format_findings(mllint.lint_source(code, "a.py"))


@pytest.mark.parametrize("kind", DEEP)
def test_excessive_nesting_skips_only_that_cell(kind: str) -> None:
    limit = sys.getrecursionlimit()
    too_deep, leak = mllint.lint_cells([DEEP[kind](100_000), LEAKY]).findings
    assert (too_deep.rule, too_deep.location.cell, leak.rule) == ("ML002", 1, "ML101")
    assert "5,000 levels" in too_deep.message
    assert sys.getrecursionlimit() == limit


@pytest.mark.parametrize("kind", DEEP)
def test_excessive_nesting_does_not_crash_the_ast_parser(kind: str) -> None:
    deep = DEEP[kind](100_000)
    code = f"def test_it():\n    assert z\nprint({deep.removeprefix('z = ')})\n{deep}\n"
    assert [finding.rule for finding in mllint.lint_source(code, "test_a.py").findings] == ["ML002"]


def test_long_flat_code_is_within_the_nesting_limit() -> None:
    table = "z = [lambda a, b: a, " + "(-1.5, a.b), " * 6000 + f"]\ntext = f'{{z}}{'(' * 1_000_000}'\n"
    assert format_findings(mllint.lint_source(LEAKY + table, "a.py")) == ["a.py:6:5 ML101"]


def test_code_size_limit() -> None:
    assert format_findings(mllint.lint_source("x=1\n" * (MAX_CODE_CHARACTERS // 4 + 1), "a.py")) == [
        "a.py:1:1 ML002"
    ]


def test_outputs_do_not_count_as_code() -> None:
    text = create_notebook_json(LEAKY).replace(
        '"outputs": []', f'"outputs": {json.dumps(["x" * 3 * MAX_CODE_CHARACTERS])}'
    )
    assert format_findings(mllint.lint_source(text, "n.ipynb")) == ["n.ipynb:1:6:5 ML101"]


def test_huge_file_is_not_read(tmp_path: Path) -> None:
    with open(write_files(tmp_path, {"n.ipynb": ""}) / "n.ipynb", "wb") as sparse:
        sparse.truncate(10**9)
    assert format_findings(mllint.lint_paths([tmp_path])) == ["n.ipynb:1:1 ML002"]
