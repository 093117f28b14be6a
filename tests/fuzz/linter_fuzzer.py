"""Fuzzes the linter with generated and mutated inputs.

`python -m tests.fuzz.linter_fuzzer SECONDS [SEED]` prints each distinct crash once.
"""

import ast
import copy
import json
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from random import Random
from typing import Any, NamedTuple

import mllint.libraries  # noqa: F401  populates the registry
from mllint.libraries.sklearn.metrics import METRIC_PARAMETERS
from mllint.semantics.registry import (
    DATA_METHOD_HANDLERS,
    ESTIMATOR_SPECS,
    FUNCTION_HANDLERS,
    REFERENCE_METHOD_HANDLERS,
    SPLITTERS,
)
from tests.support.fixture_markers import FIXTURES
from tests.support.sandbox import Outcome, Sandbox

REDUCTION_TIMEOUT_SECONDS = 20


class FuzzInput(NamedTuple):
    name: str
    content: bytes


def split_words(text: str) -> list[str]:
    return text.split()


# Generated programs

PRELUDE = """\
import numpy as np, pandas as pd, polars as pl, torch, keras, sklearn
df = pd.read_csv("a.csv")
X, y = df.drop(columns="target"), df["target"]
X_train, X_test, y_train, y_test = sklearn.model_selection.train_test_split(X, y)
array = np.load("a.npy")
model = sklearn.linear_model.Ridge().fit(X_train, y_train)
scaler = sklearn.preprocessing.StandardScaler()
pipe = sklearn.pipeline.make_pipeline(scaler, model)
folds = sklearn.model_selection.KFold()
net = keras.Sequential()
loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(array, array))
loop = [df]; loop.append(loop)
table = {"a": X}; table["self"] = table
a = b = c = y
"""
EPILOGUE = """\
print(model.fit(a, b).score(c, y_test))
print(sklearn.model_selection.cross_val_score(pipe, c, a))
"""
VARIABLES = split_words(
    "a b c a b c df X y X_train X_test y_test array model scaler pipe folds net loader loop table"
)
EDGE_CASE_VALUES = split_words(
    """None True False 0 1 -1 2 -3 0.5 -0.0 1e999 -1e999 (1e999-1e999) 10**14 2j ... "" "a" "target"
    "date" "{" "%" "2020-01" "2D" b"a" [] () {} [[]] [None] ["a","target"] [0,-1] [True] {"a":1} {1,2}
    unbound len(df) range(0) range(3) range(len(df)) slice(None) df.columns df.index df.shape X.mean() y>0
    df.groupby("a") y.rolling(3) pl.col("a") pl.all() model.predict(X_test) model.score(X_test,y_test)
    folds.split(X) np.mean int (X,y) [(X_test,y_test)] [("a",scaler)] [("a",scaler,["a"])] df.iloc df.loc
    y.str y.dt"""
)
KEYWORDS = split_words(
    """axis inplace columns index by on how n frac replace random_state seed shuffle stratify test_size cv
    gap n_splits groups periods window center method X y x data label labels estimator steps eval_set
    callbacks validation_data validation_split key ascending subset value scoring param_grid inputCols
    outputCol size"""
)
OBJECT_METHODS = split_words(
    """fit fit transform fit_transform fit_resample fit_predict inverse_transform predict predict_proba score
    evaluate split set_params get_params get_support adapt add train backward take skip batch map shuffle
    append extend insert pop remove index sort update get setdefault items format join replace optimize"""
)
ATTRIBUTES = split_words(
    """T values columns index shape iloc loc dataset data target best_estimator_ best_params_ best_score_
    coef_ steps named_steps feature_importances_ labels_ classes history"""
)
OPERATORS = [*split_words("+ - * / // % ** @ & | ^ << >> < <= == != and or in is"), "not in"]
BLOCKS = [
    "if {e}:\n{body}\nelse:\n{other}",
    "for {v} in {e}:\n{body}",
    "for {v}, {w} in {e}:\n{body}\n    continue\nelse:\n{other}",
    "while {e}:\n{body}\n    if {v}: break",
    "try:\n{body}\n    raise {e}\nexcept {v} as error:\n{other}\nfinally:\n    {v} = {w}",
    "with {e} as {v}:\n{body}",
    "def f(p={e}, *rest, **named):\n{body}\n    return p, {w}\n{v} = f({arguments})",
    "def g(p=None):\n{body}\n    yield {e}\n{v} = g({arguments})",
    "@{e}\ndef uncalled(a, b):\n{body}",
    "class K({e}):\n  def fit(self, a, b=None):\n{body}\n  def __getitem__(self, a): return {w}\n{v} = K()",
    "match {e}:\n  case [{v}, *_] | {{1: {v}}}:\n{body}\n  case _:\n{other}",
]


