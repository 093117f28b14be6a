"""A fix agrees with the message and advice of its finding."""

import re

import pytest

from mllint.api import lint_source
from tests.support.fix_execution import PATH, PROGRAM_HEADER, fix_program

XY = 'X = df[["a", "b"]]\ny = df["price"]\n'
FOLDS = "cross_val_score(Ridge(), X, y, cv=KFold(3))\n"
SPLIT = """\
X_train, X_test, y_train, y_test = train_test_split(X, y, shuffle=False)
Ridge().fit(X_train, y_train).score(X_test, y_test)
"""


@pytest.mark.parametrize(
    ("key", "evaluation", "is_time"),
    [("date", FOLDS, True), ("price", FOLDS, False), ("price", SPLIT, False)],
)
def test_ml301_suggests_time_series_split_only_for_time_order(
    key: str, evaluation: str, is_time: bool
) -> None:
    """The advice and the fix both use `TimeSeriesSplit` for a time `key`, and only then."""
    program = f'{PROGRAM_HEADER}df = df.sort_values("{key}")\n{XY}{evaluation}'
    (finding,) = lint_source(program, PATH).findings
    assert finding.rule == "ML301"
    assert ("TimeSeriesSplit" in finding.advice) is is_time
    fixed_program = fix_program(program).removeprefix(PROGRAM_HEADER)
    assert ("TimeSeriesSplit" in fixed_program, "shuffle=True" in fixed_program) == (is_time, not is_time)


def test_ml401_fix_drops_first_quoted_column() -> None:
    """The first column that the message quotes is the label, which the fix drops."""
    program = PROGRAM_HEADER + XY.replace('"b"', '"b", "price"') + SPLIT
    (finding,) = lint_source(program, PATH).findings
    assert finding.rule == "ML401"
    quoted = re.findall(r"`([^`]+)`", finding.message)
    assert [name for name in quoted if name in ("a", "b", "price")][:1] == ["price"]
    assert fix_program(program) == PROGRAM_HEADER + XY + SPLIT
