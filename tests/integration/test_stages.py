"""Stages that exchange artifacts: in functions, in chains, and with findings that a later stage refutes."""

from pathlib import Path
from textwrap import indent

import pytest

import mllint
from tests.support.sample_projects import write_files

HEADER = """\
import joblib
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
"""
SCALE = """\
table = pd.read_csv("data/raw.csv")
table[["mass"]] = StandardScaler().fit_transform(table[["mass"]])
table.to_csv("data/scaled.csv")
"""
SPLIT_AND_SCORE = """\
table = pd.read_csv("data/scaled.csv")
X_train, X_test, y_train, y_test = train_test_split(table[["mass"]], table["price"], random_state=0)
print(Ridge().fit(X_train, y_train).score(X_test, y_test))
"""
SPLIT = """\
first, second = train_test_split(pd.read_csv("data/raw.csv"), random_state=0)
first.to_csv("data/first.csv")
second.to_csv("data/second.csv")
"""
FIT = """\
table = pd.read_csv("data/first.csv")
model = Ridge().fit(table[["mass"]], table["price"])
print(model.score(table[["mass"]], table["price"]))
joblib.dump(model, "data/model.joblib")
"""
EVALUATE = """\
table = pd.read_csv("data/second.csv")
print(joblib.load("data/model.joblib").score(table[["mass"]], table["price"]))
"""


def define_function(name, body):
    return f"def {name}():\n{indent(body, '    ')}"


def write_project(directory, files):
    write_files(directory, {"pyproject.toml": ""} | {name: HEADER + code for name, code in files.items()})


def list_findings(result):
    assert not result.errors
    return [f"{Path(finding.location.path).name} {finding.rule}" for finding in result.findings]


@pytest.mark.parametrize(
    "entry_points",
    [
        {},
        {"main.py": "import scale\nscale.run()\n"},
        {
            "main.py": "import scale, train\n"
            + define_function("prepare", "scale.run()\n")
            + define_function("score", "train.run()\n")
        },
    ],
)
def test_stages_in_functions_are_linked(tmp_path, entry_points):
    stages = {"scale.py": define_function("run", SCALE), "train.py": define_function("run", SPLIT_AND_SCORE)}
    write_project(tmp_path, stages | entry_points)
    assert list_findings(mllint.lint_paths(tmp_path)) == ["scale.py ML101"]


@pytest.mark.parametrize("step", [1, -1])
def test_functions_of_one_file_are_linked_in_either_order(tmp_path, step):
    functions = [define_function("scale", SCALE), define_function("train", SPLIT_AND_SCORE)]
    write_project(tmp_path, {"stages.py": "".join(functions[::step])})
    assert list_findings(mllint.lint_paths(tmp_path)) == ["stages.py ML101"]


@pytest.mark.parametrize("layout", ["scripts", "functions", "one file"])
@pytest.mark.parametrize("has_evaluation", [False, True])
def test_evaluation_stage_clears_ml304(tmp_path, layout, has_evaluation):
    stages = {
        "split": SPLIT,
        "fit": FIT,
        "serve": EVALUATE.replace(".score(", ".predict(")
        .replace(', table["price"]', "")
        .replace("second", "new"),
    }
    if has_evaluation:
        stages["evaluate"] = EVALUATE
    if layout != "scripts":
        stages = {name: define_function(name, code) for name, code in stages.items()}
    if layout == "one file":
        stages = {"fit": "".join(stages.values())}
    write_project(tmp_path, {f"{name}.py": code for name, code in stages.items()})
    assert list_findings(mllint.lint_paths(tmp_path)) == ([] if has_evaluation else ["fit.py ML304"])


def test_evaluation_stage_keeps_ml304_of_another_model(tmp_path):
    other_model = FIT.replace("data/model", "data/other").replace("data/first", "data/other")
    write_project(tmp_path, {"split.py": SPLIT, "fit.py": FIT, "other.py": other_model, "test.py": EVALUATE})
    assert list_findings(mllint.lint_paths(tmp_path)) == ["other.py ML304"]


def test_chain_of_filters_is_followed_by_one_linked_analysis(tmp_path):
    stages = {
        f"filter_{index}.py": f'pd.read_csv("data/{index}.csv").dropna().to_csv("data/{index + 1}.csv")\n'
        for index in range(10)
    }
    stages |= {"scale.py": SCALE.replace("scaled", "0"), "train.py": SPLIT_AND_SCORE.replace("scaled", "10")}
    write_project(tmp_path, stages)
    totals = []
    result = mllint.lint_paths(tmp_path, progress=lambda _, total: totals.append(total))
    assert list_findings(result) == ["scale.py ML101"]
    assert totals[-1] == len(stages) + 1


