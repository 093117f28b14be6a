"""Independent fixes share one verification run, and give the same result as sequential fixes."""

from typing import Any

import pytest

from mllint.api import Result, lint_isolated_source
from mllint.fixes import verification
from tests.support.fix_execution import PROGRAM_HEADER, execute_program, fix_program, get_reported_rules

XY = 'X, y = df[["a", "b", "c"]], df["label"]\n'
SCALE = "X = StandardScaler().fit_transform(X)\n"
SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)\n"
SCORE = "LogisticRegression().fit(X_train, y_train).score(X_test, y_test)\n"
LEAK = XY + SCALE + SPLIT + SCORE
PROGRAMS = {
    "independent": LEAK * 5,
    "in one function": "def main():\n"
    + "".join(f"    {line}\n" for line in (LEAK * 3).splitlines())
    + "main()\n",
    "before one split": f"{XY}{SCALE}X = PCA(2).fit_transform(X)\n{SPLIT}{SCORE}" * 2,
    "that need the same import": f"{XY}{SCALE}cross_val_score(LogisticRegression(), X, y)\n" * 3,
    "around one that needs a second rewrite": f"""{LEAK * 2}\
dated = df.sort_values("date")
dated["later"] = dated["price"].shift(-5)
dated = dated.dropna(subset="later")
cross_val_score(Ridge(), dated[["a", "b"]], dated["later"], cv=KFold(4, shuffle=True))
{LEAK * 2}""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_batched_result_equals_sequential_result(name: str, monkeypatch: pytest.MonkeyPatch) -> None:
    program = PROGRAM_HEADER + PROGRAMS[name]
    batched = fix_program(program)
    assert {"ML101", "ML105", "ML202", "ML203"}.isdisjoint(get_reported_rules(batched))
    execute_program(batched)
    monkeypatch.setattr(verification, "batch_independent_rewrites", lambda *_: (None, []))
    assert batched == fix_program(program) != program


def test_independent_fixes_are_linted_once(monkeypatch: pytest.MonkeyPatch) -> None:
    sources = []

    def record_lint_call(source: Any, *args: Any, **options: Any) -> Result:
        sources.append(source)
        return lint_isolated_source(source, *args, **options)

    monkeypatch.setattr(verification, "lint_isolated_source", record_lint_call)
    assert "ML101" not in get_reported_rules(fix_program(PROGRAM_HEADER + LEAK * 8))
    assert len(sources) == 2