@cache
def get_library_callables() -> list[list[tuple[str, str]]]:
    """Return (package, name) of every modelled callable, in groups that are sampled with equal weight."""
    return [
        sorted(FUNCTION_HANDLERS),
        sorted(
            {handler: call for call, handler in sorted(FUNCTION_HANDLERS.items())}.values()
        ),  # one per handler
        sorted(call for call in FUNCTION_HANDLERS if call[0] in ("sklearn", "builtins", "pandas")),
        sorted((package, name) for package, table in ESTIMATOR_SPECS.items() for name in table),
        sorted(("sklearn", name) for name in [*SPLITTERS, *METRIC_PARAMETERS]),
    ]


class ProgramGenerator:
    """Generates valid Python that calls the modelled libraries with arbitrary arguments."""

    def __init__(self, random: Random) -> None:
        self.random = random
        self.choose = random.choice
        self.packages: set[str] = set()
        self.data_methods = sorted({*DATA_METHOD_HANDLERS, *REFERENCE_METHOD_HANDLERS})

    def format_imports(self) -> str:
        return "".join(f"import {package}\n" for package in sorted(self.packages))

    def generate_callee(self) -> str:
        package, name = self.choose(self.choose(get_library_callables()))
        if package == "builtins":
            return name
        self.packages.add(package)
        return f"{package}.{name}"

    def generate_arguments(self, depth: int) -> str:
        arguments = [
            self.choose(["", "", "", "", "", "*"]) + self.generate_expression(depth)
            for _ in range(self.choose([0, 1, 1, 2, 2, 3]))
        ]
        keywords = sorted(set(self.random.choices(KEYWORDS, k=self.choose([0, 0, 1, 2]))))
        arguments += [f"{keyword}={self.generate_expression(depth)}" for keyword in keywords]
        return ", ".join(arguments + ["**table"] * (self.random.random() < 0.03))

    def generate_subscript(self, depth: int) -> str:
        form = self.choose(["{}", "{}", "{}:", ":{}", "{}:{}", "::{}", ":, {}", "{}, {}", ":, {}:{}"])
        return form.format(*(self.generate_expression(depth) for _ in range(form.count("{}"))))

    def generate_expression(self, depth: int) -> str:
        if depth <= 0:
            return (
                self.choose(VARIABLES) if self.random.random() < 0.5 else f"({self.choose(EDGE_CASE_VALUES)})"
            )

        def generate_operand() -> str:
            return self.generate_expression(self.random.randrange(depth))

        def generate_receiver() -> str:
            return self.choose(VARIABLES) if self.random.random() < 0.6 else generate_operand()

        def generate_call(callee: str) -> str:
            return f"{callee}({self.generate_arguments(self.random.randrange(depth))})"

        calls: list[Callable[[], str]] = [
            lambda: generate_call(self.generate_callee()),
            lambda: generate_call(f"{generate_receiver()}.{self.choose(self.data_methods)}"),
        ]
        others: list[Callable[[], str]] = [
            lambda: generate_call(f"{generate_receiver()}.{self.choose(OBJECT_METHODS)}"),
            lambda: generate_call(f"{generate_call(self.generate_callee())}.{self.choose(OBJECT_METHODS)}"),
            lambda: generate_call(generate_receiver()),
            lambda: f"{generate_receiver()}.{self.choose(ATTRIBUTES)}",
            lambda: (
                f"{generate_receiver()}{self.choose(['', '.iloc', '.loc'])}"
                f"[{self.generate_subscript(depth - 1)}]"
            ),
            lambda: f"({generate_operand()} {self.choose(OPERATORS)} {generate_operand()})",
            lambda: self.choose(
                [
                    *("(~{0})", "(-{0})", "[{0}, {1}]", "({0}, *{1})", "{{{0}: {1}}}", "(lambda a: {0})"),
                    *("[{0} for a in {1}]", "{{a: {0} for a, b in {1}}}", "({0} if unbound else {1})"),
                ]
            ).format(generate_operand(), generate_operand()),
        ]
        return self.choose(calls * 3 + others)()

    def generate_statement(self, depth: int = 1) -> str:
        if depth and self.random.random() < 0.2:
            body, other = ("    " + self.generate_statement(0) for _ in range(2))
            v, w = self.choose("abc"), self.choose("abc")
            fields = {"e": self.generate_expression(1), "arguments": self.generate_arguments(0)}
            return self.choose(BLOCKS).format(v=v, w=w, body=body, other=other, **fields)
        owner = self.choose(VARIABLES)
        target = self.choose(
            [
                *("a =", "b =", "c =", "a =", "b =", "c =", "a, b =", "a, *b, c ="),
                f"{owner} =",
                f"{owner} {self.choose('+-*/|')}=",
                f"{owner}.{self.choose(ATTRIBUTES)} =",
                f"{owner}{self.choose(['', '.loc', '.iloc'])}[{self.generate_subscript(0)}] =",
                f"del {owner}[{self.generate_subscript(0)}];",
            ]
        )
        return f"{target} {self.generate_expression(self.choose([1, 1, 2]))}"