@pytest.mark.parametrize("name", ["scale.py", "train.py"])
@pytest.mark.parametrize("padding_count", [0, 120])
def test_named_stage_gets_the_findings_of_the_project(tmp_path, name, padding_count):
    unrelated = SCALE.replace("scaled", "other") + SPLIT_AND_SCORE.replace("scaled", "other")
    write_project(tmp_path, {"scale.py": SCALE, "train.py": SPLIT_AND_SCORE, "unrelated.py": unrelated})
    write_files(tmp_path, {f"module_{index}.py": "" for index in range(padding_count)})
    path = tmp_path / name
    for result in (mllint.lint_paths(path), mllint.lint_source(path.read_text(), path)):
        assert list_findings(result) == ["scale.py ML101"]
        assert result.files == (str(path),)


def test_named_stage_is_linked_through_a_computed_path(tmp_path):
    write_project(
        tmp_path,
        {
            "names.py": 'STEM = "scaled"\n',
            "scale.py": "from names import STEM\n" + SCALE.replace('"data/scaled', 'f"data/{STEM}'),
            "train.py": SPLIT_AND_SCORE,
        },
    )
    assert list_findings(mllint.lint_paths(tmp_path / "train.py")) == ["scale.py ML101"]


def test_named_stage_follows_edits_to_other_stages_with_the_cache(tmp_path):
    write_project(tmp_path, {"split.py": SPLIT, "fit.py": FIT})
    assert list_findings(mllint.lint_paths(tmp_path / "fit.py")) == ["fit.py ML304"]
    assert list_findings(mllint.lint_paths(tmp_path / "split.py")) == []
    write_project(tmp_path, {"evaluate.py": EVALUATE})
    assert list_findings(mllint.lint_paths(tmp_path / "fit.py")) == []
    write_project(tmp_path, {"evaluate.py": ""})
    assert list_findings(mllint.lint_paths(tmp_path / "fit.py")) == ["fit.py ML304"]


def test_other_stages_see_the_unsaved_text(tmp_path):
    write_project(tmp_path, {"scale.py": SCALE, "train.py": SPLIT_AND_SCORE})
    path = tmp_path / "scale.py"
    assert list_findings(mllint.lint_paths(tmp_path)) == ["scale.py ML101"]
    fixed = HEADER + SCALE.replace('StandardScaler().fit_transform(table[["mass"]])', 'table[["mass"]] / 9')
    assert list_findings(mllint.lint_source(fixed, path)) == []
    [finding] = mllint.lint_source("\n" + HEADER + SCALE, path).findings
    assert finding.location.line == 8
    assert mllint.lint_paths(path).findings[0].location.line == 7


def test_named_helper_gets_the_findings_of_its_callers(tmp_path):
    helper = "def impute(table):\n    return table.fillna(table.mean())\n"
    caller = "from cleaning import impute\n" + SPLIT_AND_SCORE.replace("pd.read", "impute(pd.read").replace(
        'csv")', 'csv"))'
    )
    write_project(tmp_path, {"train.py": caller})
    path = write_files(tmp_path, {"cleaning.py": helper}) / "cleaning.py"
    assert list_findings(mllint.lint_paths(path)) == ["cleaning.py ML104"]
    assert list_findings(mllint.lint_source(helper.replace("table.mean()", "table.abs()"), path)) == []


def test_file_without_data_is_checked_alone(tmp_path):
    write_project(tmp_path, {"scale.py": SCALE, "train.py": "import log\n" + SPLIT_AND_SCORE})
    write_project(tmp_path, {"log.py": define_function("show", "print(1)\n")})
    totals = []
    assert not mllint.lint_paths(tmp_path / "log.py", progress=lambda _, total: totals.append(total)).findings
    assert totals[-1] == 1


def test_unsaved_source_sees_changes_to_its_imports(tmp_path, monkeypatch):
    monkeypatch.setattr("time.time_ns", lambda: 2**62)  # no file counts as recently changed
    code = HEADER + "from loading import table\n" + SPLIT_AND_SCORE.partition("\n")[2]
    path = tmp_path / "train.py"
    assert list_findings(mllint.lint_source(code, path)) == []
    write_project(tmp_path, {"loading.py": SCALE})
    for _ in range(2):
        assert list_findings(mllint.lint_source(code, path)) == ["loading.py ML101"]
    write_project(tmp_path, {"loading.py": SCALE.partition("\n")[0]})
    assert list_findings(mllint.lint_source(code, path)) == []
