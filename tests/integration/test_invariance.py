"""A fixture's findings are invariant under refactorings that preserve its data flow."""

import ast
from pathlib import Path
from random import Random

import pytest

from tests.support import source_transformations
from tests.support.fixture_markers import (
    MARKER,
    collect_actual_and_expected,
    get_case_id,
    get_opt_in_rules,
    list_cases,
)


def is_plain_script(case: Path) -> bool:
    if case.suffix != ".py":
        return False
    try:
        ast.parse(case.read_bytes())
    except SyntaxError:  # exported from a notebook, with its magics
        return False
    return True


def generate_variants(source: str, random: Random) -> dict[str, str]:
    files = {
        "renamed.py": source_transformations.rename_variables(source, random),
        "padded.py": source_transformations.insert_unrelated_statements(source, random),
        "cells.ipynb": source_transformations.convert_to_notebook(source, random),
    }
    if source_transformations.can_wrap(source):
        files["wrapped.py"] = source_transformations.wrap_in_function(source, called=random.random() < 0.5)
    return files


@pytest.mark.parametrize("case", [case for case in list_cases() if is_plain_script(case)], ids=get_case_id)
def test_findings_are_invariant_under_refactoring(case: Path, tmp_path: Path) -> None:
    source = case.read_text(encoding="utf-8")
    found, expected = [], []
    for name, text in generate_variants(source, Random(get_case_id(case))).items():
        assert MARKER.findall(text) == MARKER.findall(source)
        # Each variant has its own directory, so that the variants share no saved files.
        folder = tmp_path / Path(name).stem
        folder.mkdir()
        (folder / name).write_text(text, encoding="utf-8")
        output, marked = collect_actual_and_expected(folder, get_opt_in_rules(case))
        found += output
        expected += marked
    assert found == expected


def test_renaming_changes_neutral_variables_only() -> None:
    source = "table = read(table=1)\nX_train = table.table\n"
    first, second = (
        line.split(" = ") for line in source_transformations.rename_variables(source, Random(0)).splitlines()
    )
    assert first[0] != "table"
    assert first[1] == "read(table=1)"
    assert second == ["X_train", f"{first[0]}.table"]
