from pathlib import Path

import pytest

import mllint
from mllint.config import ConfigResolver, RuleSelection
from mllint.rule_registry import RULES
from tests.support.sample_projects import HELPER, LEAKY, USES_HELPER, format_findings, write_files

DEFAULT = {rule.id for rule in RULES.values() if not rule.is_opt_in}
ALWAYS = {"ML001", "ML002"}


def create_resolver(directory: Path, table: str, **options: list[str]) -> ConfigResolver:
    write_files(directory, {"pyproject.toml": f"[tool.mllint]\n{table}"})
    return ConfigResolver(RuleSelection(**options))


@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        ("", {}, DEFAULT),
        ('select = ["ALL"]', {}, set(RULES)),
        ('select = ["ML2", "fit-before-split"]', {}, {"ML101", "ML201", "ML202", "ML203"} | ALWAYS),
        ('select = ["ML101"]\nignore = ["ML0"]', {}, {"ML101"}),
        ('ignore = ["ML2"]\nextend-select = ["ML202"]', {}, DEFAULT - {"ML201", "ML203"}),
        ('ignore = ["ML101"]', {"select": ["ML101,ml102"]}, {"ML101", "ML102"} | ALWAYS),
        ('ignore = ["ML101"]', {"ignore": ["ML102"]}, DEFAULT - {"ML101", "ML102"}),
        ("", {"extend_select": ["ML108"], "ignore": ["ML108"]}, DEFAULT),
    ],
)
def test_rule_selection(
    tmp_path: Path, table: str, options: dict[str, list[str]], expected: set[str]
) -> None:
    assert create_resolver(tmp_path, table, **options).get_file_rules(str(tmp_path / "a.py")) == expected


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("extend_select = []", "did you mean 'extend-select'"),
        ('group-column = ["a"]', "did you mean 'group-columns'"),
        ('select = ["ML1011"]', "did you mean 'ML101'"),
        ('ignore = ["fit-before-spilt"]', "did you mean 'fit-before-split'"),
        ('per-file-ignores = {"a.py" = ["E501"]}', "unknown rule 'E501'"),
        ('select = "ML101"', "must be a list of strings"),
        ("per-file-ignores = []", "must be a table"),
        ('exclude = ["!"]', "not a valid pattern"),
        ("select = [", "Invalid value"),
    ],
)
def test_invalid_configuration_raises_usage_error(tmp_path: Path, table: str, message: str) -> None:
    with pytest.raises(mllint.UsageError, match=f"pyproject.toml: .*{message}"):
        create_resolver(tmp_path, table).get_file_rules(str(tmp_path / "a.py"))


def test_annotations_are_parsed(tmp_path: Path) -> None:
    table = 'group-columns = ["site"]\nlearning-steps = ["lab.Whiten"]'
    annotations = create_resolver(tmp_path, table).get_annotations(str(tmp_path / "deep/a.py"))
    assert (annotations.group_columns, annotations.learning_steps) == ({"site"}, {"lab.Whiten"})


def test_nearest_configuration_is_used(tmp_path: Path) -> None:
    create_resolver(tmp_path, 'ignore = ["ML101"]')
    create_resolver(tmp_path / "own", "")
    write_files(tmp_path, {"own/a.py": LEAKY, "other/b.py": LEAKY, "other/pyproject.toml": "[project]\n"})
    assert format_findings(mllint.lint_paths([tmp_path])) == ["a.py:6:5 ML101"]
    assert format_findings(mllint.lint_source(LEAKY, tmp_path / "c.py")) == []


def test_exclude_patterns(tmp_path: Path) -> None:
    create_resolver(tmp_path, 'exclude = ["old/", "./helper.py"]')
    write_files(tmp_path, {"old/a.py": LEAKY, "helper.py": HELPER, "train.py": USES_HELPER})
    assert format_findings(mllint.lint_paths([tmp_path])) == []
    for named in (tmp_path / "old", tmp_path / "old/a.py"):
        assert format_findings(mllint.lint_paths([named])) == ["a.py:6:5 ML101"]
        assert mllint.lint_paths([named], force_exclude=True).files == ()


def test_per_file_ignores_use_finding_location(tmp_path: Path) -> None:
    write_files(tmp_path, {"helper.py": HELPER, "train.py": USES_HELPER})
    create_resolver(tmp_path, 'per-file-ignores = {"train.py" = ["ML1"]}')
    assert format_findings(mllint.lint_paths([tmp_path])) == ["helper.py:3:12 ML101"]
    create_resolver(tmp_path, 'per-file-ignores = {"help*.py" = ["ML1"]}')
    assert format_findings(mllint.lint_paths([tmp_path])) == []
