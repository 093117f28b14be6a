"""Rewrites for preprocessing that is far from its split or has several, and for manual oversampling.

A case is a diff, as in `test_rewrites.py`.
"""

from collections import Counter

import numpy as np
import pytest

from mllint.api import lint_source
from mllint.fixes import fix_finding
from tests.support.fix_execution import (
    PATH,
    PROGRAM_HEADER,
    execute_program,
    extract_diff_side,
    fix_program,
    get_reported_rules,
)

SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)"
SCORE = "score = LogisticRegression().fit(X_train, y_train).score(X_test, y_test)"
END = f"{SPLIT}\n{SCORE}\n"
XY = 'X, y = df[["a", "b", "c"]], df["label"]\n'
FOLDS = "for inside, outside in KFold(2, shuffle=True, random_state=0).split(X):"
SELECT_BY_INDEX = """\
+X_train, X_test = X.iloc[train_rows], X.iloc[test_rows]
+y_train, y_test = y.iloc[train_rows], y.iloc[test_rows]
"""

PREPROCESSING_CASES = {
    "a column is derived before the split, and the labels are hoisted for `stratify`": f"""\
-df[["a", "b"]] = MinMaxScaler().fit_transform(df[["a", "b"]])
+y = df["label"]
+train_rows, test_rows = train_test_split(np.arange(len(df)), stratify=y, random_state=0)
+scaler = MinMaxScaler()
+scaler.fit(df[["a", "b"]].iloc[train_rows])
+df[["a", "b"]] = scaler.transform(df[["a", "b"]])
 df["both"] = df["a"] * df["b"]
 X = df[["a", "b", "both"]]
-y = df["label"]
-X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)  # a quarter
{SELECT_BY_INDEX[:-1]}  # a quarter
 {SCORE}
""",
    "the same seeded split is made again, of other columns": f"""\
 import math
-df[["a"]] = StandardScaler().fit_transform(df[["a"]])
+train_rows, test_rows = train_test_split(np.arange(len(df)), random_state=0)
+scaler = StandardScaler()
+scaler.fit(df[["a"]].iloc[train_rows])
+df[["a"]] = scaler.transform(df[["a"]])
 df["c"] = df["a"] * df["b"]
 print(math.sqrt(df["c"].var()))
 X, y, few = df[["a", "b", "c"]], df["label"], df[["a"]].values
-few_train, few_test = train_test_split(few, random_state=0)
-{SPLIT}
+few_train, few_test = few[train_rows], few[test_rows]
{SELECT_BY_INDEX} assert np.array_equal(few_test, X_test[["a"]])
 {SCORE}
""",
    "the columns of a renamed table are filled": f"""\
 table = pd.concat([df[["gaps"]], df[["a"]]], axis=1).rename(columns=str.upper).replace(0, np.nan)
 fill = SimpleImputer()
-filled = pd.DataFrame(fill.fit_transform(table), columns=["gaps", "a"])
+train_rows, test_rows = train_test_split(np.arange(len(table)), random_state=0)
+fill.fit(table.iloc[train_rows])
+filled = pd.DataFrame(fill.transform(table), columns=["gaps", "a"])
 filled["b"] = filled["gaps"] * filled["a"]
 X, y = filled[["gaps", "b"]], df["label"]
-{SPLIT}
{SELECT_BY_INDEX} {SCORE}
""",
    "two steps share one index split, and their results are joined": f"""\
 words, pca = TfidfVectorizer(), PCA(2)
-counts = pd.DataFrame(words.fit_transform(df["text"]).toarray(), columns=words.get_feature_names_out())
-parts = pd.DataFrame(pca.fit_transform(df[["a", "b", "c"]]), columns=["first", "second"])
+train_rows, test_rows = train_test_split(np.arange(len(df)), random_state=0)
+words.fit(df["text"].iloc[train_rows])
+counts = pd.DataFrame(words.transform(df["text"]).toarray(), columns=words.get_feature_names_out())
+pca.fit(df[["a", "b", "c"]].iloc[train_rows])
+parts = pd.DataFrame(pca.transform(df[["a", "b", "c"]]), columns=["first", "second"])
 X, y = pd.concat([counts, parts], axis=1), df["label"]
-{SPLIT}
{SELECT_BY_INDEX} {SCORE}
""",
    "an array is filled in place, and encoded before the split": f"""\
 X, y = df[["gaps", "a", "town"]].values, df["label"].values
-fill = SimpleImputer().fit(X[:, :2])
+train_rows, test_rows = train_test_split(np.arange(X.shape[0]), random_state=0)
+fill = SimpleImputer().fit(X[:, :2][train_rows])
 X[:, :2] = fill.transform(X[:, :2])
 X[:, 2] = [len(town) for town in X[:, 2]]
 X = X.astype(float)
-{SPLIT}
{SELECT_BY_INDEX.replace(".iloc", "")} {SCORE}
""",
    "a splitter divides the first rows, and the rest are only predicted on": f"""\
 y = df["label"][:140]
 pca = PCA(2)
-parts = pd.DataFrame(pca.fit_transform(df[["a", "b", "c"]]), columns=["first", "second"])
+splitter = ShuffleSplit(n_splits=1, random_state=0)
+train_rows, test_rows = next(splitter.split(df[:140], y))
+pca.fit(df[["a", "b", "c"]].iloc[train_rows])
+parts = pd.DataFrame(pca.transform(df[["a", "b", "c"]]), columns=["first", "second"])
 table = pd.merge(df[["price"]], parts, left_index=True, right_index=True)
 X, unknown = table[:140], table[140:]
-splitter = ShuffleSplit(n_splits=1, random_state=0)
-for inside, outside in splitter.split(X, y):
-    X_train, X_test = X.iloc[inside], X.iloc[outside]
-    y_train, y_test = y.iloc[inside], y.iloc[outside]
{SELECT_BY_INDEX} model = LogisticRegression().fit(X_train, y_train)
 score, answers = model.score(X_test, y_test), model.predict(unknown)
""",
    "the test rows are set aside second": f"""\
 y = df["label"]
 sc = StandardScaler()
-df[["a"]] = sc.fit_transform(df[["a"]])
+train_rows, validation_rows = train_test_split(np.arange(len(df)), random_state=1)
+train_rows_2, test_rows = train_test_split(np.arange(len(train_rows)), stratify=y.iloc[train_rows], \
random_state=0)
+sc.fit(df[["a"]].iloc[train_rows[train_rows_2]])
+df[["a"]] = sc.transform(df[["a"]])
 df["high"] = df["a"].apply(lambda value: int(value > 0))
 X = df[["a", "high"]]
-X_rest, X_val, y_rest, y_val = train_test_split(X, y, random_state=1)
-X_train, X_test, y_train, y_test = train_test_split(X_rest, y_rest, stratify=y_rest, random_state=0)
+X_rest, X_val = X.iloc[train_rows], X.iloc[validation_rows]
+y_rest, y_val = y.iloc[train_rows], y.iloc[validation_rows]
+X_train, X_test = X_rest.iloc[train_rows_2], X_rest.iloc[test_rows]
+y_train, y_test = y_rest.iloc[train_rows_2], y_rest.iloc[test_rows]
 print(Ridge().fit(X_train, y_train).score(X_val, y_val))
 {SCORE}
""",
    "folds and a split, of a table that either branch makes": f"""\
 if len(df) > 9:
     X = df[["a", "b", "c"]]
 else:
     X = df[["a", "b"]]
 y, sc = df["label"], StandardScaler()
-# One scale.
-X = pd.DataFrame(sc.fit_transform(X))
 {FOLDS}
     X_fit, X_val = X.iloc[inside], X.iloc[outside]
     y_fit, y_val = y.iloc[inside], y.iloc[outside]
+    # One scale.
+    X_fit = pd.DataFrame(sc.fit_transform(X_fit), index=X_fit.index)
+    X_val = pd.DataFrame(sc.transform(X_val), index=X_val.index)
     print(Ridge().fit(X_fit, y_fit).score(X_val, y_val), len(X))
 {SPLIT}
+X_train = pd.DataFrame(sc.fit_transform(X_train), index=X_train.index)
+X_test = pd.DataFrame(sc.transform(X_test), index=X_test.index)
 {SCORE}
""",
    "named columns reach one split of some rows, and one of all": f"""\
 sc = MinMaxScaler()
-df[["a", "b"]] = sc.fit_transform(df[["a", "b"]])
 print(df.describe())
 north, south = df[df["town"] == "north"], df[df["town"] == "south"]
 some = pd.concat([north, south.sample(20, random_state=0)])
 train, test = train_test_split(some, random_state=0)
+train[["a", "b"]] = sc.fit_transform(train[["a", "b"]])
+test[["a", "b"]] = sc.transform(test[["a", "b"]])
 print(Ridge().fit(train[["a", "b"]], train["price"]).score(test[["a", "b"]], test["price"]))
 X = df[["a", "b", "c"]]
 y = df["label"]
 {SPLIT}
+X_train[["a", "b"]] = sc.fit_transform(X_train[["a", "b"]])
+X_test[["a", "b"]] = sc.transform(X_test[["a", "b"]])
 {SCORE}
""",
}

