"""Each rewrite gives the expected code, which runs with the real libraries and lints clean.

A case is a diff: lines with `-` are only in the leaky program, and lines with `+` only in the fixed one.
"""

import pytest

from tests.support.fix_execution import (
    PROGRAM_HEADER,
    execute_program,
    extract_diff_side,
    fix_program,
    get_reported_rules,
)

XY = ' X, y = df[["a", "b", "c"]], df["label"]\n'
SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)"
SCORE = " score = LogisticRegression().fit(X_train, y_train).score(X_test, y_test)\n"
SORT_BY_DATE = ' df = df.sort_values("date")\n'
HORIZON = SORT_BY_DATE + ' df["later"] = df["price"].shift(-5)\n df = df.dropna(subset="later")\n'
FORECAST = " score = Ridge().fit(X_train, y_train).score(X_test, y_test)\n"
PARTS = " train, test = train_test_split(df, random_state=0)\n"
FILLED = """\
 model = Ridge().fit(train[["a", "gaps"]].fillna(5), train["price"])
 score = model.score(test[["a", "gaps"]], test["price"])
"""
PIPELINE = "+from sklearn.pipeline import make_pipeline\n"

CASES = {
    "ML101 anonymous step, with its comments": f"""{XY}\
-# Put all on one scale.
-X = StandardScaler().fit_transform(X)  # z-scores
 {SPLIT}
+# Put all on one scale.
+# z-scores
+scaler = StandardScaler()
+X_train = scaler.fit_transform(X_train)
+X_test = scaler.transform(X_test)
{SCORE}""",
    "ML101 a DataFrame stays aligned with its labels": f"""{XY}\
 sc = MinMaxScaler()
-scaled = sc.fit_transform(X)
-X = pd.DataFrame(scaled, columns=X.columns)
 {SPLIT}
+X_train = pd.DataFrame(sc.fit_transform(X_train), columns=X_train.columns, index=X_train.index)
+X_test = pd.DataFrame(sc.transform(X_test), columns=X_test.columns, index=X_test.index)
 assert X_train.index.equals(y_train.index) and list(X.columns) == list(X_test.columns)
{SCORE}""",
    "ML101 two steps keep their order": f"""{XY}\
 sc, pca = StandardScaler(), PCA(2)
-X = sc.fit_transform(X)
-pca.fit(X)
-X = pca.transform(X)
 {SPLIT}
+X_train = sc.fit_transform(X_train)
+X_test = sc.transform(X_test)
+pca.fit(X_train)
+X_train = pca.transform(X_train)
+X_test = pca.transform(X_test)
{SCORE}""",
    "ML101 the split is hoisted above uses of the transformer": f"""{XY}\
 pca = PCA(2)
-small = pca.fit_transform(X)
+{SPLIT}
+X_train = pca.fit_transform(X_train)
+X_test = pca.transform(X_test)
+small = pca.transform(X)
 print(pca.explained_variance_ratio_, small[:3, 1])
-{SPLIT.replace("(X,", "(small,")}
{SCORE}""",
    "ML101 text": f"""\
 words = TfidfVectorizer()
-X = words.fit_transform(df["text"]).toarray()
 y = df["label"]
-{SPLIT}
+{SPLIT.replace("(X,", '(df["text"],')}
+X_train = words.fit_transform(X_train).toarray()
+X_test = words.transform(X_test).toarray()
{SCORE}""",
    "ML101 a function becomes its class": f"""{XY}\
-X = scale(X)
 {SPLIT}
+scaler = StandardScaler()
+X_train = scaler.fit_transform(X_train)
+X_test = scaler.transform(X_test)
{SCORE}""",
    "ML101 named columns, before the features are chosen": f"""\
 fill = SimpleImputer()
-df[["gaps", "b"]] = fill.fit_transform(df[["gaps", "b"]])
 df["c"] = df["c"] * 2
 X = df.drop(columns=["label", "price", "town", "text", "date"])
 y = df["label"]
 {SPLIT}
+X_train[["gaps", "b"]] = fill.fit_transform(X_train[["gaps", "b"]])
+X_test[["gaps", "b"]] = fill.transform(X_test[["gaps", "b"]])
{SCORE}""",
    "ML101 inside a function, with a unique variable name": f"""{XY}\
 def run(X, y, scaler=None):
-    X = StandardScaler().fit_transform(X)
     {SPLIT}
+    scaler_2 = StandardScaler()
+    X_train = scaler_2.fit_transform(X_train)
+    X_test = scaler_2.transform(X_test)
     return LogisticRegression().fit(X_train, y_train).score(X_test, y_test)
 score = run(X, y)
""",
    "ML101 one split made by a loop": f"""{XY}\
 sc = StandardScaler()
-X = sc.fit_transform(X)
-extra = sc.transform(df[["a", "b", "c"]].head())
 for inside, outside in ShuffleSplit(n_splits=1, random_state=0).split(X):
-    X_train, X_test = X[inside], X[outside]
+    X_train, X_test = X.iloc[inside], X.iloc[outside]
     y_train, y_test = y[inside], y[outside]
+X_train = sc.fit_transform(X_train)
+X_test = sc.transform(X_test)
+extra = sc.transform(df[["a", "b", "c"]].head())
{SCORE}""",
    "ML101 the test rows are set aside after the validation rows": f"""{XY}\
-X = StandardScaler().fit_transform(X)
 X_rest, X_val, y_rest, y_val = train_test_split(X, y, random_state=0)
 print(len(X_rest), len(X_val))
 X_train, X_test, y_train, y_test = train_test_split(X_rest, y_rest, random_state=0)
+scaler = StandardScaler()
+X_train = scaler.fit_transform(X_train)
+X_test = scaler.transform(X_test)
+X_val = scaler.transform(X_val)
 print(Ridge().fit(X_train, y_train).score(X_val, y_val))
{SCORE}""",
    "ML101 the same with two loops": f"""{XY}\
-sc = StandardScaler().fit(X)
-X = sc.transform(X)
-extra = sc.transform(df[["a", "b", "c"]].head())
 once = ShuffleSplit(n_splits=1, random_state=0)
 for inside, outside in once.split(X, y):
-    X, X_val = X[inside], X[outside]
+    X, X_val = X.iloc[inside], X.iloc[outside]
     y, y_val = y.iloc[inside], y.iloc[outside]
 for inside, outside in once.split(X, y):
-    X_train, X_test = X[inside], X[outside]
+    X_train, X_test = X.iloc[inside], X.iloc[outside]
     y_train, y_test = y.iloc[inside], y.iloc[outside]
+sc = StandardScaler().fit(X_train)
+X_train = sc.transform(X_train)
+X_test = sc.transform(X_test)
+X_val = sc.transform(X_val)
+extra = sc.transform(df[["a", "b", "c"]].head())
 print(Ridge().fit(X_train, y_train).score(X_val, y_val))
{SCORE}""",
    "ML101 a partition rebinds the unsplit data, which is used later": f"""{XY}\
 sc = StandardScaler()
-X = sc.fit_transform(X)
-whole = X.copy()
+X_all = X
 X, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
+X = sc.fit_transform(X)
+X_test = sc.transform(X_test)
+X_all = sc.transform(X_all)
+whole = X_all.copy()
 assert len(whole) == len(df) and abs(whole.mean()) < 0.5
{SCORE.replace("X_train", "X")}""",
    "ML101 a positional split whose index is hoisted": f"""{SORT_BY_DATE}\
 prices = df[["price"]].values
 sc = MinMaxScaler()
-prices = sc.fit_transform(prices)
+cut = int(prices.shape[0] * 0.7)
+sc.fit(prices[:cut])
+prices = sc.transform(prices)
 print(prices[:5])
-cut = int(prices.shape[0] * 0.7)
 train, test = prices[0:cut, :], prices[cut - 1 :, :]
 score = Ridge().fit(train[:-1], train[1:]).score(test[:-1], test[1:])
""",
    "ML101 a split index inferred from a held-out slice with a lookback": f"""{SORT_BY_DATE}\
 prices = df[["price"]].values
 n = int(len(prices) * 0.7)
 sc = MinMaxScaler()
-scaled = sc.fit_transform(prices)
+sc.fit(prices[:n])
+scaled = sc.transform(prices)
 X_train = np.array([scaled[i - 5 : i, 0] for i in range(5, n)])
 test = scaled[n - 5 :]
 X_test = np.array([test[i - 5 : i, 0] for i in range(5, len(test))])
 score = Ridge().fit(X_train, scaled[5:n]).score(X_test, scaled[n:])
""",
    "ML101 a positional split, after named columns are scaled": f"""{SORT_BY_DATE}\
-df[["a", "b"]] = StandardScaler().fit_transform(df[["a", "b"]])
+scaler = StandardScaler()
+scaler.fit(df[["a", "b"]][:-40])
+df[["a", "b"]] = scaler.transform(df[["a", "b"]])
 train, test = df.iloc[:-40], df.iloc[-40:]
 assert abs(train["a"].mean()) < 0.1
 score = Ridge().fit(train[["a", "b"]], train["price"]).score(test[["a", "b"]], test["price"])
""",
    "ML101 joined rows": f"""{XY}\
 {SPLIT}
-sc = StandardScaler().fit(pd.concat([X_train, X_test]))
+sc = StandardScaler().fit(X_train)
 X_train, X_test = sc.transform(X_train), sc.transform(X_test)
{SCORE}""",
    "ML102 the labels are those of the training set": f"""{XY}\
 best = SelectKBest(k=2)
-X = best.fit_transform(X=X, y=y.values)
 {SPLIT}
+X_train = best.fit_transform(X=X_train, y=y_train.values)
+X_test = best.transform(X_test)
{SCORE}""",
    "ML103 before a split": f"""{XY}\
-X_more, y_more = SMOTE(random_state=0).fit_resample(X, y)
-X_train, X_test, y_train, y_test = train_test_split(X_more, y_more, stratify=y_more, random_state=0)
+X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
+X_train, y_train = SMOTE(random_state=0).fit_resample(X_train, y_train)
{SCORE}""",
    "ML103 the class counts are still shown": f"""{XY}\
-X, y = SMOTE(random_state=0).fit_resample(X, y)
-print(y.value_counts())
-{SPLIT}
+{SPLIT}
+X_train, y_train = SMOTE(random_state=0).fit_resample(X_train, y_train)
+print(y_train.value_counts())
{SCORE}""",
    "ML103 a loop over folds": f"""{XY}\
-X_more, y_more = SMOTE(random_state=0).fit_resample(X, y)
-for inside, outside in KFold(3, shuffle=True, random_state=0).split(X_more, y_more):
-    X_train, X_test = X_more.iloc[inside], X_more.iloc[outside]
-    y_train, y_test = y_more[inside], y_more[outside]
+for inside, outside in KFold(3, shuffle=True, random_state=0).split(X, y):
+    X_train, X_test = X.iloc[inside], X.iloc[outside]
+    y_train, y_test = y.iloc[inside], y.iloc[outside]
+    X_train, y_train = SMOTE(random_state=0).fit_resample(X_train, y_train)
    {SCORE}""",
    "ML103 and then a step, whose width is shown": f"""{XY}\
 pca = PCA(2)
-X_more, y_more = SMOTE(random_state=0).fit_resample(X, y)
-small = pca.fit_transform(X_more)
+{SPLIT}
+X_train, y_train = SMOTE(random_state=0).fit_resample(X_train, y_train)
+X_train = pca.fit_transform(X_train)
+X_test = pca.transform(X_test)
+small = pca.transform(X)
 print(small.shape[1])
-{SPLIT.replace("(X, y,", "(small, y_more,")}
{SCORE}""",
    "ML103 before folds, beside scikit-learn's own pipeline": f"""{XY}\
 from sklearn.pipeline import make_pipeline
 import imblearn
+from imblearn.pipeline import make_pipeline as imblearn_make_pipeline
 model = make_pipeline(StandardScaler(), LogisticRegression())
-X_more, y_more = SMOTE(random_state=0).fit_resample(X, y)
-score = cross_val_score(model, X_more, y_more, scoring="f1").mean()
+score = cross_val_score(imblearn_make_pipeline(SMOTE(random_state=0), model), X, y, \
scoring="f1").mean()
""",
    "ML104 a fill of one column": f"""\
-df["gaps"] = df["gaps"].fillna(df["gaps"].median())
 X = df[["a", "gaps"]]
 y = df["label"]
 {SPLIT}
+gaps_median = X_train["gaps"].median()
+X_train["gaps"] = X_train["gaps"].fillna(gaps_median)
+X_test["gaps"] = X_test["gaps"].fillna(gaps_median)
{SCORE}""",
    "ML104 statistics with and without names": f"""{XY}\
-low = X.min()
-X = (X - low) / (X.max() - low)
 {SPLIT}
+low = X_train.min()
+train_max = X_train.max()
+X_train = (X_train - low) / (train_max - low)
+X_test = (X_test - low) / (train_max - low)
{SCORE}""",
    "ML104 a loop over columns": f"""\
 X, y = df[["a", "gaps"]].copy(), df["label"]
-for name in X.columns:
-    X[name] = X[name].fillna(X[name].mean())
 {SPLIT}
+for name in X_train.columns:
+    train_mean = X_train[name].mean()
+    X_train[name] = X_train[name].fillna(train_mean)
+    X_test[name] = X_test[name].fillna(train_mean)
{SCORE}""",
    "ML105 two steps share one pipeline": f"""\
 import sklearn
{PIPELINE}{XY}\
-X = StandardScaler().fit_transform(X)
-X = PCA(2).fit_transform(X)
-score = cross_val_score(LogisticRegression(), X, y).mean()
+score = cross_val_score(make_pipeline(StandardScaler(), PCA(2), LogisticRegression()), X, y).mean()
""",
    "ML105 a loop over folds": f"""{XY}\
-X = X.fillna(X.mean())
 for inside, outside in KFold(3, shuffle=True, random_state=0).split(X):
     X_train, X_test = X.iloc[inside], X.iloc[outside]
     y_train, y_test = y.iloc[inside], y.iloc[outside]
+    train_mean = X_train.mean()
+    X_train = X_train.fillna(train_mean)
+    X_test = X_test.fillna(train_mean)
    {SCORE}""",
    "ML102 a search, its parameters and its predictions": f"""\
 import sklearn
+from sklearn.pipeline import Pipeline
{XY} {SPLIT}
 best = SelectKBest(k=2)
-few_train = best.fit_transform(X_train, y_train)
-few_test = best.transform(X_test)
-grid = [{{'C': [0.1, 1]}}, dict(tol=[0.1])]
-search = GridSearchCV(LogisticRegression(), grid)
-search.fit(few_train, y_train)
-print(search.best_params_, search.cv_results_["param_C"])
-score = search.score(few_test, y_test)
+grid = [{{'model__C': [0.1, 1]}}, dict(model__tol=[0.1])]
+search = GridSearchCV(Pipeline([("selector", best), ("model", LogisticRegression())]), grid)
+search.fit(X_train, y_train)
+print(search.best_params_, search.cv_results_["param_model__C"])
+score = search.score(X_test, y_test)
""",
    "ML106 the same step": f"""{XY} {SPLIT}
 sc = StandardScaler()
 X_train = sc.fit_transform(X_train)
-X_test = sc.fit_transform(X_test)
+X_test = sc.transform(X_test)
{SCORE}""",
    "ML106 two anonymous steps": f"""{XY} {SPLIT}
-X_train = StandardScaler().fit_transform(X_train)
-X_test = StandardScaler().fit_transform(X_test)
+scaler = StandardScaler()
+X_train = scaler.fit_transform(X_train)
+X_test = scaler.transform(X_test)
{SCORE}""",
    "ML106 a second step": f"""{XY} {SPLIT}
 first = StandardScaler().fit(X_train)
-second = StandardScaler().fit(X_test)
+second = first
 X_train, X_test = first.transform(X_train), second.transform(X_test)
{SCORE}""",
    "ML106 one step for two columns": f"""{XY} {SPLIT}
 sc = StandardScaler()
 X_train[["a"]] = sc.fit_transform(X_train[["a"]])
+X_test[["a"]] = sc.transform(X_test[["a"]])
 X_train[["b"]] = sc.fit_transform(X_train[["b"]])
-X_test[["a"]] = sc.fit_transform(X_test[["a"]])
-X_test[["b"]] = sc.fit_transform(X_test[["b"]])
+X_test[["b"]] = sc.transform(X_test[["b"]])
{SCORE}""",
    "ML106 statistics are taken before the training rows change": f"""{XY} {SPLIT}
 spread = X_train.std()
-X_train = (X_train - X_train.mean()) / spread
-test_spread = X_test.std()
-X_test = (X_test - X_test.mean()) / test_spread
+train_mean = X_train.mean()
+X_train = (X_train - train_mean) / spread
+X_test = (X_test - train_mean) / spread
{SCORE}""",
    "ML106 imputation without a matching training statement": f"""{PARTS}\
 train["gaps"] = np.abs(train["gaps"])
 test["gaps"] = np.abs(test["gaps"])
 train["c"] = train["c"] * 2
-test.loc[test["gaps"].isna(), "gaps"] = test["gaps"].median()
+test.loc[test["gaps"].isna(), "gaps"] = train["gaps"].median()
{FILLED}""",
    "ML106 both parts are filled from the held-out rows": f"""{PARTS}\
 for name in ["gaps", "a"]:
-    train[name] = train[name].fillna(test[name].mean())
-    test[name] = test[name].fillna(test[name].mean())
+    train[name] = train[name].fillna(train[name].mean())
+    test[name] = test[name].fillna(train[name].mean())
{FILLED}""",
    "ML106 imputation by group, with an unseen group": f"""{PARTS}\
 train = train.drop_duplicates("town").sample(2, random_state=0)
-test["gaps"] = test.groupby("town")["gaps"].transform(lambda rows: rows.fillna(rows.median()))
+gaps_medians = train.groupby("town")["gaps"].median()
+test["gaps"] = test["gaps"].fillna(test["town"].map(gaps_medians)).fillna(train["gaps"].median())
{FILLED}""",
    "ML106 groups by two columns": f"""{PARTS}\
 by = ["town", "text"]
-test["gaps"] = test.gaps.fillna(test.groupby(by).gaps.transform("mean"))
+gaps_means = train.groupby(by)['gaps'].mean()
+test["gaps"] = test['gaps'].fillna(test[by].join(gaps_means, on=by)['gaps']).fillna(train['gaps'].mean())
{FILLED}""",
    "ML202 a split": f"""{SORT_BY_DATE}{XY}\
 X_train, X_test, y_train, y_test = train_test_split(
-    X, y, stratify=y, test_size=0.2, random_state=0,
+    X, y, test_size=0.2, shuffle=False,
 )
{SCORE}""",
    "ML202 folds, which then need a gap": f"""{HORIZON}\
-folds = KFold(4, shuffle=True)
+folds = TimeSeriesSplit(n_splits=4, gap=4)
 score = cross_val_score(Ridge(), df[["a", "b"]], df["later"], cv=folds).mean()
""",
    "ML203 a split": f"""{HORIZON}\
 X_train, X_test, y_train, y_test = train_test_split(df[["a", "b"]], df["later"], shuffle=False)
+X_train, y_train = X_train[:-4], y_train[:-4]
{FORECAST}""",
    "ML203 slices": f"""{HORIZON}\
 X, y, cut = df[["a", "b"]], df["later"], int(0.8 * len(df))
-X_train, X_test = X.iloc[:cut], X.iloc[cut:]
-y_train, y_test = y.iloc[:cut], y.iloc[cut:]
+X_train, X_test = X.iloc[:cut - 4], X.iloc[cut:]
+y_train, y_test = y.iloc[:cut - 4], y.iloc[cut:]
{FORECAST}""",
    "ML301 sorted by the label": """\
 df = df.sort_values("price")
-score = cross_val_score(Ridge(), df[["a"]], df["price"], cv=4).mean()
+score = cross_val_score(Ridge(), df[["a"]], df["price"], cv=KFold(n_splits=4, shuffle=True, random_state=0)).mean()
""",  # noqa: E501
    "ML301 sorted by time is never shuffled": f"""{SORT_BY_DATE}\
-score = cross_val_score(Ridge(), df[["a"]], df["price"], cv=KFold(4)).mean()
+score = cross_val_score(Ridge(), df[["a"]], df["price"], cv=TimeSeriesSplit(n_splits=4)).mean()
""",
    "ML305": f"""{XY}\
-X_test, X_train, y_test, y_train = train_test_split(X, y, random_state=0)
+{SPLIT}
{SCORE}""",
    "ML401 a list of columns": f"""\
-X = df[["a", "label", "b"]]
+X = df[["a", "b"]]
 y = df["label"]
 {SPLIT}
{SCORE}""",
    "ML401 a drop whose result is discarded": f"""\
 df = df[["a", "b", "label"]]
 y = df["label"]
-df.drop(columns="label")
-X = df.values
+X = df.drop(columns="label").values
 {SPLIT}
{SCORE}""",
}


