"""Fuzzes the fixer: `python -m tests.fuzz.fix_fuzzer SECONDS [SEED]`.

Leaky programs are assembled from fragments and executed before and after the fix. Inputs from the linter's
fuzzer are fixed but not executed.
"""

import os
import sys
import time
import traceback
from collections import Counter
from random import Random
from typing import Any

import numpy as np
import pandas as pd

from mllint.api import lint_source
from mllint.fixes import encode_fixed_file, fix_source
from mllint.fixes.rewrites.registry import REWRITES
from mllint.sources.source import create_source_from_bytes
from tests.fuzz.linter_fuzzer import INPUT_GENERATORS, FuzzInput
from tests.support.fix_execution import (
    PATH,
    PROGRAM_HEADER,
    execute_program,
    find_undefined_names,
    get_reported_rules,
)

TABLE_STATEMENTS = (
    'df["gaps"] = df["gaps"].fillna(df["gaps"].median())',
    'm = df["a"].mean()\ndf["a"] = df["a"] - m',
    'df[["a", "b"]] = MinMaxScaler().fit_transform(df[["a", "b"]])',
    'sc.fit(df[["c"]])\ndf[["c"]] = sc.transform(df[["c"]])',
    'for c in ["a", "gaps"]:\n    df[c] = df[c].fillna(df[c].mean())',
    'df["b"] = df["b"] * df["a"]',
    'df["c"] = df["c"].abs()',
    'df = df[df["c"] > 2]',
    "print(df.shape)",
    'df = df.sort_values("price")',
    'df = df.join(pd.get_dummies(df["town"]).iloc[:, :0])',
)
HELPERS = (
    "def peek():\n    return X[:1, 0]",
    "peek_at_step = lambda: sc.n_features_in_",
    "def twice(rows):\n    return rows * 2",
)
FEATURES = ('df[["a", "b", "c"]]', 'df[["a", "b", "c"]].values', 'df[["a", "b", "c", "gaps"]].fillna(5)')
FEATURE_STATEMENTS = (
    "X = StandardScaler().fit_transform(X)",
    "X = sc.fit_transform(X)  # scale",
    "sc.fit(X)\nX = sc.transform(X)",
    "sc = MinMaxScaler().fit(X)\nZ = sc.transform(X)\nX = Z",
    "Z = sc.fit_transform(X)\nX = pd.DataFrame(Z, columns=X.columns)",
    "X = pd.DataFrame(\n    sc.fit_transform(X),\n    index=X.index,\n)",
    "X = PCA(2).fit(X).transform(X)",
    "X = SelectKBest(k=2).fit_transform(X, y)",
    "X = scale(X)",
    "X = (X - X.mean(axis=0)) / X.std(axis=0)",
    "m = X.max(axis=0)\nX = X / m",
    "X = X.copy()\nX[:, :2] = sc.fit_transform(X[:, :2])",
    "X, y = SMOTE(random_state=0).fit_resample(X, y)",
    "X = np.asarray(X)",
    "X = X * 2",
    "X, y = X[:150], y[:150]",
    "y = 1 - y",
    "X, y = X[::-1], y[::-1]",
    "X = pd.DataFrame(X)",
    "sc = StandardScaler()",
    "print(X[:2], sc.n_features_in_)",
    "print(X.shape, y.value_counts())",
    "kept = X",
    "if len(y) > 3:\n    X = X + 1",
    "print(peek())",
    "seen = peek_at_step()",
    "X = twice(X)",
    "print(X[:, 0])",
)
SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)"
FIT = "score = LogisticRegression().fit(X_train, y_train).score(X_test, y_test)"
REFIT = "X_train = sc.fit_transform(X_train)\nX_test = sc.fit_transform(X_test)"
EVALUATIONS = (
    *[f"{SPLIT}\n{FIT}"] * 4,
    f"{SPLIT}\n{REFIT}\n{FIT}",
    "for i, j in KFold(2, shuffle=True, random_state=0).split(X):\n    X_train, X_test = X[i], X[j]\n"
    f"    y_train, y_test = y.iloc[i], y.iloc[j]\n    {FIT}",
    f"X, X_val, y, y_val = train_test_split(X, y, random_state=0)\n{SPLIT}\n{FIT}\n"
    "assert type(X_val) is type(X_test) and X_val.shape[1] == X_test.shape[1]",
    "for i, j in ShuffleSplit(n_splits=1, random_state=0).split(X):\n    X_train, X_test = X[i], X[j]\n"
    f"    y_train, y_test = y.iloc[i], y.iloc[j]\n{FIT}",
    f"{SPLIT}\n{FIT}".replace("X_train", "X"),
    f"{SPLIT.replace('=0', '=1')}\n{FIT}\n{SPLIT}\n{FIT}",
    f"{SPLIT.replace('=0', '=0, stratify=y')}\n{FIT}",
    f"n = int(len(X) * 0.7)\nX_train, X_test = X[:n], X[n:]\ny_train, y_test = y[:n], y[n:]\n{FIT}",
    "score = cross_val_score(LogisticRegression(), X, y, cv=2).mean()",
    'search = GridSearchCV(LogisticRegression(), {"C": [1]}, cv=2).fit(X, y)\nsearch.best_params_["C"]',
)
TRAILING_STATEMENTS = (
    "print(X[:, 0])",
    "print(X.columns)",
    "print(sc.n_features_in_)",
    "print(m)",
    "peek()",
    "print(Z)",
)


