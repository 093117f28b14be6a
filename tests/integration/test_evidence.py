"""The typed evidence of a finding, from the check to `Result`."""

import pytest

from mllint.api import lint_paths
from mllint.config import ConfigResolver
from mllint.findings import Diagnosis, Evidence, Finding, Location
from mllint.runner.merging import merge_results
from mllint.runner.tasks import FileResult

PROGRAM = """\
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score, train_test_split
from sklearn.preprocessing import StandardScaler
def scale_features(X):
    return StandardScaler().fit_transform(X)
df = pd.read_csv("a.csv")
X_train, X_test, y_train, y_test = train_test_split(scale_features(df[["a"]]), df["y"])
first = Ridge(1).fit(X_train, y_train).score(X_test, y_test)
second = Ridge(2).fit(X_train, y_train).score(X_test, y_test)
other = pd.read_csv("b.csv")
cross_val_score(Ridge(), other[["a", "price"]], other["price"])
series = pd.read_csv("c.csv").sort_values("date")
series["lag"] = series["a"].shift(1)
cross_val_score(Ridge(), series[["lag"]], series["y"], cv=KFold(3))
"""


def test_evidence_is_resolved_and_cached(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLLINT_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "train.py").write_text(PROGRAM)
    fresh = lint_paths("train.py", jobs=1)
    monkeypatch.setattr("mllint.runner.runner._FileChecker.__call__", lambda *_: pytest.fail("cache miss"))
    for result in (fresh, lint_paths("train.py", jobs=1)):
        assert {type(finding.rule) for finding in result.findings} == {str}
        evidence = {finding.rule: result.get_evidence(finding) for finding in result.findings}
        assert (evidence["ML101"].step.path, evidence["ML101"].step.line) == ("train.py", 6)
        assert [location.line for location in evidence["ML101"].call_chain] == [8]
        assert evidence["ML501"].split.line == 8
        assert evidence["ML401"].label_column == "price"
        assert evidence["ML301"].is_time_ordered


@pytest.mark.parametrize(("split_line", "expected"), [(1, ["ML503"]), (2, ["ML501", "ML503"])])
def test_reuse_is_superseded_only_for_the_same_test_set(split_line, expected):
    def create_diagnosis(rule, line, split_line):
        location = Location("/shared.py", 0, line, 1, line, 2)
        return Diagnosis(
            Finding(location, rule, ""), Evidence(split=location._replace(line=split_line, end_line=9))
        )

    reports = {
        "/a.py": FileResult((create_diagnosis("ML501", 5, 1),)),
        "/b.py": FileResult((create_diagnosis("ML503", 6, split_line),)),
    }
    diagnoses, _ = merge_results(reports, ConfigResolver())
    assert sorted(diagnosis.finding.rule for diagnosis in diagnoses) == expected
