"""Analysis of non-terminating or exponential code is bounded, and still finds an unrelated leak."""

from collections.abc import Iterator

import pytest

from tests.support.sandbox import Sandbox

PREAMBLE = """\
import itertools
import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
df = pd.read_csv("other.csv")
"""
FIT = "X = StandardScaler().fit_transform(X)"
LEAK = f"""
X, y = np.load("inputs.npy"), np.load("outcomes.npy")
{FIT}
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
print(Ridge().fit(X_train, y_train).score(X_test, y_test))
"""


def repeat_template(template: str, count: int) -> str:
    return "".join(template.format(i=i, next=i + 1) for i in range(count))


def nest_blocks(header: str, depth: int, body: str) -> str:
    return "".join(" " * i + header.format(i=i) + "\n" for i in range(depth)) + " " * depth + body


# These programs are fully analysed, without ML002.
WITHIN_LIMITS = {
    "huge range": "for i in range(10**12):\n    df = df.dropna()",
    "huge range as a list": "a = list(range(10**12))\nb = [i for i in range(10**12)]\nc = [*range(10**12)]",
    "huge range reduced": "a = sum(range(10**12)), sorted(range(10**12)), -1.5 in range(10**12)",
    "range too long for len": "a = len(range(10**30))\nfor i in range(10**15 * 10**15):\n    pass",
    "tower of powers": "a = 9**9**9\nb = pow(9, 9**9)\nc = 9.0**9**9",
    "huge shift": "a = 1 << 10**12",
    "repeated squaring": "a = 3\n" + "a = a * a\n" * 60,
    "huge repetition": 'a = "ab" * 10**12\nb = [df] * 10**12\nc = 10**12 * (1, 2)',
    "huge padding": 'a = f"{1:>9999999999}", "%9999999999d" % 1, "{:9999999999}".format(1)'
    '\nb = "a".zfill(10**10)',
    "endless loop": "while True:\n    df = df.dropna()\n    if df.empty:\n        break",
    "endless iterators": "a = list(zip(itertools.count(), itertools.cycle([df]), itertools.repeat(1)))",
    "endless generator": "def rows():\n    while True:\n        yield df\nfor a in rows():\n    print(a)",
    "huge product": "for a in itertools.product(range(10), repeat=12):\n    print(a)\n"
    "b = list(itertools.product(*[[1, 2, 3]] * 30)), list(itertools.permutations(list('abcdefghijklmn')))",
    "600-term sum": "total = " + " + ".join(f'df["c{i}"]' for i in range(600)),
    "600-term condition": "ok = " + " and ".join(f"df.c{i}.any()" for i in range(600)),
    "300-link chain": "df = df" + repeat_template(".assign(c{i}=1).dropna()", 150),
    "300 filters": repeat_template('df = df[df["c{i}"] > 0]\n', 300),
    "600 derived columns": repeat_template('df["c{next}"] = df["c{i}"] + df["c{i}"].shift(1)\n', 600),
    "long elif chain": "if mode == -1:\n    pass\n"
    + repeat_template('elif mode == {i}:\n    df["c{i}"] = 0\n', 500),
    "long conditional expression": "a = " + repeat_template("df.c{i} if mode == {i} else ", 300) + "None",
    "branches in a row": repeat_template('if flag{i}:\n    df = df.drop(columns="c{i}")\n', 200),
    "nested branches": nest_blocks("if flag{i}:", 60, "df = df.dropna()"),
    "list that doubles": "a = [df]\n" + "a = a + a\n" * 60,
    "list that doubles in place": "a = [df]\n" + "a.extend(a)\na += a\na = [*a, *a]\n" * 30,
    "list that grows as it is read": "a = [df]\nfor item in a:\n    a.append(item)",
    "tree of lists": "a = [df]\n" + "a = [a, a]\n" * 60 + "print(np.array(a), a == a[0], {a: 1}, str(a))",
    "tree of dicts": "a = {}\n" + "a = {1: a, 2: a}\n" * 60 + "b = a if flag else a[1]\nunknown(b)",
    "string that doubles": 'a = "ab"\n' + 'a = a + a\na = f"{a}{a}"\na = a.replace("a", a)\n' * 30,
    "string joined with itself": 'a = "ab"\n' + 'a = a.join([a, a, a])\na = "%s%s" % (a, a)\n' * 30,
    "rows that double": "df = pd.concat([df, df.dropna()])\n" * 60,
    "columns that double": 'df = df[["a", "b"]]\n' + "df = pd.concat([df, df], axis=1)\n" * 60,
    "splits of splits": "df, _ = train_test_split(df, random_state=0)\n" * 60,
    "samples of samples": "df = df.sample(frac=0.9, random_state=0)\n" * 60,
    "slices by length": "df = df[: len(df) - 1]\n" * 60,
    "containers in themselves": 'a = []\na.append(a)\nb = {}\nb["b"] = b\nprint(np.array(a), Ridge(**b))',
    "pipeline that doubles": "from sklearn.pipeline import make_pipeline\nstep = StandardScaler()\n"
    + "step = make_pipeline(step, step)\n" * 40
    + "step.fit_transform(df)",
    "ladder of diamonds": "class C0: pass\n"
    + repeat_template("class A{i}(C{i}): pass\nclass B{i}(C{i}): pass\nclass C{next}(A{i}, B{i}): pass\n", 40)
    + "C40().missing",
}
# These programs may exceed a limit.
EXCESSIVE = {
    "recursion": "def f(d):\n    return f(d.dropna())\nf(df)",
    "mutual recursion": "def f(d):\n    return g(d) + g(d)\ndef g(d):\n    return f(d) + f(d)\nf(df)",
    "fibonacci": "def fib(n):\n    return n if n < 2 else fib(n - 1) + fib(n - 2)\nfib(90)",
    "recursion through lambdas": "(lambda f: f(f))(lambda f: f(f))",
    "recursion through objects": "class A:\n    def __init__(self):\n        self.a = A()\n"
    "    def __getattr__(self, name):\n        return self.other\n"
    "    @property\n    def p(self):\n        return self.p\nA().p.q",
    "recursive generator": "def g():\n    yield from g()\n    yield from g()\nlist(g())",
    "call tree that doubles": repeat_template("def f{i}(d):\n    return f{next}(d) + f{next}(d)\n", 35)
    + "def f35(d):\n    return d\nf0(df)",
    "uncalled call tree that doubles": repeat_template(
        "def f{i}(d):\n    return f{next}(d) + f{next}(d)\n", 35
    ),
    "closures that double": "def twice(f):\n    return lambda d: f(f(d))\nf = abs\n"
    + "f = twice(f)\n" * 35
    + "f(df)",
    "long call chain": repeat_template("def f{i}(d):\n    return f{next}(d)\n", 500) + "f0(df)",
    "nested loops over known lists": nest_blocks("for i{i} in [1, 2, 3, 4, 5]:", 18, "df = df.dropna()"),
    "nested loops over unknown items": nest_blocks("for i{i} in items:", 18, "df = df.dropna()"),
    "nested while loops": nest_blocks("while flag{i}:", 18, "df = df.dropna()"),
    "comprehension with many clauses": "a = [df" + repeat_template(" for i{i} in [1, 2, 3, 4, 5]", 18) + "]",
    "nested comprehensions": "a = " + "[" * 18 + "df" + repeat_template(" for i{i} in [1, 2, 3, 4, 5]]", 18),
}
PROJECTS = {
    "module that imports itself": {"m0.py": "from m0 import *\nfrom m0 import value"},
    "import cycle": {"m0.py": "from m1 import value", "m1.py": "from m0 import value"},
    "cycle of star imports": {f"m{i}.py": f"from m{(i + 1) % 3} import *" for i in range(3)},
    "cycle through the script": {"m0.py": "import main\nvalue = main.df"},
    "cycle of base classes": {
        "m0.py": "import m1\nclass A(m1.B): pass\nvalue = A().missing",
        "m1.py": "import m0\nclass B(m0.A): pass",
    },
    "imports that double": {f"m{i}.py": f"from m{i + 1} import *\nfrom m{i + 2} import *" for i in range(40)},
    "long import chain": {f"m{i}.py": f"from m{i + 1} import value" for i in range(100)},
}


