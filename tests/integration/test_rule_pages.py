"""The pages in `rules/` match the rule registry, and their examples give the stated findings."""

import re
from pathlib import Path

import pytest

import mllint
from mllint.rule_registry import RULES, read_rule_page

PAGES = Path(__file__).resolve().parents[2] / "rules"
# No program that exceeds a limit is short enough to show.
WITH_EXAMPLES = [rule for rule in RULES if rule != "ML002"]


def find_rules(rule: str, heading: str, directory: Path) -> list[str]:
    section = read_rule_page(rule).split(f"\n## {heading}\n")[1].split("\n## ")[0]
    (example,) = re.findall(r"```python\n(.*?)```", section, re.DOTALL)
    (directory / "example.py").write_text(example, encoding="utf-8")
    result = mllint.lint_paths([directory], extend_select=[rule], cache=False, jobs=1)
    assert not result.errors
    return [finding.rule for finding in result.findings]


def test_each_rule_has_one_page() -> None:
    assert sorted(file.name for file in PAGES.iterdir()) == [f"{rule}.md" for rule in RULES]


def test_rule_names_are_unique() -> None:
    assert len({rule.name for rule in RULES.values()}) == len(RULES)


def test_unknown_rule_has_no_page() -> None:
    with pytest.raises(KeyError):
        read_rule_page("../README")


@pytest.mark.parametrize("rule_id", RULES)
def test_page_matches_rule_registry(rule_id: str) -> None:
    rule = RULES[rule_id]
    title, summary, level, *rest = read_rule_page(rule_id).split("\n\n")
    assert title == f"# {rule.id} {rule.name}"
    assert summary == rule.summary
    assert level.startswith(f"Level: {rule.level}. {'Opt-in' if rule.is_opt_in else 'On by default'}")
    assert {"## What it finds", "## What it leaves alone", "## When to silence it"} <= set(rest)
    assert set(re.findall(r"ML\d{3}", read_rule_page(rule_id))) <= set(RULES)


@pytest.mark.parametrize("rule", WITH_EXAMPLES)
def test_leaky_example_reports_only_its_rule(rule: str, tmp_path: Path) -> None:
    assert find_rules(rule, "Leaky", tmp_path) == [rule]


@pytest.mark.parametrize("rule", WITH_EXAMPLES)
def test_corrected_example_has_no_findings(rule: str, tmp_path: Path) -> None:
    assert find_rules(rule, "Corrected", tmp_path) == []
