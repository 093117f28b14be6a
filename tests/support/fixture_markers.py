"""Parses the `# expect: ML101` markers that declare the expected findings of a fixture."""

import json
import re
import shutil
from pathlib import Path
from typing import NamedTuple

import mllint
from mllint.rule_registry import RULES

FIXTURES = Path(__file__).resolve().parents[2] / "fixtures"
MARKER = re.compile(r"[ \t]*# expect: (ML\d{3}(?:, *ML\d{3})*)")
PROGRAM_SUFFIXES = (".py", ".ipynb")


class FindingMarker(NamedTuple):
    """The fields of a finding that a marker specifies."""

    path: str
    cell: int
    line: int
    rule: str


def list_cases() -> list[Path]:
    """Return every `fixtures/ML###/<case>` path: a file or a project directory."""
    return sorted(
        case
        for case in FIXTURES.glob("ML[0-9][0-9][0-9]/*")
        if case.suffix in PROGRAM_SUFFIXES or (case.is_dir() and not case.name.startswith(("_", ".")))
    )


def get_case_id(case: Path) -> str:
    return case.relative_to(FIXTURES).as_posix()


def get_opt_in_rules(case: Path) -> list[str]:
    """Return the opt-in rules for `case`. An opt-in rule is enabled only in its own directory."""
    return [case.parent.name] if RULES[case.parent.name].is_opt_in else []


def extract_markers(file: Path, root: Path) -> list[FindingMarker]:
    """Return the markers in `file`, and remove them from it so that they cannot affect the linter."""
    text = file.read_text(encoding="utf-8")
    cells = [(0, text)]
    if file.suffix == ".ipynb":
        code = [cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
        cells = [(index, "".join(cell["source"])) for index, cell in enumerate(code, 1)]
    file.write_text(MARKER.sub("", text), encoding="utf-8")
    return [
        FindingMarker(file.relative_to(root).as_posix(), cell, index, rule.strip())
        for cell, source in cells
        for index, line in enumerate(source.split("\n"), 1)
        for rules in MARKER.findall(line)
        for rule in rules.split(",")
    ]


def copy_case(case: Path, directory: Path) -> None:
    if case.is_dir():
        shutil.copytree(case, directory, dirs_exist_ok=True)
    else:
        shutil.copyfile(case, directory / case.name)


def collect_actual_and_expected(
    directory: Path, extend_select: list[str]
) -> tuple[list[FindingMarker], list[FindingMarker]]:
    """Lint the fixtures in `directory`, and return (actual, expected) findings, including duplicates."""
    root = directory.resolve()
    files = [file for file in root.rglob("*") if file.suffix in PROGRAM_SUFFIXES]
    expected = [marker for file in files for marker in extract_markers(file, root)]
    result = mllint.lint_paths([root], extend_select=extend_select, cache=False, jobs=1)
    assert not result.errors, result.errors  # an internal error must not count as no findings
    actual = [
        FindingMarker(
            Path(location.path).resolve().relative_to(root).as_posix(), location.cell, location.line, rule
        )
        for location, rule, *_ in result.findings
    ]
    return sorted(actual), sorted(expected)