def generate_program(random: Random) -> FuzzInput:
    generator = ProgramGenerator(random)
    body = "".join(generator.generate_statement() + "\n" for _ in range(12))
    return FuzzInput("program.py", (generator.format_imports() + PRELUDE + body + EPILOGUE).encode())


# Mutated fixtures


@cache
def read_fixtures(suffix: str) -> list[str]:
    return [path.read_text(encoding="utf-8") for path in sorted(FIXTURES.glob(f"ML*/*{suffix}"))]


def try_parse(text: str) -> ast.Module | None:
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.parse(text)
        except SyntaxError, ValueError:
            return None


def mutate_tree(tree: ast.Module, random: Random) -> None:
    """Mutate `tree`: delete, reorder or replace arguments, replace an operand, or duplicate a statement."""
    nodes = list(ast.walk(tree))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    child_fields = [
        (node, field)
        for node in nodes
        if isinstance(node, ast.keyword | ast.Assign | ast.Subscript | ast.BinOp | ast.Slice | ast.For)
        for field in ("value", "slice", "left", "right", "lower", "upper", "iter")
        if field in node._fields
    ]
    values = [node for node in nodes if isinstance(node, ast.Name | ast.Call | ast.Subscript | ast.List)]
    edge_case = ast.parse(random.choice(EDGE_CASE_VALUES), mode="eval").body
    value = copy.deepcopy(random.choice(values)) if values and random.random() < 0.5 else edge_case
    call = random.choice(calls) if calls else None
    match random.randrange(7):
        case 0 if call and call.args:
            del call.args[random.randrange(len(call.args))]
        case 1 if call:
            random.shuffle(call.args)
        case 2 | 3 if call:
            position = random.randrange(len(call.args) or 1)
            call.args[position : position + 1] = [value]
        case 4 | 5 if child_fields:
            setattr(*random.choice(child_fields), value)
        case _:
            tree.body.insert(random.randrange(len(tree.body)), copy.deepcopy(random.choice(tree.body)))