@pytest.fixture(scope="module")
def sandbox() -> Iterator[Sandbox]:
    with Sandbox(seconds=8) as instance:
        yield instance


def collect_additional_rules(sandbox: Sandbox, code: str, modules: dict[str, str]) -> set[str]:
    script = PREAMBLE + code + LEAK
    outcome = sandbox.lint({name: text.encode() for name, text in {"main.py": script, **modules}.items()})
    assert not outcome.failure, outcome.details
    leak = ("main.py", script.split("\n").index(FIT) + 1, "ML101")
    assert leak in outcome.findings
    return {finding[2] for finding in outcome.findings if finding != leak}


@pytest.mark.parametrize("name", WITHIN_LIMITS)
def test_program_within_limits_is_fully_analysed(sandbox: Sandbox, name: str) -> None:
    assert not collect_additional_rules(sandbox, WITHIN_LIMITS[name], {}) & {"ML001", "ML002"}


@pytest.mark.parametrize("name", EXCESSIVE)
def test_excessive_program_reports_at_most_a_limit(sandbox: Sandbox, name: str) -> None:
    assert collect_additional_rules(sandbox, EXCESSIVE[name], {}) <= {"ML002"}


@pytest.mark.parametrize("name", PROJECTS)
def test_import_resolution_terminates(sandbox: Sandbox, name: str) -> None:
    code = "from m0 import *\nfrom m0 import value\nprint(value, missing)"
    assert collect_additional_rules(sandbox, code, PROJECTS[name]) <= {"ML002"}


def test_leak_beyond_call_depth_limit_reports_leak_or_limit(sandbox: Sandbox) -> None:
    chain = repeat_template("def f{i}(d):\n    return f{next}(d)\n", 200)
    last = "def f200(d):\n    return StandardScaler().fit_transform(d)\n"
    outcome = sandbox.lint({"main.py": (PREAMBLE + chain + last + LEAK.replace(FIT, "X = f0(X)")).encode()})
    assert {rule for _, _, rule in outcome.findings} & {"ML002", "ML101"}, outcome
