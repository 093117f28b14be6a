"""Coverage and ML004 distinguish data that was followed from data that was lost."""

from pathlib import Path

import pytest

import mllint

DEMO_PROJECT = Path(__file__).parents[2] / "fixtures" / "ML104" / "three_stage_project"
IMPORTS = """\
import joblib, os, vendor
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC
"""
LOAD = 'table = pd.read_csv("loans.csv")\n'
SPLIT = 'X, y = table.drop(columns="default"), table["default"]\na, b, c, d = train_test_split(X, y)\n'
SCORE = "print(SVC().fit(a, c).score(b, d))\n"
HELPER = "def evaluate(a, b, c, d):\n    " + SCORE


def lint_project(directory, cache=False, **scripts):
    for name, code in scripts.items():
        (directory / f"{name}.py").write_text(IMPORTS + code)
    result = mllint.lint_paths(directory, select=["ML004"], cache=cache, jobs=1)
    assert not result.errors
    return result


def get_lines(result):
    return [(Path(finding.location.path).stem, finding.location.line) for finding in result.findings]


@pytest.mark.parametrize("statement", ["", "vendor.plot(table)\n", "summary = vendor.profile(table)\n"])
def test_followed_data_has_no_gap(statement, tmp_path):
    result = lint_project(tmp_path, train=LOAD + statement + SPLIT + SCORE)
    assert [result.coverage.count_items(kind) for kind in ("split", "model", "evaluation")] == [(1, 0)] * 3
    assert not result.findings


@pytest.mark.parametrize(
    ("code", "line", "message"),
    [
        (LOAD + "table = vendor.clean(table)\n" + SPLIT + SCORE, 6, "`clean`"),
        (LOAD + 'table["age"] = vendor.encode(table["age"])\n' + SPLIT + SCORE, 6, "`encode`"),
        ("table = pd.read_csv(vendor.get_path())\n" + SPLIT + SCORE, 5, "name of the artifact"),
        (LOAD + SPLIT + "vendor.run_training(a, c)\n", 8, "`run_training`"),
    ],
)
def test_gap_is_located_where_the_data_is_lost(code, line, message, tmp_path):
    result = lint_project(tmp_path, train=code)
    assert get_lines(result) == [("train", line)]
    assert message in result.findings[0].message
    assert result.coverage.count_items("split") == (0, 1)


def test_helper_is_judged_in_its_caller(tmp_path):
    assert lint_project(tmp_path, helpers=HELPER).findings
    caller = "from helpers import evaluate\n" + LOAD + SPLIT + "evaluate(a, b, c, d)\n"
    assert not lint_project(tmp_path, train=caller).findings


def test_later_stage_clears_gaps(tmp_path):
    train = LOAD + SPLIT + 'joblib.dump(SVC().fit(a, c), "svc.pkl")\njoblib.dump((b, d), "rest.pkl")\n'
    assert get_lines(lint_project(tmp_path, train=train)) == [("train", 8), ("train", 9)]
    evaluate = 'b, d = joblib.load("rest.pkl")\nprint(joblib.load("svc.pkl").score(b, d))\n'
    assert not lint_project(tmp_path, evaluate=evaluate).findings


def test_unlinked_writer_is_reported_at_the_read(tmp_path):
    prepare = 'raw = pd.read_csv("raw.csv")\nraw.fillna(raw.mean()).to_csv("output/loans.csv")\n'
    assert get_lines(lint_project(tmp_path, prepare=prepare, train=LOAD + SPLIT + SCORE)) == [("train", 5)]


@pytest.mark.parametrize("key", ["group-columns", "time-columns", "post-outcome-columns"])
def test_unreferenced_declared_column_is_reported(key, tmp_path):
    (tmp_path / "pyproject.toml").write_text(f'[tool.mllint]\n{key} = ["branch"]\n')
    (finding,) = lint_project(tmp_path, train=LOAD + SPLIT + SCORE).findings
    assert f"`{key}` declares `branch`" in finding.message


def test_each_gap_at_one_location_is_reported(tmp_path):
    configuration = '[tool.mllint]\ngroup-columns = ["branch"]\ntime-columns = ["opened"]\n'
    (tmp_path / "pyproject.toml").write_text(configuration)
    assert get_lines(lint_project(tmp_path, train=LOAD + SPLIT + SCORE)) == [("train", 7)] * 2


def test_forecast_has_no_gap(tmp_path):
    code = """\
from statsmodels.tsa.arima.model import ARIMA
from sklearn.metrics import mean_absolute_error
sales = pd.read_csv("sales.csv")["amount"]
print(mean_absolute_error(sales[90:], ARIMA(sales[:90]).fit().forecast(10)))
"""
    result = lint_project(tmp_path, forecast=code)
    assert result.coverage.count_items("evaluation") == (1, 0)
    assert not result.findings


def test_cached_result_has_the_same_coverage(tmp_path):
    first = lint_project(tmp_path, cache=True, train=LOAD + "table = vendor.clean(table)\n" + SPLIT + SCORE)
    assert first.coverage.gaps
    assert lint_project(tmp_path, cache=True).coverage == first.coverage


def test_demo_project_is_fully_followed():
    result = mllint.lint_paths(DEMO_PROJECT, extend_select=["ML004"], cache=False, jobs=1)
    assert [finding.rule for finding in result.findings] == ["ML104"]
    assert sorted(item.kind for item in result.coverage.items) == ["evaluation", "model", "split"]
