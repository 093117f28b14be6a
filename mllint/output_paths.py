"""Prevents `--output` and `--write-baseline` from overwriting source code and other inputs."""

import os
import re
import stat
import warnings
from collections.abc import Iterable
from contextlib import suppress
lazy import ast

from mllint.config import UsageError
from mllint.project.discovery import SOURCE_SUFFIXES
from mllint.sources.limits import MAX_CODE_CHARACTERS
lazy from mllint.baseline import is_baseline

_PROTECTED_SUFFIXES = (*SOURCE_SUFFIXES, ".pyi", ".pyw")


def validate_report_path(path: str, inputs: Iterable[str | int]) -> None:
    """Raise `UsageError` if `path` is a source file, a configuration file, or one of `inputs`.

    `inputs` are paths and file descriptors.
    """
    if (existing := _read_regular_file("--output", path)) is None:
        return
    status, content = existing
    names = [os.path.basename(name).lower() for name in (path, os.path.realpath(path))]
    if any(name.endswith(_PROTECTED_SUFFIXES) for name in names):
        reason = "it is a source file"
    elif "pyproject.toml" in names or (names[1].endswith(".toml") and b"mllint" in content):
        reason = "it is a configuration file"
    elif any(_is_same_file(status, other) for other in inputs):
        reason = "it is an input of this run"
    elif _is_source_code(content):
        reason = "it contains source code"
    elif status.st_nlink > 1:
        reason = "it has another hard link, which may be a source file"
    else:
        return
    raise _create_error("--output", path, reason)


def validate_baseline_path(path: str) -> None:
    """Raise `UsageError` if `path` is an existing file that is not a baseline."""
    existing = _read_regular_file("--write-baseline", path)
    if existing is not None and not is_baseline(existing[1]):
        raise _create_error("--write-baseline", path, "it is not a baseline file")


def _read_regular_file(option: str, path: str) -> tuple[os.stat_result, bytes] | None:
    """Return None if writing to `path` replaces no content: it is missing, a device or a pipe."""
    if path == "-" or not os.path.exists(path):
        return None
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            return None
        with open(path, "rb") as file:
            return status, file.read()
    except OSError as error:
        raise _create_error(option, path, f"its content cannot be checked ({error.strerror})") from None


def _is_same_file(status: os.stat_result, other: str | int) -> bool:
    with suppress(OSError):
        return os.path.samestat(status, os.stat(other))
    return False


def _is_source_code(content: bytes) -> bool:
    """Return whether `content` is a script or a notebook. No report format passes this test."""
    if content.startswith(b"#!"):
        return True
    if content.lstrip().startswith(b"{"):
        return bool(re.search(rb'"nbformat"\s*:', content))
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(content).body if len(content) <= MAX_CODE_CHARACTERS else []
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return False
    # A bare word, or a line such as `status: ok`, is valid Python too.
    return any(
        isinstance(statement.value, ast.Call) if isinstance(statement, ast.Expr | ast.AnnAssign) else True
        for statement in statements
    )


def _create_error(option: str, path: str, reason: str) -> UsageError:
    return UsageError(f"{option} will not overwrite {path}: {reason}; pass another path")
