"""No fix is offered if a rewrite could break the program or hide its leak."""

from pathlib import Path

import pytest

from mllint.api import lint_paths
from mllint.fixes import fix_finding
from tests.support.commands import LEAKY, write_files
from tests.support.fix_execution import PROGRAM_HEADER, fix_program, get_reported_rules

XY = 'X, y = df[["a", "b", "c"]], df["label"]\n'
SCALE = "X = StandardScaler().fit_transform(X)\n"
SAMPLE = "X, y = SMOTE().fit_resample(X, y)\n"
SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)\n"
SCORE = "score = LogisticRegression().fit(X_train, y_train).score(X_test, y_test)\n"
END = SPLIT + SCORE
SEARCH = 'grid = {"C": [1, 2]}\nsearch = GridSearchCV(LogisticRegression(), grid).fit(X, y)\n'
DATED = 'df = df.sort_values("date")\n' + XY
FILL = 'df["gaps"] = df["gaps"].fillna(df["gaps"].mean())\n'
VALIDATION = "X, X_val, y, y_val = train_test_split(X, y)\n"
CHECK = "print(Ridge().fit(X_train, y_train).score(X_val, y_val))\n"
PARTS = "train, test = train_test_split(df)\n"
OWN_FILL = "test['gaps'] = test['gaps'].fillna(test['gaps'].mean())\n"
USE = "Ridge().fit(train[['a', 'gaps']], train['price']).score(test[['a', 'gaps']], test['price'])\n"