def generate_mutated_program(random: Random) -> FuzzInput:
    tree = None
    while not (tree and tree.body):
        tree = try_parse(random.choice(read_fixtures(".py")))
    for _ in range(random.randint(1, 5)):
        mutate_tree(tree, random)
    return FuzzInput("program.py", ast.unparse(tree).encode())


CORRUPTION_BYTES = [
    *(b"\0", b"\r", b"\r\n", b"\t", b"\x0c", b"\\\n", b"\xff", b"\xef\xbb\xbf", b"\n    ", b"\n# %%\n"),
    *(b"(", b"]", b'"""', b"'", b"f'{", b";", b":", b"\n<<<<<<< HEAD\n", b"  # noqa: ML", b"\\ud800"),
    *(b"# coding: utf-16\n", b"# coding: hex\n", b"# coding: latin-1\n", "\u2028é𝒳".encode()),  # noqa: RUF001
]


def corrupt_bytes(content: bytes, random: Random) -> bytes:
    for _ in range(random.randint(1, 3)):
        start = random.choice([0, len(content), *random.choices(range(len(content) + 1), k=4)])
        end = start + random.choice([0, 0, 0, 1, 20, len(content)])
        content = content[:start] + random.choice(CORRUPTION_BYTES) + content[end:]
    return content


def generate_corrupted_script(random: Random) -> FuzzInput:
    return FuzzInput("program.py", corrupt_bytes(random.choice(read_fixtures(".py")).encode(), random))


# Notebooks and magics

MAGICS = [
    *("%time {}", "%timeit -n 1 -r1 {}", "%time", "%timeit -n", "%%time\n{}", "%%capture out\n{}", "%%", "%"),
    *("%%bash\n{}", "%%timeit {}", "%prun -s {}", "%run {}", "%run program.ipynb", "%run", "%run -i '"),
    *(
        "!{}",
        "!ls \\\n{}",
        "!",
        "a = !{}",
        "a, b = %time {}",
        "{}?",
        "??{}",
        "?",
        "%time %time {}",
        "%time {} \\",
    ),
    *("pip install {}", "cd {}", ">>> {}", "In [1]: {}", "# MAGIC %md {}", "%store -r X", "%reset -f"),
    "get_ipython().run_line_magic('time', {!r})",
    "get_ipython().run_cell_magic('time', '', {!r})",
    "get_ipython().run_cell_magic({!r})",
]
EDGE_CASE_JSON = [
    None,
    True,
    3,
    -1.5,
    "",
    "code",
    "\ud800",
    "\0",
    [],
    [None],
    [["a"]],
    ["a", 1],
    {},
    {"name": 1},
]


def create_notebook(cells: list[str], random: Random) -> dict[str, Any]:
    sources = [cell.splitlines(keepends=True) if random.random() < 0.5 else cell for cell in cells]
    if random.random() < 0.2:
        v3_cells = [{"cell_type": "code", "language": "python", "input": source} for source in sources]
        return {"nbformat": 3, "metadata": {}, "worksheets": [{"cells": v3_cells}]}
    v4_cells = [
        {"cell_type": "code", "metadata": {"tags": []}, "execution_count": 1, "outputs": [], "source": source}
        for source in sources
    ]
    metadata = {"kernelspec": {"name": "python3", "language": "python"}, "language_info": {"name": "python"}}
    return {"nbformat": 4, "metadata": metadata, "cells": v4_cells}


def generate_input_with_magics(random: Random) -> FuzzInput:
    changed = []
    for line in random.choice(read_fixtures(".py")).split("\n"):
        code = line.lstrip()
        indentation = line[: len(line) - len(code)]
        changed.append(indentation + random.choice(MAGICS).format(code) if random.random() < 0.2 else line)
    text = "\n".join(changed)
    if random.random() < 0.3:
        return FuzzInput("program.py", text.encode())
    return FuzzInput(
        "program.ipynb", json.dumps(create_notebook(text.split("\n\n"), random), indent=1).encode()
    )


