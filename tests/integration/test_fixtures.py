"""Each fixture gives exactly the findings that it marks."""

from pathlib import Path

import pytest

from mllint.rule_registry import RULES
from tests.support.fixture_markers import (
    collect_actual_and_expected,
    copy_case,
    get_case_id,
    get_opt_in_rules,
    list_cases,
)


@pytest.mark.parametrize("case", list_cases(), ids=get_case_id)
def test_fixture_reports_expected_findings(
    case: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    copy_case(case, tmp_path)
    monkeypatch.chdir(tmp_path)
    found, expected = collect_actual_and_expected(tmp_path, get_opt_in_rules(case))
    assert bool(expected) != case.name.startswith("ok_"), "silent cases, and only those, start with ok_"
    assert found == expected


@pytest.mark.parametrize("rule", [rule for rule in RULES if not rule.startswith("ML0")])
def test_rule_has_positive_and_negative_fixtures(rule: str) -> None:
    assert {case.name.startswith("ok_") for case in list_cases() if case.parent.name == rule} == {True, False}
