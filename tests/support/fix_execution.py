"""Helpers that fix test programs and execute them with the real libraries."""

import ast
import contextlib
import io
import warnings
from typing import Any

import numpy as np
import pandas as pd
from pyflakes import checker, messages

from mllint.api import lint_source
from mllint.fixes import fix_source
from mllint.fixes.rewrites.registry import REWRITES
from mllint.sources.source import Source, create_source_from_text

PATH = "/nowhere/program.py"
PROGRAM_HEADER = """\
import numpy as np
import pandas as pd
from imblearn.over_sampling import SMOTE
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.manifold import TSNE
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.model_selection import cross_val_predict, cross_val_score, train_test_split
from sklearn.preprocessing import LabelEncoder, MinMaxScaler, StandardScaler, scale
df = pd.read_csv(FILE)
"""


def _generate_csv() -> str:
    """Return CSV text in which `label` depends on `a`, `gaps` has missing values and `date` is unsorted."""

    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(5, 2, (160, 4)), columns=["a", "b", "c", "gaps"])
    table.loc[::7, "gaps"] = np.nan
    table["label"] = (table["a"] + random.normal(0, 1, 160) > 6).astype(int)
    table["price"] = 3 * table["a"] + random.normal(0, 1, 160)
    table["town"] = random.choice(["north", "south", "east"], 160)
    table["text"] = table["town"] + " " + table["label"].map({0: "calm", 1: "storm"})
    table["date"] = random.permutation(pd.date_range("2020-01-01", periods=160))
    return table.to_csv(index=False)


TABLE = _generate_csv()


def execute_program(program: str, table: str = TABLE) -> dict[str, Any]:
    """Execute the test program `program` with the CSV text `table` as `FILE`, and return its globals."""
    variables: dict[str, Any] = {"FILE": io.StringIO(table)}
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        exec(program, variables)
    return variables


def extract_diff_side(case: str, diff_prefix: str) -> str:
    return PROGRAM_HEADER + "".join(
        line[1:] for line in case.splitlines(keepends=True) if line[0] in (" ", diff_prefix)
    )


def get_reported_rules(program: str) -> list[str]:
    return [finding.rule for finding in lint_source(program, PATH).findings]


def fix_program(program: str) -> str:
    fix = fix_source(create_source_from_text(program, PATH), REWRITES.keys())
    return fix.cells[0] if fix else program


def find_undefined_names(source: Source) -> set[str]:
    statements = []
    for cell in source.cells:
        with contextlib.suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
            statements += ast.parse(cell.code).body
    diagnostics = checker.Checker(ast.Module(statements, [])).messages
    kinds = (messages.UndefinedName, messages.UndefinedLocal)
    return {message.message_args[0] for message in diagnostics if isinstance(message, kinds)}
