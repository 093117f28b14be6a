"""Semantics-preserving transformations of a fixture. Each marker stays on its statement."""

import ast
import json
import re
import textwrap
from itertools import pairwise
from random import Random

import libcst as cst

# Names that imply a role (training set, test set, features, labels) must not be renamed.
ROLE_NAME_PATTERN = re.compile(
    r"train|test|val|dev|hold|held|feat|predictor|label|target|outcome|response"
    r"|(^|_)[xy]?(s?\d*|trn?|te|tst|va)(_|$)",
    re.IGNORECASE,
)
PADDING = (
    "import logging\nlogging.basicConfig(level=logging.INFO)",
    'banner_{n} = "-" * 20\nprint(banner_{n})',
    "def double_{n}(number):\n    return 2 * number",
    "squares_{n} = [k_{n} * k_{n} for k_{n} in range(5)]",
    'import pandas\nphones_{n} = pandas.read_csv("phones.csv").sort_values("surname")\nprint(phones_{n})',
    "import numpy\nnoise_{n} = numpy.ones(9)\nprint((noise_{n} - noise_{n}.mean()) / noise_{n}.std())",
)


class _Renamer(cst.CSTTransformer):
    def __init__(self, names: dict[str, str]) -> None:
        self.names = names

    def leave_Name(self, original_node: cst.Name, updated_node: cst.Name) -> cst.Name:
        return updated_node.with_changes(value=self.names.get(original_node.value, original_node.value))

    def leave_Attribute(self, original_node: cst.Attribute, updated_node: cst.Attribute) -> cst.Attribute:
        return updated_node.with_changes(attr=original_node.attr)

    def leave_Arg(self, original_node: cst.Arg, updated_node: cst.Arg) -> cst.Arg:
        return updated_node.with_changes(keyword=original_node.keyword)


def _find_renamable_variables(source: str) -> list[str]:
    assigned: set[str] = set()
    # Exclude names that also occur as a parameter, field or import, or in a query string.
    shared = set(re.findall(r"@(\w+)", source))
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            assigned.add(node.id)
        elif isinstance(node, ast.arg):
            shared.add(node.arg)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            shared.update(re.findall(r"\w+", ast.unparse(node)))
        elif isinstance(node, ast.ClassDef):
            fields = (child for child in node.body if not isinstance(child, ast.FunctionDef))
            shared.update(word for field in fields for word in re.findall(r"\w+", ast.unparse(field)))
    return sorted(name for name in assigned - shared if not ROLE_NAME_PATTERN.search(name))


def rename_variables(source: str, random: Random) -> str:
    old_names = _find_renamable_variables(source)
    new_names = [f"item{number}" for number in random.sample(range(100, 1000), len(old_names))]
    return cst.parse_module(source).visit(_Renamer(dict(zip(old_names, new_names, strict=True)))).code


def can_wrap(source: str) -> bool:
    """Return whether `source` has no star import, `global` or `__future__`, which need module scope."""
    return not re.search(r"import \*|^\s*global |__future__", source, re.MULTILINE)


def wrap_in_function(source: str, *, called: bool) -> str:
    return "def run():\n" + textwrap.indent(source, "    ") + ("\n\nrun()\n" if called else "")


def _split_into_chunks(source: str, random: Random) -> list[str]:
    """Split `source` at a random half of the boundaries between its top-level statements."""
    lines = source.split("\n")
    ends = [a.end_lineno for a, b in pairwise(ast.parse(source).body) if a.end_lineno < b.lineno]
    boundaries = [0, *sorted(random.sample(ends, (len(ends) + 1) // 2)), len(lines)]
    return ["\n".join(lines[start:end]) for start, end in pairwise(boundaries)]


def insert_unrelated_statements(source: str, random: Random) -> str:
    chunks = _split_into_chunks(source, random)
    return "".join(f"{chunk}\n{random.choice(PADDING).format(n=n)}\n" for n, chunk in enumerate(chunks))


def convert_to_notebook(source: str, random: Random) -> str:
    cells: list[dict[str, object]] = []
    for chunk in _split_into_chunks(source, random):
        if random.random() < 0.3:
            cells.append({"cell_type": "markdown", "metadata": {}, "source": "`scaler.fit(X)` is prose."})
        cells.append(
            {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": [], "source": chunk}
        )
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4})
