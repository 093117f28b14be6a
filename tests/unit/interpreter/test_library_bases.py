"""Instances of user-defined classes that inherit from a library class."""

import mllint

PROGRAM = """
import copy

import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, train_test_split
from sklearn.preprocessing import StandardScaler


class Folds(KFold):
    pass


table = pd.read_csv("table.csv")
copy.deepcopy(Folds()).split(table)
X = StandardScaler().fit_transform(table.drop(columns="y"))
X_train, X_test, y_train, y_test = train_test_split(X, table["y"], random_state=0)
Ridge().fit(X_train, y_train).score(X_test, y_test)
"""


def test_analysis_continues_after_method_call_on_copy_with_unknown_base():
    assert [finding.rule for finding in mllint.lint_source(PROGRAM).findings] == ["ML101"]
