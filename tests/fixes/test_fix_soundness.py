"""Each case is a leaky program in which a rewrite would crash, change a result or leave the leak.

A case is a diff. With its `+` lines, the program must stay unchanged. With its `-` lines, which lack the
hazard, it must be fixed and run.
"""

import pytest

from tests.support.fix_execution import execute_program, extract_diff_side, fix_program, get_reported_rules

XY = ' X, y = df[["a", "b", "c"]], df["label"]\n'
SPLIT = " X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)\n"
FIT = " model = Ridge().fit(X_train, y_train)\n score = model.score(X_test, y_test)\n"
END = SPLIT + FIT
SORT = ' df = df.sort_values("date")\n'
LAG = ' df["c"] = df["price"].shift(1).fillna(0)\n'
HORIZON = SORT + ' df["later"] = df["price"].shift(-5)\n df = df.dropna(subset="later")\n'
GAP = HORIZON + XY.replace("label", "later") + END.replace("random_state=0", "shuffle=False")
FOLDS = """\
 results = []
 for train, test in KFold(3, shuffle=True, random_state=0).split(X):
     model = Ridge().fit(X.iloc[train], y.iloc[train])
     predicted = model.predict(X.iloc[test])
     results.append(model.score(X.iloc[test], y.iloc[test]))
"""
SAMPLE = XY + " X, y = SMOTE(random_state=0).fit_resample(X, y)\n"
FRAME = (
    ' df = df[df["b"] > 4]\n X, y = df[["a", "b"]], df["label"].values\n'
    " X = pd.DataFrame(StandardScaler().fit_transform(X), columns=X.columns)\n"
)
LABEL = ' data = df[["a", "b", "label"]]\n y = data["label"]\n X = data.copy()\n'
TEXT = ' words = TfidfVectorizer()\n X = words.fit_transform(df["text"]).toarray()\n y = df["label"]\n'
FILL = (
    ' data["gaps"] = data["gaps"].fillna(data["gaps"].mean())\n X = data[["a", "gaps"]]\n y = data["label"]\n'
)
STANDARDIZE = XY + " Z = (X - X.mean()) / X.std()\n" + END.replace("(X, y,", "(Z, y,")
SCALE = XY + " X = StandardScaler().fit_transform(X)\n"
PARTS = " train, test = train_test_split(df, random_state=0)\n"
USE = ' score = Ridge().fit(train[["a"]], train["price"]).score(test[["a"]], test["price"])\n'
SEARCH = SCALE + ' search = GridSearchCV(Ridge(), {"alpha": [1, 2]}).fit(X, y)\n'
ENCODERS = """\
 from sklearn.compose import ColumnTransformer
 from sklearn.preprocessing import OneHotEncoder as Encoder
 X, y = df[["a", "town"]], df["label"]
"""
SWAPPED = XY + " X_train, y_train, X_test, y_test = train_test_split(X, y, random_state=0)\n"
SELECT = XY + " selector = SelectKBest(k=2)\n X = selector.fit_transform(X, y)\n" + END
REDUCE = " y = np.arange(len(X))\n X = PCA(4).fit_transform(X)\n" + END
CASES = {
    "ML102 literal labels for selected columns": f'{SELECT}+pd.DataFrame(X_train, columns=["a", "c"])\n',
    "ML102 literal names for coefficients": f'{SELECT}+dict(zip(["a", "c"], model.coef_))\n',
    "ML102 a selected column by name": (
        f"{SELECT} table = pd.DataFrame(X_test, columns=selector.get_feature_names_out())\n"
        '+print(table["a"])\n'
    ),
    "ML102 new rows with the old selection": f'{SELECT}+model.predict(df[["a", "c"]].values)\n',
    "ML202 lags without a sort": f"-{SORT[1:]}{LAG}{XY}{END}",
    "ML202 a conditional sort": f"-{SORT[1:]}+if len(df) > 500:\n+   {SORT}{LAG}{XY}{END}",
    "ML203 a horizon without a sort": f"-{GAP[1:]}",
    "ML101 few generated rows": (
        f"-count = 50\n+count = 5\n X = np.random.default_rng(0).normal(size=(count, 6))\n{REDUCE}"
    ),
    "ML101 few literal rows": (
        '-X = df[["a", "b", "c", "price"]]\n'
        f"+X = np.array([[1, 2, 3, 4], [2, 1, 0, 3], [5, 5, 1, 2], [0, 3, 3, 9], [7, 1, 2, 2]])\n{REDUCE}"
    ),
    "ML101 a truncated table": f' X = df[["a", "b", "c", "price"]]\n+X = X.head(5)\n{REDUCE}',
    "ML101 code inlined from a cell magic": (
        f"{SCALE}{END} from unittest.mock import Mock as get_ipython\n"
        '+get_ipython().run_cell_magic("time", "", "print(score)")\n'
    ),
    "ML202 time is the second sort key": (
        f'-{SORT[1:]}+df = df.sort_values(by=["town", "date"])\n{LAG}{XY}{END}'
    ),
    "ML202 lags by group": f'{SORT}+df["b"] = df.groupby("town")["a"].shift(1).fillna(0)\n{XY}{END}',
    "ML202 series concatenated in a comprehension": (
        f'{SORT}+df = pd.concat([df[df["town"] == name] for name in ("north", "east")])\n{LAG}{XY}{END}'
    ),
    "ML202 arrays stacked": f"{SORT}{XY}+X, y = np.vstack([X, X * 2]), np.tile(y, 2)\n{END}",
    "ML202 windows appended for each series": f"""{SORT}\
 X, y = [], []
-series = df["a"].values
-if True:
+for series in (df["a"].values, df["b"].values):
     for index in range(3, len(series)):
         X.append(series[index - 3 : index])
         y.append(series[index])
 X, y = np.array(X), np.array(y)
{END}""",
    "ML202 the caller sorts by value": f"""\
 def evaluate(df):
    {XY}    {SPLIT}     return Ridge().fit(X_train, y_train).score(X_test, y_test)
{SORT}{LAG}-evaluate(df)
+evaluate(df.nlargest(150, "a"))
""",
    "ML202 a method sorts an attribute": f"""\
 class Experiment:
     def load(self):
         self.df = df.sort_values("date")
+        self.df = self.df.sort_values("a")
     def evaluate(self):
        {XY.replace("df", "self.df")}\
        {SPLIT}         return Ridge().fit(X_train, y_train).score(X_test, y_test)
 experiment = Experiment()
 experiment.load()
 experiment.evaluate()
""",
    "ML202 sorted in place": f'{SORT}{LAG}+df.sort_values("town", inplace=True)\n{XY}{END}',
    "ML202 an unsorted time index": f' df = df.set_index("date")\n-df = df.sort_index()\n{XY}{END}',
    "ML202 out-of-fold list": f"{SORT}{XY} values = []\n{FOLDS}+    values += list(predicted)\n",
    "ML202 out-of-fold array": (
        f"{SORT}{XY} values = np.array([])\n{FOLDS}+    values = np.append(values, predicted)\n"
    ),
    "ML202 out-of-fold dictionary": (
        f"{SORT}{XY} values = {{}}\n{FOLDS}+    values[len(results)] = predicted\n"
    ),
    "ML202 out-of-fold values stored by a function": (
        f"{SORT}{XY} values = []\n def record(items):\n"
        f"     values.extend(items)\n{FOLDS}+    record(predicted)\n"
    ),
    "ML301 out-of-fold list in row order": (
        f' df = df.sort_values("price")\n{XY.replace("label", "price")} values = []\n'
        f"{FOLDS.replace(', shuffle=True, random_state=0', '')}+    values.append(predicted)\n"
    ),
    "ML301 a splitter that is made before the rows are concatenated": (
        f" folds = KFold(3)\n{SORT}+df = pd.concat([df, df])\n{LAG}{XY}"
        ' GridSearchCV(Ridge(), {"alpha": [1]}, cv=folds).fit(X, y)\n'
    ),
    "ML202 reversed in the arguments": (
        f"{SORT}{XY}-{SPLIT[1:]}+{SPLIT[1:].replace('(X, y', '(X[::-1], y[::-1]')}{FIT}"
    ),
    "ML202 an encoder that is fitted after the split": (
        f" from sklearn.preprocessing import OneHotEncoder\n{SORT}{XY}{END}"
        '-encoder = OneHotEncoder(handle_unknown="ignore")\n+encoder = OneHotEncoder()\n'
        ' encoder.fit(X_train[["a"]] > 5)\n'
    ),
    "ML203 panel sorted by date": GAP.replace(
        ' df["later"] = df["price"].shift(-5)\n',
        '-df["later"] = df["price"].shift(-5)\n+df["later"] = df.groupby("town")["price"].shift(-5)\n',
    ),
    "ML203 offset from the shape": (
        f'{GAP} print(len(X_train))\n+n = y_train.shape[0]\n+dates = df["date"][n:]\n'
    ),
    "ML203 offset in a function": (
        f"{GAP} def get_dates(rows):\n     return df.iloc[len(rows) :]\n+get_dates(X_train)\n"
    ),
    "ML203 sample weights": f"{GAP}+Ridge().fit(X_train, y_train, sample_weight=np.linspace(0, 1, 116))\n"
    "-Ridge().fit(X_train, y_train, sample_weight=np.linspace(0, 1, len(y_train)))\n",
    "ML203 fitted values stored with all rows": (
        f'{GAP}+df["fitted"] = np.concatenate([model.predict(X_train), model.predict(X_test)])\n'
    ),
    "ML203 slices with dates of the old length": f"""{HORIZON}\
 X, y, cut = df[["a", "b"]], df["later"], int(0.8 * len(df))
 X_train, X_test = X.iloc[:cut], X.iloc[cut:]
 y_train, y_test = y.iloc[:cut], y.iloc[cut:]
{FIT}+fitted = pd.Series(model.predict(X_train), index=df["date"].head(cut))
""",
    "ML103 a row count in a variable": (
        f"{SAMPLE}-size = 0.3\n+size = 170\n{END.replace('random_state', 'test_size=size, random_state')}"
    ),
    "ML103 weights of the old length": f"{SAMPLE}{END}+Ridge().fit(X_train, y_train, np.ones(157))\n",
    "ML103 a count for the splitter": f"""{SAMPLE}\
-splitter = ShuffleSplit(2, train_size=0.8, random_state=0)
+splitter = ShuffleSplit(2, train_size=170, random_state=0)
 for train, test in splitter.split(X):
     X_train, X_test = X.iloc[train], X.iloc[test]
     y_train, y_test = y.iloc[train], y.iloc[test]
     score = Ridge().fit(X_train, y_train).score(X_test, y_test)
""",
    "ML101 more components than training rows": f"""\
 X, y = np.random.default_rng(0).normal(size=(40, 50)), np.arange(40)
-count = 3
+count = 35
 pca = PCA(count)
 X = pca.fit_transform(X)
{END}""",
    "ML101 a fixed vocabulary size": f"{TEXT}{END}+weights = np.zeros(5)\n+X_test @ weights\n",
    "ML101 a column of the vocabulary": f"{TEXT}{END}+print(X_test[:, 4])\n",
    "ML101 a fixed input width": (
        f"{TEXT}{END} layer = dict(input_dim=X_train.shape[1])\n+dict(input_dim=5)\n"
    ),
    "ML401 names of the old columns": f"{LABEL}{END}+names = list(data)\n+dict(zip(names, model.coef_))\n",
    "ML401 a row with the old columns": f"{LABEL}{END}+model.predict(data.head())\n",
    "ML401 a fixed component count": f"{LABEL}{END}+PCA(3).fit(X_train)\n",
    "ML401 a loop over the old columns": (
        f"{LABEL}{END}+for index, name in enumerate(data.columns):\n+    print(name, model.coef_[index])\n"
    ),
    "ML104 a list holds the table": f" data = df.copy()\n+tables = [data]\n{FILL}{END}",
    "ML104 an attribute holds the table": (
        f" from types import SimpleNamespace\n data = df.copy()\n"
        f"+state = SimpleNamespace(table=data)\n{FILL}{END}"
    ),
    "ML104 a function returns a shared table": (
        f" def load():\n-    return df.copy()\n+    return df\n data = load()\n{FILL}{END}"
    ),
    "ML104 a chained assignment": f"-data = df.copy()\n+data = backup = df.copy()\n{FILL}{END}",
    "ML104 a parameter that is rebound later": f"""\
 def evaluate(data):
-    data = data.copy()
{"".join(f"    {line}" for line in (FILL + END).splitlines(keepends=True))}\
     data = None
 evaluate(df)
""",
    "ML104 recomputed from the source table": (
        f'{STANDARDIZE} print(X.mean())\n+center = df[["a", "b", "c"]].mean()\n'
    ),
    "ML104 recomputed in a function": (
        f"{STANDARDIZE}+def standardize(rows, reference):\n+    return rows - np.mean(reference, axis=0)\n"
        "+standardize(X.head(), X)\n"
    ),
    "ML101 a second scaler for new rows": (
        f'{SCALE}{END}+serving = StandardScaler().fit(df[["a", "b", "c"]])\n'
    ),
    "ML101 all rows reach a learning curve": (
        f" from sklearn.model_selection import learning_curve\n{SCALE}{END}-model.predict(X)\n"
        "+learning_curve(Ridge(), X, y)\n"
    ),
    "ML106 a statistic in other units": f"""{PARTS}\
+train["a"] = train["a"] * 100
 train["a"] = train["a"] - train["a"].mean()
 test["a"] = test["a"] - test["a"].mean()
+test["a"] = test["a"] * 100
{USE}""",
    "ML106 a scaler in other units": f"""{PARTS}\
+train["a"] *= 100
 scaler = StandardScaler()
 train[["a"]] = scaler.fit_transform(train[["a"]])
 test[["a"]] = scaler.fit_transform(test[["a"]])
{USE}""",
    "ML106 the column list changes": f"""{PARTS}\
 scaler, names = StandardScaler(), ["a", "b"]
 X_train = train[names].values
+names.reverse()
 X_test = test[names].values
 X_train = scaler.fit_transform(X_train)
 X_test = scaler.fit_transform(X_test)
 score = Ridge().fit(X_train, train["price"]).score(X_test, test["price"])
""",
    "ML106 a group that the training rows lack": f"""{PARTS}\
-value = test["gaps"].mean()
-test["gaps"] = test["gaps"].fillna(value)
+means = test.groupby("town")["gaps"].mean()
+test["gaps"] = test["gaps"].fillna(means["east"])
 Ridge().fit(train[["gaps"]].fillna(5), train["price"]).score(test[["gaps"]], test["price"])
""",
    "ML105 an encoder under another name": f"""{ENCODERS}\
 steps = [("scale", StandardScaler(), ["a"])]
-steps = [*steps, ("encode", Encoder(handle_unknown="ignore"), ["town"])]
+steps.append(("encode", Encoder(), ["town"]))
 X = ColumnTransformer(steps).fit_transform(X)
 cross_val_score(Ridge(), X, y)
""",
    "ML105 a parameter in a format field": (
        f'{SEARCH}-print("{{}}".format(search.best_params_))\n'
        f'+print("{{0[alpha]}}".format(search.best_params_))\n'
    ),
    "ML105 a parameter in a template variable": (
        f'{SEARCH}-template = "%s"\n+template = "%(alpha)s"\n print(template % search.best_params_)\n'
    ),
    "ML105 a callable scorer": (
        f'{SCALE}-scorer = "r2"\n+scorer = lambda model, X, y: model.coef_[0]\n'
        " cross_val_score(Ridge(), X, y, scoring=scorer)\n"
    ),
    "ML105 a callable refit": (
        f'{SCALE}-pick = True\n+pick = lambda results: results["param_alpha"].argmax()\n'
        ' GridSearchCV(Ridge(), {"alpha": [1, 2]}, refit=pick).fit(X, y)\n'
    ),
    "ML202 `sort_index` undoes the sort": f"{SORT}{LAG}+df = df.sort_index()\n{XY}{END}",
    "ML202 windows of two series from one function": f"""{SORT}\
 def make_windows(series):
     return [series[index - 3 : index] for index in range(3, len(series))]
-windows = np.array(make_windows(df["a"].values))
+windows = np.array(make_windows(df["a"].values) + make_windows(df["b"].values))
 X, y = windows[:, :2], windows[:, 2]
{END}""",
    "ML202 out-of-fold list by unpacking": (
        f"{SORT}{XY} values = []\n{FOLDS}+    values = [*values, *predicted]\n"
    ),
    "ML203 an augmented assignment": f"{GAP}+total = np.zeros(116)\n+total += model.predict(X_train)\n",
    "ML203 a new column of the old length": f'{GAP}+X_train["weight"] = np.arange(116)\n',
    "ML203 the last training row as a boundary": f"{GAP}+df.loc[df.index > X_train.index.max()]\n",
    "ML104 a bound method holds the table": f" data = df.copy()\n+count = data.count\n{FILL}{END}+count()\n",
    "ML104 a view of the array": (
        f' X, y = df[["a", "b"]].to_numpy(copy=True), df["label"]\n+row = X[0]\n X -= X.mean(axis=0)\n{END}'
    ),
    "ML104 recomputed from the file": (
        f'{STANDARDIZE}+FILE.seek(0)\n+center = pd.read_csv(FILE)["a"].mean()\n'
    ),
    "ML401 a coefficient by position": f"{LABEL}{END}+print(model.coef_[2])\n",
    "ML305 labels read as a table": f"{SWAPPED}+print(y_train.shape[1])\n",
    "ML305 swapped back": (
        f"{SWAPPED}+y_train, X_test = X_test, y_train\n"
        " score = Ridge().fit(X_train, y_train).score(X_test, y_test)\n"
    ),
    "ML305 compensated in a function": (
        f"{SWAPPED} def train(rows, labels):\n     return Ridge().fit(X=rows, y=labels)\n"
        "-train(X_train, y_train)\n+train(X_train, X_test)\n"
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_hazard_prevents_fix(name: str) -> None:
    program = extract_diff_side(CASES[name], "+")
    assert name[:5] in get_reported_rules(program)
    execute_program(program)
    assert fix_program(program) == program


@pytest.mark.parametrize("name", CASES)
def test_program_without_hazard_is_fixed(name: str) -> None:
    program = extract_diff_side(CASES[name], "-")
    assert name[:5] in get_reported_rules(program)
    result = fix_program(program)
    assert name[:5] not in get_reported_rules(result)
    execute_program(result)


@pytest.mark.parametrize(
    "assertion",
    [
        "assert (y[X_test.index] == y_test).all()",
        'X_test["label"] = pd.Series(y)\nassert (X_test["label"] == y_test).all()',
        "def get_rows(part):\n    return df.iloc[part.index]\n"
        "assert (get_rows(X_test).label == y_test).all()",
    ],
)
def test_fix_preserves_index_that_later_code_reads(assertion: str) -> None:
    result = fix_program(f"{extract_diff_side(FRAME + END, '+')}{assertion}\n")
    assert get_reported_rules(result) == []
    execute_program(result)
