"""Identifies test code: the definitions that only a test runner calls, and those that only they use."""

import ast
import os
import re
from collections.abc import Collection, Iterable, Mapping

from mllint.project.module_index import IndexedStatement, ModuleIndex, find_imports, index_code
from mllint.project.operations import mentions_ml

_TEST_FILE_PATTERN = re.compile(r"test_.*\.py|.*_test\.py|conftest\.py")
_RUNNER_FUNCTION = re.compile(
    r"test_\w*|test|pytest_\w+|(?:setup|teardown)_(?:module|function)|(?:setUp|tearDown)Module|load_tests"
)
_TEST_METHOD = re.compile(r"test(?:$|_|[A-Z0-9])")
_TEST_BASE = re.compile(r"Test[A-Z_]\w*|\w+Tests?(?:Base|Mixin)?")


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE_PATTERN.fullmatch(os.path.basename(path)))


def remove_test_code(path: str, code: str) -> str:
    """Return `code` with `pass` for each statement of test code. Line numbers do not change."""
    index = index_code(code) if is_test_file(path) else None
    if not (index and (test_code := find_test_code(path, index))):
        return code
    lines = code.split("\n")
    for statement in test_code | _find_test_imports(index, test_code):
        if statement.has_own_lines:
            first_line = lines[statement.start]
            indent = first_line[: len(first_line) - len(first_line.lstrip())]
            replacement = [f"{indent}pass", *[""] * (statement.end - statement.start - 1)]
            lines[statement.start : statement.end] = replacement
    return "\n".join(lines).rstrip("\n") + "\n"


def _find_test_imports(index: ModuleIndex, test_code: set[IndexedStatement]) -> set[IndexedStatement]:
    """Return the imports whose names only `test_code` uses, unless the other statements have ML code."""
    imports = {statement for statement in index.statements if statement.is_import} - test_code
    script = [
        statement for statement in index.statements if not statement.is_import and statement not in test_code
    ]
    if any(mentions_ml(statement.code) for statement in script):
        return set()  # they can depend on the side effects of any import
    script_names = {name for statement in script for name in statement.identifiers}
    test_names = {name for statement in test_code for name in statement.identifiers}
    return {
        statement
        for statement in imports
        if script_names.isdisjoint(aliases := [spec.alias for spec in find_imports([statement.node])])
        and not test_names.isdisjoint(aliases)
    }


def find_test_code(path: str, index: ModuleIndex) -> set[IndexedStatement]:
    """Return the top-level statements of `index` that are test code."""
    if not is_test_file(path):
        return set()
    if os.path.basename(path) == "conftest.py":
        return set(index.statements)
    tests = [statement for statement in index.statements if _is_called_by_runner(statement.node)]
    # A script can call a `test_` function itself, but never a fixture or a `TestCase`.
    runner_only = {
        statement for statement in tests if _is_test_case(statement.node) or _is_fixture(statement.node)
    }
    definitions = {
        name: [
            statement
            for statement in statements
            if _is_passive(statement.node) and statement not in runner_only
        ]
        for name, statements in index.definitions.items()
    }
    used_by_tests = _find_used(tests, definitions)
    script = [statement for statement in index.statements if statement not in used_by_tests]
    return used_by_tests - _find_used(script, definitions)


def _find_used(
    roots: Iterable[IndexedStatement], definitions: Mapping[str, Collection[IndexedStatement]]
) -> set[IndexedStatement]:
    """Return `roots` and the `definitions` that they reference, transitively."""
    pending = list(roots)
    used = set(pending)
    while pending:
        for name in pending.pop().identifiers & definitions.keys():
            pending += (statement for statement in definitions[name] if statement not in used)
            used.update(definitions[name])
    return used


def _is_passive(node: ast.stmt) -> bool:
    """Whether `node` only defines a name: a function, a class, or a value such as a list of test cases."""
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return not any(isinstance(child, ast.Call) for child in ast.walk(node))
    return isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)


def _is_called_by_runner(node: ast.stmt) -> bool:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return _is_fixture(node) or bool(_RUNNER_FUNCTION.fullmatch(node.name))
    if not isinstance(node, ast.ClassDef):
        return False
    is_collected = node.name.startswith("Test") or node.name.endswith(("Test", "Tests"))
    return _is_test_case(node) or (is_collected and _has_test_method(node))


def _is_fixture(node: ast.stmt) -> bool:
    decorators = node.decorator_list if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) else ()
    return any(_get_last_name(decorator).endswith("fixture") for decorator in decorators)


def _is_test_case(node: ast.stmt) -> bool:
    if not isinstance(node, ast.ClassDef):
        return False
    bases = [_get_last_name(base) for base in node.bases]
    return any(
        "TestCase" in base or (_TEST_BASE.fullmatch(base) and _has_test_method(node)) for base in bases
    )


def _has_test_method(node: ast.ClassDef) -> bool:
    return any(
        isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef) and _TEST_METHOD.match(member.name)
        for member in node.body
    )


def _get_last_name(node: ast.expr) -> str:
    if isinstance(node, ast.Call):
        return _get_last_name(node.func)
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""