@pytest.mark.parametrize("name", CASES)
def test_rewrite_matches_expected_code_and_runs(name: str) -> None:
    leaky, expected = extract_diff_side(CASES[name], "-"), extract_diff_side(CASES[name], "+")
    assert name[:5] in get_reported_rules(leaky)
    assert fix_program(leaky) == expected
    assert get_reported_rules(expected) == []
    execute_program(leaky)
    assert -1 < execute_program(expected)["score"] <= 1


NOISE = """\
random = np.random.default_rng(0)
X, y = random.normal(size=(200, 5000)), random.integers(2, size=200)
X = SelectKBest(k=30).fit_transform(X, y)
"""


@pytest.mark.parametrize(
    "evaluation",
    [
        SPLIT.replace("random_state", "test_size=0.5, random_state") + "\n" + SCORE[1:],
        "score = cross_val_score(LogisticRegression(), X, y).mean()\n",
        'score = GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}).fit(X, y).best_score_\n',
    ],
    ids=["split", "folds", "search"],
)
def test_fix_reduces_feature_selection_score_on_noise_to_chance(evaluation: str) -> None:
    leaky = PROGRAM_HEADER + NOISE + evaluation
    assert execute_program(leaky)["score"] > 0.75
    assert execute_program(fix_program(leaky))["score"] == pytest.approx(0.5, abs=0.1)


def test_fix_reduces_oversampling_score_on_noise_to_chance() -> None:
    leaky = f"""{PROGRAM_HEADER}\
from sklearn.ensemble import ExtraTreesClassifier
random = np.random.default_rng(0)
X, y = random.normal(size=(400, 20)), (random.random(400) < 0.2).astype(int)
X, y = SMOTE(random_state=0).fit_resample(X, y)
score = cross_val_score(ExtraTreesClassifier(20, random_state=0), X, y, scoring="roc_auc").mean()
"""
    assert execute_program(leaky)["score"] > 0.9
    assert execute_program(fix_program(leaky))["score"] == pytest.approx(0.5, abs=0.1)