CLASSES = 'common = df[df["label"] == 0]\nrare = df[df["label"] == 1]\n'
SAMPLE = "more = rare.sample(len(common), replace=True, random_state=0)\n"
CONCAT = "both = pd.concat([common, more])\n"
SELECT_COLUMNS = 'X = both[["a", "b", "c"]]\ny = both["label"]\n'

OVERSAMPLING_CASES = {
    "as many as the other class": f"""\
 from sklearn.utils import shuffle
 common = df[df["label"] == 0]
 rare = df[df["label"] == 1]
-more = rare.sample(len(common), replace=True, random_state=0)
-both = pd.concat([common, more])
+df_classes = pd.concat([common, rare])
+df_train, df_test = train_test_split(df_classes, test_size=0.3, stratify=df_classes["label"], random_state=0)
+common_train = df_train[df_train["label"] == 0]
+rare_train = df_train[df_train["label"] == 1]
+more = rare_train.sample(len(common_train), replace=True, random_state=0)
+both = pd.concat([common_train, more])
 print(both["label"].value_counts())
 X = both[["a", "b", "c"]]
 y = both["label"]
-X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
+X_train, y_train = shuffle(X, y, random_state=0)
+X_test, y_test = df_test[["a", "b", "c"]], df_test["label"]
 {SCORE}
""",
    "a number of rows, which shrinks with the table": f"""\
 from sklearn.utils import resample
+from sklearn.utils import shuffle
 common, rare = df.loc[df.label != 1], df.loc[df.label.isin([1])]
-more = resample(rare, n_samples=110, random_state=0)
-both = pd.concat([more, common], ignore_index=True)
-train, test = train_test_split(both, random_state=0)
+df_classes = pd.concat([rare, common])
+df_train, df_test = train_test_split(df_classes, random_state=0)
+rare_train = df_train.loc[df_train.label.isin([1])]
+common_train = df_train.loc[df_train.label != 1]
+more = resample(rare_train, n_samples=round(110 * len(df_train) / len(df_classes)), random_state=0)
+both = pd.concat([more, common_train], ignore_index=True)
+train = shuffle(both, random_state=0)
+test = df_test
 X_train, X_test, y_train, y_test = train[["a"]], test[["a"]], train["label"], test["label"]
 {SCORE}
""",
}