def iter_json_members(value: Any) -> Iterator[tuple[Any, Any]]:
    """Yield (container, key) for each member of the JSON `value`, except in lists of source lines."""
    if isinstance(value, dict) or (isinstance(value, list) and value and isinstance(value[0], dict)):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from iter_json_members(value[key])


def generate_mutated_notebook(random: Random) -> FuzzInput:
    if random.random() < 0.5:
        document = json.loads(random.choice(read_fixtures(".ipynb")))
    else:
        document = create_notebook(random.choice(read_fixtures(".py")).split("\n\n"), random)
    for _ in range(random.randint(1, 2)):
        container, key = random.choice(list(iter_json_members(document)))
        if random.random() < 0.2:
            del container[key]
        else:
            container[key] = copy.deepcopy(random.choice(EDGE_CASE_JSON))
    content = json.dumps(document, indent=1).encode()
    return FuzzInput("program.ipynb", corrupt_bytes(content, random) if random.random() < 0.2 else content)


# Running

INPUT_GENERATORS: list[Callable[[Random], FuzzInput]] = [
    generate_program,
    generate_mutated_program,
    generate_corrupted_script,
    generate_input_with_magics,
    generate_mutated_notebook,
]
GENERATOR_WEIGHTS = [8, 8, 1, 2, 1]


def lint_input(sandbox: Sandbox, fuzz_input: FuzzInput) -> Outcome:
    return sandbox.lint({fuzz_input.name: fuzz_input.content}, enable_opt_in_rules=True)


def reduce_input(fuzz_input: FuzzInput, still_fails: Callable[[FuzzInput], bool]) -> FuzzInput:
    """Minimise `fuzz_input` by deleting line ranges of decreasing size while `still_fails` is true."""
    lines = fuzz_input.content.split(b"\n")
    deadline = time.monotonic() + REDUCTION_TIMEOUT_SECONDS
    for size in (16, 8, 4, 3, 2, 1, 1):
        for end in range(len(lines), 0, -max(size // 2, 1)):
            candidate_lines = lines[: max(end - size, 0)] + lines[end:]
            if len(candidate_lines) == len(lines) or time.monotonic() > deadline:
                continue
            if still_fails(fuzz_input._replace(content=b"\n".join(candidate_lines))):
                lines = candidate_lines
    return fuzz_input._replace(content=b"\n".join(lines))


def report_failure(sandbox: Sandbox, fuzz_input: FuzzInput, outcome: Outcome, seed: str) -> None:
    reduced_input = reduce_input(
        fuzz_input, lambda candidate: lint_input(sandbox, candidate).failure == outcome.failure
    )
    print(f"=== {outcome.failure} (input {seed})\n{outcome.details}\n--- {reduced_input.name}")
    print(reduced_input.content.decode(errors="backslashreplace"), end="\n\n", flush=True)


def main(seconds: float, seed: str) -> int:
    """Fuzz for `seconds`, excluding reduction time. Hangs have no location, so each one is printed."""
    failures: set[str] = set()
    with Sandbox() as sandbox:
        for number in count(1):
            started = time.monotonic()
            random = Random(f"{seed}/{number}")
            fuzz_input = random.choices(INPUT_GENERATORS, GENERATOR_WEIGHTS)[0](random)
            outcome = lint_input(sandbox, fuzz_input)
            seconds -= time.monotonic() - started
            if outcome.failure == "hang" or (outcome.failure and outcome.failure not in failures):
                failures.add(outcome.failure)
                report_failure(sandbox, fuzz_input, outcome, f"{seed}/{number}")
            if seconds <= 0:
                break
    print(f"{number} inputs, {len(failures)} distinct failures")
    return 1 if failures else 0


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit("usage: python -m tests.fuzz.linter_fuzzer SECONDS [SEED]")
    sys.exit(main(float(sys.argv[1]), sys.argv[2] if len(sys.argv) == 3 else "0"))