CASES = {
    "ML101 in another function": f"def prepare(X):\n    {SCALE}    return X\n{XY}X = prepare(X)\n{END}",
    "ML101 in one branch": f"{XY}if len(X) > 9:\n    {SCALE}{END}",
    "ML101 with no transform": f"{XY}X = TSNE().fit_transform(X)\n{END}",
    "ML101 with rows filtered between": f"{XY}{SCALE}keep = X[:, 0] < 3\nX, y = X[keep], y[keep]\n{END}",
    "ML101 with columns joined between": f"{XY}{SCALE}X = np.hstack([X, df[['price']]])\n{END}",
    "ML101 with a value for each row between": f"{XY}w = df[['price']].values\n{SCALE}X = X * w\n{END}",
    "ML101 whose source changes between": f"{XY}Z = scale(X)\nX = None\n{END.replace('(X,', '(Z,')}",
    "ML101 whose step is needed by the split": (
        f"{XY}{SCALE}{END.replace('random_state=0', 'stratify=X[:, 0] > 0')}"
    ),
    "ML101 whose result a function needs before the split takes its name": (
        f"def copy():\n    return X\n{XY}{SCALE}whole = copy()\n{END.replace('X_train', 'X')}print(whole)\n"
    ),
    "ML101 whose training rows change before the test rows are set aside": (
        f"{XY}{SCALE}{VALIDATION}X, y = X[::2], y[::2]\n{END}{CHECK}"
    ),
    "ML101 before slicing by date": (
        "df = df.set_index('date').sort_index()\n"
        "df[['a']] = StandardScaler().fit_transform(df[['a']].values)\n"
        f"day = '2020-04-01'\ntrain, test = df[:day], df[day:]\n{USE}"
    ),
    "ML101 before a sort and a positional split": (
        "df[['a']] = StandardScaler().fit_transform(df[['a']])\ndf = df.sort_values('date')\n"
        f"train, test = df[:100], df[100:]\n{USE}"
    ),
    "ML101 with a loop that may skip the split": (
        f"{XY}for n in range(3):\n    Z = scale(X)\n    if n:\n        break\n"
        f"    {SPLIT.replace('(X,', '(Z,')}    {SCORE}print(Z)\n"
    ),
    "ML101 with a name that a function declares global": f"def f():\n    global X\n{XY}{SCALE}{END}",
    "ML101 with names looked up at run time": f"{XY}{SCALE}{END}print(globals()['X'])\n",
    "ML101 with a name that a magic reads": f"{XY}{SCALE}{END}%store X\n",
    "ML101 under a magic": f"{XY}%time {SCALE}{END}",
    "ML101 on a shared line": f"{XY}n = 1; {SCALE}{END}",
    "ML102 whose labels change between": (
        f"{XY}X = SelectKBest(k=2).fit_transform(X, y)\ny = (df['price'] > 9).astype(int)\n{END}"
    ),
    "ML103 whose rows train another model": f"{XY}{SAMPLE}{END}final = LogisticRegression().fit(X, y)\n",
    "ML103 before folds that fill an array for all the rows": (
        f"{XY}{SAMPLE}out = np.zeros(len(X))\nfor i, j in KFold(shuffle=True).split(X):\n"
        f"    X_train, X_test = X.iloc[i], X.iloc[j]\n    y_train, y_test = y[i], y[j]\n    {SCORE}"
    ),
    "ML103 with counts for all the rows": f"{XY}{SAMPLE.replace('()', '(sampling_strategy={1: 200})')}{END}",
    "ML103 with one prediction for each row": f"{XY}{SAMPLE}cross_val_predict(LogisticRegression(), X, y)\n",
    "ML104 before rows are dropped": f"{FILL}df = df.dropna()\nX, y = df[['gaps']], df['label']\n{END}",
    "ML104 whose column feeds another": (
        f"{FILL}df['r'] = df['gaps'] / 2\nX, y = df[['gaps', 'r']], df['label']\n{END}"
    ),
    "ML104 before the columns lose their names": f"{FILL}X, y = df[['gaps']].values, df['label']\n{END}",
    "ML105 whose best parameters are reused": f"{XY}{SCALE}{SEARCH}Ridge(**search.best_params_)\n",
    "ML105 whose best estimator is inspected": f"{XY}{SCALE}{SEARCH}print(search.best_estimator_.coef_)\n",
    "ML105 whose grid is shared": f"{XY}{SCALE}{SEARCH}print(grid['C'])\n",
    "ML105 whose array is indexed": f"{XY}{SCALE}cross_val_score(Ridge(), X, y)\nprint(X[:, 0])\n",
    "ML106 with no training fit": f"{XY}{SPLIT}X_test = StandardScaler().fit_transform(X_test)\n{SCORE}",
    "ML106 after a fit on other columns": (
        f"{XY}{SPLIT}sc = StandardScaler()\nX_train[['a']] = sc.fit_transform(X_train[['a']])\n"
        f"X_test[['b']] = sc.fit_transform(X_test[['b']])\n{SCORE}"
    ),
    "ML106 after the training rows were scaled otherwise": (
        f"{XY}{SPLIT}X_train = X_train / X_train.max()\nX_test = X_test - X_test.mean()\n{SCORE}"
    ),
    "ML106 whose training column is already in other units": (
        f"{PARTS}train['gaps'] = np.log(train['gaps'])\n{OWN_FILL}test['gaps'] = np.log(test['gaps'])\n{USE}"
    ),
    "ML106 whose training column is changed through an alias": (
        f"{PARTS}for part in [train]:\n    part['gaps'] *= 2\n{OWN_FILL}{USE}"
    ),
    "ML106 whose missing training values hold a sentinel": (
        f"{PARTS}train['gaps'] = train['gaps'].fillna(-999)\n{OWN_FILL}{USE}"
    ),
    "ML106 whose training rows came through a function": (
        f"from cleaning import clean\n{PARTS}clean(train)\n{OWN_FILL}{USE}"
    ),
    "ML106 whose groups are spelt otherwise in training": (
        f"{PARTS}train['town'] = train['town'].str.upper()\n"
        f"test['gaps'] = test['gaps'].fillna(test.groupby('town')['gaps'].transform('mean'))\n{USE}"
    ),
    "ML202 with the newest rows first": f"df = df.sort_values('date', ascending=False)\n{XY}{END}",
    "ML202 that predicts each row": f"{DATED}cross_val_predict(Ridge(), X, y, cv=KFold(shuffle=True))\n",
    "ML202 with windows gathered from the end": (
        f"{DATED}rows, end = [], len(X) - 1\nwhile end > 3:\n    rows.append(X.values[end - 3 : end, 0])\n"
        f"    end -= 1\nX, y = np.array(rows), y[4:]\n{END}"
    ),
    "ML305 that later code compensates for": (
        f"{XY}X_train, y_train, X_test, y_test = train_test_split(X, y)\n"
        "Ridge().fit(X_train, X_test).score(y_train, y_test)\n"
    ),
    "ML401 whose label is taken from the features": f"X = df[['a', 'label']]\ny = X['label']\n{END}",
}


@pytest.mark.parametrize("name", CASES)
def test_failed_precondition_prevents_fix(name: str) -> None:
    program = PROGRAM_HEADER + CASES[name]
    assert name[:5] in get_reported_rules(program)
    assert fix_program(program) == program


@pytest.mark.parametrize(
    "statement", ["from train import X", "lazy from train import X", "lazy import train"]
)
def test_sibling_importer_prevents_fix_of_module_variables(tmp_path: Path, statement: str) -> None:
    def has_fix() -> bool:
        result = lint_paths(tmp_path / "train.py", cache=False)
        (finding,) = result.findings
        return fix_finding(finding, result.source(finding.location.path)) is not None

    write_files(tmp_path, {"train.py": LEAKY})
    assert has_fix()
    write_files(tmp_path, {"plot.py": f"{statement}\n"})
    assert not has_fix()