@pytest.mark.parametrize("name", PREPROCESSING_CASES)
def test_fixed_preprocessing_is_independent_of_held_out_set(name: str) -> None:
    leaky, expected = (
        extract_diff_side(PREPROCESSING_CASES[name], "-"),
        extract_diff_side(PREPROCESSING_CASES[name], "+"),
    )
    assert "ML101" in get_reported_rules(leaky)
    assert fix_program(leaky) == expected
    assert get_reported_rules(expected) == []
    before, after = execute_program(leaky), execute_program(expected)
    for partition in ("y_train", "y_test"):
        assert np.array_equal(before[partition], after[partition])
    for partition in ("X_train", "X_test"):
        assert (type(before[partition]), before[partition].shape) == (
            type(after[partition]),
            after[partition].shape,
        )

    table = execute_program(PROGRAM_HEADER)["df"]
    held_out = after["test_rows"] if isinstance(after["y_test"], np.ndarray) else after["y_test"].index
    table.loc[held_out, ["a", "b", "c", "gaps"]] += 50
    perturbed_table = table.to_csv(index=False)
    assert not np.allclose(execute_program(leaky, perturbed_table)["X_train"], before["X_train"])
    assert np.allclose(execute_program(expected, perturbed_table)["X_train"], after["X_train"])


