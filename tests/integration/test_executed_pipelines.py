"""Executes generated programs on numbered rows, and compares each step's input with the analysis."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import combinations, product
from random import Random
from textwrap import indent
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, ShuffleSplit, train_test_split
from sklearn.preprocessing import StandardScaler

import mllint
from mllint.analysis.driver import interpret_program
from mllint.domain.events import EventLog
from mllint.domain.relations import CONTAINS, DISJOINT, SAME, WITHIN, RowRelation, compare_row_sets
from mllint.domain.user_annotations import UserAnnotations
from mllint.project.import_resolution import Project
from mllint.project.program import Program
from mllint.sources.source import create_source_from_text

SIZE = 600
IMPORTS = """\
import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, ShuffleSplit, train_test_split
from sklearn.preprocessing import StandardScaler
"""
START = """\
df = pd.read_csv("table.csv")
COLUMNS = ["a", "b"]
"""
_values = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "a": np.arange(SIZE, dtype=float),  # the number by which a row is known
        "b": _values.random(SIZE),
        "size": _values.random(SIZE),
        "kind": _values.integers(3, size=SIZE),
        "target": _values.random(SIZE),
    }
)


class ObservedRows(NamedTuple):
    action: str
    line: int
    rows: set[int]


def execute_program(body: str) -> list[ObservedRows]:
    """Run a program with estimators that record their input rows. Line numbers include `IMPORTS`."""
    seen = []

    def record_rows(action: str, features: Any) -> None:
        frame = sys._getframe()
        while frame.f_code.co_filename != "<pipeline>":
            frame = frame.f_back
        line = frame.f_lineno + IMPORTS.count("\n")
        seen.append(ObservedRows(action, line, {int(number) for number in np.asarray(features)[:, 0]}))

    class Scaler(StandardScaler):
        def fit(self, X: Any, y: Any = None) -> Any:
            record_rows("scale", X)
            return super().fit(np.asarray(X))

        def transform(self, X: Any) -> Any:
            return np.column_stack([np.asarray(X)[:, 0], super().transform(np.asarray(X))[:, 1:]])

    class Model(Ridge):
        def fit(self, X: Any, y: Any) -> Any:
            record_rows("fit", X)
            return super().fit(np.asarray(X), np.asarray(y)) if len(X) else self

        def score(self, X: Any, y: Any) -> Any:
            record_rows("score", X)
            return super().score(np.asarray(X), np.asarray(y))

    names = {"np": np, "pd": pd, "Ridge": Model, "StandardScaler": Scaler}
    names |= {splitter.__name__: splitter for splitter in (KFold, ShuffleSplit, train_test_split)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pd, "read_csv", lambda path: TABLE.copy())
        exec(compile(body, "<pipeline>", "exec"), names)
    return seen


def get_event_log(body: str) -> EventLog:
    return interpret_program(
        Program(create_source_from_text(IMPORTS + body, "pipeline.py")), Project(), UserAnnotations()
    ).event_log


SPLITS = {
    "library": "train, test = train_test_split(df, random_state={seed})",
    "library unshuffled": "train, test = train_test_split(df, test_size=0.3, shuffle=False)",
    "library positions": "i, j = train_test_split(np.arange(len(df)), random_state={seed})\n"
    "train, test = df.iloc[i], df.iloc[j]",
    "one shuffle": "i, j = next(ShuffleSplit(1, random_state={seed}).split(df))\n"
    "train, test = df.iloc[i], df.iloc[j]",
    "slices": "n = int(len(df) * 0.8)\ntrain, test = df[:n], df[n:]",
    "slices from the end": "train, test = df.iloc[:-100], df.iloc[-100:]",
    "slices of a slice": "df = df[: int(len(df) * 0.8)]\nn = int(len(df) * 0.8)\n"
    "train, test = df[:n], df[n:]",
    "last rows of the rest": "df = df[:-100]\ntrain, test = df[:-100], df[-100:]",
    "head and tail": "train, test = df.head(len(df) - 100), df.tail(100)",
    "shuffled slices": "df = df.sample(frac=1, random_state={seed})\n"
    "train, test = df.iloc[:400], df.iloc[400:]",
    "permutation": "order = np.random.default_rng({seed}).permutation(len(df))\n"
    "train, test = df.iloc[order[:400]], df.iloc[order[400:]]",
    "random mask": "mask = np.random.default_rng({seed}).random(len(df)) < 0.8\n"
    "train, test = df[mask], df[~mask]",
    "threshold": 'train, test = df[df["size"] < 0.7], df[df["size"] >= 0.7]',
    "category": "train, test = df[df.kind != 2], df[df.kind == 2]",
    "sample and drop": "train = df.sample(frac=0.8, random_state={seed})\ntest = df.drop(train.index)",
    "sample and isin": "test = df.sample(100, random_state={seed})\ntrain = df[~df.index.isin(test.index)]",
    "folds": "for i, j in KFold(2, shuffle=True, random_state={seed}).split(df):\n"
    "    train, test = df.iloc[i], df.iloc[j]",
}
SCALED_ON = ["train", "df", "pd.concat([train, test])", "test", 'train[train["b"] > 0.1]']
# Ways to pass the rows: definitions, then an expression that evaluates to the rows.
DATA_PASSING_FORMS = [
    ("", "{rows}[COLUMNS]"),
    ("", "{rows}.copy()[COLUMNS].values"),
    ("", "np.asarray({rows}.reset_index(drop=True).loc[:, COLUMNS])"),
    ("def inputs(rows):\n    return rows[COLUMNS].to_numpy()", "inputs({rows})"),
    ('parts = {{"used": {rows}, "other": df}}', 'parts["used"][COLUMNS]'),
    ("if len(df) > 10:\n    used = {rows}\nelse:\n    used = {rows}.dropna()", "used[COLUMNS]"),
    ("USE_ALL = False\nused = df if USE_ALL else {rows}", "used[COLUMNS]"),
]


def generate_pipeline(split: str, scaled_on: str, trained_on: str, random: Random) -> str:
    definitions, features = (part.format(rows=scaled_on) for part in random.choice(DATA_PASSING_FORMS))
    steps = f"""\
{definitions}
scaler = StandardScaler().fit({features})
model = Ridge().fit(scaler.transform({trained_on}[COLUMNS]), {trained_on}["target"])
result = model.score(scaler.transform(test[COLUMNS]), test["target"])
"""
    code = SPLITS[split].format(seed=random.randrange(100)) + "\n"
    code += indent(steps, "    ") if split == "folds" else steps
    if random.random() < 0.3:
        code = f"def run(df):\n{indent(code, '    ')}run(df)\n"
    return START + code


def compute_expected_findings(seen: list[ObservedRows], in_folds: bool) -> list[tuple[int, str]]:
    scaler, model, scored = seen[:3]
    expected_findings = []
    if scaler.rows <= scored.rows:
        expected_findings.append((scaler.line, "ML106"))
    elif scaler.rows & scored.rows:
        expected_findings.append((scaler.line, "ML105" if in_folds else "ML101"))
    if model.rows & scored.rows:
        expected_findings.append((model.line, "ML303"))
    return expected_findings


@pytest.mark.parametrize("split", SPLITS)
def test_findings_match_rows_observed_at_run_time(split: str) -> None:
    random, rules = Random(split), set()
    for scaled_on, trained_on in [*product(SCALED_ON, ["train"]), ("train", "df")]:
        body = generate_pipeline(split, scaled_on, trained_on, random)
        expected_findings = compute_expected_findings(execute_program(body), in_folds=split == "folds")
        found = mllint.lint_source(IMPORTS + body).findings
        assert [(finding.location.line, finding.rule) for finding in found] == expected_findings, body
        rules |= {rule for _, rule in expected_findings}
    assert len(rules) == 3


FILTERS = [
    "{new} = {old}[{old}.kind == {kind}]",
    "{new} = {old}[{old}.kind != {kind}]",
    '{new} = {old}[{old}["size"] < {share}]',
    '{new} = {old}[~({old}["size"] < {share})]',
    '{new} = {old}[({old}["size"] > {share}) & ({old}.kind == {kind})]',
    '{new} = {old}[({old}["size"] > {share}) | ({old}.kind == {kind})]',
    "{new} = {old}.copy()",
    "{new} = pd.concat([{old}, {other}])",
]
DRAWS = [
    "{new} = train_test_split({old}, random_state={kind})[{side}]",
    "{new} = train_test_split({old}, test_size={share}, random_state=0)[{side}]",
    "{new} = {old}.sample(frac={share}, random_state={kind})",
    "{new} = {old}.sample(frac=1, random_state={kind})",
    "{new} = df.drop({old}.index)",
    '{new} = {old}.sort_values("b")',
]
SLICES = [
    "{new} = {old}.iloc[:{count}]",
    "{new} = {old}.iloc[{count}:]",
    "{new} = {old}.iloc[-{count}:]",
    "{new} = {old}.iloc[:-{count}]",
    "{new} = {old}.iloc[: len({old}) // 2]",
    "{new} = {old}.iloc[len({old}) // 2 :]",
]
TRUE_OF: dict[RowRelation, Callable[[set[int], set[int]], bool]] = {
    SAME: set.__eq__,
    CONTAINS: set.__ge__,
    WITHIN: set.__le__,
    DISJOINT: set.isdisjoint,
}


def generate_derivations(operations: list[str], random: Random) -> str:
    """Frames derived from one another, and a model fitted on each."""
    names, lines = ["df"], []
    for number in range(7):
        line = random.choice(operations).format(
            new=f"v{number}",
            old=random.choice(names),
            other=random.choice(names),
            kind=random.randrange(2),
            side=random.randrange(2),
            share=random.choice([0.4, 0.6]),
            count=random.choice([50, 200]),
        )
        lines.append(line)
        names.append(f"v{number}")
    lines += [f'Ridge().fit({name}[COLUMNS], {name}["target"])' for name in names]
    return START + "\n".join(lines) + "\n"


def generate_runnable_program(operations: list[str], count: int) -> Iterator[tuple[str, list[ObservedRows]]]:
    for seed in range(count):
        body = generate_derivations(operations, Random(seed))
        try:
            seen = execute_program(body)
        except ValueError:  # no rows were left to split
            continue
        yield body, seen


@pytest.mark.parametrize(
    "operations",
    [FILTERS, DRAWS, SLICES, FILTERS + DRAWS + SLICES],
    ids=["filters", "draws", "slices", "mixed"],
)
def test_row_set_relations_match_run_time_rows(operations: list[str]) -> None:
    recorded_rows: Counter[RowRelation] = Counter()
    false = []
    for body, seen in generate_runnable_program(operations, 30):
        fits = [
            (name, fit.features.rows, actual_rows.rows)
            for name, fit, actual_rows in zip(
                ["df", *map("v{}".format, range(7))], get_event_log(body).fits, seen, strict=True
            )
            if fit.features.rows.is_exact and actual_rows.rows
        ]
        for (name, rows, actual_rows), (other, other_rows, other_actual_rows) in combinations(fits, 2):
            relation = compare_row_sets(rows, other_rows)
            recorded_rows[relation] += 1
            if relation in TRUE_OF and not TRUE_OF[relation](actual_rows, other_actual_rows):
                false.append(f"{name} {relation.name} {other} in\n{body.partition('Ridge')[0]}")
    assert not false, f"{len(false)} false claims, such as {false[0]}"
    assert recorded_rows[CONTAINS] > 50
    assert recorded_rows[DISJOINT] > 5