def generate_leaky_program(random: Random) -> FuzzInput:
    fragments = [
        "sc = StandardScaler()",
        *random.sample(HELPERS, random.randint(0, 3)),
        *random.sample(TABLE_STATEMENTS, random.choice([0, 0, 1, 2, 3])),
        f"X = {random.choice(FEATURES)}",
        'y = df["label"]',
        *random.choices(FEATURE_STATEMENTS, k=random.randint(0, 4)),
        random.choice(EVALUATIONS),
        *random.sample(TRAILING_STATEMENTS, random.choice([0, 0, 1])),
    ]
    body = "\n".join(fragments) + "\n"
    if random.random() < 0.3:
        indented_body = "".join(f"    {line}\n" for line in body.splitlines())
        body = f"def main(df):\n{indented_body}main(df)\n"
    return FuzzInput("program.py", (PROGRAM_HEADER + body).encode())


def fix_and_verify(fuzz_input: FuzzInput) -> bytes | None:
    """Return the fixed content of `fuzz_input`, or None if it has no fix.

    Asserts that the fix removes findings, adds no finding or undefined name, and is idempotent.
    """
    path = os.path.join(os.path.dirname(PATH), fuzz_input.name)
    source = create_source_from_bytes(fuzz_input.content, path)
    fix = fix_source(source, REWRITES.keys())
    if fix is None:
        return None
    content = encode_fixed_file(fix)
    result = create_source_from_bytes(content, path)
    before, after = (
        Counter(f.rule for f in lint_source(c, path).findings) for c in (fuzz_input.content, content)
    )
    assert after < before
    assert find_undefined_names(result) <= find_undefined_names(source)
    assert fix_source(result, REWRITES.keys()) is None
    return content


def compare_executions(original_program: str, fixed_program: str) -> bool:
    """Assert that `fixed_program` preserves behaviour. Return False if `original_program` raises."""
    try:
        before = execute_program(original_program)
    except Exception:
        return False
    after = execute_program(fixed_program)
    for name in {"X_train", "X_test"} & before.keys():
        old, new = before[name], after[name]
        assert (type(old), old.shape[1]) == (type(new), new.shape[1])
        assert list(getattr(old, "columns", ())) == list(getattr(new, "columns", ()))
    if "X_train" in before and _are_labels_aligned(before):
        assert _are_labels_aligned(after)
    if "X_train" in after and "[df[" not in fixed_program and not get_reported_rules(fixed_program):
        _assert_training_set_is_independent_of_test_set(fixed_program, after)
    return True


def _are_labels_aligned(variables: dict[str, Any]) -> bool:
    rows, labels = variables["X_test"], variables["y_test"]
    return not isinstance(rows, pd.DataFrame) or rows.index.equals(labels.index)


def _assert_training_set_is_independent_of_test_set(program: str, variables: dict[str, Any]) -> None:
    table = execute_program(PROGRAM_HEADER)["df"]
    table.loc[variables["y_test"].index, ["a", "b", "c", "gaps"]] += 10
    assert np.allclose(execute_program(program, table.to_csv(index=False))["X_train"], variables["X_train"])


def run_seed(seed: str) -> Counter[str]:
    """Check the fixer on the inputs of `seed`, and return the counts of generated, fixed and run inputs."""
    random = Random(seed)
    program = generate_leaky_program(random)
    fixed_program = fix_and_verify(program)
    was_run = fixed_program is not None and compare_executions(
        program.content.decode(), fixed_program.decode()
    )
    other_fixed = fix_and_verify(random.choice(INPUT_GENERATORS)(random))
    return Counter(inputs=2, fixed=(fixed_program is not None) + (other_fixed is not None), run=was_run)


def main(seconds: float, seed: str) -> int:
    os.environ["MLLINT_RAISE"] = "1"
    counts: Counter[str] = Counter()
    deadline, iteration = time.monotonic() + seconds, 0
    while time.monotonic() < deadline:
        iteration += 1
        try:
            counts += run_seed(f"{seed}-{iteration}")
        except Exception:
            counts["failures"] += 1
            print(f"=== seed {seed}-{iteration}\n{traceback.format_exc(-3)}")
    print(dict(counts))
    return bool(counts["failures"])


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit("usage: python -m tests.fuzz.fix_fuzzer SECONDS [SEED]")
    sys.exit(main(float(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else "0"))