@pytest.mark.parametrize("name", OVERSAMPLING_CASES)
def test_fixed_oversampling_has_no_train_test_overlap(name: str) -> None:
    leaky, expected = (
        extract_diff_side(OVERSAMPLING_CASES[name], "-"),
        extract_diff_side(OVERSAMPLING_CASES[name], "+"),
    )
    assert "ML103" in get_reported_rules(leaky)
    assert fix_program(leaky) == expected
    assert get_reported_rules(expected) == []
    before, after = execute_program(leaky), execute_program(expected)
    assert set(before["X_train"]["a"]) & set(before["X_test"]["a"])
    assert not set(after["X_train"]["a"]) & set(after["X_test"]["a"])
    assert after["X_test"]["a"].is_unique
    classes = Counter(after["y_train"])
    assert classes[1] == pytest.approx(classes[0], rel=0.15)
    assert after["y_train"].diff().abs().sum() > 10, "the classes are mixed"


# These cannot be rewritten per partition, so the fix computes the split indices first.
IN_PLACE = {
    "a new column": 'df[["c"]] = StandardScaler().fit_transform(df[["a"]])\n' + XY + END,
    "an alias": f'{XY}other = X\nX[["a"]] = StandardScaler().fit_transform(X[["a"]])\n{END}'
    'assert other is X and abs(other["a"].mean()) < 0.5\n',
    "validation rows that are used early": f"{XY}X = StandardScaler().fit_transform(X)\n"
    f"X, X_val, y, y_val = train_test_split(X, y, random_state=1)\nfirst = X_val[:, 0]\n{END}"
    "print(Ridge().fit(X_train, y_train).score(X_val, y_val))\n",
}


@pytest.mark.parametrize("name", IN_PLACE)
def test_fix_centers_on_training_set(name: str) -> None:
    def is_centred(program: str) -> bool:
        return bool(np.isclose(np.asarray(execute_program(program)["X_train"]).mean(axis=0), 0).any())

    leaky = PROGRAM_HEADER + IN_PLACE[name]
    assert not is_centred(leaky)
    assert is_centred(fix_program(leaky))


def test_index_split_fallback_runs_after_primary_rewrites() -> None:
    leaky = f"""{PROGRAM_HEADER}\
df["gaps"] = df["gaps"].fillna(df["gaps"].mean())
df[["c"]] = StandardScaler().fit_transform(df[["a"]])
X = df[["gaps", "c"]]
y = df["label"]
{END}"""
    assert get_reported_rules(leaky) == ["ML104", "ML101"]
    assert get_reported_rules(fix_program(leaky)) == []
    assert execute_program(fix_program(leaky))["X_train"]["c"].mean() == pytest.approx(0)


SCALE = 'df[["a"]] = StandardScaler().fit_transform(df[["a"]])\n'
DERIVE = SCALE + 'df["c"] = df["a"] * df["b"]\n'
SCALE_ALL = "X = StandardScaler().fit_transform(X)\n"
SECOND_SPLIT = END.replace("=0", "=1")
PARTS = 'parts = pd.DataFrame(PCA(2).fit_transform(df[["a", "b"]]), columns=["p", "q"])\n'

UNFIXABLE_CASES = {
    "ML101 with rows sorted before the split": f'{DERIVE}df = df.sort_values("b")\n{XY}{END}',
    "ML101 with rows dropped in place": f"{DERIVE}df.dropna(inplace=True)\n{XY}{END}",
    "ML101 with rows dropped through an alias": f"same = df\n{DERIVE}same.dropna(inplace=True)\n{XY}{END}",
    "ML101 with rows dropped in a branch": f"{DERIVE}if len(df) > 9:\n    df = df.dropna()\n{XY}{END}",
    "ML101 with rows handed to a function": f"from cleaning import tidy\n{DERIVE}tidy(df)\n{XY}{END}",
    "ML101 with a second split that has no seed": f"{DERIVE}{XY}{END}{END}".replace(", random_state=0", ""),
    "ML101 with a second split whose size has changed": (
        f"share = 0.2\n{DERIVE}{XY}{END}share = 0.4\n{END}".replace("=0)", "=0, test_size=share)")
    ),
    "ML101 with the last rows split": f"{DERIVE}df = df[20:]\n{XY}{END}",
    "ML101 joined on a non-contiguous index": (
        f"df = df.dropna()\n{PARTS}df = pd.merge(df, parts, left_index=True, right_index=True)\n"
        f'X, y = df[["p", "q"]], df["label"]\n{END}'
    ),
    "ML101 whose strata are made from the result": (
        f'{DERIVE}high = df["a"] > 0\n{XY}{END.replace("random_state=0", "stratify=high")}'
    ),
    "ML101 with a seed set before the split": f"{DERIVE}np.random.seed(0)\n{XY}{END}",
    "ML101 whose derived column is split again": f"{DERIVE}{XY}{END}{SECOND_SPLIT}",
    "ML101 whose rows go to a tuner": f"from tuning import tune\n{DERIVE}{XY}{END}tune(X, y)\n",
    "ML101 whose rows a function splits": (
        f"def trial():\n    {SPLIT.replace('=0', '=1')}\n    {SCORE}\n"
        f"{XY}{SCALE_ALL}{END}{SECOND_SPLIT}trial()\n"
    ),
    "ML101 whose step is needed after two splits": (
        f"{XY}sc = StandardScaler()\nX = sc.fit_transform(X)\n{END}{SECOND_SPLIT}print(sc.mean_)\n"
    ),
    "ML101 whose result changes between two splits": f"{XY}{SCALE_ALL}{END}X = X[:, :2]\n{SECOND_SPLIT}",
    "ML101 whose column picks the rows of a second split": (
        f'{SCALE}{XY}{END}df = df[df["a"] > 0]\n{XY}{SECOND_SPLIT}'
    ),
    "ML103 whose classes may overlap": (
        f'common = df[df["label"] == 0]\nrare = df[df["town"] == "east"]\n'
        f"{SAMPLE}{CONCAT}{SELECT_COLUMNS}{END}"
    ),
    "ML103 whose classes come from two states of the table": (
        f'common = df[df["label"] == 0]\ndf["label"] = 1 - df["label"]\nrare = df[df["label"] == 1]\n'
        f"{SAMPLE}{CONCAT}{SELECT_COLUMNS}{END}"
    ),
    "ML103 whose copies are changed before the split": (
        f'{CLASSES}{SAMPLE}{CONCAT}both["a"] *= 2\n{SELECT_COLUMNS}{END}'
    ),
    "ML103 whose copies train another model": (
        f"{CLASSES}{SAMPLE}{CONCAT}{SELECT_COLUMNS}{END}Ridge().fit(X, y)\n"
    ),
    "ML103 whose test size counts the copies": (
        f"{CLASSES}{SAMPLE}{CONCAT}{SELECT_COLUMNS}{END.replace('random_state=0', 'test_size=170')}"
    ),
    "ML103 whose training part is cross-validated": (
        f"{CLASSES}{SAMPLE}{CONCAT}{SELECT_COLUMNS}{END}cross_val_score(Ridge(), X_train, y_train)\n"
    ),
}


@pytest.mark.parametrize("name", UNFIXABLE_CASES)
def test_failed_precondition_prevents_fix(name: str) -> None:
    program = PROGRAM_HEADER + UNFIXABLE_CASES[name]
    assert name[:5] in get_reported_rules(program)
    assert fix_program(program) == program


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("ML202", 'df = df.sort_values("date")\n'),
        ("ML302", 'df["b"] = df.groupby("patient_id")["b"].cumsum()\n'),
    ],
)
def test_index_split_does_not_hide_split_strategy_finding(rule: str, cause: str) -> None:
    def fix_first_finding(program: str) -> str:
        result = lint_source(program, PATH)
        fix = fix_finding(result.findings[0], result.source(PATH))
        return fix.cells[0] if fix else program

    program = f"{PROGRAM_HEADER}{cause}{DERIVE}{XY}{END}"
    assert get_reported_rules(program) == ["ML101", rule]
    assert get_reported_rules(fix_first_finding(program.replace(cause, ""))) == []
    assert rule in get_reported_rules(fix_first_finding(program))


@pytest.mark.parametrize(
    "steps",
    [
        "step = StandardScaler()\nX = step.fit_transform(X)\nX = step.fit_transform(X**2)\n",
        "value = X.mean()\nX = X - value\nvalue = X.std()\nX = X / value\n",
    ],
)
def test_unsplit_data_matches_partitions_when_variable_is_refitted(steps: str) -> None:
    after = execute_program(fix_program(f"{PROGRAM_HEADER}{XY}{steps}{END}print(X)\n"))
    assert np.allclose(np.asarray(after["X"])[after["y_test"].index], after["X_test"])


def test_resampled_data_may_be_printed_through_alias() -> None:
    program = fix_program(
        f"{PROGRAM_HEADER}{XY}X, y = SMOTE().fit_resample(X, y)\nkept = X\n{END}print(kept)\n"
    )
    assert not get_reported_rules(program)
    after = execute_program(program)
    assert after["kept"].equals(after["X_train"])
